//! `tilewright tune`.

use super::flags::{Compilation, milliseconds};
use super::{arrays, report};
use indicatif::{ProgressBar, ProgressStyle};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use tilewright_driver::{self as driver, Choices, Error, ScriptWriter};
use tilewright_inspect::{Attempt, Tuner};
use tilewright_runtime::{print, write_whole};

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

#[derive(clap::Args)]
pub struct Tune {
    #[command(flatten)]
    compilation: Compilation,
    /// How long to search. With 0, the schedule that the search would start from is written.
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = seconds)]
    budget: Duration,
    /// Where to write the schedule [default: standard output]
    #[arg(short, value_name = "SCHEDULE")]
    output: Option<PathBuf>,
    /// The arguments to measure with, as for `run` [default: seeded random data]
    #[arg(long, value_name = "X.npy", allow_hyphen_values = true)]
    input: Vec<PathBuf>,
    /// Lists every candidate.
    #[arg(short, long)]
    verbose: bool,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let number = text.parse().map_err(|_| "expected a number of seconds")?;
    Duration::try_from_secs_f64(number).map_err(|cause| cause.to_string())
}

impl Tune {
    pub fn execute(self) -> Result<(), Error> {
        let inputs = arrays::Inputs::read(&self.input)?;
        let options = inputs.guide(self.compilation.options());
        let writer = driver::script_writer(self.compilation.program(), &options, &mut report)?;
        let script = if self.budget.is_zero() {
            writer.write(&mut Choices::default())?
        } else {
            self.search(writer, options, inputs)?
        };
        match &self.output {
            Some(path) => write_whole(path, script.as_bytes())?,
            None => print::emit(script),
        }
        Ok(())
    }

    fn search(
        &self,
        writer: ScriptWriter,
        options: driver::Options,
        inputs: arrays::Inputs,
    ) -> Result<String, Error> {
        // A second Ctrl-C does not wait for the candidate that is running.
        let interrupt = || {
            if INTERRUPTED.swap(true, Ordering::Relaxed) {
                std::process::exit(130)
            }
        };
        ctrlc::set_handler(interrupt).map_err(Error::new)?;
        let (start, flags) = (Instant::now(), &self.compilation);
        let mut tuner =
            Tuner::new(flags.program(), options, writer, |signature| inputs.or_random(signature))?;
        let style = ProgressStyle::with_template("{bar:30} {msg}").map_err(Error::new)?;
        let bar = ProgressBar::new(self.budget.as_millis() as u64).with_style(style);
        let (mut tried, mut best) = (0, tuner.best_time()?);
        while start.elapsed() < self.budget
            && !INTERRUPTED.load(Ordering::Relaxed)
            && let Some(attempt) = tuner.step()
        {
            tried += 1;
            if attempt.is_new_best {
                best = tuner.best_time()?;
            }
            if self.verbose {
                bar.suspend(|| report(&describe(&attempt)));
            }
            bar.set_position(start.elapsed().as_millis() as u64);
            bar.set_message(format!("{tried} tried, best {:.4} ms", milliseconds(best)));
        }
        bar.finish_and_clear();
        let (elapsed, outcome) = (start.elapsed().as_secs_f64(), tuner.finish()?);
        report(&format!(
            "tried {tried} candidates in {elapsed:.1} s; the best takes {:.2} of the first one's time",
            outcome.ratio
        ));
        Ok(outcome.script)
    }
}

fn describe(attempt: &Attempt) -> String {
    let changes: Vec<_> =
        attempt.changes.iter().map(|(name, value)| format!("{name}={value}")).collect();
    match &attempt.ratio {
        Ok(ratio) => format!(
            "{ratio:.3}{} {}",
            if attempt.is_new_best { "*" } else { " " },
            changes.join(" ")
        ),
        Err(error) => {
            format!("dropped {}: {}", changes.join(" "), error.lines().next().unwrap_or_default())
        }
    }
}
