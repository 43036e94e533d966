// RUN: tilewright-opt %s --tw-await-products | FileCheck %s

!sums = tensor<64x64xf32>
!two = !ttg.memdesc<2x64x64xf16>
!slot = !ttg.memdesc<64x64xf16>

// CHECK-LABEL: @loops
// CHECK:       "ttng.warp_group_dot"{{.*}}isAsync = true
// CHECK:       "ttng.warp_group_dot"{{.*}}isAsync = false
// CHECK:       "ttng.warp_group_dot"{{.*}}isAsync = false
tt.func public @loops(%n: i32, %peeks: i1, %zero: !sums) {
  %c1 = arith.constant 1 : i32
  %spare = "ttg.local_alloc"() : () -> !two
  %full = "ttg.local_alloc"() : () -> !two
  %first = "ttg.memdesc_index"(%spare, %n) : (!two, i32) -> !slot
  %second = "ttg.memdesc_index"(%full, %n) : (!two, i32) -> !slot
  %third = "ttg.memdesc_index"(%full, %c1) : (!two, i32) -> !slot
  "ttg.async_copy_global_to_local"(%first) : (!slot) -> ()
  "ttg.async_copy_global_to_local"(%second) : (!slot) -> ()
  "ttg.async_copy_global_to_local"(%third) : (!slot) -> ()
  %all:3 = scf.for %i = %c1 to %n step %c1 iter_args(%x = %zero, %y = %zero, %z = %zero)
      -> (!sums, !sums, !sums) : i32 {
    %a = "ttg.memdesc_index"(%spare, %i) : (!two, i32) -> !slot
    %b = "ttg.memdesc_index"(%full, %i) : (!two, i32) -> !slot
    %sound = "ttng.warp_group_dot"(%a, %a, %x) <{isAsync = true}> : (!slot, !slot, !sums) -> !sums
    %refilled = "ttng.warp_group_dot"(%a, %b, %y) <{isAsync = true}> : (!slot, !slot, !sums) -> !sums
    %read = "ttng.warp_group_dot"(%a, %a, %z) <{isAsync = true}> : (!slot, !slot, !sums) -> !sums
    %running = "ttng.warp_group_dot_wait"(%read) <{pendings = 3 : i32}> : (!sums) -> !sums
    scf.if %peeks {
      %twice = arith.addf %running, %running : !sums
    }
    scf.yield %sound, %refilled, %running : !sums, !sums, !sums
  }
  %done = "ttng.warp_group_dot_wait"(%all#0) <{pendings = 0 : i32}> : (!sums) -> !sums
  %result = arith.negf %done : !sums
  tt.return
}
