//! What constants, casts and selects must satisfy beyond their rows.

use super::Constant;
use crate::verify::{Verdict, checks};
use crate::{AttrKind, Ir, Op, Type};

pub(super) fn constant(ir: &Ir, op: Op) -> Verdict {
    let (value, ty) = (Constant(op).value(ir), ir.ty(ir.result(op, 0)));
    ensure!(!ty.is_int() || ty.is_signless_int(), "integer return type must be signless");
    ensure!(
        ty.is_shaped() || matches!(value.kind(), AttrKind::Int { .. } | AttrKind::Float { .. }),
        "value must be an integer, float, or elements attribute"
    );
    ensure!(
        !ty.scalable().contains(&true) || value.as_uniform().is_some(),
        "initializing scalable vectors with elements attribute is not supported unless it's a vector splat"
    );
    Ok(())
}

/// Both are scalars, or one kind of container with one shape. A cast changes neither sizes nor encodings.
fn same_container(from: Type, to: Type) -> bool {
    from.with_element(to.element()) == to
}

fn widths(ir: &Ir, op: Op) -> Result<(Type, Type), crate::Diagnostic> {
    checks::cast(ir, op, same_container)?;
    Ok((ir.ty(ir.operand(op, 0)).element(), ir.ty(ir.result(op, 0)).element()))
}

pub(super) fn convert(ir: &Ir, op: Op) -> Verdict {
    widths(ir, op).map(drop)
}

pub(super) fn widen(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = widths(ir, op)?;
    ensure!(
        from.bits() < to.bits(),
        "result type '{to}' must be wider than operand type '{from}': they are cast incompatible"
    );
    Ok(())
}

pub(super) fn narrow(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = widths(ir, op)?;
    ensure!(
        from.bits() > to.bits(),
        "result type '{to}' must be shorter than operand type '{from}': they are cast incompatible"
    );
    Ok(())
}

pub(super) fn index_cast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| {
        let crosses = |a: Type, b: Type| a.element().is_index() && b.element().is_signless_int();
        same_container(from, to) && (crosses(from, to) || crosses(to, from))
    })
}

pub(super) fn bitcast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| {
        let has_bits = |ty: Type| ty.element().is_signless_int() || ty.element().is_float();
        same_container(from, to)
            && has_bits(from)
            && has_bits(to)
            && from.element().bits() == to.element().bits()
    })
}

pub(super) fn select(ir: &Ir, op: Op) -> Verdict {
    let (condition, ty) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)));
    let fits =
        condition.is_bool() || (!ty.is_memref() && condition == ty.with_element(Type::bool()));
    ensure!(
        fits,
        "failed to verify that condition is signless i1 or has matching shape: '{condition}' for '{ty}'"
    );
    Ok(())
}
