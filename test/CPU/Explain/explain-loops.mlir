// RUN: tilewright-opt %s --tw-label-operations --tw-decouple-pointers \
// RUN:   --tw-triton-to-linalg=lane-wise --tw-fuse --tw-explain-loops --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK: tw.read {{.*}}explain.number = 0
// CHECK: tw.write {{.*}}explain.number = 1{{.*}}depends on values from load `ids` (line 14)
tt.func public @mark(%ids: !tt.ptr<i32> loc("ids"), %seen: !tt.ptr<i32> loc("seen")) {
  %lanes = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %first = tt.splat %ids : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
  %from = tt.addptr %first, %lanes : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  %start = tt.splat %seen : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>

  // expected-remark @below {{loop: 64 lanes: load `ids`; keeps 256 bytes for line 16}}
  %indices = tt.load %from : tensor<64x!tt.ptr<i32>>
  %to = tt.addptr %start, %indices : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  tt.store %to, %lanes : tensor<64x!tt.ptr<i32>>
  tt.return
}
