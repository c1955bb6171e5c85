//! Contractions, outer products, reductions and scans.

use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::transform::patterns::ContractLowering;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{Op, Rewriter, Type, Value};

use super::can_unroll;
use crate::emit;
use crate::vector::build;
use crate::vector::patterns::contract::Contract;

/// `value` at one position of dimension `dim`, without that dimension.
fn slice_at(rw: &mut Rewriter, value: Value, dim: usize, position: i64) -> Value {
    let order: Vec<usize> =
        [dim].into_iter().chain((0..rw.ty(value).rank()).filter(|&other| other != dim)).collect();
    let leading = build::transpose(rw, value, &order);
    build::extract(rw, leading, &[position])
}

fn unless_masked(rw: &mut Rewriter, mask: Option<Value>, new: Value, old: Value) -> Value {
    mask.map_or(new, |mask| emit::arithmetic(rw, arith::Select::KIND, &[mask, new, old]))
}

/// `acc` combined with `a * b`, lane by lane.
fn multiply_into(
    rw: &mut Rewriter,
    kind: CombiningKind,
    [a, b]: [Value; 2],
    acc: Option<Value>,
    mask: Option<Value>,
) -> Value {
    let ty = rw.ty(a);
    let Some(acc) = acc else { return build::combine(rw, CombiningKind::Mul, a, b) };
    let result = if kind == CombiningKind::Add && ty.is_vector() && ty.element().is_float() {
        emit::arithmetic(rw, vector::FMA::KIND, &[a, b, acc])
    } else {
        let product = build::combine(rw, CombiningKind::Mul, a, b);
        build::combine(rw, kind, product, acc)
    };
    unless_masked(rw, mask, result, acc)
}

fn widened(rw: &mut Rewriter, factor: Value, element: Type) -> Value {
    let ty = rw.ty(factor);
    let kind = match (ty.element().is_float(), element.is_float()) {
        _ if ty.element() == element => return factor,
        (true, _) => arith::ExtF::KIND,
        (false, true) => arith::SIToFP::KIND,
        (false, false) => arith::ExtSI::KIND,
    };
    let op = rw.create_simple(kind, &[factor], &[ty.with_element(element)]);
    rw.result(op, 0)
}

/// `strategy` is the number of a [`ContractLowering`].
pub fn contraction(rw: &mut Rewriter, op: Op, strategy: i64) -> Option<()> {
    let (mut contract, strategy) =
        (Contract::of(rw, op)?, ContractLowering::from_number(strategy as u64)?);
    let space = contract.space(rw);
    let having = |factors: [bool; 2], reduced: bool| -> Vec<usize> {
        let has =
            |dim: &usize| [0, 1].map(|factor| contract.loops[factor].contains(dim)) == factors;
        (0..contract.loop_count)
            .filter(|&dim| contract.is_reduced(dim) == reduced)
            .filter(has)
            .collect()
    };
    let (batch, rows, columns) =
        (having([true, true], false), having([true, false], false), having([false, true], false));
    let summed: Vec<usize> =
        (0..contract.loop_count).filter(|&dim| contract.is_reduced(dim)).collect();
    let is_outer_product = strategy == ContractLowering::OuterProduct
        && batch.is_empty()
        && (rows.len().max(columns.len()), summed.len()) == (1, 1)
        && having([true, true], true) == summed;
    let is_lanewise = strategy == ContractLowering::ParallelArith
        && summed.iter().all(|&dim| build::is_unit(space, dim));
    let is_dot = contract.loop_count == 1 && having([true, true], true) == [0];
    let next = [batch, rows, columns, summed.clone()]
        .concat()
        .into_iter()
        .find(|&dim| can_unroll(space, [dim]));
    (is_lanewise
        || is_dot
        || if is_outer_product { can_unroll(space, [summed[0]]) } else { next.is_some() })
    .then_some(())?;

    let (root, mask) = build::step_outside(rw, op)?;
    let element = rw.ty(contract.operands[2]).element();
    (0..2).for_each(|factor| {
        contract.operands[factor] = widened(rw, contract.operands[factor], element)
    });
    let [lhs, rhs, acc] = contract.operands;
    let result = if is_dot {
        let product = build::combine(rw, CombiningKind::Mul, lhs, rhs);
        let sum = vector::Reduction::build(rw, element, product, Some(acc), contract.kind);
        build::masked_value(rw, sum.0, mask)
    } else if is_lanewise {
        lanewise(rw, &contract, mask)
    } else if is_outer_product {
        outer_products(rw, &contract, summed[0], mask)
    } else {
        unrolled(rw, &contract, next?, mask)
    };
    rw.replace_op(root, &[result]);
    Some(())
}

/// `value`, whose dimensions are `loops`, laid out as the accumulator. Its other loops have one lane.
fn like_accumulator(
    rw: &mut Rewriter,
    contract: &Contract,
    mut value: Value,
    loops: &[usize],
) -> Value {
    for at in (0..loops.len()).rev().filter(|&at| contract.is_reduced(loops[at])) {
        value = slice_at(rw, value, at, 0);
    }
    let places: Vec<usize> = loops
        .iter()
        .filter_map(|dim| contract.loops[2].iter().position(|own| own == dim))
        .collect();
    let ty = rw.ty(contract.operands[2]);
    if ty.is_vector() { build::spread(rw, value, &places, ty) } else { value }
}

fn lanewise(rw: &mut Rewriter, contract: &Contract, mask: Option<Value>) -> Value {
    let factors = [0, 1].map(|factor| {
        like_accumulator(rw, contract, contract.operands[factor], &contract.loops[factor])
    });
    let mask = mask.map(|mask| {
        like_accumulator(rw, contract, mask, &(0..contract.loop_count).collect::<Vec<_>>())
    });
    multiply_into(rw, contract.kind, factors, Some(contract.operands[2]), mask)
}

/// The contraction at one position of loop `dim`, which it then no longer has, and its mask.
fn at_position(
    rw: &mut Rewriter,
    contract: &Contract,
    dim: usize,
    position: i64,
    mask: Option<Value>,
) -> (Contract, Option<Value>) {
    let mut step = contract.clone();
    for (operand, loops) in step.operands.iter_mut().zip(&mut step.loops) {
        if let Some(at) = loops.iter().position(|&own| own == dim) {
            *operand = slice_at(rw, *operand, at, position);
            loops.remove(at);
        }
    }
    step.forget_loop(dim);
    (step, mask.map(|mask| slice_at(rw, mask, dim, position)))
}

fn outer_products(
    rw: &mut Rewriter,
    contract: &Contract,
    dim: usize,
    mask: Option<Value>,
) -> Value {
    (0..contract.space(rw).shape()[dim]).fold(contract.operands[2], |acc, position| {
        let (step, mask) = at_position(rw, contract, dim, position, mask);
        let first = usize::from(step.loops[0].first() != step.loops[2].first());
        let mask = mask.map(|mask| build::transpose(rw, mask, &step.loops[2]));
        let (ty, [lhs, rhs]) = (rw.ty(acc), [step.operands[first], step.operands[1 - first]]);
        let op =
            vector::OuterProduct::build(rw, ty, lhs, rhs, Some(acc)).set_kind(rw, contract.kind);
        build::masked_value(rw, op.0, mask)
    })
}

/// One smaller contraction for each position of loop `dim`.
fn unrolled(rw: &mut Rewriter, contract: &Contract, dim: usize, mask: Option<Value>) -> Value {
    let smaller = |rw: &mut Rewriter, position: i64, acc: Option<Value>| {
        let (mut step, mask) = at_position(rw, contract, dim, position, mask);
        step.operands[2] = acc.unwrap_or(step.operands[2]);
        // A `vector.contract` needs a loop that both factors reduce.
        if step.loops[0].iter().any(|&own| step.is_reduced(own) && step.loops[1].contains(&own)) {
            return step.emit(rw, mask);
        }
        expanded(rw, &step, mask)
    };
    let (acc, count) = (contract.operands[2], contract.space(rw).shape()[dim]);
    let Some(at) = contract.loops[2].iter().position(|&own| own == dim) else {
        return (0..count).fold(acc, |acc, position| smaller(rw, position, Some(acc)));
    };
    let order: Vec<usize> =
        [at].into_iter().chain((0..contract.loops[2].len()).filter(|&other| other != at)).collect();
    let stacked =
        build::stack(rw, build::pick_dims(rw.ty(acc), order.iter().copied()), |rw, position| {
            smaller(rw, position, None)
        });
    build::transpose(rw, stacked, &build::inverse(&order))
}

/// Any contraction, as a product over all its loops and a reduction of that.
fn expanded(rw: &mut Rewriter, contract: &Contract, mask: Option<Value>) -> Value {
    let (space, acc) = (contract.space(rw), contract.operands[2]);
    let summed: Vec<usize> =
        (0..contract.loop_count).filter(|&dim| contract.is_reduced(dim)).collect();
    if summed.is_empty() {
        return lanewise(rw, contract, mask);
    }
    let order = [&contract.loops[2][..], &summed].concat();
    let [a, b] = [0, 1]
        .map(|factor| build::spread(rw, contract.operands[factor], &contract.loops[factor], space));
    let product = build::combine(rw, CombiningKind::Mul, a, b);
    let (terms, mask) = (
        build::transpose(rw, product, &order),
        mask.map(|mask| build::transpose(rw, mask, &order)),
    );
    let (ty, trailing): (Type, Vec<i64>) =
        (rw.ty(acc), (contract.loops[2].len() as i64..order.len() as i64).collect());
    let op = vector::MultiDimReduction::build(rw, ty, terms, acc, contract.kind, &trailing);
    build::masked_value(rw, op.0, mask)
}

pub fn outer_product(rw: &mut Rewriter, op: Op) -> Option<()> {
    let product = vector::OuterProduct(op);
    let (lhs, rhs, acc, ty) =
        (product.lhs(rw), product.rhs(rw), product.acc(rw), rw.ty(product.result(rw)));
    (ty.rank() == 1 || can_unroll(ty, [0])).then_some(())?;
    let ((root, mask), kind) = (build::step_outside(rw, op)?, product.kind(rw));
    let result = if ty.rank() == 1 {
        let factor = build::broadcast(rw, rhs, ty);
        multiply_into(rw, kind, [lhs, factor], acc, mask)
    } else {
        build::stack(rw, ty, |rw, row| {
            let [scalar, acc, mask] = [Some(lhs), acc, mask]
                .map(|whole| whole.map(|whole| build::extract(rw, whole, &[row])));
            let factor = build::broadcast(rw, scalar.unwrap_or(lhs), rw.ty(rhs));
            multiply_into(rw, kind, [factor, rhs], acc, mask)
        })
    };
    rw.replace_op(root, &[result]);
    Some(())
}

/// With `across_lanes` not zero, each result is a `vector.reduction`. Otherwise whole rows combine.
pub fn multi_reduction(rw: &mut Rewriter, op: Op, across_lanes: i64) -> Option<()> {
    let reduction = vector::MultiDimReduction(op);
    let (source, acc, kind) = (reduction.source(rw), reduction.acc(rw), reduction.kind(rw));
    let (ty, result_type) = (rw.ty(source), rw.ty(acc));
    let (summed, kept): (Vec<usize>, Vec<usize>) =
        (0..ty.rank()).partition(|&dim| reduction.reduction_dims(rw).contains(&(dim as i64)));
    let across_lanes = across_lanes != 0 || kept.is_empty();
    let (outer, inner) = if across_lanes { (kept, summed) } else { (summed, kept) };
    (can_unroll(ty, outer.iter().copied())
        && inner.iter().filter(|&&dim| ty.scalable()[dim]).count() < 2)
        .then_some(())?;
    let (root, mask) = build::step_outside(rw, op)?;
    let count = |dims: &[usize]| dims.iter().map(|&dim| ty.shape()[dim]).product::<i64>();
    let matrix = Type::scalable_vector(
        &[count(&outer), count(&inner)],
        &[false, ty.scalable().contains(&true)],
        ty.element(),
    );
    let as_matrix = |rw: &mut Rewriter, value: Value| {
        let ordered = build::transpose(rw, value, &[&outer[..], &inner].concat());
        build::shape_cast(rw, ordered, matrix)
    };
    let (terms, mask) = (as_matrix(rw, source), mask.map(|mask| as_matrix(rw, mask)));
    let flat = build::pick_dims(matrix, [usize::from(!across_lanes)]);
    let start = if result_type.is_vector() {
        build::shape_cast(rw, acc, flat)
    } else {
        build::broadcast(rw, acc, flat)
    };
    let total = (0..count(&outer)).fold(start, |total, row| {
        let (terms, mask) =
            (build::extract(rw, terms, &[row]), mask.map(|mask| build::extract(rw, mask, &[row])));
        if !across_lanes {
            let combined = build::combine(rw, kind, terms, total);
            return unless_masked(rw, mask, combined, total);
        }
        let first = build::extract(rw, start, &[row]);
        let sum = vector::Reduction::build(rw, ty.element(), terms, Some(first), kind);
        let sum = build::masked_value(rw, sum.0, mask);
        build::insert(rw, sum, total, &[row])
    });
    let result = if result_type.is_vector() {
        build::shape_cast(rw, total, result_type)
    } else {
        build::extract(rw, total, &[0])
    };
    rw.replace_op(root, &[result]);
    Some(())
}

/// The dimensions of a `vector.multi_reduction`, with the reduced ones last or first.
struct Regrouped {
    order: Vec<usize>,
    /// Where the reduced ones are in `order`.
    reduced: std::ops::Range<usize>,
}

impl Regrouped {
    fn of(rw: &Rewriter, reduction: vector::MultiDimReduction, across_lanes: bool) -> Self {
        let rank = rw.ty(reduction.source(rw)).rank();
        let (summed, kept): (Vec<usize>, Vec<usize>) =
            (0..rank).partition(|&dim| reduction.reduction_dims(rw).contains(&(dim as i64)));
        if across_lanes {
            Self { reduced: kept.len()..rank, order: [kept, summed].concat() }
        } else {
            Self { reduced: 0..summed.len(), order: [summed, kept].concat() }
        }
    }
}

/// Reduces `dims` of what `rearrange` makes of the source and the mask, into a result of type `ty`.
fn restate_multi_reduction(
    rw: &mut Rewriter,
    reduction: vector::MultiDimReduction,
    rearrange: impl Fn(&mut Rewriter, Value) -> Value,
    dims: &[i64],
    ty: Type,
) -> Option<()> {
    let (source, acc, kind) = (reduction.source(rw), reduction.acc(rw), reduction.kind(rw));
    let (root, mask) = build::step_outside(rw, reduction.0)?;
    let (terms, mask) = (rearrange(rw, source), mask.map(|mask| rearrange(rw, mask)));
    let reshape = |rw: &mut Rewriter, value, to: Type| {
        if to.is_vector() { build::shape_cast(rw, value, to) } else { value }
    };
    let start = reshape(rw, acc, ty);
    let new = vector::MultiDimReduction::build(rw, ty, terms, start, kind, dims);
    let total = build::masked_value(rw, new.0, mask);
    let result = reshape(rw, total, rw.ty(acc));
    rw.replace_op(root, &[result]);
    Some(())
}

/// Transposes the reduced dimensions to the end if they are reduced `across_lanes`, and else to the front.
pub fn reorder_multi_reduction(rw: &mut Rewriter, op: Op, across_lanes: i64) -> Option<()> {
    let reduction = vector::MultiDimReduction(op);
    let Regrouped { order, reduced } = Regrouped::of(rw, reduction, across_lanes != 0);
    if order.is_sorted() {
        return None;
    }
    let (dims, ty) = (Vec::from_iter(reduced.map(|dim| dim as i64)), rw.ty(reduction.acc(rw)));
    restate_multi_reduction(
        rw,
        reduction,
        |rw, value| build::transpose(rw, value, &order),
        &dims,
        ty,
    )
}

/// Merges the reduced dimensions into one and the others into one, once they are reordered.
pub fn flatten_multi_reduction(rw: &mut Rewriter, op: Op, across_lanes: i64) -> Option<()> {
    let reduction = vector::MultiDimReduction(op);
    let Regrouped { order, reduced } = Regrouped::of(rw, reduction, across_lanes != 0);
    let ty = rw.ty(reduction.source(rw));
    let is_flat = reduced.len() <= 1 && ty.rank() - reduced.len() <= 1;
    if is_flat || reduced.is_empty() || !order.is_sorted() || ty.scalable().contains(&true) {
        return None;
    }
    let terms: i64 = ty.shape()[reduced.clone()].iter().product();
    let sums = ty.element_count()? / terms;
    let (shape, dim) = match (reduced.len() == ty.rank(), across_lanes != 0) {
        (true, _) => (vec![terms], 0),
        (false, true) => (vec![sums, terms], 1),
        (false, false) => (vec![terms, sums], 0),
    };
    let (flat, result) = (ty.with_shape(&shape), rw.ty(reduction.acc(rw)).with_shape(&[sums]));
    restate_multi_reduction(
        rw,
        reduction,
        |rw, value| build::shape_cast(rw, value, flat),
        &[dim],
        result,
    )
}

pub fn scan(rw: &mut Rewriter, op: Op) -> Option<()> {
    let scan = vector::Scan(op);
    let (source, initial, dim) =
        (scan.source(rw), scan.initial_value(rw), scan.reduction_dim(rw) as usize);
    let ty = Some(rw.ty(source)).filter(|&ty| can_unroll(ty, [dim]))?;
    let mut sizes = ty.shape().to_vec();
    sizes[dim] = 1;
    let (mut result, mut total) = (source, None);
    for position in 0..ty.shape()[dim] {
        let term = match position - i64::from(!scan.inclusive(rw)) {
            -1 => build::shape_cast(
                rw,
                initial,
                Type::scalable_vector(&sizes, ty.scalable(), ty.element()),
            ),
            at => build::extract_range(rw, source, dim, at, 1),
        };
        let sum = total.map_or(term, |total| build::combine(rw, scan.kind(rw), total, term));
        (result, total) = (build::insert_range(rw, sum, result, dim, position), Some(sum));
    }
    let last = build::shape_cast(rw, total?, rw.ty(initial));
    rw.replace_op(op, &[result, last]);
    Some(())
}
