//! The table of passes.
