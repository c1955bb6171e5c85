//! What remains slow, each with the cycles that the model says a fix would save.
//!
//! `compute` looks at arithmetic and threads, and `memory` at data. What lowering repairs by itself
//! is no finding, so both consult the lowered program.

mod compute;
mod memory;

use super::nest::Nest;
use super::sources::{Origins, place};
use tilewright_driver::{Machine, Replay, Stage};
use tilewright_ir::{Ir, Op};

/// A finding that would save less than this share of the program's cycles is left out.
const LEAST_SHARE: f64 = 0.05;
const MAX_FINDINGS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Copy,
    Allocation,
    Mask,
    Spill,
    WorkingSet,
    IdleThreads,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Scalar => "scalar op",
            Self::Copy => "copy in a loop",
            Self::Allocation => "allocation in a loop",
            Self::Mask => "mask in the hot loop",
            Self::Spill => "register spill",
            Self::WorkingSet => "working set beyond the cache",
            Self::IdleThreads => "idle threads",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub kind: Kind,
    /// `file:line:column` of the op that the user wrote.
    pub place: String,
    pub message: String,
    /// The step that would help.
    pub fix: String,
    cycles: f64,
}

impl Finding {
    fn new(
        kind: Kind,
        ir: &Ir,
        op: Op,
        cycles: f64,
        message: String,
        fix: impl Into<String>,
    ) -> Self {
        Self { kind, place: place(ir, ir.loc(op)), message, fix: fix.into(), cycles }
    }
}

struct Study<'a> {
    scheduled: Nest<'a>,
    lowered: Nest<'a>,
    origins: &'a Origins,
    machine: &'a Machine,
    /// What a finding must save. Looking into one may take a copy of the program.
    least: f64,
}

pub fn find(
    replay: &Replay,
    scheduled: &Stage,
    lowered: &Stage,
    origins: &Origins,
    machine: &Machine,
) -> Vec<Finding> {
    let [mut nest, lowered] = [scheduled, lowered].map(|stage| Nest::of(stage, machine));
    let leaves = nest.leaves(scheduled.module);
    // In a program of many ops, one that is as costly as any other still counts.
    let heaviest = leaves.iter().map(|leaf| leaf.1).fold(0.0, f64::max);
    let total: f64 = leaves.iter().map(|leaf| leaf.1).sum();
    let least = (LEAST_SHARE * total).min(heaviest / 2.0);
    let mut study = Study { scheduled: nest, lowered, origins, machine, least };
    let mut found = study.scalar_ops(&leaves);
    found.extend(study.masks().into_iter().chain(study.spills(&leaves)).chain(study.allocations()));
    found.extend(study.copies(replay, scheduled));
    for op in study.scheduled.top_level() {
        let leaves = study.scheduled.leaves(op);
        found.extend(study.idle_threads(&leaves).into_iter().chain(study.working_set(&leaves)));
    }
    found.retain(|finding| finding.cycles >= least && finding.cycles > 0.0);
    found.sort_by(|a, b| b.cycles.total_cmp(&a.cycles));
    let mut seen = std::collections::HashSet::new();
    found.retain(|finding| seen.insert((finding.kind.name(), finding.place.clone())));
    found.truncate(MAX_FINDINGS);
    found
}

/// Sizes as a step writes them.
fn list(sizes: &[i64]) -> String {
    format!("{sizes:?}")
}
