//! Unrolling: several iterations in one body, and a loop for those that are left over.

use super::counted::Counted;
use crate::emit::{self, Range};
use crate::refusal::{Refusable, refuse};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, wrap_int};

/// How many ops an unrolled body may hold.
const MAX_UNROLLED_OPS: i64 = 1_000_000;

/// Checks the factor, and says whether the loop has that many iterations to unroll.
pub(super) fn is_worth_unrolling(ir: &Ir, looped: Counted, factor: i64) -> Refusable<bool> {
    if looped.trip_count(ir).is_some_and(|trips| trips < factor) {
        return Ok(false);
    }
    let size = ir.preorder(looped.0).len() as i64;
    let step = Loop(looped.0).ranges(ir).and_then(|ranges| ranges[0][2].as_const()).unwrap_or(1);
    let bits = ir.ty(looped.variable(ir)).bits().unwrap_or(64);
    if step.checked_mul(factor).is_none_or(|wide| wrap_int(wide, bits) != wide) {
        let reason = format!("{factor} steps of {step} do not fit its induction variable");
        return refuse(ir, "unroll", looped.0, reason, "use a smaller factor");
    }
    if size.saturating_mul(factor) > MAX_UNROLLED_OPS {
        let reason = format!(
            "{factor} copies of its {size} ops are more than the limit of {MAX_UNROLLED_OPS}"
        );
        return refuse(ir, "unroll", looped.0, reason, "use a smaller factor");
    }
    Ok(true)
}

/// Makes the loop take `factor` steps at a time, and hands the rest to a copy. Returns the old step.
pub(super) fn widen_step(rw: &mut Rewriter, looped: Counted, factor: i64) -> Mixed {
    let mut range = looped.range(rw);
    if looped.trip_count(rw).is_none_or(|trips| trips % factor != 0) {
        let [lower, upper, step] = emit::variables();
        let trips = emit::apply(
            rw.before(looped.0),
            (upper - lower).ceil_div(step),
            &[range.lower, range.upper, range.step],
        );
        let end = looped.end_of_groups(rw, range, trips, factor);
        looped.split_at(rw, range, end).inline_if_single(rw);
        range.upper = end;
    }
    let step = emit::mul(rw.before(looped.0), range.step, factor);
    looped.set_range(rw, Range { step, ..range });
    range.step
}

/// Leaves no loop, unless it never runs. Returns whether anything changed.
pub fn unroll_fully(rw: &mut Rewriter, op: Op) -> Refusable<bool> {
    let Some(trips) = Counted::expect(rw, "unroll", op)?.trip_count(rw) else {
        let fix = "peel the loop first, or unroll it by a factor";
        return refuse(rw, "fully unroll", op, "its number of iterations is not a constant", fix);
    };
    if trips < 1 { Ok(false) } else { unroll(rw, op, trips) }
}

/// Returns whether anything changed.
pub fn unroll(rw: &mut Rewriter, op: Op, factor: i64) -> Refusable<bool> {
    let looped = Counted::expect(rw, "unroll", op)?;
    if factor == 1 || !is_worth_unrolling(rw, looped, factor)? {
        return Ok(factor == 1 && looped.inline_if_single(rw));
    }
    let step = widen_step(rw, looped, factor);
    let mut ops: Vec<_> = rw.ops(rw.body(op)).collect();
    let terminator = ops.pop().expect("the loop's yield");
    let (yielded, mut next) = (rw.operands(terminator).to_vec(), rw.operands(terminator).to_vec());
    for copy in 1..factor {
        let mut mapping = Mapping::of(Loop(op).carried(rw), &next);
        mapping.insert(looped.variable(rw), looped.ahead(rw.before(terminator), step, copy));
        for &original in &ops {
            rw.clone_op(original, &mut mapping);
        }
        next = mapping.get_all(&yielded);
    }
    rw.set_operands(terminator, &next);
    looped.inline_if_single(rw);
    Ok(true)
}
