//! Takes dimensions of one lane out of ops, and puts them back around the result.

use tilewright_ir::interfaces::transfer_mask_type;
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Trait, Type, Value};

use crate::emit;
use crate::vector::patterns::contract::Contract;
use crate::vector::patterns::permutation::rearranged;
use crate::vector::{Transfer, build};

/// The dimensions of `ty` from the first that has several lanes, or else its last.
fn after_leading_units(ty: Type) -> Vec<usize> {
    (0..ty.rank()).skip_while(|&dim| dim + 1 < ty.rank() && build::is_unit(ty, dim)).collect()
}

/// The dimensions of `ty` that have several lanes, or else its last.
fn long_dims(ty: Type) -> Vec<usize> {
    let long: Vec<usize> = (0..ty.rank()).filter(|&dim| !build::is_unit(ty, dim)).collect();
    if long.is_empty() { after_leading_units(ty) } else { long }
}

/// Replaces `root` by the transfer `new`, whose vector has the same lanes in fewer dimensions.
fn replace_transfer(rw: &mut Rewriter, (root, outer_mask): (Op, Option<Value>), mut new: Transfer) {
    let mask_type = transfer_mask_type(new.vector, new.map);
    new.mask = new.mask.map(|mask| build::shape_cast(rw, mask, mask_type));
    let outer_mask = outer_mask.map(|mask| build::shape_cast(rw, mask, mask_type));
    if new.is_write {
        new.value = build::shape_cast(rw, new.value, new.vector);
        return new.replace(rw, root, outer_mask);
    }
    let value = new.emit(rw, outer_mask);
    let value = build::shape_cast(rw, value, rw.ty(rw.result(root, 0)));
    rw.replace_op(root, &[value]);
}

pub fn transfer_without_leading(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = Transfer::unwrapped(rw, op)?;
    let kept = after_leading_units(transfer.vector);
    let dropped = transfer.vector.rank() - kept.len();
    (dropped > 0 && !transfer.in_bounds[..dropped].contains(&false))
        .then(|| replace_transfer(rw, (op, None), rearranged(&transfer, &kept)))
}

/// A transfer on a memref, on the view that lacks the `dropped` dimensions, all of size one.
fn on_smaller_view(rw: &mut Rewriter, op: Op, transfer: &Transfer, dropped: &[bool]) -> Option<()> {
    let kept: Vec<usize> = (0..transfer.vector.rank())
        .filter(|&at| transfer.dims()[at].is_some_and(|dim| !dropped[dim]))
        .collect();
    let is_masked = transfer.mask.is_some() || build::mask_around(rw, op).is_some();
    (dropped.contains(&true)
        && !(is_masked && kept.is_empty())
        && rw.ty(transfer.base).strides_and_offset().is_some())
    .then_some(())?;
    let place = build::step_outside(rw, op)?;
    let indices: Vec<Value> = transfer
        .indices
        .iter()
        .zip(dropped)
        .filter(|entry| !entry.1)
        .map(|entry| *entry.0)
        .collect();
    let (base, map) = (
        emit::drop_dims(rw, transfer.base, dropped),
        AffineMap::minor_identity(indices.len(), kept.len()),
    );
    replace_transfer(rw, place, Transfer { base, indices, map, ..rearranged(transfer, &kept) });
    Some(())
}

fn plain_on_memref(ir: &Ir, op: Op) -> Option<Transfer> {
    Transfer::of(ir, op)
        .filter(|it| ir.ty(it.base).is_memref() && it.map.is_minor_identity() && it.is_in_bounds())
}

/// A transfer from the start of a memref, without the dimensions of size one of either.
pub fn transfer_without_units(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = plain_on_memref(rw, op)?;
    let dropped: Vec<bool> = rw.ty(transfer.base).shape().iter().map(|&size| size == 1).collect();
    let is_at_start =
        transfer.indices.iter().all(|&index| emit::fold(rw, index) == Mixed::Const(0));
    let agree = transfer
        .extents()
        .into_iter()
        .zip(&dropped)
        .all(|(extent, &dropped)| (extent == (1, false)) == dropped);
    (is_at_start && agree).then(|| on_smaller_view(rw, op, &transfer, &dropped))?
}

/// The same for only the last dimensions, from any start.
pub fn transfer_without_trailing(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = plain_on_memref(rw, op)?;
    let (shape, extents) = (rw.ty(transfer.base).shape(), transfer.extents());
    let strides = rw.ty(transfer.base).strides_and_offset()?.0;
    let is_unit = |&dim: &usize| (shape[dim], strides[dim], extents[dim]) == (1, 1, (1, false));
    let count = (0..shape.len())
        .rev()
        .take(transfer.vector.rank().saturating_sub(1))
        .take_while(is_unit)
        .count();
    on_smaller_view(
        rw,
        op,
        &transfer,
        &(0..shape.len()).map(|dim| dim + count >= shape.len()).collect::<Vec<_>>(),
    )
}

fn elementwise_on(rw: &mut Rewriter, op: Op, dims_of: fn(Type) -> Vec<usize>) -> Option<()> {
    let &[result] = rw.results(op) else { return None };
    let ty =
        Some(rw.ty(result)).filter(|ty| ty.is_vector() && rw.has_trait(op, Trait::Elementwise))?;
    let small = Some(build::pick_dims(ty, dims_of(ty))).filter(|&small| small != ty)?;
    let operands = rw.operands(op).to_vec();
    let narrowed = |operand: Value| {
        if rw.ty(operand).is_vector() { build::shape_cast(rw, operand, small) } else { operand }
    };
    let operands: Vec<Value> = operands.into_iter().map(narrowed).collect();
    let new = build::elementwise(rw, op, &operands, small);
    let value = build::shape_cast(rw, rw.result(new, 0), ty);
    rw.replace_op(op, &[value]);
    Some(())
}

pub fn elementwise_without_leading(rw: &mut Rewriter, op: Op) -> Option<()> {
    elementwise_on(rw, op, after_leading_units)
}

pub fn elementwise_without_units(rw: &mut Rewriter, op: Op) -> Option<()> {
    elementwise_on(rw, op, long_dims)
}

/// Drops the loop behind the first dimension of the result, if that has one lane.
pub fn contraction_without_leading(rw: &mut Rewriter, op: Op) -> Option<()> {
    let mut contract = Contract::of(rw, op)?;
    let ty =
        Some(rw.ty(contract.operands[2])).filter(|&ty| ty.rank() > 1 && build::is_unit(ty, 0))?;
    let ((root, mask), dim) = (build::step_outside(rw, op)?, contract.loops[2][0]);
    for (operand, loops) in contract.operands.iter_mut().zip(&mut contract.loops) {
        let smaller =
            build::pick_dims(rw.ty(*operand), (0..loops.len()).filter(|&at| loops[at] != dim));
        *operand = build::shape_cast(rw, *operand, smaller);
        loops.retain(|&own| own != dim);
    }
    contract.forget_loop(dim);
    let mask = mask.map(|mask| build::shape_cast(rw, mask, contract.space(rw)));
    let result = contract.emit(rw, mask);
    let result = build::broadcast(rw, result, ty);
    rw.replace_op(root, &[result]);
    Some(())
}
