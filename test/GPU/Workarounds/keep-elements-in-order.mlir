// RUN: tilewright-opt %s --tw-keep-elements-in-order | FileCheck %s

// CHECK-LABEL: @orders
// CHECK:       tt.reshape %{{[^ ]*}} allow_reorder
// CHECK-NEXT:  tt.histogram
// CHECK-NOT:   allow_reorder
// CHECK:       tt.join
// CHECK-NEXT:  tt.trans
// CHECK-NEXT:  tt.reshape %{{[^ ]*}} : tensor<2x64xi32> -> tensor<128xi32>
tt.func public @orders(%x: tensor<8x8xi32>) -> (tensor<32xi32>, tensor<128xi32>) {
  %counted = tt.reshape %x allow_reorder : tensor<8x8xi32> -> tensor<64xi32>
  %bins = tt.histogram %counted : tensor<64xi32> -> tensor<32xi32>
  %shown = tt.reshape %x allow_reorder : tensor<8x8xi32> -> tensor<64xi32>
  %both = tt.cat %shown, %shown : tensor<64xi32> -> tensor<128xi32>
  tt.return %bins, %both : tensor<32xi32>, tensor<128xi32>
}
