// RUN: tilewright-opt %s --tw-decouple-pointers | FileCheck %s

!block = !tt.ptr<tensor<16xf32>>

// Bounds, step and delta are all dynamic, so the offset is carried and not recomputed.
// CHECK-LABEL: @for_loop(
// CHECK-SAME: %[[BASE:[a-z0-9_]+]]: !tt.ptr<f32>, %[[N:[a-z0-9_]+]]: i64, %[[S:[a-z0-9_]+]]: i64, %[[O:[a-z0-9_]+]]: i32
// CHECK: %[[ADDRESS:.*]] = tt.ptr_to_int %[[BASE]]
// CHECK: %[[R:.*]]:6 = scf.for {{.*}}, %[[A:[a-z0-9_]+]] = %[[ADDRESS]], %[[SHAPE:[a-z0-9_]+]] = %[[N]], %[[STRIDE:[a-z0-9_]+]] = %[[S]], %[[AT:[a-z0-9_]+]] = %[[O]],
// CHECK-SAME: -> (i32, i64, i64, i64, i32, tensor<16xf32>)
// CHECK:   %[[P:.*]] = tt.int_to_ptr %[[A]]
// CHECK:   %[[B:.*]] = tt.make_tensor_ptr %[[P]], [%[[SHAPE]]], [%[[STRIDE]]], [%[[AT]]] {order = array<i32: 0>}
// CHECK:   %[[X:.*]] = tt.load %[[B]]
// CHECK:   %[[DELTA:.*]] = arith.addi
// CHECK:   %[[NEXT:.*]] = arith.addi %[[AT]], %[[DELTA]]
// CHECK:   scf.yield %[[DELTA]], %[[A]], %[[SHAPE]], %[[STRIDE]], %[[NEXT]], %[[X]]
// CHECK: } {PointerDescriptorBoundary = array<i32: 1, 2, 3, 4>, tt.num_stages = 2 : i32}
// CHECK: %[[END:.*]] = tt.int_to_ptr %[[R]]#1
// CHECK: tt.make_tensor_ptr %[[END]], [%[[R]]#2], [%[[R]]#3], [%[[R]]#4]
tt.func @for_loop(%base: !tt.ptr<f32>, %n: i64, %s: i64, %o: i32, %x: tensor<16xf32>) {
  %start = tt.make_tensor_ptr %base, [%n], [%s], [%o] {order = array<i32: 0>} : !block
  %r:3 = scf.for %i = %s to %n step %s iter_args(%d = %o, %p = %start, %y = %x)
      -> (i32, !block, tensor<16xf32>) : i64 {
    %v = tt.load %p : !block
    %delta = arith.addi %d, %o : i32
    %next = tt.advance %p, [%delta] : !block
    scf.yield %delta, %next, %v : i32, !block, tensor<16xf32>
  } {tt.num_stages = 2 : i32}
  tt.store %r#1, %r#2 : !block
  tt.return
}

// The two regions of a while have signatures of their own.
// CHECK-LABEL: @while_loop(
// CHECK: scf.while {{.*}} : (i32, i64, i64, i64, i32) -> (i64, i64, i64, i32, i32)
// CHECK-NOT: tt.advance
// CHECK: attributes {PointerDescriptorBoundary = array<i32: 1, 2, 3, 4>}
tt.func @while_loop(%base: !tt.ptr<f32>, %n: i64, %o: i32, %x: tensor<16xf32>) {
  %start = tt.make_tensor_ptr %base, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %r:2 = scf.while (%i = %o, %p = %start) : (i32, !block) -> (!block, i32) {
    %go = arith.cmpi slt, %i, %o : i32
    %q = tt.advance %p, [%i] : !block
    scf.condition(%go) %q, %i : !block, i32
  } do {
  ^bb0(%p: !block, %i: i32):
    %q = tt.advance %p, [%o] : !block
    scf.yield %i, %q : i32, !block
  }
  tt.store %r#0, %x : !block
  tt.return
}

// CHECK-LABEL: @nested_branches(
// CHECK-SAME: %[[A:[a-z0-9_]+]]: !tt.ptr<f32>, %[[B:[a-z0-9_]+]]: !tt.ptr<f32>
// CHECK: %[[SHIFTED:.*]] = tt.addptr %[[B]]
// CHECK: scf.if {{.*}} -> (i64, i64, i64, i32)
// CHECK:   %[[INNER:.*]]:4 = scf.if {{.*}} -> (i64, i64, i64, i32)
// CHECK:     tt.ptr_to_int %[[A]]
// CHECK:   } else {
// CHECK:     tt.ptr_to_int %[[SHIFTED]]
// CHECK:   scf.yield %[[INNER]]#0, %[[INNER]]#1, %[[INNER]]#2, %[[INNER]]#3
// CHECK-NOT: PointerDescriptorBoundary
tt.func @nested_branches(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>, %n: i64, %o: i32, %c: i1, %d: i1,
                         %x: tensor<16xf32>) {
  %shifted = tt.addptr %b, %o : !tt.ptr<f32>, i32
  %p = tt.make_tensor_ptr %a, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %q = tt.make_tensor_ptr %shifted, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %outer = scf.if %c -> !block {
    %inner = scf.if %d -> !block {
      scf.yield %p : !block
    } else {
      scf.yield %q : !block
    }
    scf.yield %inner : !block
  } else {
    %unused = ub.poison : !block
    scf.yield %unused : !block
  }
  tt.store %outer, %x : !block
  tt.return
}

// CHECK-LABEL: @select(
// CHECK: %[[ADDRESS:.*]] = arith.select {{.*}} : i64
// CHECK-NOT: arith.select
// CHECK: %[[BASE:.*]] = tt.int_to_ptr %[[ADDRESS]]
// CHECK: tt.make_tensor_ptr %[[BASE]]
tt.func @select(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>, %n: i64, %o: i32, %c: i1, %x: tensor<16xf32>) {
  %p = tt.make_tensor_ptr %a, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %q = tt.make_tensor_ptr %b, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %r = arith.select %c, %p, %q : !block
  tt.store %r, %x : !block
  tt.return
}

// CHECK-LABEL: @local(
// CHECK-NEXT: %[[SHIFTED:.*]] = tt.addptr
// CHECK-NEXT: %[[BLOCK:.*]] = tt.make_tensor_ptr %[[SHIFTED]]
// CHECK-NEXT: tt.load %[[BLOCK]]
tt.func @local(%base: !tt.ptr<f32>, %n: i64, %o: i32) {
  %shifted = tt.addptr %base, %o : !tt.ptr<f32>, i32
  %p = tt.make_tensor_ptr %shifted, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %x = tt.load %p : !block
  tt.return
}

// Slot 1 was listed and moves to 4. The invariant pointers stay, and are not listed.
// CHECK-LABEL: @mixed(
// CHECK: scf.for {{.*}} -> (i64, i64, i64, i32, i64, tensor<4x!tt.ptr<f32>>, i64, i32)
// CHECK: } {PointerDescriptorBoundary = array<i32: 0, 1, 2, 3, 4, 6>}
tt.func @mixed(%base: !tt.ptr<f32>, %n: i64, %o: i32, %t: tensor<4x!tt.ptr<f32>>) {
  %start = tt.make_tensor_ptr %base, [%n], [%n], [%o] {order = array<i32: 0>} : !block
  %step = tt.splat %o : i32 -> tensor<4xi32>
  %r:5 = scf.for %i = %o to %o step %o
      iter_args(%p = %start, %listed = %n, %fixed = %t, %moving = %t, %count = %o)
      -> (!block, i64, tensor<4x!tt.ptr<f32>>, tensor<4x!tt.ptr<f32>>, i32) : i32 {
    %q = tt.advance %p, [%o] : !block
    %moved = tt.addptr %moving, %step : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
    scf.yield %q, %listed, %fixed, %moved, %i
        : !block, i64, tensor<4x!tt.ptr<f32>>, tensor<4x!tt.ptr<f32>>, i32
  } {PointerDescriptorBoundary = array<i32: 1>}
  tt.return
}
