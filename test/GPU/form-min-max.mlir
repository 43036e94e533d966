// RUN: tilewright-opt %s --tw-form-min-max | FileCheck %s

// CHECK-LABEL: @extremes
//  CHECK-SAME:   %[[A:[^:]*]]: i64, %[[B:[^:]*]]: i64
//       CHECK: %[[MIN:.*]] = arith.minsi %[[A]], %[[B]]
//       CHECK: %[[MAX:.*]] = arith.maxsi %[[A]], %[[B]]
//       CHECK: %[[TWICE:.*]] = arith.addi
//       CHECK: tt.return %[[MIN]], %[[MAX]], %[[TWICE]]
tt.func public @extremes(%a: i64, %b: i64) -> (i64, i64, i64) {
  %le = arith.cmpi sle, %a, %b : i64
  %gt = arith.cmpi sgt, %a, %b : i64
  %ge = arith.cmpi sge, %a, %b : i64
  %if_le = arith.extui %le : i1 to i64
  %if_gt = arith.extui %gt : i1 to i64
  %if_ge = arith.extui %ge : i1 to i64
  %a_le = arith.muli %a, %if_le : i64
  %b_gt = arith.muli %if_gt, %b : i64
  %min = arith.addi %a_le, %b_gt : i64
  %b_le = arith.muli %b, %if_le : i64
  %a_gt = arith.muli %a, %if_gt : i64
  %max = arith.addi %b_le, %a_gt : i64
  // Where the two are equal, both count.
  %b_ge = arith.muli %b, %if_ge : i64
  %twice = arith.addi %a_le, %b_ge : i64
  tt.return %min, %max, %twice : i64, i64, i64
}

// CHECK-LABEL: @at_least_one
//       CHECK: arith.maxsi
//   CHECK-NOT: arith.addi
tt.func public @at_least_one(%narrow: i32) -> i64 {
  %one = arith.constant 1 : i64
  %a = arith.extsi %narrow : i32 to i64
  %le = arith.cmpi sle, %a, %one : i64
  %gt = arith.cmpi sgt, %a, %one : i64
  %if_le = arith.extui %le : i1 to i64
  %if_gt = arith.extui %gt : i1 to i32
  %product = arith.muli %narrow, %if_gt : i32
  %wide = arith.extsi %product : i32 to i64
  %max = arith.addi %if_le, %wide : i64
  tt.return %max : i64
}

// CHECK-LABEL: @two_runs
//   CHECK-NOT: arith.minsi
tt.func public @two_runs() -> tensor<64xi32> {
  %a = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %b = tt.make_range {start = 64 : i32, end = 128 : i32} : tensor<64xi32>
  %le = arith.cmpi sle, %a, %b : tensor<64xi32>
  %lt = arith.cmpi slt, %b, %a : tensor<64xi32>
  %if_le = arith.extui %le : tensor<64xi1> to tensor<64xi32>
  %if_lt = arith.extui %lt : tensor<64xi1> to tensor<64xi32>
  %first = arith.muli %a, %if_le : tensor<64xi32>
  %second = arith.muli %b, %if_lt : tensor<64xi32>
  %min = arith.addi %first, %second : tensor<64xi32>
  tt.return %min : tensor<64xi32>
}
