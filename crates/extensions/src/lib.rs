//! The rewrites that MLIR lacks: those behind the `transform.tw` steps, and those that keep the
//! rules of `docs/numerics.md` under any schedule.
//!
//! Like those of `tilewright_transforms`, each checks first and then rewrites. Which to apply, and
//! with which sizes, is for a script to say.

pub mod composites;
pub mod dots;
pub mod globals;
pub mod gpu;
pub mod graph;
pub mod group;
pub mod growth;
pub mod halos;
pub mod labels;
pub mod masked;
pub mod numerics;
pub mod open_sizes;
pub mod padding;
pub mod prepare;
pub mod regular;
pub mod reindex;
pub mod reuse;
pub mod tm_tensor;
pub mod undefined;
pub mod vectorize;
pub mod versions;
pub mod winograd;
