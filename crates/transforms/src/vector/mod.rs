//! The rewrites on vectors that scripts can ask for.
//!
//! `patterns` tidy up what `vectorize` has built, and `lowering` splits large vector ops into
//! smaller ones. `run` needs none of the lowerings, since it takes vectors of any rank.

pub mod build;
pub mod lowering;
pub mod patterns;
mod transfer;

pub use patterns::{CANONICAL, FOLDS};
pub use transfer::Transfer;
