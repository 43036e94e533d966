"""Random attention and matmul kernels, for the passes that reschedule loops around `dot`."""
