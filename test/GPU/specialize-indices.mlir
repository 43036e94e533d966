// RUN: tilewright-opt %s --tw-specialize-indices 2>/dev/null | FileCheck %s
// RUN: tilewright-opt %s --tw-specialize-indices=reciprocals=0 2>/dev/null | FileCheck %s --check-prefix=PLAIN
// RUN: not tilewright-opt %s --tw-specialize-indices=warps=0 2>&1 | FileCheck %s --check-prefix=NONE

// NONE: error: the option 'warps' must be a positive number

// CHECK-LABEL: @wrap_around
// CHECK-DAG: arith.constant 1073741824 : i64
// CHECK-DAG: arith.constant 134217728 : i64
// CHECK: scf.if
// CHECK-NOT: arith.rem
// CHECK: arith.shrui {{.*}} : tensor<1024xi64>
// CHECK: } else {
// CHECK: arith.remsi {{.*}} : tensor<1024xi64>
// PLAIN: arith.remui {{.*}} : tensor<1024xi32>
tt.func public @wrap_around(%out: !tt.ptr<i8>, %n: i64, %zeros: tensor<1024xi8>) {
  %id = tt.get_program_id x : i32
  %start = arith.extsi %id : i32 to i64
  %range = tt.make_range {start = 0 : i32, end = 1024 : i32} : tensor<1024xi32>
  %lanes = arith.extsi %range : tensor<1024xi32> to tensor<1024xi64>
  %starts = tt.splat %start : i64 -> tensor<1024xi64>
  %i = arith.addi %starts, %lanes : tensor<1024xi64>
  %ns = tt.splat %n : i64 -> tensor<1024xi64>
  %offset = arith.remsi %i, %ns : tensor<1024xi64>
  %base = tt.splat %out : !tt.ptr<i8> -> tensor<1024x!tt.ptr<i8>>
  %to = tt.addptr %base, %offset : tensor<1024x!tt.ptr<i8>>, tensor<1024xi64>
  tt.store %to, %zeros : tensor<1024x!tt.ptr<i8>>
  tt.return
}

// No test of the arguments bounds what comes from memory.
// CHECK-LABEL: @loaded_dividend
// CHECK-NOT: scf.if
tt.func public @loaded_dividend(%at: tensor<1024x!tt.ptr<i64>>, %n: i64) {
  %x = tt.load %at : tensor<1024x!tt.ptr<i64>>
  %ns = tt.splat %n : i64 -> tensor<1024xi64>
  %q = arith.divsi %x, %ns : tensor<1024xi64>
  tt.store %at, %q : tensor<1024x!tt.ptr<i64>>
  tt.return
}
