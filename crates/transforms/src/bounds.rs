//! Bounds of index values.
