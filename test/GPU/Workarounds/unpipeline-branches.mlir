// RUN: tilewright-opt %s --tw-unpipeline-branches | FileCheck %s

// CHECK-LABEL: @loops
// CHECK:       } {tt.num_stages = 1 : i32}
// CHECK-NOT:   tt.num_stages
tt.func public @loops(%x: !tt.ptr<i32>, %n: i32, %holds: i1) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %offset = scf.if %holds -> i32 {
      scf.yield %i : i32
    } else {
      tt.store %x, %i : !tt.ptr<i32>
      scf.yield %n : i32
    }
    %at = tt.addptr %x, %offset : !tt.ptr<i32>, i32
    %v = tt.load %at : !tt.ptr<i32>
  }
  // Triton masks the other side rightly.
  scf.for %i = %c1 to %n step %c1 : i32 {
    %offset = scf.if %holds -> i32 {
      tt.store %x, %i : !tt.ptr<i32>
      scf.yield %i : i32
    } else {
      scf.yield %n : i32
    }
    %at = tt.addptr %x, %offset : !tt.ptr<i32>, i32
    %v = tt.load %at : !tt.ptr<i32>
  }
  tt.return
}
