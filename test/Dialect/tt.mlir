// Triton's syntax survives printing, and a trip through generic form.
// RUN: tilewright-opt %s --mlir-print-op-generic | tilewright-opt | FileCheck %s

// CHECK-LABEL: tt.func public @memory(%{{.*}}: !tt.ptr<f32> {tt.divisibility = 16 : i32}
tt.func public @memory(%p: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %m: tensor<4xi1>, %n: i64, %s: !tt.ptr<i8, 3>) attributes {noinline = false} {
  // CHECK: tt.get_program_id y : i32
  %id = tt.get_program_id y : i32
  %r = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
  %b = tt.splat %p : !tt.ptr<f32> -> tensor<4x!tt.ptr<f32>>
  %a = tt.addptr %b, %r : tensor<4x!tt.ptr<f32>>, tensor<4xi32>
  // CHECK: tt.load %{{.*}}, %{{.*}} evictionPolicy = evict_last {isVolatile = true} : tensor<4x!tt.ptr<f32>>
  %v = tt.load %a, %m evictionPolicy = evict_last {isVolatile = true} : tensor<4x!tt.ptr<f32>>
  // CHECK: tt.store {{.*}} cacheModifier = cs :
  tt.store %a, %v, %m cacheModifier = cs : tensor<4x!tt.ptr<f32>>
  // CHECK: tt.atomic_rmw fadd, acq_rel, gpu,
  %o = tt.atomic_rmw fadd, acq_rel, gpu, %a, %v, %m : (tensor<4x!tt.ptr<f32>>, tensor<4xf32>, tensor<4xi1>) -> tensor<4xf32>
  // CHECK: tt.make_tensor_ptr {{.*}} {order = array<i32: 0>} : <tensor<4xf32>>
  %block = tt.make_tensor_ptr %p, [%n], [%n], [%id] {order = array<i32: 0>} : <tensor<4xf32>>
  %next = tt.advance %block, [%id] : <tensor<4xf32>>
  // CHECK: tt.load %{{.*}} {boundaryCheck = array<i32: 0>, padding = 2 : i32} : !tt.ptr<tensor<4xf32>>
  %w = tt.load %next {boundaryCheck = array<i32: 0>, padding = 2 : i32} : !tt.ptr<tensor<4xf32>>
  tt.return
}

// CHECK-LABEL: tt.func private @compute(%{{.*}}: !tt.tensordesc<tensor<16xf32>>)
tt.func private @compute(%a: tensor<16x16xf32>, %opaque: !tt.tensordesc<tensor<16xf32>>) -> tensor<16xf16> {
  // CHECK: tt.dot {{.*}}, inputPrecision = tf32 : tensor<16x16xf32> * tensor<16x16xf32>
  %d = tt.dot %a, %a, %a, inputPrecision = tf32 : tensor<16x16xf32> * tensor<16x16xf32> -> tensor<16x16xf32>
  %s = "tt.reduce"(%d) <{axis = 1 : i32}> ({
  ^bb0(%x: f32, %y: f32):
    %z = arith.addf %x, %y : f32
    tt.reduce.return %z : f32
  }) : (tensor<16x16xf32>) -> tensor<16xf32>
  // CHECK: tt.fp_to_fp %{{.*}}, rounding = rtz
  %h = tt.fp_to_fp %s, rounding = rtz : tensor<16xf32> -> tensor<16xf16>
  tt.return %h : tensor<16xf16>
}
