//! Affine expressions, maps and sets.

mod expr;
mod linear;
mod map;

pub use expr::{AffineExpr, BinaryOp, ExprKind};
pub use linear::Linear;
pub use map::{AffineMap, IntegerSet, MapData};
