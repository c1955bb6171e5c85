//! Rewrites of a module's functions and other symbols.

mod inline;
mod symbols;

pub use inline::inline_calls;
pub use symbols::{erase_dead_symbols, is_private, referenced_symbols};
