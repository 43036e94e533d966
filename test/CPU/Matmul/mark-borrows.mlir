// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-mark-borrows | FileCheck %s

// CHECK-LABEL: func.func @read_few_times
// CHECK:       linalg.generic {{.*}}tw.borrowed
// CHECK-NOT:   linalg.generic
// CHECK:         tw.read
tt.func @read_few_times(%x: !tt.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<16x16xf32>>
  %v = tt.load %tile {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<16x16xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  tt.store %tile, %square : !tt.ptr<tensor<16x16xf32>>
  tt.return
}

// CHECK-LABEL: func.func @read_often
// CHECK-NOT:   tw.borrowed
tt.func @read_often(%x: !tt.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<128x128xf32>
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<128x128xf32>>
  %v = tt.load %tile {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<128x128xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<128x128xf32> * tensor<128x128xf32> -> tensor<128x128xf32>
  tt.store %tile, %square : !tt.ptr<tensor<128x128xf32>>
  tt.return
}
