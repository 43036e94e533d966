// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-mark-borrows --tw-assign-destinations --tw-borrow-operands \
// RUN:   | FileCheck %s

// The tile is copied only if it crosses an edge of the tensor.
// CHECK:      scf.if %[[INSIDE:.*]] -> (tensor<16x16xf32>)
// CHECK-NEXT:   scf.yield
// CHECK-NEXT: } else {
// CHECK:        tw.read
// CHECK:      %[[BUFFER:.*]] = tw.borrow {{.*}} if %[[INSIDE]] else
// CHECK:      %[[MATRIX:.*]] = bufferization.to_tensor %[[BUFFER]]
// CHECK:      linalg.matmul ins(%[[MATRIX]], %[[MATRIX]]
tt.func @square(%x: !tt.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<16x16xf32>>
  %v = tt.load %tile {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<16x16xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.store %tile, %square : !tt.ptr<tensor<16x16xf32>>
  tt.return
}
