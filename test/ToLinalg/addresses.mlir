// RUN: tilewright-opt %s --tw-triton-to-linalg --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not='!tt.' --implicit-check-not=PointerDescriptorBoundary

// An address that may come from either argument is reached through the last one.
// CHECK-LABEL: func.func @scalar_joins(
// CHECK-SAME: %[[A:[a-z0-9]+]]: memref<?xi8>, %[[B:[a-z0-9]+]]: memref<?xi8>, %[[C:[a-z0-9]+]]: i1
// CHECK-SAME: i32, %[[MEMORY:[a-z0-9]+]]: memref<?xi8>) -> (i64, f32)
// CHECK: %[[A_INDEX:.*]] = memref.extract_aligned_pointer_as_index %[[A]]
// CHECK: %[[A_ADDRESS:.*]] = arith.index_cast %[[A_INDEX]] : index to i64
// CHECK: %[[B_INDEX:.*]] = memref.extract_aligned_pointer_as_index %[[B]]
// CHECK: %[[B_ADDRESS:.*]] = arith.index_cast %[[B_INDEX]] : index to i64
// CHECK: %[[SELECTED:.*]] = arith.select %[[C]], %[[A_ADDRESS]], %[[B_ADDRESS]] : i64
// CHECK: scf.if %[[C]] -> (i64) {
// CHECK:   scf.yield %[[B_ADDRESS]]
// CHECK:   scf.yield %[[SELECTED]]
// CHECK: %[[CELL:.*]] = memref.view %[[MEMORY]]
// CHECK: %[[X:.*]] = memref.load %[[CELL]][]
// CHECK: return %[[SELECTED]], %[[X]]
tt.func @scalar_joins(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>, %c: i1) -> (i64, f32) {
  %selected = arith.select %c, %a, %b : !tt.ptr<f32>
  %address = tt.ptr_to_int %selected : !tt.ptr<f32> -> i64
  %again = tt.int_to_ptr %address : i64 -> !tt.ptr<f32>
  %joined = scf.if %c -> !tt.ptr<f32> {
    scf.yield %b : !tt.ptr<f32>
  } else {
    scf.yield %again : !tt.ptr<f32>
  }
  %x = tt.load %joined : !tt.ptr<f32>
  tt.return %address, %x : i64, f32
}

// -----

!ptrs = tensor<4x!tt.ptr<f32>>

// CHECK-LABEL: func.func @opaque_lanes(
// CHECK-NOT: linalg.generic
// CHECK: scf.for %[[I:.*]] = %c0
// CHECK:   %[[WHICH:.*]] = tensor.extract %arg0[%[[I]]]
// CHECK:   %[[LEFT:.*]] = tensor.extract %arg1[%[[I]]]
// CHECK:   %[[RIGHT:.*]] = tensor.extract %arg2[%[[I]]]
// CHECK:   arith.select %[[WHICH]], %[[LEFT]], %[[RIGHT]] : i64
// CHECK:   memref.load
tt.func @opaque_lanes(%which: tensor<4xi1>, %left: !ptrs, %right: !ptrs, %delta: tensor<4xi32>)
    -> tensor<4xf32> {
  %selected = arith.select %which, %left, %right : tensor<4xi1>, !ptrs
  %moved = tt.addptr %selected, %delta : !ptrs, tensor<4xi32>
  %x = tt.load %moved : !ptrs
  tt.return %x : tensor<4xf32>
}

// -----

!block = !tt.ptr<tensor<4xf32>>
!ptrs = tensor<4x!tt.ptr<f32>>

// CHECK-LABEL: func.func @mixed_boundary(
// CHECK: scf.for {{.*}} -> (i64, i64, i64, i32, tensor<4xi64>)
// CHECK:   memref.view %arg0
tt.func @mixed_boundary(%base: !tt.ptr<f32>, %n: i64, %o: i32, %t: !ptrs) {
  %start = tt.make_tensor_ptr %base, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %r:2 = scf.for %i = %o to %o step %o iter_args(%p = %start, %fixed = %t) -> (!block, !ptrs) : i32 {
    %x = tt.load %p : !block
    tt.store %fixed, %x : !ptrs
    %q = tt.advance %p, [%o] : !block
    scf.yield %q, %fixed : !block, !ptrs
  }
  tt.return
}

// -----

tt.func @duplicate_slot(%n: i64) {
  // expected-error @below {{PointerDescriptorBoundary lists slot 0 twice}}
  scf.for %i = %n to %n step %n iter_args(%a = %n) -> i64 : i64 {
    scf.yield %a : i64
  } {PointerDescriptorBoundary = array<i32: 0, 0>}
  tt.return
}

// -----

// expected-error @below {{a kernel cannot take or return a block pointer}}
tt.func @block_argument(%p: !tt.ptr<tensor<4xf32>>) {
  tt.return
}
