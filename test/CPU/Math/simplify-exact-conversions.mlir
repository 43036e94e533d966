// RUN: tilewright-opt %s --tw-simplify-exact-conversions | FileCheck %s

// CHECK-LABEL: tt.func @nibbles
// CHECK:       arith.sitofp %{{.*}} : tensor<8xi32> to tensor<8xf32>
// CHECK:       arith.truncf %{{.*}} {tw.exact} : tensor<8xf32> to tensor<8xbf16>
tt.func @nibbles(%words: tensor<8xi32>) -> tensor<8xbf16> {
  %low = arith.constant dense<15> : tensor<8xi32>
  %codes = arith.andi %words, %low : tensor<8xi32>
  %weights = arith.sitofp %codes : tensor<8xi32> to tensor<8xbf16>
  tt.return %weights : tensor<8xbf16>
}

// 257 must be rounded.
// CHECK-LABEL: tt.func @nine_bits
// CHECK:       arith.sitofp %{{.*}} : i32 to bf16
tt.func @nine_bits(%word: i32) -> bf16 {
  %low = arith.constant 511 : i32
  %code = arith.andi %word, %low : i32
  %weight = arith.sitofp %code : i32 to bf16
  tt.return %weight : bf16
}

// Only an f32 from elsewhere may be a NaN with bits in its lower half.
// CHECK-LABEL: tt.func @nans
// CHECK:       arith.truncf %{{.*}} {tw.short_nans} : f32 to bf16
// CHECK:       arith.truncf %{{[0-9]+}} : f32 to bf16
tt.func @nans(%code: i32, %narrow: bf16, %wide: f32) -> (bf16, bf16) {
  %weight = arith.sitofp %code : i32 to f32
  %scale = arith.extf %narrow : bf16 to f32
  %known = arith.mulf %weight, %scale : f32
  %unknown = arith.mulf %weight, %wide : f32
  %first = arith.truncf %known : f32 to bf16
  %second = arith.truncf %unknown : f32 to bf16
  tt.return %first, %second : bf16, bf16
}

// CHECK-LABEL: tt.func @differences
// CHECK:       %[[WIDE:.*]] = arith.subf %{{.*}} : f32
// CHECK:       arith.truncf %[[WIDE]] {tw.exact} : f32 to bf16
// CHECK:       arith.subf %{{.*}} : bf16
tt.func @differences(%byte: i8) -> (bf16, bf16) {
  %near = arith.constant 128.0 : bf16
  %far = arith.constant 129.0 : bf16
  %code = arith.sitofp %byte : i8 to bf16
  %fits = arith.subf %code, %near : bf16
  %rounds = arith.subf %code, %far : bf16
  tt.return %fits, %rounds : bf16, bf16
}

// The left operand is also returned, so its zeros must keep their signs.
// CHECK-LABEL: tt.func @scaled_operand
// CHECK:       %[[LEFT:.*]] = arith.mulf %{{.*}} : tensor<8x8xbf16>
// CHECK:       %[[FIRST:.*]] = arith.mulf %[[CODE:.*]], %{{[0-9]+}} : tensor<8x8xf32>
// CHECK:       %[[SECOND:.*]] = arith.mulf %[[CODE]], %{{.*}} fastmath<contract>
// CHECK:       %[[WEIGHT:.*]] = arith.subf %[[FIRST]], %[[SECOND]] fastmath<contract>
// CHECK:       %[[RIGHT:.*]] = arith.truncf %[[WEIGHT]] {tw.exact}
// CHECK:       tt.dot %[[LEFT]], %[[RIGHT]]
!narrow = tensor<8x8xbf16>
!wide = tensor<8x8xf32>
tt.func @scaled_operand(%bytes: tensor<8x8xi8>, %row: tensor<1x8xbf16>, %sums: !wide) -> (!narrow, !wide) {
  %codes = arith.sitofp %bytes : tensor<8x8xi8> to !narrow
  %scales = tt.broadcast %row : tensor<1x8xbf16> -> !narrow
  %left = arith.mulf %codes, %scales : !narrow
  %right = arith.mulf %scales, %codes : !narrow
  %product = tt.dot %left, %right, %sums : !narrow * !narrow -> !wide
  tt.return %left, %product : !narrow, !wide
}
