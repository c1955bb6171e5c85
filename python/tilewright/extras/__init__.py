"""Shorthands, as in `mlir.extras`."""
