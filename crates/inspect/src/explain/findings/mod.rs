//! What remains slow, each with the cycles that the model says a fix would save.
//!
//! `scalar`, `dots` and `compute` look at arithmetic and threads, and `memory` at data. What lowering
//! repairs by itself is no finding, so they consult the lowered program. `roof` speaks where a slow
//! kernel has earned nothing else.

mod compute;
mod dots;
mod memory;
mod roof;
mod scalar;

use super::cost::Costs;
use super::nest::Nest;
use super::sources::{Origins, place};
use tilewright_driver::{Machine, Options, Replay, Stage};
use tilewright_ir::{Ir, Loc, Op};

/// A finding that would save less than this share of the program's cycles is left out.
const LEAST_SHARE: f64 = 0.05;
const MAX_FINDINGS: usize = 20;
/// To try a fix lowers the whole program again.
const MAX_TRIALS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Scalar,
    Copy,
    Allocation,
    Mask,
    Spill,
    WorkingSet,
    IdleThreads,
    Dot,
    BelowRoof,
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
            Self::Dot => "no dot product",
            Self::BelowRoof => "far below the roofline",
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
    loc: Loc,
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
        Self {
            kind,
            place: place(ir, ir.loc(op)),
            message,
            fix: fix.into(),
            cycles,
            loc: ir.loc(op),
        }
    }
}

struct Study<'a> {
    replay: &'a Replay,
    options: &'a Options,
    /// What `scheduled` describes.
    stage: &'a Stage,
    scheduled: Nest<'a>,
    lowered: Nest<'a>,
    origins: &'a Origins,
    machine: &'a Machine,
    /// What a finding must save. Looking into one may take a copy of the program.
    least: f64,
    costs: Costs,
    trials_left: usize,
}

pub fn find(
    replay: &Replay,
    options: &Options,
    scheduled: &Stage,
    lowered: &Stage,
    origins: &Origins,
    machine: &Machine,
) -> Vec<Finding> {
    let [mut nest, mut lowered] = [scheduled, lowered].map(|stage| Nest::of(stage, machine));
    let leaves = nest.leaves(scheduled.module);
    // In a program of many ops, one that is as costly as any other still counts.
    let heaviest = leaves.iter().map(|leaf| leaf.1).fold(0.0, f64::max);
    let total: f64 = leaves.iter().map(|leaf| leaf.1).sum();
    let least = (LEAST_SHARE * total).min(heaviest / 2.0);
    let costs = Costs::of(&mut lowered, origins);
    let mut study = Study {
        replay,
        options,
        stage: scheduled,
        scheduled: nest,
        lowered,
        origins,
        machine,
        least,
        costs,
        trials_left: MAX_TRIALS,
    };
    let mut found = study.scalar_ops(&leaves);
    found.extend(study.masks().into_iter().chain(study.spills(&leaves)).chain(study.allocations()));
    found.extend(study.copies(replay, scheduled).into_iter().chain(study.missed_dots(&leaves)));
    for op in study.scheduled.top_level() {
        let leaves = study.scheduled.leaves(op);
        found.extend(study.idle_threads(&leaves).into_iter().chain(study.working_set(&leaves)));
    }
    found.retain(|finding| finding.cycles >= least && finding.cycles > 0.0);
    found.extend(study.below_roof(&found));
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
