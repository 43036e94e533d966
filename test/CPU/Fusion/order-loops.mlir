// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-order-loops | FileCheck %s

// The sums are carried in the order of the loads, and are turned once.
// CHECK-LABEL: func.func @columns
// CHECK:       scf.for {{.*}} -> (tensor<4x16xf32>)
// CHECK-NOT:     linalg.transpose
// CHECK:         scf.yield
// CHECK:       linalg.transpose
tt.func @columns(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x4xf32>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %few = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %i = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %j = tt.expand_dims %few {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
  %down = tt.broadcast %i : tensor<16x1xi32> -> tensor<16x4xi32>
  %across = tt.broadcast %j : tensor<1x4xi32> -> tensor<16x4xi32>
  %sixteen = arith.constant dense<16> : tensor<16x4xi32>
  %starts = arith.muli %across, %sixteen : tensor<16x4xi32>
  %offsets = arith.addi %down, %starts : tensor<16x4xi32>
  %sum = scf.for %k = %zero to %steps step %step iter_args(%total = %zeros) -> tensor<16x4xf32> : i32 {
    %tile = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %tile : !tt.ptr<f32> -> tensor<16x4x!tt.ptr<f32>>
    %from = tt.addptr %xs, %offsets : tensor<16x4x!tt.ptr<f32>>, tensor<16x4xi32>
    %v = tt.load %from : tensor<16x4x!tt.ptr<f32>>
    %next = arith.addf %total, %v : tensor<16x4xf32>
    scf.yield %next : tensor<16x4xf32>
  }
  %four = arith.constant dense<4> : tensor<16x4xi32>
  %rows = arith.muli %down, %four : tensor<16x4xi32>
  %places = arith.addi %rows, %across : tensor<16x4xi32>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<16x4x!tt.ptr<f32>>
  %to = tt.addptr %ys, %places : tensor<16x4x!tt.ptr<f32>>, tensor<16x4xi32>
  tt.store %to, %sum : tensor<16x4x!tt.ptr<f32>>
  tt.return
}
