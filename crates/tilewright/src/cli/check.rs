//! `tilewright check`.

use super::arrays;
use super::flags::Compilation;
use std::path::PathBuf;
use std::process::ExitCode;
use tilewright_driver::{Error, Signature};
use tilewright_inspect::Status;
use tilewright_runtime::print::emit;

/// The exit status when nothing was found, but not all was compared.
const PARTLY_CHECKED: u8 = 3;

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    compilation: Compilation,
    /// An argument, as `run` takes it [default: several sets of seeded data]
    #[arg(long, value_name = "X.npy", allow_hyphen_values = true)]
    input: Vec<PathBuf>,
}

impl Check {
    pub fn execute(self) -> Result<ExitCode, Error> {
        let options = self.compilation.options();
        let (program, input) = (self.compilation.program(), &self.input);
        let inputs = |signature: &Signature| {
            (!input.is_empty()).then(|| arrays::arguments(signature, input)).transpose()
        };
        let verdict = tilewright_inspect::check(program, &options, inputs, &mut super::report)?;
        if verdict.status == Status::Failed {
            super::report(&verdict.to_string());
            return Ok(ExitCode::FAILURE);
        }
        emit(format!("{verdict}\n"));
        Ok(if verdict.status == Status::Partial {
            PARTLY_CHECKED.into()
        } else {
            ExitCode::SUCCESS
        })
    }
}
