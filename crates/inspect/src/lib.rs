//! What studies a kernel by running it.

mod check;
mod explain;
mod timing;
mod tuner;

pub use check::{Status, Verdict, check};
pub use explain::{Explanation, Finding, Kind, explain};
pub use timing::Runner;
pub use tuner::{Attempt, Contest, Judge, Outcome, Search, Tuner};
