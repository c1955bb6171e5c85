//! What front ends share: tensor ops that build ordinary `linalg`.
//!
//! ```text
//! let mut b = Builder::new(Ir::new(), "main");
//! let x = b.input("x", DType::F32, &[Dim::Named("batch".into()), Dim::Fixed(784)])?;
//! let w = b.constant(DType::F32, &[784, 10], mapped_bytes)?;
//! let y = b.matmul(&x, &w)?;
//! let y = b.map([&y, &bias], |[y, bias]| (y + bias).max(0.0))?;
//! let module = b.finish(&[("y", y)])?;
//! ```
//!
//! | Folder | Its job |
//! |---|---|
//! | `values` | [`Tensor`], its [`DType`] and [`Size`]s, and scalar [`Expr`]essions. All are plain, cheap values. |
//! | `builder` | The [`Builder`]: inputs, constants, facts about sizes, loop nests, branches and loops. |
//! | `ops` | The tensor ops, as more methods of the builder. Each is written with the two above. |
//! | `onnx` | The ONNX reader, which translates each node into those ops. |
//!
//! Most ops are one call of [`Builder::compute`] or [`Builder::accumulate`], which take the formula
//! of one element. A read that follows the loops becomes an indexing map, and any other a lookup.
//!
//! Small tensors of constants and sizes are evaluated at once, so shape computations leave no ops.
//! What cannot be proven about sizes is asserted. No op promotes types: that is a front end's rule.

#[macro_use]
mod error;

mod builder;
pub mod onnx;
mod ops;
mod values;

pub use builder::{Builder, Dim, Loop, SourceFile};
pub use error::{Error, Result};
pub use ops::{Convolution, Factor, Normalized, PadMode, Pooling, Reduction, Slide, Sorted, Span};
pub use values::{DType, Expr, IntoExpr, Number, Size, Tensor};
