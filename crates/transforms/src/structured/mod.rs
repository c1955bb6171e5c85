//! The `structured` transforms.
