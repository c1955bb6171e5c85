//! Transfers as plainer memory ops, and the masks and bounds checks that they carry.

use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{scf, vector};
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, Type, Value};

use crate::emit;
use crate::vector::patterns::permutation::natural_places;
use crate::vector::{Transfer, build};

/// Whether the lanes of each row lie side by side in a memref.
pub(super) fn has_contiguous_rows(ir: &Ir, transfer: &Transfer) -> bool {
    let strides = ir.ty(transfer.base).strides_and_offset().map(|layout| layout.0);
    strides.is_some_and(|strides| strides.last().is_none_or(|&last| last == 1))
        && natural_places(transfer).is_some_and(|places| places.is_sorted())
}

/// A transfer of at most `max_rank` dimensions that needs no bounds check is a load or a store.
pub fn as_load_or_store(rw: &mut Rewriter, op: Op, max_rank: i64) -> Option<()> {
    let transfer = Transfer::unwrapped(rw, op)
        .filter(|it| it.is_in_bounds() && has_contiguous_rows(rw, it))?;
    let Transfer { value, vector: ty, base, ref indices, mask, .. } = transfer;
    let is_plain = transfer.map.is_minor_identity();
    (ty.rank() as i64 <= max_rank
        && ty.rank() <= indices.len()
        && (mask.is_none() || (ty.rank() == 1 && is_plain)))
        .then_some(())?;
    if transfer.is_write {
        let store = match mask {
            Some(mask) => vector::MaskedStore::build(rw, base, indices, mask, value).0,
            None => vector::Store::build(rw, value, base, indices).0,
        };
        rw.replace_op_with(op, store);
        return Some(());
    }
    let distinct = |(at, dim): (usize, Option<usize>)| {
        dim.map_or((1, false), |_| (ty.shape()[at], ty.scalable()[at]))
    };
    let (shape, scalable): (Vec<i64>, Vec<bool>) =
        transfer.dims().into_iter().enumerate().map(distinct).unzip();
    let loaded = match mask {
        Some(mask) => {
            let padding = build::broadcast(rw, value, ty);
            vector::MaskedLoad::build(rw, ty, base, indices, mask, padding).result(rw)
        }
        None => vector::Load::build(
            rw,
            Type::scalable_vector(&shape, &scalable, ty.element()),
            base,
            indices,
        )
        .result(rw),
    };
    let result = build::broadcast(rw, loaded, ty);
    rw.replace_op(op, &[result]);
    Some(())
}

/// The mask of a `vector.mask` around a transfer or a gather becomes that op's own.
pub fn absorb_mask(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (wrapper, inner) = (vector::Mask(op), rw.first_op(rw.body(op))?);
    let mask = wrapper.mask(rw);
    if let Some(gather) = rw.view::<vector::Gather>(inner) {
        let both = emit::arithmetic(rw, arith::AndI::KIND, &[mask, gather.mask(rw)]);
        rw.move_here(inner);
        let mut result = gather.set_mask(rw, both).result(rw);
        if let Some(passthru) = wrapper.passthru(rw) {
            result = emit::arithmetic(rw, arith::Select::KIND, &[mask, result, passthru]);
        }
        rw.replace_op(op, &[result]);
        return Some(());
    }
    let transfer =
        Transfer::of(rw, inner).filter(|it| it.mask.is_none() && wrapper.passthru(rw).is_none())?;
    Transfer { mask: Some(mask), ..transfer }.replace(rw, op, None);
    Some(())
}

/// How many elements of the base are left from the start of the transfer, along dimension `dim`.
pub(super) fn room(rw: &mut Rewriter, transfer: &Transfer, dim: usize) -> Mixed {
    let size = emit::dim(rw, transfer.base, dim);
    emit::sub(rw, size, transfer.indices[dim])
}

/// The bounds check of a transfer of one dimension becomes a mask.
pub fn bounds_as_mask(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = Transfer::unwrapped(rw, op).filter(|it| it.in_bounds == [false])?;
    let left = room(rw, &transfer, transfer.dims()[0]?);
    let inside = build::leading_mask(rw, transfer.vector, &[left]);
    let mask = transfer
        .mask
        .map_or(inside, |mask| emit::arithmetic(rw, arith::AndI::KIND, &[mask, inside]));
    Transfer { mask: Some(mask), in_bounds: vec![true], ..transfer }.replace(rw, op, None);
    Some(())
}

/// Tests once whether a transfer on a memref is in bounds, and then runs without a check if it is.
pub fn split_full_and_partial(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = Transfer::unwrapped(rw, op)
        .filter(|it| !it.is_in_bounds() && rw.ty(it.base).is_memref())?;
    rw.parent_op(op).filter(|&parent| !rw.is::<scf::If>(parent))?;
    let mut all_fit = None;
    for (at, dim) in transfer.dims().into_iter().enumerate() {
        if let Some(dim) = dim.filter(|_| !transfer.in_bounds[at]) {
            let (lanes, left) =
                (build::lane_count(rw, transfer.vector, at), room(rw, &transfer, dim));
            let fits = emit::compare(rw, lanes, CmpIPredicate::Sle, left);
            all_fit =
                Some(all_fit.map_or(fits, |others| {
                    emit::arithmetic(rw, arith::AndI::KIND, &[others, fits])
                }));
        }
    }
    let full = Transfer { in_bounds: vec![true; transfer.vector.rank()], ..transfer };
    let results_of = |rw: &Rewriter, op: Op| -> Vec<Value> { rw.results(op).to_vec() };
    let types = rw.types(rw.results(op));
    let choice = emit::if_else(
        rw,
        all_fit?,
        &types,
        |rw| {
            let unchecked = full.build(rw);
            results_of(rw, unchecked)
        },
        |rw| {
            let checked = rw.clone_op(op, &mut Mapping::new());
            results_of(rw, checked)
        },
    );
    rw.replace_op_with(op, choice.0);
    Some(())
}
