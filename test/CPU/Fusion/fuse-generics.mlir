// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise --cse --tw-order-loops --tw-fuse-generics \
// RUN:   | FileCheck %s

// CHECK-LABEL: func.func @copy
// CHECK:       linalg.generic
// CHECK-NOT:   linalg.generic
// CHECK:         %[[X:.*]] = tw.read {{.*}} {tw.load_id = 0 : i64}
// CHECK:         tw.write %[[X]]
// CHECK-NOT:   linalg.generic
tt.func @copy(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %xi = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %yi = tt.addptr %ys, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %xi : tensor<64x!tt.ptr<f32>>
  tt.store %yi, %v : tensor<64x!tt.ptr<f32>>
  tt.return
}

// A costly value is computed once, by the reduction that needs it first.
// CHECK-LABEL: func.func @costly_and_needed_twice
// CHECK:       %[[BOTH:.*]]:2 = linalg.generic {{.*}}["reduction"]
// CHECK:         tw.read
// CHECK:         %[[E:.*]] = math.exp
// CHECK:         %[[SUM:.*]] = tw.combine
// CHECK:         linalg.yield %[[SUM]], %[[E]]
// CHECK:       linalg.generic {{.*}} ins(%[[BOTH]]#1
// CHECK-NOT:     math.exp
// CHECK:         tw.write
tt.func @costly_and_needed_twice(%x: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %at = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %at : tensor<64x!tt.ptr<f32>>
  %e = math.exp %v : tensor<64xf32>
  %sum = "tt.reduce"(%e) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    tt.reduce.return %c : f32
  }) : (tensor<64xf32>) -> f32
  %sums = tt.splat %sum : f32 -> tensor<64xf32>
  %share = arith.divf %e, %sums : tensor<64xf32>
  tt.store %at, %share : tensor<64x!tt.ptr<f32>>
  tt.return
}

// A load does not move past a store.
// CHECK-LABEL: func.func @store_in_between
// CHECK:       %[[SAVED:.*]] = linalg.generic
// CHECK:         tw.read
// CHECK:         linalg.yield
// CHECK:       tw.write
// CHECK:       linalg.generic {{.*}} ins(%[[SAVED]]
// CHECK-NOT:     tw.read
tt.func @store_in_between(%x: !tt.ptr<f32>, %first: f32) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %at = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %at : tensor<64x!tt.ptr<f32>>
  tt.store %x, %first : !tt.ptr<f32>
  tt.store %at, %v : tensor<64x!tt.ptr<f32>>
  tt.return
}

// An assertion changes no memory, so a load may move past it.
// CHECK-LABEL: func.func @assertion_in_between
// CHECK-NOT:   tw.read
// CHECK:       tw.assert
// CHECK:       tw.read
// CHECK-NOT:   linalg.generic
// CHECK:       tw.write
tt.func @assertion_in_between(%x: !tt.ptr<f32>, %holds: i1) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %at = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %at : tensor<64x!tt.ptr<f32>>
  tt.assert %holds, "holds" : i1
  tt.store %at, %v : tensor<64x!tt.ptr<f32>>
  tt.return
}

// A step takes eight rows, so it computes their shifts and reads no table of them.
// CHECK-LABEL:   func.func @packed_rows
// CHECK-NOT:       tensor<64xi32>
// CHECK-COUNT-8:   arith.remsi
tt.func @packed_rows(%words: tensor<64x32xi32>) -> tensor<32xi32> {
  %eight = arith.constant dense<8> : tensor<64xi32>
  %k = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %place = arith.remsi %k, %eight : tensor<64xi32>
  %shift = arith.muli %place, %place : tensor<64xi32>
  %column = tt.expand_dims %shift {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %shifts = tt.broadcast %column : tensor<64x1xi32> -> tensor<64x32xi32>
  %codes = arith.shrsi %words, %shifts : tensor<64x32xi32>
  %sums = "tt.reduce"(%codes) <{axis = 0 : i32}> ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.addi %a, %b : i32
    tt.reduce.return %c : i32
  }) : (tensor<64x32xi32>) -> tensor<32xi32>
  tt.return %sums : tensor<32xi32>
}
