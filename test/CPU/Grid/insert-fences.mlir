// DEFINE: %{fence} = tilewright-opt %s --split-input-file --tw-mark-waits --tw-insert-fences
// RUN: %{fence}=cpu=neon | FileCheck %s --implicit-check-not=llvm.fence
// RUN: %{fence}=cpu=avx2 | not grep llvm.fence

// CHECK-LABEL: @flag
// CHECK:      scf.while
// CHECK-NEXT:   tt.load {{.*}}isVolatile
// CHECK-NEXT:   llvm.fence acquire
// What `tw.observe` reads is a store like any other.
// CHECK:        llvm.fence release
// CHECK:      } do {
// CHECK-NEXT:   llvm.fence acquire
// CHECK:      }
// CHECK-NEXT: llvm.fence acquire
// CHECK:      tt.store {{.*}} tensor<8x!tt.ptr<i32>>
// CHECK-NEXT: llvm.fence release
// CHECK-NEXT: tt.store
tt.func @flag(%flag: !tt.ptr<i32>, %data: !tt.ptr<i32>) {
  %zero = arith.constant 0 : i32
  scf.while : () -> () {
    %seen = tt.load %flag {isVolatile = true} : !tt.ptr<i32>
    %isUnset = arith.cmpi eq, %seen, %zero : i32
    scf.condition(%isUnset)
  } do {
    scf.yield
  }
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %base = tt.splat %data : !tt.ptr<i32> -> tensor<8x!tt.ptr<i32>>
  %to = tt.addptr %base, %range : tensor<8x!tt.ptr<i32>>, tensor<8xi32>
  tt.store %to, %range : tensor<8x!tt.ptr<i32>>
  tt.store %flag, %zero : !tt.ptr<i32>
  tt.return
}

// -----

// CHECK-LABEL: @barrier_before_an_atomic
// CHECK:      tt.store
// CHECK-NEXT: llvm.fence acq_rel
// CHECK-NEXT: gpu.barrier
tt.func @barrier_before_an_atomic(%count: !tt.ptr<i32>, %data: !tt.ptr<i32>, %x: i32) {
  tt.store %data, %x : !tt.ptr<i32>
  "gpu.barrier"() : () -> ()
  %old = tt.atomic_rmw add, relaxed, gpu, %count, %x : (!tt.ptr<i32>, i32) -> i32
  tt.return
}

// -----

// CHECK-LABEL: @alone
tt.func @alone(%data: !tt.ptr<i32>, %x: i32) {
  tt.store %data, %x : !tt.ptr<i32>
  "gpu.barrier"() : () -> ()
  tt.return
}
