//! Ops that show a tensor in another way, or only ask for its shape.

use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::{Slice, collapsed_type, expanded_type, subview_type, without_dims};
use tilewright_ir::{Diagnostic, Ir, Op, Use, Value};

use crate::Layout;
use crate::buffers::{buffer_type, is_contiguous};
use crate::convert::{Converted, Converter};
use crate::interface::{Access, Query, Relation, Rule, Window};

pub(super) const CAST: Rule = Rule::new(
    |query, at| Access::view(query.ir.result(at.op, 0), Relation::Same),
    |cx, op| {
        let source = cx.operand(op, 0);
        cx.replace(op, &[source])
    },
);

pub(super) const COLLAPSE: Rule = Rule::new(reshaped, collapse);

pub(super) const EXPAND: Rule = Rule::new(reshaped, |cx, op| {
    let (expand, source) = (tensor::ExpandShape(op), cx.operand(op, 0));
    let (groups, shape) = (expand.reassociation(cx.rw), cx.rw.ty(expand.result(cx.rw)).shape());
    let ty =
        expanded_type(cx.rw.ty(source), shape, &groups).ok_or_else(|| not_strided(cx, source))?;
    let (sizes, statics) = (expand.output_shape(cx.rw).to_vec(), expand.static_output_shape(cx.rw));
    let view =
        memref::ExpandShape::build(cx.rw, ty, source, &sizes, &groups, statics).result(cx.rw);
    cx.replace(op, &[view])
});

pub(super) const RESHAPE: Rule = Rule::new(
    |query, at| if at.operand == 0 { reshaped(query, at) } else { Access::read() },
    |cx, op| {
        let (source, shape) = (dense(cx, op, 0)?, dense(cx, op, 1)?);
        let ty =
            buffer_type(cx.rw.ty(cx.rw.result(op, 0)), Layout::Identity, cx.rw.ty(source).space());
        let view = memref::Reshape::build(cx.rw, ty, source, shape).result(cx.rw);
        cx.replace(op, &[view])
    },
);

pub(super) const EXTRACT_SLICE: Rule = Rule::new(
    |query, at| {
        Access::view(query.ir.result(at.op, 0), Relation::Slice(window_of(query.ir, at.op)))
    },
    |cx, op| {
        let whole = cx.operand(op, 0);
        let view = subview(cx, op, whole)?;
        cx.replace(op, &[view])
    },
);

pub(super) const DIM: Rule = Rule::new(
    |_, _| Access::default(),
    |cx, op| super::destination::retarget(cx, op, memref::Dim::KIND),
);

pub(super) const RANK: Rule = Rule::new(
    |_, _| Access::default(),
    |cx, op| super::destination::retarget(cx, op, memref::Rank::KIND),
);

fn reshaped(query: &Query, at: Use) -> Access {
    Access::view(query.ir.result(at.op, 0), Relation::Reshaped)
}

pub(crate) fn window_of(ir: &Ir, op: Op) -> Window {
    let slice = Slice::of(ir, op).map(|slice| slice.folded(ir));
    slice.map(|slice| [slice.offsets, slice.sizes, slice.strides].concat()).unwrap_or_default()
}

fn not_strided(cx: &Converter, buffer: Value) -> Diagnostic {
    Diagnostic::error(cx.rw.loc, format!("this needs a strided buffer, not `{}`", cx.rw.ty(buffer)))
}

/// The window of the slice op `op` on the buffer `whole`.
pub(super) fn subview(cx: &mut Converter, op: Op, whole: Value) -> Converted<Value> {
    let slice = Slice::of(cx.rw, op).ok_or_else(|| not_strided(cx, whole))?;
    let lists = [&slice.offsets[..], &slice.sizes, &slice.strides];
    let full = subview_type(cx.rw.ty(whole), lists[0], lists[1], lists[2])
        .ok_or_else(|| not_strided(cx, whole))?;
    let ty = without_dims(full, &slice.dropped_dims(cx.rw));
    let view = Slice::create(cx.rw, memref::Subview::KIND, &[whole], Some(ty), lists);
    Ok(cx.rw.result(view, 0))
}

/// The buffer of an operand, with the identity layout.
fn dense(cx: &mut Converter, op: Op, position: usize) -> Converted<Value> {
    let buffer = cx.operand(op, position);
    let ty = cx.rw.ty(buffer);
    cx.coerce(buffer, buffer_type(ty, Layout::Identity, ty.space()))
}

fn collapse(cx: &mut Converter, op: Op) -> Converted {
    let (groups, mut source) = (tensor::CollapseShape(op).reassociation(cx.rw), cx.operand(op, 0));
    let ty = cx.rw.ty(source);
    if !groups.iter().all(|group| is_contiguous(ty, group)) || collapsed_type(ty, &groups).is_none()
    {
        source = cx.duplicate(source, "the dimensions to be merged may not be contiguous")?;
    }
    let ty = collapsed_type(cx.rw.ty(source), &groups).ok_or_else(|| not_strided(cx, source))?;
    let view = memref::CollapseShape::build(cx.rw, ty, source, &groups).result(cx.rw);
    cx.replace(op, &[view])
}
