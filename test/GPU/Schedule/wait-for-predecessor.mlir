// RUN: tilewright-opt %s --split-input-file --tw-wait-for-predecessor | FileCheck %s

// CHECK-LABEL: tt.func public @plain
//       CHECK: griddepcontrol.wait
//       CHECK: tt.load
//   CHECK-NOT: launch_dependents
tt.func public @plain(%x: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %value = tt.load %x : !tt.ptr<i32>
  tt.store %out, %value : !tt.ptr<i32>
  tt.return
}

// -----

// Its author has chosen where to wait.
// CHECK-LABEL: tt.func public @own
//  CHECK-NEXT: tt.load
tt.func public @own(%x: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
  %value = tt.load %x : !tt.ptr<i32>
  %none = tt.elementwise_inline_asm "griddepcontrol.wait; // $0"
    {constraints = "=r", packed_element = 1 : i32, pure = false} -> i32
  tt.store %out, %value : !tt.ptr<i32>
  tt.return
}
