"""The export to upstream MLIR: lib/ToLinalg."""
