//! What the `tensor` ops must satisfy beyond their rows.

use super::{Concat, Gather, Scatter};
use crate::interfaces::{extent_sum, extents_agree, padded_shape};
use crate::verify::Verdict;
use crate::verify::checks::{self, element_body, may_match, mixed_list};
use crate::{DYNAMIC, Ir, Op, Type};

pub(super) fn cast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, may_match)
}

pub(super) fn bitcast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| {
        let has_bits = |ty: Type| ty.element().is_int() || ty.element().is_float();
        may_match(from, to)
            && has_bits(from)
            && has_bits(to)
            && from.element().bits() == to.element().bits()
    })
}

pub(super) fn concat(ir: &Ir, op: Op) -> Verdict {
    let (ty, dim) = (ir.ty(ir.result(op, 0)), Concat(op).dim(ir));
    ensure!(!ir.operands(op).is_empty(), "requires at least one input");
    ensure!(
        ir.operands(op).iter().all(|&input| ir.ty(input).rank() == ty.rank()),
        "rank of concatenated inputs must match result rank"
    );
    ensure!(
        (0..ty.rank() as i64).contains(&dim),
        "concatenation dim must be less than the tensor rank"
    );
    for (at, &found) in ty.shape().iter().enumerate() {
        let extents = ir.operands(op).iter().map(|&input| ir.ty(input).shape()[at]);
        let expected = if at as i64 == dim {
            extents.clone().fold(0, extent_sum)
        } else {
            extents.clone().max().unwrap_or(DYNAMIC)
        };
        ensure!(
            at as i64 == dim || extents.clone().all(|extent| extents_agree(extent, expected)),
            "static concatenation size mismatch along non-concatenated dimension {at}"
        );
        ensure!(
            extents_agree(found, expected),
            "result type '{ty}' does not match inferred shape: dimension {at} should be {expected}"
        );
    }
    Ok(())
}

pub(super) fn from_elements(ir: &Ir, op: Op) -> Verdict {
    let (ty, found) = (ir.ty(ir.result(op, 0)), ir.operands(op).len());
    ensure!(
        ty.element_count() == Some(found as i64),
        "number of operands and types do not match: got {found} elements for '{ty}'"
    );
    Ok(())
}

pub(super) fn generate(ir: &Ir, op: Op) -> Verdict {
    checks::dynamic_sizes(ir, op, 0)?;
    element_body(ir, ir.body(op), ir.ty(ir.result(op, 0)))
}

pub(super) fn splat(ir: &Ir, op: Op) -> Verdict {
    checks::dynamic_sizes(ir, op, 1)
}

pub(super) fn pad(ir: &Ir, op: Op) -> Verdict {
    let (source, ty) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)));
    let (low, high) = (
        mixed_list(ir, op, "static_low", 1, Some(source.rank()))?,
        mixed_list(ir, op, "static_high", 2, Some(source.rank()))?,
    );
    let expected = padded_shape(source.shape(), low, high);
    let fits = ty.rank() == source.rank()
        && expected
            .iter()
            .zip(ty.shape())
            .all(|(&expected, &found)| expected == found || expected == DYNAMIC);
    ensure!(
        fits,
        "specified type '{ty}' does not match the inferred type '{}'",
        source.with_shape(&expected)
    );
    element_body(ir, ir.body(op), ty)
}

/// `slices` must hold, for each coordinate in `indices`, the part of `whole` that `dims` leave.
fn coordinates(whole: Type, indices: Type, slices: Type, dims: &[i64], name: &str) -> Verdict {
    ensure!(!dims.is_empty(), "{name} must be non-empty");
    ensure!(
        dims.is_sorted() && checks::are_distinct_dims(dims, whole.rank()),
        "{name} values must be strictly increasing dimensions of '{whole}'"
    );
    let Some((&length, batch)) = indices.shape().split_last() else {
        return Err(fault!("expects indices of rank 1 or more"));
    };
    ensure!(
        length == dims.len() as i64,
        "{name} length must match the size of last dimension of indices"
    );
    let shape = |kept: Option<i64>| {
        let inner = whole
            .shape()
            .iter()
            .zip(0..)
            .filter_map(|(&extent, dim)| if dims.contains(&dim) { kept } else { Some(extent) });
        whole.with_shape(&batch.iter().copied().chain(inner).collect::<Vec<_>>())
    };
    ensure!(
        slices == shape(Some(1)) || slices == shape(None),
        "type mismatch: expected '{}' or its rank-reduced variant '{}' (got: '{slices}')",
        shape(Some(1)),
        shape(None)
    );
    Ok(())
}

pub(super) fn gather(ir: &Ir, op: Op) -> Verdict {
    let this = Gather(op);
    coordinates(
        ir.ty(this.source(ir)),
        ir.ty(this.indices(ir)),
        ir.ty(this.result(ir)),
        this.gather_dims(ir),
        "gather_dims",
    )
}

pub(super) fn scatter(ir: &Ir, op: Op) -> Verdict {
    let this = Scatter(op);
    ensure!(this.unique(ir), "requires 'unique' attribute to be set");
    ensure!(
        ir.ty(this.result(ir)) == ir.ty(this.dest(ir)),
        "expects the result to have the type of the destination"
    );
    coordinates(
        ir.ty(this.dest(ir)),
        ir.ty(this.indices(ir)),
        ir.ty(this.source(ir)),
        this.scatter_dims(ir),
        "scatter_dims",
    )
}
