//! Decides, for each tensor operand of one function, whether its op may use the buffer in place.
//!
//! Values that share a buffer form an alias set. Going backwards through the function, each
//! operand joins the set of the results that alias it, unless a write of the joined set would
//! then fall between the definition of a value and a read of it. Such an operand gets a copy.
//!
//! `facts` has what holds whatever is decided, `places` says which values cover which elements,
//! and `conflicts` keeps the sets, indexed so that the whole takes about linear time.

mod conflicts;
mod facts;
mod places;

use super::decisions::{Decisions, OutOfPlace};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::func;
use tilewright_ir::{Diagnostic, Ir, Op, Use, Value};

use self::conflicts::AliasSets;
use self::facts::Facts;
use super::interface::{ArgumentUse, Relation, Summary};
use super::report::Reason;
use super::{Heuristic, Options};

impl Decisions {
    fn record_equivalents(&mut self, facts: &Facts) {
        for &value in &facts.values {
            let through = |(at, relation): &(Use, Relation)| {
                let whole = match relation {
                    Relation::Same | Relation::Reshaped => true,
                    Relation::Carried(pairs) => {
                        pairs.iter().all(|&(a, b)| self.are_equivalent(a, b))
                    }
                    Relation::Slice(_) | Relation::Unknown => false,
                };
                let in_place = whole && !self.out_of_place.contains_key(at);
                in_place.then(|| self.first_equivalent(facts.operand(*at)))
            };
            if let Some(Some(first)) = agreed(facts.sources(value).iter().map(through)) {
                self.equivalents.insert(value, first);
            }
        }
    }
}

/// The one answer that all of at least one give.
fn agreed<T: PartialEq>(mut answers: impl Iterator<Item = T>) -> Option<T> {
    let first = answers.next()?;
    answers.all(|other| other == first).then_some(first)
}

/// Adds the decisions for `scope`, without the functions in it, and says what callers must know.
pub(super) fn analyze<'a>(
    ir: &'a Ir,
    scope: Op,
    options: &'a Options,
    callees: &'a dyn Fn(Op) -> Option<&'a Summary>,
    decisions: &mut Decisions,
) -> Result<Summary, Diagnostic> {
    let facts = Facts::of(ir, scope, options, callees)?;
    let mut sets = AliasSets::new(&facts);
    let (pinned, mut free): (Vec<Use>, Vec<Use>) =
        facts.uses.iter().partition(|&&at| facts.access(at).pinned);
    // Yields first, so that a pinned write is checked against all that it may reach.
    for writes in [false, true] {
        for &at in pinned.iter().filter(|&&at| facts.access(at).writes == writes) {
            if writes
                && !facts.is_deferred(at.op)
                && let Some(reason) = sets.obstacle(at)
            {
                let message = format!("`{}` must write its destination in place", ir.name(at.op));
                return Err(reason.explain(ir, Diagnostic::error(ir.loc(at.op), message)));
            }
            sets.join(at);
        }
    }
    if options.heuristic == Heuristic::BottomUp {
        free.sort_by_key(|at| (std::cmp::Reverse(facts.span(at.op).start), at.operand));
    }
    let copy_before_write = options.skips_analysis(ir, scope);
    for at in free {
        let access = facts.access(at);
        let asked = (copy_before_write && access.writes)
            .then_some(Reason::Stated("every write was asked to copy"));
        match asked.or_else(|| sets.obstacle(at)) {
            None => sets.join(at),
            Some(reason) => {
                let view = access.aliases.first().map(|alias| alias.0);
                let copy = OutOfPlace {
                    reason,
                    needs_contents: facts.needs_contents(at),
                    is_view: access.is_view()
                        && view.is_some_and(|view| !ir.ty(view).is_unranked()),
                };
                decisions.out_of_place.insert(at, copy);
            }
        }
    }
    decisions.record_equivalents(&facts);
    if !options.allow_return_allocs_from_loops {
        require_loops_in_place(&facts, decisions)?;
    }
    decisions.shapes.extend(facts.values.iter().map(|&value| (value, facts.places.of(value))));
    Ok(summarize(&facts, &sets, scope, decisions))
}

/// A loop that yields another buffer than it was given allocates each time round.
fn require_loops_in_place(facts: &Facts, decisions: &Decisions) -> Result<(), Diagnostic> {
    let ir = facts.ir;
    for &at in &facts.uses {
        if let [(_, Relation::Carried(pairs))] = &facts.access(at).aliases[..]
            && let Some(&(_, yielded)) =
                pairs.iter().find(|&&(a, b)| !decisions.are_equivalent(a, b))
        {
            let message =
                "this loop yields a tensor that is not in the buffer of its iteration argument";
            return Err(Diagnostic::error(ir.loc(at.op), message)
                .note(ir.value_loc(yielded), "the yielded tensor comes from here")
                .help("update the iteration argument in place, or set `allow_return_allocs_from_loops`"));
        }
    }
    Ok(())
}

fn summarize(facts: &Facts, sets: &AliasSets, function: Op, decisions: &Decisions) -> Summary {
    let ir = facts.ir;
    let mut summary = Summary::default();
    let Some(&body) = ir.regions(function).first() else { return summary };
    let terminators = ir.blocks(body).iter().filter_map(|&block| ir.last_op(block));
    let returns: Vec<Op> = terminators.filter(|&op| ir.is::<func::Return>(op)).collect();
    let count = returns.first().map_or(0, |&op| ir.operands(op).len());
    let returned = |position: usize| returns.iter().map(move |&op| ir.operand(op, position));

    let mut results_by_set: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for position in 0..count {
        for value in returned(position).filter(|&value| ir.ty(value).is_tensor()) {
            let results = results_by_set.entry(sets.find(value)).or_default();
            if results.last() != Some(&position) {
                results.push(position);
            }
        }
    }
    let unsafe_to_write = |value: Value| {
        ir.ty(value).is_tensor()
            && (sets.is_read_only(value) || results_by_set[&sets.find(value)].len() > 1)
    };
    summary.read_only_results =
        (0..count).filter(|&at| returned(at).any(unsafe_to_write)).collect();

    let arguments = ir.entry_block(body).map_or(&[][..], |entry| ir.arguments(entry));
    for (position, &argument) in arguments.iter().enumerate() {
        if ir.ty(argument).is_tensor() {
            let is_argument = |value| decisions.are_equivalent(value, argument);
            let results = results_by_set.get(&sets.find(argument)).into_iter().flatten();
            let used = ArgumentUse {
                reads: facts.is_read(argument),
                writes: sets.is_written(argument),
                results: results.map(|&at| (at, returned(at).all(is_argument))).collect(),
            };
            summary.arguments.insert(position, used);
        }
    }
    summary
}
