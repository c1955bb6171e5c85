//! Accesses through a view become accesses to what it lies in, and the reverse.

use crate::emit;
use crate::simplify::reshapes::Reshape;
use crate::simplify::slices::{merge_extractions, slice_of};
use crate::simplify::{Applied, require};
use tilewright_ir::define::fields::{AttrType, BoolList};
use tilewright_ir::dialects::{affine, memref, vector};
use tilewright_ir::interfaces::{Slice, out_of_bounds, static_shape};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Mixed, Op, Pattern, Rewriter};

pub static FOLD_MEMREF_ALIASES: &[Pattern] = &[
    Pattern::on(memref::Subview::KIND, merge_extractions),
    Pattern::on(memref::Load::KIND, fold_view),
    Pattern::on(memref::Store::KIND, fold_view),
    Pattern::on(vector::Load::KIND, fold_view),
    Pattern::on(vector::Store::KIND, fold_view),
    Pattern::on(vector::MaskedLoad::KIND, fold_view),
    Pattern::on(vector::MaskedStore::KIND, fold_view),
    Pattern::on(vector::TransferRead::KIND, fold_view),
    Pattern::on(vector::TransferWrite::KIND, fold_view),
];

pub static EXTRACT_ADDRESSES: &[Pattern] = &[
    Pattern::on(memref::Load::KIND, access_through_view),
    Pattern::on(memref::Store::KIND, access_through_view),
    Pattern::on(vector::TransferRead::KIND, access_through_view),
    Pattern::on(vector::TransferWrite::KIND, access_through_view),
];

fn base_position(ir: &Ir, op: Op) -> Option<usize> {
    ir.kind(op).operands.iter().position(|field| field.name == "base" || field.name == "memref")
}

/// The reverse of folding: the access starts at the origin of a new view.
fn access_through_view(rw: &mut Rewriter, op: Op) -> Applied {
    let base = base_position(rw, op)?;
    let (buffer, offsets) =
        (rw.operand(op, base), emit::fold_all(rw, rw.operand_group(op, base + 1)));
    let (ty, ones) = (rw.ty(buffer), vec![1; offsets.len()]);
    let is_inside = out_of_bounds(ty.shape(), &static_shape(&offsets), &ones, &ones).is_none()
        && offsets.iter().all(|at| at.as_const().is_none_or(|at| at >= 0));
    require(
        ty.strides_and_offset().is_some()
            && is_inside
            && offsets.iter().any(|&offset| offset != Mixed::Const(0)),
    )?;
    require(rw.parent_op(op).is_none_or(|parent| !rw.is::<vector::Mask>(parent)))?;
    let rest = |(dim, &offset)| {
        if rw.kind(op).dialect() == "memref" {
            return Mixed::Const(1);
        }
        let size = emit::dim(rw, buffer, dim);
        emit::sub(rw, size, offset)
    };
    let sizes = offsets.iter().enumerate().map(rest).collect();
    let view = emit::slice(rw, buffer, &emit::Window::new(offsets, sizes));
    redirect(rw, op, base, view, |_, old| vec![0.into(); old.len()]);
    Some(())
}

/// For each dimension of the accessed vector, the dimension of the base that it runs along.
fn lanes(ir: &Ir, op: Op, rank: usize) -> AffineMap {
    let vector = ir
        .operands(op)
        .iter()
        .chain(ir.results(op))
        .map(|&value| ir.ty(value))
        .rfind(|ty| ty.is_vector() && ir.kind(op).dialect() == "vector");
    ir.attr(op, "permutation_map")
        .and_then(Attr::as_map)
        .unwrap_or(AffineMap::minor_identity(rank, vector.map_or(0, |ty| ty.rank())))
}

/// Sets the operand at `base` and the indices after it. New ops cannot go inside a `vector.mask`.
fn redirect(
    rw: &mut Rewriter,
    op: Op,
    base: usize,
    whole: tilewright_ir::Value,
    indices: impl FnOnce(&mut Rewriter, Vec<Mixed>) -> Vec<Mixed>,
) {
    let place = rw.parent_op(op).filter(|&parent| rw.is::<vector::Mask>(parent)).unwrap_or(op);
    let old = rw.operand_group(op, base + 1).iter().map(|&index| index.into()).collect();
    let new = indices(rw.before(place), old);
    let new = emit::values(rw, &new);
    rw.set_operand(op, base, whole);
    rw.set_operand_group(op, base + 1, &new);
}

/// Makes `op`, which accesses the part of `slice`, access the whole.
fn fold_slice(rw: &mut Rewriter, op: Op, base: usize, slice: &Slice) -> Applied {
    let dropped = slice.dropped_dims(rw);
    let kept: Vec<_> = (0..dropped.len()).filter(|&dim| !dropped[dim]).collect();
    let lanes = lanes(rw, op, kept.len()).replace(
        &kept.iter().map(|&dim| AffineExpr::dim(dim)).collect::<Vec<_>>(),
        &[],
        dropped.len(),
        0,
    );
    let in_bounds = rw.attr(op, "in_bounds").and_then(BoolList::decode);
    require(lanes.results().is_empty() || slice.has_unit_strides(rw))?;
    require(in_bounds.as_ref().map_or(lanes.is_minor_identity(), |dims| !dims.contains(&false)))?;
    let [offset, index, stride] = emit::variables();
    redirect(rw, op, base, slice.whole, |rw, old| {
        let mut indices = slice.offsets.clone();
        for (&dim, own) in kept.iter().zip(old) {
            indices[dim] =
                emit::apply(rw, offset + index * stride, &[indices[dim], own, slice.strides[dim]]);
        }
        indices
    });
    if in_bounds.is_some() {
        rw.set_attr(op, "permutation_map", Some(Attr::map(lanes)));
    }
    Some(())
}

fn fold_view(rw: &mut Rewriter, op: Op) -> Applied {
    let base = base_position(rw, op)?;
    let view = rw.operand(op, base);
    if let Some(slice) = slice_of::<memref::Subview>(rw, view) {
        return fold_slice(rw, op, base, &slice);
    }
    let reshape = Reshape::defining(rw, view)
        .filter(|_| rw.ty(view).is_memref() && rw.attr(op, "in_bounds").is_none())?;
    let lane_count = lanes(rw, op, rw.ty(view).rank()).results().len();
    // Lanes that run along a collapsed dimension would leave the last of those that it came from.
    require(
        lane_count == 0
            || (lane_count == 1
                && reshape
                    .groups
                    .last()
                    .is_some_and(|last| reshape.sizes.is_some() || last.len() == 1)),
    )?;
    redirect(rw, op, base, reshape.source, |rw, old| match &reshape.sizes {
        Some(sizes) => reshape
            .groups
            .iter()
            .map(|group| {
                linearize(rw, &old[group[0]..][..group.len()], &sizes[group[0]..][..group.len()])
            })
            .collect(),
        None if old.is_empty() => vec![0.into(); rw.ty(reshape.source).rank()],
        None => {
            let sizes = emit::dims(rw, reshape.source);
            reshape
                .groups
                .iter()
                .zip(old)
                .flat_map(|(group, index)| {
                    delinearize(rw, index, &sizes[group[0]..][..group.len()])
                })
                .collect()
        }
    });
    Some(())
}

fn linearize(rw: &mut Rewriter, digits: &[Mixed], radices: &[Mixed]) -> Mixed {
    let (digits, (statics, dynamics)) = (emit::values(rw, digits), Mixed::split(radices));
    affine::LinearizeIndex::build(rw, tilewright_ir::Type::index(), &digits, &dynamics, &statics)
        .linear_index(rw)
        .into()
}

fn delinearize(rw: &mut Rewriter, number: Mixed, radices: &[Mixed]) -> Vec<Mixed> {
    // A buffer with an empty dimension has no element to access, so any radix will do.
    let radices: Vec<_> = radices
        .iter()
        .map(|&radix| if radix == Mixed::Const(0) { 1.into() } else { radix })
        .collect();
    let (number, (statics, dynamics)) = (emit::value(rw, number), Mixed::split(&radices));
    let digits = affine::DelinearizeIndex::build(
        rw,
        &vec![tilewright_ir::Type::index(); radices.len()],
        number,
        &dynamics,
        &statics,
    );
    digits.multi_index(rw).iter().map(|&digit| digit.into()).collect()
}
