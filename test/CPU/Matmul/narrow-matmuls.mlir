// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-narrow-matmuls | FileCheck %s

// CHECK-LABEL: func.func @bytes
// CHECK:       linalg.matmul ins({{.*}} : tensor<16x16xi16>, tensor<16x16xi16>)
tt.func @bytes(%x: tensor<16x16xi8>, %sums: tensor<16x16xi32>) -> tensor<16x16xi32> {
  %y = tt.dot %x, %x, %sums : tensor<16x16xi8> * tensor<16x16xi8> -> tensor<16x16xi32>
  tt.return %y : tensor<16x16xi32>
}

// No instruction takes these.
// CHECK-LABEL: func.func @halves
// CHECK:       linalg.matmul ins({{.*}} : tensor<16x16xf32>, tensor<16x16xf32>)
tt.func @halves(%x: tensor<16x16xf16>, %sums: tensor<16x16xf32>) -> tensor<16x16xf32> {
  %y = tt.dot %x, %x, %sums : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
  tt.return %y : tensor<16x16xf32>
}
