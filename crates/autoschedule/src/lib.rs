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
    let likely = &LikelySizes::of(rw, entry, likely_shapes);
    let kernels = match target {
        Target::Cpu(machine) => {
            let strategy = cpu::Cpu::new(rw, entry, machine);
            cut::schedule_kernels(rw, module, &strategy, likely, choices)?
        }
        Target::Gpu => cut::schedule_kernels(rw, module, &gpu::Gpu { entry }, likely, choices)?,
    };
    Ok(Script { target: target.clone(), program, kernels })
}

/// The scheduler's steps are held to the same rules as a user's.
const SAFETY: Safety = Safety::Checked;
