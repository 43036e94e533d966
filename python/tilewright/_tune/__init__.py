"""Profile-guided choices for GPU kernels. docs/tuning.md is the manual."""
