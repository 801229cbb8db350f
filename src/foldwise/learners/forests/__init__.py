"""Random forests, on ranked columns."""
