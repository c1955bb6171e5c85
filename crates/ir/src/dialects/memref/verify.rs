//! What the `memref` ops must satisfy beyond their rows: above all, that each view has the layout
//! that follows from its source.

use super::{AtomicKind, AtomicRMW, ExpandShape, Global, Transpose};
use crate::interfaces::{
    self, Slice, SymbolTables, extents_agree, is_pure, permuted, strided_type,
};
use crate::verify::Verdict;
use crate::verify::checks::{self, may_match, same_types};
use crate::{Attr, AttrKind, DYNAMIC, Ir, Op, Trait, Type};

fn ends(ir: &Ir, op: Op) -> (Type, Type) {
    (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)))
}

fn same_space(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    ensure!(
        from.space() == to.space(),
        "different memory spaces specified for source type '{from}' and result type '{to}'"
    );
    Ok(())
}

pub(super) fn alloc(ir: &Ir, op: Op) -> Verdict {
    checks::dynamic_sizes(ir, op, 0)?;
    let expected = match ir.ty(ir.result(op, 0)).layout().map(Attr::kind) {
        Some(AttrKind::Map(map)) => map.symbols(),
        Some(AttrKind::Strided { strides, offset }) => {
            strides.iter().chain([offset]).filter(|&&entry| entry == DYNAMIC).count()
        }
        _ => 0,
    };
    let found = ir.operand_group(op, 1).len();
    ensure!(
        found == expected,
        "symbol operand count does not equal memref symbol count: expected {expected}, got {found}"
    );
    Ok(())
}

pub(super) fn alloca(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        ir.ancestors(op).any(|outer| ir.has_trait(outer, Trait::AllocationScope)),
        "requires an ancestor op with AutomaticAllocationScope trait"
    );
    alloc(ir, op)
}

pub(super) fn realloc(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    ensure!(
        from.layout().is_none() && to.layout().is_none(),
        "unsupported layout: both types must have the identity"
    );
    same_space(ir, op).and_then(|()| checks::dynamic_sizes(ir, op, 1))
}

pub(super) fn assume_alignment(ir: &Ir, op: Op) -> Verdict {
    let alignment = super::AssumeAlignment(op).alignment(ir);
    ensure!(alignment > 0 && alignment.count_ones() == 1, "alignment must be power of 2");
    Ok(())
}

/// Whether `kind` combines values of type `ty`.
pub(crate) fn combines(kind: AtomicKind, ty: Type) -> bool {
    kind == AtomicKind::Assign
        || if kind.name().ends_with('f') { ty.element().is_float() } else { ty.element().is_int() }
}

pub(super) fn atomic_rmw(ir: &Ir, op: Op) -> Verdict {
    let (kind, ty) = (AtomicRMW(op).kind(ir), ir.ty(ir.result(op, 0)));
    ensure!(
        combines(kind, ty),
        "with kind '{}' expects {} type",
        kind.name(),
        if ty.is_float() { "an integer" } else { "a floating-point" }
    );
    Ok(())
}

pub(super) fn generic_atomic_rmw(ir: &Ir, op: Op) -> Verdict {
    same_types(
        ir,
        "the argument of the body",
        ir.arguments(ir.body(op)),
        &ir.types(ir.results(op)),
    )?;
    ensure!(
        ir.children(op).all(|inner| is_pure(ir, inner)),
        "body should contain only operations with no side effects"
    );
    checks::yields_results(ir, op)
}

pub(super) fn cast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| {
        let layouts_agree = || match (from.strides_and_offset(), to.strides_and_offset()) {
            _ if from.layout() == to.layout() => true,
            (Some((a, first)), Some((b, second))) => {
                extents_agree(first, second)
                    && (0..a.len()).all(|dim| extents_agree(a[dim], b[dim]))
            }
            _ => false,
        };
        let one_is_unranked = from.is_unranked() != to.is_unranked();
        from.space() == to.space()
            && (one_is_unranked || (!from.is_unranked() && may_match(from, to) && layouts_agree()))
    })
}

pub(super) fn memory_space_cast(ir: &Ir, op: Op) -> Verdict {
    checks::cast(ir, op, |from, to| {
        (from.is_unranked(), from.shape(), from.layout())
            == (to.is_unranked(), to.shape(), to.layout())
    })
}

pub(super) fn copy(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        may_match(ir.ty(ir.operand(op, 0)), ir.ty(ir.operand(op, 1))),
        "requires the same shape for all operands"
    );
    Ok(())
}

pub(super) fn distinct_objects(ir: &Ir, op: Op) -> Verdict {
    ensure!(!ir.operands(op).is_empty(), "expected at least one operand");
    same_types(ir, "the results", ir.results(op), &ir.types(ir.operands(op)))
}

pub(super) fn dma_start(ir: &Ir, op: Op) -> Verdict {
    let mut rest = ir.operands(op);
    for (what, counts_after) in [("source", 0), ("destination", 1), ("tag", 0)] {
        let ty = rest
            .first()
            .map(|&buffer| ir.ty(buffer))
            .filter(|ty| ty.is_memref() && !ty.is_unranked());
        let Some(ty) = ty else { return Err(fault!("expected {what} to be of memref type")) };
        let indices = rest.split_off(..1 + ty.rank() + counts_after).map(|group| &group[1..]);
        ensure!(
            indices.is_some_and(|indices| indices.iter().all(|&index| ir.ty(index).is_index())),
            "expected {} indices after the {what}",
            ty.rank() + counts_after
        );
    }
    ensure!(
        rest.is_empty() || ir.types(rest) == [Type::index(); 2],
        "expected the stride and the number of elements per stride, or neither"
    );
    Ok(())
}

/// The hint of a prefetch, if `op` is one.
pub(crate) fn locality(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        ir.attr(op, "localityHint")
            .and_then(Attr::as_int)
            .is_none_or(|hint| (0..=3).contains(&hint)),
        "attribute 'localityHint' must be from 0 to 3"
    );
    Ok(())
}

pub(super) fn extract_strided_metadata(ir: &Ir, op: Op) -> Verdict {
    let ty = ir.ty(ir.operand(op, 0));
    same_types(
        ir,
        "the results",
        ir.results(op),
        &[vec![ty.with_shape(&[])], vec![Type::index(); 1 + 2 * ty.rank()]].concat(),
    )
}

pub(super) fn global(ir: &Ir, op: Op) -> Verdict {
    let ty = Global(op).ty(ir);
    ensure!(
        ty.is_memref() && ty.is_static(),
        "type should be static shaped memref, but got '{ty}'"
    );
    let Some(value) = Global(op).initial_value(ir).filter(|&value| value != Attr::unit()) else {
        return Ok(());
    };
    let Some(found) = value.ty().filter(|found| found.is_shaped()) else {
        return Err(fault!("initial value should be a unit or elements attribute"));
    };
    ensure!(
        (found.shape(), found.element()) == (ty.shape(), ty.element()),
        "initial value expected to have the shape and elements of '{ty}', but was of type '{found}'"
    );
    Ok(())
}

pub(super) fn get_global(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    let global =
        ir.attr(op, "name").and_then(|name| ir.view::<Global>(symbols.resolve(ir, op, name)?));
    let Some(global) = global else {
        return Err(fault!(
            "'{}' does not reference a valid global memref",
            super::GetGlobal(op).name(ir)
        ));
    };
    same_types(ir, "the result and the global memref", ir.results(op), &[global.ty(ir)])
}

/// The result must have the shape, strides and offset of `expected`, however its layout is written.
fn has_layout(ir: &Ir, op: Op, expected: Option<Type>) -> Verdict {
    let found = ir.ty(ir.result(op, 0));
    let Some(expected) = expected else {
        return Err(fault!("invalid source layout map or collapsing non-contiguous dims"));
    };
    let agree = found.shape() == expected.shape()
        && found.strides_and_offset() == expected.strides_and_offset();
    ensure!(agree, "expected result type to be '{expected}' but found '{found}'");
    same_space(ir, op)
}

pub(super) fn collapse_shape(ir: &Ir, op: Op) -> Verdict {
    has_layout(ir, op, interfaces::collapsed_type(ends(ir, op).0, &checks::reshape(ir, op)?))
}

pub(super) fn expand_shape(ir: &Ir, op: Op) -> Verdict {
    let (groups, (from, to)) = (checks::reshape(ir, op)?, ends(ir, op));
    let mut sizes = ExpandShape(op).static_output_shape(ir).iter().zip(to.shape());
    ensure!(
        sizes.all(|(&size, &extent)| size == extent || extent == DYNAMIC),
        "invalid output shape provided: it differs from '{to}'"
    );
    has_layout(ir, op, interfaces::expanded_type(from, to.shape(), &groups))
}

pub(super) fn transpose(ir: &Ir, op: Op) -> Verdict {
    let (map, from) = (Transpose(op).permutation(ir), ends(ir, op).0);
    ensure!(
        map.is_permutation() && map.dims() == from.rank(),
        "expected a permutation map of same rank as the input"
    );
    let order: Vec<_> = map.results().iter().filter_map(|dim| Some(dim.as_dim()? as i64)).collect();
    let transposed = |(strides, offset): (Vec<_>, _)| {
        strided_type(from, &permuted(from.shape(), &order), &permuted(&strides, &order), offset)
    };
    ensure!(
        ends(ir, op).1.element() == from.element(),
        "expects the result to have the input's element type"
    );
    has_layout(ir, op, from.strides_and_offset().map(transposed))
}

pub(super) fn subview(ir: &Ir, op: Op) -> Verdict {
    checks::slice(ir, op).and_then(|()| same_space(ir, op))?;
    let (from, to) = ends(ir, op);
    let Some(slice) = Slice::of(ir, op) else { return Ok(()) };
    let Some(full) = interfaces::subview_type(from, &slice.offsets, &slice.sizes, &slice.strides)
    else {
        return Err(fault!("base type '{from}' is not strided"));
    };
    let agrees = interfaces::without_dims(full, &slice.dropped_dims(ir)).strides_and_offset()
        == to.strides_and_offset();
    ensure!(
        agrees,
        "expected result type to be '{full}' or a rank-reduced version. (mismatch of result layout), but got '{to}'"
    );
    Ok(())
}

pub(super) fn reinterpret_cast(ir: &Ir, op: Op) -> Verdict {
    let to = ends(ir, op).1;
    let (given, (strides, offset)) =
        (checks::window(ir, op, 1, to.rank())?, to.strides_and_offset().unwrap_or_default());
    for ((what, typed), given) in
        [("offset", &[offset][..]), ("size", to.shape()), ("stride", &strides)]
            .into_iter()
            .zip(given)
    {
        if let Some((typed, &given)) =
            typed.iter().zip(given).find(|&(&typed, &given)| typed != DYNAMIC && typed != given)
        {
            return Err(fault!(
                "expected result type with {what} = {} instead of {typed}",
                if given == DYNAMIC { "dynamic".into() } else { given.to_string() }
            ));
        }
    }
    same_space(ir, op)
}

pub(super) fn view(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    ensure!(
        from.element() == Type::int(8),
        "operand #0 must be 1D memref of 8-bit signless integer values, but got '{from}'"
    );
    ensure!(
        from.layout().is_none() && to.layout().is_none(),
        "unsupported map: both types must have the identity layout"
    );
    same_space(ir, op).and_then(|()| checks::dynamic_sizes(ir, op, 2))
}
