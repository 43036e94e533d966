// All that conversions connect is retagged whole, or not at all.
// RUN: tilewright-opt %s --tw-optimize-layouts="conflicts=0 backward=0 write-backs=0 joint=0" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @loop_and_branch
// CHECK: tt.load {{.*}}, [[L:#[a-z0-9]+]]>
// CHECK: scf.for {{.*}} -> (tensor<512xf32, [[L]]>)
// CHECK: scf.if {{.*}} -> (tensor<512xf32, [[L]]>)
// CHECK-NOT: convert_layout
// CHECK: tt.store {{.*}}, [[L]]>
// REMARK: components: blocked [4] x [32] x [4] order [0] is chosen
tt.func public @loop_and_branch(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32, %c: i1) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #one>
  %sum = scf.for %k = %n to %n step %n iter_args(%acc = %x) -> (tensor<512xf32, #one>) : i32 {
    %next = scf.if %c -> (tensor<512xf32, #one>) {
      %more = arith.addf %acc, %x : tensor<512xf32, #one>
      scf.yield %more : tensor<512xf32, #one>
    } else {
      scf.yield %acc : tensor<512xf32, #one>
    }
    scf.yield %next : tensor<512xf32, #one>
  }
  %z = ttg.convert_layout %sum : tensor<512xf32, #one> -> tensor<512xf32, #four>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #four>
  tt.return
}

// CHECK-LABEL: @scatter
// CHECK: convert_layout
// REMARK: components: blocked [4] x [32] x [4] order [0] would amplify a scatter
tt.func public @scatter(%out: !tt.ptr<f32>) {
  %s = "test.source"() : () -> tensor<512xf32, #four>
  %z = ttg.convert_layout %s : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %z.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #one>
  tt.return
}

// CHECK-LABEL: @gather
// CHECK: convert_layout
// REMARK: components: blocked [4] x [32] x [4] order [0] would lose coalescing
tt.func public @gather(%a: !tt.ptr<f32>) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #one>
  %z = ttg.convert_layout %x : tensor<512xf32, #one> -> tensor<512xf32, #four>
  "test.sink"(%z) : (tensor<512xf32, #four>) -> ()
  tt.return
}

// CHECK-LABEL: @scanned
// CHECK: convert_layout
// REMARK: components: blocked [4] x [32] x [4] order [0] would cross a reduction or scan
tt.func public @scanned(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #one>
  %y = "tt.scan"(%x) <{axis = 0 : i32, reverse = false}> ({
  ^bb0(%l: f32, %r: f32):
    %m = arith.maxnumf %l, %r : f32
    tt.scan.return %m : f32
  }) : (tensor<512xf32, #one>) -> tensor<512xf32, #one>
  %z = ttg.convert_layout %y : tensor<512xf32, #one> -> tensor<512xf32, #four>
  "test.sink"(%z) : (tensor<512xf32, #four>) -> ()
  tt.return
}

// CHECK-LABEL: @one_for_two
// CHECK: convert_layout
// REMARK: components: blocked [4] x [32] x [4] order [0] would add a conversion
tt.func public @one_for_two() {
  %s = "test.source"() : () -> tensor<512xf32, #four>
  %x = ttg.convert_layout %s : tensor<512xf32, #four> -> tensor<512xf32, #one>
  %y = math.absf %x : tensor<512xf32, #one>
  %z = math.sin %y : tensor<512xf32, #one>
  "test.sink"(%y) : (tensor<512xf32, #one>) -> ()
  "test.sink"(%z) : (tensor<512xf32, #one>) -> ()
  tt.return
}

}
