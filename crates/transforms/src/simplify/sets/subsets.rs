//! Merges slices with each other, and moves them through reshapes.

use super::super::reshapes::Reshape;
use super::super::slices::{merge_extractions, nested_window, set_window, slice_of};
use super::super::{Applied, replace, replace_cast, require};
use crate::emit::{self, Window};
use tilewright_ir::dialects::tensor::{
    ExpandShape, ExtractSlice, InsertSlice, ParallelInsertSlice,
};
use tilewright_ir::interfaces::{Slice, dropped_dims, static_shape};
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, Pattern, Rewriter};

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

/// An extraction of full rank and unit strides, and the reshape that it takes from.
fn slice_of_reshape(ir: &Ir, op: Op) -> Option<(Window, Reshape)> {
    let slice = Slice::of(ir, op).filter(|slice| {
        slice.has_unit_strides(ir) && ir.ty(slice.part).rank() == slice.sizes.len()
    })?;
    Some((Window::of(ir, &slice), Reshape::defining(ir, slice.whole)?))
}

/// Slices before an expansion, where the slice of each group is one contiguous run.
pub(in super::super) fn slice_before_expand(rw: &mut Rewriter, op: Op) -> Applied {
    let (window, reshape) = slice_of_reshape(rw, op)?;
    let extents = reshape.sizes?;
    let is_full = |dim: usize| {
        emit::same(rw, window.offsets[dim], 0) && emit::same(rw, window.sizes[dim], extents[dim])
    };
    require(reshape.groups.iter().all(|group| {
        group
            .iter()
            .skip_while(|&&dim| window.sizes[dim] == Mixed::Const(1))
            .skip(1)
            .all(|&dim| is_full(dim))
    }))?;
    let [run, radix, digit] = emit::variables();
    let mut flatten = |group: &Vec<usize>| {
        group.iter().fold((Mixed::Const(0), Mixed::Const(1)), |(offset, size), &dim| {
            (
                emit::apply(rw, run * radix + digit, &[offset, extents[dim], window.offsets[dim]]),
                emit::mul(rw, size, window.sizes[dim]),
            )
        })
    };
    let (offsets, sizes) = reshape.groups.iter().map(&mut flatten).unzip();
    let flat = emit::slice(rw, reshape.source, &Window::new(offsets, sizes));
    let expanded = emit::expand(rw, flat, &reshape.groups, &window.sizes);
    replace_cast(rw, op, expanded)
}

/// The sizes of the box in `extents` that holds a run of elements, if one does.
fn box_of_run(offset: Mixed, size: Mixed, extents: &[i64]) -> Option<Vec<Mixed>> {
    let mut sizes = vec![Mixed::Const(1); extents.len()];
    if extents.iter().filter(|&&extent| extent != 1).count() <= 1 {
        sizes[extents.iter().position(|&extent| extent != 1).unwrap_or(0)] = size;
        return Some(sizes);
    }
    require(extents[1..].iter().all(|&extent| extent > 0))?;
    let (mut offset, mut size) = if size == Mixed::Const(1) {
        return Some(sizes);
    } else {
        (offset.as_const()?, size.as_const()?)
    };
    for (at, &extent) in extents.iter().enumerate().rev() {
        if at == 0 || size < extent {
            sizes[at] = size.into();
            return (at == 0 || offset % extent + size <= extent).then_some(sizes);
        }
        require(size % extent == 0 && offset % extent == 0)?;
        (sizes[at], offset, size) = (extent.into(), offset / extent, size / extent);
    }
    None
}

/// Slices before a collapse, where the run of each group is a box.
pub(in super::super) fn slice_before_collapse(rw: &mut Rewriter, op: Op) -> Applied {
    let (window, reshape) = slice_of_reshape(rw, op)
        .filter(|found| found.1.sizes.is_none() && !found.1.groups.is_empty())?;
    let shape = rw.ty(reshape.source).shape();
    let extents = |group: &[usize]| &shape[group[0]..][..group.len()];
    let boxes = reshape
        .groups
        .iter()
        .enumerate()
        .map(|(dim, group)| box_of_run(window.offsets[dim], window.sizes[dim], extents(group)));
    let sizes = boxes.collect::<Option<Vec<_>>>()?.concat();
    let mut offsets = vec![Mixed::Const(0); shape.len()];
    for (group, mut rest) in reshape.groups.iter().zip(window.offsets) {
        let first = group.iter().position(|&dim| shape[dim] != 1).unwrap_or(0);
        for &dim in group[first + 1..].iter().rev().filter(|&&dim| shape[dim] != DYNAMIC) {
            (offsets[dim], rest) =
                (emit::modulo(rw, rest, shape[dim]), emit::floor_div(rw, rest, shape[dim]));
        }
        offsets[group[first]] = rest;
    }
    let part = emit::slice(rw, reshape.source, &Window::new(offsets, sizes));
    let collapsed = emit::collapse(rw, part, &reshape.groups);
    replace_cast(rw, op, collapsed)
}
