//! Builders of vector ops that move or combine lanes. Each builds nothing where it can.

use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{Attr, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build::broadcast;

/// In a shuffle, a lane that may hold anything.
pub const ANY_LANE: i64 = -1;

pub fn extract(rw: &mut Rewriter, source: Value, position: &[i64]) -> Value {
    vector::Extract::build(rw, rw.ty(source).element(), source, &[], position).result(rw)
}

/// The same elements as a vector of another shape. A scalar counts as one element.
pub fn reshape(rw: &mut Rewriter, value: Value, shape: &[i64]) -> Value {
    reshape_to(rw, value, Type::vector(shape, rw.ty(value).element()))
}

/// As [`reshape`], where the result may be a scalar too.
pub fn reshape_to(rw: &mut Rewriter, value: Value, ty: Type) -> Value {
    let from = rw.ty(value);
    if from == ty || !from.is_vector() {
        broadcast(rw, value, ty)
    } else if ty.is_vector() {
        vector::ShapeCast::build(rw, ty, value).result(rw)
    } else {
        extract(rw, value, &vec![0; from.rank()])
    }
}

/// A vector of `shape` whose dimension `i` is dimension `dims[i]` of `value`, or repeats it.
pub fn spread(rw: &mut Rewriter, value: Value, dims: &[Option<usize>], shape: &[i64]) -> Value {
    let (ty, repeats) = (rw.ty(value), dims.iter().zip(shape).filter(|entry| entry.0.is_none()));
    let leading: Vec<_> = repeats.map(|entry| *entry.1).collect();
    let repeated =
        broadcast(rw, value, Type::vector(&[&leading, ty.shape()].concat(), ty.element()));
    let mut next_repeat = 0..;
    let place =
        |dim: &Option<usize>| dim.map(|dim| leading.len() + dim).or_else(|| next_repeat.next());
    let order: Vec<_> = dims.iter().filter_map(place).map(|dim| dim as i64).collect();
    if order.is_sorted() {
        return repeated;
    }
    vector::Transpose::build(rw, Type::vector(shape, ty.element()), repeated, &order).result(rw)
}

pub fn shuffle(rw: &mut Rewriter, a: Value, b: Value, lanes: &[i64]) -> Value {
    let ty = rw.ty(a).with_shape(&[lanes.len() as i64]);
    if ty == rw.ty(a) && lanes.iter().copied().eq(0..lanes.len() as i64) {
        return a;
    }
    vector::Shuffle::build(rw, ty, a, b, lanes).vector(rw)
}

/// `count` lanes of a 1-D vector, from `first` on.
pub fn lanes_of(rw: &mut Rewriter, source: Value, first: i64, count: i64) -> Value {
    shuffle(rw, source, source, &(first..first + count).collect::<Vec<_>>())
}

/// A 1-D vector with more lanes, which may hold anything. Repeating a lane there would cost
/// instructions, and LLVM 22 miscompiles the shuffles of such rows for AVX-512.
pub fn widen(rw: &mut Rewriter, source: Value, count: i64) -> Value {
    let length = rw.ty(source).shape()[0];
    let lanes = (0..count).map(|lane| if lane < length { lane } else { ANY_LANE });
    shuffle(rw, source, source, &lanes.collect::<Vec<_>>())
}

pub fn select(rw: &mut Rewriter, condition: Value, yes: Value, no: Value) -> Value {
    emit::arithmetic(rw, arith::Select::KIND, &[condition, yes, no])
}

/// The scalar or vector of type `ty` that a reduction of `kind` leaves the other operand unchanged with.
pub fn neutral(rw: &mut Rewriter, kind: CombiningKind, ty: Type) -> Value {
    let element = ty.element();
    let least = -1i64 << (element.bits().unwrap_or(64).clamp(1, 64) - 1);
    let scalar = match kind {
        CombiningKind::Add | CombiningKind::Or | CombiningKind::Xor | CombiningKind::MaxUI => {
            Attr::number(-0.0, element)
        }
        CombiningKind::Mul => Attr::number(1.0, element),
        CombiningKind::And | CombiningKind::MinUI => Attr::int(-1, element),
        CombiningKind::MinSI => Attr::int(!least, element),
        CombiningKind::MaxSI => Attr::int(least, element),
        CombiningKind::MinNumF | CombiningKind::MaxNumF => Attr::float(f64::NAN, element),
        CombiningKind::MinimumF => Attr::float(f64::INFINITY, element),
        CombiningKind::MaximumF => Attr::float(f64::NEG_INFINITY, element),
    };
    emit::constant(rw, if ty.is_vector() { Attr::splat(scalar, ty) } else { scalar })
}
