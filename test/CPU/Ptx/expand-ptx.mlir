// RUN: tilewright-opt %s --split-input-file --tw-expand-ptx --canonicalize --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=inline_asm

// CHECK-LABEL: tt.func public @arithmetic
//  CHECK-SAME:   %[[A:[^:]*]]: tensor<8xi32>, %[[B:[^:]*]]: tensor<8xi32>)
//       CHECK: %[[SUM:.*]] = arith.addi %[[A]], %[[B]]
//       CHECK: %[[RESULT:.*]] = arith.andi %[[SUM]], %[[A]]
//       CHECK: tt.return %[[RESULT]]
tt.func public @arithmetic(%a: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<8xi32> {
  %r = tt.elementwise_inline_asm "{ .reg .b32 t; add.s32 t, $1, $2; and.b32 $0, t, $1; }"
    {constraints = "=r,r,r", packed_element = 1 : i32, pure = true}
    %a, %b : tensor<8xi32>, tensor<8xi32> -> tensor<8xi32>
  tt.return %r : tensor<8xi32>
}

// -----

// A guard becomes the mask of an access.
// CHECK-LABEL: tt.func public @guarded
//       CHECK: %[[LIVE:.*]] = arith.cmpi ne
//       CHECK: tt.store %{{.*}}, %{{.*}}, %[[LIVE]]
tt.func public @guarded(%at: tensor<8x!tt.ptr<i32>>, %a: tensor<8xi32>) {
  %r = tt.elementwise_inline_asm "{ .reg .pred p; setp.ne.s32 p, $2, 0; @p st.global.b32 [$1], $2; }"
    {constraints = "=r,l,r", packed_element = 1 : i32, pure = false}
    %at, %a : tensor<8x!tt.ptr<i32>>, tensor<8xi32> -> tensor<8xi32>
  tt.return
}

// -----

tt.func public @threads(%a: tensor<8xi32>) -> tensor<8xi32> {
  // expected-error @below {{the PTX instruction 'shfl.sync.up.b32' is not supported on the CPU}}
  %r = tt.elementwise_inline_asm "shfl.sync.up.b32 $0, $1, 1, 0, -1;"
    {constraints = "=r,r", packed_element = 1 : i32, pure = true} %a : tensor<8xi32> -> tensor<8xi32>
  tt.return %r : tensor<8xi32>
}
