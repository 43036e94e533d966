// RUN: tilewright-opt %s --split-input-file --verify-diagnostics --tw-lower-to-llvm | FileCheck %s

// The entry reads its arguments from slots, and returns 1 as soon as a program fails.
// CHECK:      llvm.mlir.global external constant @demand_scratch_bytes(192 : i64)
// CHECK:      llvm.func @demand(%[[SLOTS:.*]]: !llvm.ptr, %{{.*}}: !llvm.ptr, %{{.*}}: i64, %{{.*}}: i64, %{{.*}}: !llvm.ptr, %[[LAUNCH:.*]]: !llvm.ptr) -> i32
// CHECK:        llvm.getelementptr %[[SLOTS]][0]
// CHECK:        %[[HOLDS:.*]] = llvm.trunc %{{.*}} : i64 to i1
// CHECK:        llvm.cond_br %[[HOLDS]]
// CHECK:        llvm.call @tw_runtime_fail(%[[LAUNCH]],
// CHECK-NEXT:   %[[FAILED:.*]] = llvm.mlir.constant(1 : i32)
// CHECK-NEXT:   llvm.return %[[FAILED]]
func.func @demand(%holds: i1, %x: i32, %y: i32, %z: i32, %width: i32, %height: i32, %depth: i32,
                  %scratch: memref<192xi8>) {
  tw.assert %holds, "it does not hold"
  return
}

// -----

// A kernel without effects has lost its loop over programs as dead code.
// CHECK:     llvm.func @idle
// CHECK-NOT:   llvm.br
// CHECK:       llvm.return
func.func @idle(%begin: i64, %end: i64, %width: i32, %height: i32, %depth: i32,
                %scratch: memref<0xi8>) {
  return
}

// -----

// expected-error @below {{a kernel must be vectorized before it is lowered}}
func.func @no_scratch(%x: i32, %y: i32, %z: i32, %width: i32, %height: i32, %depth: i32) {
  return
}
