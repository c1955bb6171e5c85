//! Checks that the hooks of several dialects share.

use super::Verdict;
use crate::define::fields::{AttrType, Reassociation};
use crate::interfaces::{Slice, collapsed_shape, dropped_dims, out_of_bounds, static_shape};
use crate::{Attr, Block, DYNAMIC, Ir, Op, Type, Value};

pub(crate) fn list(types: &[Type]) -> String {
    format!("({})", types.iter().map(Type::to_string).collect::<Vec<_>>().join(", "))
}

/// `found` must be `expected`. `what` says what they are the types of.
pub(crate) fn same_types(ir: &Ir, what: &str, found: &[Value], expected: &[Type]) -> Verdict {
    let agree = found.iter().map(|&value| ir.ty(value)).eq(expected.iter().copied());
    ensure!(
        agree,
        "type mismatch for {what}: expected {}, but got {}",
        list(expected),
        list(&ir.types(found))
    );
    Ok(())
}

/// Every block of `op` that leaves it must yield its result types.
pub(crate) fn yields_results(ir: &Ir, op: Op) -> Verdict {
    let expected = ir.types(ir.results(op));
    let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
    let mut leaving = blocks.filter_map(|&block| ir.last_op(block)).filter(|&last| {
        ir.successors(last).is_empty() && !ir.is::<crate::dialects::ub::Unreachable>(last)
    });
    leaving.try_for_each(|last| {
        same_types(ir, "the yielded values", ir.operands(last), &expected)
            .map_err(|fault| fault.note(ir.loc(last), "terminator"))
    })
}

/// The body of a loop takes its induction variables, then what it carries from `inits` to its results.
pub(crate) fn loop_body(ir: &Ir, op: Op, variables: &[Type], inits: &[Value]) -> Verdict {
    let carried = ir.types(inits);
    same_types(ir, "the results and the loop-carried values", ir.results(op), &carried)?;
    same_types(
        ir,
        "the arguments of the body",
        ir.arguments(ir.body(op)),
        &[variables, &carried].concat(),
    )
}

/// The body of an op that computes each element of `ty` from its indices.
pub(crate) fn element_body(ir: &Ir, body: Block, ty: Type) -> Verdict {
    same_types(
        ir,
        "the arguments of the body, one index per dimension",
        ir.arguments(body),
        &vec![Type::index(); ty.rank()],
    )?;
    same_types(ir, "the yielded element", ir.yielded(body), &[ty.element()])
}

fn dynamic_count(list: &[i64]) -> usize {
    list.iter().filter(|&&entry| entry == DYNAMIC).count()
}

/// An op whose first operands are the dynamic sizes of its result.
pub(crate) fn dynamic_sizes(ir: &Ir, op: Op, group: usize) -> Verdict {
    let (found, expected) =
        (ir.operand_group(op, group).len(), dynamic_count(ir.ty(ir.result(op, 0)).shape()));
    ensure!(
        found == expected,
        "incorrect number of dynamic sizes, has {found}, expected {expected}"
    );
    Ok(())
}

/// A list whose constants are in the attribute `name`, and its values in a group of operands. Gives the former.
pub(crate) fn mixed_list(
    ir: &Ir,
    op: Op,
    name: &str,
    group: usize,
    length: Option<usize>,
) -> Result<&'static [i64], crate::Diagnostic> {
    let statics = ir.attr(op, name).and_then(Attr::as_dense_array).unwrap_or_default();
    let (what, found) = (name.trim_start_matches("static_"), ir.operand_group(op, group).len());
    ensure!(
        length.is_none_or(|length| length == statics.len()),
        "expected {} values for '{what}', got {}",
        length.unwrap_or(0),
        statics.len()
    );
    ensure!(
        found == dynamic_count(statics),
        "expected {} dynamic values for '{what}', got {found}",
        dynamic_count(statics)
    );
    Ok(statics)
}

/// The offsets, sizes and strides of an op that ends with them.
pub(crate) fn window(
    ir: &Ir,
    op: Op,
    offset_count: usize,
    rank: usize,
) -> Result<[&'static [i64]; 3], crate::Diagnostic> {
    let first = ir.kind(op).operands.len() - 3;
    let offsets = mixed_list(ir, op, "static_offsets", first, Some(offset_count))?;
    let sizes = mixed_list(ir, op, "static_sizes", first + 1, Some(rank))?;
    for (what, list) in [("offsets", offsets), ("sizes", sizes)] {
        let negative = list.iter().find(|&&entry| entry < 0 && entry != DYNAMIC);
        ensure!(
            negative.is_none(),
            "expected {what} to be non-negative, but got {}",
            negative.unwrap_or(&0)
        );
    }
    Ok([offsets, sizes, mixed_list(ir, op, "static_strides", first + 2, Some(rank))?])
}

/// The window of a slice op lies within the whole, and has the shape of the part.
pub(crate) fn slice(ir: &Ir, op: Op) -> Verdict {
    let whole = ir.ty(ir.operand(op, ir.kind(op).operands.len() - 4));
    let [offsets, sizes, strides] = window(ir, op, whole.rank(), whole.rank())?;
    let Some(slice) = Slice::of(ir, op) else { return Ok(()) };
    let (full, part) = (whole.with_shape(&static_shape(&slice.sizes)), ir.ty(slice.part));
    ensure!(
        part.rank() <= full.rank(),
        "expected rank to be smaller or equal to the other rank: '{part}' is no slice of '{whole}'"
    );
    ensure!(
        dropped_dims(sizes, part.shape()).is_some(),
        "expected type to be '{full}' or a rank-reduced version. (size mismatch): got '{part}'"
    );
    out_of_bounds(whole.shape(), offsets, sizes, strides)
        .map_or(Ok(()), |reason| Err(fault!("{reason}")))
}

/// An `expand_shape` or `collapse_shape`: its groups cover the larger rank, and multiply to the smaller shape.
pub(crate) fn reshape(ir: &Ir, op: Op) -> Result<Vec<Vec<usize>>, crate::Diagnostic> {
    let (source, result, expands) =
        (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)), ir.kind(op).operands.len() > 1);
    ensure!(!source.is_unranked() && !result.is_unranked(), "expects ranked types");
    let (fine, coarse) = if expands { (result, source) } else { (source, result) };
    let groups = ir.properties(op)[0].and_then(Reassociation::decode).unwrap_or_default();
    ensure!(
        fine.rank() >= coarse.rank(),
        "expected the expanded type, '{fine}' to have a higher (or same) rank than the collapsed type, '{coarse}'"
    );
    ensure!(
        groups.len() == coarse.rank(),
        "expected collapsed rank ({}) to equal the number of reassociation maps ({})",
        coarse.rank(),
        groups.len()
    );
    if groups.is_empty() {
        ensure!(
            fine.shape().iter().all(|&extent| extent == 1),
            "rank 0 can only be extended/collapsed with/from ones"
        );
    } else {
        let is_cover = groups.iter().flatten().copied().eq(0..fine.rank())
            && groups.iter().all(|group| !group.is_empty());
        ensure!(
            is_cover,
            "expected the reassociation to be valid and contiguous: {groups:?} must list each of {} dimensions in order",
            fine.rank()
        );
    }
    for (dim, (&product, &found)) in
        collapsed_shape(fine.shape(), &groups).iter().zip(coarse.shape()).enumerate()
    {
        ensure!(
            product != DYNAMIC || found == DYNAMIC,
            "expected dimension {dim} of collapsed type to be dynamic since one or more of the corresponding dimensions in the expanded type is dynamic"
        );
        ensure!(
            product == found,
            "expected dimension {dim} of collapsed type to be static value of {product}"
        );
    }
    if expands {
        mixed_list(ir, op, "static_output_shape", 1, Some(fine.rank()))?;
    }
    Ok(groups)
}

/// A `reshape` to the shape that its second operand holds.
pub(crate) fn reshape_by_operand(ir: &Ir, op: Op) -> Verdict {
    let [source, shape, result] =
        [ir.operand(op, 0), ir.operand(op, 1), ir.result(op, 0)].map(|value| ir.ty(value));
    ensure!(
        shape.rank() == 1 && shape.element().is_int_or_index(),
        "expects a 1-D shape operand of integers or indices, but got '{shape}'"
    );
    ensure!(
        source.layout().is_none() && result.layout().is_none(),
        "source and result should have the identity layout"
    );
    ensure!(
        result.is_unranked() || shape.shape()[0] != DYNAMIC,
        "cannot use shape operand with dynamic length to reshape to statically-ranked type"
    );
    ensure!(
        result.is_unranked() || shape.shape()[0] == result.rank() as i64,
        "length of shape operand differs from the result's rank"
    );
    let counts = source.element_count().zip(result.element_count()).filter(|_| source.is_tensor());
    ensure!(
        counts.is_none_or(|(from, to)| from == to),
        "source and destination tensor should have the same number of elements"
    );
    Ok(())
}

/// A `dim`, whose operand must have dimensions.
pub(crate) fn has_dimensions(ir: &Ir, op: Op) -> Verdict {
    let ty = ir.ty(ir.operand(op, 0));
    ensure!(
        ty.is_unranked() || ty.rank() > 0,
        "operand #0 must be non-0-ranked or unranked, but got '{ty}'"
    );
    Ok(())
}

/// Fails unless a cast between the operand's and the result's type is `allowed`.
pub(crate) fn cast(ir: &Ir, op: Op, allowed: fn(Type, Type) -> bool) -> Verdict {
    let (from, to) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)));
    ensure!(
        allowed(from, to),
        "operand type '{from}' and result type '{to}' are cast incompatible"
    );
    Ok(())
}

/// Whether two shaped types may have one shape at run time.
pub(crate) fn may_match(a: Type, b: Type) -> bool {
    a.is_unranked() || b.is_unranked() || crate::interfaces::shapes_agree(a.shape(), b.shape())
}

/// Whether `dims` are distinct, and each is below `rank`.
pub(crate) fn are_distinct_dims(dims: &[i64], rank: usize) -> bool {
    let mut seen = vec![false; rank];
    dims.iter().all(|&dim| {
        usize::try_from(dim)
            .ok()
            .and_then(|dim| seen.get_mut(dim))
            .is_some_and(|seen| !std::mem::replace(seen, true))
    })
}
