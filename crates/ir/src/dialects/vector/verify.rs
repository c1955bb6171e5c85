//! What the `vector` ops that touch no memory must satisfy beyond their rows.

use super::syntax::outer_product_type;
use super::{
    CombiningKind, Contraction, IteratorType, Mask, MultiDimReduction, Print, Punctuation, Scan,
    Shuffle, Transpose,
};
use crate::define::fields::{AttrType, IntList};
use crate::interfaces::{is_permutation, permuted, transfer_mask_type};
use crate::verify::Verdict;
use crate::verify::checks::{are_distinct_dims, mixed_list, same_types};
use crate::{Attr, DYNAMIC, Ir, NewOp, Op, Type};

/// An extent, and whether it is scalable.
type Dim = (i64, bool);

pub(super) fn dims(ty: Type) -> Vec<Dim> {
    ty.shape().iter().copied().zip(ty.scalable().iter().copied()).collect()
}

/// A vector with these dimensions, or without any a scalar.
fn of_dims(dims: &[Dim], element: Type) -> Type {
    let (shape, scalable): (Vec<_>, Vec<_>) = dims.iter().copied().unzip();
    if dims.is_empty() { element } else { Type::scalable_vector(&shape, &scalable, element) }
}

fn ends(ir: &Ir, op: Op) -> (Type, Type) {
    (ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)))
}

fn gives(ir: &Ir, op: Op, expected: Type) -> Verdict {
    same_types(ir, "the result", &ir.results(op)[..1], &[expected])
}

fn has_fitting_kind(ir: &Ir, op: Op) -> Verdict {
    let (kind, element) = (
        ir.attr(op, "kind").and_then(CombiningKind::decode).unwrap_or(CombiningKind::Add),
        ends(ir, op).1.element(),
    );
    let fits = match kind {
        CombiningKind::Add | CombiningKind::Mul => element.is_scalar(),
        _ if kind.name().ends_with('f') => element.is_float(),
        _ => element.is_int_or_index(),
    };
    ensure!(fits, "unsupported reduction type '{element}' for kind '{}'", kind.name());
    Ok(())
}

pub(super) fn bitcast(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    let outer = |ty| dims(ty).into_iter().rev().skip(1).collect::<Vec<_>>();
    ensure!(
        from.scalable() == to.scalable() && outer(from) == outer(to),
        "dimension size mismatch: only the last dimensions of '{from}' and '{to}' may differ"
    );
    let row_bits = |ty: Type| {
        ty.element()
            .bits()
            .map(|bits| i128::from(bits) * i128::from(*ty.shape().last().unwrap_or(&1)))
    };
    ensure!(
        row_bits(from) == row_bits(to),
        "source/result bitwidth of the minor 1-D vectors must be equal"
    );
    Ok(())
}

pub(super) fn broadcast(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    ensure!(from.is_vector() || !from.is_shaped(), "source type is not a vector");
    ensure!(from.rank() <= to.rank(), "source rank higher than destination rank");
    let stretches = dims(from)
        .into_iter()
        .rev()
        .zip(dims(to).into_iter().rev())
        .all(|(from, to)| from == to || from == (1, false));
    ensure!(stretches, "dimension mismatch: '{from}' does not broadcast to '{to}'");
    Ok(())
}

pub(super) fn constant_mask(ir: &Ir, op: Op) -> Verdict {
    let (sizes, ty) = (super::ConstantMask(op).mask_dim_sizes(ir), ir.ty(ir.result(op, 0)));
    let dims = if ty.rank() == 0 { vec![(1, false)] } else { dims(ty) };
    ensure!(sizes.len() == dims.len(), "must specify array attr of size equal vector result rank");
    for (&size, (extent, is_scalable)) in sizes.iter().zip(dims) {
        ensure!(
            (0..=extent).contains(&size),
            "array attr of size out of bounds of vector result dimension size"
        );
        ensure!(
            !is_scalable || size == 0 || size == extent,
            "only supports 'none set' or 'all set' scalable dimensions"
        );
    }
    ensure!(
        !sizes.contains(&0) || sizes.iter().all(|&size| size == 0),
        "expected all mask dim sizes to be zeros, as a result of conjunction with zero mask dim"
    );
    Ok(())
}

pub(super) fn create_mask(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        ir.operands(op).len() == ir.ty(ir.result(op, 0)).rank().max(1),
        "must specify an operand for each result vector dimension, and one for a 0-D vector"
    );
    Ok(())
}

/// The extent of each loop of a contraction, from its first two operands.
fn contraction_loops(ir: &Ir, op: Op) -> Result<Vec<Dim>, crate::Diagnostic> {
    let (maps, iterators) = (Contraction(op).indexing_maps(ir), Contraction(op).iterator_types(ir));
    ensure!(maps.len() == 3, "expected an indexing map for each vector operand");
    let mut loops = vec![None; iterators.len()];
    for (number, (map, ty)) in maps.iter().zip(ir.types(ir.operands(op))).enumerate() {
        ensure!(map.symbols() == 0, "expected indexing map {number} to have no symbols");
        ensure!(
            map.dims() == iterators.len(),
            "expected indexing map {number} to have {} number of inputs",
            iterators.len()
        );
        ensure!(
            map.results().len() == ty.rank(),
            "expected indexing map {number} to have {} number of outputs",
            ty.rank()
        );
        let Some(picked) = map.as_projected_permutation() else {
            return Err(fault!(
                "expected indexing map {number} to be a projected permutation of its inputs"
            ));
        };
        for (at, dim) in picked.into_iter().zip(dims(ty)) {
            ensure!(
                number < 2 || loops[at].is_some(),
                "expected all dimensions to be either a LHS or a RHS dimension"
            );
            ensure!(
                *loops[at].get_or_insert(dim) == dim,
                "invalid {}: the operands disagree on the size of d{at}",
                if number < 2 { "dimension map" } else { "accumulator/result vector shape" }
            );
        }
    }
    for (dim, &iterator) in iterators.iter().enumerate() {
        ensure!(
            maps[2].uses_dim(dim) == (iterator == IteratorType::Parallel),
            "invalid accumulator/result vector shape: it must have exactly the parallel dimensions"
        );
    }
    let is_contracted = |dim: usize| {
        iterators[dim] == IteratorType::Reduction && maps[0].uses_dim(dim) && maps[1].uses_dim(dim)
    };
    ensure!(
        (0..iterators.len()).any(is_contracted),
        "expected at least one contracting dimension pair"
    );
    loops
        .into_iter()
        .collect::<Option<_>>()
        .ok_or_else(|| fault!("expected all dimensions to be either a LHS or a RHS dimension"))
}

pub(super) fn contract(ir: &Ir, op: Op) -> Verdict {
    let (lhs, result) = ends(ir, op);
    ensure!(
        !lhs.element().is_int() || lhs.element().is_signless_int(),
        "only supports signless integer types"
    );
    ensure!(
        !result.is_shaped() || (result.is_vector() && result.rank() > 0),
        "invalid accumulator/result vector shape"
    );
    contraction_loops(ir, op).and_then(|_| has_fitting_kind(ir, op))
}

/// `ty` with its last dimension multiplied by `by` and divided by `over`.
fn rescaled(ty: Type, by: i64, over: i64) -> Type {
    let mut dims = dims(ty);
    let (extent, is_scalable) = dims.pop().unwrap_or((1, false));
    dims.push(((extent.saturating_mul(by) / over).max(1), is_scalable));
    of_dims(&dims, ty.element())
}

pub(super) fn halves(ir: &Ir, new: &NewOp) -> Vec<Type> {
    vec![rescaled(ir.ty(new.operands[0]), 1, 2); 2]
}

pub(super) fn deinterleave(ir: &Ir, op: Op) -> Verdict {
    let from = ends(ir, op).0;
    ensure!(
        from.shape()[from.rank() - 1] % 2 == 0,
        "the trailing dimension of the source vector must have an even number of elements"
    );
    gives(ir, op, rescaled(from, 1, 2))
}

pub(super) fn interleave(ir: &Ir, op: Op) -> Verdict {
    gives(ir, op, rescaled(ends(ir, op).0, 2, 1))
}

/// `part` must be what is left of `whole` at the op's position, in which -1 stands for poison.
fn position(ir: &Ir, op: Op, whole: Type, part: Type) -> Verdict {
    let position = mixed_list(ir, op, "static_position", ir.kind(op).operands.len() - 1, None)?;
    ensure!(
        position.len() <= whole.rank(),
        "expected position attribute of rank no greater than vector rank"
    );
    for (number, (&at, &extent)) in position.iter().zip(whole.shape()).enumerate() {
        ensure!(
            at == DYNAMIC || (-1..extent).contains(&at),
            "expected position attribute #{} to be a non-negative integer smaller than the corresponding vector dimension or poison (-1)",
            number + 1
        );
    }
    let expected = of_dims(&dims(whole)[position.len()..], whole.element());
    let is_lone = ir.is::<super::Extract>(op)
        && !expected.is_vector()
        && part.is_vector()
        && part.shape() == [1];
    ensure!(
        part == expected || is_lone,
        "expected '{expected}' at this position of '{whole}', but got '{part}'"
    );
    Ok(())
}

pub(super) fn extract(ir: &Ir, op: Op) -> Verdict {
    position(ir, op, ends(ir, op).0, ends(ir, op).1)
}

pub(super) fn insert(ir: &Ir, op: Op) -> Verdict {
    position(ir, op, ends(ir, op).1, ends(ir, op).0)
}

/// A window of these sizes at the op's offsets, with unit strides, must lie in `whole`.
fn strided_window(ir: &Ir, op: Op, whole: Type, sizes: &[Dim], stride_count: usize) -> Verdict {
    let list = |name| ir.attr(op, name).and_then(IntList::decode).unwrap_or_default();
    let (offsets, strides) = (list("offsets"), list("strides"));
    ensure!(
        offsets.len() == sizes.len() && sizes.len() <= whole.rank(),
        "expected offsets and sizes of one length, no greater than the vector's rank"
    );
    ensure!(
        strides == vec![1; stride_count],
        "expected {stride_count} strides, confined to [1, 2)"
    );
    for (dim, ((&offset, &size), extent)) in offsets.iter().zip(sizes).zip(dims(whole)).enumerate()
    {
        ensure!(
            offset >= 0 && size.0 > 0 && offset.saturating_add(size.0) <= extent.0,
            "expected sum(offsets, sizes) dimension {dim} to be confined to [1, {}]",
            extent.0
        );
        ensure!(
            size == extent || !(size.1 || extent.1) || (dim < sizes.len() - stride_count),
            "expected size at idx={dim} to match the scalable size of the vector"
        );
    }
    Ok(())
}

pub(super) fn extract_strided_slice(ir: &Ir, op: Op) -> Verdict {
    let (whole, sizes) = (ends(ir, op).0, super::ExtractStridedSlice(op).sizes(ir));
    let mut expected = dims(whole);
    ensure!(
        sizes.len() <= expected.len(),
        "expected sizes attribute of rank no greater than vector rank"
    );
    expected.iter_mut().zip(&sizes).for_each(|(dim, &size)| dim.0 = size);
    strided_window(ir, op, whole, &expected[..sizes.len()], sizes.len())?;
    gives(ir, op, of_dims(&expected, whole.element()))
}

pub(super) fn insert_strided_slice(ir: &Ir, op: Op) -> Verdict {
    let (part, whole) = ends(ir, op);
    ensure!(
        part.rank() <= whole.rank(),
        "expected source rank to be no greater than destination rank"
    );
    strided_window(
        ir,
        op,
        whole,
        &[vec![(1, false); whole.rank() - part.rank()], dims(part)].concat(),
        part.rank(),
    )
}

pub(super) fn elements(ir: &Ir, op: Op) -> Verdict {
    let (vector, scalars) = if ir.is::<super::FromElements>(op) {
        (ir.result(op, 0), ir.operands(op))
    } else {
        (ir.operand(op, 0), ir.results(op))
    };
    let ty = ir.ty(vector);
    let fits = ty.element_count() == Some(scalars.len() as i64)
        && scalars.iter().all(|&scalar| ir.ty(scalar) == ty.element());
    ensure!(
        fits,
        "number of operands and types do not match: got {} elements for '{ty}'",
        scalars.len()
    );
    Ok(())
}

/// The mask that `op` takes from a `vector.mask` around it, if it can be masked.
fn expected_mask(ir: &Ir, op: Op) -> Result<Option<Type>, crate::Diagnostic> {
    let like = |value| Some(ir.ty(value).with_element(Type::bool()));
    let transfer = |vector| {
        ensure!(
            ir.operand_group(op, ir.kind(op).operands.len() - 1).is_empty(),
            "expects an op inside that has no mask of its own"
        );
        Ok(ir
            .attr(op, "permutation_map")
            .and_then(Attr::as_map)
            .map(|map| transfer_mask_type(ir.ty(vector), map)))
    };
    Ok(match_op!(ir, op, {
        super::TransferRead(read) => transfer(read.vector(ir))?,
        super::TransferWrite(write) => transfer(write.value_to_store(ir))?,
        Contraction(_) => Some(of_dims(&contraction_loops(ir, op)?, Type::bool())),
        super::Reduction(reduction) => like(reduction.vector(ir)),
        MultiDimReduction(reduction) => like(reduction.source(ir)),
        super::OuterProduct(product) => like(product.result(ir)),
        super::Gather(gather) => like(gather.indices(ir)),
        _ => None,
    }))
}

pub(super) fn mask(ir: &Ir, op: Op) -> Verdict {
    let (this, inner) = (Mask(op), ir.children(op).collect::<Vec<_>>());
    ensure!(inner.len() <= 2, "expects only one operation to mask");
    crate::verify::checks::yields_results(ir, op)?;
    if let Some(passthru) = this.passthru(ir) {
        same_types(ir, "the passthru and the result", ir.results(op), &[ir.ty(passthru)])?;
    }
    let [masked, _] = inner[..] else { return Ok(()) };
    let Some(expected) = expected_mask(ir, masked)? else {
        return Err(fault!("expects a MaskableOpInterface within the mask region"));
    };
    ensure!(
        ir.yielded(ir.body(op)) == ir.results(masked),
        "expects all the results from the MaskableOpInterface to match all the values returned by the terminator"
    );
    ensure!(
        ir.ty(this.mask(ir)) == expected,
        "expects a '{expected}' mask for the maskable operation"
    );
    ensure!(
        this.passthru(ir).is_none()
            || ir.is::<super::TransferRead>(masked)
            || ir.is::<super::Gather>(masked),
        "doesn't expect a passthru argument for this maskable operation"
    );
    Ok(())
}

fn without(ty: Type, dropped: &[i64]) -> Vec<Dim> {
    dims(ty)
        .into_iter()
        .zip(0..)
        .filter(|entry| !dropped.contains(&entry.1))
        .map(|entry| entry.0)
        .collect()
}

pub(super) fn multi_reduction(ir: &Ir, op: Op) -> Verdict {
    let (source, reduced) = (ends(ir, op).0, MultiDimReduction(op).reduction_dims(ir));
    ensure!(
        are_distinct_dims(reduced, source.rank()),
        "expects distinct reduction dimensions below {}, but got {reduced:?}",
        source.rank()
    );
    gives(ir, op, of_dims(&without(source, reduced), source.element()))
        .and_then(|()| has_fitting_kind(ir, op))
}

pub(super) fn reduction(ir: &Ir, op: Op) -> Verdict {
    ensure!(ends(ir, op).0.rank() <= 1, "unsupported reduction rank: {}", ends(ir, op).0.rank());
    has_fitting_kind(ir, op)
}

pub(super) fn scan(ir: &Ir, op: Op) -> Verdict {
    let (source, dim) = (ends(ir, op).0, Scan(op).reduction_dim(ir));
    ensure!(
        (0..source.rank() as i64).contains(&dim),
        "reduction dimension {dim} has to be less than {}",
        source.rank()
    );
    ensure!(
        dims(ir.ty(Scan(op).initial_value(ir))) == without(source, &[dim]),
        "incompatible input/initial value shapes"
    );
    has_fitting_kind(ir, op)
}

pub(super) fn outerproduct(ir: &Ir, op: Op) -> Verdict {
    let (lhs, rhs) = (ir.ty(ir.operand(op, 0)), ir.ty(ir.operand(op, 1)));
    ensure!(lhs.rank() == 1, "expected 1-d vector for operand #1");
    ensure!(
        !rhs.is_shaped() || (rhs.is_vector() && rhs.rank() == 1),
        "expected 1-d vector for operand #2"
    );
    ensure!(
        !(lhs.scalable() == [true] && rhs.scalable() == [false]),
        "expected either both or only #2 operand dim to be scalable"
    );
    let expected = outer_product_type(lhs, rhs);
    same_types(
        ir,
        "operand #3 and the result",
        &ir.operands(op)[2..],
        &vec![expected; ir.operands(op).len() - 2],
    )?;
    gives(ir, op, expected).and_then(|()| has_fitting_kind(ir, op))
}

pub(super) fn print(ir: &Ir, op: Op) -> Verdict {
    let this = Print(op);
    ensure!(
        this.source(ir)
            .is_none_or(|source| ir.ty(source).is_vector() || !ir.ty(source).is_shaped()),
        "operand #0 must be a scalar or a vector"
    );
    let is_alone = this.source(ir).is_none() && this.punctuation(ir) == Punctuation::Newline;
    ensure!(
        ir.attr(op, "stringLiteral").is_none() || is_alone,
        "failed to verify that `source` or `punctuation` are not set when printing strings"
    );
    Ok(())
}

/// `vector.scalable.extract` and `vector.scalable.insert`.
pub(super) fn scalable_part(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    let (whole, part) = if ir.operands(op).len() == 1 { (from, to) } else { (to, from) };
    ensure!(whole.scalable() == [true], "expects a scalable vector, but got '{whole}'");
    ensure!(
        ir.attr(op, "pos").and_then(Attr::as_int).is_some_and(|at| at % part.shape()[0] == 0),
        "failed to verify that position is a multiple of the subvector's length"
    );
    Ok(())
}

pub(super) fn shape_cast(ir: &Ir, op: Op) -> Verdict {
    let (from, to) = ends(ir, op);
    let scalables = |ty: Type| ty.scalable().iter().filter(|&&is_scalable| is_scalable).count();
    ensure!(
        from.element_count() == to.element_count(),
        "has different number of elements at source '{from}' and result '{to}'"
    );
    ensure!(
        scalables(from) == scalables(to),
        "has different number of scalable dims at source ({}) and result ({})",
        scalables(from),
        scalables(to)
    );
    Ok(())
}

pub(super) fn shuffle(ir: &Ir, op: Op) -> Verdict {
    let ([a, b], mask) = ([0, 1].map(|at| ir.ty(ir.operand(op, at))), Shuffle(op).mask(ir));
    ensure!(
        a.rank() == b.rank() && a.shape().get(1..) == b.shape().get(1..),
        "rank or dimension mismatch between '{a}' and '{b}'"
    );
    ensure!(!mask.is_empty(), "invalid mask length");
    let rows = a.shape().first().unwrap_or(&1).saturating_add(*b.shape().first().unwrap_or(&1));
    let outside = mask.iter().position(|row| !(-1..rows).contains(row));
    ensure!(outside.is_none(), "mask index #{} out of range", outside.unwrap_or(0) + 1);
    same_types(
        ir,
        "the result",
        ir.results(op),
        &super::syntax::shuffle_type(ir, &NewOp::like(ir, op)),
    )
}

pub(super) fn step(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        ir.ty(ir.result(op, 0)).element().is_index(),
        "result #0 must be vector of index values"
    );
    Ok(())
}

pub(super) fn transpose(ir: &Ir, op: Op) -> Verdict {
    let ((from, to), order) = (ends(ir, op), Transpose(op).permutation(ir));
    ensure!(order.len() == from.rank(), "transposition length mismatch: {}", order.len());
    ensure!(is_permutation(order), "transposition index out of range or duplicate: {order:?}");
    ensure!(
        permuted(&dims(from), order) == dims(to),
        "dimension size mismatch: '{to}' is not '{from}' in the order {order:?}"
    );
    Ok(())
}
