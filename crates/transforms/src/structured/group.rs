//! Fusion of a chosen group of ops.
