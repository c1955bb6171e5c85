//! Alias sets, and whether joining two would let a write spoil a later read.
//!
//! Each read has a span, from the definition that it must see to the last time it happens. Only
//! a write within that span can conflict with it, so both are kept in order of position, and
//! joining two sets costs in proportion to the smaller.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tilewright_ir::{Op, Use, Value, ValueDef};

use super::facts::{Facts, Span};
use crate::interface::{Contents, Repetition};
use crate::ops::{repetition, rule_of};
use crate::report::Reason;

struct Read {
    at: Use,
    /// The op at which the contents are last needed. It differs from `at.op` if they escape.
    until: Op,
    definition: Value,
    /// The outermost op that repeats the read without repeating the definition.
    repeated_by: Option<Op>,
    /// The read is in another block of the definition's region, so positions say nothing.
    across_blocks: bool,
    span: Span,
}

#[derive(Default)]
struct Set {
    /// The number of bits in the length of the span, its start, and the read's number.
    reads: BTreeSet<(u32, usize, usize)>,
    /// The writes in place, by the position of their op and their operand.
    writes: BTreeMap<(usize, usize), Use>,
    read_only: Option<Value>,
}

impl Set {
    fn size(&self) -> usize {
        self.reads.len() + self.writes.len()
    }
}

pub(super) struct AliasSets<'a> {
    facts: &'a Facts<'a>,
    reads: Vec<Read>,
    numbers: FxHashMap<Value, usize>,
    /// A union-find forest over `sets`, kept shallow by hanging the smaller under the larger.
    parents: Vec<usize>,
    members: Vec<usize>,
    sets: Vec<Set>,
}

impl Read {
    fn of(facts: &Facts, at: Use) -> Self {
        let ir = facts.ir;
        let definition = facts.origin(facts.operand(at));
        let until = if facts.access(at).escapes { facts.last_buffer_user(at.op) } else { at.op };
        let home = ir.defining_block(definition);
        let owner = home.and_then(|block| ir.block_owner(block));
        let around: Vec<Op> = facts.ancestors(until).take_while(|&op| Some(op) != owner).collect();
        let across_blocks = around.last().is_some_and(|&op| ir.parent_block(op) != home);
        let repeats = |&op: &Op| repetition(ir, op) != Repetition::Once;
        let repeated_by = match across_blocks {
            true => owner,
            false => around.iter().skip(1).copied().rfind(repeats),
        };
        let first = ir.defining_op(definition).filter(|_| !across_blocks).or(owner);
        let start = first.map_or(0, |op| facts.span(op).start);
        let span = Span { start, end: facts.span(repeated_by.unwrap_or(until)).end.max(start) };
        Self { at, until, definition, repeated_by, across_blocks, span }
    }

    /// Whether `write`, to the same buffer, may change what this read sees.
    fn is_spoiled_by(&self, facts: &Facts, write: Use) -> bool {
        let written = facts.span(write.op);
        let repeated = self.repeated_by.is_some_and(|op| facts.span(op).contains(written));
        let harmless_order = !repeated
            && (facts.span(self.until).is_before(written)
                || self.at == write
                || are_exclusive(facts, self.until, write.op)
                || self.runs_in_step(facts, write)
                || self.skips_what_is_written(facts, write));
        !harmless_order
            && !self.is_put_back_by(facts, write)
            && self.follows_definition(facts, write)
    }

    fn runs_in_step(&self, facts: &Facts, write: Use) -> bool {
        let place = |at| facts.places.of(facts.operand(at));
        self.at.op == write.op
            && place(self.at) == place(write)
            && rule_of(facts.ir, write.op, facts.options)
                .is_some_and(|rule| (rule.in_step)(facts.ir, self.at, write))
    }

    /// An insertion does not read the part of its destination that it replaces.
    fn skips_what_is_written(&self, facts: &Facts, write: Use) -> bool {
        let (ir, destination) = (facts.ir, facts.operand(self.at));
        let replaces = |at: Use| facts.places.is_replaced_by(facts, facts.operand(write), at);
        if facts.access(self.at).insertion.is_some() && facts.is_deferred(self.at.op) {
            let mut together = ir.uses(destination).filter(|at| facts.is_deferred(at.op));
            return together.any(|at| at == write || replaces(at));
        }
        replaces(self.at)
    }

    /// Inserting a value where it already lies changes nothing.
    fn is_put_back_by(&self, facts: &Facts, write: Use) -> bool {
        facts.access(write).insertion.as_ref().is_some_and(|insertion| {
            let source = facts.ir.operand(write.op, insertion.source);
            source == facts.operand(self.at) && facts.places.is_replaced_by(facts, source, write)
        })
    }

    fn follows_definition(&self, facts: &Facts, write: Use) -> bool {
        let ir = facts.ir;
        let home = ir.defining_block(self.definition);
        if home.and_then(|block| ir.ancestor_in(write.op, block)).is_none() {
            return self.across_blocks;
        }
        let ValueDef::Result(definer, _) = ir.def(self.definition) else { return true };
        if definer == write.op {
            return !matches!(facts.access(write).aliases[..], [(own, _)] if own == self.definition);
        }
        facts.span(definer).is_before(facts.span(write.op))
    }
}

/// Whether the ops are in different regions of an op that runs only one.
fn are_exclusive(facts: &Facts, a: Op, b: Op) -> bool {
    let ir = facts.ir;
    let region = |op: Op| ir.parent_region(ir.parent_block(op)?);
    let holds_both = |op: &Op| facts.span(*op).contains(facts.span(b));
    facts.ancestors(a).find(holds_both).is_some_and(|common| {
        let child = |op| facts.ancestors(op).find(|&op| ir.parent_op(op) == Some(common));
        repetition(ir, common) == Repetition::Once
            && child(a).zip(child(b)).is_some_and(|(a, b)| region(a) != region(b))
    })
}

impl<'a> AliasSets<'a> {
    /// Every value alone in its set.
    pub fn new(facts: &'a Facts<'a>) -> Self {
        let (mut numbers, mut sets, mut reads) = (FxHashMap::default(), Vec::new(), Vec::new());
        let operands = facts.uses.iter().map(|&at| facts.operand(at));
        for value in facts.values.iter().copied().chain(operands) {
            numbers.entry(value).or_insert_with(|| {
                let read_only = (facts.contents(value) == Contents::ReadOnly).then_some(value);
                sets.push(Set { read_only, ..Set::default() });
                sets.len() - 1
            });
        }
        for &at in facts.uses.iter().filter(|&&at| facts.needs_contents(at)) {
            let read = Read::of(facts, at);
            let class = usize::BITS - (read.span.end - read.span.start).leading_zeros();
            sets[numbers[&facts.operand(at)]].reads.insert((class, read.span.start, reads.len()));
            reads.push(read);
        }
        let count = sets.len();
        Self { facts, reads, numbers, parents: (0..count).collect(), members: vec![1; count], sets }
    }

    pub fn find(&self, value: Value) -> usize {
        let mut set = self.numbers[&value];
        while self.parents[set] != set {
            set = self.parents[set];
        }
        set
    }

    pub fn is_read_only(&self, value: Value) -> bool {
        self.sets[self.find(value)].read_only.is_some()
    }

    pub fn is_written(&self, value: Value) -> bool {
        !self.sets[self.find(value)].writes.is_empty()
    }

    /// The sets that using `at` in place would join.
    fn joined_by(&self, at: Use) -> Vec<usize> {
        let aliases = self.facts.access(at).aliases.iter().map(|alias| alias.0);
        let mut sets: Vec<usize> =
            aliases.chain([self.facts.operand(at)]).map(|value| self.find(value)).collect();
        sets.sort_unstable();
        sets.dedup();
        sets
    }

    /// Records that `at` is used in place.
    pub fn join(&mut self, at: Use) {
        let joined = self.joined_by(at);
        let weight = |&set: &usize| self.sets[set].size() + self.members[set];
        let Some(largest) = joined.iter().copied().max_by_key(weight) else { return };
        for set in joined.into_iter().filter(|&set| set != largest) {
            let Set { reads, writes, read_only } = std::mem::take(&mut self.sets[set]);
            self.parents[set] = largest;
            self.members[largest] += self.members[set];
            let into = &mut self.sets[largest];
            into.reads.extend(reads);
            into.writes.extend(writes);
            into.read_only = into.read_only.or(read_only);
        }
        if self.facts.access(at).writes {
            self.sets[largest].writes.insert((self.facts.span(at.op).start, at.operand), at);
        }
    }

    /// Why `at` cannot be used in place, if it cannot.
    pub fn obstacle(&self, at: Use) -> Option<Reason> {
        let mut sets: Vec<&Set> = self.joined_by(at).into_iter().map(|at| &self.sets[at]).collect();
        sets.sort_by_key(|set| set.size());
        let own_write = self.facts.access(at).writes.then_some(at);
        let some_write = || sets.iter().find_map(|set| set.writes.values().next().copied());
        let write = own_write.or_else(some_write)?;
        if let Some(value) = sets.iter().find_map(|set| set.read_only) {
            return Some(Reason::ReadOnly { write: write.op, value });
        }
        if let Some(write) = own_write {
            if sets.iter().any(|set| !set.reads.is_empty()) && self.races(write) {
                return Some(Reason::Race { write: write.op });
            }
            if let Some(reason) = sets.iter().find_map(|set| self.write_against(write, set)) {
                return Some(reason);
            }
        }
        let mut pairs =
            (0..sets.len()).flat_map(|large| (0..large).map(move |small| (small, large)));
        pairs.find_map(|(small, large)| {
            let (small, large) = (sets[small], sets[large]);
            let mut reads = small.reads.iter().map(|entry| &self.reads[entry.2]);
            let spoiled = reads.find_map(|read| self.read_against(read, large));
            spoiled.or_else(|| small.writes.values().find_map(|&at| self.write_against(at, large)))
        })
    }

    /// Whether all iterations of a parallel loop would write one buffer from outside it.
    fn races(&self, write: Use) -> bool {
        let (facts, ir) = (self.facts, self.facts.ir);
        let home = ir.defining_block(facts.origin(facts.operand(write)));
        facts.options.check_parallel_regions
            && facts.parallel_loop(ir.parent_op(write.op))
                != facts.parallel_loop(home.and_then(|block| ir.block_owner(block)))
    }

    /// The writes of `set` by the ops in `span`, and by those around `op`.
    fn writes_near(&self, set: &'a Set, span: Span, op: Op) -> impl Iterator<Item = Use> {
        let around = self.facts.ancestors(op).map(|outer| self.facts.span(outer).start);
        let ranges = around.map(|start| (start, start)).chain([(span.start, span.end)]);
        ranges.flat_map(|(first, last)| set.writes.range((first, 0)..(last + 1, 0))).map(|e| *e.1)
    }

    fn read_against(&self, read: &Read, set: &Set) -> Option<Reason> {
        let mut writes = self.writes_near(set, read.span, read.until);
        let write = writes.find(|&write| read.is_spoiled_by(self.facts, write))?;
        Some(Reason::ReadAfterWrite { write, read: read.at })
    }

    fn write_against(&self, write: Use, set: &Set) -> Option<Reason> {
        let written = self.facts.span(write.op);
        let classes = set.reads.first().zip(set.reads.last()).map_or(0..0, |(a, b)| a.0..b.0 + 1);
        let mut reads = classes.flat_map(|class| {
            let earliest = written.start.saturating_sub(1 << class);
            // Latest first: of many reads of one value, those that are over come last.
            set.reads.range((class, earliest, 0)..(class, written.end + 1, 0)).rev()
        });
        let spoils =
            |read: &&Read| read.span.end >= written.start && read.is_spoiled_by(self.facts, write);
        if let Some(read) = reads.find_map(|entry| Some(&self.reads[entry.2]).filter(spoils)) {
            return Some(Reason::ReadAfterWrite { write, read: read.at });
        }
        // A writer owns its buffer for as long as it runs, even if nothing reads it yet.
        let other = self.writes_near(set, written, write.op).find(|&other| other != write)?;
        Some(Reason::Overlap { write: write.op, other: other.op })
    }
}
