//! The table of passes, which `opt` and `transform.apply_registered_pass` share.

mod bufferization;
mod functions;
mod left_to_run;
mod pipeline;
mod table;
mod tt;

pub use bufferization::read_options;
pub use pipeline::{PassOptions, Stage, parse_flag, parse_pipeline};

use tilewright_ir::{Diagnostic, Ir, Loc, Op, Rewriter, nearest_name};

pub type Outcome = Result<(), Diagnostic>;

pub struct Pass {
    /// As in `mlir-opt`.
    pub name: &'static str,
    pub summary: &'static str,
    /// The names of its options.
    pub options: &'static [&'static str],
    /// Rewrites what lies within the op.
    pub run: fn(&mut Rewriter, Op, &PassOptions) -> Outcome,
}

pub fn all() -> impl Iterator<Item = &'static Pass> {
    let rewrites = [table::PASSES, functions::PASSES, bufferization::PASSES, tt::PASSES];
    rewrites
        .into_iter()
        .flatten()
        .chain([&left_to_run::REQUEST_C_WRAPPERS])
        .chain(left_to_run::PASSES)
}

/// Whether `name` is one of the passes toward the LLVM dialect, which change no op.
pub fn is_left_to_run(name: &str) -> bool {
    left_to_run::PASSES.iter().any(|pass| pass.name == name)
}

/// The pass called `name`, if it takes all of `options`.
pub fn find(name: &str, options: &PassOptions) -> Result<&'static Pass, String> {
    let Some(pass) = all().find(|pass| pass.name == name) else {
        return Err(match nearest_name(name, all().map(|pass| pass.name)) {
            Some(nearest) => format!("unknown pass '{name}'; did you mean '{nearest}'?"),
            None => format!("unknown pass '{name}'; 'tilewright opt --help' lists the passes"),
        });
    };
    options.check_names(name, pass.options).map(|()| pass)
}

/// Runs one pass on `root`. `options` are written as on the command line: `a=1 b`.
pub fn run(rw: &mut Rewriter, root: Op, name: &str, options: &str) -> Outcome {
    let wrong_use = |message| Diagnostic::error(Loc::UNKNOWN, message);
    let options = options.parse().map_err(wrong_use)?;
    (find(name, &options).map_err(wrong_use)?.run)(rw, root, &options)
}

/// Calls `run_pass` for each pass of a pipeline, with the op that it is to run on.
pub fn run_pipeline(
    ir: &mut Ir,
    root: Op,
    stages: &[Stage],
    run_pass: &mut dyn FnMut(&mut Ir, Op, &str, &PassOptions) -> Outcome,
) -> Outcome {
    stages.iter().try_for_each(|stage| match stage {
        Stage::Pass { name, options } => run_pass(ir, root, name, options),
        Stage::Nested { op_name, stages } => {
            let is_anchor = |&op: &Op| {
                ir.name(op) == op_name
                    || (op_name == "any"
                        && ir.has_trait(op, tilewright_ir::Trait::IsolatedFromAbove))
            };
            let anchors: Vec<_> = ir.children(root).filter(is_anchor).collect();
            anchors.into_iter().try_for_each(|anchor| run_pipeline(ir, anchor, stages, run_pass))
        }
    })
}
