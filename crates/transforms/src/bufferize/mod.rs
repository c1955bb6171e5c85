//! The `bufferize` transforms.
