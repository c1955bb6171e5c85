//! The automatic scheduler: every decision about layouts, groups, algorithms and tiles.
//!
//! It works on the program itself. Each decision is a typed step that is applied at once, so the
//! next decision looks at real ops, and the [`Script`] is the printed list of what ran.
//!
//! 1. `program` takes the decisions about the whole function: algorithms and layouts.
//! 2. `cut` divides the structured ops into kernels, which are groups that share loops.
//! 3. `cpu` or `gpu` schedules the first kernel of each kind. Its steps are repeated on the others.
//!
//! Every number that could as well be another goes through [`Choices`], which the tuner varies.

mod choices;
mod cpu;
mod cut;
mod gather;
mod gpu;
mod kernel;
mod node;
mod program;
mod scope;
mod script;
mod step;

pub use choices::{Choices, Decision};
pub use program::{best_dot_kind, usual_layout, usual_winograd_tile};
pub use script::{FORMAT, Script};
pub use tilewright_machine::Machine;

use tilewright_extensions::open_sizes::LikelySizes;
use tilewright_ir::{Diagnostic, Op, Rewriter};
use tilewright_transforms::refusal::Safety;

/// What the code is to run on.
#[derive(Clone, Debug)]
pub enum Target {
    Cpu(Machine),
    Gpu,
}

/// Schedules `module`, which holds no script, and gives the script that does the same.
///
/// `likely_shapes` are those of the first arguments of `entry`, and bear on speed only.
/// An error is a bug of ours, and leaves the module partly scheduled.
pub fn schedule(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    target: &Target,
    likely_shapes: &[Vec<i64>],
    choices: &mut Choices,
) -> Result<Script, Diagnostic> {
    let program = program::decide(rw, module, target, choices);
    let kernels = kernels(rw, module, entry, target, likely_shapes, choices)?;
    Ok(Script { target: target.clone(), program, kernels })
}

/// The first half of [`schedule`]: the decisions that fix the form of the weights.
pub fn arrange_program(rw: &mut Rewriter, module: Op, target: &Target) {
    program::decide(rw, module, target, &mut Choices::default());
}

/// The second half, which may be for another CPU than the first.
pub fn schedule_kernels(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    target: &Target,
    likely_shapes: &[Vec<i64>],
) -> Result<(), Diagnostic> {
    kernels(rw, module, entry, target, likely_shapes, &mut Choices::default()).map(drop)
}

fn kernels(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    target: &Target,
    likely_shapes: &[Vec<i64>],
    choices: &mut Choices,
) -> Result<Vec<cut::Family>, Diagnostic> {
    let likely = &LikelySizes::of(rw, entry, likely_shapes);
    match target {
        Target::Cpu(machine) => {
            let strategy = cpu::Cpu::new(rw, entry, machine);
            cut::schedule_kernels(rw, module, &strategy, likely, choices)
        }
        Target::Gpu => cut::schedule_kernels(rw, module, &gpu::Gpu { entry }, likely, choices),
    }
}

/// The scheduler's steps are held to the same rules as a user's.
const SAFETY: Safety = Safety::Checked;
