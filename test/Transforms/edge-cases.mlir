// RUN: tilewright-opt %s --tw-triton-to-linalg=lane-wise | FileCheck %s --check-prefix=RELAXED
// RUN: tilewright-opt %s --tw-expand-math=cpu=avx2 | FileCheck %s

// CHECK-LABEL: @shifts
// CHECK: %[[FITS:.*]] = arith.cmpi ule, %arg1, %c31_i32
// CHECK: %[[MOVED:.*]] = arith.shli %arg0, %arg1
// CHECK: arith.select %[[FITS]], %[[MOVED]], %c0_i32
// CHECK: %[[AMOUNT:.*]] = arith.minui %arg1, %c31_i32
// CHECK-NEXT: arith.shrsi %arg0, %[[AMOUNT]]
// CHECK-NEXT: arith.shrui %arg0, %c3_i32
// CHECK-NEXT: return
func.func @shifts(%x: i32, %by: i32) -> (i32, i32, i32) {
  %three = arith.constant 3 : i32
  %left = arith.shli %x, %by : i32
  %right = arith.shrsi %x, %by : i32
  %known = arith.shrui %x, %three : i32
  return %left, %right, %known : i32, i32, i32
}

// CHECK-LABEL: @relu
// CHECK: %[[ABOVE:.*]] = arith.cmpf ogt, %arg0, %cst
// CHECK-NEXT: arith.select %[[ABOVE]], %arg0, %cst
// CHECK-NEXT: return
func.func @relu(%x: f32) -> f32 {
  %zero = arith.constant 0.0 : f32
  %y = arith.maxnumf %zero, %x : f32
  return %y : f32
}

// The order of zeros cannot matter in a softmax, nor among absolute values. It does in a divisor.
// RELAXED-LABEL: @zero_signs
// RELAXED: arith.maxnumf %arg0, %arg1 fastmath<nsz>
// RELAXED: arith.maxnumf %{{.*}} fastmath<nsz>
// RELAXED: arith.minnumf %arg0, %arg1 : f32
tt.func @zero_signs(%x: f32, %y: f32) -> (f32, f32) {
  %peak = arith.maxnumf %x, %y : f32
  %below = arith.subf %x, %peak : f32
  %weight = math.exp %below : f32
  %a = math.absf %x : f32
  %b = math.absf %y : f32
  %scale = arith.maxnumf %a, %b : f32
  %least = arith.minnumf %x, %y : f32
  %quotient = arith.divf %weight, %least : f32
  tt.return %scale, %quotient : f32, f32
}
