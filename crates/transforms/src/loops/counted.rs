//! `scf.for` and `affine.for` as one kind of loop, whose range can be read, cut and changed.

use crate::emit::{self, Range, Terms};
use crate::refusal::{Refusable, refuse};
use tilewright_ir::dialects::{affine, arith, scf};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{Attr, Ir, Mapping, Mixed, Op, Rewriter, Value};

#[derive(Clone, Copy)]
pub struct Counted(pub Op);

impl Counted {
    pub fn expect(ir: &Ir, verb: &str, op: Op) -> Refusable<Self> {
        let is_constant = || {
            Loop(op)
                .ranges(ir)
                .is_some_and(|all| all[0].iter().all(|x| x.as_const().is_some_and(|x| x >= 0)))
        };
        let reason = if let Some(looped) = ir.view::<scf::For>(op) {
            let is_plain = ir.ty(looped.step(ir)).is_index() && !looped.unsigned_cmp(ir);
            (!is_plain && !is_constant())
                .then_some("its bounds are neither signed indices nor constants")
        } else if let Some(looped) = ir.view::<affine::For>(op) {
            let bounds = looped.lower_bound_map(ir).results().len()
                + looped.upper_bound_map(ir).results().len();
            (bounds != 2).then_some("a bound is a minimum or maximum")
        } else {
            Some("it is neither an `scf.for` nor an `affine.for`")
        };
        let stalls = || {
            Loop(op).ranges(ir).is_some_and(|all| all[0][2].as_const().is_some_and(|step| step < 1))
        };
        match reason.or_else(|| stalls().then_some("its step is not positive")) {
            Some(reason) => refuse(
                ir,
                verb,
                op,
                reason,
                "target a loop that `tile_using_for` or `loop.forall_to_for` returns",
            ),
            None => Ok(Self(op)),
        }
    }

    pub fn variable(self, ir: &Ir) -> Value {
        ir.arguments(ir.body(self.0))[0]
    }

    pub fn trip_count(self, ir: &Ir) -> Option<i64> {
        let [lower, upper, step] = Loop(self.0).ranges(ir)?[0];
        trip_count([0.into(), emit::difference(ir, upper, lower)?.into(), step])
    }

    /// The bounds, computed before the loop.
    pub fn range(self, rw: &mut Rewriter) -> Range {
        self.range_before(rw, self.0)
    }

    pub fn range_before(self, rw: &mut Rewriter, place: Op) -> Range {
        let Some(looped) = rw.view::<affine::For>(self.0) else {
            let [lower, upper, step] = [0, 1, 2].map(|at| emit::fold(rw, rw.operand(self.0, at)));
            return Range { lower, upper, step };
        };
        let bounds =
            [looped.lower_bound_map(rw), looped.upper_bound_map(rw)].into_iter().enumerate();
        let mut bounds = bounds.map(|(group, map)| {
            let operands = emit::fold_all(rw, rw.operand_group(self.0, group));
            emit::apply_map(rw.before(place), map, &operands)[0]
        });
        let [lower, upper] = std::array::from_fn(|_| bounds.next().expect("two bounds"));
        Range::new(lower, upper, looped.step(rw))
    }

    /// `index` in the type of the induction variable.
    pub fn typed(self, rw: &mut Rewriter, index: Mixed) -> Value {
        match index {
            Mixed::Const(constant) => {
                emit::constant(rw, Attr::int(constant, rw.ty(self.variable(rw))))
            }
            Mixed::Value(value) => value,
        }
    }

    pub fn set_range(self, rw: &mut Rewriter, range: Range) {
        let Some(looped) = rw.view::<affine::For>(self.0) else {
            for (at, bound) in [range.lower, range.upper, range.step].into_iter().enumerate() {
                if emit::fold(rw, rw.operand(self.0, at)) != bound {
                    let bound = self.typed(rw.before(self.0), bound);
                    rw.set_operand(self.0, at, bound);
                }
            }
            return;
        };
        let [lower, upper] = [range.lower, range.upper].map(|bound| {
            let mut terms = Terms::default();
            let bound = terms.expr(rw, bound);
            terms.to_map(rw, &[bound])
        });
        looped.set_lower_bound_map(rw, lower.0).set_lower_bound_operands(rw, &lower.1);
        looped.set_upper_bound_map(rw, upper.0).set_upper_bound_operands(rw, &upper.1);
        looped.set_step(rw, range.step.as_const().expect("a constant step"));
    }

    /// The induction variable, `steps` steps later.
    pub fn ahead(self, rw: &mut Rewriter, step: Mixed, steps: i64) -> Value {
        let (variable, distance) = (self.variable(rw), emit::mul(rw, step, steps));
        if rw.ty(variable).is_index() {
            let sum = emit::add(rw, variable, distance);
            return emit::value(rw, sum);
        }
        let distance = self.typed(rw, distance);
        emit::arithmetic(rw, arith::AddI::KIND, &[variable, distance])
    }

    /// Ends this loop at `point`, and returns a copy that goes on from there.
    pub fn split_at(self, rw: &mut Rewriter, range: Range, point: Mixed) -> Self {
        let rest = rw.after(self.0).clone_op(self.0, &mut Mapping::new());
        let first_init = rw.operands(rest).len() - rw.results(rest).len();
        for (at, result) in rw.results(self.0).to_vec().into_iter().enumerate() {
            rw.replace_uses(result, rw.result(rest, at));
            rw.set_operand(rest, first_init + at, result);
        }
        Self(rest).set_range(rw, Range { lower: point, ..range });
        self.set_range(rw, Range { upper: point, ..range });
        Self(rest)
    }

    /// Replaces a loop of exactly one iteration with its body.
    pub fn inline_if_single(self, rw: &mut Rewriter) -> bool {
        if self.trip_count(rw) != Some(1) {
            return false;
        }
        let lower = self.range(rw).lower;
        let arguments = [&[self.typed(rw.before(self.0), lower)], Loop(self.0).inits(rw)].concat();
        let results = rw.inline_block(rw.body(self.0), &arguments);
        rw.replace_op(self.0, &results);
        true
    }

    /// Where the last group of `steps` whole steps ends, but not before the loop starts.
    pub fn end_of_groups(
        self,
        rw: &mut Rewriter,
        range: Range,
        iterations: Mixed,
        steps: i64,
    ) -> Mixed {
        let [lower, step, count] = emit::variables();
        let end = emit::apply(
            rw,
            lower + count.floor_div(steps) * step * steps,
            &[range.lower, range.step, iterations],
        );
        let runs_forward = rw.is::<affine::For>(self.0)
            || tilewright_analysis::bounds::proves_le(rw, range.lower, range.upper);
        if runs_forward { end } else { emit::max_of(rw, end, range.lower) }
    }
}
