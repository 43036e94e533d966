// RUN: tilewright-opt %s --tw-widen-byte-indices | FileCheck %s

#lanes = #ttg.blocked<{sizePerThread = [8], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
!bytes = tensor<1024xi8, #lanes>
!words = tensor<1024xi32, #lanes>
!pointers = tensor<1024x!tt.ptr<i32>, #lanes>

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {

// CHECK-LABEL: @asserted
// CHECK:       %[[WIDE:.*]] = arith.extsi
// CHECK-NEXT:  %[[HELD:.*]] = tt.elementwise_inline_asm "{ mov.b32 $0, $1; }" {{.*}}pure = true} %[[WIDE]]
// CHECK-NEXT:  %[[FITS:.*]] = arith.cmpi slt, %[[HELD]]
// CHECK-NEXT:  %[[TEST:.*]] = tt.elementwise_inline_asm "{ mov.pred $0, $1; }" {constraints = "=b,b"{{.*}} %[[FITS]]
// CHECK-NEXT:  tt.assert %[[TEST]]
// CHECK-NEXT:  tt.store %{{.*}}, %[[HELD]]
tt.func public @asserted(%x: !bytes, %bound: !words, %out: !pointers) {
  %index = arith.extsi %x : !bytes to !words
  %fits = arith.cmpi slt, %index, %bound : !words
  tt.assert %fits, "out of bounds" : tensor<1024xi1, #lanes>
  tt.store %out, %index : !pointers
  tt.return
}

// CHECK-LABEL: @in_an_address
// CHECK-NOT:   inline_asm
tt.func public @in_an_address(%x: !bytes, %bound: !words, %out: !pointers) {
  %index = arith.extsi %x : !bytes to !words
  %fits = arith.cmpi slt, %index, %bound : !words
  tt.assert %fits, "out of bounds" : tensor<1024xi1, #lanes>
  %at = tt.addptr %out, %index : !pointers, !words
  tt.store %at, %bound : !pointers
  tt.return
}

}
