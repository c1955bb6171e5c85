//! Ops that rearrange lanes or make masks, as ops on one dimension, extractions and insertions.

use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::vector;
use tilewright_ir::{Attr, NewOp, Op, Rewriter, Type, Value};

use super::{can_unroll, positions};
use crate::emit;
use crate::vector::build;

fn result_type(rw: &Rewriter, op: Op) -> Type {
    rw.ty(rw.result(op, 0))
}

fn replace(rw: &mut Rewriter, op: Op, value: Value) -> Option<()> {
    rw.replace_op(op, &[value]);
    Some(())
}

/// Leaves only broadcasts of a scalar.
pub fn broadcast(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (source, ty) = (rw.operand(op, 0), result_type(rw, op));
    let small = Some(rw.ty(source)).filter(|small| small.is_vector())?;
    if small.rank() == 0 || (ty.rank() == 1 && build::is_unit(small, 0)) {
        let scalar = build::extract(rw, source, &vec![0; small.rank()]);
        let result = build::broadcast(rw, scalar, ty);
        return replace(rw, op, result);
    }
    can_unroll(ty, [0]).then_some(())?;
    let result = build::stack(rw, ty, |rw, row| {
        let part = if small.rank() < ty.rank() {
            source
        } else {
            build::extract(rw, source, &[row % small.shape()[0]])
        };
        build::broadcast(rw, part, build::inner_type(ty, 1))
    });
    replace(rw, op, result)
}

/// A vector of type `ty` made of parts of `source`. `origin` maps each position of the first
/// `depth` dimensions to the position of its part.
fn assembled(
    rw: &mut Rewriter,
    source: Value,
    ty: Type,
    depth: usize,
    origin: impl Fn(usize, &[i64]) -> Vec<i64>,
) -> Value {
    let start = build::poison(rw, ty);
    positions(&ty.shape()[..depth]).enumerate().fold(start, |result, (number, position)| {
        let part = build::extract(rw, source, &origin(number, &position));
        build::insert(rw, part, result, &position)
    })
}

pub fn shape_cast(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (source, ty) = (rw.operand(op, 0), result_type(rw, op));
    let from = rw.ty(source);
    let shared = (0..=from.rank().min(ty.rank())).rfind(|&count| {
        build::inner_type(from, from.rank() - count) == build::inner_type(ty, ty.rank() - count)
    })?;
    (can_unroll(ty, 0..ty.rank() - shared) && can_unroll(from, 0..from.rank() - shared))
        .then_some(())?;
    let origins: Vec<Vec<i64>> = positions(&from.shape()[..from.rank() - shared]).collect();
    let result = assembled(rw, source, ty, ty.rank() - shared, |number, _| origins[number].clone());
    replace(rw, op, result)
}

/// With `by_shuffle` not zero, all lanes move in one `vector.shuffle`. Otherwise one by one.
pub fn transpose(rw: &mut Rewriter, op: Op, by_shuffle: i64) -> Option<()> {
    let (source, ty, order) =
        (rw.operand(op, 0), result_type(rw, op), build::order_of(rw, vector::Transpose(op)));
    let depth = if by_shuffle != 0 {
        ty.rank()
    } else {
        (0..ty.rank()).rfind(|&dim| order[dim] != dim)? + 1
    };
    can_unroll(ty, 0..depth).then_some(())?;
    let back = build::inverse(&order[..depth]);
    let origin = |position: &[i64]| back.iter().map(|&dim| position[dim]).collect::<Vec<i64>>();
    if by_shuffle == 0 {
        let result = assembled(rw, source, ty, depth, |_, position| origin(position));
        return replace(rw, op, result);
    }
    let (strides, flat) = (
        Type::row_major_strides(rw.ty(source).shape()),
        Type::vector(&[ty.element_count()?], ty.element()),
    );
    let lane = |position: Vec<i64>| {
        origin(&position).iter().zip(&strides).map(|(at, stride)| at * stride).sum()
    };
    let (lanes, row): (Vec<i64>, Value) =
        (positions(ty.shape()).map(lane).collect(), build::shape_cast(rw, source, flat));
    let shuffled = vector::Shuffle::build(rw, flat, row, row, &lanes).vector(rw);
    let result = build::shape_cast(rw, shuffled, ty);
    replace(rw, op, result)
}

/// An op that works on each row by itself, such as an interleave or a bit cast, one row at a time.
pub fn row_by_row(rw: &mut Rewriter, op: Op) -> Option<()> {
    let types = rw.types(rw.results(op));
    (types[0].rank() > 1 && can_unroll(types[0], [0]) && build::mask_around(rw, op).is_none())
        .then_some(())?;
    let mut results: Vec<Value> = types.iter().map(|&ty| build::poison(rw, ty)).collect();
    for row in 0..types[0].shape()[0] {
        let mut new = NewOp::like(rw, op);
        for operand in new
            .operands
            .iter_mut()
            .filter(|operand| rw.ty(**operand).is_vector())
            .collect::<Vec<_>>()
        {
            *operand = build::extract(rw, *operand, &[row]);
        }
        new.result_types.iter_mut().for_each(|ty| *ty = build::inner_type(*ty, 1));
        let part = rw.create(new);
        for (number, result) in results.iter_mut().enumerate() {
            *result = build::insert(rw, rw.result(part, number), *result, &[row]);
        }
    }
    rw.replace_op(op, &results);
    Some(())
}

pub fn interleave_as_shuffle(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (interleave, ty) = (vector::Interleave(op), result_type(rw, op));
    let (lhs, rhs) = (interleave.lhs(rw), interleave.rhs(rw));
    (rw.ty(lhs).rank() == 1 && can_unroll(ty, [0])).then_some(())?;
    let lanes: Vec<i64> =
        (0..ty.shape()[0]).map(|lane| lane / 2 + lane % 2 * ty.shape()[0] / 2).collect();
    let shuffle = vector::Shuffle::build(rw, ty, lhs, rhs, &lanes);
    rw.replace_op_with(op, shuffle.0);
    Some(())
}

pub fn deinterleave_as_shuffles(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (source, ty) = (vector::Deinterleave(op).source(rw), result_type(rw, op));
    if ty.rank() != 1 || !can_unroll(ty, [0]) {
        return None;
    }
    let halves = [0, 1].map(|first| {
        let lanes: Vec<i64> = (0..ty.shape()[0]).map(|lane| first + 2 * lane).collect();
        let shuffle = vector::Shuffle::build(rw, ty, source, source, &lanes);
        rw.result(shuffle.0, 0)
    });
    rw.replace_op(op, &halves);
    Some(())
}

pub fn from_elements(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (ty, elements) =
        (Some(result_type(rw, op)).filter(|ty| ty.rank() > 1)?, rw.operands(op).to_vec());
    let rows: Vec<&[Value]> = elements.chunks(elements.len() / ty.shape()[0] as usize).collect();
    let result = build::stack(rw, ty, |rw, row| {
        vector::FromElements::build(rw, build::inner_type(ty, 1), rows[row as usize]).dest(rw)
    });
    replace(rw, op, result)
}

pub fn to_elements(rw: &mut Rewriter, op: Op) -> Option<()> {
    let source = Some(rw.operand(op, 0)).filter(|&source| rw.ty(source).rank() > 1)?;
    let (ty, mut elements) = (rw.ty(source), Vec::new());
    let types = vec![ty.element(); rw.results(op).len() / ty.shape()[0] as usize];
    for row in 0..ty.shape()[0] {
        let part = build::extract(rw, source, &[row]);
        elements.extend(vector::ToElements::build(rw, &types, part).elements(rw));
    }
    rw.replace_op(op, &elements);
    Some(())
}

/// Leaves only masks of one dimension.
pub fn mask_by_rows(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ty = Some(result_type(rw, op)).filter(|&ty| ty.rank() > 1 && can_unroll(ty, [0]))?;
    let row_type = build::inner_type(ty, 1);
    let (count, active) =
        match rw.view::<vector::ConstantMask>(op).map(|known| known.mask_dim_sizes(rw)) {
            Some(bounds) => (
                bounds[0].into(),
                vector::ConstantMask::build(rw, row_type, &bounds[1..]).result(rw),
            ),
            None => {
                let bounds = rw.operands(op).to_vec();
                (
                    emit::fold(rw, bounds[0]),
                    vector::CreateMask::build(rw, row_type, &bounds[1..]).result(rw),
                )
            }
        };
    let inactive = emit::constant(rw, Attr::splat(Attr::bool(false), row_type));
    let result = build::stack(rw, ty, |rw, row| match count.as_const() {
        Some(count) => {
            if row < count {
                active
            } else {
                inactive
            }
        }
        None => {
            let is_active = emit::compare(rw, row, CmpIPredicate::Slt, count);
            emit::arithmetic(rw, arith::Select::KIND, &[is_active, active, inactive])
        }
    });
    replace(rw, op, result)
}

/// A mask of one dimension is a comparison of each lane's number with the bound.
pub fn mask_as_comparison(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ty = Some(result_type(rw, op)).filter(|ty| ty.rank() == 1)?;
    let numbers = vector::Step::build(rw, ty.with_element(Type::index())).result(rw);
    let bound = build::broadcast(rw, rw.operand(op, 0), ty);
    let result = arith::CmpI::build(rw, ty, numbers, bound, CmpIPredicate::Slt).result(rw);
    replace(rw, op, result)
}
