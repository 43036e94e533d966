// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse-generics --tw-stream-stores \
// RUN:   | FileCheck %s

// 128 programs of 4 KiB fill half of a cache of 1 MiB.
// CHECK: %[[ENOUGH:.*]] = arith.constant 128 : i64
// CHECK: %[[LARGE:.*]] = arith.cmpi uge, %{{.*}}, %[[ENOUGH]]
// CHECK: tw.write {{.*}} streams %[[LARGE]]
module attributes {tw.cache_bytes = 1048576} {
  tt.func @copy(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
    %i = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %xi = tt.addptr %xs, %i : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %ys = tt.splat %y : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
    %yi = tt.addptr %ys, %i : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
    %v = tt.load %xi : tensor<1024x!tt.ptr<f32>>
    tt.store %yi, %v : tensor<1024x!tt.ptr<f32>>
    tt.return
  }
}
