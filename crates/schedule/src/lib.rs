//! The interpreter of transform scripts.
