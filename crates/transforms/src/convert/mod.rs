//! The `convert` transforms.
