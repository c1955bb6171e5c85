//! What a run can do beside computing: find races, stop at a budget, and skip most iterations.

use std::rc::Rc;

use rustc_hash::FxHashMap;
use tilewright_ir::{Op, Value};

use crate::data::Data;
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::tracking::{Tracker, Workers};

/// How a run is watched. By default it is not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Watch {
    pub finds_races: bool,
    /// The work after which the run is given up: an op counts 32, and its work on one element 1.
    pub budget: Option<u64>,
    /// Runs only the first two and the last iteration of each loop. The results mean nothing then.
    pub samples: bool,
}

/// The budget that running one op takes.
pub(crate) const OP_COST: u64 = 32;

#[derive(Default)]
pub(crate) struct Watcher {
    pub tracker: Option<Tracker>,
    pub samples: bool,
    budget: Option<u64>,
    pub is_exhausted: bool,
    /// How many iterations of parallel loops ran, and how many those loops have.
    pub iterations: (u64, u64),
    /// The memrefs that each parallel op takes from outside.
    buffers: FxHashMap<Op, Rc<[Value]>>,
}

impl Watcher {
    pub fn new(watch: Watch) -> Self {
        let tracker = watch.finds_races.then(Tracker::default);
        Self { tracker, samples: watch.samples, budget: watch.budget, ..Self::default() }
    }

    pub fn spend(&mut self, work: u64) -> Result<()> {
        if let Some(left) = &mut self.budget {
            self.is_exhausted = *left < work;
            *left = left.checked_sub(work).ok_or_else(|| fault!("the run is over its budget"))?;
        }
        Ok(())
    }

    /// How many of `count` iterations run, and the number of each. Neighbours show an overlap of
    /// tiles, and the last one is the ragged one.
    pub fn chosen(&self, count: usize) -> (usize, impl Fn(i64) -> i64 + use<>) {
        let skips = self.samples && count > 3;
        (
            if skips { 3 } else { count },
            move |at| if skips && at == 2 { count as i64 - 1 } else { at },
        )
    }
}

impl Machine<'_> {
    /// The numbers of the iterations that run, of a loop that carries these values. An integer
    /// among them may be an index, which skipped iterations would get wrong.
    pub fn iterations(&self, count: usize, carried: &[Value]) -> impl Iterator<Item = i64> + use<> {
        let may_skip = !carried.iter().any(|&value| self.ir.ty(value).is_int_or_index());
        let (chosen, number) = self.watcher.chosen(count);
        (0..if may_skip { chosen } else { count } as i64)
            .map(move |at| if may_skip { number(at) } else { at })
    }

    /// Has the tracker watch a buffer, or a tensor that iterations share.
    pub fn watch(&self, data: &Data) {
        if let (Some(tracker), Data::Shaped(view)) = (&self.watcher.tracker, data) {
            tracker.watch(view);
        }
    }

    /// Opens a fork for `op`, and watches the buffers that its tasks can share.
    pub fn fork(&mut self, op: Op, workers: Workers) -> Option<(Tracker, usize)> {
        let (ir, tracker) = (self.ir, self.watcher.tracker.clone()?);
        let buffers = self.watcher.buffers.entry(op).or_insert_with(|| {
            ir.captured_values(op).into_iter().filter(|&value| ir.ty(value).is_memref()).collect()
        });
        buffers.clone().iter().for_each(|&buffer| self.watch(self.get(buffer)));
        let fork = tracker.fork(op, workers);
        Some((tracker, fork))
    }

    pub fn atomically<T>(&mut self, update: impl FnOnce(&mut Self) -> T) -> T {
        self.watcher.tracker.iter().for_each(|tracker| tracker.set_atomic(true));
        let result = update(self);
        self.watcher.tracker.iter().for_each(|tracker| tracker.set_atomic(false));
        result
    }

    /// Runs `action` with its accesses put down to `op`, or not tracked at all.
    pub fn on_behalf_of<T>(&mut self, op: Option<Op>, action: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.watcher.tracker.as_ref().map(|tracker| tracker.enter(op));
        let result = action(self);
        if let (Some(tracker), Some(outer)) = (&self.watcher.tracker, outer) {
            tracker.enter(outer);
        }
        result
    }
}
