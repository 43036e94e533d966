// RUN: tilewright-opt %s --tw-tile-linalg="sizes=2,2" | FileCheck %s
// RUN: tilewright-opt %s --tw-tile-linalg="sizes=2,0" | FileCheck %s --check-prefix=ROWS
// RUN: tilewright-opt %s --tw-tile-linalg="sizes=0,0" | FileCheck %s --check-prefix=NONE
// RUN: tilewright-opt %s --tw-tile-linalg="sizes=2,2 fuse-producers" | FileCheck %s --check-prefix=FUSE
// RUN: tilewright-opt %s --tw-tile-linalg="sizes=2,2 forall" | FileCheck %s --check-prefix=FORALL

// NONE-NOT: scf.for

#id = affine_map<(i, j) -> (i, j)>
#copy = {indexing_maps = [#id, #id], iterator_types = ["parallel", "parallel"]}

// CHECK-LABEL: @tensors(
// CHECK-SAME: %[[A:[a-z0-9_]+]]: tensor<4x4xf32>, %[[B:[a-z0-9_]+]]: tensor<4x4xf32>
// CHECK: %[[R:.*]] = scf.for %[[I:[a-z0-9_]+]] = {{.*}} iter_args(%[[OUTER:.*]] = %[[B]])
// CHECK:   %[[ROW:.*]] = scf.for %[[J:[a-z0-9_]+]] = {{.*}} iter_args(%[[INNER:.*]] = %[[OUTER]])
// CHECK:     %[[IN:.*]] = tensor.extract_slice %[[A]][%[[I]], %[[J]]] [2, 2] [1, 1]
// CHECK:     %[[OUT:.*]] = tensor.extract_slice %[[INNER]][%[[I]], %[[J]]] [2, 2] [1, 1]
// CHECK:     %[[TILE:.*]] = linalg.generic {{.*}} ins(%[[IN]] : {{.*}} outs(%[[OUT]] :
// CHECK:     %[[NEXT:.*]] = tensor.insert_slice %[[TILE]] into %[[INNER]][%[[I]], %[[J]]] [2, 2]
// CHECK:     scf.yield %[[NEXT]]
// CHECK:   scf.yield %[[ROW]]
// CHECK: return %[[R]]
// ROWS-LABEL: @tensors(
// ROWS: scf.for %[[I:[a-z0-9_]+]] =
// ROWS-NEXT: tensor.extract_slice %{{.*}}[%[[I]], 0] [2, 4] [1, 1]
// FORALL-LABEL: @tensors(
// FORALL: scf.forall (%{{.*}}, %{{.*}}) = (0, 0) to (4, 4) step (2, 2)
// FORALL: tensor.parallel_insert_slice
func.func @tensors(%a: tensor<4x4xf32>, %b: tensor<4x4xf32>) -> tensor<4x4xf32> {
  %r = linalg.generic #copy ins(%a : tensor<4x4xf32>) outs(%b : tensor<4x4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  } -> tensor<4x4xf32>
  return %r : tensor<4x4xf32>
}

// CHECK-LABEL: @ragged_memrefs(
// CHECK-NOT: iter_args
// CHECK-COUNT-2: affine.min
// CHECK-COUNT-2: memref.subview
// CHECK: linalg.generic
func.func @ragged_memrefs(%a: memref<?x5xf32>, %b: memref<?x5xf32>) {
  linalg.generic #copy ins(%a : memref<?x5xf32>) outs(%b : memref<?x5xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  return
}

// CHECK-LABEL: @tensor_to_memref(
// CHECK-SAME: %[[A:[a-z0-9_]+]]: tensor<4x4xf32>, %[[B:[a-z0-9_]+]]: memref<4x4xf32>
// CHECK-NOT: iter_args
// CHECK: %[[SLICE:.*]] = tensor.extract_slice %[[A]]
// CHECK: %[[IN:.*]] = bufferization.to_buffer %[[SLICE]] read_only
// CHECK: %[[OUT:.*]] = memref.subview %[[B]]
// CHECK: linalg.generic {{.*}} ins(%[[IN]] : {{.*}} outs(%[[OUT]] :
func.func @tensor_to_memref(%a: tensor<4x4xf32>, %b: memref<4x4xf32>) {
  linalg.generic #copy ins(%a : tensor<4x4xf32>) outs(%b : memref<4x4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  return
}

// The producer of the input moves into the nest, but not that of the initial value.
// FUSE-LABEL: @row_sums(
// FUSE-NOT: linalg.exp
// FUSE: linalg.fill
// FUSE: scf.for
// FUSE-NEXT: scf.for
// FUSE-NOT: linalg.fill
// FUSE: linalg.exp {{.*}} -> tensor<2x2xf32>
// FUSE-NOT: linalg.fill
// FUSE: linalg.reduce
// FORALL-LABEL: @row_sums(
// FORALL: linalg.fill
// FORALL: scf.forall (%{{[a-z0-9_]+}}) = (0) to (4) step (2)
// FORALL:   scf.for {{.*}} -> (tensor<2xf32>)
// FORALL:     linalg.reduce
func.func @row_sums(%a: tensor<4x4xf32>, %b: tensor<4xf32>, %zero: f32) -> tensor<4xf32> {
  %e = linalg.exp ins(%a : tensor<4x4xf32>) outs(%a : tensor<4x4xf32>) -> tensor<4x4xf32>
  %init = linalg.fill ins(%zero : f32) outs(%b : tensor<4xf32>) -> tensor<4xf32>
  %r = linalg.reduce { arith.addf } ins(%e : tensor<4x4xf32>) outs(%init : tensor<4xf32>) dimensions = [1]
  return %r : tensor<4xf32>
}
