// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-loop-over-programs \
// RUN:   --tw-loop-over-programs | FileCheck %s

// The ids of the first program take divisions, and those of the next only carries.
// CHECK:      func.func @mark(%{{[a-z0-9_]+}}: i1, %[[OUT:[a-z0-9_]+]]: i64, %[[BEGIN:[a-z0-9_]+]]: i64, %[[END:[a-z0-9_]+]]: i64, %[[WIDTH:[a-z0-9_]+]]: i32, %{{[a-z0-9_]+}}: i32, %{{[a-z0-9_]+}}: i32) {
// CHECK:        arith.remui %[[BEGIN]]
// CHECK:        scf.for %{{.*}} = %[[BEGIN]] to %[[END]] {{.*}} iter_args(%[[X:[a-z0-9_]+]] = %{{[a-z0-9_]+}}, %[[Y:[a-z0-9_]+]] = %{{[a-z0-9_]+}},
// CHECK-NEXT:     tw.write %[[Y]] to %[[OUT]]
// CHECK-NOT:      arith.remui
// CHECK:          %[[NEXT:.*]] = arith.addi %[[X]]
// CHECK:          arith.cmpi eq, %[[NEXT]], %[[WIDTH]]
// CHECK:        } {tw.programs}
// CHECK-NEXT:   return{{$}}
func.func @mark(%live: i1, %out: i64, %x: i32, %y: i32, %z: i32, %width: i32, %height: i32,
                %depth: i32) -> i32 {
  tw.write %y to %out if %live : i32
  return %x : i32
}

// -----

// expected-error @below {{a kernel must be converted to linalg before it loops over programs}}
func.func @no_grid(%x: i32) {
  return
}
