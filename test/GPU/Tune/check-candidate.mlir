// RUN: tilewright-opt %s --split-input-file --tw-check-candidate --verify-diagnostics | FileCheck %s

// CHECK-LABEL: tt.func public @plain
tt.func public @plain(%x: !tt.ptr<i32> {tt.divisibility = 16 : i32}) {
  %lanes = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
  %first = tt.splat %x : !tt.ptr<i32> -> tensor<512x!tt.ptr<i32>>
  %at = tt.addptr %first, %lanes : tensor<512x!tt.ptr<i32>>, tensor<512xi32>
  tt.store %at, %lanes : tensor<512x!tt.ptr<i32>>
  tt.return
}

// -----

// With fewer warps, Triton would act on a hint that nothing proves.
tt.func public @hinted(%x: !tt.ptr<i32> {tt.divisibility = 16 : i32}, %n: i32) {
  %lanes = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %start = tt.splat %n : i32 -> tensor<128xi32>
  %i = arith.addi %start, %lanes {tt.divisibility = dense<16> : tensor<1xi32>} : tensor<128xi32>
  %first = tt.splat %x : !tt.ptr<i32> -> tensor<128x!tt.ptr<i32>>
  %at = tt.addptr %first, %i : tensor<128x!tt.ptr<i32>>, tensor<128xi32>
  // expected-error @below {{Triton might make this access wider than we can prove right}}
  tt.store %at, %lanes : tensor<128x!tt.ptr<i32>>
  tt.return
}
