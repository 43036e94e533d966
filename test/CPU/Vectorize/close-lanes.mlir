// DEFINE: %{lower} = tilewright-opt %s --tw-decouple-pointers --tw-triton-to-linalg=lane-wise
// RUN: %{lower} --tw-fuse --tw-tile-for-cpu --tw-vectorize | FileCheck %s
// RUN: %{lower} --tw-fuse=cpu=baseline --tw-tile-for-cpu=cpu=baseline --tw-vectorize=cpu=baseline \
// RUN:   | FileCheck %s --check-prefix=BASELINE --implicit-check-not=permd
// RUN: tilewright-opt %s --tw-explain 2>&1 | FileCheck %s --check-prefix=EXPLAIN

// Halved indices are picked from one vector, and four additions share one swap.
// CHECK:      llvm.load {{.*}} -> vector<8xf32>
// CHECK:      llvm.x86.avx2.permd
// CHECK:      llvm.cmpxchg {{.*}}, i128
// CHECK-COUNT-4: llvm.atomicrmw fadd
// BASELINE:   llvm.cmpxchg {{.*}}, i64
// EXPLAIN:    gathered: {{.*}} picked from one vector
tt.func @spread(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %two = arith.constant dense<2> : tensor<16xi32>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %halves = arith.divsi %range, %two : tensor<16xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
  %from = tt.addptr %xs, %halves : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
  %v = tt.load %from : tensor<16x!tt.ptr<f32>>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<16x!tt.ptr<f32>>
  %to = tt.addptr %ys, %range : tensor<16x!tt.ptr<f32>>, tensor<16xi32>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %to, %v : (tensor<16x!tt.ptr<f32>>, tensor<16xf32>) -> tensor<16xf32>
  tt.return
}
