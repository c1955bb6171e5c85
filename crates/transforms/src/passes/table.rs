//! The rows of the table of passes.

use super::Pass;

pub(super) static PASSES: &[Pass] = &[];
