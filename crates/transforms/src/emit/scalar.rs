//! Constants, arithmetic on numbers, and checks at run time.

use super::{difference, value};
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{arith, cf};
use tilewright_ir::{Attr, Mixed, OpKind, Rewriter, Type, Value};

/// A number or dense elements as a value.
pub fn constant(rw: &mut Rewriter, attr: Attr) -> Value {
    let ty = attr.ty().expect("a constant has a type");
    arith::Constant::build(rw, ty, attr).result(rw)
}

/// `value` as a scalar of type `ty`, or in every element of a vector or tensor.
pub fn number(rw: &mut Rewriter, value: f64, ty: Type) -> Value {
    constant(rw, Attr::number(value, ty))
}

pub fn zero(rw: &mut Rewriter, ty: Type) -> Value {
    number(rw, 0.0, ty)
}

/// An op without required attributes whose result has the type of its last operand.
pub fn arithmetic(rw: &mut Rewriter, kind: OpKind, operands: &[Value]) -> Value {
    let ty = rw.ty(operands[operands.len() - 1]);
    let op = rw.create_simple(kind, operands, &[ty]);
    rw.result(op, 0)
}

/// Compares two indices.
pub fn compare(
    rw: &mut Rewriter,
    a: impl Into<Mixed>,
    predicate: CmpIPredicate,
    b: impl Into<Mixed>,
) -> Value {
    let (a, b) = (value(rw, a), value(rw, b));
    arith::CmpI::build(rw, Type::bool(), a, b, predicate).result(rw)
}

/// Stops the program with `message` unless `a <= b`. Nothing is built where that is known to hold.
pub fn assert_at_most(rw: &mut Rewriter, a: impl Into<Mixed>, b: impl Into<Mixed>, message: &str) {
    let (a, b) = (a.into(), b.into());
    if difference(rw, a, b).is_none_or(|gap| gap > 0) {
        let holds = compare(rw, a, CmpIPredicate::Sle, b);
        cf::Assert::build(rw, holds, message);
    }
}

/// A scalar or vector with another element type, by the conversion `kind` if one is needed.
pub fn convert(rw: &mut Rewriter, kind: OpKind, value: Value, element: Type) -> Value {
    let ty = rw.ty(value).with_element(element);
    if ty == rw.ty(value) {
        return value;
    }
    let op = rw.create_simple(kind, &[value], &[ty]);
    rw.result(op, 0)
}

/// Floats as wider or narrower ones.
pub fn resize_float(rw: &mut Rewriter, value: Value, element: Type) -> Value {
    let narrows = element.bits() < rw.ty(value).element().bits();
    convert(rw, if narrows { arith::TruncF::KIND } else { arith::ExtF::KIND }, value, element)
}
