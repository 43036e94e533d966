// RUN: tilewright-opt %s --tw-vectorize-strips | FileCheck %s

// A step works on four vectors of eight lanes.
// CHECK:     scf.for
// CHECK:       %[[X:.*]] = llvm.load {{.*}} -> vector<32xf32>
// CHECK:       %[[Y:.*]] = arith.negf %[[X]]
// CHECK:       llvm.store %[[Y]]
// CHECK-NOT: linalg
#lanes = affine_map<(i) -> (i)>
func.func @negate(%x: memref<256xf32>, %y: memref<256xf32>) {
  linalg.generic {indexing_maps = [#lanes, #lanes], iterator_types = ["parallel"]}
      ins(%x : memref<256xf32>) outs(%y : memref<256xf32>) {
  ^bb0(%in: f32, %out: f32):
    %negated = arith.negf %in : f32
    linalg.yield %negated : f32
  }
  return
}
