//! Rewrites of a function as a whole, before its ops are tiled.
//!
//! [`arrange`] lays the tensors out in memory, and [`Ahead`] finds what depends on the
//! weights alone. Which ops share loops is the schedule's business.

mod ahead;
mod arrange;
mod hoist;
mod layout;
mod restate;
mod shapes;
mod size;
mod view;

pub use ahead::{Ahead, Recipe};
pub use arrange::{Reach, arrange};
pub use layout::{Layout, Part, Site};
pub use size::{Size, typed};
pub use view::{Run, View, sizes_of};
