// RUN: tilewright-opt %s --tw-pin-accumulators | FileCheck %s

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8, 16]}>
!sums = tensor<64x8xf32, #mma>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @split
// CHECK:       %[[PINNED:.*]] = tt.elementwise_inline_asm {{.*}} mov.b32 $3, $7;"
// CHECK-NEXT:  scf.for {{.*}} = %[[PINNED]])
// CHECK-NOT:   tt.elementwise_inline_asm
tt.func public @split(%n: i32) {
  %c1 = arith.constant 1 : i32
  %zero = arith.constant dense<0.0> : !sums
  %main = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %zero) -> !sums : i32 {
    %next = "ttng.warp_group_dot"(%sum) : (!sums) -> !sums
    scf.yield %next : !sums
  }
  %done = "ttng.warp_group_dot_wait"(%main) : (!sums) -> !sums
  %tail = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %done) -> !sums : i32 {
    %next = "ttng.warp_group_dot"(%sum) : (!sums) -> !sums
    scf.yield %next : !sums
  }
  // A loop that stands alone stays as Triton made it.
  %alone = scf.for %i = %c1 to %n step %c1 iter_args(%sum = %zero) -> !sums : i32 {
    %next = "ttng.warp_group_dot"(%sum) : (!sums) -> !sums
    scf.yield %next : !sums
  }
  %both:2 = "ttng.warp_group_dot_wait"(%tail, %alone) : (!sums, !sums) -> (!sums, !sums)
  tt.return
}

}
