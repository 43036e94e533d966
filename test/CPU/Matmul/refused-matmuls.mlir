// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-tile-for-cpu
// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-tile-matmuls
// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-narrow-matmuls
// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-pack-matmuls

func.func @buffers(%a: memref<32x32xf32>, %c: memref<32x32xf32>) {
  // expected-error @below {{must work on tensors of static shape}}
  linalg.matmul ins(%a, %a : memref<32x32xf32>, memref<32x32xf32>) outs(%c : memref<32x32xf32>)
  return
}

// -----

func.func @dynamic(%a: tensor<?x?xf32>, %c: tensor<?x?xf32>) -> tensor<?x?xf32> {
  // expected-error @below {{must work on tensors of static shape}}
  %d = linalg.matmul ins(%a, %a : tensor<?x?xf32>, tensor<?x?xf32>) outs(%c : tensor<?x?xf32>)
    -> tensor<?x?xf32>
  return %d : tensor<?x?xf32>
}
