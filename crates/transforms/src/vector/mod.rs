//! The `vector` transforms.
