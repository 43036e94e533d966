// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-loop-over-programs --tw-fuse \
// RUN:   --tw-assign-destinations --tw-keep-operands | FileCheck %s

// The key of the tile is its row, which is all that it takes from the program.
// CHECK-LABEL: func.func @shared
// CHECK:       %[[POOL:.*]] = memref.alloc
// CHECK:       scf.for
// CHECK:       %{{.*}}, %[[STALE:.*]], %{{.*}} = tw.recall 0 key(%{{.*}}) in %[[POOL]] slots 1024 of 4096
// CHECK:       %[[TILE:.*]] = scf.if %[[STALE]]
// CHECK:         tw.read
// CHECK:       } else {
// CHECK:       linalg.matmul ins(%[[TILE]], %[[TILE]]
// CHECK:       } {tw.programs}
// CHECK:       memref.dealloc %[[POOL]]
tt.func @shared(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<32x32xf32>
  %row = tt.get_program_id y : i32
  %from = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%row, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<32x32xf32>>
  %to = tt.make_tensor_ptr %y, [%n, %n], [%n, %one], [%row, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<32x32xf32>>
  %v = tt.load %from : !tt.ptr<tensor<32x32xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
  tt.store %to, %square : !tt.ptr<tensor<32x32xf32>>
  tt.return
}

// A program must see what it has stored.
// CHECK-LABEL: func.func @after_a_store
// CHECK-NOT:   tw.recall
tt.func @after_a_store(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %n: i64, %value: f32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<32x32xf32>
  tt.store %y, %value : !tt.ptr<f32>
  %tile = tt.make_tensor_ptr %x, [%n, %n], [%n, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<32x32xf32>>
  %v = tt.load %tile : !tt.ptr<tensor<32x32xf32>>
  %square = tt.dot %v, %v, %zeros : tensor<32x32xf32> * tensor<32x32xf32> -> tensor<32x32xf32>
  tt.store %tile, %square : !tt.ptr<tensor<32x32xf32>>
  tt.return
}
