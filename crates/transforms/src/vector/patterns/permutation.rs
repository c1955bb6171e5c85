//! Takes transposition and repetition out of a transfer's map, into ops of their own.

use tilewright_ir::interfaces::transfer_mask_type;
use tilewright_ir::{AffineExpr, Op, Rewriter, Type};

use crate::vector::{Transfer, build};

/// Where each dimension of the vector would be if the transfer ran along the last dimensions of its
/// base in order. Broadcast dimensions take the places that are left.
pub(in crate::vector) fn natural_places(transfer: &Transfer) -> Option<Vec<usize>> {
    let (dims, rank) = (transfer.dims(), transfer.vector.rank());
    let place = |dim: usize| (dim + rank).checked_sub(transfer.indices.len());
    let taken: Vec<usize> = dims.iter().flatten().map(|&dim| place(dim)).collect::<Option<_>>()?;
    let mut free = (0..rank).filter(|place| !taken.contains(place));
    dims.into_iter().map(|dim| dim.map_or_else(|| free.next(), place)).collect()
}

/// The transfer with only these dimensions of its vector, in this order.
pub(in crate::vector) fn rearranged(transfer: &Transfer, dims: &[usize]) -> Transfer {
    Transfer {
        vector: build::pick_dims(transfer.vector, dims.iter().copied()),
        map: transfer.map.with_results(dims.iter().map(|&dim| transfer.map.results()[dim])),
        in_bounds: dims.iter().map(|&dim| transfer.in_bounds[dim]).collect(),
        ..transfer.clone()
    }
}

pub(super) fn transpose_outside(rw: &mut Rewriter, op: Op) -> Option<()> {
    let transfer = Transfer::unwrapped(rw, op)?;
    let places = natural_places(&transfer).filter(|places| !places.is_sorted())?;
    let order = build::inverse(&places);
    let plain = rearranged(&transfer, &order);
    if transfer.is_write {
        let value = build::transpose(rw, transfer.value, &order);
        plain.storing(rw, value).replace(rw, op, None);
    } else {
        let value = plain.emit(rw, None);
        let value = build::transpose(rw, value, &places);
        rw.replace_op(op, &[value]);
    }
    Some(())
}

pub(super) fn broadcast_outside(rw: &mut Rewriter, op: Op) -> Option<()> {
    let read = Transfer::unwrapped(rw, op)?;
    let leading = read.dims().iter().take_while(|dim| dim.is_none()).count();
    let smaller = rearranged(&read, &(leading..read.vector.rank()).collect::<Vec<_>>());
    let needs_its_lane = read.mask.is_some() && leading == read.vector.rank();
    (leading > 0 && !needs_its_lane && natural_places(&smaller)?.is_sorted()).then_some(())?;
    let value = smaller.emit(rw, None);
    let value = build::broadcast(rw, value, read.vector);
    rw.replace_op(op, &[value]);
    Some(())
}

/// A write that skips inner dimensions of its base gets one lane along each.
pub(super) fn add_skipped_dims(rw: &mut Rewriter, op: Op) -> Option<()> {
    let write = Transfer::unwrapped(rw, op)?;
    let first = write.dims().into_iter().flatten().min()?;
    let skipped: Vec<usize> =
        (first..write.indices.len()).filter(|&dim| !write.map.uses_dim(dim)).collect();
    (!skipped.is_empty()).then_some(())?;
    let (count, old) = (skipped.len(), write.vector);
    let ty = Type::scalable_vector(
        &[&vec![1; count], old.shape()].concat(),
        &[&vec![false; count], old.scalable()].concat(),
        old.element(),
    );
    let map = write.map.with_results(
        skipped.into_iter().map(AffineExpr::dim).chain(write.map.results().iter().copied()),
    );
    let mask = write.mask.map(|mask| build::shape_cast(rw, mask, transfer_mask_type(ty, map)));
    let (value, in_bounds) = (
        build::broadcast(rw, write.value, ty),
        [vec![true; count], write.in_bounds.clone()].concat(),
    );
    Transfer { map, mask, in_bounds, ..write }.storing(rw, value).replace(rw, op, None);
    Some(())
}
