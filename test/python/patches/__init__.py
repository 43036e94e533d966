"""What we change in Triton and Inductor: python/tilewright/_triton."""
