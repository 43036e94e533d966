// RUN: tilewright-opt %s --tw-triton-to-linalg --canonicalize --cse | FileCheck %s

!ptrs = tensor<16x!tt.ptr<f32>>
!ints = tensor<16xi32>

// The lanes only fill the low bits of `pid * 16`, so nothing can wrap and nothing is tested.
// CHECK-LABEL: func.func @proven(
// CHECK-SAME: %[[X:[a-z0-9]+]]: memref<?xi8>, %{{.*}}: i32, %[[OTHER:[a-z0-9]+]]: f32
// CHECK-NOT: scf.
// CHECK: %[[ARRAY:.*]] = memref.view %[[X]]
// CHECK: %[[LIVE:.*]] = memref.reinterpret_cast %[[ARRAY]] to offset: [0], sizes: [%[[N:.*]]], strides: [1]
// CHECK: %[[BLOCK:.*]] = memref.alloc() : memref<16xf32>
// CHECK: linalg.fill ins(%[[OTHER]] : f32) outs(%[[BLOCK]]
// CHECK: %[[BOX:.*]] = memref.subview %[[BLOCK]][0] [%[[N]]] [1]
// CHECK: linalg.copy ins(%[[LIVE]] : {{.*}} outs(%[[BOX]] :
// CHECK: bufferization.to_tensor %[[BLOCK]]
tt.func @proven(%x: !tt.ptr<f32>, %n: i32, %other: f32) -> tensor<16xf32> {
  %c16 = arith.constant 16 : i32
  %pid = tt.get_program_id x : i32
  %first = arith.muli %pid, %c16 : i32
  %firsts = tt.splat %first : i32 -> !ints
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %at = arith.addi %firsts, %lanes : !ints
  %ns = tt.splat %n : i32 -> !ints
  %mask = arith.cmpi slt, %at, %ns : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !ptrs
  %p = tt.addptr %xs, %at : !ptrs, !ints
  %others = tt.splat %other : f32 -> tensor<16xf32>
  %v = tt.load %p, %mask, %others : !ptrs
  tt.return %v : tensor<16xf32>
}

// CHECK-LABEL: func.func @tested(
// CHECK: %[[FITS:.*]] = arith.cmpi sle, %{{.*}}, %c2147483632_i64
// CHECK: scf.if %[[FITS]] {
// CHECK:   linalg.copy
// CHECK: } else {
// CHECK:   scf.for
// CHECK:     memref.store
tt.func @tested(%x: !tt.ptr<f32>, %first: i32, %v: tensor<16xf32>) {
  %firsts = tt.splat %first : i32 -> !ints
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %at = arith.addi %firsts, %lanes : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !ptrs
  %p = tt.addptr %xs, %at : !ptrs, !ints
  tt.store %p, %v : !ptrs
  tt.return
}

// CHECK-LABEL: func.func @stays_strided_in_a_loop(
// CHECK: scf.for {{.*}} -> (i64)
// CHECK-NOT: scf.
// CHECK:   memref.reinterpret_cast {{.*}} offset: [0], sizes: [16], strides: [1]
// CHECK:   linalg.copy
tt.func @stays_strided_in_a_loop(%x: !tt.ptr<f32>, %n: i32, %v: tensor<16xf32>) {
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %xs = tt.splat %x : !tt.ptr<f32> -> !ptrs
  %start = tt.addptr %xs, %lanes : !ptrs, !ints
  %step = tt.splat %n : i32 -> !ints
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %end = scf.for %i = %c0 to %n step %c1 iter_args(%p = %start) -> !ptrs : i32 {
    tt.store %p, %v : !ptrs
    %next = tt.addptr %p, %step : !ptrs, !ints
    scf.yield %next : !ptrs
  }
  tt.return
}

// Both axes are cut at both ends, and the view starts at the first live element.
// CHECK-LABEL: func.func @block_pointer(
// CHECK: memref.reinterpret_cast {{.*}} offset: [0], sizes: [%[[H:.*]], %[[W:.*]]], strides: [64, 1]
// CHECK: memref.subview %{{.*}}[%{{.*}}, %{{.*}}] [%[[H]], %[[W]]] [1, 1] : memref<4x8xf32>
tt.func @block_pointer(%x: !tt.ptr<f32>, %n: i64, %o: i32) -> tensor<4x8xf32> {
  %c1 = arith.constant 1 : i64
  %c64 = arith.constant 64 : i64
  %p = tt.make_tensor_ptr %x, [%n, %n], [%c64, %c1], [%o, %o] {order = array<i32: 1, 0>}
      : !tt.ptr<tensor<4x8xf32>>
  %v = tt.load %p {boundaryCheck = array<i32: 0, 1>, padding = 2 : i32} : !tt.ptr<tensor<4x8xf32>>
  tt.return %v : tensor<4x8xf32>
}

// `row * column` has a stride along each axis, but not one that all lanes share.
// CHECK-LABEL: func.func @product_of_axes(
// CHECK-NOT: linalg.copy
// CHECK: memref.load
tt.func @product_of_axes(%x: !tt.ptr<f32>) -> tensor<16x16xf32> {
  %lanes = tt.make_range {start = 0 : i32, end = 16 : i32} : !ints
  %row = tt.expand_dims %lanes {axis = 1 : i32} : !ints -> tensor<16x1xi32>
  %rows = tt.broadcast %row : tensor<16x1xi32> -> tensor<16x16xi32>
  %columns = tt.trans %rows {order = array<i32: 1, 0>} : tensor<16x16xi32> -> tensor<16x16xi32>
  %at = arith.muli %rows, %columns : tensor<16x16xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %p = tt.addptr %xs, %at : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  %v = tt.load %p : tensor<16x16x!tt.ptr<f32>>
  tt.return %v : tensor<16x16xf32>
}
