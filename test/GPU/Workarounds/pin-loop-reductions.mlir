// RUN: tilewright-opt %s --tw-pin-loop-reductions | FileCheck %s

!sums = tensor<16xf32>

// CHECK-LABEL: @totals
// CHECK:       %[[PLAIN:.*]] = "tt.reduce"
// CHECK:       arith.addf %{{.*}}, %[[PLAIN]] : tensor
// CHECK:       %[[TAKEN:.*]] = tt.elementwise_inline_asm "{ mov.b32 $0, $1; }"
// CHECK-NEXT:  arith.subf %{{.*}}, %[[TAKEN]]
// CHECK:       %[[WATCHED:.*]] = tt.elementwise_inline_asm
// CHECK-NEXT:  arith.addf %{{.*}}, %[[WATCHED]]
tt.func public @totals(%at: tensor<16x128x!tt.ptr<f32>>, %out: tensor<16x!tt.ptr<f32>>, %n: i32) {
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !sums
  %all:3 = scf.for %i = %c1 to %n step %c1 iter_args(%plain = %zero, %less = %zero, %watched = %zero)
      -> (!sums, !sums, !sums) : i32 {
    %x = tt.load %at : tensor<16x128x!tt.ptr<f32>>
    %a = "tt.reduce"(%x) <{axis = 1 : i32}> ({
    ^bb0(%p: f32, %q: f32):
      %r = arith.addf %p, %q : f32
      tt.reduce.return %r : f32
    }) : (tensor<16x128xf32>) -> !sums
    %plain_next = arith.addf %plain, %a : !sums
    %b = "tt.reduce"(%x) <{axis = 1 : i32}> ({
    ^bb0(%p: f32, %q: f32):
      %r = arith.addf %p, %q : f32
      tt.reduce.return %r : f32
    }) : (tensor<16x128xf32>) -> !sums
    %less_next = arith.subf %less, %b : !sums
    %c = "tt.reduce"(%x) <{axis = 1 : i32}> ({
    ^bb0(%p: f32, %q: f32):
      %r = arith.addf %p, %q : f32
      tt.reduce.return %r : f32
    }) : (tensor<16x128xf32>) -> !sums
    %watched_next = arith.addf %watched, %c : !sums
    tt.store %out, %watched : tensor<16x!tt.ptr<f32>>
    scf.yield %plain_next, %less_next, %watched_next : !sums, !sums, !sums
  }
  tt.store %out, %all#0 : tensor<16x!tt.ptr<f32>>
  tt.store %out, %all#1 : tensor<16x!tt.ptr<f32>>
  tt.store %out, %all#2 : tensor<16x!tt.ptr<f32>>
  tt.return
}
