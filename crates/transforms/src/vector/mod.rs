//! Vectorization, and the rewrites on vectors that scripts can ask for.
//!
//! `vectorize` turns one op into transfers and arithmetic. `patterns` tidy that up, and
//! `lowering` splits large vector ops into smaller ones. `run` needs
//! none of the lowerings, since the code generator takes vectors of any rank.

pub mod build;
pub mod lowering;
pub mod patterns;
mod transfer;
mod vectorize;

pub use patterns::{CANONICAL, FOLDS};
pub use transfer::Transfer;
pub use vectorize::{ChildrenOptions, Options, VectorSize, vectorize, vectorize_children};
