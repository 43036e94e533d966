"""Other people's kernels, unmodified."""
