// RUN: tilewright-opt %s --tw-flatten-kernel --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=cf.br --implicit-check-not=cf.cond_br \
// RUN:       --implicit-check-not=tt.call --implicit-check-not=private \
// RUN:       --implicit-check-not=index_switch

// CHECK-LABEL: @early_return_in_a_loop(
// CHECK: scf.if
// CHECK: } else {
// CHECK:   scf.for
// CHECK:     %[[P:.*]] = scf.if {{.*}} -> (!tt.ptr<i32>)
// CHECK:       tt.addptr
// CHECK:     tt.store %[[P]]
tt.func public @early_return_in_a_loop(%p: !tt.ptr<i32>, %n: i32, %c: i1) {
  cf.cond_br %c, ^done, ^work
^done:
  tt.return
^work:
  scf.for %i = %n to %n step %n : i32 {
    %q = tt.call @pick(%p, %i, %c) : (!tt.ptr<i32>, i32, i1) -> !tt.ptr<i32>
    tt.store %q, %i : !tt.ptr<i32>
  }
  cf.br ^last
^unreachable:
  cf.br ^last
^last:
  tt.return
}
tt.func private @pick(%p: !tt.ptr<i32>, %i: i32, %c: i1) -> !tt.ptr<i32> attributes {noinline = true} {
  cf.cond_br %c, ^same, ^moved
^same:
  tt.return %p : !tt.ptr<i32>
^moved:
  %q = tt.addptr %p, %i : !tt.ptr<i32>, i32
  tt.return %q : !tt.ptr<i32>
}

// -----

// Two paths share a block that a third skips.
// CHECK-LABEL: @shared_tail(
// CHECK: scf.if
// CHECK: tt.store
// CHECK-NOT: tt.store
tt.func @shared_tail(%p: !tt.ptr<i32>, %n: i32, %c: i1, %d: i1) {
  cf.cond_br %c, ^inner, ^tail
^inner:
  cf.cond_br %d, ^done, ^tail
^done:
  tt.return
^tail:
  tt.store %p, %n : !tt.ptr<i32>
  tt.return
}

// -----

// CHECK-LABEL: @poisoned_descriptor(
// CHECK-NEXT: %[[BASE:.*]] = ub.poison : !tt.ptr<i64>
// CHECK-NEXT: %[[SIZE:.*]] = ub.poison : i64
// CHECK-NEXT: tt.store %[[BASE]], %[[SIZE]]
tt.func @poisoned_descriptor() {
  %descriptor = ub.poison : tuple<>
  %base, %size = builtin.unrealized_conversion_cast %descriptor : tuple<> to !tt.ptr<i64>, i64
  tt.store %base, %size : !tt.ptr<i64>
  tt.return
}

// -----

// CHECK-LABEL: @straight(
// CHECK: tt.store %arg0, %arg1
tt.func @straight(%p: !tt.ptr<i32>, %n: i32) {
  cf.br ^next(%n : i32)
^next(%x: i32):
  tt.store %p, %x : !tt.ptr<i32>
  tt.return
}

// -----

tt.func @kernel() {
  tt.call @again() : () -> ()
  tt.return
}
tt.func private @again() {
  // expected-error @below {{cannot inline the recursive call of 'again'}}
  tt.call @again() : () -> ()
  tt.return
}

// -----

tt.func private @external()
tt.func @kernel() {
  // expected-error @below {{cannot inline 'external', which has no body}}
  tt.call @external() : () -> ()
  tt.return
}
