//! Refuses a rewrite that would visit the iterations of an op in an order that changes its result.

use crate::refusal::{Refusable, refuse};
use tilewright_analysis::dependence::{accumulating_loops, body_has_effects, is_order_free};
use tilewright_analysis::memory::{self, Clash};
use tilewright_ir::Ir;
use tilewright_ir::interfaces::Structured;

/// Checks that the accumulating loops of `op` may be visited in another order.
pub fn check_reordering(ir: &Ir, verb: &str, op: Structured, fix: &str) -> Refusable {
    if body_has_effects(ir, op) {
        return refuse(
            ir,
            verb,
            op.0,
            "that reorders its iterations, and its body may have effects",
            fix,
        );
    }
    match (0..op.inits(ir).len()).find(|&init| !is_order_free(ir, op, init)) {
        Some(init) => {
            let loops = accumulating_loops(ir, op);
            let reason = format!(
                "that reorders the updates that loops {loops:?} make to output #{init}, and the \
                 body is not a sum, product, minimum, maximum or bitwise reduction"
            );
            refuse(ir, verb, op.0, reason, fix)
        }
        None => Ok(()),
    }
}

/// Checks that no iteration reads an element of a buffer that another iteration writes.
pub fn check_in_place(ir: &Ir, verb: &str, op: Structured) -> Refusable {
    let Some(&Clash { other, output }) = memory::clashes(ir, op).first() else { return Ok(()) };
    let [a, b] = [other, output].map(|at| memory::root(ir, ir.operand(op.0, at)));
    if a != b {
        let reason = format!(
            "operand #{other} may share memory with operand #{output}, which it writes, so the \
             order of its iterations may matter"
        );
        let fix = "if they never do, pass them through `memref.distinct_objects`";
        return refuse(ir, verb, op.0, reason, fix);
    }
    let reason = format!(
        "it reads operand #{other} from the buffer that it writes as operand #{output}, at other \
         positions, so the order of its iterations matters"
    );
    refuse(ir, verb, op.0, reason, "write the result to a buffer of its own")
}
