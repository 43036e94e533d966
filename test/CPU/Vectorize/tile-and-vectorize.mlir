// RUN: tilewright-opt %s --tw-tile-for-cpu | FileCheck %s --check-prefix=TILE
// RUN: tilewright-opt %s --tw-tile-for-cpu --tw-vectorize | FileCheck %s --check-prefix=AVX2
// RUN: tilewright-opt %s --tw-tile-for-cpu=cpu=avx512bf16 --tw-vectorize=cpu=avx512bf16 \
// RUN:   | FileCheck %s --check-prefix=AVX512
// RUN: not tilewright-opt %s --tw-tile-for-cpu=cpu=z80 2>&1 | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: unknown cpu 'z80'

#lanes = affine_map<(i) -> (i)>
#pairs = {indexing_maps = [affine_map<(i, j, p) -> (i, j, p)>],
          iterator_types = ["parallel", "parallel", "parallel"]}
#fill = {indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]}

// The run of live lanes has no masks, and one step with a mask ends it.
// AVX2-LABEL: func.func @masked_fill
// AVX2:       scf.while
// AVX2:         scf.if
// AVX2:           scf.for
// AVX2:             llvm.store {{.*}} : vector<32xf32>
// AVX2:           scf.for
// AVX2:             llvm.store {{.*}} : vector<8xf32>
// AVX2:         } else {
// AVX2:           llvm.intr.masked.store {{.*}} : vector<8xf32>
// AVX2-NOT:   linalg
// AVX512-LABEL: func.func @masked_fill
// AVX512:       llvm.intr.masked.store {{.*}} : vector<16xf32>
func.func @masked_fill(%base: i64, %count: i64, %value: f32) {
  %four = arith.constant 4 : i64
  %lanes = tensor.empty() : tensor<65536xi8>
  linalg.generic {indexing_maps = [#lanes], iterator_types = ["parallel"]} ins(%lanes : tensor<65536xi8>) {
  ^bb0(%unused: i8):
    %index = linalg.index 0 : index
    %i = arith.index_cast %index : index to i64
    %bytes = arith.muli %i, %four : i64
    %address = arith.addi %base, %bytes : i64
    %live = arith.cmpi slt, %i, %count : i64
    tw.write %value to %address if %live : f32
    linalg.yield
  }
  return
}

// The accumulator is updated where it lies, in blocks of six rows and two vectors.
// TILE-LABEL: func.func @accumulate
// TILE:       scf.for %{{.*}} to %arg0 step %{{.*}} iter_args(%[[SUM:.*]] = %{{.*}}) -> (tensor<12x64xi32>)
// TILE-NOT:     alloc_tensor
// TILE:         scf.for {{.*}} iter_args(%{{.*}} = %[[SUM]])
// TILE:           linalg.contract {{.*}} : tensor<6x4x2xi16>, tensor<4x16x2xi16>)
// AVX2-LABEL:    func.func @accumulate
// AVX2-SAME:     memref<{{[0-9]+}}xi8>
// AVX2-NOT:      memref.alloc
// AVX2-COUNT-12: llvm.x86.avx2.pmadd.wd
// AVX2-NOT:      pmadd
// AVX512-LABEL:  func.func @accumulate
// AVX512:        llvm.x86.avx512.pmaddw.d.512
func.func @accumulate(%steps: index, %x: i16, %zero: i32) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %empty_a = tensor.empty() : tensor<12x4x2xi16>
  %a = linalg.generic #pairs outs(%empty_a : tensor<12x4x2xi16>) {
  ^bb0(%unused: i16):
    linalg.yield %x : i16
  } -> tensor<12x4x2xi16>
  %empty_b = tensor.empty() : tensor<4x64x2xi16>
  %b = linalg.generic #pairs outs(%empty_b : tensor<4x64x2xi16>) {
  ^bb0(%unused: i16):
    linalg.yield %x : i16
  } -> tensor<4x64x2xi16>
  %empty_c = tensor.empty() : tensor<12x64xi32>
  %c = linalg.generic #fill outs(%empty_c : tensor<12x64xi32>) {
  ^bb0(%unused: i32):
    linalg.yield %zero : i32
  } -> tensor<12x64xi32>
  %sum = scf.for %step = %c0 to %steps step %c1 iter_args(%before = %c) -> tensor<12x64xi32> {
    %after = linalg.contract indexing_maps = [
      affine_map<(p, m, n, k) -> (m, k, p)>, affine_map<(p, m, n, k) -> (k, n, p)>,
      affine_map<(p, m, n, k) -> (m, n)>
    ] ins(%a, %b : tensor<12x4x2xi16>, tensor<4x64x2xi16>) outs(%before : tensor<12x64xi32>) -> tensor<12x64xi32>
    scf.yield %after : tensor<12x64xi32>
  }
  %first = tensor.extract %sum[%c0, %c0] : tensor<12x64xi32>
  return %first : i32
}
