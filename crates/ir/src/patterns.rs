//! Applies local rewrites until none matches, removing dead ops on the way.
//!
//! As in MLIR, constants move to the start of their function, where equal ones become one.

use crate::{Attr, Block, Diagnostic, Ir, Loc, Op, OpKind, Rewriter, Trait, Type};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

/// The budget of one run is this many rewrites for each op, and the floor. It grows with the
/// program, so only patterns that go round in circles use it up.
const REWRITES_PER_OP: usize = 200;
const REWRITES_FLOOR: usize = 200_000;

/// One run creates at most this many ops for each at its start, and the floor, which take about a
/// gigabyte. That ends patterns that grow the program for ever.
const NEW_OPS_PER_OP: usize = 20;
const NEW_OPS_FLOOR: usize = 5_000_000;

/// How often all ops are tried. Within a sweep, only the neighbours of a change are tried again.
const MAX_SWEEPS: usize = 10;

#[derive(Clone, Copy)]
pub struct Pattern {
    /// The kind of op that it starts from, or `None` for every op.
    pub root: Option<OpKind>,
    rewrite: Rewrite,
}

/// Starts with the insertion point before the op. `None` means that nothing was changed.
#[derive(Clone, Copy)]
enum Rewrite {
    Plain(fn(&mut Rewriter, Op) -> Option<()>),
    With(fn(&mut Rewriter, Op, i64) -> Option<()>, i64),
}

impl Pattern {
    pub const fn on(root: OpKind, rewrite: fn(&mut Rewriter, Op) -> Option<()>) -> Self {
        Self { root: Some(root), rewrite: Rewrite::Plain(rewrite) }
    }

    pub const fn on_any(rewrite: fn(&mut Rewriter, Op) -> Option<()>) -> Self {
        Self { root: None, rewrite: Rewrite::Plain(rewrite) }
    }

    /// For a set that has an option.
    pub const fn with(
        root: OpKind,
        rewrite: fn(&mut Rewriter, Op, i64) -> Option<()>,
        parameter: i64,
    ) -> Self {
        Self { root: Some(root), rewrite: Rewrite::With(rewrite, parameter) }
    }

    /// Tries this pattern on an op of its kind.
    pub fn apply(&self, rw: &mut Rewriter, op: Op) -> Option<()> {
        match self.rewrite {
            Rewrite::Plain(rewrite) => rewrite(rw.before(op), op),
            Rewrite::With(rewrite, parameter) => rewrite(rw.before(op), op, parameter),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewritten {
    pub changed: bool,
    /// Why the run ended while patterns still matched, if it did.
    pub unfinished: Option<Unfinished>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unfinished {
    Circling,
    /// With the most ops that it could create.
    TooManyOps(usize),
}

impl Unfinished {
    pub fn error(self, loc: Loc) -> Diagnostic {
        match self {
            Self::Circling => Diagnostic::error(loc, "the patterns keep undoing each other")
                .help("apply them in separate steps"),
            Self::TooManyOps(limit) => {
                Diagnostic::error(loc, format!("the patterns pass the limit of {limit} new ops"))
                    .help("tile first, so that there is less to unroll")
            }
        }
    }
}

/// Whether erasing `op` changes nothing: it has no effect, and no result is used.
pub fn is_dead(ir: &Ir, op: Op) -> bool {
    !ir.results(op).iter().any(|&result| ir.is_used(result))
        && !ir.has_trait(op, Trait::Terminator)
        && (ir.has_trait(op, Trait::Allocates) || crate::interfaces::only_reads(ir, op))
}

/// Rewrites the ops within `root`, top down. For each op, the patterns are tried in their order.
pub fn apply_patterns(rw: &mut Rewriter, root: Op, patterns: &[Pattern]) -> Rewritten {
    let size = rw.preorder(root).len();
    let mut driver = Driver {
        root,
        patterns,
        by_kind: FxHashMap::default(),
        constants: FxHashMap::default(),
        rewrites: 0,
        budget: budget_for(size),
        first_new_op: rw.op_count(),
        max_new_ops: NEW_OPS_FLOOR + NEW_OPS_PER_OP * size,
        unfinished: None,
    };
    let outer = (rw.touched.replace(Vec::new()), rw.point, rw.loc);
    for _ in 0..MAX_SWEEPS {
        let before = driver.rewrites;
        driver.sweep(rw);
        if driver.rewrites == before {
            break;
        }
    }
    (rw.touched, rw.point, rw.loc) = outer;
    Rewritten { changed: driver.rewrites > 0, unfinished: driver.unfinished }
}

fn budget_for(ops: usize) -> usize {
    REWRITES_FLOOR + REWRITES_PER_OP * ops
}

struct Driver<'p> {
    root: Op,
    patterns: &'p [Pattern],
    by_kind: FxHashMap<OpKind, Vec<Pattern>>,
    /// The constants that are at the start of their block.
    constants: FxHashMap<ConstantKey, Op>,
    rewrites: usize,
    budget: usize,
    first_new_op: usize,
    max_new_ops: usize,
    unfinished: Option<Unfinished>,
}

type ConstantKey = (Block, OpKind, Option<Attr>, Type);

impl Driver<'_> {
    fn may_go_on(&mut self, ir: &Ir) -> bool {
        if self.rewrites >= self.budget && self.unfinished.is_none() {
            self.budget = budget_for(ir.preorder(self.root).len());
            self.unfinished = (self.rewrites >= self.budget).then_some(Unfinished::Circling);
        }
        if ir.op_count() - self.first_new_op > self.max_new_ops {
            self.unfinished = Some(Unfinished::TooManyOps(self.max_new_ops));
        }
        self.unfinished.is_none()
    }

    fn sweep(&mut self, rw: &mut Rewriter) {
        let mut queue: VecDeque<Op> = rw.preorder(self.root).into_iter().skip(1).collect();
        let mut queued: FxHashSet<Op> = queue.iter().copied().collect();
        while let Some(op) = queue.pop_front()
            && self.may_go_on(rw)
        {
            queued.remove(&op);
            if op == self.root
                || rw.is_erased(op)
                || !rw.contains(self.root, op)
                || !self.rewrite(rw, op)
            {
                continue;
            }
            self.rewrites += 1;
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
    }

    fn rewrite(&mut self, rw: &mut Rewriter, op: Op) -> bool {
        if is_dead(rw, op) {
            rw.erase(op);
            return true;
        }
        if rw.has_trait(op, Trait::ConstantLike) && self.share_constant(rw, op) {
            return true;
        }
        let kind = rw.kind(op);
        let fits = |pattern: &&Pattern| pattern.root.is_none_or(|root| root == kind);
        let candidates = self
            .by_kind
            .entry(kind)
            .or_insert_with(|| self.patterns.iter().filter(fits).copied().collect());
        candidates.iter().any(|pattern| pattern.apply(rw, op).is_some())
    }

    /// Moves a constant to the start of its function, or replaces it by its equal there and says so.
    fn share_constant(&mut self, rw: &mut Rewriter, op: Op) -> bool {
        let Some(key) = constant_key(rw, op) else { return false };
        match self.constants.get(&key).copied().filter(|&known| !rw.is_erased(known)) {
            Some(known) if known == op => false,
            Some(known) => {
                rw.replace_op_with(op, known);
                true
            }
            None => {
                let is_shared = |other| {
                    rw.has_trait(other, Trait::ConstantLike)
                        && constant_key(rw, other).and_then(|key| self.constants.get(&key))
                            == Some(&other)
                };
                if rw.parent_block(op) != Some(key.0) || !rw.prev_op(op).is_none_or(is_shared) {
                    rw.at_start(key.0).move_here(op);
                }
                self.constants.insert(key, op);
                false
            }
        }
    }
}

fn constant_key(ir: &Ir, op: Op) -> Option<ConstantKey> {
    let is_closed = |owner| {
        ir.has_trait(owner, Trait::IsolatedFromAbove) || ir.has_trait(owner, Trait::Unregistered)
    };
    let outermost = ir.ancestors(op).find(|&inner| ir.parent_op(inner).is_some_and(is_closed))?;
    let entry = ir.entry_block(ir.parent_region(ir.parent_block(outermost)?)?)?;
    Some((entry, ir.kind(op), ir.properties(op)[0], ir.ty(ir.result(op, 0))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dialects::arith;
    use crate::{ParseOptions, Source, parse};

    /// Applies `rewrite` to the one negation of a function.
    fn outcome(rewrite: fn(&mut Rewriter, Op) -> Option<()>) -> Option<Unfinished> {
        let text = "func.func @f(%x: f32) -> f32 { %y = arith.negf %x : f32 return %y : f32 }";
        let mut ir = Ir::new();
        let module = parse(&mut ir, Source::new("test", text), &ParseOptions::default()).unwrap();
        apply_patterns(
            &mut Rewriter::new(&mut ir),
            module,
            &[Pattern::on(arith::NegF::KIND, rewrite)],
        )
        .unfinished
    }

    #[test]
    fn patterns_that_grow_the_program_may_pass_the_first_budget() {
        let lengthen = |rw: &mut Rewriter, op| {
            (rw.op_count() < 2 * REWRITES_FLOOR).then_some(())?;
            let operand = rw.operand(op, 0);
            let inner = rw.create_simple(arith::NegF::KIND, &[operand], &[Type::f32()]);
            rw.set_operand(op, 0, rw.result(inner, 0));
            Some(())
        };
        assert_eq!(outcome(lengthen), None);
    }

    #[test]
    fn patterns_that_get_nowhere_are_stopped() {
        assert_eq!(outcome(|_, _| Some(())), Some(Unfinished::Circling));
    }
}
