//! A branch passes what its target takes.

use super::{CondBr, Switch};
use crate::verify::Verdict;
use crate::verify::checks::same_types;
use crate::{Block, Ir, Op, Value};

fn passes(ir: &Ir, passed: &[Value], target: Block) -> Verdict {
    same_types(ir, "the arguments of a successor", passed, &ir.types(ir.arguments(target)))
}

pub(super) fn br(ir: &Ir, op: Op) -> Verdict {
    passes(ir, ir.operands(op), ir.successors(op)[0])
}

pub(super) fn cond_br(ir: &Ir, op: Op) -> Verdict {
    let weights = CondBr(op).branch_weights(ir).unwrap_or_default();
    ensure!(
        weights.is_empty() || weights.len() == 2,
        "expects number of branch weights to match number of successors: {} vs 2",
        weights.len()
    );
    ensure!(
        weights.is_empty() || weights.iter().any(|&weight| weight != 0),
        "branch weights cannot all be zero"
    );
    (0..2).try_for_each(|way| passes(ir, ir.operand_group(op, way + 1), ir.successors(op)[way]))
}

pub(super) fn switch(ir: &Ir, op: Op) -> Verdict {
    let this = Switch(op);
    let (values, targets) =
        (this.case_values(ir).unwrap_or_default().len(), this.case_destinations(ir).len());
    ensure!(
        values == targets,
        "number of case values ({values}) should match number of case destinations ({targets})"
    );
    let (flag, element) = (
        ir.ty(this.flag(ir)),
        ir.attr(op, "case_values").and_then(|values| values.ty()).map(|ty| ty.element()),
    );
    ensure!(
        element.is_none_or(|element| element == flag),
        "'flag' type ({flag}) should match case value type"
    );
    let lengths = this.case_operand_segments(ir);
    let adds_up = lengths.len() == targets
        && lengths.iter().all(|&length| length >= 0)
        && lengths.iter().sum::<i64>() == this.case_operands(ir).len() as i64;
    ensure!(adds_up, "has 'case_operand_segments' that do not match its cases and operands");
    passes(ir, this.default_operands(ir), this.default_destination(ir))?;
    this.cases(ir).into_iter().try_for_each(|(_, target, passed)| passes(ir, passed, target))
}
