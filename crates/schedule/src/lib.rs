//! The interpreter of transform scripts.
//!
//! It owns what the transform dialect adds to the rewrites of `tilewright_transforms`: handles and
//! their lifetime, the two kinds of failure, control flow and rollback. Each op of the dialect is
//! a row in `steps`, which reads the op's fields and calls one of those rewrites.

#[macro_use]
mod steps;

mod failure;
mod handles;
mod interpreter;
mod observer;
mod script;

pub use handles::Entity;
use interpreter::Interpreter;
pub use observer::{Observer, Step};
pub use script::{erase_scripts, has_script};
use tilewright_ir::{Diagnostic, Ir, Op};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The named sequence to start from, in place of `@__transform_main`.
    pub entry_point: Option<String>,
    /// What its arguments after the payload's root stand for.
    pub trailing_arguments: Vec<Vec<Entity>>,
    /// Applies even the steps that are known to change results.
    pub unchecked: bool,
    /// Lets a step that cuts a sum of 16-bit floats into parts widen it first, so that the parts
    /// are not rounded. MLIR does not, and so neither does `opt`.
    pub keeps_sums_wide: bool,
}

/// Runs the script in `payload`, or else the one in `libraries`, on `payload`.
///
/// Warnings and remarks go to `messages`. After an error the payload may be partly transformed.
pub fn apply(
    ir: &mut Ir,
    payload: Op,
    libraries: &[Op],
    options: &Options,
    messages: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    apply_observed(ir, payload, libraries, options, messages, &mut |_| ())
}

/// As [`apply`], and tells `observer` of each step.
pub fn apply_observed(
    ir: &mut Ir,
    payload: Op,
    libraries: &[Op],
    options: &Options,
    messages: &mut Vec<Diagnostic>,
    observer: Observer,
) -> Result<(), Diagnostic> {
    let entry = script::find_entry(ir, payload, libraries, options.entry_point.as_deref())?;
    run(ir, payload, entry, libraries, options, messages, observer)
}

/// As [`apply_observed`], where `entry` is the sequence to start from.
pub fn run(
    ir: &mut Ir,
    payload: Op,
    entry: Op,
    libraries: &[Op],
    options: &Options,
    messages: &mut Vec<Diagnostic>,
    observer: Observer,
) -> Result<(), Diagnostic> {
    script::check_format(ir, entry)?;
    let mut interpreter = Interpreter::new(ir, payload, libraries, options, observer);
    let outcome = interpreter.run_script(entry, &options.trailing_arguments);
    messages.append(&mut interpreter.messages);
    ir.step = None;
    outcome.map_err(|failure| *failure.diagnostic)?;
    tilewright_ir::verify(ir, payload)
        .map_err(|error| error.note(ir.loc(entry), "the program is invalid after this script"))
}
