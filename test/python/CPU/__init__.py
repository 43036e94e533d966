"""What kernels compute on the CPU: lib/CPU."""
