//! Structured ops that compute nothing, and ops on tensors that hold one value everywhere.

use super::tensor::{pad_amounts, pad_value};
use super::{Applied, erase, replace, replace_cast, replace_constant, replace_index, require};
use crate::emit;
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{
    Packing, Structured, constant_attr, constant_uniform, permuted, shapes_agree,
};
use tilewright_ir::{Attr, Ir, Op, Pattern, Rewriter, Value, ValueDef};

pub(crate) static FOLDS: &[Pattern] = &[
    Pattern::on(linalg::Index::KIND, index_of_unit_loop),
    Pattern::on(linalg::Transpose::KIND, forward_inputs),
    Pattern::on(linalg::Pack::KIND, pack_of_splat),
    Pattern::on(linalg::Unpack::KIND, pack_of_splat),
];

pub(crate) static CANONICAL: &[Pattern] = &[
    Pattern::on_any(erase_without_iterations),
    Pattern::on(linalg::Generic::KIND, forward_inputs),
    Pattern::on(linalg::Broadcast::KIND, forward_inputs),
    Pattern::on(linalg::Copy::KIND, |rw, op| {
        require(rw.operand(op, 0) == rw.operand(op, 1)).and_then(|()| forward_inputs(rw, op))
    }),
    Pattern::on(linalg::Copy::KIND, move_of_fill),
    Pattern::on(linalg::Copy::KIND, copy_over_fill),
    Pattern::on(linalg::Transpose::KIND, move_of_fill),
    Pattern::on(linalg::Transpose::KIND, merge_transposes),
    Pattern::on(linalg::Broadcast::KIND, merge_broadcasts),
    Pattern::on(linalg::Pack::KIND, move_of_fill),
    Pattern::on(tensor::Pad::KIND, pad_of_fill),
];

fn index_of_unit_loop(rw: &mut Rewriter, op: Op) -> Applied {
    let extents = Structured::of(rw, rw.parent_op(op)?)?.first_extents(rw);
    require(extents[linalg::Index(op).dim(rw) as usize] == 1)?;
    replace_index(rw, op, 0)
}

fn erase_without_iterations(rw: &mut Rewriter, op: Op) -> Applied {
    Structured::of(rw, op)?;
    require(rw.types(rw.operands(op)).iter().any(|ty| ty.is_memref() && ty.shape().contains(&0)))?;
    erase(rw, op)
}

/// An op that only yields its operands' elements, each at its own place, gives those operands.
fn forward_inputs(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, body) = (Structured(op), rw.body(op));
    require(rw.first_op(body) == rw.last_op(body))?;
    let maps = this.maps(rw);
    require(maps.iter().all(|&map| map == maps[0] && map.is_permutation()))?;
    let source = |(&yielded, &init): (&Value, &Value)| match rw.def(yielded) {
        ValueDef::Argument(block, at) if block == body => {
            Some(rw.operand(op, at as usize)).filter(|&source| {
                let (from, to) = (rw.ty(source), rw.ty(init));
                if to.is_memref() {
                    source == init
                } else {
                    from.is_tensor()
                        && from.with_shape(&[]) == to.with_shape(&[])
                        && shapes_agree(from.shape(), to.shape())
                }
            })
        }
        _ => None,
    };
    let sources: Vec<_> =
        rw.yielded(body).iter().zip(this.inits(rw)).map(source).collect::<Option<_>>()?;
    let results: Vec<_> = sources
        .into_iter()
        .zip(rw.types(rw.results(op)))
        .map(|(source, ty)| emit::cast(rw, source, ty))
        .collect();
    rw.replace_op(op, &results);
    Some(())
}

/// The scalar that a `linalg.fill` gave all of `tensor`.
pub(crate) fn fill_value(ir: &Ir, tensor: Value) -> Option<Value> {
    ir.defined_by::<linalg::Fill>(tensor).map(|fill| fill.inputs(ir)[0])
}

pub(crate) fn same_scalar(ir: &Ir, a: Value, b: Value) -> bool {
    a == b || constant_attr(ir, a).is_some_and(|constant| constant_attr(ir, b) == Some(constant))
}

/// Copying, transposing or packing a filled tensor fills the destination.
fn move_of_fill(rw: &mut Rewriter, op: Op) -> Applied {
    let (scalar, destination) = (fill_value(rw, rw.operand(op, 0))?, rw.operand(op, 1));
    let padding = rw.view::<linalg::Pack>(op).and_then(|pack| pack.padding_value(rw));
    require(
        rw.ty(scalar) == rw.ty(destination).element()
            && padding.is_none_or(|padding| same_scalar(rw, padding, scalar)),
    )?;
    let fill = emit::fill(rw, scalar, destination);
    rw.replace_op_with(op, fill);
    Some(())
}

fn pack_of_splat(rw: &mut Rewriter, op: Op) -> Applied {
    let (element, ty) = (constant_uniform(rw, rw.operand(op, 0))?, rw.ty(rw.result(op, 0)));
    require(
        ty.is_static()
            && Packing::of(rw, op)?
                .padding
                .is_none_or(|padding| constant_attr(rw, padding) == Some(element)),
    )?;
    replace_constant(rw, op, Attr::splat(element, ty))
}

fn copy_over_fill(rw: &mut Rewriter, op: Op) -> Applied {
    let unfilled = rw.defined_by::<linalg::Fill>(rw.operand(op, 1))?.outputs(rw)[0];
    rw.set_operand(op, 1, unfilled);
    Some(())
}

fn pad_of_fill(rw: &mut Rewriter, op: Op) -> Applied {
    let source = rw.operand(op, 0);
    let scalar = fill_value(rw, source).filter(|&scalar| {
        pad_value(rw, op).is_some_and(|padding| same_scalar(rw, padding, scalar))
    })?;
    let ([low, high], [size, before, after]) = (pad_amounts(rw, op), emit::variables());
    let sizes = emit::dims(rw, source)
        .into_iter()
        .enumerate()
        .map(|(dim, own)| emit::apply(rw, size + before + after, &[own, low[dim], high[dim]]));
    let sizes: Vec<_> = sizes.collect();
    let sizes = emit::sizes_for(rw, &sizes, rw.ty(rw.result(op, 0)).shape());
    let filled = emit::filled(rw, &sizes, scalar);
    replace_cast(rw, op, filled)
}

fn merge_transposes(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, earlier) =
        (linalg::Transpose(op), rw.defined_by::<linalg::Transpose>(rw.operand(op, 0))?);
    let order = permuted(earlier.permutation(rw), this.permutation(rw));
    let source = earlier.input(rw);
    if order.iter().copied().eq(0..order.len() as i64) && replace(rw, op, source).is_some() {
        return Some(());
    }
    require(permuted(rw.ty(source).shape(), &order) == rw.ty(this.init(rw)).shape())?;
    this.set_input(rw, source).set_permutation(rw, &order);
    Some(())
}

fn merge_broadcasts(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, earlier) =
        (linalg::Broadcast(op), rw.defined_by::<linalg::Broadcast>(rw.operand(op, 0))?);
    let kept: Vec<i64> = (0..rw.ty(this.init(rw)).rank() as i64)
        .filter(|dim| !this.dimensions(rw).contains(dim))
        .collect();
    let mut added: Vec<_> = earlier
        .dimensions(rw)
        .iter()
        .map(|&dim| kept[dim as usize])
        .chain(this.dimensions(rw).iter().copied())
        .collect();
    added.sort_unstable();
    this.set_input(rw, earlier.input(rw));
    rw.set_attr(op, "dimensions", Some(Attr::i64_array(&added)));
    Some(())
}
