"""Random Triton kernels, each run between guard pages and compared with a NumPy model."""
