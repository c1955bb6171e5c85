//! Compiled kernels on disk, so that a program is compiled once and not at each start.
//!
//! A program is always read, which gives its signature and its sources. `key` then names all that
//! its code depends on, `entry` is the format of a file, and `folder` keeps the files private and
//! few. Nothing here fails a compilation: what cannot be read is compiled, and what cannot be
//! written is not kept.

mod entry;
mod folder;
mod key;

pub(crate) use entry::{Compiled, Entry};
pub use folder::{Cache, Usage};
pub(crate) use key::Key;
