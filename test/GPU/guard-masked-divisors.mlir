// RUN: tilewright-opt %s --tw-guard-masked-divisors 2>/dev/null | FileCheck %s

// CHECK-LABEL: @masked_load
// CHECK: %[[D:.*]] = tt.load
// CHECK: %[[ZERO:.*]] = arith.cmpi eq, %[[D]]
// CHECK: %[[SAFE:.*]] = arith.select %[[ZERO]], %{{.*}}, %[[D]]
// CHECK: arith.remui %{{.*}}, %[[SAFE]]
tt.func @masked_load(%p: tensor<4x!tt.ptr<i8>>, %m: tensor<4xi1>, %x: tensor<4xi8>) -> tensor<4xi8> {
  %d = tt.load %p, %m : tensor<4x!tt.ptr<i8>>
  %r = arith.remui %x, %d : tensor<4xi8>
  tt.return %r : tensor<4xi8>
}

// A filler of 1 is harmless only until something is done to it.
// CHECK-LABEL: @through_arithmetic
// CHECK: %[[D:.*]] = tt.load
// CHECK-NEXT: arith.divsi %{{.*}}, %[[D]]
// CHECK: arith.constant -2147483648
// CHECK: %[[SAFE:.*]] = arith.select
// CHECK-NEXT: arith.divsi %{{.*}}, %[[SAFE]]
tt.func @through_arithmetic(%p: !tt.ptr<i32>, %m: i1, %x: i32) -> i32 {
  %one = arith.constant 1 : i32
  %d = tt.load %p, %m, %one : !tt.ptr<i32>
  %q = arith.divsi %x, %d : i32
  %less = arith.subi %d, %one : i32
  %r = arith.divsi %q, %less : i32
  tt.return %r : i32
}

// CHECK-LABEL: @through_a_branch
// CHECK: %[[SAFE:.*]] = arith.select
// CHECK-NEXT: arith.divui %{{.*}}, %[[SAFE]]
tt.func @through_a_branch(%m: i1, %x: i32, %y: i32) -> i32 {
  %zero = arith.constant 0 : i32
  %d = scf.if %m -> i32 {
    scf.yield %y : i32
  } else {
    scf.yield %zero : i32
  }
  %q = arith.divui %x, %d : i32
  tt.return %q : i32
}

// CHECK-LABEL: @no_mask
// CHECK-NOT: arith.select
tt.func @no_mask(%p: !tt.ptr<i32>, %x: i32) -> i32 {
  %d = tt.load %p : !tt.ptr<i32>
  %q = arith.divsi %d, %x : i32
  %r = arith.divsi %q, %d : i32
  tt.return %r : i32
}
