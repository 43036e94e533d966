// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-order-loops --tw-stream-rows | FileCheck %s
// RUN: sed s/64/128/g %s | tilewright-opt --tw-triton-to-linalg=lane-wise --tw-order-loops --tw-stream-rows \
// RUN:   --tw-fuse-generics --tw-prefetch-rows --tw-tile-strips | FileCheck %s --check-prefix=LATER

!lanes = tensor<32x64xi32>
!floats = tensor<32x64xf32>
!pointers = tensor<32x64x!tt.ptr<f32>>

// The loop and the reduction after it run for four of the 32 rows at a time.
// CHECK:     scf.for {{.*}} -> (tensor<32xf32>)
// CHECK:       scf.for {{.*}} -> (tensor<4x64xf32>)
// CHECK:         tw.read
// CHECK:       tw.combine
// CHECK:       tensor.insert
// CHECK-NOT: tensor<32x64xf32>

// Near the end of its rows, the loop prefetches the next four. Long pieces of rows take turns.
// LATER: scf.for %[[GROUP:[^ ]*]] = {{.*}} -> (tensor<32xf32>)
// LATER:   scf.for {{.*}} -> (tensor<4x{{[0-9]+}}xf32>)
// LATER:     %[[CARRIES:.*]] = arith.cmpi sge
// LATER:     arith.extui %[[CARRIES]]
// LATER:     arith.addi %[[GROUP]],
// LATER:     scf.for {{.*}} step %c64
// LATER:       scf.for {{.*}} to %c4
// LATER:         outs({{.*}} : tensor<1x64xf32>)
// LATER:           tw.read {{.*}} lookahead
tt.func @row_sums(%x: !tt.ptr<f32>, %n: i32) -> tensor<32xf32> {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %pitch = arith.constant dense<4096> : !lanes
  %zeros = arith.constant dense<0.0> : !floats
  %i = tt.make_range {start = 0 : i32, end = 32 : i32} : tensor<32xi32>
  %j = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %column = tt.expand_dims %i {axis = 1 : i32} : tensor<32xi32> -> tensor<32x1xi32>
  %row = tt.expand_dims %j {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %rows = tt.broadcast %column : tensor<32x1xi32> -> !lanes
  %columns = tt.broadcast %row : tensor<1x64xi32> -> !lanes
  %starts = arith.muli %rows, %pitch : !lanes
  %tile = arith.addi %starts, %columns : !lanes
  %sums = scf.for %k = %zero to %n step %step iter_args(%partial = %zeros) -> !floats : i32 {
    %part = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %part : !tt.ptr<f32> -> !pointers
    %at = tt.addptr %xs, %tile : !pointers, !lanes
    %v = tt.load %at : !pointers
    %next = arith.addf %partial, %v : !floats
    scf.yield %next : !floats
  }
  %totals = "tt.reduce"(%sums) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (!floats) -> tensor<32xf32>
  tt.return %totals : tensor<32xf32>
}
