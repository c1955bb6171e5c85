//! Rewrites that give a structured op other loops over the same computation.

use super::expect_structured;
use super::order::{check_in_place, check_reordering};
use super::rebuild::{as_generic, loop_extents, loop_index, rewrite_indices, with_operands};
use crate::emit;
use crate::refusal::{Refusable, Safety, check_permutation, refuse};
use tilewright_analysis::dependence::accumulating_loops;
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::{self, Structured, inverse_permutation, permuted};
use tilewright_ir::{AffineExpr, AffineMap, DYNAMIC, Op, Rewriter, Type};

/// The `linalg.generic` that does what `op` does, which may be `op` itself.
pub fn generalize(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let target = expect_structured(rw, "generalize", op)?;
    if rw.is::<linalg::Generic>(op) {
        return Ok(op);
    }
    let (operands, maps, iterators) =
        (rw.operands(op).to_vec(), target.maps(rw), target.iterators(rw));
    let generic = as_generic(rw.before(op), target, &operands, &maps, &iterators).0;
    rw.replace_op_with(op, generic);
    Ok(generic)
}

/// Makes loop `order[i]` of a `linalg.generic` its loop `i`.
pub fn interchange(rw: &mut Rewriter, op: Op, order: &[i64], safety: Safety) -> Refusable {
    let Some(generic) = rw.view::<linalg::Generic>(op) else {
        let reason =
            "transform applied to the wrong op kind, as only a `linalg.generic` has free loops";
        return refuse(
            rw,
            "interchange",
            op,
            reason,
            "apply `transform.structured.generalize` first",
        );
    };
    if order.is_empty() {
        return Ok(());
    }
    let target = Structured(op);
    let positions = check_permutation(rw, "interchange", op, order, target.loop_count(rw))?;
    safety.require(|| {
        let accumulating = accumulating_loops(rw, target);
        if !positions.is_sorted() {
            check_in_place(rw, "interchange", target)?;
        }
        match positions.iter().filter(|dim| accumulating.contains(dim)).is_sorted() {
            true => Ok(()),
            false => check_reordering(rw, "interchange", target, "keep those loops in their order"),
        }
    })?;
    let places = inverse_permutation(order);
    let renaming = AffineMap::picking(order.len(), places.iter().map(|&place| place as usize));
    let maps: Vec<_> = target.maps(rw).into_iter().map(|map| map.compose(renaming)).collect();
    let iterators = permuted(&target.iterators(rw), order);
    generic.set_indexing_maps(rw, &maps).set_iterator_types(rw, &iterators);
    rewrite_indices(rw, target, |rw, dim| loop_index(rw, places[dim] as usize));
    Ok(())
}

/// Turns an elementwise op into one with a single loop.
pub fn flatten_elementwise(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let target = expect_structured(rw, "flatten", op)?;
    let (maps, loops) = (target.maps(rw), target.loop_count(rw));
    if !target.is_all_parallel(rw)
        || !maps.iter().all(|map| map.is_identity() || map.results().is_empty())
    {
        let reason = "only elementwise flattening is supported, without broadcasts or transposes";
        return refuse(rw, "flatten", op, reason, "tile the op instead");
    }
    if loops <= 1 {
        return Ok(op);
    }
    let (groups, mut operands) = (emit::groups_of([loops]), rw.operands(op).to_vec());
    let mut types = rw.types(&operands).into_iter();
    if let Some(ty) =
        types.find(|&ty| ty.is_memref() && ty.rank() > 0 && !is_contiguous(ty, &groups))
    {
        return refuse(
            rw,
            "flatten",
            op,
            format!("{ty} is not known to be contiguous"),
            "tile the op instead",
        );
    }
    let extents = loop_extents(rw.before(op), target);
    for (operand, _) in operands.iter_mut().zip(&maps).filter(|entry| entry.1.is_identity()) {
        *operand = emit::collapse(rw, *operand, &groups);
    }
    let flat = if !matches!(target.def(rw).indexing, interfaces::Indexing::Identity) {
        let maps: Vec<_> =
            maps.iter().map(|map| AffineMap::picking(1, 0..map.results().len().min(1))).collect();
        as_generic(rw, target, &operands, &maps, &[IteratorType::Parallel])
    } else {
        Structured(with_operands(rw, op, &operands))
    };
    rewrite_indices(rw, flat, |rw, dim| {
        let inner = (dim + 1..loops)
            .fold(AffineExpr::constant(1), |product, at| product * AffineExpr::dim(at));
        let operands = [&extents[..], &[loop_index(rw, 0)]].concat();
        emit::apply(rw, AffineExpr::dim(loops).floor_div(inner) % AffineExpr::dim(dim), &operands)
    });
    let mut results = rw.results(flat.0).to_vec();
    for (at, result) in results.iter_mut().enumerate() {
        let sizes = emit::sizes_for(rw, &extents, rw.ty(rw.result(op, at)).shape());
        *result = emit::expand(rw, *result, &groups, &sizes);
    }
    rw.replace_op(op, &results);
    Ok(flat.0)
}

fn is_contiguous(ty: Type, groups: &[Vec<usize>]) -> bool {
    let is_known = |(strides, _): (Vec<i64>, i64)| ty.is_static() && !strides.contains(&DYNAMIC);
    ty.layout().is_none()
        || (ty.strides_and_offset().is_some_and(is_known)
            && interfaces::collapsed_type(ty, groups).is_some())
}
