// RUN: tilewright-opt %s --tw-tile-linalg="sizes=2 forall" --split-input-file --verify-diagnostics

#id = affine_map<(i) -> (i)>
func.func @mixed_outputs(%a: tensor<4xf32>, %b: memref<4xf32>) {
  // expected-error @below {{mixes tensor and memref outputs}}
  %r = linalg.generic {indexing_maps = [#id, #id], iterator_types = ["parallel"]}
      outs(%a, %b : tensor<4xf32>, memref<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %y, %x : f32, f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @reversed(%a: memref<4xf32>, %b: memref<4xf32>) {
  // expected-error @below {{cannot be tiled along loop 0}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (3 - i)>, affine_map<(i) -> (i)>],
                  iterator_types = ["parallel"]} ins(%a : memref<4xf32>) outs(%b : memref<4xf32>) {
  ^bb0(%x: f32, %y: f32):
    linalg.yield %x : f32
  }
  return
}

// -----

func.func @side_effects(%a: memref<4xf32>, %last: memref<f32>) {
  // expected-error @below {{its body has side effects}}
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%a : memref<4xf32>) {
  ^bb0(%x: f32):
    memref.store %x, %last[] : memref<f32>
    linalg.yield %x : f32
  }
  return
}
