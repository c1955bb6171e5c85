//! A kernel for other programs to link: an object file or a shared library, and its C header.

use crate::pipeline::Pipeline;
use crate::signature::dim_name;
use crate::{Error, Options, Signature, Text};
use std::path::Path;
use std::process::Command;
use tilewright_analysis::sizes::{Extent, SizeRule};
use tilewright_bufferize::ResultPlace;
use tilewright_codegen::library::{self, Interface, Parameter, is_identifier, unusable_because};
use tilewright_codegen::{Binding, SizeCheck};
use tilewright_ir::{Diagnostic, Loc};

/// A library does not run where it is built, so its schedule is for this many threads by default.
const ASSUMED_THREADS: usize = 8;

pub struct Library {
    /// An object file.
    pub code: Vec<u8>,
    pub header: String,
}

/// What C calls the kernel.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    Chosen(&'a str),
    /// As its function, or else as this file, where C cannot have the function's name.
    Default(&'a Path),
}

impl Name<'_> {
    pub fn interface(self, signature: &Signature) -> Result<Interface, Diagnostic> {
        let function = signature.name;
        let name = match self {
            Self::Chosen(name) => name.to_owned(),
            Self::Default(_) if unusable_because(function).is_none() => function.to_owned(),
            Self::Default(file) => {
                let stem = file.file_prefix().unwrap_or_default().to_string_lossy();
                let stem =
                    stem.strip_prefix("lib").filter(|rest| !rest.is_empty()).unwrap_or(&stem);
                let name = stem.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
                if unusable_because(&name).is_none() { name } else { format!("kernel_{name}") }
            }
        };
        if let Some(reason) = unusable_because(&name) {
            let message = format!("the name `{}` {reason}", name.escape_debug());
            return Err(Diagnostic::error(Loc::UNKNOWN, message).help("choose another with --name"));
        }
        let keeps_own = matches!(self, Self::Default(_)) && is_identifier(function);
        let parameter = |(&ty, &is_updated)| Parameter { ty, is_updated };
        Ok(Interface {
            mlir_name: if keeps_own { function.to_owned() } else { name.clone() },
            name,
            parameters: signature
                .parameters
                .iter()
                .zip(&signature.updated)
                .map(parameter)
                .collect(),
            results: signature.results.to_vec(),
            names: library::c_names(&signature.input_names, &signature.output_names),
        })
    }
}

fn size_check(rule: &SizeRule) -> SizeCheck {
    let (equals, wanted) = match rule.equals {
        Extent::Fixed(size) => (Ok(size), "{1}".to_owned()),
        Extent::Of(other) => {
            (Err((other.argument, other.dim)), format!("{}, which is {{1}}", dim_name(other)))
        }
    };
    let message =
        format!("{} is {{0}}, but this op needs it to equal {wanted}", dim_name(rule.size));
    SizeCheck { size: (rule.size.argument, rule.size.dim), equals, loc: rule.loc, message }
}

/// Compiles a program to an object file that needs neither LLVM nor Tilewright.
pub fn build_library(
    program: Text,
    options: &Options,
    name: Name,
    report: &mut dyn FnMut(&str),
) -> Result<Library, Error> {
    let threads = options.threads;
    let options = Options { threads: threads.or(Some(ASSUMED_THREADS)), ..options.clone() };
    Pipeline::run(&options, report, |pipeline| {
        let (module, entry, signature) = pipeline.scheduled(program)?;
        let interface = name.interface(&signature)?;
        if options.is_for_gpu() {
            return pipeline.for_gpu(module, entry, &signature).library(&interface);
        }
        let target = pipeline.target()?;
        let copied = signature.unprotected_tensors(&pipeline.ir, entry);
        let results = pipeline.lower(module, entry, &signature, &target)?.results;
        let binding = Binding {
            copied,
            filled: results
                .iter()
                .map(|place| matches!(place, ResultPlace::OutParameter(_)))
                .collect(),
            checks: signature.rules.iter().map(size_check).collect(),
        };
        let code = library::object(&pipeline.ir, entry, &interface, &binding, threads, &target)?;
        Ok(Library { code, header: interface.cpu_header(&target) })
    })
}

/// The C compiler that links for `target`: `$CC`, else Debian's name for a cross compiler, else `cc`.
pub(crate) fn linker(target: Option<&str>) -> Vec<String> {
    let chosen = std::env::var("CC").unwrap_or_default();
    if !chosen.trim().is_empty() {
        return chosen.split_whitespace().map(str::to_owned).collect();
    }
    let architecture = target.map(tilewright_machine::architecture_of);
    vec![match architecture.filter(|&name| ![std::env::consts::ARCH, "nvptx64"].contains(&name)) {
        Some(name) => format!("{name}-linux-gnu-gcc"),
        None => "cc".to_owned(),
    }]
}

/// The shared library, known as `soname`, that the system's C compiler makes of an object file.
pub fn link_shared(object: &[u8], soname: &str, target: Option<&str>) -> Result<Vec<u8>, Error> {
    let failed =
        |cause: std::io::Error| Error::new(format!("cannot link in a temporary folder: {cause}"));
    let folder = tempfile::tempdir().map_err(failed)?;
    let (input, output) = (folder.path().join("kernel.o"), folder.path().join("kernel.so"));
    std::fs::write(&input, object).map_err(failed)?;
    let words = linker(target);
    let help = "help: set CC to a C compiler for the target, or use --emit obj";
    let done = Command::new(&words[0])
        .args(&words[1..])
        // The pool's threads outlive a call, so their code must never be unloaded.
        .args([
            "-shared",
            "-Wl,-z,nodelete,-z,defs",
            "-Xlinker",
            &format!("-soname={soname}"),
            "-o",
        ])
        .args([&output, &input])
        .args(["-lm", "-ldl", "-pthread"])
        .output()
        .map_err(|cause| Error::new(format!("cannot run `{}`: {cause}\n{help}", words[0])))?;
    if !done.status.success() {
        let said = String::from_utf8_lossy(&done.stderr);
        return Err(Error::new(format!("`{}` cannot link the library:\n{said}{help}", words[0])));
    }
    std::fs::read(output).map_err(failed)
}
