//! Slices of tensors and views of buffers: constant windows, casts, and slices that undo each other.

use super::casts::{knows_all_of, uncast};
use super::{
    Applied, fold_sizes, replace, replace_cast, replace_constant, require, retype, set_list,
};
use crate::emit::{self, Window};
use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::{
    Slice, constant_uniform, fold_mixed, out_of_bounds, static_shape, subview_type, without_dims,
};
use tilewright_ir::{Attr, DYNAMIC, Ir, Mixed, Op, Pattern, Rewriter, Type, Value, View};

pub(crate) static FOLDS: &[Pattern] = &[
    Pattern::on(tensor::ExtractSlice::KIND, fold_extraction),
    Pattern::on(memref::Subview::KIND, fold_extraction),
    Pattern::on(tensor::InsertSlice::KIND, fold_insertion),
];

pub(crate) static CANONICAL: &[Pattern] = &[
    Pattern::on(tensor::ExtractSlice::KIND, sharpen),
    Pattern::on(tensor::InsertSlice::KIND, sharpen),
    Pattern::on(tensor::ParallelInsertSlice::KIND, sharpen),
    Pattern::on(memref::Subview::KIND, sharpen),
    Pattern::on(memref::Subview::KIND, |rw, op| {
        let slice = Slice::of(rw, op).filter(|slice| takes_all(rw, slice))?;
        let strides = |value| rw.ty(value).strides_and_offset();
        require(strides(slice.whole) == strides(slice.part))?;
        replace_cast(rw, op, slice.whole)
    }),
    Pattern::on(tensor::Cast::KIND, cast_of_slice),
];

/// The rewrites of a `tensor.extract_slice` that bring it closer to the op that computes its source.
pub static SLICE_CLEANUPS: &[fn(&mut Rewriter, Op) -> Applied] = &[
    sharpen,
    merge_extractions,
    super::reshaped_slices::slice_before_expand,
    super::reshaped_slices::slice_before_collapse,
];

/// The window of the op of kind `V` that defines `value`.
pub(crate) fn slice_of<V: View>(ir: &Ir, value: Value) -> Option<Slice> {
    Slice::of(ir, ir.defining_op(value).filter(|&op| ir.is::<V>(op))?)
}

/// Whether the window is all of a static shape.
fn takes_all(ir: &Ir, slice: &Slice) -> bool {
    let (whole, window) = (ir.ty(slice.whole), Window::of(ir, slice));
    let all = Window::leading(whole.shape().iter().map(|&extent| extent.into()).collect());
    whole.is_static() && ir.ty(slice.part).shape() == whole.shape() && window == all
}

fn fold_extraction(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let ty = rw.ty(slice.part);
    if let Some(element) = constant_uniform(rw, slice.whole).filter(|_| ty.is_static()) {
        return replace_constant(rw, op, Attr::splat(element, ty));
    }
    if takes_all(rw, &slice) {
        return replace(rw, op, slice.whole);
    }
    let inserted = slice_of::<tensor::InsertSlice>(rw, slice.whole)
        .filter(|inserted| inserted.same_window(rw, &slice))?;
    replace(rw, op, inserted.part)
}

fn fold_insertion(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let is_same = |other: &Slice| other.same_window(rw, &slice);
    if takes_all(rw, &slice) {
        return replace(rw, op, slice.part);
    }
    let puts_back = slice_of::<tensor::ExtractSlice>(rw, slice.part)
        .is_some_and(|taken| taken.whole == slice.whole && is_same(&taken));
    if puts_back || slice.sizes.iter().any(|&size| fold_mixed(rw, size) == Mixed::Const(0)) {
        return replace(rw, op, slice.whole);
    }
    let overwritten = slice_of::<tensor::InsertSlice>(rw, slice.whole).filter(is_same)?;
    rw.set_operand(op, 1, overwritten.whole);
    Some(())
}

pub(crate) fn set_window(rw: &mut Rewriter, op: Op, window: &Window) {
    let first = rw.kind(op).operands.len() - 3;
    for (at, (name, list)) in [
        ("static_offsets", &window.offsets),
        ("static_sizes", &window.sizes),
        ("static_strides", &window.strides),
    ]
    .into_iter()
    .enumerate()
    {
        set_list(rw, op, first + at, name, list);
    }
}

/// The type of the window's contents, or `None` if the window is known to stick out.
fn part_type(whole: Type, window: &Window, dropped: &[bool]) -> Option<Type> {
    let [offsets, sizes, strides] =
        [&window.offsets, &window.sizes, &window.strides].map(|list| static_shape(list));
    require(out_of_bounds(whole.shape(), &offsets, &sizes, &strides).is_none())?;
    let full = subview_type(whole, &window.offsets, &window.sizes, &window.strides)
        .unwrap_or(whole.with_shape(&sizes));
    Some(without_dims(full, dropped))
}

/// `sizes`, with the static extents of `shape` for the dimensions that are kept.
fn with_extents(sizes: &[Mixed], dropped: &[bool], shape: &[i64]) -> Vec<Mixed> {
    let mut extents = shape.iter();
    let sharper = |(&size, &dropped): (&Mixed, &bool)| match (
        size,
        (!dropped).then(|| extents.next()).flatten(),
    ) {
        (Mixed::Value(_), Some(&extent)) if extent != DYNAMIC => extent.into(),
        _ => size,
    };
    sizes.iter().zip(dropped).map(sharper).collect()
}

/// Takes constants into the window, and the sizes behind casts into the window and the types.
fn sharpen(rw: &mut Rewriter, op: Op) -> Applied {
    let slice = Slice::of(rw, op)?;
    let (is_extraction, dropped) = (rw.defining_op(slice.part) == Some(op), slice.dropped_dims(rw));
    let is_parallel = rw.is::<tensor::ParallelInsertSlice>(op);
    let whole = uncast(rw, slice.whole).filter(|_| !is_parallel).unwrap_or(slice.whole);
    let part = uncast(rw, slice.part).unwrap_or(slice.part);
    let window = Window {
        offsets: fold_sizes(rw, &slice.offsets),
        sizes: with_extents(&fold_sizes(rw, &slice.sizes), &dropped, rw.ty(part).shape()),
        strides: slice
            .strides
            .iter()
            .map(|&stride| {
                Some(fold_mixed(rw, stride))
                    .filter(|&folded| folded != Mixed::Const(0))
                    .unwrap_or(stride)
            })
            .collect(),
    };
    let is_same = [&window.offsets, &window.sizes, &window.strides]
        == [&slice.offsets, &slice.sizes, &slice.strides];
    let ty = part_type(rw.ty(whole), &window, &dropped)?;
    let ty = if ty.is_tensor() { rw.ty(slice.part).with_shape(ty.shape()) } else { ty };
    require((!is_same || whole != slice.whole) && knows_all_of(ty, rw.ty(part)))?;
    set_window(rw, op, &window);
    rw.set_operand(op, usize::from(!is_extraction), whole);
    if is_extraction {
        retype(rw, part, ty);
        return Some(());
    }
    // Nothing but insertions may stand in a `scf.forall.in_parallel`.
    let place = if is_parallel { rw.parent_op(op)? } else { op };
    let part = emit::cast(rw.before(place), part, ty);
    rw.set_operand(op, 0, part);
    rw.results(op).first().copied().into_iter().for_each(|result| retype(rw, result, rw.ty(whole)));
    Some(())
}

/// A cast that adds sizes to an extracted slice becomes a slice of those sizes.
fn cast_of_slice(rw: &mut Rewriter, op: Op) -> Applied {
    let (slice, ty) =
        (slice_of::<tensor::ExtractSlice>(rw, rw.operand(op, 0))?, rw.ty(rw.result(op, 0)));
    let dropped = slice.dropped_dims(rw);
    let window = Window {
        sizes: with_extents(&slice.sizes, &dropped, ty.shape()),
        offsets: slice.offsets,
        strides: slice.strides,
    };
    require(
        knows_all_of(ty, rw.ty(slice.part))
            && part_type(rw.ty(slice.whole), &window, &dropped).is_some(),
    )?;
    let sharper = window.create(rw, tensor::ExtractSlice::KIND, &[slice.whole], Some(ty));
    replace(rw, op, rw.result(sharper, 0))
}

/// The window in `outer.whole` of the window `inner` in `outer.part`. It keeps the sizes as they are typed.
pub(crate) fn nested_window(rw: &mut Rewriter, outer: &Slice, inner: &Slice) -> Window {
    let mut window = Window {
        offsets: outer.offsets.clone(),
        sizes: outer.sizes.clone(),
        strides: outer.strides.clone(),
    };
    let kept = outer
        .dropped_dims(rw)
        .into_iter()
        .enumerate()
        .filter(|entry| !entry.1)
        .map(|entry| entry.0);
    let [base, offset, stride] = emit::variables();
    for (at, dim) in kept.enumerate() {
        window.offsets[dim] = emit::apply(
            rw,
            base + offset * stride,
            &[outer.offsets[dim], inner.offsets[at], outer.strides[dim]],
        );
        window.strides[dim] = emit::mul(rw, outer.strides[dim], inner.strides[at]);
        window.sizes[dim] = inner.sizes[at];
    }
    window
}

/// A slice of a slice, or a view of a view, is one.
pub(crate) fn merge_extractions(rw: &mut Rewriter, op: Op) -> Applied {
    let inner = Slice::of(rw, op)?;
    let outer =
        Slice::of(rw, rw.defining_op(inner.whole).filter(|&outer| rw.kind(outer) == rw.kind(op))?)?;
    let mut inner_dropped = inner.dropped_dims(rw).into_iter();
    let dropped: Vec<_> = outer
        .dropped_dims(rw)
        .into_iter()
        .map(|dropped| dropped || inner_dropped.next() == Some(true))
        .collect();
    let window = nested_window(rw, &outer, &inner);
    let merged = emit::slice_dropping(rw, outer.whole, &window, &dropped);
    replace_cast(rw, op, merged)
}
