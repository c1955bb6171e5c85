//! Calls with PyTorch's tensors. Nothing here links PyTorch: it is reached through its C interfaces.

mod launcher;
mod pages;
mod results;
mod tensors;
mod threads;
mod watch;

pub use launcher::Launcher;
pub use pages::{note_written_pages, protect_pages_again};
pub use results::{ResultPlan, call_with_fresh_results};
pub use tensors::Torch;
pub use threads::team;
pub use watch::{Watch, can_protect};
