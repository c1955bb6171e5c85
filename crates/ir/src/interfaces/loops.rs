//! Loops, whatever their dialect.

use super::fold_mixed;
use crate::dialects::{affine, scf};
use crate::{Block, Ir, Mixed, Op, Value};

/// An `scf.for`, `scf.forall`, `scf.parallel`, `scf.while`, `affine.for` or `affine.parallel`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Loop(pub Op);

impl Loop {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let kinds = [
            scf::For::KIND,
            scf::Forall::KIND,
            scf::Parallel::KIND,
            scf::While::KIND,
            affine::For::KIND,
            affine::Parallel::KIND,
        ];
        kinds.contains(&ir.kind(op)).then_some(Self(op))
    }

    /// The loop that has `value` as an induction variable, and its number there.
    pub fn of_induction_variable(ir: &Ir, value: Value) -> Option<(Self, usize)> {
        let crate::ValueDef::Argument(block, at) = ir.def(value) else { return None };
        let found = Self::of(ir, ir.block_owner(block)?)?;
        ((at as usize) < found.induction_variables(ir).len()).then_some((found, at as usize))
    }

    pub fn body(self, ir: &Ir) -> Block {
        ir.body(self.0)
    }

    /// The first values of what the loop carries or shares between iterations.
    pub fn inits(self, ir: &Ir) -> &[Value] {
        match_op!(ir, self.0, {
            scf::For(op) => op.init_args(ir),
            scf::Forall(op) => op.outputs(ir),
            scf::While(op) => op.inits(ir),
            affine::For(op) => op.inits(ir),
            _ => &[],
        })
    }

    pub fn induction_variables(self, ir: &Ir) -> &[Value] {
        let arguments = ir.arguments(self.body(ir));
        &arguments[..arguments.len() - self.inits(ir).len()]
    }

    /// The block arguments that stand for [`Loop::inits`].
    pub fn carried(self, ir: &Ir) -> &[Value] {
        &ir.arguments(self.body(ir))[self.induction_variables(ir).len()..]
    }

    /// `[lower, upper, step]` for each induction variable, with constants folded. `None` where a
    /// bound is a map that is neither a constant nor one operand.
    pub fn ranges(self, ir: &Ir) -> Option<Vec<[Mixed; 3]>> {
        let values =
            |values: &[Value]| values.iter().map(|&value| Mixed::Value(value)).collect::<Vec<_>>();
        let bound = |map: crate::AffineMap, operands: &[Value]| match (map.results(), operands) {
            ([only], _) if only.as_const().is_some() => Some(vec![Mixed::Const(only.as_const()?)]),
            ([only], [_]) if !matches!(only.kind(), crate::affine::ExprKind::Binary(..)) => {
                Some(values(operands))
            }
            _ => None,
        };
        let [lower, upper, step] = match_op!(ir, self.0, {
            scf::For(op) => [op.lower_bound(ir), op.upper_bound(ir), op.step(ir)].map(|value| values(&[value])),
            scf::Parallel(op) => [op.lower_bound(ir), op.upper_bound(ir), op.step(ir)].map(values),
            scf::Forall(op) => [
                Mixed::join(op.static_lower_bound(ir), op.dynamic_lower_bound(ir)),
                Mixed::join(op.static_upper_bound(ir), op.dynamic_upper_bound(ir)),
                Mixed::join(op.static_step(ir), op.dynamic_step(ir)),
            ],
            affine::For(op) => [
                bound(op.lower_bound_map(ir), op.lower_bound_operands(ir))?,
                bound(op.upper_bound_map(ir), op.upper_bound_operands(ir))?,
                vec![Mixed::Const(op.step(ir))],
            ],
            _ => return None,
        });
        Some(
            (0..lower.len())
                .map(|at| [lower[at], upper[at], step[at]].map(|entry| fold_mixed(ir, entry)))
                .collect(),
        )
    }
}

/// The number of iterations of a signed range, where it is evident.
pub fn trip_count([lower, upper, step]: [Mixed; 3]) -> Option<i64> {
    if lower == upper {
        return Some(0);
    }
    let (length, step) = (upper.as_const()?.checked_sub(lower.as_const()?)?, step.as_const());
    if length <= 0 {
        return Some(0);
    }
    step.filter(|&step| step > 0).map(|step| (length - 1) / step + 1)
}
