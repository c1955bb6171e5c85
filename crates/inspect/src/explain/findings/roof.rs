//! The finding of last resort: a kernel far below its roof, with what it spends its time on.

use super::{Finding, Kind, Study};
use crate::explain::bytes_text;
use crate::explain::cost::{self, Costs, Roof};
use crate::explain::nest::{BYTES_PER_CYCLE, Nest};
use tilewright_driver::{Options, Schedule};

/// A kernel that takes this many times the cycles of its roof needs a reason.
const SLOW: f64 = 3.0;
/// Below this many cycles, the call itself is what takes the time.
const LEAST_CYCLES: f64 = 1e4;
/// The automatic schedule is offered if it takes at most this share of the cycles.
const WORTHWHILE: f64 = 0.7;

impl Study<'_> {
    /// `None` if one of `found` already names the op that is most to blame.
    pub fn below_roof(&mut self, found: &[Finding]) -> Option<Finding> {
        let source = crate::explain::as_it_runs(&self.origins.start, self.replay, self.options);
        let entry = self.replay.entry(&source).ok()?;
        let roof = Roof::of(&mut Nest::of(&source, self.machine), entry, self.machine);
        let passes = cost::passes(&mut self.scheduled, self.machine);
        let moving: f64 = passes.iter().map(|pass| pass.1).sum();
        let cycles = self.costs.total().max(moving);
        if cycles < LEAST_CYCLES || cycles <= SLOW * roof.cycles() {
            return None;
        }
        let (ir, op, why) = if moving > self.costs.total() {
            let (ir, &(op, _)) =
                (self.scheduled.ir, passes.iter().max_by(|a, b| a.1.total_cmp(&b.1))?);
            let why = format!(
                "{} loop nests pass {} through memory, the most at `{}`",
                passes.len(),
                bytes_text(moving * BYTES_PER_CYCLE),
                self.origins.name(ir, op)
            );
            (ir, op, why)
        } else {
            let (ir, share) = (self.lowered.ir, self.costs.largest()?);
            let why = format!(
                "{:.0}% of the time goes into {}, the most at `{}`",
                100.0 * share.cycles / cycles,
                share.cause.description(),
                self.origins.name(ir, share.example)
            );
            (ir, share.example, why)
        };
        let limit = if roof.memory > roof.arithmetic { "memory" } else { "arithmetic" };
        let message = format!(
            "the kernel takes about {:.0} times as long as its {limit} needs. {why}.",
            cycles / roof.cycles().max(1.0)
        );
        let finding = Finding::new(Kind::BelowRoof, ir, op, cycles - roof.cycles(), message, "");
        let origin = self.origins.op(ir.loc(op));
        let explains = |other: &Finding| {
            other.kind != Kind::IdleThreads && self.origins.op(other.loc) == origin
        };
        (!found.iter().any(explains))
            .then(|| Finding { fix: self.fix_by_schedule(cycles), ..finding })
    }

    fn fix_by_schedule(&self, cycles: f64) -> String {
        match self.automatic_cycles().filter(|&automatic| automatic <= WORTHWHILE * cycles) {
            Some(automatic) => format!(
                "`--schedule auto` takes about {:.0}% of these cycles, and `tune --budget 0` prints its steps",
                (100.0 * automatic / cycles).max(1.0)
            ),
            None => "none is known: `--schedule auto` was tried too".to_owned(),
        }
    }

    fn automatic_cycles(&self) -> Option<f64> {
        let options = Options { schedule: Schedule::Auto, ..self.options.clone() };
        let replay = self.replay.with_options(&options);
        let scheduled = replay.run(&mut |_| (), &mut |_| ()).ok()?;
        let lowered = replay.lower(&scheduled, &options).ok()?;
        let scheduled = crate::explain::as_it_runs(&scheduled, &replay, &options);
        let passes = cost::passes(&mut Nest::of(&scheduled, self.machine), self.machine);
        let costs = Costs::of(&mut Nest::of(&lowered, self.machine), self.origins);
        Some(costs.total().max(passes.iter().map(|pass| pass.1).sum()))
    }
}
