// RUN: tilewright-opt %s --split-input-file | FileCheck %s

// An alias inside an opaque attribute or type keeps its meaning.
// CHECK: #slice = #ttg.slice<{dim = 1, parent = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp
// CHECK: !ttg.memdesc<64xf16, #ttg.swizzled_shared<{vec = 1}>, #ttg.shared_memory, mutable>
#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>
#shared = #ttg.swizzled_shared<{vec = 1}>
#smem = #ttg.shared_memory
tt.func @aliases() {
  %0 = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #blocked}>>
  %1 = "ttg.local_alloc"() : () -> !ttg.memdesc<64xf16, #shared, #smem, mutable>
  tt.return
}

// -----

// CHECK-LABEL: @unknown_properties
// CHECK: arith.addi %{{.*}} {future = array<i32: 1, 2>, later} : i32
// CHECK: "ttg.async_wait"() <{num = 2 : i32}>
// CHECK: } {future = "a, b}>", tt.flatten}
tt.func @unknown_properties(%x: i32) {
  %0 = "arith.addi"(%x, %x) <{future = array<i32: 1, 2>, later, overflowFlags = #arith.overflow<none>}> : (i32, i32) -> i32
  "scf.for"(%x, %x, %x) <{future = "a, b}>"}> ({
  ^bb0(%i: i32):
    "ttg.async_wait"() <{num = 2 : i32}> : () -> ()
    "scf.yield"() : () -> ()
  }) {tt.flatten} : (i32, i32, i32) -> ()
  tt.return
}

// -----

// CHECK-LABEL: @barriers
// CHECK-NEXT: "gpu.barrier"() : () -> ()
// CHECK-NEXT: "ttg.barrier"() : () -> ()
// CHECK-NEXT: "gpu.barrier #smem"
tt.func @barriers(%ok: i1) {
  gpu.barrier loc("kernel.py":3:4)
  ttg.barrier all
  tt.assert %ok, "gpu.barrier #smem" : i1
  tt.return
}

// -----

// CHECK-LABEL: @spellings_of_triton_3_9
// CHECK-SAME: !tt.ptr<f32, "constant">
// CHECK-NEXT: cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_last>
tt.func @spellings_of_triton_3_9(%x: !tt.ptr<f32, "constant">) {
  %0 = "tt.load"(%x) <{cachePolicy = #tt.cache_policy<cache_modifier = cg, eviction_policy = evict_last>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (!tt.ptr<f32, "constant">) -> f32
  tt.return
}
