// RUN: tilewright-opt %s --tw-carry-cursors --canonicalize | FileCheck %s

// CHECK-LABEL: @induction_variable
//       CHECK: scf.for {{.*}} iter_args(%[[STAGE:.*]] = %c0_i32, %[[PHASE:.*]] = %false) -> (i32, i1)
//   CHECK-NOT:   {{remsi|divsi}}
//       CHECK:   %[[WIDE:.*]] = arith.extui %[[PHASE]]
//       CHECK:   "test.use"(%[[STAGE]], %[[WIDE]])
//       CHECK:   %[[NEXT:.*]] = arith.addi %[[STAGE]], %c1_i32
//       CHECK:   %[[WRAPS:.*]] = arith.cmpi eq, %[[NEXT]], %c3_i32
//       CHECK:   arith.select %[[WRAPS]], %c0_i32, %[[NEXT]]
//       CHECK:   arith.xori %[[PHASE]], %[[WRAPS]]
tt.func @induction_variable(%n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c3 = arith.constant 3 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %stage = arith.remsi %i, %c3 : i32
    %lap = arith.divsi %i, %c3 : i32
    %phase = arith.remsi %lap, %c2 : i32
    "test.use"(%stage, %phase) : (i32, i32) -> ()
  }
  tt.return
}

// A negative start has negative remainders, so it keeps the old loop.
// CHECK-LABEL: @any_start
//       CHECK: %[[FINE:.*]] = arith.cmpi sge, %arg0, %c0_i32
//       CHECK: scf.if %[[FINE]]
//       CHECK:   scf.for {{.*}} -> (i32)
//   CHECK-NOT:     remsi
//       CHECK: } else {
//       CHECK:   scf.for
//  CHECK-NEXT:     arith.remsi
tt.func @any_start(%start: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %c5 = arith.constant 5 : i32
  scf.for %i = %start to %n step %c1 : i32 {
    %stage = arith.remsi %i, %c5 : i32
    "test.use"(%stage) : (i32) -> ()
  }
  tt.return
}

// CHECK-LABEL: @nested_position
//   CHECK-NOT: {{remsi|divsi|scf.if}}
//       CHECK: scf.for {{.*}} -> (i32, i32, i1)
//       CHECK:   scf.for {{.*}} -> (i32, i32, i1)
//   CHECK-NOT: {{remsi|divsi|scf.if}}
//       CHECK: tt.return
tt.func @nested_position(%n: i32) -> i32 {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c2 = arith.constant 2 : i32
  %c7 = arith.constant 7 : i32
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%outer = %c0) -> i32 : i32 {
    %after = scf.for %j = %c0 to %n step %c1 iter_args(%count = %outer) -> i32 : i32 {
      %stage = arith.remsi %count, %c7 {tw.position} : i32
      %lap = arith.divsi %count, %c7 : i32
      %phase = arith.remsi %lap, %c2 {tw.position} : i32
      "test.use"(%stage, %phase) : (i32, i32) -> ()
      %next = arith.addi %count, %c1 : i32
      scf.yield %next : i32
    }
    scf.yield %after : i32
  }
  tt.return %total : i32
}

// CHECK-LABEL: @power_of_two
//       CHECK: scf.for %[[I:.*]] = %c0_i32 to %arg0 step %c1_i32 : i32 {
//  CHECK-NEXT:   arith.andi %[[I]], %c3_i32
tt.func @power_of_two(%n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c4 = arith.constant 4 : i32
  scf.for %i = %c0 to %n step %c1 : i32 {
    %stage = arith.remsi %i, %c4 : i32
    "test.use"(%stage) : (i32) -> ()
  }
  tt.return
}

// CHECK-LABEL: @untouched
//   CHECK-NOT: iter_args
// CHECK-COUNT-3: arith.remsi
tt.func @untouched(%n: i32) {
  %c0 = arith.constant 0 : i32
  %c3 = arith.constant 3 : i32
  %c32 = arith.constant 32 : i32
  %c96 = arith.constant 96 : i32
  scf.for %i = %c0 to %n step %c32 : i32 {
    %square = arith.muli %i, %i : i32
    %uneven = arith.remsi %square, %c3 {tw.position} : i32
    %aligned = arith.remsi %i, %c96 : i32
    %unknown = arith.remsi %i, %n : i32
    "test.use"(%uneven, %aligned, %unknown) : (i32, i32, i32) -> ()
  }
  tt.return
}
