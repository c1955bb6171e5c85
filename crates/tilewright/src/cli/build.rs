//! `tilewright build`.

use super::flags::Compilation;
use crate::compiler::build_listed;
use std::path::PathBuf;
use tilewright_driver::{self as driver, Error, Name};
use tilewright_runtime::{print, write_pieces, write_whole};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Emit {
    /// LLVM IR.
    Llvm,
    /// The target's assembly.
    Asm,
    /// Code for an NVIDIA GPU. It implies `--engine cuda`.
    Ptx,
    /// MLIR with buffers, loops and the machine's own vectors.
    Mlir,
    /// An object file, with a C header beside it.
    Obj,
    /// A shared library, with a C header beside it.
    Shared,
}

#[derive(clap::Args)]
pub struct Build {
    #[command(flatten)]
    compilation: Compilation,
    /// What to write.
    #[arg(long)]
    emit: Emit,
    /// Where to write it [default: standard output]
    #[arg(short, value_name = "OUT", required_if_eq_any = [("emit", "obj"), ("emit", "shared")])]
    output: Option<PathBuf>,
    /// What C calls the kernel [default: as its function, or for `main` as OUT]. With several
    /// functions in --entry, such as `encode,decode`, it is the start of their names.
    #[arg(long)]
    name: Option<String>,
    /// Writes the weights to this file, which the library maps, and not into the library.
    #[arg(long, value_name = "FILE")]
    weights: Option<PathBuf>,
}

impl Build {
    pub fn execute(self) -> Result<(), Error> {
        let emit = match self.emit {
            Emit::Llvm => driver::Emit::Llvm,
            Emit::Asm | Emit::Ptx => driver::Emit::Asm,
            Emit::Mlir => driver::Emit::Lowered,
            Emit::Obj | Emit::Shared => return self.write_library(),
        };
        if self.weights.is_some() {
            return Err(Error::new(
                "only `--emit obj` and `--emit shared` can have a file of weights",
            ));
        }
        let (program, mut options) =
            (self.compilation.program(), self.compilation.options_with_donations());
        if matches!(self.emit, Emit::Ptx) {
            options.engine = driver::Engine::Cuda;
        }
        let code = super::progress::during(&options, |report| {
            driver::build(program, &options, emit, report)
        })?;
        match self.output.filter(|path| path.as_os_str() != "-") {
            Some(path) => write_whole(&path, &code)?,
            None => print::emit(code),
        }
        Ok(())
    }

    fn write_library(&self) -> Result<(), Error> {
        let path = self.output.clone().unwrap_or_default();
        let header = path.with_extension("h");
        let is_file = path.metadata().ok().is_none_or(|found| found.is_file());
        let Some(file) = path.file_name().filter(|&file| is_file && file != "-" && header != path)
        else {
            return Err(Error::new(format!(
                "cannot write a library and its header to `{}`\nhelp: name a file such as kernel.o or libkernel.so",
                path.display()
            )));
        };
        let is_taken = |weights: &PathBuf| {
            [&path, &header]
                .iter()
                .any(|other| std::path::absolute(other).ok() == std::path::absolute(weights).ok())
        };
        if self.weights.as_ref().is_some_and(is_taken) {
            return Err(Error::new(
                "the weights need a file other than the library and its header",
            ));
        }
        let (program, options) =
            (self.compilation.program(), self.compilation.options_with_donations());
        let name = self.name.as_deref().map_or(Name::Default(&path), Name::Chosen);
        let mut library = super::progress::during(&options, |report| {
            build_listed(program, &options, name, self.weights.is_some(), report)
        })?;
        if matches!(self.emit, Emit::Shared) {
            let (soname, target) = (file.to_string_lossy(), options.target.as_deref());
            library.code = driver::link_shared(library.code, &soname, target)?;
        }
        if let Some((path, pieces)) = self.weights.as_ref().zip(library.weights) {
            write_pieces(path, &pieces)?;
        }
        write_whole(&path, &library.code)?;
        Ok(write_whole(&header, library.header.as_bytes())?)
    }
}
