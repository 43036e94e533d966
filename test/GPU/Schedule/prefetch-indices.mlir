// RUN: tilewright-opt %s --tw-prefetch-indices | FileCheck %s

#layout = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!block = tensor<128xi32, #layout>
!pointers = tensor<128x!tt.ptr<i32>, #layout>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @ahead
// CHECK:       %[[ANY:.*]] = arith.cmpi sgt, %[[N:.*]], %c1_i32
// CHECK:       %[[MASK:.*]] = tt.splat %[[ANY]]
// CHECK:       %[[FIRST:.*]] = tt.load %{{.*}}, %[[MASK]] :
// CHECK:       scf.for %[[I:.*]] = {{.*}} iter_args(%[[NOW:.*]] = %[[FIRST]])
// CHECK:         %[[LATER:.*]] = arith.addi %[[I]],
// CHECK:         %[[MORE:.*]] = arith.cmpi slt, %[[LATER]], %[[N]]
// CHECK:         %[[MASK:.*]] = tt.splat %[[MORE]]
// CHECK:         tt.splat %[[LATER]]
// CHECK:         %[[NEXT:.*]] = tt.load %{{.*}}, %[[MASK]]
// CHECK-NEXT:    "ttng.warp_group_dot"(%[[NOW]])
// CHECK-NEXT:    scf.yield %[[NEXT]]
tt.func public @ahead(%table: !pointers, %n: i32) {
  %one = arith.constant 1 : i32
  scf.for %i = %one to %n step %one : i32 {
    %offset = tt.splat %i : i32 -> !block
    %at = tt.addptr %table, %offset : !pointers, !block
    %rows = tt.load %at : !pointers
    "ttng.warp_group_dot"(%rows) : (!block) -> ()
  }
  tt.return
}

// CHECK-LABEL: @list
// CHECK-NOT:   tt.load
// CHECK:       scf.for
tt.func public @list(%table: !pointers, %first: !block, %n: i32) {
  %one = arith.constant 1 : i32
  %last = scf.for %i = %one to %n step %one iter_args(%link = %first) -> (!block) : i32 {
    %at = tt.addptr %table, %link : !pointers, !block
    %next = tt.load %at : !pointers
    "ttng.warp_group_dot"(%next) : (!block) -> ()
    scf.yield %next : !block
  }
  tt.return
}

// CHECK-LABEL: @written
// CHECK-NOT:   tt.load
// CHECK:       scf.for
tt.func public @written(%table: !pointers, %n: i32) {
  %one = arith.constant 1 : i32
  scf.for %i = %one to %n step %one : i32 {
    %rows = tt.load %table : !pointers
    %sum = "ttng.warp_group_dot"(%rows) : (!block) -> !block
    tt.store %table, %sum : !pointers
  }
  tt.return
}

}
