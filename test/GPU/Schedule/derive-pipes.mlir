// RUN: tilewright-opt %s --tw-derive-pipes 2>&1 | FileCheck %s
// RUN: tilewright-opt %s --tw-derive-pipes --tw-export-pipes 2>/dev/null | FileCheck %s --check-prefix=EXPORT
// RUN: tilewright-opt %s --tw-derive-pipes --tw-export-pipes --tw-import-pipes 2>/dev/null | FileCheck %s --check-prefix=ROUND

// The sum over n of (q . k[n]) . k[n]. One pipe brings q, once, and another each k[n].

// CHECK: remark: pipes: 4 warps with {{.*}} copy operands for 4 that compute, through 3 slots
// CHECK: module attributes {ttg.maxnreg = 128
// CHECK: %[[ONCE:.*]] = tw.pipe {{.*}} capacity 1 {{.*}} one_shot
// CHECK: %[[RING:.*]] = tw.pipe {{.*}} capacity 3
// CHECK: %[[SUM:.*]] = tw.warp_specialize warps [4]

// The consumer holds a slot until its last dot.
// CHECK: tw.wait %[[ONCE]]
// CHECK: scf.for {{.*}} -> (tensor<64x128xf32>, i32, i1)
// CHECK: tw.wait %[[RING]]
// CHECK-COUNT-2: tt.dot
// CHECK-NEXT: tw.release %[[RING]]
// CHECK: tw.finish

// The producer carries an offset, and no sum.
// CHECK: tt.store {{.*}} {tw.async}
// CHECK-NEXT: tw.commit %[[ONCE]]
// CHECK: scf.for {{.*}} -> (i64, i32, i1)
// CHECK-NOT: tt.dot
// CHECK: tw.acquire %[[RING]]
// CHECK: tt.store {{.*}} {tw.async}
// CHECK-NEXT: tw.commit %[[RING]]
// CHECK: tw.finish
// CHECK: tt.store %{{.*}}, %[[SUM]]

// EXPORT: symbol = "tw.warp_specialize"
// EXPORT-COUNT-2: tt.call
// EXPORT: symbol = "tw.wait"

// ROUND: tw.warp_specialize warps [4]
// ROUND-NOT: tt.call

!rows = tensor<64x128xi32>
!square = tensor<128x128xi32>
!keys = tensor<128x128x!tt.ptr<f16>>
!sums = tensor<64x128xf32>

tt.func @twice(%out: !tt.ptr<f32>, %q: !tt.ptr<f16> {tt.divisibility = 16 : i32},
               %k: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %count: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !sums
  %step = arith.constant dense<16384> : !square
  %line = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %row = tt.expand_dims %line {axis = 0 : i32} : tensor<128xi32> -> tensor<1x128xi32>
  %tile = tt.broadcast %row : tensor<1x128xi32> -> !rows
  %block = tt.broadcast %row : tensor<1x128xi32> -> !square
  %qs = tt.splat %q : !tt.ptr<f16> -> tensor<64x128x!tt.ptr<f16>>
  %at = tt.addptr %qs, %tile : tensor<64x128x!tt.ptr<f16>>, !rows
  %queries = tt.load %at : tensor<64x128x!tt.ptr<f16>>
  %ks = tt.splat %k : !tt.ptr<f16> -> !keys
  %first = tt.addptr %ks, %block : !keys, !square
  %sum:2 = scf.for %n = %c0 to %count step %c1 iter_args(%acc = %zero, %from = %first) -> (!sums, !keys) : i32 {
    %keys = tt.load %from : !keys
    %scores = tt.dot %queries, %keys, %zero : tensor<64x128xf16> * tensor<128x128xf16> -> !sums
    %weights = arith.truncf %scores : !sums to tensor<64x128xf16>
    %new = tt.dot %weights, %keys, %acc : tensor<64x128xf16> * tensor<128x128xf16> -> !sums
    %next = tt.addptr %from, %step : !keys, !square
    scf.yield %new, %next : !sums, !keys
  }
  %outs = tt.splat %out : !tt.ptr<f32> -> tensor<64x128x!tt.ptr<f32>>
  %to = tt.addptr %outs, %tile : tensor<64x128x!tt.ptr<f32>>, !rows
  tt.store %to, %sum#0 : tensor<64x128x!tt.ptr<f32>>
  tt.return
}
