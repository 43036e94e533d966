// RUN: tilewright-opt %s --tw-loop-over-programs --tw-hoist-invariants | FileCheck %s

// The square leaves the kernel's own loop, but stays in the program.
// CHECK:      scf.for {{.*}} iter_args
// CHECK-NEXT:   arith.mulf
// CHECK-NEXT:   scf.for
// CHECK-NEXT:     tw.write
func.func @fill(%live: i1, %value: f32, %first: i64, %last: i64, %step: i64,
                %x: i32, %y: i32, %z: i32, %width: i32, %height: i32, %depth: i32) {
  scf.for %at = %first to %last step %step : i64 {
    %square = arith.mulf %value, %value : f32
    tw.write %square to %at if %live : f32
  }
  return
}
