"""The `cpu` back end, which Triton finds by its `compiler` and `driver` modules."""
