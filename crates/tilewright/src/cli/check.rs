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
        let given = arrays::Inputs::read(&self.input)?;
        let (program, options) =
            (self.compilation.program(), given.guide(self.compilation.options()));
        let inputs = |signature: &Signature| given.given(signature);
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
