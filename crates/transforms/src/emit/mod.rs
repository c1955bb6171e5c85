//! The `emit` transforms.
