// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-unroll-short-loops | FileCheck %s

// CHECK-NOT:     scf.for
// CHECK-COUNT-3: tw.read
// CHECK-NOT:     tw.read
tt.func @three_taps(%x: !tt.ptr<f32>, %first: tensor<64xf32>) -> tensor<64xf32> {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %sum = scf.for %tap = %zero to %three step %one iter_args(%total = %first) -> tensor<64xf32> : i32 {
    %at = tt.addptr %x, %tap : !tt.ptr<f32>, i32
    %ats = tt.splat %at : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %v = tt.load %ats : tensor<64x!tt.ptr<f32>>
    %next = arith.addf %total, %v : tensor<64xf32>
    scf.yield %next : tensor<64xf32>
  }
  tt.return %sum : tensor<64xf32>
}
