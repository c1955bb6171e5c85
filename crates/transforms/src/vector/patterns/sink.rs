//! Moves an elementwise op up past what only rearranges its operands.

use tilewright_ir::dialects::vector;
use tilewright_ir::interfaces::{constant_uniform, is_pure};
use tilewright_ir::{Attr, Ir, Op, Rewriter, Trait, Type, Value};

use crate::emit;
use crate::vector::build;

fn is_lanewise(ir: &Ir, op: Op) -> bool {
    ir.has_trait(op, Trait::Elementwise)
        && is_pure(ir, op)
        && !ir.is::<vector::FMA>(op)
        && matches!(ir.results(op), &[result] if ir.ty(result).is_vector())
        && ir.operands(op).iter().all(|&operand| ir.ty(operand).is_vector())
}

/// `op` on what `source` finds for each operand, if all of those have one shape. Splats adapt.
fn on_sources(
    rw: &mut Rewriter,
    op: Op,
    source: impl Fn(&Ir, Value) -> Option<Value>,
) -> Option<Value> {
    let operands = rw.operands(op).to_vec();
    let like =
        rw.ty(operands.iter().find_map(|&operand| source(rw, operand))?).with_element(Type::bool());
    let fitting = |ir: &Ir, operand| {
        source(ir, operand).filter(|&found| ir.ty(found).with_element(Type::bool()) == like)
    };
    operands
        .iter()
        .all(|&operand| fitting(rw, operand).is_some() || constant_uniform(rw, operand).is_some())
        .then_some(())?;
    let smaller = |operand: Value| {
        fitting(rw, operand).or_else(|| {
            let scalar = constant_uniform(rw, operand)?;
            let ty = like.with_element(rw.ty(operand).element());
            Some(emit::constant(rw, if ty.is_vector() { Attr::splat(scalar, ty) } else { scalar }))
        })
    };
    let sources: Vec<Value> = operands.into_iter().filter_map(smaller).collect();
    let new = build::elementwise(rw, op, &sources, like);
    Some(rw.result(new, 0))
}

pub(super) fn before_broadcast(rw: &mut Rewriter, op: Op) -> Option<()> {
    is_lanewise(rw, op).then_some(())?;
    let small = on_sources(rw, op, |ir, operand| {
        Some(ir.defined_by::<vector::Broadcast>(operand)?.source(ir))
    })?;
    let result = build::broadcast(rw, small, rw.ty(rw.result(op, 0)));
    rw.replace_op(op, &[result]);
    Some(())
}

pub(super) fn before_transpose(rw: &mut Rewriter, op: Op) -> Option<()> {
    is_lanewise(rw, op).then_some(())?;
    let first =
        rw.operands(op).iter().find_map(|&operand| rw.defined_by::<vector::Transpose>(operand))?;
    let order = build::order_of(rw, first);
    let plain = on_sources(rw, op, |ir, operand| {
        let transpose = ir.defined_by::<vector::Transpose>(operand)?;
        (transpose.permutation(ir) == first.permutation(ir)).then(|| transpose.vector(ir))
    })?;
    let result = build::transpose(rw, plain, &order);
    rw.replace_op(op, &[result]);
    Some(())
}

/// Computes only the lanes that are extracted, where nothing needs the others.
pub(super) fn only_extracted_lanes(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (source, position) = (rw.operand(op, 0), vector::Extract(op).static_position(rw));
    let producer = rw
        .defining_op(source)
        .filter(|&producer| is_lanewise(rw, producer) && rw.only_use(source).is_some())?;
    let ty = rw.ty(rw.result(op, 0));
    (position.iter().all(|&at| at >= 0) && ty == build::inner_type(rw.ty(source), position.len()))
        .then_some(())?;
    let parts: Vec<Value> = rw
        .operands(producer)
        .to_vec()
        .into_iter()
        .map(|operand| build::extract(rw, operand, position))
        .collect();
    let new = build::elementwise(rw, producer, &parts, ty);
    rw.replace_op(op, &[rw.result(new, 0)]);
    Some(())
}
