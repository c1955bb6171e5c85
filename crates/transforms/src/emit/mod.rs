//! Builders that fold as they go.
//!
//! Each creates ops at the rewriter's insertion point and leaves that point where it was. Index
//! arithmetic works on [`Mixed`](tilewright_ir::Mixed), so that constants never become ops and
//! chains of `affine.apply` become one. A builder for tensors also takes memrefs, where that has a
//! meaning.

mod control;
mod index;
mod layout;
mod linalg;
mod scalar;
mod shaped;
mod terms;

pub use control::*;
pub use index::*;
pub use layout::*;
pub use linalg::*;
pub use scalar::*;
pub use shaped::*;
pub use terms::Terms;
