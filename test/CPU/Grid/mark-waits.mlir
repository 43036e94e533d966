// RUN: tilewright-opt %s --split-input-file --tw-mark-waits | FileCheck %s

// The index and the flag steer the loop. The count of trips does not.
// CHECK-LABEL: @look_back
//       CHECK: scf.while (%[[INDEX:[^ ]*]] =
//       CHECK:   tt.store %{{.*}}, %[[INDEX]]
//  CHECK-NEXT:   arith.constant 4 : i64
//  CHECK-NEXT:   tw.observe
//   CHECK-NOT:   tw.observe
//       CHECK:   %[[READY:.*]] = tt.load
//       CHECK:   tt.store %{{.*}}, %[[READY]]
//       CHECK:   tw.observe
//   CHECK-NOT:   tw.{{observe|advance}}
//       CHECK:   tw.spin
//  CHECK-NEXT:   scf.yield
//       CHECK: tw.advance
tt.func public @look_back(%flags: !tt.ptr<i32>, %first: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end:2 = scf.while (%i = %first, %trips = %c0) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi sge, %i, %c0 : i32
    scf.condition(%more) %i, %trips : i32, i32
  } do {
  ^bb0(%i: i32, %trips: i32):
    %at = tt.addptr %flags, %i : !tt.ptr<i32>, i32
    %ready = tt.load %at {isVolatile = true} : !tt.ptr<i32>
    %next = arith.subi %i, %ready : i32
    %counted = arith.addi %trips, %c1 : i32
    scf.yield %next, %counted : i32, i32
  }
  tt.store %flags, %end#1 : !tt.ptr<i32>
  tt.return
}

// -----

// A store of something new may be what another program waits for.
// CHECK-LABEL: @produce
//       CHECK: } do {
//       CHECK:   tt.store
//  CHECK-NEXT:   tw.advance
//       CHECK:   tw.spin
tt.func public @produce(%stop: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end = scf.while (%n = %c0) : (i32) -> i32 {
    %seen = tt.load %stop {isVolatile = true} : !tt.ptr<i32>
    %more = arith.cmpi eq, %seen, %c0 : i32
    scf.condition(%more) %n : i32
  } do {
  ^bb0(%n: i32):
    tt.store %out, %n : !tt.ptr<i32>
    %next = arith.addi %n, %c1 : i32
    scf.yield %next : i32
  }
  tt.return
}

// -----

// A search in a buffer that the kernel only reads waits for no one.
// CHECK-LABEL: @search
//   CHECK-NOT: {{tw\.|memref}}
tt.func public @search(%x: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end = scf.while (%i = %c0) : (i32) -> i32 {
    %at = tt.addptr %x, %i : !tt.ptr<i32>, i32
    %value = tt.load %at : !tt.ptr<i32>
    %more = arith.cmpi ne, %value, %c0 : i32
    scf.condition(%more) %i : i32
  } do {
  ^bb0(%i: i32):
    %next = arith.addi %i, %c1 : i32
    scf.yield %next : i32
  }
  tt.store %out, %end : !tt.ptr<i32>
  tt.return
}
