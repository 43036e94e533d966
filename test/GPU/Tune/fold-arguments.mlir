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

// CHECK-LABEL: tt.func public @sums
//   CHECK-NOT: arith.divsi
//       CHECK: %[[PART:.*]] = arith.constant dense<288> : tensor<64xi32>
//       CHECK: tt.addptr %{{.*}}, %[[PART]]
tt.func public @sums(%x: !tt.ptr<f32>, %n: i32) {
  %c8 = arith.constant 8 : i32
  %square = arith.muli %n, %n : i32
  %part = arith.divsi %square, %c8 : i32
  %parts = tt.splat %part : i32 -> tensor<64xi32>
  %base = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %at = tt.addptr %base, %parts : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %values = tt.load %at : tensor<64x!tt.ptr<f32>>
  %sum = "tt.reduce"(%values) <{axis = 0 : i32}> ({
  ^bb0(%p: f32, %q: f32):
    %r = arith.addf %p, %q : f32
    tt.reduce.return %r : f32
  }) : (tensor<64xf32>) -> f32
  tt.store %x, %sum : !tt.ptr<f32>
  tt.return
}
