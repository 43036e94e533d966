// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-if-to-select | FileCheck %s

// CHECK-LABEL: func.func @cheap
// CHECK-NOT:   scf.if
// CHECK:       arith.negf
// CHECK:       arith.select %arg1
tt.func @cheap(%x: tensor<64xf32>, %flips: i1) -> tensor<64xf32> {
  %y = scf.if %flips -> tensor<64xf32> {
    %negated = arith.negf %x : tensor<64xf32>
    scf.yield %negated : tensor<64xf32>
  } else {
    scf.yield %x : tensor<64xf32>
  }
  tt.return %y : tensor<64xf32>
}

// A load runs only if its branch is taken.
// CHECK-LABEL: func.func @branch_that_loads
// CHECK-NOT:   tw.read
// CHECK:       scf.if
// CHECK:         tw.read
// CHECK:       } else {
tt.func @branch_that_loads(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %exists: i1) {
  %zeros = arith.constant dense<0.0> : tensor<64xf32>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %v = scf.if %exists -> tensor<64xf32> {
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %from = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %loaded = tt.load %from : tensor<64x!tt.ptr<f32>>
    scf.yield %loaded : tensor<64xf32>
  } else {
    scf.yield %zeros : tensor<64xf32>
  }
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %to = tt.addptr %ys, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  tt.store %to, %v : tensor<64x!tt.ptr<f32>>
  tt.return
}
