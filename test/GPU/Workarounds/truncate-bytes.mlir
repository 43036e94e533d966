// RUN: tilewright-opt %s --tw-truncate-bytes | FileCheck %s

// CHECK:      %[[WIDE:.*]] = arith.fptoui {{.*}} to tensor<64xi16>
// CHECK-NEXT: arith.trunci %[[WIDE]] : tensor<64xi16> to tensor<64xi8>
// CHECK-NEXT: arith.fptosi {{.*}} to tensor<64xi8>
tt.func public @bytes(%x: tensor<64xf16>) -> (tensor<64xi8>, tensor<64xi8>) {
  %unsigned = arith.fptoui %x : tensor<64xf16> to tensor<64xi8>
  %signed = arith.fptosi %x : tensor<64xf16> to tensor<64xi8>
  tt.return %unsigned, %signed : tensor<64xi8>, tensor<64xi8>
}
