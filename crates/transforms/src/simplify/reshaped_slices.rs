//! Moves a slice before the reshape that it is taken from.

use super::reshapes::Reshape;
use super::{Applied, replace_cast, require};
use crate::emit::{self, Window};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{DYNAMIC, Ir, Mixed, Op, Rewriter};

/// An extraction of full rank and unit strides, and the reshape that it takes from.
fn slice_of_reshape(ir: &Ir, op: Op) -> Option<(Window, Reshape)> {
    let slice = Slice::of(ir, op).filter(|slice| {
        slice.has_unit_strides(ir) && ir.ty(slice.part).rank() == slice.sizes.len()
    })?;
    Some((Window::of(ir, &slice), Reshape::defining(ir, slice.whole)?))
}

/// Slices before an expansion, where the slice of each group is one contiguous run.
pub fn slice_before_expand(rw: &mut Rewriter, op: Op) -> Applied {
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
pub fn slice_before_collapse(rw: &mut Rewriter, op: Op) -> Applied {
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
