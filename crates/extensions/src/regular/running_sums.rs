//! Takes an online softmax apart: a sum that is rescaled whenever the running maximum rises.
//!
//!     m' = max(m, x); s' = s * exp(m - m') + exp(x - m')
//!
//! becomes `M = max(m, x[i])` and then `S = s * exp(m - M) + sum(exp(x[i] - M))`, which takes one
//! `exp` for each term, in any order.

use super::draft::{Draft, Operand, Replica, accumulators_behind};
use tilewright_analysis::dependence::accumulator;
use tilewright_ir::dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::math;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineMap, Ir, Op, OpKind, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::loop_index;

struct RunningSum {
    op: Structured,
    /// The two results.
    maximum: usize,
    sum: usize,
    /// The loop of the sum.
    dim: usize,
    /// Within the body: the term, and the op that takes it into the maximum.
    term: Value,
    greater: OpKind,
}

pub fn is_running_sum(ir: &Ir, op: Structured) -> bool {
    RunningSum::of(ir, op, 0, 1).or_else(|| RunningSum::of(ir, op, 1, 0)).is_some()
}

pub fn in_two_passes(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let found = RunningSum::of(rw, op, 0, 1).or_else(|| RunningSum::of(rw, op, 1, 0))?;
    Some(found.rewrite(rw))
}

/// The operands of the op of this kind that gives `value`, in both orders.
fn either_way(ir: &Ir, value: Value, kind: OpKind) -> Vec<[Value; 2]> {
    let op = ir.defining_op(value).filter(|&op| ir.kind(op) == kind);
    match op.map(|op| ir.operands(op)) {
        Some(&[a, b]) => vec![[a, b], [b, a]],
        _ => Vec::new(),
    }
}

/// Whether `value` is `exp(a - b)`.
fn is_exp_of_difference(ir: &Ir, value: Value, a: Value, b: Value) -> bool {
    let exponent = ir.defined_by::<math::Exp>(value).map(|exp| ir.operand(exp.0, 0));
    let difference = exponent.and_then(|exponent| ir.defined_by::<arith::SubF>(exponent));
    difference.is_some_and(|difference| ir.operands(difference.0) == [a, b])
}

impl RunningSum {
    fn of(ir: &Ir, op: Structured, maximum: usize, sum: usize) -> Option<Self> {
        let outputs = Draft::of(ir, op).outputs;
        let (&[dim], &[first, second]) =
            (&op.loops_of_type(ir, IteratorType::Reduction)[..], &outputs[..])
        else {
            return None;
        };
        let is_plain = first.map == second.map
            && first.map.is_projected_permutation()
            && first.map.results().len() + 1 == op.loop_count(ir)
            && !first.map.uses_dim(dim);
        if !is_plain || !is_pure(ir, op.0) {
            return None;
        }

        let (old_maximum, new_maximum) = accumulator(ir, op, maximum);
        let (old_sum, new_sum) = accumulator(ir, op, sum);
        let greater = ir.kind(ir.defining_op(new_maximum)?);
        let mut pairs = either_way(ir, new_maximum, greater).into_iter();
        let [_, term] = pairs.find(|pair| pair[0] == old_maximum)?;
        let is_rescaled = |value: Value| {
            either_way(ir, value, arith::MulF::KIND).into_iter().any(|[kept, factor]| {
                kept == old_sum && is_exp_of_difference(ir, factor, old_maximum, new_maximum)
            })
        };
        let adds_term =
            either_way(ir, new_sum, arith::AddF::KIND).into_iter().any(|[kept, new]| {
                is_rescaled(kept) && is_exp_of_difference(ir, new, term, new_maximum)
            });
        let is_running_sum = adds_term
            && [arith::MaximumF::KIND, arith::MaxNumF::KIND].contains(&greater)
            && accumulators_behind(ir, op, term).is_empty();
        is_running_sum.then_some(Self { op, maximum, sum, dim, term, greater })
    }

    fn rewrite(&self, rw: &mut Rewriter) -> Op {
        let old = Draft::of(rw, self.op);
        let (count, start) = (old.inputs.len(), old.outputs[self.maximum]);
        let maximum =
            Draft { outputs: vec![start], ..old.clone() }.build(rw, |rw, inputs, most| {
                let term = Replica::new(rw, self.op, inputs).get(rw, self.term);
                vec![emit::arithmetic(rw, self.greater, &[most[0], term])]
            });
        let maximum = rw.result(maximum, 0);

        let mut draft = old.clone();
        draft.inputs.extend([start, Operand { value: maximum, ..start }]);
        let rescaled = self.rescaled(rw, old.outputs[self.sum].value, start.value, maximum);
        draft.outputs = vec![Operand { value: rescaled, ..start }];
        let sum = draft.build(rw, |rw, inputs, total| {
            let term = Replica::new(rw, self.op, &inputs[..count]).get(rw, self.term);
            let reference = self.reference(rw, term, inputs[count], inputs[count + 1]);
            let weight = exp_of_difference(rw, term, reference);
            vec![emit::arithmetic(rw, arith::AddF::KIND, &[total[0], weight])]
        });
        let mut results = [maximum; 2];
        results[self.sum] = rw.result(sum, 0);
        rw.replace_op(self.op.0, &results);
        sum
    }

    /// `sum * exp(start - maximum)`, or `sum` itself if there is no term.
    fn rescaled(&self, rw: &mut Rewriter, sum: Value, start: Value, maximum: Value) -> Value {
        let (shaped, position) = self.op.extent_sources(rw)[self.dim];
        let terms = emit::dim(rw, shaped, position);
        let is_empty = emit::compare(rw, terms, CmpIPredicate::Eq, 0);
        let (maps, blank) =
            ([AffineMap::identity(rw.ty(sum).rank()); 3], emit::empty_like(rw, sum));
        let op = emit::pointwise(rw, &[sum, start, maximum], &maps, blank, |rw, elements| {
            let factor = exp_of_difference(rw, elements[1], elements[2]);
            let product = emit::arithmetic(rw, arith::MulF::KIND, &[elements[0], factor]);
            emit::arithmetic(rw, arith::Select::KIND, &[is_empty, elements[0], product])
        });
        rw.result(op, 0)
    }

    /// What a term is measured against. If the maximum is still minus infinity after the first term,
    /// the running sum is NaN, and so must this one be.
    fn reference(&self, rw: &mut Rewriter, term: Value, start: Value, maximum: Value) -> Value {
        let position = loop_index(rw, self.dim);
        let is_first = emit::compare(rw, position, CmpIPredicate::Eq, 0);
        let so_far = emit::arithmetic(rw, self.greater, &[start, term]);
        let least = emit::number(rw, f64::NEG_INFINITY, rw.ty(term));
        let is_least = arith::CmpF::build(rw, Type::bool(), so_far, least, CmpFPredicate::Oeq);
        let both = [is_first, is_least.result(rw)];
        let is_poisoned = emit::arithmetic(rw, arith::AndI::KIND, &both);
        emit::arithmetic(rw, arith::Select::KIND, &[is_poisoned, least, maximum])
    }
}

fn exp_of_difference(rw: &mut Rewriter, a: Value, b: Value) -> Value {
    let difference = emit::arithmetic(rw, arith::SubF::KIND, &[a, b]);
    emit::arithmetic(rw, math::Exp::KIND, &[difference])
}
