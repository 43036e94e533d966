// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --cse --tw-fuse-generics --tw-tile-for-cpu \
// RUN:   --tw-vectorize | FileCheck %s

// The loop takes the maximum of eight vectors, and keeps one position for them all.
// CHECK-LABEL:   func.func @argmax
// CHECK:         scf.for {{.*}} step %c64
// CHECK-COUNT-8:   arith.select {{.*}} vector<8xf32>
// CHECK-NEXT:      arith.select {{.*}} vector<8xi32>
// CHECK-NEXT:      scf.yield
tt.func @argmax(%x: !tt.ptr<f32>, %out: !tt.ptr<i32>) {
  %i = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>>
  %at = tt.addptr %xs, %i : tensor<1024x!tt.ptr<f32>>, tensor<1024xi32>
  %v = tt.load %at : tensor<1024x!tt.ptr<f32>>
  %best:2 = "tt.reduce"(%v, %i) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %j: i32, %b: f32, %k: i32):
    %equal = arith.cmpf oeq, %a, %b : f32
    %earlier = arith.cmpi slt, %j, %k : i32
    %tie = arith.andi %equal, %earlier : i1
    %greater = arith.cmpf ogt, %a, %b : f32
    %wins = arith.ori %greater, %tie : i1
    %value = arith.select %wins, %a, %b : f32
    %place = arith.select %wins, %j, %k : i32
    tt.reduce.return %value, %place : f32, i32
  }) : (tensor<1024xf32>, tensor<1024xi32>) -> (f32, i32)
  tt.store %out, %best#1 : !tt.ptr<i32>
  tt.return
}
