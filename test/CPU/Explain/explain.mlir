// RUN: tilewright-opt %s --tw-explain --verify-diagnostics | FileCheck %s

// The kernel stays as it is.
// CHECK: tt.func public @lookup
// CHECK: tt.load
tt.func public @lookup(%ids: !tt.ptr<i32> loc("ids"), %table: !tt.ptr<f32> loc("table"),
                       %out: !tt.ptr<f32>) {
  %lanes = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %first = tt.splat %ids : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
  %at = tt.addptr %first, %lanes : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  // expected-remark @below {{load `ids`: contiguous: 64 lanes in a row}}
  %indices = tt.load %at : tensor<64x!tt.ptr<i32>>
  %start = tt.splat %table : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %rows = tt.addptr %start, %indices : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  // expected-remark @below {{load `table`: gathered: the address depends on values from load `ids` (line 12)}}
  %values = tt.load %rows : tensor<64x!tt.ptr<f32>>
  // expected-remark @below {{loop: 64 lanes: fuses load `ids`, load `table` and the reduction}}
  %total = "tt.reduce"(%values) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<64xf32>) -> f32
  // expected-remark @below {{store `arg2`: scalar: one element}}
  tt.store %out, %total : !tt.ptr<f32>
  tt.return
}
