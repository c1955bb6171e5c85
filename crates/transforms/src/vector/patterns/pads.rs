//! A transfer can run past the end of its base, which is all that padding at the end does.

use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Type, Value};

use crate::emit;
use crate::pads::{map_region, padded_layout, padding_value, uniform_padding};
use crate::vector::Transfer;

/// The op that made `value` by adding one value at the end of each dimension.
fn end_padding(ir: &Ir, value: Value) -> Option<tensor::Pad> {
    let pad = ir.defined_by::<tensor::Pad>(value)?;
    let low = emit::fold_all(ir, &Mixed::join(pad.static_low(ir), pad.low(ir)));
    (low.iter().all(|&amount| amount == Mixed::Const(0)) && padding_value(ir, pad).is_some())
        .then_some(pad)
}

/// Only the dimensions that the vector runs along are checked, so no other may be padded.
fn spans_all_padding(ir: &Ir, transfer: &Transfer, pad: tensor::Pad) -> bool {
    let high = emit::fold_all(ir, &Mixed::join(pad.static_high(ir), pad.high(ir)));
    (0..high.len()).all(|dim| transfer.map.uses_dim(dim) || high[dim] == Mixed::Const(0))
}

pub(super) fn read_of_pad(rw: &mut Rewriter, op: Op) -> Option<()> {
    let read = Transfer::whole(rw, op)?;
    let pad = end_padding(rw, read.base).filter(|&pad| spans_all_padding(rw, &read, pad))?;
    let value = uniform_padding(rw, pad)?;
    Transfer { base: pad.source(rw), value, ..read }.with_evident_bounds(rw).replace(rw, op, None);
    Some(())
}

/// `extract_slice(write(v, pad(x)))`, where the slice takes the padding off again.
pub(super) fn trimmed_write_to_pad(rw: &mut Rewriter, op: Op) -> Option<()> {
    let slice = Slice::of(rw, op)?.folded(rw);
    let write = Transfer::unwrapped(rw, rw.defining_op(slice.whole)?)
        .filter(|write| write.mask.is_none())?;
    let source =
        end_padding(rw, write.base).filter(|&pad| spans_all_padding(rw, &write, pad))?.source(rw);
    let has_size = |(dim, &size): (usize, &Mixed)| {
        emit::find_dim(rw, source, dim).is_ok_and(|own| emit::same(rw, own, size))
    };
    let trims = rw.ty(source) == rw.ty(slice.part)
        && slice.has_unit_strides(rw)
        && slice.offsets.iter().all(|&offset| offset == Mixed::Const(0))
        && slice.sizes.iter().enumerate().all(has_size);
    trims.then(|| Transfer { base: source, ..write }.with_evident_bounds(rw).replace(rw, op, None))
}

pub(super) fn insertion_of_pad(rw: &mut Rewriter, op: Op) -> Option<()> {
    let slice = Slice::of(rw, op).filter(|slice| slice.has_unit_strides(rw))?;
    let ty = Some(rw.ty(slice.part))
        .filter(|ty| ty.element_count() > Some(0) && ty.element().is_scalar())?;
    let pad = end_padding(rw, slice.part)?;
    let padding = uniform_padding(rw, pad);
    let read = Transfer::read(rw, pad.source(rw), Type::vector(ty.shape(), ty.element()), padding);
    let padded = read.with_evident_bounds(rw).emit(rw, None);
    let dropped = slice.dropped_dims(rw);
    let map = AffineMap::picking(dropped.len(), (0..dropped.len()).filter(|&dim| !dropped[dim]));
    let indices = emit::values(rw, &slice.offsets);
    Transfer { indices, map, ..Transfer::write(rw, padded, slice.whole) }.replace(rw, op, None);
    Some(())
}

/// A pad that no transfer has absorbed becomes a fill and an insertion, which can be vectorized.
pub(super) fn decompose(rw: &mut Rewriter, op: Op) -> Option<()> {
    let pad = tensor::Pad(op);
    let (ty, (sizes, inner)) = (rw.ty(pad.result(rw)), padded_layout(rw, pad));
    let dynamic = Mixed::split(&emit::sizes_for(rw, &sizes, ty.shape())).1;
    let empty = tensor::Empty::build(rw, ty, &dynamic).result(rw);
    let background = match uniform_padding(rw, pad) {
        Some(padding) => {
            let fill = emit::fill(rw, padding, empty);
            rw.result(fill, 0)
        }
        None => map_region(rw, rw.body(op), empty),
    };
    let result = emit::insert_slice(rw, pad.source(rw), background, &inner);
    rw.replace_op(op, &[result]);
    Some(())
}
