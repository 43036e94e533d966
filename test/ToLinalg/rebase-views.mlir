// RUN: tilewright-opt %s --tw-triton-to-linalg | FileCheck %s

!matrix = memref<4x8xf32, strided<[8, 1], offset: ?>>
!rows = memref<2x8xf32, strided<[8, 1], offset: ?>>
!row = memref<4xf32, strided<[1], offset: ?>>

// CHECK-LABEL: @chained_subviews(
// CHECK-SAME: %[[BYTES:.*]]: memref<?xi8>, %[[SHIFT:.*]]: index, %[[OFFSET:.*]]: index)
// CHECK: %[[DISTANCE:.*]] = arith.muli %[[OFFSET]], %c4
// CHECK: %[[MOVED:.*]] = arith.addi %[[SHIFT]], %[[DISTANCE]]
// CHECK: %[[ARRAY:.*]] = memref.view %[[BYTES]][%[[MOVED]]]
// CHECK: memref.reinterpret_cast %[[ARRAY]] to offset: [0], {{.*}} to memref<4x8xf32, strided<[8, 1]>>
// CHECK-NEXT: memref.subview {{.*}} to memref<2x8xf32, strided<[8, 1], offset: 8>>
// CHECK-NEXT: memref.subview {{.*}} to memref<4xf32, strided<[1], offset: 18>>
// CHECK-NEXT: memref.load
func.func @chained_subviews(%bytes: memref<?xi8>, %shift: index, %offset: index) -> f32 {
  %array = memref.view %bytes[%shift][] : memref<?xi8> to memref<99xf32>
  %matrix = memref.reinterpret_cast %array to offset: [%offset], sizes: [4, 8], strides: [8, 1]
      : memref<99xf32> to !matrix
  %rows = memref.subview %matrix[1, 0] [2, 8] [1, 1] : !matrix to !rows
  %row = memref.subview %rows[1, 2] [1, 4] [1, 1] : !rows to !row
  %x = memref.load %row[%shift] : !row
  return %x : f32
}

!fixed = memref<1xf32, strided<[1], offset: 1>>
func.func private @take(!fixed)

// CHECK-LABEL: @declared_types(
// CHECK: %[[ZERO:.*]] = memref.reinterpret_cast {{.*}} offset: [0]
// CHECK: %[[ONE:.*]] = memref.reinterpret_cast {{.*}} offset: [1]
// CHECK: memref.store %{{.*}}, %[[ZERO]]
// CHECK: call @take(%[[ONE]])
// CHECK: scf.if
// CHECK:   scf.yield %[[ONE]]
// CHECK: scf.for {{.*}} = %[[ONE]])
// CHECK:   scf.yield %[[ONE]]
// CHECK: scf.condition(%{{.*}}) %[[ONE]]
// CHECK: return %[[ONE]] : memref<1xf32, strided<[1], offset: 1>>
func.func @declared_types(%bytes: memref<?xi8>, %i: index, %c: i1, %x: f32, %other: !fixed) -> !fixed {
  %array = memref.view %bytes[%i][%i] : memref<?xi8> to memref<?xf32>
  %view = memref.reinterpret_cast %array to offset: [1], sizes: [1], strides: [1]
      : memref<?xf32> to !fixed
  memref.store %x, %view[%i] : !fixed
  call @take(%view) : (!fixed) -> ()
  %chosen = scf.if %c -> !fixed {
    scf.yield %view : !fixed
  } else {
    scf.yield %other : !fixed
  }
  %carried = scf.for %j = %i to %i step %i iter_args(%v = %view) -> !fixed {
    scf.yield %view : !fixed
  }
  %last = scf.while : () -> !fixed {
    scf.condition(%c) %view : !fixed
  } do {
  ^bb0(%v: !fixed):
    scf.yield
  }
  return %view : !fixed
}
