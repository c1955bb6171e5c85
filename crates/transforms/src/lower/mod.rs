//! The `lower` transforms.
