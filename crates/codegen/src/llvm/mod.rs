//! The edge to LLVM: its C API, loaded at run time.

#![allow(unsafe_code)]

mod api;
mod compile;
mod fatal;
mod jit;
mod search;

pub use compile::{assembly, host, object, object_with, ptx, version};
pub use jit::Jit;
pub use search::look_first_in;
