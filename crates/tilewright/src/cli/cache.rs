//! `tilewright cache`.

use tilewright_driver::{Cache, Error, Usage};
use tilewright_runtime::print::emit;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Action {
    /// Prints where the cache is, and how much it holds.
    Show,
    /// Removes all its kernels.
    Clear,
}

#[derive(clap::Args)]
pub struct Command {
    #[arg(default_value = "show")]
    action: Action,
}

impl Command {
    pub fn execute(self) -> Result<(), Error> {
        let cache = Cache::of_user()?;
        if self.action == Action::Clear {
            cache.clear()?;
        }
        let Usage { entries, bytes } = cache.usage()?;
        let [used, limit] =
            [bytes, cache.limit_bytes].map(|bytes| bytes as f64 / f64::from(1 << 20));
        emit(format!(
            "{}: {entries} kernel(s), {used:.1} of {limit:.0} MB\n",
            cache.folder.display()
        ));
        cache.fault().into_iter().for_each(|fault| super::report(&format!("warning: {fault}")));
        Ok(())
    }
}
