// RUN: tilewright-opt %s --tw-defer-subnormals | FileCheck %s

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 32, 16]}>
!scores = tensor<64x32xf32, #mma>
!narrow = tensor<64x16xf32, #mma>
!doubles = tensor<64x32xf64, #mma>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @softmax
// CHECK:       scf.for
// CHECK:         tt.elementwise_inline_asm
// CHECK-SAME:      ex2.approx.ftz.f32 $15, power15;
// CHECK-SAME:      @none bra done; ex2.approx.f32 $0, power0;
// CHECK-SAME:      packed_element = 16 : i32, pure = true
// CHECK:         math.exp {{.*}}64x16xf32
// CHECK:         math.exp {{.*}}64x32xf64
// CHECK:       scf.for
// CHECK-NEXT:    math.exp
tt.func public @softmax(%n: i32, %few: !narrow, %wide: !doubles, %x: !scores) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %s = "ttng.warp_group_dot"() : () -> !scores
    %p = math.exp %s : !scores
    %q = math.exp %few : !narrow
    %r = math.exp %wide : !doubles
    "test.use"(%p, %q, %r) : (!scores, !narrow, !doubles) -> ()
  }
  // Without a dot, memory is the limit.
  scf.for %i = %c1 to %n step %c1 : i32 {
    %p = math.exp %x : !scores
    "test.use"(%p) : (!scores) -> ()
  }
  tt.return
}

// CHECK-LABEL: @backward
// CHECK:       math.exp
// CHECK:       tt.elementwise_inline_asm
tt.func public @backward(%n: i32) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %s = "ttng.warp_group_dot"() : () -> !scores
    %early = math.exp %s : !scores
    %t = "ttng.warp_group_dot"() : () -> !scores
    %late = math.exp %t : !scores
    "ttng.warp_group_dot"(%early, %late) : (!scores, !scores) -> ()
  }
  tt.return
}

}
