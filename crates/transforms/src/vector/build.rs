//! Builders of vector ops, which build nothing where the op would change nothing.

use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::dialects::{arith, ub};
use tilewright_ir::{Ir, Mixed, NewOp, Op, OpKind, Rewriter, Type, Value};

use crate::emit;

/// For each kind of reduction, the op that does one step of it on floats, and on integers.
const COMBINERS: [(CombiningKind, OpKind); 15] = [
    (CombiningKind::Add, arith::AddF::KIND),
    (CombiningKind::Add, arith::AddI::KIND),
    (CombiningKind::Mul, arith::MulF::KIND),
    (CombiningKind::Mul, arith::MulI::KIND),
    (CombiningKind::And, arith::AndI::KIND),
    (CombiningKind::Or, arith::OrI::KIND),
    (CombiningKind::Xor, arith::XOrI::KIND),
    (CombiningKind::MaxSI, arith::MaxSI::KIND),
    (CombiningKind::MaxUI, arith::MaxUI::KIND),
    (CombiningKind::MinSI, arith::MinSI::KIND),
    (CombiningKind::MinUI, arith::MinUI::KIND),
    (CombiningKind::MaximumF, arith::MaximumF::KIND),
    (CombiningKind::MinimumF, arith::MinimumF::KIND),
    (CombiningKind::MaxNumF, arith::MaxNumF::KIND),
    (CombiningKind::MinNumF, arith::MinNumF::KIND),
];

/// The kind of reduction whose step is `op`.
pub fn combining_kind(ir: &Ir, op: Op) -> Option<CombiningKind> {
    COMBINERS.iter().find(|row| row.1 == ir.kind(op)).map(|row| row.0)
}

/// One step of a reduction, on scalars or lane by lane.
pub fn combine(rw: &mut Rewriter, kind: CombiningKind, a: Value, b: Value) -> Value {
    let mut steps = COMBINERS.iter().filter(|row| row.0 == kind).map(|row| row.1);
    let step = if rw.ty(a).element().is_float() { steps.next() } else { steps.next_back() };
    emit::arithmetic(rw, step.expect("every kind has a row"), &[a, b])
}

/// A vector with these dimensions of `ty`, in that order.
pub fn pick_dims(ty: Type, dims: impl IntoIterator<Item = usize>) -> Type {
    let (shape, scalable): (Vec<i64>, Vec<bool>) =
        dims.into_iter().map(|dim| (ty.shape()[dim], ty.scalable()[dim])).unzip();
    Type::scalable_vector(&shape, &scalable, ty.element())
}

/// What is left of the vector `ty` without its first `count` dimensions: a scalar if that is all.
pub fn inner_type(ty: Type, count: usize) -> Type {
    if count == ty.rank() { ty.element() } else { pick_dims(ty, count..ty.rank()) }
}

/// Whether dimension `dim` has exactly one lane.
pub fn is_unit(ty: Type, dim: usize) -> bool {
    ty.shape()[dim] == 1 && !ty.scalable()[dim]
}

pub fn poison(rw: &mut Rewriter, ty: Type) -> Value {
    ub::Poison::build(rw, ty).result(rw)
}

/// `value` in the shape of `like`, with its own element type.
pub fn broadcast(rw: &mut Rewriter, value: Value, like: Type) -> Value {
    let ty = like.with_element(rw.ty(value).element());
    if rw.ty(value) == ty { value } else { vector::Broadcast::build(rw, ty, value).vector(rw) }
}

/// Dimension `i` of the result is dimension `order[i]` of `value`.
pub fn transpose(rw: &mut Rewriter, value: Value, order: &[usize]) -> Value {
    if order.iter().copied().eq(0..order.len()) {
        return value;
    }
    let ty = pick_dims(rw.ty(value), order.iter().copied());
    let order: Vec<i64> = order.iter().map(|&dim| dim as i64).collect();
    vector::Transpose::build(rw, ty, value, &order).result(rw)
}

/// The order of the transposition that `op` does.
pub fn order_of(ir: &Ir, op: vector::Transpose) -> Vec<usize> {
    op.permutation(ir).iter().map(|&dim| dim as usize).collect()
}

pub fn inverse(order: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; order.len()];
    order.iter().enumerate().for_each(|(at, &dim)| inverse[dim] = at);
    inverse
}

/// `value`, whose dimensions are the `dims` of `like`, repeated along all the others.
pub fn spread(rw: &mut Rewriter, value: Value, dims: &[usize], like: Type) -> Value {
    let layout: Vec<usize> =
        (0..like.rank()).filter(|dim| !dims.contains(dim)).chain(dims.iter().copied()).collect();
    let repeated = broadcast(rw, value, pick_dims(like, layout.iter().copied()));
    transpose(rw, repeated, &inverse(&layout))
}

/// The lanes of `value` in the shape of `like`.
pub fn shape_cast(rw: &mut Rewriter, value: Value, like: Type) -> Value {
    let ty = like.with_element(rw.ty(value).element());
    if rw.ty(value) == ty { value } else { vector::ShapeCast::build(rw, ty, value).result(rw) }
}

pub fn extract(rw: &mut Rewriter, value: Value, position: &[i64]) -> Value {
    let ty = inner_type(rw.ty(value), position.len());
    if ty == rw.ty(value) {
        value
    } else {
        vector::Extract::build(rw, ty, value, &[], position).result(rw)
    }
}

pub fn insert(rw: &mut Rewriter, part: Value, into: Value, position: &[i64]) -> Value {
    let ty = rw.ty(into);
    if ty == rw.ty(part) {
        part
    } else {
        vector::Insert::build(rw, ty, part, into, &[], position).result(rw)
    }
}

/// A vector of type `ty` whose entry at each position of the first dimension is `row(position)`.
pub fn stack(
    rw: &mut Rewriter,
    ty: Type,
    mut row: impl FnMut(&mut Rewriter, i64) -> Value,
) -> Value {
    let start = poison(rw, ty);
    (0..ty.shape()[0]).fold(start, |rows, position| {
        let part = row(rw, position);
        insert(rw, part, rows, &[position])
    })
}

/// `count` positions of dimension `dim` from `start` on, and all of the other dimensions.
pub fn extract_range(rw: &mut Rewriter, value: Value, dim: usize, start: i64, count: i64) -> Value {
    let ty = rw.ty(value);
    if count == ty.shape()[dim] {
        return value;
    }
    let (mut offsets, mut sizes) = (vec![0; ty.rank()], ty.shape().to_vec());
    (offsets[dim], sizes[dim]) = (start, count);
    let part = Type::scalable_vector(&sizes, ty.scalable(), ty.element());
    vector::ExtractStridedSlice::build(rw, part, value, &offsets, &sizes, &vec![1; ty.rank()])
        .result(rw)
}

/// The inverse of [`extract_range`].
pub fn insert_range(rw: &mut Rewriter, part: Value, into: Value, dim: usize, start: i64) -> Value {
    let ty = rw.ty(into);
    if ty == rw.ty(part) {
        return part;
    }
    let offsets: Vec<i64> = (0..ty.rank()).map(|at| if at == dim { start } else { 0 }).collect();
    vector::InsertStridedSlice::build(rw, ty, part, into, &offsets, &vec![1; rw.ty(part).rank()])
        .result(rw)
}

/// A mask in the shape of `like`, of the lanes whose coordinates are all below `bounds`.
pub fn leading_mask(rw: &mut Rewriter, like: Type, bounds: &[Mixed]) -> Value {
    let bounds = emit::values(rw, bounds);
    vector::CreateMask::build(rw, like.with_element(Type::bool()), &bounds).result(rw)
}

/// How many lanes dimension `dim` of `ty` has at run time.
pub fn lane_count(rw: &mut Rewriter, ty: Type, dim: usize) -> Mixed {
    if !ty.scalable()[dim] {
        return ty.shape()[dim].into();
    }
    let (scale, [factor]) = (vector::VScale::build(rw, Type::index()).res(rw), emit::variables());
    emit::apply(rw, factor * ty.shape()[dim], &[scale.into()])
}

/// Puts `op`, whose results are still unused, under `mask`, and gives the op that stands for it.
pub fn masked(rw: &mut Rewriter, op: Op, mask: Option<Value>) -> Op {
    let Some(mask) = mask else { return op };
    rw.scoped(|rw| {
        let (results, types) = (rw.results(op).to_vec(), rw.types(rw.results(op)));
        let wrapper = vector::Mask::build(rw.before(op), &types, mask, None);
        emit::block(rw, wrapper.mask_region(rw), &[], |rw, _| {
            rw.move_here(op);
            vector::Yield::build(rw, &results);
        });
        wrapper.0
    })
}

/// As [`masked`], giving the one result.
pub fn masked_value(rw: &mut Rewriter, op: Op, mask: Option<Value>) -> Value {
    let outer = masked(rw, op, mask);
    rw.result(outer, 0)
}

/// The `vector.mask` around `op`.
pub fn mask_around(ir: &Ir, op: Op) -> Option<vector::Mask> {
    ir.view(ir.parent_op(op)?)
}

/// Moves the insertion point before `op`, or before the mask around it. Gives the op that is to be
/// replaced, and the mask. `None` if that has lanes to pass through, which few rewrites can keep.
pub fn step_outside(rw: &mut Rewriter, op: Op) -> Option<(Op, Option<Value>)> {
    let Some(wrapper) = mask_around(rw, op) else { return Some((op, None)) };
    rw.before(wrapper.0);
    wrapper.passthru(rw).is_none().then(|| (wrapper.0, Some(wrapper.mask(rw))))
}

/// The elementwise op `op` on other operands. Its results take the shape of `like`.
pub fn elementwise(rw: &mut Rewriter, op: Op, operands: &[Value], like: Type) -> Op {
    let mut new = NewOp::like(rw, op);
    new.operands = operands.into();
    new.result_types.iter_mut().for_each(|ty| *ty = like.with_element(ty.element()));
    rw.create(new)
}
