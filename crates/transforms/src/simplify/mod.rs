//! The `simplify` transforms.
