//! Applies local rewrites until none matches, removing dead ops on the way.

use crate::{Ir, Op, OpKind, Rewriter, Trait};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// The budget of one run is this many rewrites for each op at its start, and the floor.
const REWRITES_PER_OP: usize = 200;
const REWRITES_FLOOR: usize = 200_000;

#[derive(Clone, Copy)]
pub struct Pattern {
    /// The kind of op that it starts from, or `None` for every op.
    pub root: Option<OpKind>,
    /// Starts with the insertion point before the op. `None` means that nothing was changed.
    pub rewrite: fn(&mut Rewriter, Op) -> Option<()>,
}

impl Pattern {
    pub const fn on(root: OpKind, rewrite: fn(&mut Rewriter, Op) -> Option<()>) -> Self {
        Self { root: Some(root), rewrite }
    }

    pub const fn on_any(rewrite: fn(&mut Rewriter, Op) -> Option<()>) -> Self {
        Self { root: None, rewrite }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewritten {
    pub changed: bool,
    /// False if the budget ran out while patterns still matched.
    pub converged: bool,
}

/// Whether erasing `op` changes nothing: it has no effect, and no result is used.
pub fn is_dead(ir: &Ir, op: Op) -> bool {
    !ir.results(op).iter().any(|&result| ir.is_used(result))
        && !ir.has_trait(op, Trait::Terminator)
        && (ir.has_trait(op, Trait::Allocates) || crate::interfaces::only_reads(ir, op))
}

/// Rewrites the ops within `root`, top down. For each op, the patterns are tried in their order.
pub fn apply_patterns(rw: &mut Rewriter, root: Op, patterns: &[Pattern]) -> Rewritten {
    let mut by_kind: FxHashMap<OpKind, Vec<Pattern>> = FxHashMap::default();
    let mut queue: VecDeque<Op> = rw.preorder(root).into_iter().skip(1).collect();
    let mut queued: FxHashSet<Op> = queue.iter().copied().collect();
    let budget = REWRITES_FLOOR + REWRITES_PER_OP * queue.len();
    let outer = (rw.touched.replace(Vec::new()), rw.point, rw.loc);
    let mut rewrites = 0;
    while rewrites < budget
        && let Some(op) = queue.pop_front()
    {
        queued.remove(&op);
        if op == root || rw.is_erased(op) || !rw.contains(root, op) {
            continue;
        }
        if is_dead(rw, op) {
            rw.erase(op);
        } else {
            let kind = rw.kind(op);
            let fits = |pattern: &&Pattern| pattern.root.is_none_or(|root| root == kind);
            let candidates = by_kind
                .entry(kind)
                .or_insert_with(|| patterns.iter().filter(fits).copied().collect());
            if !candidates.iter().any(|pattern| (pattern.rewrite)(rw.before(op), op).is_some()) {
                continue;
            }
        }
        rewrites += 1;
        // A changed op may also let its users match.
        let mut touched = rw.touched.replace(Vec::new()).unwrap_or_default();
        touched.push(op);
        for op in touched.into_iter().filter(|&op| !rw.is_erased(op)) {
            if queued.insert(op) {
                queue.push_back(op);
                let users = rw.results(op).iter().flat_map(|&result| rw.users(result).take(8));
                queue.extend(users.filter(|&user| queued.insert(user)));
            }
        }
    }
    (rw.touched, rw.point, rw.loc) = outer;
    Rewritten { changed: rewrites > 0, converged: rewrites < budget }
}
