// DEFINE: %{cpu} = avx512bf16
// DEFINE: %{pack} = tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-narrow-matmuls=cpu=%{cpu} \
// DEFINE:   --tw-order-loops --tw-pack-matmuls=cpu=%{cpu}
// RUN: %{pack} | FileCheck %s
// REDEFINE: %{cpu} = avx2
// RUN: %{pack} | FileCheck %s --check-prefix=WIDE
// REDEFINE: %{cpu} = neonbf16
// RUN: %{pack} | FileCheck %s --check-prefix=TILE

// Rows of the right operand are interleaved.
// CHECK-LABEL: func.func @plain
// CHECK:       linalg.transpose ins({{.*}} : tensor<8x2x16xbf16>) outs({{.*}} : tensor<8x16x2xbf16>)
// CHECK:       linalg.contract {{.*}} : tensor<16x8x2xbf16>, tensor<8x16x2xbf16>)
// A transposed operand has its pairs already, and each moves as one element.
// CHECK:       linalg.transpose ins({{.*}} : tensor<16x8x2xbf16>) outs({{.*}} : tensor<8x16x2xbf16>)
// CHECK-NOT:   linalg.transpose
// CHECK:       linalg.contract
// WIDE:        linalg.matmul ins({{.*}} : tensor<16x16xf32>, tensor<16x16xf32>)
// Two vectors along K are enough for so few rows to take the operand as it lies.
// WIDE-NOT:    linalg.transpose
// WIDE:        linalg.matmul indexing_maps
// An instruction that covers two rows takes groups of four, and the left operand is packed too.
// TILE:        linalg.transpose ins({{.*}} : tensor<16x4x4xbf16>) outs({{.*}} : tensor<4x16x4xbf16>)
// TILE:        linalg.transpose ins({{.*}} : tensor<4x4x16xbf16>) outs({{.*}} : tensor<4x16x4xbf16>)
// TILE:        linalg.contract {{.*}} : tensor<4x16x4xbf16>, tensor<4x16x4xbf16>)
tt.func @plain(%x: !tt.ptr<bf16>, %y: !tt.ptr<f32>) {
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %range = tt.make_range {start = 0 : i32, end = 256 : i32} : tensor<256xi32>
  %xs = tt.splat %x : !tt.ptr<bf16> -> tensor<256x!tt.ptr<bf16>>
  %from = tt.addptr %xs, %range : tensor<256x!tt.ptr<bf16>>, tensor<256xi32>
  %flat = tt.load %from : tensor<256x!tt.ptr<bf16>>
  %v = tt.reshape %flat : tensor<256xbf16> -> tensor<16x16xbf16>
  %first = tt.dot %v, %v, %zeros : tensor<16x16xbf16> * tensor<16x16xbf16> -> tensor<16x16xf32>
  %turned = tt.trans %v {order = array<i32: 1, 0>} : tensor<16x16xbf16> -> tensor<16x16xbf16>
  %second = tt.dot %v, %turned, %first : tensor<16x16xbf16> * tensor<16x16xbf16> -> tensor<16x16xf32>
  %sums = tt.reshape %second : tensor<16x16xf32> -> tensor<256xf32>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<256x!tt.ptr<f32>>
  %to = tt.addptr %ys, %range : tensor<256x!tt.ptr<f32>>, tensor<256xi32>
  tt.store %to, %sums : tensor<256x!tt.ptr<f32>>
  tt.return
}
