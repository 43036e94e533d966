// RUN: tilewright-opt %s --tw-merge-programs=force=1 2>/dev/null | FileCheck %s --check-prefix=MERGE
// RUN: tilewright-opt %s --tw-scalarize-uniform-loads 2>/dev/null | FileCheck %s --check-prefix=SCALAR
// RUN: tilewright-opt %s --tw-choose-stages=stages=1 2>/dev/null | FileCheck %s --check-prefix=STAGES
// RUN: tilewright-opt %s --tw-start-longest-first 2>/dev/null | FileCheck %s --check-prefix=ORDER

// Program p multiplies its 16 rows by the first p pages of a table.

// Four programs share the iterations that all have, and then each runs the rest of its own.
// MERGE: module attributes {{.*}}tw.warps = 4
// MERGE: scf.if
// MERGE: scf.for
// MERGE: tt.dot {{.*}} tensor<64x16xf16> * tensor<16x16xf16> -> tensor<64x16xf32>
// MERGE: scf.for
// MERGE: %[[NEW:.*]] = tt.dot %{{.*}}, %{{.*}}, %[[OLD:[^ ]*]] :
// MERGE: arith.select %{{.*}}, %[[NEW]], %[[OLD]]
// MERGE: tt.store %{{.*}}, %{{.*}}, %{{.*}} : tensor<64x16x!tt.ptr<f32>>

// SCALAR: scf.for
// SCALAR: %[[PAGE:.*]] = tt.load %{{.*}} : !tt.ptr<i32>
// SCALAR: tt.splat %[[PAGE]]

// STAGES: tt.load %{{.*}} {tt.latency = 2 : i32} : tensor<16x16x!tt.ptr<f16>>
// STAGES: } {tt.num_stages = 3 : i32}

// ORDER: %[[COUNT:.*]] = tt.get_num_programs x
// ORDER: %[[LAST:.*]] = arith.addi %[[COUNT]], %c-1
// ORDER: %[[ID:.*]] = arith.subi %[[LAST]],
// ORDER: scf.for %{{.*}} to %[[ID]] step

!halves = tensor<16x16x!tt.ptr<f16>>
!floats = tensor<16x16x!tt.ptr<f32>>
!lanes = tensor<16x16xi32>

tt.func @paged(%out: !tt.ptr<f32>, %a: !tt.ptr<f16>, %b: !tt.ptr<f16> {tt.divisibility = 16 : i32},
               %table: !tt.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c256 = arith.constant 256 : i32
  %zero = arith.constant dense<0.0> : tensor<16x16xf32>
  %pitch = arith.constant dense<16> : !lanes
  %id = tt.get_program_id x : i32
  %range = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %column = tt.expand_dims %range {axis = 1 : i32} : tensor<16xi32> -> tensor<16x1xi32>
  %row = tt.expand_dims %range {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %column : tensor<16x1xi32> -> !lanes
  %columns = tt.broadcast %row : tensor<1x16xi32> -> !lanes
  %starts = arith.muli %rows, %pitch : !lanes
  %tile = arith.addi %starts, %columns : !lanes
  %first = arith.muli %id, %c256 : i32
  %firsts = tt.splat %first : i32 -> !lanes
  %own = arith.addi %firsts, %tile : !lanes
  %as = tt.splat %a : !tt.ptr<f16> -> !halves
  %left = tt.addptr %as, %own : !halves, !lanes
  %x = tt.load %left : !halves
  %sum = scf.for %n = %c0 to %id step %c1 iter_args(%acc = %zero) -> tensor<16x16xf32> : i32 {
    %entry = tt.addptr %table, %n : !tt.ptr<i32>, i32
    %entries = tt.splat %entry : !tt.ptr<i32> -> tensor<16x1x!tt.ptr<i32>>
    %page = tt.load %entries : tensor<16x1x!tt.ptr<i32>>
    %pages = tt.broadcast %page : tensor<16x1xi32> -> !lanes
    %bases = arith.muli %pages, %pitch : !lanes
    %offsets = arith.addi %bases, %tile : !lanes
    %bs = tt.splat %b : !tt.ptr<f16> -> !halves
    %right = tt.addptr %bs, %offsets : !halves, !lanes
    %y = tt.load %right : !halves
    %next = tt.dot %x, %y, %acc : tensor<16x16xf16> * tensor<16x16xf16> -> tensor<16x16xf32>
    scf.yield %next : tensor<16x16xf32>
  }
  %outs = tt.splat %out : !tt.ptr<f32> -> !floats
  %to = tt.addptr %outs, %own : !floats, !lanes
  tt.store %to, %sum : !floats
  tt.return
}
