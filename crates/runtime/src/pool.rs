//! The threads that run parallel loops.
