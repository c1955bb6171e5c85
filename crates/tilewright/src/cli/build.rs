//! `tilewright build`.

use super::flags::Compilation;
use std::path::PathBuf;
use tilewright_driver::{self as driver, Error};
use tilewright_runtime::{print, write_whole};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// LLVM IR.
    Llvm,
    /// The target's assembly.
    Asm,
    /// MLIR with buffers, loops and the machine's own vectors.
    Mlir,
}

#[derive(clap::Args)]
pub struct Build {
    #[command(flatten)]
    compilation: Compilation,
    /// What to write.
    #[arg(long)]
    emit: Emit,
    /// Where to write it [default: standard output]
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
}

impl Build {
    pub fn execute(self) -> Result<(), Error> {
        let emit = match self.emit {
            Emit::Llvm => driver::Emit::Llvm,
            Emit::Asm => driver::Emit::Asm,
            Emit::Mlir => driver::Emit::Lowered,
        };
        let (program, options) = (self.compilation.program(), self.compilation.options());
        let code = super::progress::during(&options, |report| {
            driver::build(program, &options, emit, report)
        })?;
        match self.output.filter(|path| path.as_os_str() != "-") {
            Some(path) => write_whole(&path, &code)?,
            None => print::emit(code),
        }
        Ok(())
    }
}
