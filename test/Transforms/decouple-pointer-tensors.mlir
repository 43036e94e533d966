// RUN: tilewright-opt %s --tw-decouple-pointers | FileCheck %s

!ptrs = tensor<4x!tt.ptr<f32>>
!ints = tensor<4xi32>

// CHECK-LABEL: @uniform_nest(
// CHECK-SAME: %[[START:[a-z0-9_]+]]: tensor<4x!tt.ptr<f32>>
// CHECK: %[[END:.*]] = scf.for {{.*}} iter_args(%[[OUTER:.*]] = %c0_i64) -> (i64)
// CHECK:   scf.while (%{{.*}} = %[[OUTER]]) : (i64) -> i64
// CHECK:   ^bb0(%[[SHIFT:.*]]: i64):
// CHECK:     %[[SPLAT:.*]] = tt.splat %[[SHIFT]]
// CHECK:     %[[P:.*]] = tt.addptr %[[START]], %[[SPLAT]]
// CHECK:     tt.store %[[P]]
// CHECK:     scf.if {{.*}} -> (i64)
// CHECK:       %[[SQUARE:.*]] = arith.muli {{.*}} : i32
// CHECK:       %[[WIDE:.*]] = arith.extsi %[[SQUARE]] : i32 to i64
// CHECK:       arith.addi %[[SHIFT]], %[[WIDE]]
// CHECK: } {PointerDescriptorBoundary = array<i32: 0>}
// CHECK: tt.splat %[[END]]
tt.func @uniform_nest(%start: !ptrs, %n: i32, %c: i1, %x: tensor<4xf32>) {
  %step = tt.splat %n : i32 -> !ints
  %square = arith.muli %step, %step : !ints
  %end = scf.for %i = %n to %n step %n iter_args(%outer = %start) -> !ptrs : i32 {
    %inner = scf.while (%p = %outer) : (!ptrs) -> !ptrs {
      scf.condition(%c) %p : !ptrs
    } do {
    ^bb0(%p: !ptrs):
      tt.store %p, %x : !ptrs
      %next = scf.if %c -> !ptrs {
        %moved = tt.addptr %p, %square : !ptrs, !ints
        scf.yield %moved : !ptrs
      } else {
        scf.yield %p : !ptrs
      }
      scf.yield %next : !ptrs
    }
    scf.yield %inner : !ptrs
  }
  tt.store %end, %x : !ptrs
  tt.return
}

// Integers wrap in their own width, and are no part of a pointer.
// CHECK-LABEL: @uniform_integers(
// CHECK-SAME: %[[START:[a-z0-9_]+]]: tensor<4xi32>, %[[N:[a-z0-9_]+]]: i32
// CHECK: %[[END:.*]] = scf.for {{.*}} iter_args(%[[SHIFT:.*]] = %c0_i32) -> (i32)
// CHECK:   %[[SUM:.*]] = arith.addi %[[SHIFT]], %[[N]]
// CHECK:   arith.subi %[[SUM]], %c4_i32
// CHECK-NOT: PointerDescriptorBoundary
// CHECK: %[[SPLAT:.*]] = tt.splat %[[END]]
// CHECK: arith.addi %[[START]], %[[SPLAT]]
tt.func @uniform_integers(%start: !ints, %n: i32) -> !ints {
  %step = tt.splat %n : i32 -> !ints
  %four = arith.constant dense<4> : !ints
  %end = scf.for %i = %n to %n step %n iter_args(%at = %start) -> !ints : i32 {
    %sum = arith.addi %step, %at : !ints
    %next = arith.subi %sum, %four : !ints
    scf.yield %next : !ints
  }
  tt.return %end : !ints
}

// The outer loop stretches the lanes, in 64 bits. The inner one only shifts them.
// CHECK-LABEL: @common_base(
// CHECK-SAME: %[[BASE:[a-z0-9_]+]]: !tt.ptr<f32>
// CHECK: scf.for {{.*}} iter_args(%[[OFFSETS:.*]] = %{{.*}}) -> (tensor<4xi64>)
// CHECK:   %[[BASES:.*]] = tt.splat %[[BASE]]
// CHECK:   %[[P:.*]] = tt.addptr %[[BASES]], %[[OFFSETS]]
// CHECK:   scf.for {{.*}} -> (i64)
// CHECK:     tt.addptr %[[P]]
tt.func @common_base(%base: !tt.ptr<f32>, %lanes: !ints, %n: i32, %x: tensor<4xf32>) {
  %bases = tt.splat %base : !tt.ptr<f32> -> !ptrs
  %start = tt.addptr %bases, %lanes : !ptrs, !ints
  %step = tt.splat %n : i32 -> !ints
  %end = scf.for %i = %n to %n step %n iter_args(%outer = %start) -> !ptrs : i32 {
    %inner = scf.for %j = %n to %n step %n iter_args(%p = %outer) -> !ptrs : i32 {
      tt.store %p, %x : !ptrs
      %next = tt.addptr %p, %step : !ptrs, !ints
      scf.yield %next : !ptrs
    }
    %stretched = tt.addptr %inner, %lanes : !ptrs, !ints
    scf.yield %stretched : !ptrs
  }
  tt.return
}

// Each slot starts from one base and ends with the other. Lone offsets keep their 32 bits.
// CHECK-LABEL: @swapped_bases(
// CHECK: scf.for {{.*}} -> (i64, tensor<4xi32>, i64, tensor<4xi32>)
// CHECK: } {PointerDescriptorBoundary = array<i32: 0, 1, 2, 3>}
tt.func @swapped_bases(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>, %lanes: !ints, %n: i32) {
  %as = tt.splat %a : !tt.ptr<f32> -> !ptrs
  %bs = tt.splat %b : !tt.ptr<f32> -> !ptrs
  %first = tt.addptr %as, %lanes : !ptrs, !ints
  %end:2 = scf.for %i = %n to %n step %n iter_args(%p = %first, %q = %bs) -> (!ptrs, !ptrs) : i32 {
    scf.yield %q, %p : !ptrs, !ptrs
  }
  tt.return
}

// CHECK-LABEL: @bases_by_lane(
// CHECK: scf.for {{.*}} -> (tensor<4xi64>)
// CHECK:   tt.int_to_ptr
// CHECK:   %[[CHOSEN:.*]] = arith.select {{.*}} : tensor<4xi1>, tensor<4x!tt.ptr<f32>>
// CHECK:   tt.ptr_to_int %[[CHOSEN]]
tt.func @bases_by_lane(%a: !tt.ptr<f32>, %others: !ptrs, %which: tensor<4xi1>, %n: i32) {
  %start = tt.splat %a : !tt.ptr<f32> -> !ptrs
  %end = scf.for %i = %n to %n step %n iter_args(%p = %start) -> !ptrs : i32 {
    %next = arith.select %which, %p, %others : tensor<4xi1>, !ptrs
    scf.yield %next : !ptrs
  }
  tt.return
}
