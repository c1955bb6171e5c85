//! Ops that only move elements: pad, pack, unpack and `tensor.insert_slice`. Each becomes a read,
//! whose lanes beyond the source hold the padding, and a write.

use tilewright_ir::dialects::{linalg, tensor, vector};
use tilewright_ir::interfaces::{Packing, Slice, constant_uniform};
use tilewright_ir::{AffineMap, DYNAMIC, Ir, Mixed, Op, Rewriter, Type, Value};

use super::{Options, Space, VERB, VectorSize, covering_shape};
use crate::emit;
use crate::pads::{padded_layout, padding_value, uniform_padding};
use crate::refusal::{Refusable, Safety, refuse};
use crate::vector::{Transfer, build};

/// Builds a transfer of all of `shaped`. Lanes beyond it are masked if the script gave sizes, and
/// otherwise left to the transfer's own bounds check.
fn clipped(rw: &mut Rewriter, transfer: Transfer, shaped: Value, options: &Options) -> Value {
    if options.sizes.is_empty() {
        return transfer.with_evident_bounds(rw).emit(rw, None);
    }
    let mask =
        Space::of(rw, transfer.vector.with_element(Type::bool()), shaped, options).full_mask(rw);
    transfer.emit(rw, mask)
}

pub(super) fn pad(rw: &mut Rewriter, pad: tensor::Pad, options: &Options) -> Refusable<Value> {
    let (source, ty) = (pad.source(rw), rw.ty(pad.result(rw)));
    if padding_value(rw, pad).is_none() {
        return refuse(
            rw,
            VERB,
            pad.0,
            "the padding value depends on the position",
            "pad with one value, or rewrite it in destination-passing style first",
        );
    }
    if options.sizes.is_empty() {
        return refuse(
            rw,
            VERB,
            pad.0,
            "no vector sizes are given",
            "give `vector_sizes` at least as large as the padded tensor",
        );
    }
    let low = emit::fold_all(rw, &Mixed::join(pad.static_low(rw), pad.low(rw)));
    // With a result of size one, a source that is shifted is empty.
    if let Some(dim) =
        (0..low.len()).find(|&dim| low[dim] != Mixed::Const(0) && ty.shape()[dim] != 1)
    {
        let reason = format!(
            "dimension {dim} is padded at its start, and a masked read can only pad the end"
        );
        return refuse(
            rw,
            VERB,
            pad.0,
            reason,
            "apply `transform.apply_patterns.linalg.decompose_pad`, and vectorize the fill and the insertion",
        );
    }
    let shape = covering_shape(rw, pad.0, "dimension", ty.shape(), &options.sizes)?;

    let (padding, sizes) = (uniform_padding(rw, pad), padded_layout(rw, pad).0);
    let read = Transfer::read(rw, source, shape, padding);
    let padded = clipped(rw, read, source, options);
    let dynamic = Mixed::split(&emit::sizes_for(rw, &sizes, ty.shape())).1;
    let empty = tensor::Empty::build(rw, ty, &dynamic).result(rw);
    let write = Transfer::write(rw, padded, empty);
    Ok(clipped(rw, write, empty, options))
}

pub(super) fn packing(
    rw: &mut Rewriter,
    op: Op,
    packing: &Packing,
    options: &Options,
) -> Refusable<Value> {
    let (rank, packed) = (rw.ty(packing.plain).rank(), rw.ty(packing.packed));
    let shape = covering_shape(rw, op, "packed dimension", packed.shape(), &options.sizes)?;
    // Rows of tiles are laid side by side, so a tile must fill its lanes exactly.
    let tiles = emit::fold_all(rw, &packing.tiles);
    let differs = |at: &usize| {
        tiles[*at]
            .as_const()
            .is_some_and(|tile| tile != shape.shape()[rank + at] || shape.scalable()[rank + at])
    };
    if let Some(at) = (0..tiles.len()).find(differs) {
        let reason =
            format!("the vector size of packed dimension d{} is not its tile size", rank + at);
        return refuse(rw, VERB, op, reason, "give the inner tile sizes as the last vector sizes");
    }
    // The packed dimensions in the order of the plain tensor: each count of tiles, then the tile.
    let outer =
        |dim: usize| packing.outer_order.iter().position(|&own| own == dim as i64).unwrap_or(dim);
    let inner = |dim: usize| {
        packing.tiled_dims.iter().position(|&own| own == dim as i64).map(|at| rank + at)
    };
    let groups: Vec<Vec<usize>> =
        (0..rank).map(|dim| [outer(dim)].into_iter().chain(inner(dim)).collect()).collect();
    if groups.iter().any(|group| group.iter().filter(|&&dim| shape.scalable()[dim]).count() > 1) {
        return refuse(
            rw,
            VERB,
            op,
            "both a tile and the count of tiles are scalable",
            "make only one of them scalable",
        );
    }
    let merged = |group: &Vec<usize>| {
        (
            group.iter().map(|&dim| shape.shape()[dim]).product::<i64>(),
            group.iter().any(|&dim| shape.scalable()[dim]),
        )
    };
    let (sizes, scalable): (Vec<i64>, Vec<bool>) = groups.iter().map(merged).unzip();
    let (plain_shape, order) =
        (Type::scalable_vector(&sizes, &scalable, Type::bool()), groups.concat());
    if options.safety == Safety::Checked {
        for (at, &tile) in tiles.iter().enumerate() {
            let lanes = build::lane_count(rw, shape, rank + at);
            options.safety.assume_at_most(
                rw,
                lanes,
                tile,
                "a tile is smaller than its vector size",
            );
        }
    }

    let (source, dest) = (rw.operand(op, 0), rw.operand(op, 1));
    let value = if rw.is::<linalg::Pack>(op) {
        let read = Transfer::read(rw, source, plain_shape, packing.padding);
        let plain = clipped(rw, read, source, options);
        let split = build::shape_cast(rw, plain, build::pick_dims(shape, order.iter().copied()));
        build::transpose(rw, split, &build::inverse(&order))
    } else {
        let read = Transfer::read(rw, source, shape, None);
        let tiled = clipped(rw, read, source, options);
        let split = build::transpose(rw, tiled, &order);
        build::shape_cast(rw, split, plain_shape)
    };
    let write = Transfer::write(rw, value, dest);
    Ok(clipped(rw, write, dest, options))
}

/// How all elements of `tensor` evidently got one value: as this scalar, or this constant vector.
fn uniform_contents(ir: &Ir, tensor: Value) -> Option<Value> {
    let op = ir.defining_op(tensor)?;
    if ir.is::<linalg::Fill>(op) {
        return Some(ir.operand(op, 0)).filter(|&scalar| ir.ty(scalar) == ir.ty(tensor).element());
    }
    let stored = Transfer::whole(ir, op).filter(|write| write.covers_base(ir))?.value;
    let scalar = ir.defined_by::<vector::Broadcast>(stored).map(|broadcast| broadcast.source(ir));
    scalar
        .filter(|&scalar| ir.ty(scalar).is_scalar())
        .or(constant_uniform(ir, stored).map(|_| stored))
}

pub(super) fn insertion(rw: &mut Rewriter, op: Op, options: &Options) -> Refusable<Value> {
    let Some(slice) = Slice::of(rw, op).filter(|slice| slice.has_unit_strides(rw)) else {
        return refuse(rw, VERB, op, "its strides are not all 1", "leave this op to bufferization");
    };
    let (source, dest) = (slice.part, slice.whole);
    let kept: Vec<usize> = slice
        .dropped_dims(rw)
        .iter()
        .enumerate()
        .filter(|entry| !entry.1)
        .map(|entry| entry.0)
        .collect();
    // Into a tensor that holds one value, more may be written than the source has: that value.
    let background = uniform_contents(rw, dest);
    let extent = |(&size, &dim): (&i64, &usize)| {
        if size == DYNAMIC && background.is_some() && options.sizes.is_empty() {
            rw.ty(dest).shape()[dim]
        } else {
            size
        }
    };
    let extents: Vec<i64> = rw.ty(source).shape().iter().zip(&kept).map(extent).collect();
    let sizes: &[VectorSize] = &options.sizes;
    let shape = covering_shape(rw, op, "dimension", &extents, sizes)?;

    let padding = background.map(|value| {
        constant_uniform(rw, value).map_or(value, |scalar| emit::constant(rw, scalar))
    });
    let read = Transfer::read(rw, source, shape, padding);
    let value = clipped(rw, read, source, options);
    let mut write = Transfer::write(rw, value, dest);
    (write.indices, write.map) =
        (emit::values(rw, &slice.offsets), AffineMap::picking(slice.offsets.len(), kept));
    if !sizes.is_empty() {
        let may_overwrite =
            background.is_some() && (0..shape.rank()).all(|at| write.evidently_fits(rw, at));
        return Ok(if may_overwrite {
            write.emit(rw, None)
        } else {
            clipped(rw, write, source, options)
        });
    }
    write.in_bounds = (0..shape.rank())
        .map(|at| rw.ty(source).shape()[at] != DYNAMIC || write.evidently_fits(rw, at))
        .collect();
    Ok(write.emit(rw, None))
}
