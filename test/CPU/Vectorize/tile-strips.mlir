// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-tile-strips | FileCheck %s

// A generic is cut into rows.
// CHECK:     scf.for %{{.*}} to %c4
// CHECK-NOT:   scf.for
// CHECK:       linalg.generic {{.*}} outs(%{{.*}} : tensor<1x64xf32>)
tt.func @rows(%x: tensor<4x64xf32>) -> tensor<4x64xf32> {
  %y = arith.negf %x : tensor<4x64xf32>
  tt.return %y : tensor<4x64xf32>
}
