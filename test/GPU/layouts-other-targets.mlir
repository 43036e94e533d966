// RUN: tilewright-opt %s --split-input-file --tw-optimize-layouts --verify-diagnostics

// expected-remark @below {{layouts kept: this is not TTGIR for an NVIDIA GPU}}
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942"} {}

// -----

// expected-remark @below {{layouts kept: the kernel runs on a cluster}}
module attributes {"ttg.num-ctas" = 2 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {}

// -----

module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:90"} {
  // expected-remark @below {{layouts kept: a tensor has a shape or encoding that we do not know}}
  tt.func public @no_encoding(%x: tensor<3xf32>) {
    tt.return
  }
}
