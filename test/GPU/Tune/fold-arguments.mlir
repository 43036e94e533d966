// RUN: tilewright-opt %s --tw-fold-arguments=constants=1:48 | FileCheck %s
// RUN: not tilewright-opt %s --tw-fold-arguments=constants=0:48 2>&1 | FileCheck %s --check-prefix=POINTER
// RUN: not tilewright-opt %s --tw-fold-arguments=constants=1:4294967296 2>&1 \
// RUN:   | FileCheck %s --check-prefix=LARGE

// CHECK-LABEL: tt.func public @kernel
//  CHECK-SAME:   %{{.*}}: i32, %[[OTHER:[^:]*]]: i32)
//       CHECK: %[[N:.*]] = arith.constant 48 : i32
//       CHECK: arith.muli %[[N]], %[[OTHER]]
// POINTER: argument 0 cannot be 48
// LARGE: argument 1 cannot be 4294967296
tt.func public @kernel(%x: !tt.ptr<i32>, %n: i32, %other: i32) {
  %product = arith.muli %n, %other : i32
  tt.store %x, %product : !tt.ptr<i32>
  tt.return
}
