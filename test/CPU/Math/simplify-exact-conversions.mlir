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
