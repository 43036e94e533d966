// DEFINE: %{types} = tensor<4x512xf32, #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [1, 0]}>>
// DEFINE: %{wider} = tensor<4x512xf32, #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [1, 8], order = [1, 0]}>>
// RUN: tilewright-opt %s "--tw-lay-out-sums=types='%{types};'" --mlir-print-local-scope | FileCheck %s
// RUN: tilewright-opt %s "--tw-lay-out-sums=types='%{wider};'" | FileCheck %s --check-prefix=KEPT
// RUN: tilewright-opt %s "--tw-lay-out-sums=types='%{types};%{wider};'" | FileCheck %s --check-prefix=KEPT
// RUN: not tilewright-opt %s --tw-lay-out-sums=types=f32 2>&1 | FileCheck %s --check-prefix=BAD

#wide = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [1, 32], warpsPerCTA = [1, 4], order = [1, 0]}>
!sums = tensor<4xf32, #ttg.slice<{dim = 1, parent = #wide}>>

// CHECK:      %[[ROWS:.*]] = ttg.convert_layout {{.*}} -> {{.*}}sizePerThread = [1, 1]
// CHECK-NEXT: %[[SUMS:.*]] = "tt.reduce"(%[[ROWS]])
// CHECK:      ttg.convert_layout %[[SUMS]] {{.*}}slice{{.*}}sizePerThread = [1, 1]{{.*}} -> {{.*}}sizePerThread = [1, 4]
// KEPT-NOT:   ttg.convert_layout
// BAD:        this is no tensor type: f32
tt.func public @rows(%x: tensor<4x512xf32, #wide>) -> !sums {
  %sums = "tt.reduce"(%x) <{axis = 1 : i32}> ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tt.reduce.return %r : f32
  }) : (tensor<4x512xf32, #wide>) -> !sums
  tt.return %sums : !sums
}
