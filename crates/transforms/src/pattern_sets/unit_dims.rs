//! Drops the loops that run once from a `linalg.generic`, and unit dimensions from pads and slices.

use crate::emit::{self, Window};
use crate::simplify::tensor::{pad_amounts, pad_value};
use crate::simplify::{Applied, replace_cast, require};
use crate::structured::{as_generic, loop_extents, loop_index, rewrite_indices};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Slice, Structured, fold_mixed};
use tilewright_ir::{
    AffineExpr, AffineMap, DYNAMIC, Ir, Mixed, Op, Pattern, Rewriter, Type, Value,
};

/// Drops loops of one iteration, and the unit dimensions that they index, with reshapes or with slices.
pub fn fold_unit_extent_dims(with_slices: bool) -> Vec<Pattern> {
    vec![
        Pattern::with(linalg::Generic::KIND, drop_unit_loops, with_slices.into()),
        Pattern::with(tensor::Pad::KIND, drop_unpadded, with_slices.into()),
    ]
}

pub(super) static REDUCE_SLICES: &[Pattern] = &[
    Pattern::on(tensor::ExtractSlice::KIND, reduce_slice),
    Pattern::on(tensor::InsertSlice::KIND, reduce_slice),
    Pattern::on(tensor::ParallelInsertSlice::KIND, reduce_slice),
];

fn kept<T: Copy>(items: &[T], dropped: &[bool]) -> Vec<T> {
    items.iter().zip(dropped).filter(|entry| !entry.1).map(|entry| *entry.0).collect()
}

/// A group for each dimension that stays. A dropped one joins the group before it, or the first.
fn groups_after(dropped: &[bool]) -> Vec<Vec<usize>> {
    let mut starts = kept(&(0..dropped.len()).collect::<Vec<_>>(), dropped);
    starts.first_mut().into_iter().for_each(|first| *first = 0);
    starts
        .iter()
        .zip(starts.iter().skip(1).chain([&dropped.len()]))
        .map(|(&start, &end)| (start..end).collect())
        .collect()
}

/// As [`groups_after`], but a dropped dimension joins the group after it, or the last.
fn groups_before(dropped: &[bool]) -> Vec<Vec<usize>> {
    let mirrored = groups_after(&dropped.iter().rev().copied().collect::<Vec<_>>());
    mirrored
        .iter()
        .rev()
        .map(|group| group.iter().rev().map(|dim| dropped.len() - 1 - dim).collect())
        .collect()
}

fn shrink(rw: &mut Rewriter, value: Value, dropped: &[bool], with_slices: bool) -> Value {
    match dropped.contains(&true) {
        false => value,
        true if with_slices => emit::drop_dims(rw, value, dropped),
        true => emit::collapse(rw, value, &groups_after(dropped)),
    }
}

/// `small` with its dropped dimensions back, in the place of `like`.
fn restore(
    rw: &mut Rewriter,
    small: Value,
    like: Value,
    dropped: &[bool],
    with_slices: bool,
) -> Value {
    if !dropped.contains(&true) {
        return small;
    }
    let sizes = emit::dims_as_typed(rw, like);
    if with_slices {
        emit::insert_slice(rw, small, like, &Window::leading(sizes))
    } else {
        emit::expand(rw, small, &groups_after(dropped), &sizes)
    }
}

/// A dimension that a window slides over may be longer than the window reaches, but one that a
/// single loop indexes must be exactly as long as that loop.
struct LooseDim {
    dim: usize,
    /// The one loop that is left of its index.
    follows: usize,
}

/// The dimensions of an operand that may be too long once the loops are renamed to `new_dims`.
fn loose_dims(ir: &Ir, op: Structured, operand: usize, new_dims: &[AffineExpr]) -> Vec<LooseDim> {
    let (map, shape) = (op.maps(ir)[operand], ir.ty(ir.operand(op.0, operand)).shape());
    let renamed = map.replace(new_dims, &[], new_dims.len(), 0).results();
    let extents = op.static_extents(ir);
    let loose = |(dim, &size): (usize, &i64)| {
        let new_loop = renamed[dim].as_dim().filter(|_| map.results()[dim].as_dim().is_none())?;
        let follows = new_dims.iter().position(|new| new.as_dim() == Some(new_loop))?;
        (size == DYNAMIC || size != extents[follows]).then_some(LooseDim { dim, follows })
    };
    shape.iter().enumerate().filter_map(loose).collect()
}

/// The part of `operand` that `op` reads.
fn crop(rw: &mut Rewriter, op: Structured, operand: Value, dims: &[LooseDim]) -> Value {
    if dims.is_empty() {
        return operand;
    }
    let (extents, mut sizes) = (loop_extents(rw, op), emit::dims_as_typed(rw, operand));
    for loose in dims {
        sizes[loose.dim] = extents[loose.follows];
    }
    emit::slice(rw, operand, &Window::leading(sizes))
}

fn drop_unit_loops(rw: &mut Rewriter, op: Op, with_slices: i64) -> Applied {
    let (this, with_slices, operands) =
        (Structured(op), with_slices != 0, rw.operands(op).to_vec());
    let is_unit: Vec<_> = this.first_extents(rw).into_iter().map(|extent| extent == 1).collect();
    let mut numbers = 0..;
    let new_dims: Vec<_> = is_unit
        .iter()
        .map(|&unit| if unit { 0.into() } else { AffineExpr::dim(numbers.next().unwrap_or(0)) })
        .collect();
    let (old_maps, count) = (this.maps(rw), numbers.start);
    let reduce = |(map, ty): (&AffineMap, Type)| {
        let indices = map.replace(&new_dims, &[], count, 0).results();
        let can_reshape = ty.layout().is_none()
            && ty.with_shape(&[])
                == if ty.is_tensor() {
                    Type::tensor(&[], ty.element())
                } else {
                    ty.with_shape(&[])
                };
        let dropped: Vec<_> = indices
            .iter()
            .zip(ty.shape())
            .map(|(index, &extent)| can_reshape && extent == 1 && index.as_const() == Some(0))
            .collect();
        (AffineMap::of(count, 0, kept(indices, &dropped)), dropped)
    };
    let (maps, dropped): (Vec<_>, Vec<_>) =
        old_maps.iter().zip(rw.types(&operands)).map(reduce).unzip();
    require(
        maps != old_maps
            && (0..count).all(|dim| maps.iter().any(|map| map.position_of_dim(dim).is_some())),
    )?;
    let loose: Vec<_> = (0..operands.len()).map(|at| loose_dims(rw, this, at, &new_dims)).collect();
    // An output that is cut down would lose the elements that the op leaves as they are.
    require(loose[this.inputs(rw).len()..].iter().all(Vec::is_empty))?;
    let cropped: Vec<_> =
        operands.iter().zip(&loose).map(|(&operand, dims)| crop(rw, this, operand, dims)).collect();
    let smaller: Vec<_> = cropped
        .iter()
        .zip(&dropped)
        .map(|(&operand, dropped)| shrink(rw, operand, dropped, with_slices))
        .collect();
    let new = as_generic(rw, this, &smaller, &maps, &kept(&this.iterators(rw), &is_unit));
    rewrite_indices(rw, new, |rw, dim| {
        new_dims[dim].as_dim().map_or(0.into(), |dim| loop_index(rw, dim))
    });
    let outputs = rw.results(new.0).to_vec().into_iter().zip(this.inputs(rw).len()..);
    let results: Vec<_> = outputs
        .map(|(result, init)| restore(rw, result, operands[init], &dropped[init], with_slices))
        .collect();
    rw.replace_op_by(op, new.0, &results);
    Some(())
}

fn drop_unpadded(rw: &mut Rewriter, op: Op, with_slices: i64) -> Applied {
    let (source, padding, [low, high]) =
        (rw.operand(op, 0), pad_value(rw, op)?, pad_amounts(rw, op));
    let (ty, is_zero) =
        (rw.ty(rw.result(op, 0)), |amount| fold_mixed(rw, amount) == Mixed::Const(0));
    let dropped: Vec<_> = (0..ty.rank())
        .map(|dim| rw.ty(source).shape()[dim] == 1 && is_zero(low[dim]) && is_zero(high[dim]))
        .collect();
    require(dropped.contains(&true))?;
    let small = shrink(rw, source, &dropped, with_slices != 0);
    let nofold = tensor::Pad(op).nofold(rw);
    let padded = emit::pad(
        rw,
        small,
        &kept(ty.shape(), &dropped),
        &kept(&low, &dropped),
        &kept(&high, &dropped),
        padding,
    )
    .set_nofold(rw, nofold)
    .result(rw);
    let sizes: Vec<_> = (0..ty.rank()).map(|dim| super::sizes::padded_size(rw, op, dim)).collect();
    let sizes = emit::sizes_for(rw, &sizes, ty.shape());
    let like = emit::empty(rw, &sizes, ty.element());
    let restored = restore(rw, padded, like, &dropped, with_slices != 0);
    replace_cast(rw, op, restored)
}

/// A slice leaves out its unit dimensions, and a reshape puts them back.
fn reduce_slice(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let is_unit: Vec<_> = rw.ty(slice.part).shape().iter().map(|&extent| extent == 1).collect();
    require(is_unit.contains(&true))?;
    if !rw.is::<tensor::ExtractSlice>(op) {
        let place = if rw.is::<tensor::InsertSlice>(op) { op } else { rw.parent_op(op)? };
        let small = emit::collapse(rw.before(place), slice.part, &groups_before(&is_unit));
        rw.set_operand(op, 0, small);
        return Some(());
    }
    let (sizes, dropped) = (
        slice.kept_sizes(rw),
        slice.sizes.iter().map(|&size| size == Mixed::Const(1)).collect::<Vec<_>>(),
    );
    let small = emit::slice_dropping(
        rw,
        slice.whole,
        &Window { offsets: slice.offsets, sizes: slice.sizes, strides: slice.strides },
        &dropped,
    );
    let restored = emit::expand(rw, small, &groups_before(&is_unit), &sizes);
    replace_cast(rw, op, restored)
}
