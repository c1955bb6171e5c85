//! Shows on a terminal what a long compilation is doing.

use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use std::fmt::Write;
use std::time::Duration;
use tilewright_driver::{Error, Options};

const QUIET: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(100);

/// Runs `compile`, which reports its warnings through what it is given.
pub fn during<T>(
    options: &Options,
    compile: impl FnOnce(&mut dyn FnMut(&str)) -> Result<T, Error>,
) -> Result<T, Error> {
    let (bar, stage) = (ProgressBar::new_spinner(), options.stage.clone());
    if !bar.is_hidden() {
        let line = move |state: &ProgressState, out: &mut dyn Write| {
            if state.elapsed() >= QUIET {
                let _ = write!(out, "{:.1} s: {}", state.elapsed().as_secs_f64(), stage.get());
            }
        };
        bar.set_style(
            ProgressStyle::with_template("{line}").map_err(Error::new)?.with_key("line", line),
        );
        bar.enable_steady_tick(TICK);
    }
    let outcome = compile(&mut |text| bar.suspend(|| super::report(text)));
    bar.finish_and_clear();
    outcome
}
