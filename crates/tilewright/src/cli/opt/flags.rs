//! The command line of `opt`, in `mlir-opt`'s spelling: one dash or two, and passes as flags in the
//! order that they run. That is why it is not declared to `clap` like the other commands.

use std::fmt::Write;
use std::path::PathBuf;

use super::dumps::Dumps;
use super::pipeline::{self, SCRIPT_PASSES};
use tilewright_bytecode::NEWEST_VERSION;
use tilewright_driver::FixedSize;
use tilewright_ir::{ParseOptions, PrintOptions, nearest_name};
use tilewright_passes::{self as passes, Stage, parse_flag, parse_pipeline};

#[derive(Default)]
pub struct Flags {
    /// `None` is standard input.
    pub input: Option<PathBuf>,
    /// `None` is standard output.
    pub output: Option<PathBuf>,
    pub split_marker: Option<String>,
    pub expectations: Option<Strictness>,
    pub parse: ParseOptions,
    pub sizes: Vec<FixedSize>,
    pub print: PrintOptions,
    pub emits_bytecode: bool,
    pub bytecode_version: Option<u64>,
    pub stages: Vec<Stage>,
    pub skip_verification: bool,
    pub dumps: Dumps,
    pub unchecked: bool,
    pub help: bool,
}

/// Whether `--verify-diagnostics` objects to a diagnostic that no comment announces.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    All,
    OnlyExpected,
}

enum Takes {
    Switch(fn(&mut Flags, bool)),
    /// A value after `=`, or else the empty string.
    MaybeValue(fn(&mut Flags, &str) -> Result<(), String>),
    /// A value after `=`, or else the next argument.
    Value(fn(&mut Flags, &str) -> Result<(), String>),
}

use Takes::{MaybeValue, Switch, Value};

#[rustfmt::skip]
const FLAGS: &[(&str, &str, Takes)] = &[
    ("o", "Write to this file instead of standard output", Value(set_output)),
    ("emit-bytecode", "Write MLIR's bytecode instead of text", Switch(|f, on| f.emits_bytecode = on)),
    ("emit-bytecode-version", "Write this version of the bytecode, from 0 to 6", Value(set_bytecode_version)),
    ("emit-newer-mlir", "Write the syntax and the ops of MLIR after 22", Switch(|f, on| f.print.newer_syntax = on)),
    ("size", "Fix an open size of an ONNX model: NAME=SIZE", Value(|f, size| size.parse().map(|size| f.sizes.push(size)))),
    ("split-input-file", "Treat the parts between `// -----` lines as separate files", MaybeValue(set_marker)),
    ("verify-diagnostics", "Compare diagnostics with the `expected-error` comments", MaybeValue(set_strictness)),
    ("allow-unregistered-dialect", "Accept the ops, types and attributes of other dialects", Switch(|f, on| f.parse.allow_unregistered = on)),
    ("mlir-print-op-generic", "Print every op in the generic form", Switch(|f, on| f.print.generic = on)),
    ("mlir-print-local-scope", "Print maps and locations in place, without aliases", Switch(|f, on| f.print.local_scope = on)),
    ("mlir-print-debuginfo", "Print locations", Switch(|f, on| f.print.locations = on)),
    ("mlir-use-nameloc-as-prefix", "Name each value by its location, if that is a name", Switch(|f, on| f.print.names_from_locations = on)),
    ("mlir-elide-elementsattrs-if-larger", "Leave out constants of more elements than this", Value(set_elision)),
    ("mlir-print-ir-after-all", "Print the program to standard error after each pass", Switch(|f, on| f.dumps.after.all = on)),
    ("mlir-print-ir-before-all", "Print it before each pass", Switch(|f, on| f.dumps.before.all = on)),
    ("mlir-print-ir-after", "Print it after the passes of these names", Value(|f, names| f.dumps.after.add(names))),
    ("mlir-print-ir-before", "Print it before the passes of these names", Value(|f, names| f.dumps.before.add(names))),
    ("mlir-print-ir-after-change", "Print it after a pass only if that changed it", Switch(|f, on| f.dumps.only_changes = on)),
    ("mlir-print-ir-after-failure", "Print it after a pass only if that failed", Switch(|f, on| f.dumps.only_failures = on)),
    ("mlir-print-ir-module-scope", "Print the whole module, also around a pass on one function", Switch(|f, on| f.dumps.whole_module = on)),
    ("mlir-timing", "Print the time that each pass took", Switch(|f, on| f.dumps.times = on)),
    ("mlir-disable-threading", "No effect: passes run on one thread", Switch(|_, _| ())),
    ("verify-each", "Verify the program after each pass (on by default)", Switch(|f, on| f.skip_verification = !on)),
    ("pass-pipeline", "Run `builtin.module(pass, func.func(pass{option=value}))`", Value(add_pipeline)),
    ("unchecked", "Apply schedule steps even where they change results", Switch(|f, on| f.unchecked = on)),
    ("help", "Print this list", Switch(|f, on| f.help = on)),
];

fn set_output(flags: &mut Flags, path: &str) -> Result<(), String> {
    flags.output = (path != "-").then(|| path.into());
    Ok(())
}

fn set_bytecode_version(flags: &mut Flags, text: &str) -> Result<(), String> {
    let version = text.parse().ok().filter(|&version| version <= NEWEST_VERSION);
    let refusal =
        || format!("the versions of the bytecode are 0 to {NEWEST_VERSION}, not '{text}'");
    flags.bytecode_version = Some(version.ok_or_else(refusal)?);
    Ok(())
}

fn set_marker(flags: &mut Flags, marker: &str) -> Result<(), String> {
    flags.split_marker = Some(if marker.is_empty() { "// -----" } else { marker }.to_string());
    Ok(())
}

fn set_strictness(flags: &mut Flags, level: &str) -> Result<(), String> {
    flags.expectations = Some(match level {
        "" | "all" => Strictness::All,
        "only-expected" => Strictness::OnlyExpected,
        _ => {
            return Err(format!(
                "--verify-diagnostics takes 'all' or 'only-expected', not '{level}'"
            ));
        }
    });
    Ok(())
}

fn set_elision(flags: &mut Flags, count: &str) -> Result<(), String> {
    let count =
        count.parse().map_err(|_| format!("expected a number of elements, not '{count}'"))?;
    flags.print.elide_constants_above = Some(count);
    Ok(())
}

fn add_pipeline(flags: &mut Flags, text: &str) -> Result<(), String> {
    match &mut parse_pipeline(text)?[..] {
        [Stage::Nested { op_name, stages }] if op_name == "builtin.module" || op_name == "any" => {
            flags.stages.append(stages);
            Ok(())
        }
        _ => Err(format!("a pipeline starts at the top-level op: write 'builtin.module({text})'")),
    }
}

impl Flags {
    pub fn parse(arguments: &[String]) -> Result<Self, String> {
        let (mut flags, mut inputs) = (Self::default(), Vec::new());
        let mut arguments = arguments.iter().map(String::as_str);
        while let Some(argument) = arguments.next() {
            if argument == "--" {
                inputs.extend(arguments.by_ref());
                break;
            }
            let flag = argument.strip_prefix("--").or(argument.strip_prefix('-'));
            let Some(flag) = flag.filter(|flag| !flag.is_empty()) else {
                inputs.push(argument);
                continue;
            };
            let (name, value) =
                flag.split_once('=').map_or((flag, None), |(name, value)| (name, Some(value)));
            let name = match name {
                "h" => "help",
                "p" => "pass-pipeline",
                _ => name,
            };
            let given = value.unwrap_or("");
            match FLAGS.iter().find(|flag| flag.0 == name).map(|flag| &flag.2) {
                Some(Switch(set)) => set(&mut flags, parse_flag(name, given)?),
                Some(MaybeValue(set)) => set(&mut flags, given)?,
                Some(Value(set)) => {
                    let value = value.or_else(|| arguments.next());
                    set(&mut flags, value.ok_or_else(|| format!("'{argument}' needs a value"))?)?;
                }
                None if all_passes().any(|(pass, _)| pass == name) => {
                    flags
                        .stages
                        .push(Stage::Pass { name: name.to_string(), options: given.parse()? });
                }
                None => return Err(unknown_flag(name)),
            }
        }
        match inputs[..] {
            [] | ["-"] => {}
            [path] => flags.input = Some(path.into()),
            _ => return Err(format!("expected one input file, but got {}", inputs.join(" and "))),
        }
        if flags.bytecode_version.is_some() && !flags.emits_bytecode {
            return Err("'--emit-bytecode-version' needs '--emit-bytecode'".to_string());
        }
        if flags.emits_bytecode && flags.split_marker.is_some() {
            return Err(
                "bytecode holds one program, so it cannot follow '--split-input-file'".to_string()
            );
        }
        pipeline::check(&flags.stages)?;
        Ok(flags)
    }
}

pub fn all_passes() -> impl Iterator<Item = (&'static str, &'static str)> {
    let scripts = SCRIPT_PASSES.iter().map(|pass| (pass.name, pass.summary));
    scripts.chain(passes::all().map(|pass| (pass.name, pass.summary)))
}

fn unknown_flag(name: &str) -> String {
    let known = FLAGS.iter().map(|flag| flag.0).chain(all_passes().map(|pass| pass.0));
    match nearest_name(name, known) {
        Some(nearest) => format!("unknown flag '--{name}'; did you mean '--{nearest}'?"),
        None => {
            format!("unknown flag '--{name}'; 'tilewright opt --help' lists the flags and passes")
        }
    }
}

pub fn help() -> String {
    let mut text = "Reads, transforms and prints a program, like mlir-opt.\n\n\
                    Usage: tilewright opt [FLAGS] [PASSES] [FILE]\n"
        .to_string();
    let flags: Vec<_> = FLAGS.iter().map(|flag| (flag.0, flag.1)).collect();
    for (title, rows) in
        [("Flags", flags), ("Passes, run in the order given", all_passes().collect())]
    {
        let _ = writeln!(text, "\n{title}:");
        for (name, summary) in rows {
            let dashes = if name.len() == 1 { "-" } else { "--" };
            let _ = writeln!(text, "  {:<42} {summary}", format!("{dashes}{name}"));
        }
    }
    text
}
