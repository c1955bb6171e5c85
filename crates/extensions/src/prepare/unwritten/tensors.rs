//! Follows a tensor without contents through the ops that update it or show it in another way.

use super::gaps::{Gaps, is_covered, window_of, written_window};
use rustc_hash::FxHashSet;
use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::dependence::reaches_all;
use tilewright_ir::dialects::{bufferization, func, linalg, scf, tensor, tt, vector};
use tilewright_ir::interfaces::{Loop, Structured, inits, resolve_symbol, tied_init, tied_result};
use tilewright_ir::{Ir, Op, OpKind, Use, Value, ValueDef};

/// How many uses are followed from one. What lies beyond counts as read.
const MAX_STEPS: usize = 4096;

/// The ops that replace all of their destination without reading it.
const OVERWRITERS: [OpKind; 6] = [
    linalg::Softmax::KIND,
    linalg::Pack::KIND,
    linalg::Unpack::KIND,
    linalg::WinogradFilterTransform::KIND,
    linalg::WinogradInputTransform::KIND,
    bufferization::MaterializeInDestination::KIND,
];

const IGNORE_CONTENTS: [OpKind; 4] = [
    tensor::Dim::KIND,
    tensor::Rank::KIND,
    bufferization::DeallocTensor::KIND,
    tensor::ParallelInsertSlice::KIND,
];

const RESHAPES: [OpKind; 4] = [
    tensor::Cast::KIND,
    tensor::ExpandShape::KIND,
    tensor::CollapseShape::KIND,
    tensor::Reshape::KIND,
];

/// Whether anything may depend on the contents of the blank tensor that is used `at`.
pub fn sees_unwritten(ir: &Ir, bounds: &mut Bounds, at: Use) -> bool {
    let gaps = Gaps::all_of(ir, bounds, ir.operand(at.op, at.operand));
    Search { ir, bounds, steps: 0, handed_on: FxHashSet::default() }.is_seen_by(at, &gaps)
}

struct Search<'a, 'ir> {
    ir: &'a Ir,
    bounds: &'a mut Bounds<'ir>,
    steps: usize,
    /// The results of loops whose bodies have yielded something unwritten for them.
    handed_on: FxHashSet<Value>,
}

impl Search<'_, '_> {
    fn is_seen(&mut self, tensor: Value, gaps: &Gaps) -> bool {
        let ir = self.ir;
        !gaps.is_empty() && ir.uses(tensor).any(|at| self.is_seen_by(at, gaps))
    }

    /// For a tensor of which any element may be unwritten.
    fn is_any_seen(&mut self, tensor: Value) -> bool {
        if self.ir.ty(tensor).is_unranked() {
            return true;
        }
        let gaps = Gaps::all_of(self.ir, self.bounds, tensor);
        self.is_seen(tensor, &gaps)
    }

    fn is_seen_by(&mut self, at: Use, gaps: &Gaps) -> bool {
        let (ir, Use { op, operand }) = (self.ir, at);
        self.steps += 1;
        if self.steps > MAX_STEPS {
            return true;
        }
        let (kind, is_destination) = (ir.kind(op), inits(ir, op).contains(&operand));
        if let Some(structured) = Structured::of(ir, op) {
            return structured.reads_operand(ir, operand)
                || is_destination && !reaches_all(ir, structured, operand);
        }
        if is_destination && (OVERWRITERS.contains(&kind) || tt::MOVES.contains(&kind)) {
            return false;
        }
        if IGNORE_CONTENTS.contains(&kind) {
            return ir.is::<tensor::ParallelInsertSlice>(op) && operand == 0;
        }
        if RESHAPES.contains(&kind) && operand == 0 {
            return self.is_any_seen(ir.result(op, 0));
        }
        if ir.is::<scf::For>(op) || ir.is::<scf::Forall>(op) {
            let first_init = ir.operands(op).len() - Loop(op).inits(ir).len();
            return self.is_seen_in_loop(Loop(op), operand - first_init, gaps);
        }
        if ir.is::<scf::Yield>(op) || ir.is::<vector::Yield>(op) {
            return self.is_seen_after_yield(at, gaps);
        }
        if ir.is::<func::Call>(op) {
            let callee = ir.attr(op, "callee").and_then(|name| resolve_symbol(ir, op, name));
            let body = callee.and_then(|callee| ir.entry_block(*ir.regions(callee).first()?));
            return body.is_none_or(|body| self.is_any_seen(ir.arguments(body)[operand]));
        }
        self.is_seen_by_access(at, gaps)
    }

    fn is_seen_by_access(&mut self, at: Use, gaps: &Gaps) -> bool {
        let ir = self.ir;
        let Some(window) = window_of(ir, at.op) else { return true };
        if let Some(updated) = tied_result(ir, at.op, at.operand) {
            return match written_window(ir, at.op) {
                Some(written) => {
                    let left = gaps.without(self.bounds, &written);
                    self.is_seen(updated, &left)
                }
                None => self.is_seen(updated, gaps),
            };
        }
        if ir.is::<tensor::InsertSlice>(at.op) {
            return true;
        }
        gaps.meets(self.bounds, &window)
            && (!ir.is::<tensor::ExtractSlice>(at.op) || self.is_any_seen(ir.result(at.op, 0)))
    }

    fn is_seen_after_yield(&mut self, at: Use, gaps: &Gaps) -> bool {
        let ir = self.ir;
        let Some(parent) = ir.parent_op(at.op) else { return true };
        if ir.is::<scf::If>(parent) || ir.is::<vector::Mask>(parent) {
            return self.is_seen(ir.result(parent, at.operand), gaps);
        }
        // The next iteration then has no gap that the first did not have.
        if !ir.is::<scf::For>(parent) || updates_in(ir, Loop(parent), at.operand).is_none() {
            return true;
        }
        self.handed_on.insert(ir.result(parent, at.operand));
        false
    }

    fn is_seen_in_loop(&mut self, looped: Loop, position: usize, gaps: &Gaps) -> bool {
        let ir = self.ir;
        let (init, result) = (looped.inits(ir)[position], ir.result(looped.0, position));
        if self.is_seen(looped.carried(ir)[position], gaps) {
            return true;
        }
        if !self.handed_on.contains(&result) && self.always_runs(looped) {
            return false;
        }
        let is_overwritten =
            updates_in(ir, looped, position).unwrap_or_default().into_iter().any(|site| {
                written_window(ir, site).is_some_and(|window| {
                    is_covered(ir, self.bounds, init, &window, site, looped.0)
                })
            });
        !is_overwritten && self.is_seen(result, gaps)
    }

    /// Whether the results of `looped` are what its body yields.
    fn always_runs(&mut self, looped: Loop) -> bool {
        let ir = self.ir;
        let Some(looped) = ir.view::<scf::For>(looped.0).filter(|looped| !looped.unsigned_cmp(ir))
        else {
            return false;
        };
        let [first, end] =
            [looped.lower_bound(ir), looped.upper_bound(ir)].map(|bound| self.bounds.of(bound));
        self.bounds.proves_lt(&first, &end)
    }
}

/// The ops that turn what `looped` carries at `position` into its next value, those of inner loops
/// included. `None` if that value may be another tensor.
fn updates_in(ir: &Ir, looped: Loop, position: usize) -> Option<Vec<Op>> {
    let carried = looped.carried(ir)[position];
    if ir.is::<scf::Forall>(looped.0) {
        let publishes = |at: &Use| ir.is::<tensor::ParallelInsertSlice>(at.op) && at.operand == 1;
        return Some(ir.uses(carried).filter(publishes).map(|at| at.op).collect());
    }
    let (mut value, mut updates) = (ir.yielded(looped.body(ir))[position], Vec::new());
    while value != carried {
        let ValueDef::Result(op, number) = ir.def(value) else { return None };
        if ir.is::<scf::For>(op) || ir.is::<scf::Forall>(op) {
            updates.extend(updates_in(ir, Loop(op), number as usize)?);
            value = Loop(op).inits(ir)[number as usize];
        } else {
            updates.push(op);
            value = ir.operand(op, tied_init(ir, value)?);
        }
    }
    Some(updates)
}
