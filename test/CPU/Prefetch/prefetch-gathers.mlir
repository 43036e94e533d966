// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-prefetch-gathers | FileCheck %s

// Each row prefetches the row that an index further on names.
// CHECK: tw.read {{.*}} : i32
// CHECK: arith.subi
// CHECK: %[[DISTANCE:.*]] = tensor.extract
// CHECK-NEXT: tw.read {{.*}} lookahead %[[DISTANCE]] : f32
tt.func @embedding(%x: !tt.ptr<i32>, %table: !tt.ptr<f32>) -> tensor<64x64xf32> {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
  %xi = tt.addptr %xs, %i : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  %starts = tt.load %xi : tensor<64x!tt.ptr<i32>>
  %column = tt.expand_dims %starts {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %row = tt.expand_dims %i {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %down = tt.broadcast %column : tensor<64x1xi32> -> tensor<64x64xi32>
  %across = tt.broadcast %row : tensor<1x64xi32> -> tensor<64x64xi32>
  %offsets = arith.addi %down, %across : tensor<64x64xi32>
  %tables = tt.splat %table : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
  %from = tt.addptr %tables, %offsets : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
  %v = tt.load %from : tensor<64x64x!tt.ptr<f32>>
  tt.return %v : tensor<64x64xf32>
}
