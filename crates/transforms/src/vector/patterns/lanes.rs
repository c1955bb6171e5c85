//! Chains of ops that only rearrange lanes.

use tilewright_ir::dialects::{ub, vector};
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Attr, Ir, Op, Rewriter, Type, Value};

use crate::emit;
use crate::vector::build;

/// How many insertions at other positions an extraction looks past.
const MAX_SKIPPED_INSERTS: usize = 1024;

/// The result of `op`, which rearranges `source`, where the order of the lanes cannot matter.
fn trivially(rw: &mut Rewriter, op: Op, source: Value) -> Option<Value> {
    let ty = rw.ty(rw.result(op, 0));
    if let Some(scalar) = constant_uniform(rw, source) {
        return Some(emit::constant(
            rw,
            if ty.is_vector() { Attr::splat(scalar, ty) } else { scalar },
        ));
    }
    if rw.defined_by::<ub::Poison>(source).is_some() {
        return Some(build::poison(rw, ty));
    }
    let scalar = rw.defined_by::<vector::Broadcast>(source)?.source(rw);
    rw.ty(scalar).is_scalar().then(|| build::broadcast(rw, scalar, ty))
}

/// Replaces `op`, whose first operand it rearranges, trivially or else by what `simpler` finds.
fn fold(
    rw: &mut Rewriter,
    op: Op,
    simpler: impl FnOnce(&mut Rewriter, Value, Type) -> Option<Value>,
) -> Option<()> {
    let (source, ty) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)));
    let value = trivially(rw, op, source).or_else(|| simpler(rw, source, ty))?;
    rw.replace_op(op, &[value]);
    Some(())
}

pub(super) fn broadcast(rw: &mut Rewriter, op: Op) -> Option<()> {
    fold(rw, op, |rw, source, ty| match rw.defined_by::<vector::Broadcast>(source) {
        Some(inner) => Some(build::broadcast(rw, inner.source(rw), ty)),
        None => (rw.ty(source) == ty).then_some(source),
    })
}

pub(super) fn transpose(rw: &mut Rewriter, op: Op) -> Option<()> {
    let order = build::order_of(rw, vector::Transpose(op));
    fold(rw, op, |rw, source, ty| {
        if let Some(inner) = rw.defined_by::<vector::Transpose>(source) {
            let first = build::order_of(rw, inner);
            let both: Vec<usize> = order.iter().map(|&dim| first[dim]).collect();
            return Some(build::transpose(rw, inner.vector(rw), &both));
        }
        let keeps_order =
            order.iter().filter(|&&dim| !build::is_unit(rw.ty(source), dim)).is_sorted();
        (keeps_order && ty == rw.ty(source)).then_some(source)
    })
}

pub(super) fn shape_cast(rw: &mut Rewriter, op: Op) -> Option<()> {
    fold(rw, op, |rw, source, ty| match rw.defined_by::<vector::ShapeCast>(source) {
        Some(inner) => Some(build::shape_cast(rw, inner.source(rw), ty)),
        None => (rw.ty(source) == ty).then_some(source),
    })
}

fn static_position(position: &'static [i64]) -> Option<&'static [i64]> {
    position.iter().all(|&at| at >= 0).then_some(position)
}

pub(super) fn extract(rw: &mut Rewriter, op: Op) -> Option<()> {
    let position = vector::Extract(op).static_position(rw);
    fold(rw, op, |rw, source, ty| {
        let position = static_position(position)
            .filter(|position| build::inner_type(rw.ty(source), position.len()) == ty)?;
        let (whole, position) = simpler_origin(rw, source, position)?;
        let part = build::extract(rw, whole, &position);
        Some(build::broadcast(rw, part, ty))
    })
}

/// An earlier vector, and the position in it, from which the same lanes can be broadcast.
fn simpler_origin(ir: &Ir, source: Value, position: &[i64]) -> Option<(Value, Vec<i64>)> {
    if position.is_empty() && ir.ty(source).rank() > 0 {
        return Some((source, Vec::new()));
    }
    let op = ir.defining_op(source)?;
    if let Some(outer) = ir.view::<vector::Extract>(op) {
        let first = static_position(outer.static_position(ir))
            .filter(|first| first.len() < ir.ty(outer.source(ir)).rank())?;
        return Some((outer.source(ir), [first, position].concat()));
    }
    if let Some(broadcast) = ir.view::<vector::Broadcast>(op) {
        let small = ir.ty(broadcast.source(ir));
        let own = position.iter().skip(ir.ty(source).rank() - small.rank()).enumerate();
        return Some((
            broadcast.source(ir),
            own.map(|(dim, &at)| if build::is_unit(small, dim) { 0 } else { at }).collect(),
        ));
    }
    if let Some(transpose) =
        ir.view::<vector::Transpose>(op).filter(|_| position.len() == ir.ty(source).rank())
    {
        let order = build::inverse(&build::order_of(ir, transpose));
        return Some((transpose.vector(ir), order.iter().map(|&dim| position[dim]).collect()));
    }
    let mut rest = source;
    for _ in 0..MAX_SKIPPED_INSERTS {
        let Some(insert) = ir.defined_by::<vector::Insert>(rest) else { break };
        let Some(written) = static_position(insert.static_position(ir)) else { break };
        if let Some(within) = position.strip_prefix(written) {
            return Some((insert.value_to_store(ir), within.to_vec()));
        } else if written.starts_with(position) {
            break;
        }
        rest = insert.dest(ir);
    }
    (rest != source).then(|| (rest, position.to_vec()))
}

/// An insertion that replaces every lane.
pub(super) fn insert(rw: &mut Rewriter, op: Op) -> Option<()> {
    let insert = vector::Insert(op);
    let (part, ty) = (insert.value_to_store(rw), rw.ty(insert.dest(rw)));
    let position = static_position(insert.static_position(rw))?;
    (0..position.len()).all(|dim| build::is_unit(ty, dim)).then(|| {
        let whole = build::broadcast(rw, part, ty);
        rw.replace_op(op, &[whole]);
    })
}

pub(super) fn extract_range(rw: &mut Rewriter, op: Op) -> Option<()> {
    fold(rw, op, |rw, source, ty| (rw.ty(source) == ty).then_some(source))
}

/// A reduction over dimensions of one lane is one step of it.
pub(super) fn reduction_of_one(rw: &mut Rewriter, op: Op) -> Option<()> {
    let reduction = vector::MultiDimReduction(op);
    let (source, acc) = (reduction.source(rw), reduction.acc(rw));
    reduction
        .reduction_dims(rw)
        .iter()
        .all(|&dim| build::is_unit(rw.ty(source), dim as usize))
        .then_some(())?;
    let (root, mask) = build::step_outside(rw, op)?;
    let ty = rw.ty(acc);
    let squeeze = |rw: &mut Rewriter, value: Value| match ty.is_vector() {
        true => build::shape_cast(rw, value, ty),
        false => build::extract(rw, value, &vec![0; rw.ty(value).rank()]),
    };
    let term = squeeze(rw, source);
    let mut result = build::combine(rw, reduction.kind(rw), acc, term);
    if let Some(mask) = mask.map(|mask| squeeze(rw, mask)) {
        result = emit::arithmetic(
            rw,
            tilewright_ir::dialects::arith::Select::KIND,
            &[mask, result, acc],
        );
    }
    rw.replace_op(root, &[result]);
    Some(())
}
