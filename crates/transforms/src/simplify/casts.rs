//! Moves static shape information through `tensor.cast` and `memref.cast`, toward its users.
//!
//! A cast that only forgets sizes is absorbed by its consumer, and one that adds sizes by its
//! producer. Slices, reshapes and packs, which must recompute types, do so in their own files.

use super::{Applied, replace, require, retype};
use crate::emit;
use tilewright_ir::dialects::{affine, bufferization, linalg, memref, scf, tensor, vector};
use tilewright_ir::interfaces::{self, Structured, extents_agree};
use tilewright_ir::{DYNAMIC, Ir, Op, Pattern, Rewriter, Type, Value};

pub(super) static FOLDS: &[Pattern] = &[
    Pattern::on(tensor::Cast::KIND, |rw, op| replace(rw, op, rw.operand(op, 0))),
    Pattern::on(tensor::Bitcast::KIND, |rw, op| replace(rw, op, rw.operand(op, 0))),
    Pattern::on(memref::Cast::KIND, |rw, op| replace(rw, op, rw.operand(op, 0))),
    Pattern::on(memref::Cast::KIND, skip_cast),
    Pattern::on_any(read_through_casts),
];

pub(super) static CANONICAL: &[Pattern] = &[
    Pattern::on(tensor::Cast::KIND, skip_cast),
    Pattern::on(tensor::Cast::KIND, sharpen_producer),
    Pattern::on_any(absorb_into_destination_style),
    Pattern::on_any(infer_static_shapes),
];

/// The extents, then for a strided memref the strides and the offset.
fn facts(ty: Type) -> Option<Vec<i64>> {
    require(!ty.is_unranked())?;
    let layout = if ty.is_memref() {
        ty.strides_and_offset().map(|(strides, offset)| [strides, vec![offset]].concat())?
    } else {
        Vec::new()
    };
    Some([ty.shape(), &layout].concat())
}

/// Whether `sharp` says all that `vague` says about one and the same value.
pub(super) fn knows_all_of(sharp: Type, vague: Type) -> bool {
    let same_kind = sharp.with_shape(&[]) == vague.with_shape(&[]) && sharp.rank() == vague.rank();
    same_kind
        && facts(sharp).zip(facts(vague)).is_some_and(|(sharp, vague)| {
            sharp.iter().zip(vague).all(|(&known, claim)| claim == DYNAMIC || claim == known)
        })
}

fn cast_source(ir: &Ir, value: Value) -> Option<Value> {
    ir.defining_op(value)
        .filter(|&op| ir.is::<tensor::Cast>(op) || ir.is::<memref::Cast>(op))
        .map(|op| ir.operand(op, 0))
}

/// The source of `value`, if that is a cast which only forgets.
pub(super) fn uncast(ir: &Ir, value: Value) -> Option<Value> {
    cast_source(ir, value).filter(|&source| knows_all_of(ir.ty(source), ir.ty(value)))
}

/// Each extent that either shape knows, if they agree.
pub(super) fn joined(a: &[i64], b: &[i64]) -> Option<Vec<i64>> {
    interfaces::shapes_agree(a, b).then(|| a.iter().zip(b).map(|(&a, &b)| a.max(b)).collect())
}

/// A cast of a cast, where the one in the middle checks nothing that the ends do not.
fn skip_cast(rw: &mut Rewriter, op: Op) -> Applied {
    let source = cast_source(rw, rw.operand(op, 0))?;
    let [first, middle, last] =
        [source, rw.operand(op, 0), rw.result(op, 0)].map(|value| rw.ty(value));
    if last.is_unranked() && (first.is_tensor() || !first.is_unranked()) {
        require(middle.is_unranked() || knows_all_of(first, middle))?;
    } else if first.is_unranked() {
        require(!last.is_unranked() && (middle.is_unranked() || knows_all_of(last, middle)))?;
    } else {
        let ends = joined(&facts(first)?, &facts(last)?)?;
        require(facts(middle).is_none_or(|middle| joined(&ends, &middle) == Some(ends.clone())))?;
    }
    rw.set_operand(op, 0, source);
    Some(())
}

/// Ops whose results do not depend on how much the types of their operands know.
fn read_through_casts(rw: &mut Rewriter, op: Op) -> Applied {
    let position = rw.operands(op).iter().position(|&operand| uncast(rw, operand).is_some())?;
    let (source, kind) = (uncast(rw, rw.operand(op, position))?, rw.kind(op));
    let readers =
        [tensor::Dim::KIND, tensor::Extract::KIND, vector::TransferRead::KIND, memref::Dim::KIND];
    let on_buffers = [
        memref::Load::KIND,
        memref::Store::KIND,
        memref::Dealloc::KIND,
        memref::Copy::KIND,
        memref::Prefetch::KIND,
        memref::AtomicRMW::KIND,
        memref::ExtractStridedMetadata::KIND,
        affine::Load::KIND,
        affine::Store::KIND,
        vector::TransferWrite::KIND,
        vector::Load::KIND,
        vector::Store::KIND,
        vector::MaskedLoad::KIND,
        vector::MaskedStore::KIND,
    ];
    let is_stored_value =
        position == 0 && (kind == memref::Store::KIND || kind == affine::Store::KIND);
    let needs_equal_shapes =
        [linalg::Map::KIND, linalg::Reduce::KIND, linalg::Transpose::KIND, linalg::Broadcast::KIND];
    let takes_buffers = on_buffers.contains(&kind)
        || (Structured::of(rw, op).is_some() && !needs_equal_shapes.contains(&kind));
    require(
        !is_stored_value
            && (readers.contains(&kind) || (takes_buffers && rw.ty(source).is_memref())),
    )?;
    keep_if_valid(rw, op, &[(position, source)])
}

/// Sets operands of `op`, unless their sizes show that it would be invalid: that is for run time to report.
fn keep_if_valid(rw: &mut Rewriter, op: Op, changes: &[(usize, Value)]) -> Applied {
    let mut types = rw.types(rw.operands(op));
    changes.iter().for_each(|&(position, value)| types[position] = rw.ty(value));
    require(fits(rw, op, &types))?;
    changes.iter().for_each(|&(position, value)| rw.set_operand(op, position, value));
    Some(())
}

fn fits(ir: &Ir, op: Op, types: &[Type]) -> bool {
    match Structured::of(ir, op) {
        Some(structured) => structured.size_conflict(ir, types).is_none(),
        None if ir.is::<memref::Copy>(op)
            || ir.is::<linalg::Softmax>(op)
            || ir.is::<bufferization::MaterializeInDestination>(op) =>
        {
            types.iter().any(|ty| ty.is_unranked())
                || types[0].shape().iter().zip(types[1].shape()).all(|(&a, &b)| extents_agree(a, b))
        }
        None => true,
    }
}

/// Makes each result as sharp as its init.
fn follow_inits(rw: &mut Rewriter, op: Op) {
    for (result, init) in rw.results(op).to_vec().into_iter().zip(interfaces::inits(rw, op)) {
        retype(rw, result, rw.ty(rw.operand(op, init)));
    }
}

fn absorb_into_destination_style(rw: &mut Rewriter, op: Op) -> Applied {
    let has_own_rule =
        [tensor::InsertSlice::KIND, linalg::Pack::KIND, linalg::Unpack::KIND, scf::Forall::KIND]
            .contains(&rw.kind(op));
    let is_masked = rw.parent_op(op).is_some_and(|parent| rw.is::<vector::Mask>(parent));
    require(!interfaces::inits(rw, op).is_empty() && !has_own_rule && !is_masked)?;
    let sharper = |(position, &operand): (usize, &Value)| {
        Some((position, uncast(rw, operand).filter(|&source| rw.ty(source).is_tensor())?))
    };
    let changes: Vec<_> = rw.operands(op).iter().enumerate().filter_map(sharper).collect();
    require(!changes.is_empty())?;
    keep_if_valid(rw, op, &changes).map(|()| follow_inits(rw, op))
}

/// A cast that adds sizes to the result of a structured op in its block moves before the op's init.
fn sharpen_producer(rw: &mut Rewriter, op: Op) -> Applied {
    let (source, ty) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)));
    let (producer, init) =
        (Structured::defining(rw, source)?.0, interfaces::tied_init(rw, source)?);
    let mut types = rw.types(rw.operands(producer));
    types[init] = ty;
    require(
        knows_all_of(ty, rw.ty(source))
            && rw.parent_block(producer) == rw.parent_block(op)
            && fits(rw, producer, &types),
    )?;
    let old = rw.operand(producer, init);
    let sharp = emit::cast(rw.before(producer), old, ty);
    rw.set_operand(producer, init, sharp);
    follow_inits(rw, producer);
    replace(rw, op, source)
}

/// Where one operand of a structured op knows a loop's extent, the others are cast to know it too.
fn infer_static_shapes(rw: &mut Rewriter, op: Op) -> Applied {
    let structured = Structured::of(rw, op).filter(|structured| structured.is_on_tensors(rw))?;
    require(rw.operands(op).iter().any(|&operand| !rw.ty(operand).is_static()))?;
    let loops: Vec<_> = structured
        .maps(rw)
        .into_iter()
        .map(|map| map.as_projected_permutation())
        .collect::<Option<_>>()?;
    let extents = structured.static_extents(rw);
    let sharpened = |(&operand, loops): (&Value, &Vec<usize>)| match rw.ty(operand) {
        ty if ty.is_tensor() => {
            ty.with_shape(&loops.iter().map(|&dim| extents[dim]).collect::<Vec<_>>())
        }
        ty => ty,
    };
    let types: Vec<_> = rw.operands(op).iter().zip(&loops).map(sharpened).collect();
    require(types != rw.types(rw.operands(op)))?;
    for (position, ty) in types.into_iter().enumerate() {
        let sharp = emit::cast(rw, rw.operand(op, position), ty);
        rw.set_operand(op, position, sharp);
    }
    follow_inits(rw, op);
    Some(())
}
