//! Folds pads, slices and transposes into packs, and breaks packs, pads and concatenations into simpler ops.

use crate::emit::{self, Window};
use crate::simplify::linalg::same_scalar;
use crate::simplify::packs::outer_order;
use crate::simplify::slices::slice_of;
use crate::simplify::tensor::{pad_amounts, pad_value};
use crate::simplify::{Applied, replace, replace_cast, require, set_list};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{
    Packing, Structured, inverse_permutation, is_permutation, packed_shape, permuted, static_shape,
};
use tilewright_ir::{Attr, Ir, Mapping, Mixed, Op, Pattern, Rewriter, Value};

pub static FOLD_INTO_PACKS: &[Pattern] = &[
    Pattern::on(linalg::Pack::KIND, absorb_pad),
    Pattern::on(tensor::ExtractSlice::KIND, absorb_slice),
    Pattern::on(linalg::Pack::KIND, absorb_earlier_transpose),
    Pattern::on(linalg::Unpack::KIND, absorb_earlier_transpose),
    Pattern::on(linalg::Transpose::KIND, absorb_later_transpose),
    Pattern::on(linalg::Generic::KIND, absorb_later_transpose),
];

pub static DECOMPOSE_PACKS: &[Pattern] = &[
    Pattern::on(linalg::Pack::KIND, decompose_pack),
    Pattern::on(linalg::Unpack::KIND, decompose_unpack),
];
pub static DECOMPOSE_PAD: &[Pattern] = &[Pattern::on(tensor::Pad::KIND, |rw, op| {
    crate::structured::into_destination_style(rw, op).ok().map(drop)
})];
pub static DECOMPOSE_CONCAT: &[Pattern] = &[Pattern::on(tensor::Concat::KIND, decompose_concat)];

/// Whether a plain tensor of this static shape has exactly the packed shape, with no tile to spare.
fn packs_tightly(ir: &Ir, packing: &Packing, shape: &[i64]) -> bool {
    ir.ty(packing.packed).is_static()
        && packed_shape(
            shape,
            packing.tiled_dims,
            &static_shape(&packing.tiles),
            packing.outer_order,
        ) == ir.ty(packing.packed).shape()
}

fn absorb_pad(rw: &mut Rewriter, op: Op) -> Applied {
    let packing = Packing::of(rw, op)?;
    let pad = rw.defined_by::<tensor::Pad>(packing.plain).filter(|pad| !pad.nofold(rw))?;
    let padding = pad_value(rw, pad.0)
        .filter(|&padding| packing.padding.is_none_or(|own| same_scalar(rw, own, padding)))?;
    require(
        pad_amounts(rw, pad.0)[0].iter().all(|&low| emit::same(rw, low, 0))
            && packs_tightly(rw, &packing, rw.ty(pad.source(rw)).shape()),
    )?;
    linalg::Pack(op).set_source(rw, pad.source(rw)).set_padding_value(rw, Some(padding));
    Some(())
}

fn absorb_slice(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = slice_of::<tensor::ExtractSlice>(rw, rw.result(op, 0))?;
    let (unpack, ty) = (rw.defined_by::<linalg::Unpack>(slice.whole)?.0, rw.ty(slice.part));
    let is_leading = ty.rank() == slice.sizes.len()
        && Window::of(rw, &slice).is_same(rw, &Window::leading(slice.sizes.clone()));
    require(is_leading && packs_tightly(rw, &Packing::of(rw, unpack)?, ty.shape()))?;
    let (smaller, destination) = (rw.clone_op(unpack, &mut Mapping::new()), slice.sizes);
    let destination = emit::empty(rw.before(smaller), &destination, ty.element());
    set_destination(rw, smaller, destination);
    replace(rw, op, rw.result(smaller, 0))
}

fn set_destination(rw: &mut Rewriter, op: Op, destination: Value) {
    rw.set_operand(op, 1, destination);
    rw.set_type(rw.result(op, 0), rw.ty(destination));
}

/// The source of a structured op that only transposes, and for each dimension of the result that of the source.
fn as_transpose(ir: &Ir, op: Op) -> Option<(Value, Vec<i64>)> {
    let this = Structured::of(ir, op).filter(|this| this.is_on_tensors(ir))?;
    let (&[from, to], body) = (&this.maps(ir)[..], this.body(ir)) else { return None };
    require(
        from.is_permutation()
            && to.is_permutation()
            && from != to
            && ir.first_op(body) == ir.last_op(body)
            && ir.yielded(body) == &ir.arguments(body)[..1],
    )?;
    Some((
        ir.operand(op, 0),
        to.results()
            .iter()
            .map(|dim| Some(from.position_of_dim(dim.as_dim()?)? as i64))
            .collect::<Option<_>>()?,
    ))
}

/// Changes the layout of `op` for one side with its dimensions in `order`. On the packed side, tiles must stay inside.
fn reorder(rw: &mut Rewriter, op: Op, is_packed_side: bool, order: &[i64]) -> Applied {
    let packing = Packing::of(rw, op)?;
    let outer = outer_order(rw, &packing);
    let (outer, tiled, tiles) = if is_packed_side {
        let (first, inner) = order.split_at(outer.len());
        let inner: Vec<_> = inner.iter().map(|&dim| dim - first.len() as i64).collect();
        require(is_permutation(first))?;
        (
            permuted(&outer, first),
            permuted(packing.tiled_dims, &inner),
            permuted(&packing.tiles, &inner),
        )
    } else {
        let new_place = inverse_permutation(order);
        let moved =
            |dims: &[i64]| dims.iter().map(|&dim| new_place[dim as usize]).collect::<Vec<_>>();
        (moved(&outer), moved(packing.tiled_dims), packing.tiles)
    };
    rw.set_attr(op, "outer_dims_perm", Some(Attr::i64_array(&outer)));
    rw.set_attr(op, "inner_dims_pos", Some(Attr::i64_array(&tiled)));
    set_list(rw, op, rw.kind(op).operands.len() - 1, "static_inner_tiles", &tiles);
    Some(())
}

fn absorb_earlier_transpose(rw: &mut Rewriter, op: Op) -> Applied {
    let (source, order) = as_transpose(rw, rw.defining_op(rw.operand(op, 0))?)?;
    require(permuted(rw.ty(source).shape(), &order) == rw.ty(rw.operand(op, 0)).shape())?;
    reorder(rw, op, rw.is::<linalg::Unpack>(op), &inverse_permutation(&order))?;
    rw.set_operand(op, 0, source);
    Some(())
}

fn absorb_later_transpose(rw: &mut Rewriter, op: Op) -> Applied {
    let (source, order) = as_transpose(rw, op)?;
    let (producer, destination) = (rw.defining_op(source)?, rw.operand(op, 1));
    let (rank, is_pack) =
        (rw.ty(Packing::of(rw, producer)?.plain).rank(), rw.is::<linalg::Pack>(producer));
    require(
        is_permutation(&order[..rank])
            && permuted(rw.ty(source).shape(), &order) == rw.ty(destination).shape(),
    )?;
    let merged = rw.clone_op(producer, &mut Mapping::new());
    reorder(rw, merged, is_pack, &order)?;
    set_destination(rw, merged, destination);
    replace(rw, op, rw.result(merged, 0))
}

/// A packing in which each tiled dimension has one tile, and the untiled ones that are not of size one keep their order.
fn single_tile(ir: &Ir, op: Op) -> Option<Packing> {
    let packing = Packing::of(ir, op)?;
    let wide: Vec<_> = outer_order(ir, &packing)
        .into_iter()
        .zip(ir.ty(packing.packed).shape())
        .filter(|entry| *entry.1 != 1)
        .map(|entry| entry.0)
        .collect();
    (wide.is_sorted() && !wide.iter().any(|dim| packing.tiled_dims.contains(dim)))
        .then_some(packing)
}

/// The dimensions of the plain tensor in the order of the packed one: those without a tile, then the tiled ones.
fn tile_order(ir: &Ir, packing: &Packing) -> Vec<i64> {
    (0..ir.ty(packing.plain).rank() as i64)
        .filter(|dim| !packing.tiled_dims.contains(dim))
        .chain(packing.tiled_dims.iter().copied())
        .collect()
}

fn decompose_pack(rw: &mut Rewriter, op: Op) -> Applied {
    let packing = single_tile(rw, op)?;
    let tile_of = |dim| {
        packing.tiled_dims.iter().position(|&tiled| tiled == dim as i64).map(|at| packing.tiles[at])
    };
    let targets: Vec<_> = (0..rw.ty(packing.plain).rank()).map(tile_of).collect();
    let padded = packing.padding.map_or(packing.plain, |padding| {
        emit::pad_to(rw, packing.plain, &targets, padding).result(rw)
    });
    let (order, sizes) = (tile_order(rw, &packing), emit::dims_as_typed(rw, packing.packed));
    let mut tile = emit::transposed(rw, padded, &order);
    let shape = permuted(rw.ty(padded).shape(), &order);
    let untiled = &shape[..shape.len() - packing.tiles.len()];
    if tilewright_ir::interfaces::dropped_dims(&static_shape(&sizes), &shape).is_none() {
        // The unit dimensions lie elsewhere in the packed tensor, so the tile goes without them.
        let dropped: Vec<_> = (0..shape.len()).map(|dim| untiled.get(dim) == Some(&1)).collect();
        tile = emit::drop_dims(rw, tile, &dropped);
    }
    let inserted = emit::insert_slice(rw, tile, packing.packed, &Window::leading(sizes));
    replace_cast(rw, op, inserted)
}

fn decompose_unpack(rw: &mut Rewriter, op: Op) -> Applied {
    let packing = single_tile(rw, op)?;
    let (rank, packed) = (rw.ty(packing.plain).rank(), rw.ty(packing.packed).shape());
    let dropped: Vec<_> =
        packed.iter().enumerate().map(|(dim, &extent)| dim < rank && extent == 1).collect();
    let tile = emit::drop_dims(rw, packing.packed, &dropped);
    let wide = outer_order(rw, &packing)
        .into_iter()
        .zip(&dropped)
        .filter(|entry| !entry.1)
        .map(|entry| entry.0);
    let dims: Vec<_> = wide.chain(packing.tiled_dims.iter().copied()).collect();
    let mut order: Vec<_> = (0..dims.len() as i64).collect();
    order.sort_by_key(|&at| dims[at as usize]);
    let (transposed, sizes) =
        (emit::transposed(rw, tile, &order), emit::dims_as_typed(rw, packing.plain));
    let kept = order.iter().map(|&at| sizes[dims[at as usize] as usize]).collect();
    let cut = emit::slice(rw, transposed, &Window::leading(kept));
    let inserted = emit::insert_slice(rw, cut, packing.plain, &Window::leading(sizes));
    replace_cast(rw, op, inserted)
}

fn decompose_concat(rw: &mut Rewriter, op: Op) -> Applied {
    let (inputs, dim, ty) =
        (rw.operands(op).to_vec(), tensor::Concat(op).dim(rw) as usize, rw.ty(rw.result(op, 0)));
    let mut windows = Vec::new();
    let mut offsets = vec![Mixed::Const(0); ty.rank()];
    for &input in &inputs {
        windows.push(Window::new(offsets.clone(), emit::dims_as_typed(rw, input)));
        offsets[dim] = emit::add(rw, offsets[dim], windows[windows.len() - 1].sizes[dim]);
    }
    let mut sizes = windows[0].sizes.clone();
    sizes[dim] = offsets[dim];
    let empty = emit::empty(rw, &sizes, ty.element());
    let joined = inputs
        .into_iter()
        .zip(&windows)
        .fold(empty, |into, (input, window)| emit::insert_slice(rw, input, into, window));
    replace_cast(rw, op, joined)
}
