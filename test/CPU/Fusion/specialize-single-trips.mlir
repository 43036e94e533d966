// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-specialize-single-trips --tw-fuse-generics \
// RUN:   | FileCheck %s

// After a single trip the partial sums are never stored: the load is part of the reduction.
// CHECK-LABEL: func.func @partial_sums
// CHECK:       scf.if
// CHECK-NOT:     tensor<512xf32>
// CHECK:         tw.read
// CHECK:         tw.combine
// CHECK:       } else {
// CHECK:         scf.for {{.*}} -> (tensor<512xf32>)
// CHECK:         tw.combine
tt.func @partial_sums(%x: !tt.ptr<f32>, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 512 : i32
  %zeros = arith.constant dense<0.0> : tensor<512xf32>
  %i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
  %sums = scf.for %k = %zero to %n step %step iter_args(%partial = %zeros) -> tensor<512xf32> : i32 {
    %part = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %part : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>>
    %at = tt.addptr %xs, %i : tensor<512x!tt.ptr<f32>>, tensor<512xi32>
    %v = tt.load %at : tensor<512x!tt.ptr<f32>>
    %next = arith.addf %partial, %v : tensor<512xf32>
    scf.yield %next : tensor<512xf32>
  }
  %total = "tt.reduce"(%sums) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<512xf32>) -> f32
  tt.store %x, %total : !tt.ptr<f32>
  tt.return
}
