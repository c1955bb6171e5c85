//! Reductions along memory, with the ops before and after them: softmax and normalisations read
//! each row once, and finish it while it is in the first-level cache.

use super::budgets::LEAST_REUSE;
use super::group::Group;
use super::nest::Nest;
use super::survey::{Form, Place, Plan, Survey};
use crate::node::{Node, Operand};
use crate::scope::{Id, Scope, User};
use crate::step::Cut;
use tilewright_ir::{AffineExpr, DYNAMIC};
use tilewright_transforms::refusal::Refusable;

/// Of a row whose length is not known, this many vectors have totals of their own.
const VECTORS_PER_SUM: i64 = 4;
/// The longest rows, in vectors, of each version for short ones.
const SHORT_ROW_VECTORS: [i64; 3] = [1, 4, 8];
/// The most lanes that a vector type may have.
const MAX_ROW: i64 = 1 << 30;
/// How many rows go together where they are short, or have an input in common.
const ROWS_TOGETHER: i64 = 4;

impl Survey<'_> {
    /// The plan for `root` and its producers, if a reduction along memory is among them.
    pub(super) fn rows(&self, root: Id) -> Option<Plan> {
        match self.form(root) {
            Form::AlongRows if self.place.is_row => {
                return Some(Plan::OneRow(self.terms_of(root)));
            }
            Form::Pointwise if self.place.is_row => return None,
            Form::Product => return None,
            _ => {}
        }
        let order = self.scope[root].loop_order();
        let group = Group::grow(self.ir, self.scope, root, |candidate| {
            // The loops that stay shared are the outer ones.
            let were_shared = order.iter().filter(|&&dim| candidate.group.shared[dim]);
            let mut stay = were_shared.map(|&dim| candidate.shared[dim]);
            let keeps_outermost = stay.next().unwrap_or(true);
            self.form(candidate.id) != Form::Product
                && keeps_outermost
                && stay.is_sorted_by(|a, b| a >= b)
        });
        let sum = self.first_of(&group, Form::AlongRows)?;
        Some(Plan::Rows { group, sum })
    }

    /// A sum, with the elementwise ops that make its terms and nothing else.
    fn terms_of(&self, sum: Id) -> Group {
        let node = &self.scope[sum];
        let mut group = Group::grow(self.ir, self.scope, sum, |candidate| {
            self.form(candidate.id) == Form::Pointwise
                && node.loops().all(|dim| node.extents[dim] == 1 || candidate.loops[dim].is_some())
        });
        let starts = (node.input_count..node.operands.len())
            .filter_map(|operand| self.scope.producer(self.ir, User { id: sum, operand }));
        let starts: Vec<_> = starts.collect();
        group.members.retain(|member| !starts.contains(&member.id));
        group
    }
}

impl Nest<'_, '_, '_> {
    /// Where the length of a row is open, short rows get versions in which a row is a few registers.
    pub fn rows(&mut self, scope: &mut Scope, group: &Group, sum: Id, place: Place) -> Refusable {
        let node = &scope[sum];
        let summed: Vec<_> =
            node.loops().filter(|&dim| node.reduces[dim] && node.extents[dim] != 1).collect();
        let can_version = self.can_specialize(scope, group);
        let dim = match summed[..] {
            [dim]
                if node.extents[dim] == DYNAMIC && can_version && group.shared.contains(&true) =>
            {
                dim
            }
            _ => return self.row_by_row(scope, group, sum, place),
        };
        let (lanes, mut rest) = (self.survey(scope, place).lanes(group), None::<Scope>);
        let (least, bounds) =
            (node.least_extent(self.kernel, dim), SHORT_ROW_VECTORS.map(|vectors| vectors * lanes));
        if bounds.iter().all(|&bound| bound < least) {
            return self.row_by_row(scope, group, sum, place);
        }
        for bound in bounds {
            let current = rest.as_mut().unwrap_or(scope);
            self.kernel.note(current.op(sum), &format!("A version for rows of up to {bound}."));
            let [mut short, long] = self.specialize(current, group, sum, dim, bound)?;
            self.row_by_row(&mut short, group, sum, place)?;
            self.vectorize(&short)?;
            rest = Some(long);
        }
        let mut long = rest.unwrap_or_default();
        self.row_by_row(&mut long, group, sum, place)?;
        self.vectorize(&long)
    }

    fn row_by_row(&mut self, scope: &mut Scope, group: &Group, sum: Id, place: Place) -> Refusable {
        self.kernel
            .note(scope.op(sum), "{} sums along rows: each row is finished before the next.");
        self.lay_inputs_along_rows(scope, sum, place)?;
        let survey = self.survey(scope, place);
        let (lanes, is_threaded) = (survey.lanes(group), survey.deserves_threads(group));
        let cut = self.cut_into_rows(scope, group, sum, lanes).threaded_if(is_threaded);
        let rows = self.tile(scope, group, cut)?;
        if rows.ids().all(|id| is_one_vector(&rows[id])) {
            return self.vectorize(&rows);
        }
        self.schedule_body(rows, Place { is_row: true, ..place.inside(is_threaded) })
    }

    fn cut_into_rows(&mut self, scope: &Scope, group: &Group, sum: Id, lanes: i64) -> Cut {
        let (root, summing) = (&scope[group.root()], &scope[sum]);
        let spares = |dim: usize, input: &Operand| {
            group.loop_of(sum, dim).is_some_and(|own| !input.map.uses_dim(own))
        };
        // Loops that only reuse the large input stay inside, where it is still in the cache.
        let stays_inside = |dim: usize| {
            root.extents[dim] != DYNAMIC
                && summing.largest_input().is_some_and(|input| spares(dim, input))
        };
        let mut sizes: Vec<_> =
            root.loops().map(|dim| i64::from(group.shared[dim] && !stays_inside(dim))).collect();
        let order = root.loop_order();
        if let Some(&innermost) = order.iter().rfind(|&&dim| sizes[dim] > 0) {
            let shares_loads = summing.inputs().iter().any(|input| spares(innermost, input));
            let is_short = summing.terms() <= SHORT_ROW_VECTORS[2] * lanes;
            let together = if is_short || shares_loads { ROWS_TOGETHER } else { 1 };
            sizes[innermost] = self.kernel.pick(root.op.0, "rows", together, [1, 2, 4, 8]);
        }
        Cut::sequential(&sizes, &order)
    }

    /// Transposes the small inputs that the sum would otherwise walk across.
    fn lay_inputs_along_rows(&mut self, scope: &mut Scope, sum: Id, place: Place) -> Refusable {
        let Some(along) = scope[sum].largest_input().and_then(|input| input.contiguous) else {
            return Ok(());
        };
        for operand in 0..scope[sum].input_count {
            let input = &scope[sum].operands[operand];
            let is_across = input.map.uses_dim(along) && input.contiguous != Some(along);
            let is_made_here = scope.producer(self.kernel, User { id: sum, operand }).is_some();
            if is_across && scope[sum].reuse(input) >= LEAST_REUSE && !is_made_here {
                self.pack(scope, sum, operand, along, place)?;
            }
        }
        Ok(())
    }

    pub fn one_row(&mut self, scope: &mut Scope, group: &Group, place: Place) -> Refusable {
        let sum = &scope[group.root()];
        let along = sum.largest_input().and_then(|input| input.contiguous);
        let step = VECTORS_PER_SUM * self.survey(scope, place).lanes(group);
        let sizes: Vec<_> =
            sum.loops().map(|dim| if Some(dim) == along { step } else { 1 }).collect();
        let cut = Cut::sequential(&sizes, &sum.loop_order());
        let tiles = self.tile(scope, group, cut)?;
        self.vectorize(&tiles)
    }
}

/// Whether the op can be vectorized whole: its extents are bounded, and no window slides within it.
fn is_one_vector(node: &Node) -> bool {
    let varying = |index: &AffineExpr| {
        node.loops().filter(|&dim| node.extents[dim] != 1 && index.uses_dim(dim)).count()
    };
    let mut indices = node.inputs().iter().flat_map(|input| input.map.results());
    node.is_bounded() && node.points() <= MAX_ROW && indices.all(|index| varying(index) <= 1)
}
