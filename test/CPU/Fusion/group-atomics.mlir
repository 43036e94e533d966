// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-group-atomics | FileCheck %s

// Four floats share one swap if they can, and are otherwise added one by one.
// CHECK:           linalg.generic {{.*}} : tensor<16xi8>)
// CHECK:             scf.if
// CHECK:               llvm.cmpxchg {{.*}} i128
// CHECK:             } else {
// CHECK-COUNT-4:       llvm.atomicrmw fadd
tt.func @add(%x: !tt.ptr<f32>, %v: tensor<64xf32>) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %xi = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %xi, %v : (tensor<64x!tt.ptr<f32>>, tensor<64xf32>) -> tensor<64xf32>
  tt.return
}
