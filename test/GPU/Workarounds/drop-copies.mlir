// RUN: tilewright-opt %s --tw-drop-copies --mlir-print-local-scope | FileCheck %s

!copies = tensor<32x1xi32, #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [8, 4], warpsPerCTA = [4, 1], order = [1, 0]}>>
!plain = tensor<32x1xi32, #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [1, 0]}>>

// CHECK:      %[[COLUMN:.*]] = ttg.convert_layout {{.*}} -> {{.*}}threadsPerWarp = [32, 1]
// CHECK-NEXT: "tt.scan"(%[[COLUMN]])
// CHECK:      ttg.convert_layout {{.*}} -> {{.*}}threadsPerWarp = [8, 4]
// CHECK-NOT:  ttg.convert_layout
tt.func public @columns(%x: !copies, %y: !plain) -> (!copies, !plain) {
  %a = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%p: i32, %q: i32):
    %r = arith.addi %p, %q : i32
    tt.scan.return %r : i32
  }) : (!copies) -> !copies
  %b = "tt.scan"(%y) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%p: i32, %q: i32):
    %r = arith.addi %p, %q : i32
    tt.scan.return %r : i32
  }) : (!plain) -> !plain
  tt.return %a, %b : !copies, !plain
}
