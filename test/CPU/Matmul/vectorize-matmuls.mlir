// RUN: tilewright-opt %s --tw-vectorize-matmuls --split-input-file --verify-diagnostics | FileCheck %s

// Two rows of two vectors stay in registers, and each trip takes four steps along K.
// CHECK:          scf.for {{.*}} -> (vector<8xf32>, vector<8xf32>, vector<8xf32>, vector<8xf32>)
// CHECK-COUNT-16:   math.fma
// CHECK-NEXT:       scf.yield
// CHECK-COUNT-4:  llvm.store
func.func @block(%a: memref<2x32xf32>, %b: memref<32x16xf32>, %c: memref<2x16xf32>) {
  linalg.matmul ins(%a, %b : memref<2x32xf32>, memref<32x16xf32>) outs(%c : memref<2x16xf32>)
  return
}

// -----

func.func @on_tensors(%x: tensor<8x8xf32>) -> tensor<8x8xf32> {
  // expected-error @below {{must be tiled for the CPU and bufferized}}
  %y = linalg.matmul ins(%x, %x : tensor<8x8xf32>, tensor<8x8xf32>) outs(%x : tensor<8x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}

// -----

func.func @packed_for_another_cpu(%a: memref<2x4x2xbf16>, %b: memref<4x16x2xbf16>, %c: memref<2x16xf32>) {
  // expected-error @below {{has packed 'bf16', which avx2 cannot multiply}}
  linalg.contract indexing_maps = [
    affine_map<(g, m, n, k) -> (m, k, g)>, affine_map<(g, m, n, k) -> (k, n, g)>,
    affine_map<(g, m, n, k) -> (m, n)>
  ] ins(%a, %b : memref<2x4x2xbf16>, memref<4x16x2xbf16>) outs(%c : memref<2x16xf32>)
  return
}
