//! What the `vector` ops that read and write tensors and buffers must satisfy beyond their rows.

use super::verify::dims;
use crate::define::fields::{AttrType, BoolList};
use crate::interfaces::transfer_mask_type;
use crate::verify::Verdict;
use crate::verify::checks::same_types;
use crate::{Attr, Ir, Op, Type};

fn named(ir: &Ir, op: Op, name: &str) -> Option<Type> {
    ir.field_values(op, ir.kind(op).field(name)?).first().map(|&value| ir.ty(value))
}

/// The type of what is accessed, and that of the vector which is read or written.
fn base_and_vector(ir: &Ir, op: Op) -> (Type, Type) {
    let vector = named(ir, op, "valueToStore").unwrap_or_else(|| ir.ty(ir.result(op, 0)));
    (named(ir, op, "base").unwrap_or(vector), vector)
}

/// An op that writes gives the updated tensor, or nothing for a buffer.
fn gives_update(ir: &Ir, op: Op, base: Type) -> Verdict {
    match named(ir, op, "valueToStore") {
        Some(_) => same_types(
            ir,
            "the result and the written tensor",
            ir.results(op),
            base.is_tensor().then_some(base).as_slice(),
        ),
        None => Ok(()),
    }
}

pub(super) fn transfer(ir: &Ir, op: Op) -> Verdict {
    let (base, vector) = base_and_vector(ir, op);
    let (element, is_read) = (base.element(), ir.is::<super::TransferRead>(op));
    let Some(map) = ir.attr(op, "permutation_map").and_then(Attr::as_map) else { return Ok(()) };
    ensure!(
        !base.is_vector() && !base.is_unranked(),
        "requires source to be a memref or ranked tensor type"
    );
    let row_bits = |ty: Type| {
        ty.element().bits().map_or(1, i128::from) * i128::from(*ty.shape().last().unwrap_or(&1))
    };
    ensure!(
        row_bits(element) > 0 && row_bits(vector) % row_bits(element) == 0,
        "requires the bitwidth of the minor 1-D vector to be an integral multiple of the bitwidth of the source element type"
    );
    ensure!(
        map.results().len() + element.rank() == vector.rank(),
        "requires a permutation_map with result dims of the same rank as the vector type"
    );
    ensure!(map.symbols() == 0, "requires permutation_map without symbols");
    ensure!(
        map.dims() == base.rank(),
        "requires a permutation_map with input dims of the same rank as the source type"
    );
    let lanes =
        map.with_results(map.results().iter().copied().filter(|index| index.as_const() != Some(0)));
    ensure!(
        lanes.is_projected_permutation(),
        "requires a projected permutation_map (each result is a distinct dim or the zero constant)"
    );
    ensure!(is_read || lanes == map, "should not have broadcast dimensions");
    let bounds = ir.attr(op, "in_bounds").and_then(BoolList::decode).unwrap_or_default();
    ensure!(
        bounds.len() == map.results().len(),
        "expects the in_bounds attr of same rank as permutation_map results: {map} vs inBounds of size: {}",
        bounds.len()
    );
    if let Some(mask) = named(ir, op, "mask") {
        ensure!(!element.is_vector(), "does not support masks with vector element type");
        ensure!(
            mask == transfer_mask_type(vector, map),
            "inferred mask type ('{}') and mask operand type ('{mask}') don't match",
            transfer_mask_type(vector, map)
        );
    }
    ensure!(
        named(ir, op, "padding").is_none_or(|padding| padding == element),
        "requires formal padding and source of the same elemental type"
    );
    ensure!(
        element.is_scalar() || element.is_vector(),
        "requires valid padding vector elemental type"
    );
    gives_update(ir, op, base)
}

/// `vector.load` and `vector.store`.
pub(super) fn contiguous(ir: &Ir, op: Op) -> Verdict {
    let (base, vector) = base_and_vector(ir, op);
    let is_one_lane = vector.element_count() == Some(1) && !vector.scalable().contains(&true);
    let has_unit_stride = base
        .strides_and_offset()
        .is_some_and(|(strides, _)| strides.last().is_none_or(|&stride| stride == 1));
    ensure!(is_one_lane || has_unit_stride, "most minor memref dim must have unit stride");
    ensure!(
        base.element().is_vector() || base.rank() >= vector.rank(),
        "memref has lower rank than the vector"
    );
    ensure!(
        base.element() == vector || base.element() == vector.element(),
        "base and vector element types should match: '{base}' and '{vector}'"
    );
    Ok(())
}

/// Masked, expanding and compressing accesses, gathers and scatters.
pub(super) fn masked(ir: &Ir, op: Op) -> Verdict {
    let (base, vector) = base_and_vector(ir, op);
    for (name, lanes) in ["mask", "indices"]
        .into_iter()
        .filter_map(|name| Some((name, named(ir, op, name).filter(|ty| ty.is_vector())?)))
    {
        ensure!(
            dims(lanes) == dims(vector),
            "expected the shape of the vector '{vector}' to match that of the {name} '{lanes}'"
        );
    }
    let moves_lanes = ir.is::<super::ExpandLoad>(op) || ir.is::<super::CompressStore>(op);
    ensure!(!moves_lanes || !vector.scalable().contains(&true), "expects fixed-length vectors");
    gives_update(ir, op, base)
}

pub(super) fn type_cast(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)));
    let is_dense =
        |ty: Type| ty.strides_and_offset() == Some((Type::row_major_strides(ty.shape()), 0));
    ensure!(
        is_dense(from) && is_dense(to),
        "expects operand and result to be memrefs with identity layout"
    );
    ensure!(from.space() == to.space(), "expects result in same memory space");
    let flat = |ty: Type| ([ty.shape(), ty.element().shape()].concat(), ty.element().element());
    ensure!(
        flat(from) == flat(to),
        "expects concatenated result and operand shapes, and their scalar types, to be equal"
    );
    Ok(())
}
