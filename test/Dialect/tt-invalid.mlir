// RUN: tilewright-opt %s --split-input-file --verify-diagnostics

tt.func @range() {
  // expected-error @below {{needs a result of shape [8]}}
  %0 = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<4xi32>
  tt.return
}

// -----

tt.func @axis(%x: tensor<4xi32>) {
  // expected-error @below {{has no axis 2}}
  %0 = tt.expand_dims %x {axis = 2 : i32} : tensor<4xi32> -> tensor<4x1xi32>
  tt.return
}

// -----

tt.func @order(%x: tensor<4x4xi32>) {
  // expected-error @below {{needs an order that permutes the axes}}
  %0 = tt.trans %x {order = array<i32: 1, 1>} : tensor<4x4xi32> -> tensor<4x4xi32>
  tt.return
}

// -----

tt.func @along_the_last_axis(%x: tensor<2x4xi32>) {
  // expected-error @below {{needs a result of shape [4, 4]}}
  %0 = tt.cat %x, %x : tensor<2x4xi32> -> tensor<2x8xi32>
  tt.return
}

// -----

tt.func @combiner(%x: tensor<4xi32>) {
  // expected-error @below {{needs a region that takes ('i32', 'i32')}}
  %0 = "tt.reduce"(%x) <{axis = 0 : i32}> ({
  ^bb0(%a: i32):
    tt.reduce.return %a : i32
  }) : (tensor<4xi32>) -> i32
  tt.return
}

// -----

tt.func @product(%a: tensor<4x8xf32>, %c: tensor<4x8xf32>) {
  // expected-error @below {{cannot multiply shapes [4, 8] and [4, 8]}}
  %0 = tt.dot %a, %a, %c : tensor<4x8xf32> * tensor<4x8xf32> -> tensor<4x8xf32>
  tt.return
}
