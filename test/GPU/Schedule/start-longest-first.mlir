// RUN: tilewright-opt %s --tw-start-longest-first 2>/dev/null | FileCheck %s

!half = tensor<16x16xf16>
!sum = tensor<16x16xf32>

// CHECK-LABEL: @split_loop_that_grows
// CHECK:       tt.get_num_programs x
tt.func @split_loop_that_grows(%x: !half, %zero: !sum) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %id = tt.get_program_id x : i32
  %end = arith.addi %id, %c1 : i32
  %main = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  %tail = scf.for %i = %id to %end step %c1 iter_args(%acc = %main) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  tt.return
}

// Alone, the tail would seem to shrink.
// CHECK-LABEL: @tail_with_a_fixed_end
// CHECK:       tt.get_num_programs x
tt.func @tail_with_a_fixed_end(%x: !half, %zero: !sum, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %id = tt.get_program_id x : i32
  %main = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  %tail = scf.for %i = %id to %n step %c1 iter_args(%acc = %main) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  tt.return
}

// CHECK-LABEL: @another_loop_shrinks
// CHECK-NOT:   tt.get_num_programs
tt.func @another_loop_shrinks(%x: !half, %zero: !sum, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %id = tt.get_program_id x : i32
  %keys = scf.for %i = %id to %n step %c1 iter_args(%acc = %zero) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  %queries = scf.for %i = %c0 to %id step %c1 iter_args(%acc = %zero) -> !sum : i32 {
    %next = tt.dot %x, %x, %acc : !half * !half -> !sum
    scf.yield %next : !sum
  }
  tt.return
}
