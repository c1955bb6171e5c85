//! What the layout ops and attributes must satisfy.
//!
//! A `#tt.metal_layout` is checked against its tensor where an op uses both. Today's layouts are
//! often written loosely by hand, so their sizes are checked only when data is placed.

use super::types::stored_type;
use super::{
    Constant, Fields, Space, Transfer, TtnnLayout, ViewLayout, is_logical, is_tile, spec_of,
};
use crate::define::fields::{AttrType, IntElements};
use crate::interfaces::inits;
use crate::verify::{Verdict, checks};
use crate::{Attr, Diagnostic, Ir, Op, Type};
use tilewright_layout::sizes_text;

pub(super) fn destination_style(ir: &Ir, op: Op) -> Verdict {
    let outputs = ir.types(&ir.operands(op)[inits(ir, op)]);
    let tensors: Vec<Type> = outputs.into_iter().filter(|ty| ty.is_tensor()).collect();
    checks::same_types(ir, "results, one for each output tensor,", ir.results(op), &tensors)
}

pub(super) fn to_layout(ir: &Ir, op: Op) -> Verdict {
    ends(ir, op, [ir.operand(op, 0), ir.operand(op, 1)].map(|value| ir.ty(value)))?;
    destination_style(ir, op)
}

pub(super) fn view(ir: &Ir, op: Op) -> Verdict {
    ends(ir, op, [ir.operand(op, 0), ir.result(op, 0)].map(|value| ir.ty(value)))
}

fn ends(ir: &Ir, op: Op, [from, to]: [Type; 2]) -> Verdict {
    ensure!(
        from.is_tensor() == to.is_tensor(),
        "input and output types must be the same kind: both tensors, or both memrefs"
    );
    let Some(transfer) = Transfer::of(ir, op) else { return Ok(()) };
    if let Some([from, to]) = transfer.logical_shapes().filter(|_| !transfer.reinterprets) {
        ensure!(
            from == to,
            "keeps the logical shape, but the input has {} and the output {}",
            sizes_text(&from),
            sizes_text(&to)
        );
    }
    for (side, ty) in ["input", "output"].into_iter().zip(transfer.types) {
        let is_metal = matches!(ty.encoding().and_then(Fields::of), Some(Fields::Metal(_)));
        if is_metal
            && is_logical(ty)
            && let Err(error) = spec_of(ty).and_then(|spec| spec.place())
        {
            ensure!(error.is_unsupported, "has an impossible {side} layout: {error}");
        }
    }
    Ok(())
}

pub(super) fn view_layout(ir: &Ir, op: Op) -> Verdict {
    view(ir, op)?;
    let [from, to] = [ir.operand(op, 0), ir.result(op, 0)].map(|value| stored_type(ir.ty(value)));
    let [old, new] = [from, to].map(|ty| Space::of(ty.space()).map_or("another", Space::name));
    ensure!(old == new, "cannot change the memory space, from {old} to {new}");
    ensure!(
        ViewLayout(op).reinterpret(ir) || from.element() == to.element(),
        "cannot change the stored type from '{}' to '{}' without 'reinterpretLayout'",
        from.element(),
        to.element()
    );
    Ok(())
}

pub(super) fn constant(ir: &Ir, op: Op) -> Verdict {
    let (value, ty) = (Constant(op).value(ir), ir.ty(ir.result(op, 0)));
    let fits =
        |own: Type| own.is_tensor() && (own.shape(), own.element()) == (ty.shape(), ty.element());
    ensure!(
        value.as_dense().is_some_and(|dense| fits(dense.ty())),
        "needs dense elements with the shape and element of '{ty}'"
    );
    Ok(())
}

pub(super) fn tiles_on_one_side(ir: &Ir, op: Op, tiled: usize) -> Verdict {
    let has_tiles = |position| is_tile(ir.ty(ir.operand(op, position)).element());
    ensure!(
        has_tiles(tiled) && !has_tiles(1 - tiled),
        "needs tiles in operand #{tiled}, and scalars in the other"
    );
    Ok(())
}

/// The intervals of a `#ttcore.metal_layout`, with bounds that count from the start.
pub(super) fn intervals(
    shape: &[usize],
    alignments: &[usize],
    written: Attr,
) -> Result<Vec<[usize; 2]>, Diagnostic> {
    let rank = shape.len() as i64;
    ensure!(
        alignments.len() == shape.len(),
        "dim_alignments size ({}) must match logical_shape rank ({rank})",
        alignments.len()
    );
    if let Some(dim) = alignments.iter().position(|&alignment| alignment == 0) {
        return Err(fault!("dim_alignments[{dim}] must be positive, got 0"));
    }
    let (Some(bounds), Some(ty)) = (IntElements::decode(written), written.ty()) else {
        return Err(fault!("collapsed_intervals must be dense integers"));
    };
    ensure!(ty.rank() == 2, "collapsed_intervals must be a 2D array, got rank {}", ty.rank());
    ensure!(
        ty.shape()[1] == 2,
        "collapsed_intervals must have pairs (second dim size 2), got {}",
        ty.shape()[1]
    );
    let bound = |which: &str, given: i64, last: i64| {
        let at = if given < 0 { given + rank } else { given };
        ensure!(
            (0..=last).contains(&at),
            "collapsed_intervals {which} index {given} (normalized: {at}) is out of bounds for logical_shape rank {rank}"
        );
        Ok(at as usize)
    };
    let interval = |&[start, end]: &[i64; 2]| {
        let (start, end) = (bound("start", start, rank - 1)?, bound("end", end, rank)?);
        ensure!(start <= end, "collapsed_intervals start ({start}) must not exceed end ({end})");
        Ok([start, end])
    };
    bounds.as_chunks().0.iter().map(interval).collect()
}

pub(super) fn ttnn(layout: &TtnnLayout, needs_cores: bool) -> Verdict {
    let space = Space::of(layout.memref.space());
    let (is_host, is_dram) = (space == Some(Space::System), space == Some(Space::Dram));
    let sharding = layout.kind.filter(|&kind| kind != "interleaved");
    ensure!(
        !is_host || layout.kind.is_none(),
        "Memory layout is not allowed for SystemMemory buffer type. Leave out <{}>",
        layout.kind.unwrap_or_default()
    );
    ensure!(
        is_host || layout.kind.is_some(),
        "Memory layout is required for non-SystemMemory buffer type. Add <interleaved>, or a sharding"
    );
    ensure!(
        !is_dram || sharding != Some("block_sharded"),
        "a tensor in dram cannot be block_sharded"
    );
    ensure!(
        space == Some(Space::L1)
            || sharding.is_some()
            || layout.grid.shape.iter().all(|&size| size == 1),
        "the grid must be 1x1 outside l1 unless the tensor is sharded, but is {}",
        sizes_text(&layout.grid.shape)
    );
    match (sharding, &layout.ranges) {
        (Some(kind), None) if needs_cores && !layout.ignores_physical_layout => {
            Err(fault!("sharded TTNN layout ({kind}) must carry a core_range_set"))
        }
        (None, Some(_)) => Err(fault!("only a sharded TTNN layout may carry a core_range_set")),
        _ => Ok(()),
    }
}
