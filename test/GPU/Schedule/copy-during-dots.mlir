// RUN: tilewright-opt %s --tw-copy-during-dots | FileCheck %s

!ring = !ttg.memdesc<3x64x64xf16, #ttg.nvmma_shared<{swizzlingByteWidth = 128}>, #ttg.shared_memory, mutable>
!slot = !ttg.memdesc<64x64xf16, #ttg.nvmma_shared<{swizzlingByteWidth = 128}>, #ttg.shared_memory, mutable>
!pointers = tensor<64x64x!tt.ptr<f16>>

// CHECK-LABEL: @spare_slot
// CHECK:       "ttng.warp_group_dot"
// CHECK:       async_copy_global_to_local
// CHECK-NEXT:  async_commit_group
// CHECK-NEXT:  warp_group_dot_wait
tt.func public @spare_slot(%buffer: !ring, %at: !pointers, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %before = arith.constant -1 : i32
  %last:2 = scf.for %i = %zero to %n step %one iter_args(%r = %before, %w = %one) -> (i32, i32) : i32 {
    %r1 = arith.addi %r, %one : i32
    %r_wraps = arith.cmpi sge, %r1, %three : i32
    %read = arith.select %r_wraps, %zero, %r1 : i32
    %operand = "ttg.memdesc_index"(%buffer, %read) : (!ring, i32) -> !slot
    "ttng.warp_group_dot"(%operand) : (!slot) -> ()
    "ttng.warp_group_dot_wait"() <{pendings = 0 : i32}> : () -> ()
    %w1 = arith.addi %w, %one : i32
    %w_wraps = arith.cmpi sge, %w1, %three : i32
    %written = arith.select %w_wraps, %zero, %w1 : i32
    %slot = "ttg.memdesc_index"(%buffer, %written) : (!ring, i32) -> !slot
    "ttg.async_copy_global_to_local"(%at, %slot) : (!pointers, !slot) -> ()
    "ttg.async_commit_group"() : () -> ()
    scf.yield %read, %written : i32, i32
  }
  tt.return
}

// CHECK-LABEL: @same_slot
// CHECK:       warp_group_dot_wait
// CHECK:       async_copy_global_to_local
tt.func public @same_slot(%buffer: !ring, %at: !pointers, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %before = arith.constant -1 : i32
  %last:2 = scf.for %i = %zero to %n step %one iter_args(%r = %before, %w = %before) -> (i32, i32) : i32 {
    %r1 = arith.addi %r, %one : i32
    %r_wraps = arith.cmpi sge, %r1, %three : i32
    %read = arith.select %r_wraps, %zero, %r1 : i32
    %operand = "ttg.memdesc_index"(%buffer, %read) : (!ring, i32) -> !slot
    "ttng.warp_group_dot"(%operand) : (!slot) -> ()
    "ttng.warp_group_dot_wait"() <{pendings = 0 : i32}> : () -> ()
    %w1 = arith.addi %w, %one : i32
    %w_wraps = arith.cmpi sge, %w1, %three : i32
    %written = arith.select %w_wraps, %zero, %w1 : i32
    %slot = "ttg.memdesc_index"(%buffer, %written) : (!ring, i32) -> !slot
    "ttg.async_copy_global_to_local"(%at, %slot) : (!pointers, !slot) -> ()
    "ttg.async_commit_group"() : () -> ()
    scf.yield %read, %written : i32, i32
  }
  tt.return
}

// CHECK-LABEL: @last_dot_still_reads_it
// CHECK:       warp_group_dot_wait
// CHECK:       async_copy_global_to_local
tt.func public @last_dot_still_reads_it(%buffer: !ring, %at: !pointers, %n: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %before = arith.constant -1 : i32
  %last:2 = scf.for %i = %zero to %n step %one iter_args(%r = %before, %w = %one) -> (i32, i32) : i32 {
    %r1 = arith.addi %r, %one : i32
    %r_wraps = arith.cmpi sge, %r1, %three : i32
    %read = arith.select %r_wraps, %zero, %r1 : i32
    %operand = "ttg.memdesc_index"(%buffer, %read) : (!ring, i32) -> !slot
    "ttng.warp_group_dot"(%operand) : (!slot) -> ()
    "ttng.warp_group_dot_wait"() <{pendings = 1 : i32}> : () -> ()
    %w1 = arith.addi %w, %one : i32
    %w_wraps = arith.cmpi sge, %w1, %three : i32
    %written = arith.select %w_wraps, %zero, %w1 : i32
    %slot = "ttg.memdesc_index"(%buffer, %written) : (!ring, i32) -> !slot
    "ttg.async_copy_global_to_local"(%at, %slot) : (!pointers, !slot) -> ()
    "ttg.async_commit_group"() : () -> ()
    scf.yield %read, %written : i32, i32
  }
  tt.return
}
