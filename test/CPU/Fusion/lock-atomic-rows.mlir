// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-lock-atomic-rows | FileCheck %s

!floats = tensor<64xf32>
!pointers = tensor<64x!tt.ptr<f32>>

// CHECK-LABEL: func.func @row
// CHECK:       %[[EXCLUSIVE:.*]] = tw.lock %[[FIRST:.*]], %[[LAST:.*]], %{{.*}} of 0
// CHECK:       scf.if %[[EXCLUSIVE]]
// CHECK:         tw.read
// CHECK:         arith.addf
// CHECK:         tw.write
// CHECK:       } else {
// CHECK:         llvm.atomicrmw fadd
// CHECK:       tw.unlock %[[FIRST]], %[[LAST]]
// CHECK-NOT:   llvm.atomicrmw
tt.func @row(%x: !tt.ptr<f32>, %v: !floats) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %xi = tt.addptr %xs, %i : !pointers, tensor<64xi32>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %xi, %v : (!pointers, !floats) -> !floats
  tt.return
}

// Another process would not see the lock.
// CHECK-LABEL: func.func @row_of_the_system
// CHECK-NOT:   tw.lock
// CHECK:       llvm.atomicrmw volatile fadd
tt.func @row_of_the_system(%x: !tt.ptr<f32>, %v: !floats) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %xi = tt.addptr %xs, %i : !pointers, tensor<64xi32>
  %old = tt.atomic_rmw fadd, relaxed, sys, %xi, %v : (!pointers, !floats) -> !floats
  tt.return
}

// The scalar would take no lock.
// CHECK-LABEL:   func.func @row_and_scalar
// CHECK-NOT:     tw.lock
// CHECK-COUNT-2: llvm.atomicrmw
tt.func @row_and_scalar(%x: !tt.ptr<f32>, %v: !floats, %w: f32) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> !pointers
  %xi = tt.addptr %xs, %i : !pointers, tensor<64xi32>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %xi, %v : (!pointers, !floats) -> !floats
  %one = tt.atomic_rmw fadd, relaxed, gpu, %x, %w : (!tt.ptr<f32>, f32) -> f32
  tt.return
}

// One of the two might be shared memory.
// CHECK-LABEL: func.func @row_of_either_buffer
// CHECK-NOT:   tw.lock
// CHECK:       llvm.atomicrmw fadd
tt.func @row_of_either_buffer(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %c: i1, %v: !floats) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %z = arith.select %c, %x, %y : !tt.ptr<f32>
  %zs = tt.splat %z : !tt.ptr<f32> -> !pointers
  %zi = tt.addptr %zs, %i : !pointers, tensor<64xi32>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %zi, %v : (!pointers, !floats) -> !floats
  tt.return
}
