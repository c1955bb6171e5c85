//! What studies a kernel by running it.

mod check;
mod explain;
mod timing;
mod tuner;

pub use check::{Verdict, check};
pub use explain::{Explanation, Finding, Kind, explain};
pub use timing::Runner;
pub use tuner::{Attempt, Candidate, Judge, Outcome, Search, Tuner, WINNING_RATIO};
