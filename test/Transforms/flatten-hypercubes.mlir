// RUN: tilewright-opt %s --tw-flatten-hypercubes | FileCheck %s

// CHECK-LABEL: @exchange
// CHECK-NOT: tt.reduce
// CHECK: %[[LANES:.*]] = tt.make_range
// CHECK: %[[TWO:.*]] = arith.constant dense<2>
// CHECK: %[[PARTNERS:.*]] = arith.xori %[[LANES]], %[[TWO]]
// CHECK: %[[Y:.*]] = tt.gather %arg0[%[[PARTNERS]]]
// CHECK: %[[LOW:.*]] = arith.minsi %arg0, %[[Y]] : tensor<8xi32>
// CHECK: tt.reshape %[[LOW]] : tensor<8xi32> -> tensor<2x2x2xi32>
tt.func @exchange(%flat: tensor<8xi32>) -> tensor<2x2x2xi32> {
  %x = tt.reshape %flat : tensor<8xi32> -> tensor<2x2x2xi32>
  %sum = "tt.reduce"(%x) <{axis = 1 : i32}> ({
  ^bb0(%a: i32, %b: i32):
    %c = arith.xori %a, %b : i32
    tt.reduce.return %c : i32
  }) : (tensor<2x2x2xi32>) -> tensor<2x2xi32>
  %kept = tt.expand_dims %sum {axis = 1 : i32} : tensor<2x2xi32> -> tensor<2x1x2xi32>
  %both = tt.broadcast %kept : tensor<2x1x2xi32> -> tensor<2x2x2xi32>
  %y = arith.xori %x, %both : tensor<2x2x2xi32>
  %low = arith.minsi %x, %y : tensor<2x2x2xi32>
  tt.return %low : tensor<2x2x2xi32>
}

// CHECK-LABEL: @ordinary_block
// CHECK-NEXT: arith.addi %arg0, %arg0 : tensor<2x2x16xi32>
tt.func @ordinary_block(%x: tensor<2x2x16xi32>) -> tensor<2x2x16xi32> {
  %y = arith.addi %x, %x : tensor<2x2x16xi32>
  tt.return %y : tensor<2x2x16xi32>
}
