// RUN: tilewright-opt %s --tw-select-fillers | FileCheck %s

// CHECK-LABEL: @negative
// CHECK-SAME:  (%[[AT:.*]]: {{.*}}, %[[MASK:.*]]: tensor<64xi1>)
// CHECK-DAG:   %[[LEAST:.*]] = arith.constant dense<-128>
// CHECK-DAG:   %[[ZERO:.*]] = arith.constant dense<0>
// CHECK:       %[[LOADED:.*]] = tt.load %[[AT]], %[[MASK]], %[[ZERO]]
// CHECK:       %[[FILLED:.*]] = arith.select %[[MASK]], %[[LOADED]], %[[LEAST]]
// CHECK:       tt.store %[[AT]], %[[FILLED]]
tt.func public @negative(%at: tensor<64x!tt.ptr<i8>>, %mask: tensor<64xi1>) {
  %least = arith.constant dense<-128> : tensor<64xi8>
  %x = tt.load %at, %mask, %least : tensor<64x!tt.ptr<i8>>
  tt.store %at, %x : tensor<64x!tt.ptr<i8>>
  tt.return
}

// CHECK-LABEL: @unknown
// CHECK:       arith.select
tt.func public @unknown(%at: tensor<64x!tt.ptr<i16>>, %mask: tensor<64xi1>, %other: tensor<64xi16>) {
  %x = tt.load %at, %mask, %other : tensor<64x!tt.ptr<i16>>
  tt.return
}

// CHECK-LABEL: @harmless
// CHECK-NOT:   arith.select
tt.func public @harmless(%bytes: tensor<64x!tt.ptr<i8>>, %words: tensor<64x!tt.ptr<i32>>, %mask: tensor<64xi1>) {
  %ones = arith.constant dense<-1> : tensor<64xi8>
  %most = arith.constant dense<127> : tensor<64xi8>
  %word = arith.constant dense<-3> : tensor<64xi32>
  %x = tt.load %bytes, %mask, %ones : tensor<64x!tt.ptr<i8>>
  %y = tt.load %bytes, %mask, %most : tensor<64x!tt.ptr<i8>>
  %z = tt.load %words, %mask, %word : tensor<64x!tt.ptr<i32>>
  tt.return
}

// CHECK-LABEL: @negative_zero
// CHECK:       arith.select
tt.func public @negative_zero(%at: tensor<64x!tt.ptr<f16>>, %mask: tensor<64xi1>) {
  %zero = arith.constant dense<-0.0> : tensor<64xf16>
  %x = tt.load %at, %mask, %zero : tensor<64x!tt.ptr<f16>>
  tt.return
}
