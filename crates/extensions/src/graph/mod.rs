//! Rewrites of a function as a whole, before its ops are tiled.
//!
//! [`arrange`] decides how each tensor lies in memory, and [`Ahead`] finds what depends on the
//! weights alone. Both take the static tensors of a function's first block and leave the rest.
//! Which ops share loops is the schedule's business.

mod ahead;
mod arrange;
mod loops;
mod restate;
mod view;

pub use ahead::{Ahead, Recipe};
pub use arrange::arrange;
