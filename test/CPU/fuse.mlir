// RUN: tilewright-opt %s --tw-decouple-pointers --tw-triton-to-linalg=lane-wise --cse --tw-fuse | FileCheck %s

// Each side keeps its own contiguous order, with a transposition between; rows are prefetched.
// CHECK-LABEL: func.func @two_orders
// CHECK:       %[[TILE:.*]] = linalg.generic {{.*}} outs(%{{.*}} : tensor<16x32xf32>)
// CHECK:         tw.read {{.*}} lookahead
// CHECK:       %[[TURNED:.*]] = linalg.transpose ins(%[[TILE]]
// CHECK:       linalg.generic {{.*}} ins(%[[TURNED]] : tensor<32x16xf32>)
// CHECK:         tw.write
tt.func @two_orders(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %pitch: i64) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %from = tt.make_tensor_ptr %x, [%pitch, %pitch], [%pitch, %one], [%zero, %zero] {order = array<i32: 1, 0>} : !tt.ptr<tensor<16x32xf32>>
  %to = tt.make_tensor_ptr %y, [%pitch, %pitch], [%one, %pitch], [%zero, %zero] {order = array<i32: 0, 1>} : !tt.ptr<tensor<16x32xf32>>
  %v = tt.load %from : !tt.ptr<tensor<16x32xf32>>
  tt.store %to, %v : !tt.ptr<tensor<16x32xf32>>
  tt.return
}

// A stride of one shows through the loop that carries it.
// CHECK-LABEL: func.func @carried_strides
// CHECK:       scf.for
// CHECK:         linalg.generic {{.*}} ins(%{{.*}} : tensor<32x16x
// CHECK:           tw.write
tt.func @carried_strides(%y: !tt.ptr<f32>, %pitch: i64, %steps: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 16 : i32
  %one = arith.constant 1 : i64
  %zeros = arith.constant dense<0.0> : tensor<16x32xf32>
  %first = tt.make_tensor_ptr %y, [%pitch, %pitch], [%one, %pitch], [%zero, %zero] {order = array<i32: 0, 1>} : !tt.ptr<tensor<16x32xf32>>
  scf.for %i = %zero to %steps step %step iter_args(%to = %first) -> !tt.ptr<tensor<16x32xf32>> : i32 {
    tt.store %to, %zeros : !tt.ptr<tensor<16x32xf32>>
    %next = tt.advance %to, [%step, %zero] : !tt.ptr<tensor<16x32xf32>>
    scf.yield %next : !tt.ptr<tensor<16x32xf32>>
  }
  tt.return
}

// The trips of a short loop fuse into the store, which prefetches for a later program.
// CHECK-LABEL: func.func @taps
// CHECK-NOT:     scf.for
// CHECK:         linalg.generic
// CHECK-NOT:     linalg.generic
// CHECK-COUNT-3:   tw.read
// CHECK-NOT:     linalg.generic
// CHECK:           tw.write {{.*}} lookahead
tt.func @taps(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %three = arith.constant 3 : i32
  %block = arith.constant 128 : i32
  %zeros = arith.constant dense<0.0> : tensor<128xf32>
  %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  %sum = scf.for %tap = %zero to %three step %one iter_args(%total = %zeros) -> tensor<128xf32> : i32 {
    %shifted = tt.addptr %x, %tap : !tt.ptr<f32>, i32
    %xs = tt.splat %shifted : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
    %from = tt.addptr %xs, %range : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
    %v = tt.load %from : tensor<128x!tt.ptr<f32>>
    %next = arith.addf %total, %v : tensor<128xf32>
    scf.yield %next : tensor<128xf32>
  }
  %program = tt.get_program_id x : i32
  %first = arith.muli %program, %block : i32
  %row = tt.addptr %y, %first : !tt.ptr<f32>, i32
  %ys = tt.splat %row : !tt.ptr<f32> -> tensor<128x!tt.ptr<f32>>
  %to = tt.addptr %ys, %range : tensor<128x!tt.ptr<f32>>, tensor<128xi32>
  tt.store %to, %sum : tensor<128x!tt.ptr<f32>>
  tt.return
}

// A cheap branch becomes a select, and one pass makes both carried blocks.
// CHECK-LABEL: func.func @two_carried_blocks
// CHECK:       scf.for
// CHECK-NOT:     scf.if
// CHECK:         %[[BOTH:.*]]:2 = linalg.generic
// CHECK:           tw.read
// CHECK:           arith.select
// CHECK-NOT:     linalg.generic
// CHECK:         scf.yield %[[BOTH]]#{{.}}, %[[BOTH]]#{{.}}
tt.func @two_carried_blocks(%x: !tt.ptr<f32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : tensor<64xf32>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %at = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %both:2 = scf.for %k = %zero to %steps step %step iter_args(%sum = %zeros, %top = %zeros) -> (tensor<64xf32>, tensor<64xf32>) : i32 {
    %ks = tt.splat %k : i32 -> tensor<64xi32>
    %from = tt.addptr %at, %ks : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %v = tt.load %from : tensor<64x!tt.ptr<f32>>
    %first = arith.cmpi eq, %k, %zero : i32
    %next:2 = scf.if %first -> (tensor<64xf32>, tensor<64xf32>) {
      scf.yield %v, %v : tensor<64xf32>, tensor<64xf32>
    } else {
      %more = arith.addf %sum, %v : tensor<64xf32>
      %higher = arith.maxnumf %top, %v : tensor<64xf32>
      scf.yield %more, %higher : tensor<64xf32>, tensor<64xf32>
    }
    scf.yield %next#0, %next#1 : tensor<64xf32>, tensor<64xf32>
  }
  %rest = arith.subf %both#0, %both#1 : tensor<64xf32>
  tt.store %at, %rest : tensor<64x!tt.ptr<f32>>
  tt.return
}

// A reduction runs in the order of its load. With so few rows, it prefetches a later program's tile.
// CHECK-LABEL: func.func @sums_across_rows
// CHECK-SAME:    %{{.*}}: i64, %[[PROGRAM:[^:]*]]: i32
// CHECK:       arith.addi %[[PROGRAM]], %c16
// CHECK-NOT:   linalg.transpose
// CHECK:       linalg.generic {{.*}}["reduction", "parallel"]
// CHECK:         tw.read {{.*}} lookahead
// CHECK:         tw.combine
// CHECK-NOT:   linalg.transpose
tt.func @sums_across_rows(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %pitch: i64) {
  %zero = arith.constant 0 : i32
  %block = arith.constant 64 : i32
  %one = arith.constant 1 : i64
  %program = tt.get_program_id x : i32
  %first = arith.muli %program, %block : i32
  %from = tt.make_tensor_ptr %x, [%pitch, %pitch], [%one, %pitch], [%first, %zero] {order = array<i32: 0, 1>} : !tt.ptr<tensor<64x2xf32>>
  %to = tt.make_tensor_ptr %y, [%pitch], [%one], [%first] {order = array<i32: 0>} : !tt.ptr<tensor<64xf32>>
  %v = tt.load %from : !tt.ptr<tensor<64x2xf32>>
  %sums = "tt.reduce"(%v) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<64x2xf32>) -> tensor<64xf32>
  tt.store %to, %sums : !tt.ptr<tensor<64xf32>>
  tt.return
}
