"""Random kernels for the GPU route, which must be right wherever stock Triton's are."""
