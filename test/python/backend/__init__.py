"""The CPU as a back end of Triton: python/tilewright/backend."""
