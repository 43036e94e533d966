// RUN: tilewright-opt %s --tw-split-loops=force=1 2>/dev/null | FileCheck %s

!tile = tensor<16x16xf32>
!lanes = tensor<16x16xi32>

// The main loop has no select, and its product stays apart from the sum that follows.
// CHECK-LABEL: @length
// CHECK: %[[MAIN:.*]] = scf.for %{{.*}} = %c0_i32 to %[[SPLIT:[^ ]*]] step
// CHECK-NOT: arith.select
// CHECK: mul.rn.f32
// CHECK-NOT: arith.select
// CHECK: scf.for %{{.*}} = %[[SPLIT]] to %arg2 {{.*}} iter_args(%{{.*}} = %[[MAIN]])
// CHECK: arith.select
tt.func @length(%x: !tile, %columns: tensor<16x16x!tt.ptr<f32>>, %end: i32) {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !tile
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %row = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %lanes = tt.broadcast %row : tensor<1x16xi32> -> !lanes
  %ends = tt.splat %end : i32 -> !lanes
  %sum = scf.for %n = %c0 to %end step %c16 iter_args(%acc = %zero) -> !tile : i32 {
    %first = tt.splat %n : i32 -> !lanes
    %place = arith.addi %first, %lanes : !lanes
    %mask = arith.cmpi slt, %place, %ends : !lanes
    %dot = tt.dot %acc, %x, %zero : !tile * !tile -> !tile
    %scaled = arith.mulf %dot, %x : !tile
    %kept = arith.select %mask, %scaled, %zero : tensor<16x16xi1>, !tile
    %next = arith.addf %acc, %kept : !tile
    scf.yield %next : !tile
  }
  tt.store %columns, %sum : tensor<16x16x!tt.ptr<f32>>
  tt.return
}

// A mask that turns true later needs a loop ahead of the main one. One that is loaded stays.
// CHECK-LABEL: @window
// CHECK: scf.for
// CHECK: arith.andi
// CHECK: scf.for
// CHECK: arith.select %arg1,
// CHECK: scf.for
// CHECK: arith.andi
tt.func @window(%x: !tile, %given: tensor<16x16xi1>, %start: i32, %end: i32) -> !tile {
  %c0 = arith.constant 0 : i32
  %c16 = arith.constant 16 : i32
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %n = %c0 to %end step %c16 iter_args(%acc = %zero) -> !tile : i32 {
    %isInside = arith.cmpi sge, %n, %start : i32
    %inside = tt.splat %isInside : i1 -> tensor<16x16xi1>
    %mask = arith.andi %inside, %given : tensor<16x16xi1>
    %kept = arith.select %mask, %x, %zero : tensor<16x16xi1>, !tile
    %next = tt.dot %kept, %x, %acc : !tile * !tile -> !tile
    scf.yield %next : !tile
  }
  tt.return %sum : !tile
}
