// Arithmetic between two layouts takes the one whose conversions cost less.
// RUN: tilewright-opt %s --tw-optimize-layouts="backward=0 components=0 write-backs=0 joint=0" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @two_in_one_out
// CHECK-NOT: convert_layout
// CHECK: %[[SUM:.*]] = arith.addf
// CHECK: ttg.convert_layout %[[SUM]]
// CHECK-NOT: convert_layout
// REMARK: conflicts: blocked [4] x [32] x [4] order [0] is chosen {{.*}} conversions 2 -> 1
tt.func public @two_in_one_out(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %b: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32>) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #four>
  %y.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %y.at.base = tt.splat %b : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %y.at = tt.addptr %y.at.base, %y.at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %y = tt.load %y.at : tensor<512x!tt.ptr<f32>, #four>
  %x1 = ttg.convert_layout %x : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %y1 = ttg.convert_layout %y : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %z = arith.addf %x1, %y1 : tensor<512xf32, #one>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #one>
  tt.return
}

// CHECK-LABEL: @tie
// CHECK: %[[X:.*]] = ttg.convert_layout
// CHECK: math.absf %[[X]]
// REMARK: conflicts: blocked [4] x [32] x [4] order [0] would save too little
tt.func public @tie(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32>) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #four>
  %x1 = ttg.convert_layout %x : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %z = math.absf %x1 : tensor<512xf32, #one>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #one>
  tt.return
}

// CHECK-LABEL: @product_stays_apart
// CHECK: %[[P:.*]] = arith.mulf
// CHECK: ttg.convert_layout %[[P]]
// REMARK: conflicts: {{.*}} would change the rounding of a multiply-add
tt.func public @product_stays_apart(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %b: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32>) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #four>
  %y.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %y.at.base = tt.splat %b : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %y.at = tt.addptr %y.at.base, %y.at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %y = tt.load %y.at : tensor<512x!tt.ptr<f32>, #four>
  %p = arith.mulf %x, %x : tensor<512xf32, #four>
  %p1 = ttg.convert_layout %p : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %y1 = ttg.convert_layout %y : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %z = arith.addf %p1, %y1 : tensor<512xf32, #one>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #one>
  tt.return
}

}
