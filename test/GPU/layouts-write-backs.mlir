// A tensor core's result is written in its own layout.
// RUN: tilewright-opt %s --tw-optimize-layouts="conflicts=0 backward=0 components=0 joint=0" 2>%t | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK <%t

#one = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 8, 16]}>
#rows = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [16, 2], warpsPerCTA = [4, 1], order = [1, 0]}>
#lanes = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], order = [1, 0]}>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @store
// CHECK-NOT: convert_layout
// CHECK: tt.store {{.*}}, #nvidia_mma>
// CHECK: tt.return
// REMARK: write-backs: nvidia_mma is chosen
tt.func public @store(%out: !tt.ptr<f32> {tt.divisibility = 8 : i32}) {
  %acc = "test.dot"() : () -> tensor<64x8xf32, #mma>
  %value = ttg.convert_layout %acc : tensor<64x8xf32, #mma> -> tensor<64x8xf32, #rows>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>>
  %j = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>>
  %i2 = tt.expand_dims %i {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>> -> tensor<64x1xi32, #rows>
  %j2 = tt.expand_dims %j {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>> -> tensor<1x8xi32, #rows>
  %row = tt.broadcast %i2 : tensor<64x1xi32, #rows> -> tensor<64x8xi32, #rows>
  %col = tt.broadcast %j2 : tensor<1x8xi32, #rows> -> tensor<64x8xi32, #rows>
  %pitch = arith.constant dense<1024> : tensor<64x8xi32, #rows>
  %start = arith.muli %row, %pitch : tensor<64x8xi32, #rows>
  %offset = arith.addi %start, %col : tensor<64x8xi32, #rows>
  %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #rows>
  %to = tt.addptr %base, %offset : tensor<64x8x!tt.ptr<f32>, #rows>, tensor<64x8xi32, #rows>
  tt.store %to, %value : tensor<64x8x!tt.ptr<f32>, #rows>
  tt.return
}

// CHECK-LABEL: @atomic
// CHECK-NOT: convert_layout
// CHECK: tt.atomic_rmw {{.*}}, #nvidia_mma>
// CHECK: tt.return
// REMARK: write-backs: nvidia_mma is chosen
tt.func public @atomic(%out: !tt.ptr<f32> {tt.divisibility = 8 : i32}) {
  %acc = "test.dot"() : () -> tensor<64x8xf32, #mma>
  %value = ttg.convert_layout %acc : tensor<64x8xf32, #mma> -> tensor<64x8xf32, #rows>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>>
  %j = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>>
  %i2 = tt.expand_dims %i {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>> -> tensor<64x1xi32, #rows>
  %j2 = tt.expand_dims %j {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>> -> tensor<1x8xi32, #rows>
  %row = tt.broadcast %i2 : tensor<64x1xi32, #rows> -> tensor<64x8xi32, #rows>
  %col = tt.broadcast %j2 : tensor<1x8xi32, #rows> -> tensor<64x8xi32, #rows>
  %pitch = arith.constant dense<1024> : tensor<64x8xi32, #rows>
  %start = arith.muli %row, %pitch : tensor<64x8xi32, #rows>
  %offset = arith.addi %start, %col : tensor<64x8xi32, #rows>
  %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #rows>
  %to = tt.addptr %base, %offset : tensor<64x8x!tt.ptr<f32>, #rows>, tensor<64x8xi32, #rows>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %to, %value : (tensor<64x8x!tt.ptr<f32>, #rows>, tensor<64x8xf32, #rows>) -> tensor<64x8xf32, #rows>
  tt.return
}

// CHECK-LABEL: @atomic_with_result
// CHECK: convert_layout
// REMARK: layouts kept (cost
tt.func public @atomic_with_result(%out: !tt.ptr<f32> {tt.divisibility = 16 : i32}) {
  %acc = "test.dot"() : () -> tensor<64x8xf32, #mma>
  %value = ttg.convert_layout %acc : tensor<64x8xf32, #mma> -> tensor<64x8xf32, #rows>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>>
  %j = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>>
  %i2 = tt.expand_dims %i {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #rows}>> -> tensor<64x1xi32, #rows>
  %j2 = tt.expand_dims %j {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #rows}>> -> tensor<1x8xi32, #rows>
  %row = tt.broadcast %i2 : tensor<64x1xi32, #rows> -> tensor<64x8xi32, #rows>
  %col = tt.broadcast %j2 : tensor<1x8xi32, #rows> -> tensor<64x8xi32, #rows>
  %pitch = arith.constant dense<1024> : tensor<64x8xi32, #rows>
  %start = arith.muli %row, %pitch : tensor<64x8xi32, #rows>
  %offset = arith.addi %start, %col : tensor<64x8xi32, #rows>
  %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #rows>
  %to = tt.addptr %base, %offset : tensor<64x8x!tt.ptr<f32>, #rows>, tensor<64x8xi32, #rows>
  %old = tt.atomic_rmw fadd, relaxed, gpu, %to, %value : (tensor<64x8x!tt.ptr<f32>, #rows>, tensor<64x8xf32, #rows>) -> tensor<64x8xf32, #rows>
  "test.sink"(%old) : (tensor<64x8xf32, #rows>) -> ()
  tt.return
}

// CHECK-LABEL: @split_sectors
// CHECK: convert_layout
// REMARK: write-backs: nvidia_mma would amplify a scatter
tt.func public @split_sectors(%out: !tt.ptr<f32>) {
  %acc = "test.dot"() : () -> tensor<64x8xf32, #mma>
  %value = ttg.convert_layout %acc : tensor<64x8xf32, #mma> -> tensor<64x8xf32, #lanes>
  %i = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #lanes}>>
  %j = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #lanes}>>
  %i2 = tt.expand_dims %i {axis = 1 : i32} : tensor<64xi32, #ttg.slice<{dim = 1, parent = #lanes}>> -> tensor<64x1xi32, #lanes>
  %j2 = tt.expand_dims %j {axis = 0 : i32} : tensor<8xi32, #ttg.slice<{dim = 0, parent = #lanes}>> -> tensor<1x8xi32, #lanes>
  %row = tt.broadcast %i2 : tensor<64x1xi32, #lanes> -> tensor<64x8xi32, #lanes>
  %col = tt.broadcast %j2 : tensor<1x8xi32, #lanes> -> tensor<64x8xi32, #lanes>
  %pitch = arith.constant dense<1024> : tensor<64x8xi32, #lanes>
  %start = arith.muli %row, %pitch : tensor<64x8xi32, #lanes>
  %offset = arith.addi %start, %col : tensor<64x8xi32, #lanes>
  %base = tt.splat %out : !tt.ptr<f32> -> tensor<64x8x!tt.ptr<f32>, #lanes>
  %to = tt.addptr %base, %offset : tensor<64x8x!tt.ptr<f32>, #lanes>, tensor<64x8xi32, #lanes>
  tt.store %to, %value : tensor<64x8x!tt.ptr<f32>, #lanes>
  tt.return
}

// CHECK-LABEL: @local_store
// CHECK-NOT: convert_layout
// CHECK: tt.return
// REMARK: write-backs: nvidia_mma is chosen
tt.func public @local_store(%buffer: !ttg.memdesc<64x8xf32>) {
  %acc = "test.dot"() : () -> tensor<64x8xf32, #mma>
  %value = ttg.convert_layout %acc : tensor<64x8xf32, #mma> -> tensor<64x8xf32, #rows>
  "ttg.local_store"(%value, %buffer) : (tensor<64x8xf32, #rows>, !ttg.memdesc<64x8xf32>) -> ()
  tt.return
}

// CHECK-LABEL: @small_load
// CHECK-COUNT-2: tt.load
// CHECK-NOT: convert_layout
// REMARK: write-backs: repeating the load is chosen
tt.func public @small_load(%bias: !tt.ptr<f32> {tt.divisibility = 16 : i32}, %busy: tensor<512xf32, #one>) {
  %sine = math.sin %busy : tensor<512xf32, #one>
  %j = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #one>
  %base = tt.splat %bias : !tt.ptr<f32> -> tensor<64x!tt.ptr<f32>, #one>
  %at = tt.addptr %base, %j : tensor<64x!tt.ptr<f32>, #one>, tensor<64xi32, #one>
  %x = tt.load %at : tensor<64x!tt.ptr<f32>, #one>
  %y = ttg.convert_layout %x : tensor<64xf32, #one> -> tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>
  "test.sink"(%x, %y) : (tensor<64xf32, #one>, tensor<64xf32, #ttg.slice<{dim = 1, parent = #mma}>>) -> ()
  tt.return
}

}
