// A write's layout is carried back to what computes its value.
// RUN: tilewright-opt %s --tw-optimize-layouts="conflicts=0 components=0 write-backs=0 joint=0" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @generated
// CHECK-NOT: convert_layout
// CHECK: tt.return
// REMARK: backward: blocked [4] x [32] x [4] order [0] is chosen (cost {{[0-9]+}} -> {{[0-9]+}}, conversions 1 -> 0)
tt.func public @generated(%out: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x = arith.sitofp %i : tensor<512xi32, #one> to tensor<512xf32, #one>
  %y = math.sin %x : tensor<512xf32, #one>
  %z = ttg.convert_layout %y : tensor<512xf32, #one> -> tensor<512xf32, #four>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #four>
  tt.return
}

// CHECK-LABEL: @scanned
// CHECK: convert_layout
// REMARK: backward: blocked [4] x [32] x [4] order [0] would cross a reduction or scan
tt.func public @scanned(%out: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x = arith.sitofp %i : tensor<512xi32, #one> to tensor<512xf32, #one>
  %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%l: f32, %r: f32):
    %m = arith.maxnumf %l, %r : f32
    tt.scan.return %m : f32
  }) : (tensor<512xf32, #one>) -> tensor<512xf32, #one>
  %z = ttg.convert_layout %y : tensor<512xf32, #one> -> tensor<512xf32, #four>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #four>
  tt.return
}

}
