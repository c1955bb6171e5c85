//! The fold and the canonical forms of `to_layout`.

use super::is_empty;
use super::virtual_grids::virtual_grid;
use tilewright_ir::dialects::tt::{self, D2mToLayout, ToLayout, Transfer};
use tilewright_ir::{Ir, Op, Pattern, Rewriter, Value};

pub(crate) const FOLDS: &[Pattern] =
    &[Pattern::on(ToLayout::KIND, fold), Pattern::on(D2mToLayout::KIND, fold)];

pub(crate) const CANONICAL: &[Pattern] = &[
    Pattern::on(ToLayout::KIND, of_empty),
    Pattern::on(D2mToLayout::KIND, of_empty),
    Pattern::on(ToLayout::KIND, skip_middle),
    Pattern::on(D2mToLayout::KIND, skip_middle),
];

/// The input, if the op on tensors changes nothing.
pub fn folded(ir: &Ir, op: Op) -> Option<Value> {
    let (&[input, output], [from, to]) = (ir.operands(op), Transfer::of(ir, op)?.types) else {
        return None;
    };
    let is_same_type = from == to && ir.ty(input) == ir.ty(output) && ir.ty(input).is_tensor();
    (is_same_type && virtual_grid(ir, input) == virtual_grid(ir, output)).then_some(input)
}

fn fold(rw: &mut Rewriter, op: Op) -> Option<()> {
    folded(rw, op).map(|input| rw.replace_op(op, &[input]))
}

fn of_empty(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (input, output) = (rw.operand(op, 0), rw.operand(op, 1));
    let (ty, grid) = (rw.ty(output), virtual_grid(rw, output));
    let source = rw.defining_op(input).filter(|_| is_empty(rw, input) && ty.is_static())?;
    let kind = if grid.is_empty() { rw.kind(source) } else { tt::D2mEmpty::KIND };
    let empty = rw.create_simple(kind, &[], &[ty]);
    for (name, value) in grid {
        rw.set_attr(empty, name, Some(value));
    }
    rw.replace_op_with(op, empty);
    Some(())
}

/// Two conversions become one, unless the type between them changes a value.
fn skip_middle(rw: &mut Rewriter, op: Op) -> Option<()> {
    let first = rw.defining_op(rw.operand(op, 0)).filter(|&first| rw.kind(first) == rw.kind(op))?;
    let ([from, middle], [_, to]) = (own_types(rw, first)?, own_types(rw, op)?);
    let [from, middle, to] =
        [from, middle, to].map(|ty| tt::spec_of(ty).ok().map(|spec| spec.element.data));
    let (from, middle, to) = (from?, middle?, to?);
    (middle.holds(from) || (middle == to && !to.is_block())).then_some(())?;
    rw.set_operand(op, 0, rw.operand(first, 0));
    rw.set_attr(op, "layout", None);
    Some(())
}

/// The types of both sides, if they alone say what the op does.
fn own_types(ir: &Ir, op: Op) -> Option<[tilewright_ir::Type; 2]> {
    let transfer = Transfer::of(ir, op).filter(|_| ir.attr(op, tt::LOGICAL_TYPES).is_none())?;
    Transfer::between(transfer.types).logical_shapes().map(|_| transfer.types)
}
