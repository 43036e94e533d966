// RUN: tilewright-opt %s --split-input-file --tw-insert-checks | FileCheck %s
// RUN: tilewright-opt %s --split-input-file --tw-insert-checks=checks=4 \
// RUN:   | FileCheck %s --check-prefix=RACES --implicit-check-not=tw_check_defined

// Addresses are laid out and checked ahead of the access. A dead lane has none.
// CHECK-LABEL: tt.func public @block
//  CHECK-SAME:   %[[MASK:[^:]*]]: tensor<8xi1>, %[[CHECKER:[^:]*]]: i64)
//       CHECK: llvm.call @tw_check_begin(%[[PROGRAM:[^,]*]], %[[CHECKER]],
//       CHECK: %[[POINTERS:.*]] = tt.addptr
//       CHECK: %[[ALL:.*]] = tt.ptr_to_int %[[POINTERS]]
//       CHECK: %[[LIVE:.*]] = arith.select %[[MASK]], %[[ALL]]
//       CHECK: tt.store %{{.*}}, %[[LIVE]]
//       CHECK: %[[ANSWER:.*]] = llvm.call @tw_check_block(%[[PROGRAM]],
//       CHECK: %[[AGREES:.*]] = arith.cmpi ne, %[[ANSWER]]
//  CHECK-NEXT: tt.assert %[[AGREES]]
//  CHECK-NEXT: tt.load %[[POINTERS]], %[[MASK]]
//       CHECK: llvm.call @tw_check_block
//       CHECK: tt.store %[[POINTERS]]

// Races concern only stores.
// RACES-LABEL: tt.func public @block
//   RACES-NOT: llvm.call @tw_check_block
//       RACES: tt.load
//       RACES: llvm.call @tw_check_block
tt.func public @block(%x: !tt.ptr<f32>, %mask: tensor<8xi1>) {
  %lanes = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %first = tt.splat %x : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  %at = tt.addptr %first, %lanes : tensor<8x!tt.ptr<f32>>, tensor<8xi32>
  %values = tt.load %at, %mask : tensor<8x!tt.ptr<f32>>
  tt.store %at, %values : tensor<8x!tt.ptr<f32>>
  tt.return
}

// -----

// A loop carries the origins of pointers that may come from several arguments, and no others.
// CHECK-LABEL: tt.func public @swap
//       CHECK: %[[R:.*]]:5 = scf.for {{.*}} iter_args({{.*}}, %[[OF_P:[^ ]*]] = %c0_i32{{[_0-9]*}}, %[[OF_Q:[^ ]*]] = %c1_i32{{[_0-9]*}})
//       CHECK:   scf.yield {{.*}}, %[[OF_Q]], %[[OF_P]] :
//       CHECK: llvm.call @tw_check_scalar({{.*}}, %[[R]]#3, {{.*}})
//       CHECK: llvm.call @tw_check_scalar({{.*}}, %c2_i32{{[_0-9]*}}, {{.*}})
tt.func public @swap(%a: !tt.ptr<i32>, %b: !tt.ptr<i32>, %c: !tt.ptr<i32>, %n: i32) {
  %r:3 = scf.for %i = %n to %n step %n iter_args(%p = %a, %q = %b, %own = %c)
      -> (!tt.ptr<i32>, !tt.ptr<i32>, !tt.ptr<i32>) : i32 {
    %next = tt.addptr %own, %i : !tt.ptr<i32>, i32
    scf.yield %q, %p, %next : !tt.ptr<i32>, !tt.ptr<i32>, !tt.ptr<i32>
  }
  tt.store %r#0, %n : !tt.ptr<i32>
  tt.store %r#2, %n : !tt.ptr<i32>
  tt.return
}

// -----

// A division by zero counts where it reaches a live lane. A constant divisor needs no check.
// CHECK-LABEL: tt.func public @divide
//  CHECK-SAME:   %[[D:[^:]*]]: i32, %[[KEEP:[^:]*]]: i1, %[[MASK:[^:]*]]: i1,
//       CHECK: %[[IS_ZERO:.*]] = arith.cmpi eq, %[[D]]
//       CHECK: %[[CODE:.*]] = arith.select %[[IS_ZERO]], %c1_i32
//   CHECK-NOT: arith.cmpi eq
//       CHECK: %[[KEPT:.*]] = arith.select %[[KEEP]], %[[CODE]], %c0_i32
//       CHECK: %[[LIVE:.*]] = arith.select %[[MASK]], %[[KEPT]], %c0_i32
//       CHECK: llvm.call @tw_check_defined({{.*}}, %[[LIVE]])
//       CHECK: tt.store
tt.func public @divide(%out: !tt.ptr<i32>, %d: i32, %keep: i1, %mask: i1) {
  %c7 = arith.constant 7 : i32
  %quotient = arith.divsi %c7, %d : i32
  %rest = arith.remsi %quotient, %c7 : i32
  %kept = arith.select %keep, %rest, %c7 : i32
  tt.store %out, %kept, %mask : !tt.ptr<i32>
  tt.return
}
