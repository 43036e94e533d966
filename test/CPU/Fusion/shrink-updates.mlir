// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse --tw-assign-destinations \
// RUN:   --tw-shrink-updates | FileCheck %s

// CHECK-LABEL: func.func @one_lane
// CHECK:       scf.for %{{.*}} iter_args(%[[BLOCK:.*]] = %
// CHECK:         arith.minui %{{.*}}, %c63
// CHECK:         %[[LANE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<1xi32>)
// CHECK:         tensor.insert_slice %[[LANE]] into %[[BLOCK]]
tt.func @one_lane(%y: !tt.ptr<i32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %last = scf.for %k = %zero to %steps step %one iter_args(%block = %range) -> tensor<64xi32> : i32 {
    %ks = tt.splat %k : i32 -> tensor<64xi32>
    %new = tt.splat %steps : i32 -> tensor<64xi32>
    %here = arith.cmpi eq, %range, %ks : tensor<64xi32>
    %next = arith.select %here, %new, %block : tensor<64xi1>, tensor<64xi32>
    scf.yield %next : tensor<64xi32>
  }
  %ys = tt.splat %y : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
  %to = tt.addptr %ys, %range : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  tt.store %to, %last : tensor<64x!tt.ptr<i32>>
  tt.return
}

// CHECK-LABEL: func.func @many_lanes
// CHECK-NOT:   tensor.insert_slice
tt.func @many_lanes(%y: !tt.ptr<i32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %eight = arith.constant dense<8> : tensor<64xi32>
  %range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %column = arith.remsi %range, %eight : tensor<64xi32>
  %last = scf.for %k = %zero to %steps step %one iter_args(%block = %range) -> tensor<64xi32> : i32 {
    %ks = tt.splat %k : i32 -> tensor<64xi32>
    %here = arith.cmpi eq, %column, %ks : tensor<64xi32>
    %next = arith.select %here, %ks, %block : tensor<64xi1>, tensor<64xi32>
    scf.yield %next : tensor<64xi32>
  }
  %ys = tt.splat %y : !tt.ptr<i32> -> tensor<64x!tt.ptr<i32>>
  %to = tt.addptr %ys, %range : tensor<64x!tt.ptr<i32>>, tensor<64xi32>
  tt.store %to, %last : tensor<64x!tt.ptr<i32>>
  tt.return
}
