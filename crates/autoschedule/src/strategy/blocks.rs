//! Products that feed each other through large intermediates, as in attention, share outer loops,
//! so that the intermediates never leave the cache.

use super::{Form, Place, Planner};
use crate::graph::{Id, estimate, volume};
use crate::group::{Group, Scope};
use tilewright_ir::DYNAMIC;

/// A block has a multiple of this many rows, which the usual tiles of registers divide.
const ROW_QUANTUM: i64 = 24;

impl Planner<'_> {
    /// Schedules `root` and its group, if they gain by blocks.
    pub(super) fn in_blocks(&mut self, scope: &mut Scope, root: Id, place: Place) -> Option<()> {
        let bytes = |id: Id, extents: &[i64]| {
            let node = &self.graph.nodes[id];
            let largest = node.operands.iter().map(|operand| operand.volume(extents)).max();
            largest.unwrap_or(1).saturating_mul(node.element_bytes)
        };
        let (whole, lane) = (scope[&root].clone(), self.graph.nodes[root].output().contiguous?);
        let least_tasks = if place.is_threaded { 2 } else { 2 * self.machine.threads as i64 };
        let group = Group::grow(&self.graph, scope, root, |candidate| {
            let tasks = volume(&whole.extents, |dim| candidate.shared[dim] && dim != lane);
            let extents = &scope[&candidate.id].extents;
            tasks >= least_tasks
                && !extents.contains(&DYNAMIC)
                && bytes(candidate.id, extents) > self.machine.l2
        });
        let workers: Vec<_> = group.workers(&self.graph).collect();
        let products: Vec<_> =
            workers.iter().copied().filter(|&id| self.form(scope, id) == Form::Product).collect();
        if products.len() < 2 {
            return None;
        }

        // A loop that every input follows, such as that over heads, is cut first: nothing is read twice.
        let is_batch = |dim: usize| {
            products.iter().all(|&id| {
                let own = group.member(id).and_then(|member| member.loops[dim]);
                own.is_some_and(|own| {
                    self.graph.nodes[id].inputs().iter().all(|input| input.map.uses_dim(own))
                })
            })
        };
        let mut order = self.graph.nodes[root].loop_order();
        order.sort_by_key(|&dim| !is_batch(dim));
        let extents_of = |id: Id, sizes: &[i64]| {
            group
                .member(id)
                .map(|member| member.extents_within(&scope[&id].extents, sizes))
                .unwrap_or_default()
        };
        let footprint = |sizes: &[i64]| {
            let result = |&id: &Id| {
                let node = &self.graph.nodes[id];
                node.output().volume(&extents_of(id, sizes)).saturating_mul(node.element_bytes)
            };
            workers.iter().map(result).max().unwrap_or(1)
        };
        let (mut sizes, mut last_cut, budget) = (vec![0; order.len()], None, self.machine.l2 / 4);
        for dim in order.iter().copied().filter(|&dim| group.shared[dim] && dim != lane) {
            if footprint(&sizes) <= budget {
                break;
            }
            sizes[dim] = 1;
            last_cut = Some((dim, budget / footprint(&sizes)));
        }
        let (dim, fitting) = last_cut?;
        // What every block reads again, such as weights, must stay in the cache too.
        let rereads = |&id: &Id| {
            let own = group.member(id).and_then(|member| member.loops[dim]);
            let node = &self.graph.nodes[id];
            let fixed = node
                .inputs()
                .iter()
                .filter(|input| own.is_some_and(|own| !input.map.uses_dim(own)));
            fixed.map(|input| input.volume(&extents_of(id, &sizes)) * node.element_bytes).max()
        };
        let reread = products.iter().filter_map(rereads).max();
        if reread > Some(self.machine.l2 / 2) {
            return None;
        }
        if reread.is_some() {
            let rows = (fitting / ROW_QUANTUM).max(2) * ROW_QUANTUM;
            sizes[dim] = self.pick(
                &whole,
                "shared_rows",
                rows,
                [1, 2, 3, 4, 6, 8, 12].map(|n| n * ROW_QUANTUM),
            );
        }
        if (0..sizes.len()).all(|dim| sizes[dim] == 0 || sizes[dim] >= estimate(whole.extents[dim]))
        {
            return None;
        }
        let threaded = self.deserves_threads(scope, &group, place);
        // An input that is turned for one block serves all that read it again.
        let turned: Vec<_> =
            products.iter().filter_map(|&id| self.reread_across(&group, id, dim)).collect();
        let batches = volume(&whole.extents, |other| other != dim && sizes[other] > 0);
        if !turned.is_empty() && batches >= if threaded { least_tasks } else { 2 } {
            sizes[dim] = 0;
        } else {
            for (id, operand, columns) in turned {
                self.pack(scope, id, operand, columns, place);
            }
        }
        self.script.heading(&format!(
            "{} and its producers share blocks, so what passes between them stays in the cache.",
            whole.handle
        ));
        let blocks = self.tile(scope, &group, &sizes, &order, threaded);
        self.schedule_body(blocks, Place { is_threaded: threaded || place.is_threaded, ..place });
        Some(())
    }

    /// The input of a product that the group's loop `rows` does not move, if it lies across the
    /// product's columns. Gives the product, the input's position and the loop of the columns.
    fn reread_across(&self, group: &Group, id: Id, rows: usize) -> Option<(Id, usize, usize)> {
        let (node, rows) = (&self.graph.nodes[id], group.member(id)?.loops[rows]?);
        let columns = node.output().contiguous?;
        let position = node.inputs().iter().position(|input| {
            !input.map.uses_dim(rows)
                && input.map.uses_dim(columns)
                && input.contiguous != Some(columns)
                && input.map.is_projected_permutation()
                && input.producer.is_none_or(|producer| group.member(producer).is_none())
        })?;
        Some((id, position, columns))
    }
}
