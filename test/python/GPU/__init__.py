"""Our passes in Triton's NVIDIA back end, and the variants that a launch chooses from: lib/GPU."""
