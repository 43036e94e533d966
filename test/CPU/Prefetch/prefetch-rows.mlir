// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse-generics --tw-prefetch-rows \
// RUN:   | FileCheck %s

// Within a long row, loads look further ahead than stores.
// CHECK: %[[FAR:.*]] = arith.constant 8192 : i64
// CHECK: %[[NEAR:.*]] = arith.constant 2048 : i64
// CHECK: tw.read {{.*}} lookahead %[[FAR]] : f32
// CHECK: tw.write {{.*}} lookahead %[[NEAR]] : f32
tt.func @long_row(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 4096 : i32} : tensor<4096xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<4096x!tt.ptr<f32>>
  %xi = tt.addptr %xs, %i : tensor<4096x!tt.ptr<f32>>, tensor<4096xi32>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<4096x!tt.ptr<f32>>
  %yi = tt.addptr %ys, %i : tensor<4096x!tt.ptr<f32>>, tensor<4096xi32>
  %v = tt.load %xi : tensor<4096x!tt.ptr<f32>>
  tt.store %yi, %v : tensor<4096x!tt.ptr<f32>>
  tt.return
}
