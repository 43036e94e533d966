// RUN: tilewright-opt %s --tw-expand-math=cpu=avx2 | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: tilewright-opt %s --tw-expand-math=cpu=baseline \
// RUN:   | FileCheck %s --check-prefixes=CHECK,BASE --implicit-check-not=math.fma

// A function of the C library is declared once, however often it is called.
// CHECK: llvm.func @erfc(f64) -> f64
// CHECK-NOT: llvm.func @erfc

// CHECK-LABEL: @widen_bf16
// CHECK-NEXT: %[[CODE:.*]] = arith.bitcast %arg0 : bf16 to i16
// CHECK-NEXT: %[[WIDE:.*]] = arith.extui %[[CODE]] : i16 to i32
// CHECK-NEXT: %[[C16:.*]] = arith.constant 16
// CHECK-NEXT: %[[BITS:.*]] = arith.shli %[[WIDE]], %[[C16]]
// CHECK-NEXT: arith.bitcast %[[BITS]] : i32 to f32
func.func @widen_bf16(%x: bf16) -> f32 {
  %y = arith.extf %x : bf16 to f32
  return %y : f32
}

// CHECK-LABEL: @add_f16
// AVX2-COUNT-2: arith.extf {{.*}} to vector<8xf32>
// AVX2: arith.addf {{.*}} : vector<8xf32>
// AVX2: arith.truncf {{.*}} to vector<8xf16>
// BASE-NOT: arith.{{extf|truncf}}
// BASE: arith.bitcast {{.*}} : vector<8xi16> to vector<8xf16>
func.func @add_f16(%x: vector<8xf16>, %y: vector<8xf16>) -> vector<8xf16> {
  %z = arith.addf %x, %y : vector<8xf16>
  return %z : vector<8xf16>
}

// CHECK-LABEL: @exp_is_straight_line
// CHECK-NOT: {{math.exp|llvm.call|scf\.}}
// CHECK: return
func.func @exp_is_straight_line(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: @long_tail
// CHECK-COUNT-2: llvm.call @erfc
func.func @long_tail(%x: vector<8xf32>, %s: f64) -> (vector<8xf32>, f64) {
  %y = tw.math "__nv_erfcf"(%x) : (vector<8xf32>) -> vector<8xf32>
  %t = tw.math "__nv_erfc"(%s) : (f64) -> f64
  return %y, %t : vector<8xf32>, f64
}

// CHECK-LABEL: @uniform_divisor
// CHECK: %[[RECIPROCAL:.*]] = arith.divf {{.*}} : f64
// CHECK: %[[ALL:.*]] = vector.broadcast %[[RECIPROCAL]]
// CHECK: arith.mulf %{{.*}}, %[[ALL]] : vector<8xf64>
// CHECK-NOT: arith.divsi
func.func @uniform_divisor(%x: vector<8xi32>, %d: i32) -> vector<8xi32> {
  %all = vector.broadcast %d : i32 to vector<8xi32>
  %q = arith.divsi %x, %all : vector<8xi32>
  return %q : vector<8xi32>
}

// A loop multiplies by the reciprocal of a scalar. A single division stays as it is.
// CHECK-LABEL: @scalar_divisor
// CHECK: arith.divui {{.*}} : i64
// CHECK: scf.for
// CHECK-NOT: arith.{{div|rem}}
// CHECK: scf.yield
// CHECK: arith.divsi %{{.*}}, %arg1 : i32
func.func @scalar_divisor(%n: i32, %d: i32) -> i32 {
  %one = arith.constant 1 : i32
  %last = scf.for %i = %one to %n step %one iter_args(%x = %n) -> i32 : i32 {
    %r = arith.remsi %i, %d : i32
    scf.yield %r : i32
  }
  %q = arith.divsi %last, %d : i32
  return %q : i32
}

// LLVM multiplies by a magic number.
// CHECK-LABEL: @constant_divisor
// CHECK: arith.divsi %arg0
func.func @constant_divisor(%x: vector<8xi32>) -> vector<8xi32> {
  %d = arith.constant dense<7> : vector<8xi32>
  %q = arith.divsi %x, %d : vector<8xi32>
  return %q : vector<8xi32>
}
