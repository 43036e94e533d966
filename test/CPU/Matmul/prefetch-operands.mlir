// DEFINE: %{tile} = tilewright-opt %s --tw-triton-to-linalg=lane-wise --tw-fuse=cpu=avx512 \
// DEFINE:   --tw-tile-for-cpu=cpu=avx512
// RUN: %{tile} | FileCheck %s --check-prefix=SHARES
// RUN: %{tile} --tw-vectorize=cpu=avx512 | FileCheck %s --check-prefix=END

// Ten blocks fetch 64 rows, in four shares each. With eight, some shares would get no row.
// SHARES:      scf.for %{{.*}} to %c60 step %c6
// SHARES-NOT:    linalg
// SHARES:        scf.for %{{.*}} to %c4{{(_[0-9]+)?}} step
// SHARES:        } {tw.prefetches}

// A row of 256 bytes prefetches its own last byte, and not the line after an aligned row.
// END:      %[[LAST:.*]] = arith.constant 255 : i64
// END-NEXT: arith.addi %{{.*}}, %[[LAST]]
// END-NOT:  llvm.{{load|store}}
// END:      llvm.intr.prefetch
tt.func @few_rows(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %steps: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i32
  %pitch = arith.constant dense<1024> : tensor<64x1xi32>
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %range = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32>
  %i = tt.expand_dims %range {axis = 1 : i32} : tensor<64xi32> -> tensor<64x1xi32>
  %j = tt.expand_dims %range {axis = 0 : i32} : tensor<64xi32> -> tensor<1x64xi32>
  %starts = arith.muli %i, %pitch : tensor<64x1xi32>
  %down = tt.broadcast %starts : tensor<64x1xi32> -> tensor<64x64xi32>
  %across = tt.broadcast %j : tensor<1x64xi32> -> tensor<64x64xi32>
  %offsets = arith.addi %down, %across : tensor<64x64xi32>
  %sum = scf.for %k = %zero to %steps step %one iter_args(%total = %zeros) -> tensor<64x64xf32> : i32 {
    %tile = tt.addptr %x, %k : !tt.ptr<f32>, i32
    %xs = tt.splat %tile : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
    %from = tt.addptr %xs, %offsets : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
    %v = tt.load %from : tensor<64x64x!tt.ptr<f32>>
    %next = tt.dot %v, %v, %total : tensor<64x64xf32> * tensor<64x64xf32> -> tensor<64x64xf32>
    scf.yield %next : tensor<64x64xf32>
  }
  %ys = tt.splat %y : !tt.ptr<f32> -> tensor<64x64x!tt.ptr<f32>>
  %to = tt.addptr %ys, %offsets : tensor<64x64x!tt.ptr<f32>>, tensor<64x64xi32>
  tt.store %to, %sum : tensor<64x64x!tt.ptr<f32>>
  tt.return
}
