//! Masks that are known.

use tilewright_ir::dialects::vector;
use tilewright_ir::interfaces::{constant_int, constant_uniform};
use tilewright_ir::{Attr, Ir, Op, Rewriter, Value, match_op};

pub(super) fn is_all_true(ir: &Ir, mask: Value) -> bool {
    let (Some(op), ty) = (ir.defining_op(mask), ir.ty(mask)) else { return false };
    let reaches = |dim: usize, bound: i64| bound >= ty.shape().get(dim).map_or(1, |&size| size);
    match_op!(ir, op, {
        vector::ConstantMask(known) => known.mask_dim_sizes(ir).iter().enumerate().all(|(dim, &bound)| reaches(dim, bound)),
        vector::CreateMask(made) => {
            let bounds = made.operands(ir).iter().map(|&bound| constant_int(ir, bound));
            !ty.scalable().contains(&true) && bounds.enumerate().all(|(dim, bound)| bound.is_some_and(|bound| reaches(dim, bound)))
        },
        _ => constant_uniform(ir, mask) == Some(Attr::bool(true)),
    })
}

pub(super) fn unwrap_if_all_true(rw: &mut Rewriter, op: Op) -> Option<()> {
    let (wrapper, body) = (vector::Mask(op), rw.body(op));
    let is_empty = rw.first_op(body) == rw.last_op(body) && wrapper.passthru(rw).is_none();
    (is_empty || is_all_true(rw, wrapper.mask(rw))).then(|| {
        let results = rw.inline_block(body, &[]);
        rw.replace_op(op, &results);
    })
}

pub(super) fn constant_bounds(rw: &mut Rewriter, op: Op) -> Option<()> {
    let ty = Some(rw.ty(rw.result(op, 0))).filter(|ty| !ty.scalable().contains(&true))?;
    let clamped = |(dim, &bound): (usize, &Value)| {
        Some(constant_int(rw, bound)?.clamp(0, ty.shape().get(dim).map_or(1, |&size| size)))
    };
    let mut bounds: Vec<i64> =
        rw.operands(op).iter().enumerate().map(clamped).collect::<Option<_>>()?;
    if bounds.contains(&0) {
        bounds.fill(0);
    }
    let known = vector::ConstantMask::build(rw, ty, &bounds);
    rw.replace_op_with(op, known.0);
    Some(())
}
