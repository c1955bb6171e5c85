//! Reductions along memory, with the ops before and after them: softmax and normalisations read
//! each row once, and finish it while it is in the first-level cache.

use super::{Form, Place, Planner};
use crate::graph::{Id, Operand, volume};
use crate::group::{Group, Scope, Tile};
use tilewright_ir::{AffineExpr, DYNAMIC};

/// Of a row whose length is not known, this many vectors are summed before their lanes are.
const VECTORS_PER_SUM: i64 = 16;
/// The most lanes that a vector type may have.
const MAX_ROW: i64 = 1 << 30;

impl Planner<'_> {
    /// Schedules `root` and its group, if that holds a reduction along memory.
    pub(super) fn in_rows(&mut self, scope: &mut Scope, root: Id, place: Place) -> Option<()> {
        let (order, form) = (self.graph.nodes[root].loop_order(), self.form(scope, root));
        if place.is_row || form == Form::Product {
            return (form == Form::AlongRows).then(|| self.sum_one_row(scope, root));
        }
        let group = Group::grow(&self.graph, scope, root, |candidate| {
            // The loops that stay shared are the outer ones.
            let mut before = order
                .iter()
                .filter(|&&dim| candidate.group.shared[dim])
                .map(|&dim| candidate.shared[dim]);
            let keeps_outermost = before.next().unwrap_or(true);
            self.form(scope, candidate.id) != Form::Product
                && keeps_outermost
                && before.is_sorted_by(|a, b| a >= b)
        });
        let sum = group.workers(&self.graph).find(|&id| self.form(scope, id) == Form::AlongRows)?;
        self.script.heading(&format!(
            "{} sums along rows: each row is finished before the next.",
            scope[&sum].handle
        ));
        self.lay_inputs_along_rows(scope, sum, place);

        let mut sizes: Vec<_> = group.shared.iter().map(|&shared| i64::from(shared)).collect();
        let (tile, lanes) = (scope[&root].clone(), self.lanes(&group));
        let largest = self.largest_input(sum, &scope[&sum].extents).map(|input| input.map);
        let own = |dim: usize| group.member(sum).and_then(|member| member.loops[dim]);
        // Loops that only reuse the large input stay inside, where it is still in the cache.
        let reuses = |dim| own(dim).zip(largest).is_some_and(|(own, map)| !map.uses_dim(own));
        (0..sizes.len())
            .filter(|&dim| reuses(dim) && tile.extents[dim] != DYNAMIC)
            .for_each(|dim| sizes[dim] = 0);
        if let Some(&innermost) = order.iter().rfind(|&&dim| sizes[dim] > 0) {
            let length = volume(&scope[&sum].extents, |dim| self.graph.nodes[sum].reduces[dim]);
            // Rows that go together share the loads of an input that they have in common.
            let has_in_common =
                |input: &Operand| own(innermost).is_some_and(|own| !input.map.uses_dim(own));
            let together =
                length <= 2 * lanes || self.graph.nodes[sum].inputs().iter().any(has_in_common);
            sizes[innermost] = self.pick(&tile, "rows", if together { 4 } else { 1 }, [1, 2, 4, 8]);
        }
        let threaded = self.deserves_threads(scope, &group, place);
        let rows = self.tile(scope, &group, &sizes, &order, threaded);
        let is_one_vector = |(&id, row): (&Id, &Tile)| {
            let varying = |index: &AffineExpr| {
                (0..row.extents.len())
                    .filter(|&dim| row.extents[dim] != 1 && index.uses_dim(dim))
                    .count()
            };
            let mut indices =
                self.graph.nodes[id].inputs().iter().flat_map(|input| input.map.results());
            !row.extents.contains(&DYNAMIC)
                && volume(&row.extents, |_| true) <= MAX_ROW
                && indices.all(|index| varying(index) <= 1)
        };
        if rows.iter().all(is_one_vector) {
            self.vectorize(&rows);
        } else {
            self.schedule_body(
                rows,
                Place { is_threaded: threaded || place.is_threaded, is_row: true },
            );
        }
        Some(())
    }

    /// Transposes the small inputs that the sum would otherwise walk across.
    fn lay_inputs_along_rows(&mut self, scope: &mut Scope, sum: Id, place: Place) -> Option<()> {
        let extents = scope[&sum].extents.clone();
        let along = self.largest_input(sum, &extents)?.contiguous?;
        for operand in 0..self.graph.nodes[sum].input_count {
            let input = &self.graph.nodes[sum].operands[operand];
            let is_reused = volume(&extents, |dim| !input.map.uses_dim(dim)) >= super::LEAST_REUSE;
            let is_produced_here =
                input.producer.is_some_and(|producer| scope.contains_key(&producer));
            if is_reused
                && !is_produced_here
                && input.map.uses_dim(along)
                && input.contiguous != Some(along)
            {
                self.pack(scope, sum, operand, along, place);
            }
        }
        Some(())
    }

    fn sum_one_row(&mut self, scope: &mut Scope, sum: Id) {
        let (group, extents) = (Group::alone(&self.graph, scope, sum), scope[&sum].extents.clone());
        let along = self.largest_input(sum, &extents).and_then(|input| input.contiguous);
        let step = VECTORS_PER_SUM * self.lanes(&group);
        let sizes: Vec<_> =
            (0..extents.len()).map(|dim| if Some(dim) == along { step } else { 1 }).collect();
        let tiles = self.tile(scope, &group, &sizes, &self.graph.nodes[sum].loop_order(), false);
        self.vectorize(&tiles);
    }
}
