//! The tensor ops of `tilewright-import`, for the front end that is written in Python.
//!
//! Everything has the name and the meaning that it has there. A type or a reduction is its name in
//! lower case, and a fixed size is an `int`.

mod builder;
mod expr;
mod values;

pub use builder::Builder;
pub use expr::Expr;
pub use values::{OpenSize, Tensor};
