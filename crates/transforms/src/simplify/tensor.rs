//! Sizes and elements that a tensor's definition gives away, and pads.

use super::casts::{joined, knows_all_of, uncast};
use super::evaluate::MAX_FOLDED_ELEMENTS;
use super::{
    Applied, fold_sizes, replace, replace_cast, replace_constant, replace_index, require, retype,
    set_list,
};
use crate::emit;
use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::{bufferization, linalg, memref, tensor};
use tilewright_ir::interfaces::{
    Structured, constant_attr, constant_int, constant_uniform, is_pure, padded_shape, static_shape,
};
use tilewright_ir::{Attr, Ir, Mapping, Mixed, Op, Pattern, Rewriter, Value, match_op};

pub(crate) static FOLDS: &[Pattern] = &[
    Pattern::on(tensor::Dim::KIND, fold_dim),
    Pattern::on(memref::Dim::KIND, fold_dim),
    Pattern::on(tensor::Rank::KIND, fold_rank),
    Pattern::on(memref::Rank::KIND, fold_rank),
    Pattern::on(tensor::Extract::KIND, fold_extract),
    Pattern::on(tensor::FromElements::KIND, fold_elements),
    Pattern::on(tensor::Splat::KIND, fold_elements),
    Pattern::on(tensor::Insert::KIND, |rw, op| {
        require(constant_attr(rw, rw.operand(op, 0))? == constant_uniform(rw, rw.operand(op, 1))?)?;
        replace(rw, op, rw.operand(op, 1))
    }),
    Pattern::on(tensor::Concat::KIND, |rw, op| {
        require(rw.operands(op).len() == 1).and_then(|()| replace_cast(rw, op, rw.operand(op, 0)))
    }),
    Pattern::on(tensor::Pad::KIND, |rw, op| {
        require(
            !tensor::Pad(op).nofold(rw)
                && rw.ty(rw.result(op, 0)).is_static()
                && pad_amounts(rw, op)[0].iter().all(|&low| low == 0.into()),
        )?;
        replace(rw, op, rw.operand(op, 0))
    }),
];

pub(crate) static CANONICAL: &[Pattern] = &[
    Pattern::on(tensor::Empty::KIND, fold_constant_sizes),
    Pattern::on(tensor::Generate::KIND, fold_constant_sizes),
    Pattern::on(bufferization::AllocTensor::KIND, fold_constant_sizes),
    Pattern::on(memref::Alloc::KIND, fold_constant_sizes),
    Pattern::on(memref::Alloca::KIND, fold_constant_sizes),
    Pattern::on(tensor::Cast::KIND, cast_of_empty),
    Pattern::on(tensor::Cast::KIND, cast_of_pad),
    Pattern::on(tensor::Extract::KIND, extract_of_computed),
    Pattern::on(tensor::Pad::KIND, simplify_pad),
];

/// The operand and the position of a `tensor.dim` or `memref.dim`, if the dimension exists.
pub(crate) fn asked_dim(ir: &Ir, op: Op) -> Option<(Value, usize)> {
    let (shaped, position) =
        (ir.operand(op, 0), usize::try_from(constant_int(ir, ir.operand(op, 1))?).ok()?);
    (position < ir.ty(shaped).rank()).then_some((shaped, position))
}

fn fold_dim(rw: &mut Rewriter, op: Op) -> Applied {
    let (shaped, position) = asked_dim(rw, op)?;
    let size = match emit::find_dim(rw, shaped, position) {
        Ok(size) => size,
        Err((earliest, _)) if earliest != shaped => emit::dim(rw, earliest, position),
        Err(_) => match_op!(rw, rw.defining_op(shaped)?, {
            bufferization::ToTensor(view) => emit::dim(rw, view.buffer(rw), position),
            bufferization::ToBuffer(view) => emit::dim(rw, view.tensor(rw), position),
            bufferization::AllocTensor(alloc) => match alloc.copy(rw) {
                Some(original) => emit::dim(rw, original, position),
                None => Mixed::join(rw.ty(shaped).shape(), alloc.dynamic_sizes(rw))[position],
            },
            memref::View(view) => Mixed::join(rw.ty(shaped).shape(), view.sizes(rw))[position],
            memref::ReinterpretCast(view) => Mixed::join(view.static_sizes(rw), view.sizes(rw))[position],
            _ => return None,
        }),
    };
    replace_index(rw, op, size)
}

fn fold_rank(rw: &mut Rewriter, op: Op) -> Applied {
    let ty = rw.ty(rw.operand(op, 0));
    require(!ty.is_unranked())?;
    replace_index(rw, op, ty.rank() as i64)
}

/// Whether a `tensor.extract` in a scalar body may be out of bounds. Nothing else checks its
/// indices, so it must stay even where the element is known.
fn is_unchecked_lookup(ir: &Ir, op: Op) -> bool {
    let mut bounds = Bounds::new(ir);
    let is_inside = |(dim, &index): (usize, &Value)| {
        let (at, extent) = (bounds.of(index), bounds.of_dim(ir.operand(op, 0), dim));
        bounds.proves_le(&0.into(), &at) && bounds.proves_lt(&at, &extent)
    };
    ir.ancestors(op).any(|outer| Structured::of(ir, outer).is_some())
        && !ir.operands(op)[1..].iter().enumerate().all(is_inside)
}

fn fold_extract(rw: &mut Rewriter, op: Op) -> Applied {
    let (source, indices) = (rw.operand(op, 0), &rw.operands(op)[1..]);
    if let Some(element) = constant_uniform(rw, source) {
        require(!is_unchecked_lookup(rw, op))?;
        return replace_constant(rw, op, element);
    }
    if let Some(insert) =
        rw.defined_by::<tensor::Insert>(source).filter(|insert| insert.indices(rw) == indices)
    {
        return replace(rw, op, insert.scalar(rw));
    }
    let step = |position: i64, (&index, &extent): (&Value, &i64)| {
        position
            .checked_mul(extent)?
            .checked_add(constant_int(rw, index).filter(|index| (0..extent).contains(index))?)
    };
    let position = indices.iter().zip(rw.ty(source).shape()).try_fold(0, step)? as usize;
    match rw.defined_by::<tensor::FromElements>(source) {
        Some(built) => replace(rw, op, built.elements(rw)[position]),
        None => replace_constant(rw, op, constant_attr(rw, source)?.as_dense()?.get(position)?),
    }
}

/// An element of a fill, a splat or a `tensor.generate`.
fn extract_of_computed(rw: &mut Rewriter, op: Op) -> Applied {
    let producer = rw.defining_op(rw.operand(op, 0))?;
    require(!is_unchecked_lookup(rw, op))?;
    if rw.is::<linalg::Fill>(producer) || rw.is::<tensor::Splat>(producer) {
        return replace(rw, op, rw.operand(producer, 0));
    }
    require(rw.is::<tensor::Generate>(producer) && is_pure(rw, producer))?;
    let body = rw.body(producer);
    let mut mapping = Mapping::of(rw.arguments(body), &rw.operands(op)[1..]);
    let element = rw.clone_body(body, &mut mapping)[0];
    replace(rw, op, element)
}

fn fold_elements(rw: &mut Rewriter, op: Op) -> Applied {
    let (ty, operands) = (rw.ty(rw.result(op, 0)), rw.operands(op));
    require(
        ty.is_static()
            && (1..=MAX_FOLDED_ELEMENTS as usize).contains(&operands.len())
            && ty.element().is_scalar(),
    )?;
    let scalars: Vec<_> =
        operands.iter().map(|&operand| constant_uniform(rw, operand)).collect::<Option<_>>()?;
    replace_constant(rw, op, Attr::dense(&scalars, ty))
}

/// For ops whose first operands are the dynamic sizes of their result.
fn fold_constant_sizes(rw: &mut Rewriter, op: Op) -> Applied {
    let (result, ty) = (rw.result(op, 0), rw.ty(rw.result(op, 0)));
    let sizes = Mixed::join(ty.shape(), rw.operand_group(op, 0));
    let folded = fold_sizes(rw, &sizes);
    require(folded != sizes && ty.layout().is_none())?;
    let (shape, dynamic) = Mixed::split(&folded);
    rw.set_operand_group(op, 0, &dynamic);
    retype(rw, result, ty.with_shape(&shape));
    Some(())
}

fn cast_of_empty(rw: &mut Rewriter, op: Op) -> Applied {
    let (empty, ty) = (rw.defined_by::<tensor::Empty>(rw.operand(op, 0))?, rw.ty(rw.result(op, 0)));
    let source = rw.ty(empty.result(rw));
    require(knows_all_of(ty, source))?;
    let sizes =
        emit::sizes_for(rw, &Mixed::join(source.shape(), empty.dynamic_sizes(rw)), ty.shape());
    let sharper = tensor::Empty::build(rw, ty, &Mixed::split(&sizes).1).result(rw);
    replace(rw, op, sharper)
}

fn cast_of_pad(rw: &mut Rewriter, op: Op) -> Applied {
    let (padded, ty) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)));
    require(
        rw.defined_by::<tensor::Pad>(padded).is_some()
            && rw.only_use(padded).is_some()
            && knows_all_of(ty, rw.ty(padded)),
    )?;
    rw.set_type(padded, ty);
    replace(rw, op, padded)
}

/// What a `tensor.pad` adds before and after.
pub(crate) fn pad_amounts(ir: &Ir, op: Op) -> [Vec<Mixed>; 2] {
    let pad = tensor::Pad(op);
    [Mixed::join(pad.static_low(ir), pad.low(ir)), Mixed::join(pad.static_high(ir), pad.high(ir))]
}

/// The one value that a `tensor.pad` adds everywhere, if it is defined outside it.
pub(crate) fn pad_value(ir: &Ir, pad: Op) -> Option<Value> {
    Some(ir.yielded(ir.body(pad))[0]).filter(|&value| !ir.is_defined_inside(value, pad))
}

/// Takes in constant amounts and the sizes behind a cast, and drops a pad that adds nothing.
fn simplify_pad(rw: &mut Rewriter, op: Op) -> Applied {
    let (given, result) = (pad_amounts(rw, op), rw.result(op, 0));
    let [low, high] = [0, 1].map(|side| fold_sizes(rw, &given[side]));
    let source = uncast(rw, rw.operand(op, 0)).unwrap_or(rw.operand(op, 0));
    let shape = joined(
        &padded_shape(rw.ty(source).shape(), &static_shape(&low), &static_shape(&high)),
        rw.ty(result).shape(),
    )?;
    if !tensor::Pad(op).nofold(rw)
        && low.iter().chain(&high).all(|&amount| amount == Mixed::Const(0))
    {
        return replace_cast(rw, op, source);
    }
    require([&low, &high] != [&given[0], &given[1]] || source != rw.operand(op, 0))?;
    rw.set_operand(op, 0, source);
    set_list(rw, op, 1, "static_low", &low);
    set_list(rw, op, 2, "static_high", &high);
    retype(rw, result, rw.ty(result).with_shape(&shape));
    Some(())
}
