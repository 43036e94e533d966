// RUN: tilewright-opt %s --tw-drop-signs 2>/dev/null | FileCheck %s

// There are fewer than 2^27 tiles, so 16 times a tile's number cannot wrap. 32 times it can, and a
// position that starts anywhere may be negative.

// CHECK: arith.remui
// CHECK: arith.remsi
// CHECK: arith.remsi

!lanes = tensor<16xi32>
!block = tensor<16x16xf16>
!sums = tensor<16x16xf32>

tt.func @places(%out: tensor<16x!tt.ptr<i32>>, %a: !block, %length: i32, %origin: !lanes) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c16 = arith.constant 16 : i32
  %page = arith.constant dense<8> : !lanes
  %zero = arith.constant dense<0.0> : !sums
  %line = tt.make_range {start = 0 : i32, end = 16 : i32} : !lanes
  %tiles = arith.divsi %length, %c16 : i32
  %sum = scf.for %j = %c0 to %tiles step %c1 iter_args(%acc = %zero) -> !sums : i32 {
    %first = arith.muli %j, %c16 : i32
    %firsts = tt.splat %first : i32 -> !lanes
    %keys = arith.addi %firsts, %line : !lanes
    %twice = arith.addi %keys, %firsts : !lanes
    %moved = arith.addi %keys, %origin : !lanes
    %x = arith.remsi %keys, %page : !lanes
    %y = arith.remsi %twice, %page : !lanes
    %z = arith.remsi %moved, %page : !lanes
    tt.store %out, %x : tensor<16x!tt.ptr<i32>>
    tt.store %out, %y : tensor<16x!tt.ptr<i32>>
    tt.store %out, %z : tensor<16x!tt.ptr<i32>>
    %new = tt.dot %a, %a, %acc : !block * !block -> !sums
    scf.yield %new : !sums
  }
  tt.return
}
