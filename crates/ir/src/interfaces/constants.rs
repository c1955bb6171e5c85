//! Reading and making constant values.

use crate::dialects::{arith, ub};
use crate::{Attr, Ir, Mixed, Rewriter, Trait, Type, Value};

/// The attribute of the constant op that defines `value`. That of a poison is `#ub.poison`.
pub fn constant_attr(ir: &Ir, value: Value) -> Option<Attr> {
    let op = ir.defining_op(value).filter(|&op| ir.has_trait(op, Trait::ConstantLike))?;
    ir.properties(op)[0].or_else(|| ir.kind(op).attrs[0].default())
}

/// The scalar integer or index that `value` is. A true `i1` is 1.
pub fn constant_int(ir: &Ir, value: Value) -> Option<i64> {
    constant_attr(ir, value)?.as_int()
}

/// The number that `value` is, or that all its elements are.
pub fn constant_uniform(ir: &Ir, value: Value) -> Option<Attr> {
    constant_attr(ir, value)?.as_uniform()
}

/// `entry`, as a constant if a constant op defines it.
pub fn fold_mixed(ir: &Ir, entry: Mixed) -> Mixed {
    entry.as_value().and_then(|value| constant_int(ir, value)).map_or(entry, Mixed::Const)
}

/// A new constant op for `value`, of type `ty`, at the insertion point.
pub fn build_constant(rw: &mut Rewriter, value: Attr, ty: Type) -> Value {
    match value.ty() {
        Some(_) => arith::Constant::build(rw, ty, value).result(rw),
        None => ub::Poison::build(rw, ty).result(rw),
    }
}
