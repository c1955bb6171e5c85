//! The `transform.tw` steps, which are Tilewright's own.

ops! {}
