"""The IR of each supported Triton, and files that hold it: lib/Interop."""
