// RUN: tilewright-opt %s --tw-dequantize | FileCheck %s

#layout = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>
!i8 = tensor<32x32xi8, #layout>
!i32 = tensor<32x32xi32, #layout>
!f16 = tensor<32x32xf16, #layout>
!bf16 = tensor<32x32xbf16, #layout>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// The assembly applies the mask, and the constant is 1024 + 8.
// CHECK-LABEL: @fields
// CHECK:       %[[BYTES:.*]] = tt.elementwise_inline_asm "{{.*}}lop3.b32 x, $2, 4294967295, 2155905152,
// CHECK:       arith.subf %[[BYTES]],
// CHECK:       %[[NIBBLES:.*]] = tt.elementwise_inline_asm "lop3.b32 $0, $1, 983055, 1677747200,
// CHECK:       arith.constant dense<1.032000e+03>
// CHECK:       arith.subf %[[NIBBLES]],
// CHECK-NOT:   sitofp
tt.func public @fields(%bytes: !i8, %words: !i32, %n: i32) {
  %one = arith.constant 1 : i32
  %mask = arith.constant dense<15> : !i32
  %eight = arith.constant dense<8> : !i32
  scf.for %i = %one to %n step %one : i32 {
    %left = arith.sitofp %bytes : !i8 to !f16
    %nibbles = arith.andi %words, %mask : !i32
    %centred = arith.subi %nibbles, %eight : !i32
    %right = arith.sitofp %centred : !i32 to !f16
    "ttng.warp_group_dot"(%left, %right) : (!f16, !f16) -> ()
  }
  tt.return
}

// CHECK-LABEL: @too_wide_or_in_no_loop
// CHECK-NOT:   inline_asm
tt.func public @too_wide_or_in_no_loop(%bytes: !i8, %words: !i32, %n: i32) {
  %one = arith.constant 1 : i32
  %mask = arith.constant dense<2047> : !i32
  %once = arith.sitofp %bytes : !i8 to !f16
  scf.for %i = %one to %n step %one : i32 {
    %left = arith.sitofp %bytes : !i8 to !bf16
    %field = arith.andi %words, %mask : !i32
    %right = arith.sitofp %field : !i32 to !f16
    "ttng.warp_group_dot"(%left, %right, %once) : (!bf16, !f16, !f16) -> ()
  }
  tt.return
}

}
