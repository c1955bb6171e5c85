//! The rows of the op table, one module per dialect.

pub mod builtin;
