// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-order-loops --tw-fuse-generics \
// RUN:   --tw-tile-for-cpu | FileCheck %s
// RUN: tilewright-opt %s --tw-explain 2>&1 | FileCheck %s --check-prefix=EXPLAIN
// EXPLAIN: remark: load {{.*}}: in place

// The store's mask is tried on each row once, and ends the loop over blocks of rows. Each block
// prefetches a share of the rows that the next iteration loads. The operands are copied only where
// their offsets wrap.
// CHECK-LABEL: func.func @thin
// CHECK:       %[[LIVE:.*]] = scf.for {{.*}} -> (index)
// CHECK:         arith.cmpi slt, %{{.*}}, %arg2
// CHECK:       scf.for %{{.*}} to %arg3
// CHECK:         scf.if %[[INSIDE:.*]] -> (tensor<16x16xf32>)
// CHECK:         else
// CHECK:           tw.read
// CHECK:         tw.borrow {{.*}} if %[[INSIDE]] else
// CHECK:         %[[END:.*]] = arith.minsi %[[LIVE]]
// CHECK:         scf.for %{{.*}} to %[[END]]
// CHECK:           llvm.intr.prefetch
// CHECK:           } {tw.prefetches}
// CHECK:           linalg.matmul ins({{.*}} : tensor<4x16xf32>, tensor<16x16xf32>)
tt.func @thin(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %rows: i32, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %pitch = arith.constant dense<1024> : tensor<16x1xi32>
  %zeros = arith.constant dense<0.0> : tensor<16x16xf32>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %i = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %j = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %starts = arith.muli %i, %pitch : tensor<16x1xi32>
  %down = tt.broadcast %starts : tensor<16x1xi32> -> tensor<16x16xi32>
  %across = tt.broadcast %j : tensor<1x16xi32> -> tensor<16x16xi32>
  %offsets = arith.addi %down, %across : tensor<16x16xi32>
  %sum = scf.for %k = %zero to %steps step %one iter_args(%total = %zeros) -> tensor<16x16xf32> : i32 {
    %tile = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %tile : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
    %from = tt.addptr %xs, %offsets : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
    %v = tt.load %from : tensor<16x16x!tt.ptr<f32>>
    %next = tt.dot %v, %v, %total : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
    scf.yield %next : tensor<16x16xf32>
  }
  %limit = tt.splat %rows : i32 -> tensor<16x1xi32>
  %live = arith.cmpi slt, %i, %limit : tensor<16x1xi32>
  %mask = tt.broadcast %live : tensor<16x1xi1> -> tensor<16x16xi1>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<16x16x!tt.ptr<f32>>
  %to = tt.addptr %ys, %offsets : tensor<16x16x!tt.ptr<f32>>, tensor<16x16xi32>
  tt.store %to, %sum, %mask : tensor<16x16x!tt.ptr<f32>>
  tt.return
}
