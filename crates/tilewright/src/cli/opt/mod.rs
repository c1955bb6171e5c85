//! `tilewright opt`: reads a program, runs passes on it and prints it, like `mlir-opt`.

mod dumps;
mod expectations;
mod flags;
mod pipeline;

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

use tilewright_bytecode as bytecode;
use tilewright_driver::Input;
use tilewright_ir::{self as ir, Diagnostic, Ir, Loc, Op, Severity, Source, Sources};

use expectations::Report;
use flags::{Flags, Strictness};

pub fn main(arguments: Vec<OsString>) -> ExitCode {
    let arguments: Result<Vec<_>, _> = arguments.into_iter().map(OsString::into_string).collect();
    let arguments =
        arguments.map_err(|argument| format!("the argument {argument:?} is not valid UTF-8"));
    let flags = match arguments.and_then(|arguments| Flags::parse(&arguments)) {
        Ok(flags) => flags,
        Err(message) => {
            eprintln!("error: {message}");
            return ExitCode::from(2);
        }
    };
    if let Some(pass) = pipeline::first_left_to_run(&flags.stages) {
        super::report(&format!(
            "remark: '{pass}' and the other passes toward the LLVM dialect change no op, since `tilewright run` does that work"
        ));
    }
    let written = if flags.help {
        io::stdout().write_all(flags::help().as_bytes()).map(|()| true)
    } else {
        // The output may be a link to the input, which is then emptied before it is read.
        let is_at_risk = flags.output.as_deref().is_some_and(|to| to.is_symlink() && to.is_file());
        let input = Input::read(flags.input.as_deref().unwrap_or(Path::new("-")));
        match if is_at_risk { input.and_then(Input::in_memory) } else { input } {
            Ok(input) => write_output(&flags, |out| process(&flags, input, out)),
            Err(error) => {
                eprint!("{}", error.render(&Sources::default()));
                Ok(false)
            }
        }
    };
    match written {
        Ok(true) => return ExitCode::SUCCESS,
        // A reader such as `head` has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Ok(false) => {}
        Err(error) => eprintln!(
            "error: cannot write {}: {error}",
            flags.output.as_deref().unwrap_or(Path::new("the output")).display()
        ),
    }
    ExitCode::FAILURE
}

/// The passes that some flags of `opt` ask for, to run on IR that is in memory.
pub struct Passes(Flags);

impl Passes {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        Flags::parse(arguments).map(Self)
    }

    /// Warnings and remarks go to `messages`.
    pub fn run(
        &self,
        ir: &mut Ir,
        root: Op,
        messages: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        pipeline::run(&self.0, ir, root, messages)
    }
}

/// A device or a link is not replaced.
fn is_written_through(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|found| !found.is_file())
}

/// A file takes its place only if `write` succeeds, so it is written whole or not at all.
fn write_output(
    flags: &Flags,
    write: impl FnOnce(&mut dyn Write) -> io::Result<bool>,
) -> io::Result<bool> {
    let buffered = |out: &mut dyn Write| {
        let mut out = BufWriter::new(out);
        write(&mut out).and_then(|succeeded| out.flush().map(|()| succeeded))
    };
    let Some(path) = &flags.output else { return buffered(&mut io::stdout().lock()) };
    if is_written_through(path) {
        return buffered(&mut std::fs::File::create(path)?);
    }
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut draft =
        tempfile::Builder::new().make_in(folder, |draft| std::fs::File::create_new(draft))?;
    let succeeded = buffered(draft.as_file_mut())?;
    if succeeded {
        draft.persist(path)?;
    }
    Ok(succeeded)
}

/// The parts of `text` between the lines that hold `marker`.
fn parts(text: &str, marker: Option<&str>) -> Vec<Range<usize>> {
    let (mut parts, mut start) = (Vec::new(), 0);
    for (at, marker) in marker.into_iter().flat_map(|marker| text.match_indices(marker)) {
        // A longer row of dashes is a comment.
        if at >= start && !text[at + marker.len()..].starts_with('-') {
            parts.push(start..at);
            start = text[at..].find('\n').map_or(text.len(), |end| at + end);
        }
    }
    parts.push(start..text.len());
    parts
}

/// Whether every part succeeded.
fn process(flags: &Flags, input: Input, out: &mut dyn Write) -> io::Result<bool> {
    // What is no text is one part, and has no comments that expect anything.
    let (source, mut whole) = match input {
        Input::Text(source) if flags.sizes.is_empty() => (source, None),
        other => (Source::new(other.name(), ""), Some(other)),
    };
    let source = &Arc::new(source);
    let (mut succeeded, mut lines_before) = (true, (0, 0));
    for (number, part) in parts(&source.text, flags.split_marker.as_deref()).into_iter().enumerate()
    {
        let (mut ir, mut messages) = (Ir::new(), Vec::new());
        let parsed = match whole.take() {
            Some(whole) => whole.parse(&mut ir, &flags.parse, &flags.sizes),
            None => ir::parse_part(&mut ir, source, part.clone(), &flags.parse),
        };
        let module = parsed
            .and_then(|module| transform(flags, &mut ir, module, &mut messages))
            .map_err(|error| messages.push(error));
        if let Some(strictness) = flags.expectations {
            lines_before = (
                part.start,
                lines_before.1 + source.text[lines_before.0..part.start].matches('\n').count(),
            );
            succeeded &=
                meets_expectations(&ir, source, part, lines_before.1 + 1, &messages, strictness);
        } else {
            messages.iter().for_each(|message| eprint!("{}", message.render(&ir.sources)));
            succeeded &= module.is_ok();
        }
        if let Some(marker) = flags.split_marker.as_ref().filter(|_| number > 0) {
            writeln!(out, "{marker}")?;
        }
        if let Ok(module) = module {
            succeeded &= emit(flags, &ir, module, out)?;
        }
    }
    Ok(succeeded)
}

/// Whether the module can be written in the form that is asked for.
fn emit(flags: &Flags, ir: &Ir, module: Op, out: &mut dyn Write) -> io::Result<bool> {
    if !flags.emits_bytecode {
        ir::print_to(out, ir, module, &flags.print)?;
        out.write_all(if flags.print.local_scope { b"" } else { b"\n" })?;
        return Ok(true);
    }
    let version = flags.bytecode_version.unwrap_or(bytecode::NEWEST_VERSION);
    let options = bytecode::WriteOptions { version, for_newer_mlir: flags.print.newer_syntax };
    match bytecode::write(ir, module, &options) {
        Ok(written) => written.write_to(out).map(|()| true),
        Err(error) => {
            eprint!("{}", error.render(&ir.sources));
            Ok(false)
        }
    }
}

fn transform(
    flags: &Flags,
    ir: &mut Ir,
    module: Op,
    messages: &mut Vec<Diagnostic>,
) -> Result<Op, Diagnostic> {
    ir::verify(ir, module)?;
    // A file's `expected-*` lines are written for `mlir-opt`, which has no such warning.
    if flags.expectations.is_none() {
        messages.extend(ir::misspelt_attributes(ir, module));
    }
    pipeline::run(flags, ir, module, messages).map(|()| module)
}

fn meets_expectations(
    ir: &Ir,
    source: &Source,
    part: Range<usize>,
    first_line: usize,
    messages: &[Diagnostic],
    strictness: Strictness,
) -> bool {
    let report = |kind, loc: Loc, message: &String| {
        let line = ir
            .sources
            .line_and_column(loc)
            .filter(|place| place.0 == source.name)
            .map(|place| place.1);
        Report { kind, line, message: message.clone() }
    };
    let mut reports = Vec::new();
    for message in messages {
        let kind = match message.severity {
            Severity::Error => "error",
            Severity::Warning => "warning",
            Severity::Remark => "remark",
        };
        reports.push(report(kind, message.loc, &message.message));
        reports.extend(message.notes.iter().map(|(loc, note)| report("note", *loc, note)));
        reports.extend(message.help.iter().map(|help| report("note", message.loc, help)));
    }
    let mismatches = expectations::compare(&source.text[part], first_line, &reports, strictness);
    mismatches
        .iter()
        .for_each(|(line, message)| eprintln!("{}:{line}:1: error: {message}", source.name));
    mismatches.is_empty()
}
