//! A transfer on a slice is a transfer on the whole, further along.

use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineMap, Mixed, Op, Rewriter, Value};

use crate::emit;
use crate::vector::{Transfer, build};

/// `transfer`, whose base is the part of `slice`, on the whole of it.
fn widened(rw: &mut Rewriter, transfer: Transfer, slice: &Slice) -> Transfer {
    let dropped = slice.dropped_dims(rw);
    let kept: Vec<usize> = (0..dropped.len()).filter(|&dim| !dropped[dim]).collect();
    let mut indices: Vec<Mixed> = slice.offsets.clone();
    for (&dim, &index) in kept.iter().zip(&transfer.indices) {
        indices[dim] = emit::add(rw, indices[dim], index);
    }
    let map = transfer.map.compose(AffineMap::picking(dropped.len(), kept));
    Transfer { base: slice.whole, indices: emit::values(rw, &indices), map, ..transfer }
}

/// A lane beyond the slice must stay beyond the base, so only transfers in bounds can move.
fn fold_slice(
    rw: &mut Rewriter,
    op: Op,
    is_slice: impl Fn(&Rewriter, Value) -> bool,
) -> Option<()> {
    let transfer = Transfer::of(rw, op)
        .filter(|it| it.is_in_bounds() && it.mask.is_none() && is_slice(rw, it.base))?;
    let slice =
        Slice::of(rw, rw.defining_op(transfer.base)?).filter(|slice| slice.has_unit_strides(rw))?;
    let (root, mask) = build::step_outside(rw, op)?;
    widened(rw, transfer, &slice).replace(rw, root, mask);
    Some(())
}

pub(super) fn read_of_slice(rw: &mut Rewriter, op: Op) -> Option<()> {
    fold_slice(rw, op, |ir, base| ir.defined_by::<tensor::ExtractSlice>(base).is_some())
}

pub(super) fn transfer_of_subview(rw: &mut Rewriter, op: Op) -> Option<()> {
    fold_slice(rw, op, |ir, base| ir.defined_by::<memref::Subview>(base).is_some())
}

pub(super) fn insertion_of_write(rw: &mut Rewriter, op: Op) -> Option<()> {
    let slice = Slice::of(rw, op).filter(|slice| slice.has_unit_strides(rw))?;
    let write =
        Transfer::whole(rw, rw.defining_op(slice.part)?).filter(|write| write.covers_base(rw))?;
    widened(rw, write, &slice).replace(rw, op, None);
    Some(())
}
