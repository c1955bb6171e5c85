//! Packs and unpacks: pairs that undo each other, needless padding, and static sizes.

use super::casts::{joined, uncast};
use super::{Applied, replace, require, retype, set_list};
use crate::emit;
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::{self, Packing, packed_shape, permuted, static_shape};
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, Pattern, Rewriter};

pub(crate) static CANONICAL: &[Pattern] = &[
    Pattern::on(linalg::Pack::KIND, cancel_pair),
    Pattern::on(linalg::Unpack::KIND, cancel_pair),
    Pattern::on(linalg::Pack::KIND, drop_padding),
    Pattern::on(linalg::Unpack::KIND, skip_overwritten),
    Pattern::on(linalg::Pack::KIND, sharpen),
    Pattern::on(linalg::Unpack::KIND, sharpen),
];

/// The order of the outer dimensions, with the identity spelled out.
pub(crate) fn outer_order(ir: &Ir, packing: &Packing) -> Vec<i64> {
    permuted(&(0..ir.ty(packing.plain).rank() as i64).collect::<Vec<_>>(), packing.outer_order)
}

/// Whether every tile is known to be full.
pub(crate) fn divides_evenly(ir: &Ir, packing: &Packing) -> bool {
    let shape = ir.ty(packing.plain).shape();
    let divides = |(&dim, tile): (&i64, &Mixed)| {
        tile.as_const()
            .is_some_and(|tile| shape[dim as usize] != DYNAMIC && shape[dim as usize] % tile == 0)
    };
    packing.tiled_dims.iter().zip(&packing.tiles).all(divides)
}

fn cancel_pair(rw: &mut Rewriter, op: Op) -> Applied {
    let producer =
        rw.defining_op(rw.operand(op, 0)).filter(|&producer| rw.kind(producer) != rw.kind(op))?;
    let (this, earlier) = (Packing::of(rw, op)?, Packing::of(rw, producer)?);
    let same_layout = this.tiled_dims == earlier.tiled_dims
        && outer_order(rw, &this) == outer_order(rw, &earlier);
    require(
        same_layout
            && emit::all_same(rw, &this.tiles, &earlier.tiles)
            && this.padding.or(earlier.padding).is_none(),
    )?;
    // An unpack that cuts off part of a tile loses it, unless nothing says that it may.
    require(
        rw.is::<linalg::Pack>(op) || divides_evenly(rw, &this) || !rw.ty(this.plain).is_static(),
    )?;
    replace(rw, op, rw.operand(producer, 0))
}

fn drop_padding(rw: &mut Rewriter, op: Op) -> Applied {
    let packing = Packing::of(rw, op)?;
    require(packing.padding.is_some() && divides_evenly(rw, &packing))?;
    linalg::Pack(op).set_padding_value(rw, None);
    Some(())
}

/// An unpack writes all of its destination, so what was computed there does not matter.
fn skip_overwritten(rw: &mut Rewriter, op: Op) -> Applied {
    let destination = rw.operand(op, 1);
    let earlier = rw.operand(rw.defining_op(destination)?, interfaces::tied_init(rw, destination)?);
    require(rw.ty(earlier) == rw.ty(destination))?;
    rw.set_operand(op, 1, earlier);
    Some(())
}

/// Takes in the sizes behind casts, and shares those of the dimensions that are not tiled.
fn sharpen(rw: &mut Rewriter, op: Op) -> Applied {
    let packing = Packing::of(rw, op)?;
    let [plain, packed] =
        [packing.plain, packing.packed].map(|value| uncast(rw, value).unwrap_or(value));
    let (mut plain_shape, mut packed_extents) =
        (rw.ty(plain).shape().to_vec(), rw.ty(packed).shape().to_vec());
    for (at, dim) in outer_order(rw, &packing)
        .into_iter()
        .enumerate()
        .filter(|(_, dim)| !packing.tiled_dims.contains(dim))
    {
        packed_extents[at] = joined(&[packed_extents[at]], &[plain_shape[dim as usize]])?[0];
        plain_shape[dim as usize] = packed_extents[at];
    }
    require(
        plain_shape != rw.ty(packing.plain).shape()
            || packed_extents != rw.ty(packing.packed).shape(),
    )?;
    let known =
        |(&tile, &extent): (&Mixed, &i64)| if extent == DYNAMIC { tile } else { extent.into() };
    let tiles: Vec<_> =
        packing.tiles.iter().zip(&packed_extents[plain_shape.len()..]).map(known).collect();
    require(tiles.iter().all(|tile| tile.as_const().is_none_or(|tile| tile > 0)))?;
    joined(
        &packed_shape(&plain_shape, packing.tiled_dims, &static_shape(&tiles), packing.outer_order),
        &packed_extents,
    )?;
    let plain = emit::cast(rw, plain, rw.ty(plain).with_shape(&plain_shape));
    let packed = emit::cast(rw, packed, rw.ty(packed).with_shape(&packed_extents));
    let (source, destination) =
        if rw.is::<linalg::Pack>(op) { (plain, packed) } else { (packed, plain) };
    rw.set_operand(op, 0, source);
    rw.set_operand(op, 1, destination);
    set_list(rw, op, rw.kind(op).operands.len() - 1, "static_inner_tiles", &tiles);
    retype(rw, rw.result(op, 0), rw.ty(destination));
    Some(())
}
