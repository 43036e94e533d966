// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise | FileCheck %s

// CHECK-LABEL: func.func @copy_and_sum(
// CHECK-SAME: %{{[a-z0-9]+}}: i64, %{{[a-z0-9]+}}: tensor<4xi32>
// CHECK: arith.extsi %{{.*}} : i32 to i64
// CHECK: linalg.generic
// CHECK: tw.read
// CHECK: linalg.generic {{.*}}iterator_types = ["reduction"]
// CHECK: tw.combine
// CHECK: tw.write %{{.*}} to %arg0
tt.func @copy_and_sum(%x: !tt.ptr<f32>, %at: tensor<4xi32>) {
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
  %p = tt.addptr %xs, %at : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
  %v = tt.load %p : tensor<4x!tt.ptr<f32>>
  %sum = "tt.reduce"(%v) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %s = arith.addf %a, %b : f32
    tt.reduce.return %s : f32
  }) : (tensor<4xf32>) -> f32
  tt.store %x, %sum : !tt.ptr<f32>
  tt.return
}
