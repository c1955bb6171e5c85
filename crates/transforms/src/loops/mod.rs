//! Rewrites of loops that exist already. Building loops around an op is in `structured`.

mod access;
mod carried;
mod counted;
mod dependence;
mod extremes;
mod jam;
mod peel;
mod pipeline;
mod regions;
mod reshape;
mod subsets;
mod transfers;
mod unroll;

pub use carried::{add_carried, carried_for, loop_init, yield_also};
pub use extremes::{Promise, expect_extreme, simplify_extreme, simplify_with_promises};
pub use jam::{fuse_siblings, unroll_and_jam};
pub use peel::{peel_first, peel_last};
pub use pipeline::pipeline;
pub use regions::{outline, take_branch};
pub use reshape::{coalesce, forall_to_parallel, inline_if_single, make_sequential};
pub use subsets::hoist_subsets;
pub use transfers::{hoist_broadcasts, hoist_transfers};
pub use unroll::{unroll, unroll_fully};
