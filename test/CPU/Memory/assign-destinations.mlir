// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-assign-destinations \
// RUN:   | FileCheck %s

// The new value of the block overwrites the old one.
// CHECK:     bufferization.alloc_tensor() : tensor<64xf32>
// CHECK:     scf.for {{.*}} iter_args(%[[OLD:[^ ]*]] =
// CHECK-NOT:   linalg.generic
// CHECK:       linalg.generic {{.*}} ins(%[[OLD]] : {{.*}}) outs(%[[OLD]] :
// CHECK-NOT:   linalg.generic
// CHECK:       scf.yield
tt.func @doubling(%x: !tt.ptr<f32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %xi = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %first = tt.load %xi : tensor<64x!tt.ptr<f32>>
  %last = scf.for %k = %zero to %steps step %one iter_args(%old = %first) -> tensor<64xf32> : i32 {
    %new = arith.addf %old, %old : tensor<64xf32>
    scf.yield %new : tensor<64xf32>
  }
  tt.store %xi, %last : tensor<64x!tt.ptr<f32>>
  tt.return
}
