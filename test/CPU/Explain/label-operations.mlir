// RUN: tilewright-opt %s --tw-label-operations --verify-diagnostics --mlir-print-debuginfo \
// RUN:   --mlir-print-local-scope | FileCheck %s

// CHECK: tt.load {{.*}} loc(fused<["load", "x", "y"]>
// CHECK: tt.store {{.*}} loc(fused<["store", "y"]>
tt.func public @either(%x: !tt.ptr<f32> loc("x"), %y: !tt.ptr<f32> loc("y"), %first: i1) {
  %from = arith.select %first, %x, %y : !tt.ptr<f32>
  // expected-remark @below {{load `x` or `y`: scalar: one element}}
  %value = tt.load %from : !tt.ptr<f32>
  %values = tt.splat %value : f32 -> tensor<8xf32>
  %to = tt.splat %y : !tt.ptr<f32> -> tensor<8x!tt.ptr<f32>>
  tt.store %to, %values : tensor<8x!tt.ptr<f32>>
  tt.return
}
