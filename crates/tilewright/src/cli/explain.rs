//! `tilewright explain`.

use super::arrays;
use super::flags::Compilation;
use std::path::PathBuf;
use tilewright_driver::Error;
use tilewright_runtime::{print::emit, write_whole};

#[derive(clap::Args)]
pub struct Explain {
    #[command(flatten)]
    compilation: Compilation,
    /// Also times each step, and writes a page with its changes, tiles and handles.
    #[arg(short, long, value_name = "report.html")]
    output: Option<PathBuf>,
    /// An argument to time with, as `run` takes it [default: seeded random data]
    #[arg(long, value_name = "X.npy", allow_hyphen_values = true, requires = "output")]
    input: Vec<PathBuf>,
}

impl Explain {
    pub fn execute(self) -> Result<(), Error> {
        let inputs = arrays::Inputs::read(&self.input)?;
        let (program, options) =
            (self.compilation.program(), inputs.guide(self.compilation.options()));
        let explanation = tilewright_inspect::explain(program, &options, &mut super::report)?;
        let signature = &explanation.replay.signature;
        let arguments = inputs.given(signature)?;
        emit(explanation.to_string());
        if let Some(path) = self.output {
            super::report("timing each step...");
            write_whole(&path, explanation.html(arguments)?.as_bytes())?;
            super::report(&format!("wrote {}", path.display()));
        }
        Ok(())
    }
}
