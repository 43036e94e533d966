// RUN: tilewright-opt %s --tw-forward-invariants | FileCheck %s

// The stride passes through a loop and a branch unchanged. The offset does not.
// CHECK-LABEL: func.func @through_for
// CHECK-SAME:    %[[STRIDE:arg0]]: i64
// CHECK:       %[[END:.*]]:2 = scf.for {{.*}} iter_args(%[[OFFSET:[^ ]*]] =
// CHECK:         arith.addi %[[OFFSET]], %[[STRIDE]]
// CHECK:       return %[[END]]#0, %[[STRIDE]]
func.func @through_for(%stride: i64, %n: index, %flag: i1) -> (i64, i64) {
  %end:2 = scf.for %i = %n to %n step %n iter_args(%offset = %stride, %step = %stride) -> (i64, i64) {
    %same = scf.if %flag -> i64 {
      scf.yield %step : i64
    } else {
      scf.yield %step : i64
    }
    %next = arith.addi %offset, %same : i64
    scf.yield %next, %same : i64, i64
  }
  return %end#0, %end#1 : i64, i64
}

// CHECK-LABEL: func.func @through_while
// CHECK:       %[[END:.*]]:2 = scf.while (%[[COUNT:[^ ]*]] =
// CHECK:         arith.cmpi slt, %[[COUNT]], %arg1
// CHECK:       return %[[END]]#0, %arg1
func.func @through_while(%first: i32, %limit: i32) -> (i32, i32) {
  %end:2 = scf.while (%count = %first, %bound = %limit) : (i32, i32) -> (i32, i32) {
    %more = arith.cmpi slt, %count, %bound : i32
    scf.condition(%more) %count, %bound : i32, i32
  } do {
  ^bb0(%count: i32, %bound: i32):
    %next = arith.addi %count, %count : i32
    scf.yield %next, %bound : i32, i32
  }
  return %end#0, %end#1 : i32, i32
}
