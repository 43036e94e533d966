// RUN: tilewright-opt %s --tw-swizzle-buffers --mlir-print-local-scope | FileCheck %s

!long = !ttg.memdesc<2x512x32xbf16, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0, 1]}>, #ttg.shared_memory, mutable>
!long_slot = !ttg.memdesc<512x32xbf16, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0, 1]}>, #ttg.shared_memory, mutable>
!short = !ttg.memdesc<2x512x32xbf16, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>, #ttg.shared_memory, mutable>
!short_slot = !ttg.memdesc<512x32xbf16, #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>, #ttg.shared_memory, mutable>
!operand = tensor<512x32xbf16, #ttg.dot_op<{opIdx = 1, parent = #ttg.nvidia_mma<{versionMajor = 2, versionMinor = 0, warpsPerCTA = [1, 4], instrShape = [16, 8]}>, kWidth = 2}>>
!block = tensor<512x32xbf16, #ttg.blocked<{sizePerThread = [8, 1], threadsPerWarp = [32, 1], warpsPerCTA = [2, 2], order = [0, 1]}>>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @operands
// CHECK:       local_alloc{{.*}}vec = 8, perPhase = 1, maxPhase = 8, order = [0, 1]
// CHECK:       memdesc_index{{.*}} -> {{.*}}vec = 8, perPhase = 1, maxPhase = 8, order = [0, 1]
// CHECK:       local_alloc{{.*}}vec = 8, perPhase = 2, maxPhase = 4, order = [1, 0]
// CHECK-NOT:   maxPhase = 1
tt.func public @operands(%stage: i32) {
  %long = "ttg.local_alloc"() : () -> !long
  %slot = "ttg.memdesc_index"(%long, %stage) : (!long, i32) -> !long_slot
  "ttg.async_copy_global_to_local"(%slot) : (!long_slot) -> ()
  %keys = "ttg.local_load"(%slot) : (!long_slot) -> !operand
  %values = "ttg.local_load"(%slot) : (!long_slot) -> !block
  "ttg.local_dealloc"(%long) : (!long) -> ()

  %short = "ttg.local_alloc"() : () -> !short
  %other = "ttg.memdesc_index"(%short, %stage) : (!short, i32) -> !short_slot
  %more = "ttg.local_load"(%other) : (!short_slot) -> !operand
  tt.return
}

// CHECK-LABEL: @others
// CHECK-NOT:   vec = 8
tt.func public @others(%stage: i32) {
  %no_dot = "ttg.local_alloc"() : () -> !long
  %slot = "ttg.memdesc_index"(%no_dot, %stage) : (!long, i32) -> !long_slot
  %block = "ttg.local_load"(%slot) : (!long_slot) -> !block

  %for_tma = "ttg.local_alloc"() : () -> !long
  %other = "ttg.memdesc_index"(%for_tma, %stage) : (!long, i32) -> !long_slot
  "ttng.async_tma_copy_global_to_local"(%other) : (!long_slot) -> ()
  %keys = "ttg.local_load"(%other) : (!long_slot) -> !operand
  tt.return
}

}
