//! An unsigned parameter or result tells callers how to read an array, but arithmetic takes
//! signless integers. So a front end puts a `tensor.bitcast` between them, which would be a copy.

use tilewright_ir::dialects::{func, tensor};
use tilewright_ir::{Attr, Ir, Op, Rewriter, Type, Value};

fn only_changes_sign(ir: &Ir, op: Op) -> bool {
    let is_alike = |from: Type, to: Type| {
        from.shape() == to.shape() && from.element().is_int() && to.element().is_int()
    };
    ir.is::<tensor::Bitcast>(op) && is_alike(ir.ty(ir.operand(op, 0)), ir.ty(ir.result(op, 0)))
}

/// Gives `entry` the types that stand behind those casts, unless something calls it.
pub fn drop_at_boundary(rw: &mut Rewriter, module: Op, entry: Op) {
    let (body, end) = (rw.body(entry), rw.last_op(rw.body(entry)));
    let has_casts = rw.ops(body).any(|op| only_changes_sign(rw, op));
    let names_function = |op: Op| rw.is::<func::Call>(op) || rw.is::<func::Constant>(op);
    let Some(end) = end.filter(|&end| has_casts && rw.is::<func::Return>(end)) else { return };
    if rw.preorder(module).into_iter().any(names_function) {
        return;
    }
    for (position, result) in rw.operands(end).to_vec().into_iter().enumerate() {
        let Some(cast) = rw.defining_op(result).filter(|&op| only_changes_sign(rw, op)) else {
            continue;
        };
        rw.set_operand(end, position, rw.operand(cast, 0));
        if !rw.is_used(result) {
            rw.erase(cast);
        }
    }
    for parameter in rw.arguments(body).to_vec() {
        drop_from_parameter(rw, parameter);
    }
    let ty = Type::function(&rw.types(rw.arguments(body)), &rw.types(rw.operands(end)));
    rw.set_attr(entry, "function_type", Some(Attr::of_type(ty)));
}

fn drop_from_parameter(rw: &mut Rewriter, parameter: Value) {
    let users: Vec<_> = rw.users(parameter).filter(|&op| !rw.is::<tensor::Dim>(op)).collect();
    if let [cast] = users[..]
        && only_changes_sign(rw, cast)
    {
        rw.set_type(parameter, rw.ty(rw.result(cast, 0)));
        rw.replace_op(cast, &[parameter]);
    }
}
