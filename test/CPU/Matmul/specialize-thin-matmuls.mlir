// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-order-loops --tw-specialize-thin-matmuls \
// RUN:   | FileCheck %s

!lanes = tensor<16x16xi32>
!floats = tensor<16x16xf32>
!pointers = tensor<16x16x!tt.ptr<f32>>

// The right operand lies along K, so up to three rows each carry their products, and sum them once.
// CHECK:     %[[LIVE:.*]] = scf.for {{.*}} -> (index)
// CHECK:     arith.cmpi sle, %[[LIVE]], %c3
// CHECK:     scf.if
// CHECK:       scf.for {{.*}} to %[[LIVE]]
// CHECK:         scf.for
// CHECK-NOT:       {{linalg.transpose|linalg.matmul|tw.combine}}
// CHECK:           scf.yield
// CHECK:         tw.combine
// CHECK:     } else {
// CHECK:       linalg.transpose
// CHECK:       linalg.matmul
tt.func @linear(%x: !floats, %w: !tt.ptr<f32>, %out: !pointers, %m: i32, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 16 : i32
  %pitch = arith.constant dense<4096> : !lanes
  %zeros = arith.constant dense<0.0> : !floats
  %i = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %column = tt.expand_dims %i {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.expand_dims %i {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %column : tensor<16x1xi32> -> !lanes
  %columns = tt.broadcast %row : tensor<1x16xi32> -> !lanes
  %starts = arith.muli %columns, %pitch : !lanes
  %tile = arith.addi %starts, %rows : !lanes
  %sums = scf.for %k = %zero to %n step %step iter_args(%partial = %zeros) -> !floats : i32 {
    %part = tt.addptr %w, %k : !tt.ptr<f32>, i32
    %ws = tt.splat %part : !tt.ptr<f32> -> !pointers
    %at = tt.addptr %ws, %tile : !pointers, !lanes
    %weights = tt.load %at : !pointers
    %next = tt.dot %x, %weights, %partial : !floats * !floats -> !floats
    scf.yield %next : !floats
  }
  %ms = tt.splat %m : i32 -> !lanes
  %live = arith.cmpi slt, %rows, %ms : !lanes
  tt.store %out, %sums, %live : !pointers
  tt.return
}
