// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-tile-for-cpu --tw-bufferize \
// RUN:   | FileCheck %s

// One block of 64 floats is all the scratch memory that this needs.
// CHECK:     func.func @doubling({{.*}}, %[[SCRATCH:[^:]*]]: memref<256xi8>)
// CHECK-NOT: {{tensor<|memref.alloc|memref.copy}}
// CHECK:     memref.view %[[SCRATCH]]{{.*}} to memref<64xf32>
// CHECK-NOT: {{tensor<|memref.alloc|memref.copy}}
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
