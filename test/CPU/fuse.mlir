// RUN: tilewright-opt %s --tw-decouple-pointers --tw-triton-to-linalg=lane-wise --cse --tw-fuse | FileCheck %s

// Loads, arithmetic and the store are one loop, which is redirected if they overlap.
// CHECK-LABEL: func.func @one_loop
// CHECK-NOT:   linalg.generic
// CHECK:       %[[SCRATCH:.*]] = memref.alloc() : memref<64xf32>
// CHECK:       linalg.generic
// CHECK:         %[[X:.*]] = tw.read
// CHECK:         %[[Y:.*]] = math.exp %[[X]]
// CHECK:         %[[TO:.*]] = arith.select
// CHECK:         tw.write %[[Y]] to %[[TO]]
// CHECK:       scf.if
// CHECK:         linalg.generic
// CHECK-NOT:       math.exp
// CHECK:           tw.write
// CHECK:       memref.dealloc %[[SCRATCH]]
tt.func @one_loop(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %from = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %to = tt.addptr %ys, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  %v = tt.load %from : tensor<64x!tt.ptr<f32>>
  %e = math.exp %v : tensor<64xf32>
  tt.store %to, %e : tensor<64x!tt.ptr<f32>>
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

// After a single trip the partial sums are never stored: the load is part of the reduction.
// CHECK-LABEL: func.func @partial_sums
// CHECK:       scf.if
// CHECK-NOT:     tensor<512xf32>
// CHECK:         tw.read
// CHECK:         tw.combine
// CHECK:       } else {
// CHECK:         scf.for {{.*}} -> (tensor<512xf32>)
// CHECK:         tw.combine
tt.func @partial_sums(%x: !tt.ptr<f32>, %n: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 512 : i32
  %zeros = arith.constant dense<0.0> : tensor<512xf32>
  %i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32>
  %sums = scf.for %k = %zero to %n step %step iter_args(%partial = %zeros) -> tensor<512xf32> : i32 {
    %part = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %part : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>>
    %at = tt.addptr %xs, %i : tensor<512x!tt.ptr<f32>>, tensor<512xi32>
    %v = tt.load %at : tensor<512x!tt.ptr<f32>>
    %next = arith.addf %partial, %v : tensor<512xf32>
    scf.yield %next : tensor<512xf32>
  }
  %total = "tt.reduce"(%sums) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %sum = arith.addf %a, %b : f32
    tt.reduce.return %sum : f32
  }) : (tensor<512xf32>) -> f32
  tt.store %x, %total : !tt.ptr<f32>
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

// The sums are carried in the order of the loads, and are turned once.
// CHECK-LABEL: func.func @columns
// CHECK:       scf.for {{.*}} -> (tensor<4x16xf32>)
// CHECK-NOT:     linalg.transpose
// CHECK:         scf.yield
// CHECK:       linalg.transpose
tt.func @columns(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %step = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : tensor<16x4xf32>
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %few = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %i = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %j = tt.expand_dims %few {axis = 0 : i32} : tensor<4xi32> -> tensor<1x4xi32>
  %down = tt.broadcast %i : tensor<16x1xi32> -> tensor<16x4xi32>
  %across = tt.broadcast %j : tensor<1x4xi32> -> tensor<16x4xi32>
  %sixteen = arith.constant dense<16> : tensor<16x4xi32>
  %starts = arith.muli %across, %sixteen : tensor<16x4xi32>
  %offsets = arith.addi %down, %starts : tensor<16x4xi32>
  %sum = scf.for %k = %zero to %steps step %step iter_args(%total = %zeros) -> tensor<16x4xf32> : i32 {
    %tile = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %tile : !tt.ptr<f32> -> tensor<16x4x!tt.ptr<f32>>
    %from = tt.addptr %xs, %offsets : tensor<16x4x!tt.ptr<f32>>, tensor<16x4xi32>
    %v = tt.load %from : tensor<16x4x!tt.ptr<f32>>
    %next = arith.addf %total, %v : tensor<16x4xf32>
    scf.yield %next : tensor<16x4xf32>
  }
  %four = arith.constant dense<4> : tensor<16x4xi32>
  %rows = arith.muli %down, %four : tensor<16x4xi32>
  %places = arith.addi %rows, %across : tensor<16x4xi32>
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<16x4x!tt.ptr<f32>>
  %to = tt.addptr %ys, %places : tensor<16x4x!tt.ptr<f32>>, tensor<16x4xi32>
  tt.store %to, %sum : tensor<16x4x!tt.ptr<f32>>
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

// A load runs only if its branch is taken.
// CHECK-LABEL: func.func @branch_that_loads
// CHECK-NOT:   tw.read
// CHECK:       scf.if
// CHECK:         tw.read
// CHECK:       } else {
tt.func @branch_that_loads(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %exists: i1) {
  %zeros = arith.constant dense<0.0> : tensor<64xf32>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %v = scf.if %exists -> tensor<64xf32> {
    %xs = tt.splat %x : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
    %from = tt.addptr %xs, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
    %loaded = tt.load %from : tensor<64x!tt.ptr<f32>>
    scf.yield %loaded : tensor<64xf32>
  } else {
    scf.yield %zeros : tensor<64xf32>
  }
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>>
  %to = tt.addptr %ys, %i : tensor<64x!tt.ptr<f32>>, tensor<64xi32>
  tt.store %to, %v : tensor<64x!tt.ptr<f32>>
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
