// RUN: tilewright-opt %s --tw-decouple-pointers --split-input-file --verify-diagnostics

tt.func @twice(%n: i64) {
  // expected-error @below {{PointerDescriptorBoundary lists slot 0 twice}}
  scf.for %i = %n to %n step %n iter_args(%a = %n) -> i64 : i64 {
    scf.yield %a : i64
  } {PointerDescriptorBoundary = array<i32: 0, 0>}
  tt.return
}

// -----

tt.func @malformed(%n: i64, %x: f32, %c: i1) {
  // expected-error @below {{lists slot 0, but the loop has 0}}
  scf.for %i = %n to %n step %n : i64 {
  } {PointerDescriptorBoundary = array<i32: 0>}
  // expected-error @below {{lists slot -1, but the loop has 0}}
  scf.for %i = %n to %n step %n : i64 {
  } {PointerDescriptorBoundary = array<i32: -1>}
  // expected-error @below {{must be an array<i32>}}
  scf.for %i = %n to %n step %n : i64 {
  } {PointerDescriptorBoundary = [0]}
  // expected-error @below {{lists slot 0, which holds no integers}}
  scf.for %i = %n to %n step %n iter_args(%a = %x) -> f32 : i64 {
    scf.yield %a : f32
  } {PointerDescriptorBoundary = array<i32: 0>}
  // expected-error @below {{belongs on scf.for or scf.while}}
  scf.if %c {
  } {PointerDescriptorBoundary = array<i32>}
  tt.return
}
