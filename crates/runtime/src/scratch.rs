//! Scratch memory for compiled kernels.
