//! Kernels for other programs to link: an object file or a shared library, and its C header.
//!
//! A function is arranged once, for the best CPU, which fixes the form of its weights. Only its
//! kernels are scheduled and lowered for each CPU, so all variants share one copy of the weights.

use crate::native::Convention;
use crate::pipeline::{Pipeline, find_entry};
use crate::signature::dim_name;
use crate::{Error, Options, Schedule, Signature, Text};
use std::path::Path;
use std::process::Command;
use tilewright_analysis::calls::reachable_functions;
use tilewright_analysis::memory;
use tilewright_analysis::sizes::{Extent, SizeRule};
use tilewright_bufferize::ResultPlace;
use tilewright_codegen::library::{
    Builder, Interface, Parameter, c_names, is_identifier, unusable_because,
};
use tilewright_codegen::{Binding, SizeCheck};
use tilewright_ir::dialects::func;
use tilewright_ir::{Bytes, Diagnostic, Ir, Loc, Op, Rewriter, Type};
use tilewright_machine::{Narrow, Target};

/// A library does not run where it is built, so its schedule is for this many threads by default.
const ASSUMED_THREADS: usize = 8;

pub struct Library {
    /// An object file.
    pub code: Vec<u8>,
    pub header: String,
    /// The contents of the file of weights, in pieces, if one was asked for.
    pub weights: Option<Vec<Bytes>>,
}

/// What goes into a library.
#[derive(Clone, Copy)]
pub struct Packaging<'a> {
    pub name: Name<'a>,
    /// The functions beside the options' entry.
    pub more_entries: &'a [String],
    pub has_weights_file: bool,
}

impl<'a> From<Name<'a>> for Packaging<'a> {
    fn from(name: Name<'a>) -> Self {
        Self { name, more_entries: &[], has_weights_file: false }
    }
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
        let parameter = |(&ty, &is_updated)| Parameter { ty, is_updated, becomes: None };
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
            names: c_names(&signature.input_names, &signature.output_names),
        })
    }
}

fn size_check(signature: &Signature, rule: &SizeRule) -> SizeCheck {
    let (equals, wanted) = match rule.equals {
        Extent::Fixed(size) => (Ok(size), "{1}".to_owned()),
        Extent::Of(other) => {
            (Err((other.argument, other.dim)), format!("{}, which is {{1}}", dim_name(other)))
        }
    };
    let message = format!(
        "{} is {{0}}, but this op needs it to equal {wanted}{}",
        dim_name(rule.size),
        signature.names_in(rule)
    );
    SizeCheck { size: (rule.size.argument, rule.size.dim), equals, loc: rule.loc, message }
}

/// Compiles a program to an object file that needs neither LLVM nor Tilewright.
pub fn build_library<'a>(
    program: Text,
    options: &Options,
    packaging: impl Into<Packaging<'a>>,
    report: &mut dyn FnMut(&str),
) -> Result<Library, Error> {
    let (threads, packaging) = (options.threads, packaging.into());
    let options = Options { threads: threads.or(Some(ASSUMED_THREADS)), ..options.clone() };
    Pipeline::run(&options, report, |pipeline| match options.is_for_gpu() {
        true => for_gpu(pipeline, program, packaging),
        false => for_cpus(pipeline, program, &options, packaging, threads),
    })
}

fn for_gpu(
    pipeline: &mut Pipeline,
    program: Text,
    packaging: Packaging,
) -> Result<Library, Diagnostic> {
    if packaging.has_weights_file || !packaging.more_entries.is_empty() {
        return Err(Diagnostic::error(
            Loc::UNKNOWN,
            "a library for a GPU has one function, and holds its weights",
        ));
    }
    let (module, entry, signature) = pipeline.scheduled(program)?;
    let interface = packaging.name.interface(&signature)?;
    pipeline.for_gpu(module, entry, &signature).library(&interface)
}

fn for_cpus(
    pipeline: &mut Pipeline,
    program: Text,
    options: &Options,
    packaging: Packaging,
    threads: Option<usize>,
) -> Result<Library, Diagnostic> {
    let (module, target) = (pipeline.load_program(program)?, pipeline.target()?);
    pipeline.script()?;
    let levels = match options.cpu {
        Some(_) => vec![target],
        None => target.levels(&narrow_elements(&pipeline.ir, module)),
    };
    let mut job =
        Job { builder: Builder::new(levels.clone())?, pipeline, options, module, levels: &levels };
    let more = packaging.more_entries.iter().map(|name| Some(name.as_str()));
    let entries: Vec<_> = [options.entry.as_deref()].into_iter().chain(more).collect();

    let (mut header, mut names) = (String::new(), Vec::new());
    for (number, &entry) in entries.iter().enumerate() {
        let for_the_next = (number + 1 < entries.len()).then(|| job.pipeline.ir.clone());
        let (entry, signature) = job.pipeline.open(module, entry)?;
        let mut interface = match (packaging.name, entries.len()) {
            (Name::Chosen(prefix), 2..) => {
                Name::Chosen(&format!("{prefix}_{}", signature.name)).interface(&signature)
            }
            (name, _) => name.interface(&signature),
        }?;
        if let Some(other) = names.iter().find(|other: &&String| clash(other, &interface.name)) {
            let message = format!("the C names of `{other}` and `{}` would clash", interface.name);
            return Err(Diagnostic::error(Loc::UNKNOWN, message)
                .help("list each function once, or rename one"));
        }
        job.add_function(entry, &signature, &mut interface)?;
        header += &interface.cpu_header(&levels, packaging.has_weights_file);
        names.push(interface.name);
        for_the_next.into_iter().for_each(|ir| job.pipeline.ir = ir);
    }
    // The builder then holds the only copy of the weights.
    job.pipeline.forget_program();
    let built = job.builder.finish(&job.pipeline.ir, threads, packaging.has_weights_file)?;
    Ok(Library { code: built.object, header, weights: built.weights })
}

/// Whether one of two functions has a name that the library defines for the other.
fn clash(a: &str, b: &str) -> bool {
    const ENDINGS: [&str; 5] = ["", "_error", "_set_threads", "_load_weights", "_results"];
    let extends = |long: &str, short: &str| {
        long.strip_prefix(short).is_some_and(|rest| ENDINGS.contains(&rest))
    };
    extends(a, b) || extends(b, a)
}

/// The result of fixed size for which the lowered `entry` returns the donated `argument` itself.
fn result_in(
    ir: &Ir,
    entry: Op,
    signature: &Signature,
    convention: &Convention,
    argument: usize,
) -> Option<usize> {
    let (body, ty) = (ir.body(entry), signature.parameters[argument]);
    let exit = ir
        .last_op(body)
        .filter(|&op| ir.is::<func::Return>(op) && signature.donated[argument] && ty.is_static())?;
    let is_it = |(place, &result): (&ResultPlace, &Type)| {
        let ResultPlace::Returned(at) = *place else { return false };
        result == ty && memory::root(ir, ir.operand(exit, at)) == ir.arguments(body)[argument]
    };
    convention.results.iter().zip(signature.results).position(is_it)
}

fn narrow_elements(ir: &Ir, module: Op) -> Vec<Narrow> {
    let kind = |ty: Type| match ty.element() {
        _ if !ty.is_shaped() => None,
        element if element.is_int() && (2..=16).contains(&element.bits()?) => Some(Narrow::Integer),
        element => (tilewright_codegen::element_of(element)? == tilewright_runtime::Element::BF16)
            .then_some(Narrow::Bf16),
    };
    let operands = ir.preorder(module).into_iter().flat_map(|op| ir.operands(op));
    operands.filter_map(|&operand| kind(ir.ty(operand))).collect()
}

struct Job<'j, 'a> {
    builder: Builder,
    pipeline: &'j mut Pipeline<'a>,
    options: &'j Options,
    module: Op,
    levels: &'j [Target],
}

impl Job<'_, '_> {
    fn add_function(
        &mut self,
        entry: Op,
        signature: &Signature,
        interface: &mut Interface,
    ) -> Result<(), Diagnostic> {
        self.pipeline.level = Some(self.levels[0].clone());
        self.pipeline.prepare(self.module, entry, &signature.rules)?;
        let is_automatic = self.arrange(entry, signature)?;
        let entry = find_entry(&self.pipeline.ir, self.module, Some(signature.name))?;
        self.pipeline.fold_weights(self.module, entry);

        let (arranged, mut alignments, mut notices) = (self.pipeline.ir.clone(), Vec::new(), None);
        for (number, level) in self.levels.iter().enumerate() {
            (self.pipeline.ir, self.pipeline.level) = (arranged.clone(), Some(level.clone()));
            let (entry, convention) = self.add_variant(is_automatic, signature, level)?;
            alignments.resize(convention.alignments.len(), 1);
            alignments
                .iter_mut()
                .zip(&convention.alignments)
                .for_each(|(most, &own)| *most = own.max(*most));
            for (position, parameter) in interface.parameters.iter_mut().enumerate() {
                let own = result_in(&self.pipeline.ir, entry, signature, &convention, position);
                parameter.becomes = own.filter(|_| number == 0 || parameter.becomes == own);
            }
            // The other variants would only say the same again.
            let count = *notices.get_or_insert(self.pipeline.notices.len());
            self.pipeline.notices.truncate(count);
            if number + 1 == self.levels.len() {
                let is_filled = |place: &ResultPlace| matches!(place, ResultPlace::OutParameter(_));
                let binding = Binding {
                    copied: convention.copied,
                    filled: convention.results.iter().map(is_filled).collect(),
                    checks: signature
                        .rules
                        .iter()
                        .map(|rule| size_check(signature, rule))
                        .collect(),
                    alignments: std::mem::take(&mut alignments),
                };
                self.builder.export(&self.pipeline.ir, entry, interface, &binding)?;
            }
        }
        Ok(())
    }

    /// Does what all variants have in common, and says whether their kernels are still to be scheduled.
    fn arrange(&mut self, entry: Op, signature: &Signature) -> Result<bool, Diagnostic> {
        let (pipeline, module) = (&mut *self.pipeline, self.module);
        let is_automatic = match self.options.schedule {
            Schedule::Default => !tilewright_schedule::has_script(&pipeline.ir, module),
            Schedule::Auto => true,
            Schedule::None | Schedule::Script(_) => false,
        };
        if !is_automatic {
            return pipeline.schedule(module, signature.name, None).map(|()| false);
        }
        pipeline.begin_scheduling(module);
        let automatic = pipeline.automatic(module, Some(signature.name))?;
        let (reached, rw) = (
            reachable_functions(&pipeline.ir, module, entry),
            &mut Rewriter::new(&mut pipeline.ir),
        );
        let is_unreached = |&op: &Op| rw.is::<func::Func>(op) && !reached.contains(&op);
        rw.children(module)
            .filter(is_unreached)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|op| rw.erase(op));
        pipeline.or_plain_loops(module, |pipeline, _| {
            automatic.arrange_program(&mut pipeline.ir);
            Ok(())
        })?;
        Ok(true)
    }

    fn add_variant(
        &mut self,
        is_automatic: bool,
        signature: &Signature,
        level: &Target,
    ) -> Result<(Op, Convention), Diagnostic> {
        let (pipeline, module) = (&mut *self.pipeline, self.module);
        if is_automatic {
            let automatic = pipeline.automatic(module, Some(signature.name))?;
            pipeline.or_plain_loops(module, |pipeline, _| {
                automatic.schedule_kernels(&mut pipeline.ir)
            })?;
        }
        let entry = pipeline.settle(module, signature)?;
        let copied = signature.unprotected_tensors(&pipeline.ir, entry);
        let results = pipeline.lower(module, entry, signature, level)?.results;
        self.builder.add_variant(&pipeline.ir, entry)?;
        Ok((entry, Convention::of(&pipeline.ir, entry, results, copied)))
    }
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
pub fn link_shared(object: Vec<u8>, soname: &str, target: Option<&str>) -> Result<Vec<u8>, Error> {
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
