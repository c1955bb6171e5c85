//! A GPU kernel for other programs to link. The system's C compiler builds the code that launches it.

use super::{Job, error};
use crate::Library;
use crate::library::linker;
use std::process::Command;
use tilewright_codegen::library::{Interface, cuda};
use tilewright_ir::Diagnostic;

impl Job<'_> {
    pub fn library(mut self, interface: &Interface) -> Result<Library, Diagnostic> {
        let (results, mut program) = (self.lower()?, self.emit()?);
        program.compile()?;
        let cuda::Sources { source, header, files } = cuda::sources(&program, interface, &results);

        let failed = |cause| error(format!("cannot compile in a temporary folder: {cause}"));
        let folder = tempfile::tempdir().map_err(failed)?;
        for (name, bytes) in files.into_iter().chain([("kernel.c".to_owned(), source.into_bytes())])
        {
            std::fs::write(folder.path().join(name), bytes).map_err(failed)?;
        }
        let (words, help) =
            (linker(self.options.target.as_deref()), "set CC to a C compiler for the GPU's host");
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .args(["-c", "-O1", "-fPIC", "-Xassembler"])
            .arg(format!("-I{}", folder.path().display()));
        let done = command
            .arg(folder.path().join("kernel.c"))
            .arg("-o")
            .arg(folder.path().join("kernel.o"))
            .output();
        let done =
            done.map_err(|cause| error(format!("cannot run `{}`: {cause}", words[0])).help(help))?;
        if !done.status.success() {
            let said = String::from_utf8_lossy(&done.stderr);
            return Err(
                error(format!("`{}` cannot compile the library:\n{said}", words[0])).help(help)
            );
        }
        Ok(Library {
            weights: None,
            code: std::fs::read(folder.path().join("kernel.o")).map_err(failed)?,
            header,
        })
    }
}
