//! The syntax of `arith.select`, and the names that constants get.

use super::{Constant, MulI, Select};
use crate::dialects::vector::VScale;
use crate::interfaces::constant_int;
use crate::syntax::Custom;
use crate::{AttrKind, Ir, Op, Type};

pub(super) static SELECT: Custom = Custom {
    parse: |p, new| {
        new.operands = p.operands()?.into();
        p.attr_dict(new)?;
        let (at, first) = (p.at(), p.colon_type()?);
        let (condition, ty) =
            p.after(",", |p| p.ty())?.map_or((Type::bool(), first), |ty| (first, ty));
        new.result_types.push(ty);
        p.check_types(at, &new.operands, &[condition, ty, ty])
    },
    print: |p, op| {
        let (ir, condition) = (p.ir, Select(op).condition(p.ir));
        p.put(" ").values(ir.operands(op)).attr_dict(op, &[]).put(" : ");
        if ir.ty(condition).is_shaped() {
            p.type_of(condition).put(", ");
        }
        p.type_of(ir.result(op, 0));
    },
};

pub(super) fn constant_name(ir: &Ir, op: Op) -> Option<String> {
    Some(match *Constant(op).value(ir).kind() {
        AttrKind::Int { value, ty } if ty.is_bool() => (value != 0).to_string(),
        AttrKind::Int { value, ty } if ty.is_index() => format!("c{value}"),
        AttrKind::Int { value, ty } => format!("c{value}_{ty}"),
        _ => "cst".to_string(),
    })
}

/// A constant times `vector.vscale` is named after both.
pub(super) fn product_name(ir: &Ir, op: Op) -> Option<String> {
    let (lhs, rhs) = (ir.operand(op, 0), ir.operand(op, 1));
    let factor =
        |constant, scale| ir.defined_by::<VScale>(scale).and_then(|_| constant_int(ir, constant));
    ir.view::<MulI>(op)?;
    factor(lhs, rhs).or_else(|| factor(rhs, lhs)).map(|factor| format!("c{factor}_vscale"))
}
