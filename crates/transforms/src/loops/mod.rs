//! The `loops` transforms.
