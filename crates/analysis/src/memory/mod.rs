//! What ops do to memory, and which memrefs may be the same memory.
//!
//! | Question | Answer |
//! |---|---|
//! | Which buffer is this a view of? | [`root`] |
//! | May these two lie in one allocation? | [`may_alias`] |
//! | Do they hold the same elements, or none in common? | [`overlap`] |
//! | What does this op read and write? | [`Effects`] |
//!
//! Every answer is sound: what is not known may overlap. One thing is taken on trust, because it is
//! the caller's duty: a function that the program itself never calls gets distinct buffers.
//! Building a test for overlap at run time is in `emit`.

mod alias;
mod effects;
mod overlap;
mod views;

pub use alias::{is_made_within, mark_distinct_arguments, may_alias, settle_arguments};
pub use effects::{Effects, Touch};
pub use overlap::{Clash, Overlap, clashes, overlap};
pub use views::{is_allocation, is_view, root, viewed};
