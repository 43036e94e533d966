// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --cse --tw-fuse-generics --tw-guard-overlap \
// RUN:   | FileCheck %s

// Loads, arithmetic and the store are one loop, which is redirected if they overlap.
// CHECK-LABEL: func.func @one_loop
// CHECK-NOT:   linalg.generic
// CHECK:       %[[SCRATCH:.*]] = memref.alloc() : memref<64xf32>
// CHECK:       linalg.generic
// CHECK:         %[[X:.*]] = tw.read
// CHECK:         %[[Y:.*]] = math.exp %[[X]]
// CHECK:         %[[TO:.*]] = arith.select
// CHECK:         tw.write %[[Y]] to %[[TO]]
// CHECK:       scf.if
// CHECK:         linalg.generic
// CHECK-NOT:       math.exp
// CHECK:           tw.write
// CHECK:       memref.dealloc %[[SCRATCH]]
tt.func @one_loop(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %from = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %to = tt.addptr %ys, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %from : tensor<64x!tt.ptr<f32>>
  %e = math.exp %v : tensor<64xf32>
  tt.store %to, %e : tensor<64x!tt.ptr<f32>>
  tt.return
}
