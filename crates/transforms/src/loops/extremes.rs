//! Simplifies `affine.min` and `affine.max` by dropping the terms that can never win.

use crate::emit::{self, Terms};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_analysis::bounds::Bounds;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::affine;
use tilewright_ir::{AffineExpr, Ir, Op, Rewriter, Value};

/// `is_not_negative` says what is known of the difference of two terms. Returns whether `op`, which
/// may be any op, was replaced.
pub(super) fn drop_losers(
    rw: &mut Rewriter,
    op: Op,
    is_not_negative: impl Fn(&Ir, &mut Terms, AffineExpr) -> bool,
) -> bool {
    let (map, sign) = match (rw.view::<affine::Min>(op), rw.view::<affine::Max>(op)) {
        (Some(min), _) => (min.map(rw), 1),
        (_, Some(max)) => (max.map(rw), -1),
        _ => return false,
    };
    let mut terms = Terms::default();
    let mut kept = terms.results(rw, map, rw.operands(op));
    for at in (0..kept.len()).rev() {
        let mut rivals = kept.iter().enumerate().filter(|rival| rival.0 != at);
        if rivals.any(|(_, &rival)| {
            is_not_negative(rw, &mut terms, ((kept[at] - rival) * sign).simplify())
        }) {
            kept.remove(at);
        }
    }
    if kept.len() == map.results().len() {
        return false;
    }
    let new =
        if sign > 0 { terms.min(rw.before(op), &kept) } else { terms.max(rw.before(op), &kept) };
    let new = emit::value(rw, new);
    rw.replace_op(op, &[new]);
    true
}

pub fn expect_extreme(ir: &Ir, op: Op) -> Refusable {
    if ir.is::<affine::Min>(op) || ir.is::<affine::Max>(op) {
        return Ok(());
    }
    refuse(
        ir,
        "simplify",
        op,
        "target must be affine.min or affine.max",
        "match those two ops by name",
    )
}

/// Uses what the program says about the operands. Returns whether `op` was replaced.
pub fn simplify_extreme(rw: &mut Rewriter, op: Op) -> bool {
    drop_losers(rw, op, |ir, terms, gap| {
        let mut bounds = Bounds::new(ir);
        let values: Vec<_> = terms.values.iter().map(|&value| bounds.of(value)).collect();
        let gap = bounds.of_expr(gap, &values, &[]);
        bounds.lower(&gap).is_some_and(|least| least >= 0)
    })
}

/// A promise that a value is at least `lower` and below `upper`.
#[derive(Clone, Copy)]
pub struct Promise {
    pub value: Value,
    pub lower: i64,
    pub upper: i64,
}

/// Uses `promises`, and checks them at run time. Returns whether any op was replaced.
pub fn simplify_with_promises(
    rw: &mut Rewriter,
    ops: &[Op],
    promises: &[Promise],
    safety: Safety,
) -> bool {
    let is_not_negative = |_: &Ir, terms: &mut Terms, gap: AffineExpr| {
        let least = |sum: Linear| {
            sum.terms.iter().try_fold(sum.constant, |total, &(term, by)| {
                let promise = promises.iter().find(|promise| {
                    term.as_dim().is_some_and(|at| terms.values[at] == promise.value)
                })?;
                total.checked_add(by.checked_mul(if by > 0 {
                    promise.lower
                } else {
                    promise.upper.checked_sub(1)?
                })?)
            })
        };
        Linear::of(gap).and_then(least).is_some_and(|least| least >= 0)
    };
    let replaced = ops.iter().filter(|&&op| drop_losers(rw, op, is_not_negative)).count();
    for promise in promises.iter().filter(|_| replaced > 0) {
        let broken = "a value is outside the bounds that `simplify_bounded_affine_ops` was given";
        safety.assume_at_most(rw.after_value(promise.value), promise.lower, promise.value, broken);
        safety.assume_at_most(rw, promise.value, promise.upper.saturating_sub(1), broken);
    }
    replaced > 0
}
