// Loads, stores and scans choose their layouts too, unless results would show it.
// RUN: tilewright-opt %s --tw-optimize-layouts="conflicts=0 backward=0 components=0 write-backs=0" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#four = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#future = #ttg.future<{x = 1}>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @scanned
// CHECK-NOT: convert_layout
// CHECK: tt.return
// REMARK: joint: blocked [4] x [32] x [4] order [0] is chosen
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

// CHECK-LABEL: @conversion_that_pays
// CHECK: convert_layout
// REMARK: joint: {{.*}} is chosen {{.*}} conversions 0 -> 1
tt.func public @conversion_that_pays(%out: !tt.ptr<f32>) {
  %s = "test.source"() : () -> tensor<512xf32, #four>
  %s.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %s.to.base = tt.splat %out : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %s.to = tt.addptr %s.to.base, %s.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %s.to, %s : tensor<512x!tt.ptr<f32>, #four>
  tt.return
}

// CHECK-LABEL: @reread
// CHECK: tt.store
// CHECK: gpu.barrier
// CHECK-NEXT: tt.load
// REMARK: barriers that keep accesses in order: 1
tt.func public @reread(%a: !tt.ptr<f32>) {
  %s = "test.source"() : () -> tensor<512xf32, #four>
  %s.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %s.to.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %s.to = tt.addptr %s.to.base, %s.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %s.to, %s : tensor<512x!tt.ptr<f32>, #four>
  %at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %at = tt.addptr %at.base, %at.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  %x = tt.load %at {isVolatile = true} : tensor<512x!tt.ptr<f32>, #four>
  "test.sink"(%x) : (tensor<512xf32, #four>) -> ()
  tt.return
}

// CHECK-LABEL: @ordered_by_luck
// CHECK: convert_layout
tt.func public @ordered_by_luck(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %n: i32) {
  %next = tt.addptr %a, %n : !tt.ptr<f32>, i32
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #one>
  %x.at.base = tt.splat %next : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #one>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #one>, tensor<512xi32, #one>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #one>
  %z = ttg.convert_layout %x : tensor<512xf32, #one> -> tensor<512xf32, #four>
  %z.to.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #four>
  %z.to.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #four>
  %z.to = tt.addptr %z.to.base, %z.to.i : tensor<512x!tt.ptr<f32>, #four>, tensor<512xi32, #four>
  tt.store %z.to, %z : tensor<512x!tt.ptr<f32>, #four>
  tt.return
}

// CHECK-LABEL: @shared_pointers
// CHECK: convert_layout
// REMARK: layouts kept (cost
tt.func public @shared_pointers(%from: tensor<512x!tt.ptr<f32, 3>, #one>) {
  %x = tt.load %from : tensor<512x!tt.ptr<f32, 3>, #one>
  %z = ttg.convert_layout %x : tensor<512xf32, #one> -> tensor<512xf32, #four>
  "test.sink"(%z) : (tensor<512xf32, #four>) -> ()
  tt.return
}

// CHECK-LABEL: @unknown_encoding
// CHECK: convert_layout
// REMARK: layouts kept (cost
tt.func public @unknown_encoding(%a: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %x.at.i = tt.make_range {start = 0 : i32, end = 512 : i32} : tensor<512xi32, #future>
  %x.at.base = tt.splat %a : !tt.ptr<f32> -> tensor<512x!tt.ptr<f32>, #future>
  %x.at = tt.addptr %x.at.base, %x.at.i : tensor<512x!tt.ptr<f32>, #future>, tensor<512xi32, #future>
  %x = tt.load %x.at : tensor<512x!tt.ptr<f32>, #future>
  %z = ttg.convert_layout %x : tensor<512xf32, #future> -> tensor<512xf32, #four>
  "test.sink"(%z) : (tensor<512xf32, #four>) -> ()
  tt.return
}

}
