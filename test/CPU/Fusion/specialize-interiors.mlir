// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-assign-destinations --tw-specialize-interiors \
// RUN:   | FileCheck %s

// CHECK:     scf.if
// CHECK-NOT:     arith.cmpi slt
// CHECK:         tw.write
// CHECK:     } else {
// CHECK:         arith.cmpi slt
// CHECK:         tw.write
tt.func @short_rows(%x: !tt.ptr<f32>, %n: i64, %v: tensor<16x16xf32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<16x16xf32>>
  tt.store %tile, %v {boundaryCheck = array<i32: 0, 1>} : !tt.ptr<tensor<16x16xf32>>
  tt.return
}
