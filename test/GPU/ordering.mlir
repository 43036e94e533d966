// After layouts have changed, barriers keep accesses that may conflict in order.
// RUN: tilewright-opt %s --tw-optimize-layouts 2>/dev/null | FileCheck %s --implicit-check-not=gpu.barrier --implicit-check-not=tw.

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!pointers = tensor<128x!tt.ptr<f32>, #one>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @may_alias
// CHECK: tt.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tt.store
tt.func public @may_alias(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>) attributes {tw.widened} {
  %x = tt.load %a : !tt.ptr<f32>
  tt.store %b, %x : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @disjoint
tt.func public @disjoint(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>) attributes {tw.widened, tw.disjoint} {
  %x = tt.load %a : !tt.ptr<f32>
  tt.store %b, %x : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @unknown_origin
// CHECK: gpu.barrier
// CHECK-NEXT: tt.store
tt.func public @unknown_origin(%address: i64, %b: !tt.ptr<f32>) attributes {tw.widened, tw.disjoint} {
  %a = tt.int_to_ptr %address : i64 -> !tt.ptr<f32>
  %x = tt.load %a : !tt.ptr<f32>
  tt.store %b, %x : !tt.ptr<f32>
  tt.return
}

// CHECK-LABEL: @update_by_one_thread
tt.func public @update_by_one_thread(%at: !pointers) attributes {tw.widened} {
  %x = tt.load %at : !pointers
  tt.store %at, %x : !pointers
  tt.return
}

// CHECK-LABEL: @loop
// CHECK: tt.store
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tt.load
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: tt.store
tt.func public @loop(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>, %n: i32, %y: f32) attributes {tw.widened} {
  tt.store %a, %y : !tt.ptr<f32>
  scf.for %i = %n to %n step %n : i32 {
    %x = tt.load %a : !tt.ptr<f32>
    tt.store %b, %x : !tt.ptr<f32>
  }
  tt.return
}

// CHECK-LABEL: @unchanged
tt.func public @unchanged(%a: !tt.ptr<f32>, %b: !tt.ptr<f32>) {
  %x = tt.load %a : !tt.ptr<f32>
  tt.store %b, %x : !tt.ptr<f32>
  tt.return
}

}
