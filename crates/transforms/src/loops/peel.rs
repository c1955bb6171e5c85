//! Peeling: moves the first iteration, or a last partial one, into a loop of its own.
//!
//! After the last is peeled, `min(step, upper - i)` is the step in the main loop and the other
//! term in the remainder, so the main loop's tiles are all full.

use super::counted::Counted;
use super::extremes::drop_losers;
use crate::emit::{self, Range, Terms};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_ir::affine::Linear;
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Op, Rewriter};

/// Returns the main loop and the remainder.
pub fn peel_last(rw: &mut Rewriter, op: Op) -> Refusable<(Op, Op)> {
    let looped = Counted::expect(rw, "peel", op)?;
    if let Some([lower, upper, step]) = Loop(op).ranges(rw).map(|ranges| ranges[0]) {
        let mut terms = Terms::default();
        let span = (terms.expr(rw, upper) - terms.expr(rw, lower)).simplify();
        if let Some(step) = step.as_const().filter(|&step| span.is_multiple_of(step)) {
            let reason =
                format!("its step {step} divides its range, so it has no partial iteration");
            return refuse(rw, "peel", op, reason, "remove this step");
        }
    }
    let range = looped.range(rw);
    let [lower, upper, step] = emit::variables();
    let whole = emit::apply(
        rw.before(op),
        (upper - lower).floor_div(step),
        &[range.lower, range.upper, range.step],
    );
    let end = looped.end_of_groups(rw, range, whole, 1);
    let rest = looped.split_at(rw, range, end);
    decide_extremes(rw, looped, range, 1);
    decide_extremes(rw, rest, range, -1);
    Ok((op, rest.0))
}

/// Returns the loop over all later iterations, and that over the first.
pub fn peel_first(rw: &mut Rewriter, op: Op, safety: Safety) -> Refusable<(Op, Op)> {
    let looped = Counted::expect(rw, "peel", op)?;
    if let Some(trips @ ..=1) = looped.trip_count(rw) {
        return refuse(
            rw,
            "peel",
            op,
            format!("it has only {trips} iterations"),
            "remove this step",
        );
    }
    let range = looped.range(rw);
    let (next, second) =
        (emit::add(rw.before(op), range.lower, 1), emit::add(rw, range.lower, range.step));
    safety.assume_at_most(
        rw,
        next,
        range.upper,
        "a loop whose first iteration was peeled has no iteration",
    );
    Ok((looped.split_at(rw, range, second).0, op))
}

/// Simplifies the minima and maxima in `looped`, given that `upper - i - step` has this `sign`.
fn decide_extremes(rw: &mut Rewriter, looped: Counted, range: Range, sign: i64) {
    let counter = looped.variable(rw);
    for op in rw.preorder(looped.0) {
        drop_losers(rw, op, |ir, terms, gap| {
            let variable = terms.leaf(counter);
            let slack =
                (terms.expr(ir, range.upper) - variable - terms.expr(ir, range.step)) * sign;
            let scale =
                Linear::of(gap).map_or(0, |gap| gap.coefficient(variable).saturating_mul(-sign));
            scale > 0 && (gap - slack * scale).simplify().as_const().is_some_and(|spare| spare >= 0)
        });
    }
}
