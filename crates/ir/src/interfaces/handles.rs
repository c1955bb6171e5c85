//! Which handles a step of a schedule consumes.

use super::resolve_symbol;
use crate::dialects::transform::{self, structured};
use crate::{Ir, Op, Trait, Value};

/// Whether `step` consumes its operand at `position`, which invalidates all handles to the same payload.
pub fn consumes(ir: &Ir, step: Op, position: usize) -> bool {
    let by_body = || {
        let body = ir.entry_block(ir.regions(step)[0]);
        body.and_then(|body| ir.arguments(body).get(position))
            .is_some_and(|&bound| is_consumed(ir, bound))
    };
    let is_listed = |names: &[&str]| {
        let mut groups = ir.kind(step).0.operands.iter().enumerate();
        groups.any(|(at, field)| {
            names.contains(&field.name) && ir.operand_group_range(step, at).contains(&position)
        })
    };
    match_op!(ir, step, {
        transform::Sequence(_) => by_body(),
        transform::Foreach(_) => by_body(),
        transform::Include(_) => {
            let callee = ir.attr(step, "target").and_then(|target| resolve_symbol(ir, step, target));
            let marks = callee.and_then(|callee| ir.attr(callee, "arg_attrs")?.as_array()?.get(position));
            marks.is_some_and(|marks| marks.get("transform.consumed").is_some())
        },
        structured::BufferizeToAllocation(step) => !step.bufferize_destination_only(ir),
        _ => ir.kind(step).traits.iter().any(|fact| matches!(fact, Trait::Consumes(names) if is_listed(names))),
    })
}

/// Whether some step consumes `handle`.
pub fn is_consumed(ir: &Ir, handle: Value) -> bool {
    ir.uses(handle).any(|used| consumes(ir, used.op, used.operand))
}
