//! The plain values that ops take and give. None of them touches the IR.

mod arithmetic;
mod dtype;
mod expr;
mod functions;
mod size;
mod tensor;

pub use dtype::DType;
pub use expr::{Expr, IntoExpr};
pub(crate) use expr::{Kind, Operation};
pub use size::Size;
pub(crate) use size::Symbol;
pub(crate) use tensor::{Data, points};
pub use tensor::{Number, Tensor};
