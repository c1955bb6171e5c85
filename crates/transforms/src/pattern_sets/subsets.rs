//! Merges slices with each other, and moves them through reshapes.

use crate::emit::{self};
use crate::simplify::reshaped_slices::{slice_before_collapse, slice_before_expand};
use crate::simplify::reshapes::Reshape;
use crate::simplify::slices::{merge_extractions, nested_window, set_window, slice_of};
use crate::simplify::{Applied, replace, require};
use tilewright_ir::dialects::tensor::{
    ExpandShape, ExtractSlice, InsertSlice, ParallelInsertSlice,
};
use tilewright_ir::interfaces::{Slice, dropped_dims, static_shape};
use tilewright_ir::{Ir, Mixed, Op, Pattern, Rewriter};

pub(super) static MERGE_INSERTIONS: &[Pattern] = &[
    Pattern::on(InsertSlice::KIND, merge_insertions),
    Pattern::on(ParallelInsertSlice::KIND, merge_insertions),
];

pub static MERGE_SLICES: &[Pattern] = &[
    Pattern::on(ExtractSlice::KIND, merge_extractions),
    Pattern::on(InsertSlice::KIND, merge_insertions),
    Pattern::on(ParallelInsertSlice::KIND, merge_insertions),
];

pub static RESHAPE_FOLDING: &[Pattern] = &[
    Pattern::on(ExpandShape::KIND, reshape_into_extraction),
    Pattern::on(tilewright_ir::dialects::tensor::CollapseShape::KIND, reshape_into_extraction),
    Pattern::on(InsertSlice::KIND, reshape_into_insertion),
    Pattern::on(ParallelInsertSlice::KIND, reshape_into_insertion),
];

pub static BUBBLE_UP_SLICES: &[Pattern] = &[
    Pattern::on(ExtractSlice::KIND, slice_before_expand),
    Pattern::on(ExtractSlice::KIND, slice_before_collapse),
];

pub static DROP_RANK_EXPANSION: &[Pattern] = &[
    Pattern::on(ExtractSlice::KIND, skip_rank_expansion),
    Pattern::on(InsertSlice::KIND, keep_rank),
];

/// Whether the window is known to be everything.
fn covers(ir: &Ir, slice: &Slice) -> bool {
    let is_whole = |(dim, &size): (usize, &Mixed)| {
        emit::find_dim(ir, slice.whole, dim).is_ok_and(|own| emit::same(ir, own, size))
    };
    slice.has_unit_strides(ir)
        && slice.offsets.iter().all(|&offset| emit::same(ir, offset, 0))
        && slice.sizes.iter().enumerate().all(is_whole)
}

/// Inserting a tensor that an insertion overwrote entirely inserts that one's source.
fn merge_insertions(rw: &mut Rewriter, op: Op) -> Applied {
    let outer = Slice::of(rw, op)?;
    let inner = slice_of::<InsertSlice>(rw, outer.part)
        .filter(|inner| inner.has_unit_strides(rw) && outer.has_unit_strides(rw))?;
    require(emit::all_same(rw, &inner.sizes, &outer.kept_sizes(rw)))?;
    let place = if rw.is::<InsertSlice>(op) { op } else { rw.parent_op(op)? };
    let window = nested_window(rw.before(place), &outer, &inner);
    set_window(rw, op, &window);
    rw.set_operand(op, 0, inner.part);
    Some(())
}

/// Whether a reshape only adds or drops dimensions of size one.
fn only_moves_units(ir: &Ir, reshape: &Reshape) -> bool {
    let fine = ir.ty(if reshape.sizes.is_some() { reshape.result } else { reshape.source }).shape();
    reshape.groups.iter().all(|group| group.iter().filter(|&&dim| fine[dim] != 1).count() <= 1)
}

fn reshape_into_extraction(rw: &mut Rewriter, op: Op) -> Applied {
    let reshape = Reshape::of(rw, op).filter(|reshape| only_moves_units(rw, reshape))?;
    let (slice, ty) = (slice_of::<ExtractSlice>(rw, reshape.source)?, rw.ty(reshape.result));
    let sizes = static_shape(&slice.sizes);
    require(if reshape.sizes.is_some() {
        sizes == ty.shape()
    } else {
        rw.only_use(slice.part).is_some() && dropped_dims(&sizes, ty.shape()).is_some()
    })?;
    let merged = Slice { part: reshape.result, ..slice }.build(rw, ExtractSlice::KIND);
    replace(rw, op, rw.result(merged, 0))
}

fn reshape_into_insertion(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let reshape =
        Reshape::defining(rw, slice.part).filter(|reshape| only_moves_units(rw, reshape))?;
    let (sizes, shape) = (static_shape(&slice.sizes), rw.ty(reshape.source).shape());
    require(if reshape.sizes.is_some() {
        dropped_dims(&sizes, shape).is_some()
    } else {
        sizes == shape
    })?;
    rw.set_operand(op, 0, reshape.source);
    Some(())
}

/// An extraction that drops the unit dimensions which an insertion only added.
fn skip_rank_expansion(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let widened = slice_of::<InsertSlice>(rw, slice.whole)
        .filter(|widened| covers(rw, widened) && rw.only_use(slice.whole).is_some())?;
    let (added, dropped) = (widened.dropped_dims(rw), slice.dropped_dims(rw));
    require(added.iter().zip(&dropped).all(|(&added, &dropped)| dropped || !added))?;
    let kept = |list: &[Mixed]| {
        list.iter().zip(&added).filter(|entry| !entry.1).map(|entry| *entry.0).collect()
    };
    let direct = Slice {
        whole: widened.part,
        part: slice.part,
        offsets: kept(&slice.offsets),
        sizes: kept(&slice.sizes),
        strides: kept(&slice.strides),
    };
    let direct = direct.build(rw, ExtractSlice::KIND);
    replace(rw, op, rw.result(direct, 0))
}

/// An insertion that only adds back the unit dimensions which an extraction dropped.
fn keep_rank(rw: &mut Rewriter, op: Op) -> Applied {
    let widened = Slice::of(rw, op)
        .filter(|widened| covers(rw, widened) && rw.only_use(widened.part).is_some())?;
    let (slice, result) = (slice_of::<ExtractSlice>(rw, widened.part)?, rw.result(op, 0));
    dropped_dims(&static_shape(&slice.sizes), rw.ty(result).shape())?;
    let direct = Slice { part: result, ..slice }.build(rw, ExtractSlice::KIND);
    replace(rw, op, rw.result(direct, 0))
}
