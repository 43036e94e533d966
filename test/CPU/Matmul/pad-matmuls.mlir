// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-assign-destinations --tw-pad-matmuls \
// RUN:   | FileCheck %s

// CHECK: %[[PADDED:.*]] = bufferization.alloc_tensor() : tensor<64x80xf32>
// CHECK: %[[ROWS:.*]] = tensor.extract_slice %[[PADDED]][0, 0] [64, 64]
// CHECK: %[[MATRIX:.*]] = linalg.generic {{.*}} outs(%[[ROWS]]
// CHECK: linalg.matmul ins(%[[MATRIX]], %[[MATRIX]]
tt.func @square(%x: !tt.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<64x64xf32>>
  %v = tt.load %tile {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<64x64xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<64x64xf32> * tensor<64x64xf32> -> tensor<64x64xf32>
  tt.store %tile, %square : !tt.ptr<tensor<64x64xf32>>
  tt.return
}
