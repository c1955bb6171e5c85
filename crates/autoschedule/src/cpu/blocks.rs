//! Products that feed each other through large intermediates, as in attention, share outer loops,
//! so that the intermediates never leave the cache.

use super::budgets::{intermediate_bytes, resident_bytes};
use super::group::Group;
use super::nest::Nest;
use super::products::widens_b;
use super::survey::{Form, Place, Survey};
use crate::node::Node;
use crate::scope::{Id, Scope, User};
use crate::step::Cut;
use tilewright_transforms::refusal::Refusable;

/// A block has a multiple of this many rows, which the usual tiles of registers divide.
const ROW_QUANTUM: i64 = 24;

pub struct Blocks {
    pub group: Group,
    products: Vec<Id>,
    cut: Cut,
    /// The innermost of the root's loops that is cut.
    rows: usize,
    /// Whether each block of rows reads some input again, such as weights.
    rereads: bool,
}

/// An input of a product that lies across the product's columns.
struct Crossing {
    user: User,
    columns: usize,
}

impl Survey<'_> {
    /// The plan for `root` and its producers, if they gain by blocks.
    pub(super) fn blocks(&self, root: Id) -> Option<Blocks> {
        let node = &self.scope[root];
        let lane = node.output().contiguous?;
        let group = Group::grow(self.ir, self.scope, root, |candidate| {
            let producer = &self.scope[candidate.id];
            // A small op on the way, such as one on each row's sum, must not cut the chain.
            let rides_along = candidate.shared == candidate.group.shared
                && self.form(candidate.id) != Form::Product;
            let shared = node.loops().filter(|&dim| candidate.shared[dim] && dim != lane);
            shared.map(|dim| node.sure_extent(dim)).fold(1, i64::saturating_mul)
                >= self.least_tasks()
                && (largest_bytes(producer) > self.machine.l2 || rides_along)
        });
        let products: Vec<_> =
            group.workers().filter(|&id| self.form(id) == Form::Product).collect();
        if products.len() < 2 {
            return None;
        }

        // A loop that every input follows, such as that over heads, is cut first: nothing is read twice.
        let mut order = node.loop_order();
        order
            .sort_by_key(|&dim| !products.iter().all(|&id| self.moves_all_inputs(&group, id, dim)));
        let (mut sizes, mut rows) = (vec![0; order.len()], None);
        for &dim in order.iter().filter(|&&dim| group.shared[dim] && dim != lane) {
            if self.footprint(&group, &sizes) <= intermediate_bytes(self.machine) {
                break;
            }
            (sizes[dim], rows) = (1, Some(dim));
        }
        let rows = rows?;

        let reread =
            products.iter().filter_map(|&id| self.reread_bytes(&group, id, &sizes, rows)).max();
        let widens = products.iter().any(|&id| widens_b(self.ir, &self.scope[id]));
        if reread > Some(if widens { 0 } else { resident_bytes(self.machine) }) {
            return None;
        }
        if reread.is_some() {
            let fitting = intermediate_bytes(self.machine) / self.footprint(&group, &sizes);
            sizes[rows] = (fitting / ROW_QUANTUM).max(2) * ROW_QUANTUM;
        }
        if node.loops().all(|dim| sizes[dim] == 0 || sizes[dim] >= node.extent(dim)) {
            return None;
        }
        let cut = Cut::sequential(&sizes, &order).threaded_if(self.deserves_threads(&group));
        Some(Blocks { group, products, cut, rows, rereads: reread.is_some() })
    }

    /// Two for each thread, so that one that is held up does not hold up all.
    fn least_tasks(&self) -> i64 {
        if self.place.is_threaded { 2 } else { 2 * self.machine.threads as i64 }
    }

    fn moves_all_inputs(&self, group: &Group, id: Id, dim: usize) -> bool {
        let inputs = self.scope[id].inputs();
        group.loop_of(id, dim).is_some_and(|own| inputs.iter().all(|input| input.map.uses_dim(own)))
    }

    /// The bytes of the largest result within a block.
    fn footprint(&self, group: &Group, sizes: &[i64]) -> i64 {
        let result_bytes = |id: Id| {
            let (node, extents) = (&self.scope[id], group.extents_within(self.scope, id, sizes));
            node.output().volume(&extents).saturating_mul(node.element_bytes)
        };
        group.workers().map(result_bytes).max().unwrap_or(1)
    }

    /// The bytes of the largest input of a product that each block along `rows` reads again.
    fn reread_bytes(&self, group: &Group, id: Id, sizes: &[i64], rows: usize) -> Option<i64> {
        let (node, own) = (&self.scope[id], group.loop_of(id, rows)?);
        let extents = group.extents_within(self.scope, id, sizes);
        let fixed = node.inputs().iter().filter(|input| !input.map.uses_dim(own));
        fixed.map(|input| input.volume(&extents).saturating_mul(node.element_bytes)).max()
    }

    /// The input of a product that the group's loop `rows` does not move, if it lies across the
    /// product's columns and comes from outside the group.
    fn reread_across(&self, group: &Group, id: Id, rows: usize) -> Option<Crossing> {
        let (node, rows) = (&self.scope[id], group.loop_of(id, rows)?);
        let columns = node.output().contiguous?;
        let is_crossing = |&user: &User| {
            let input = &node.operands[user.operand];
            let producer = self.scope.producer(self.ir, user);
            !input.map.uses_dim(rows)
                && input.map.uses_dim(columns)
                && input.contiguous != Some(columns)
                && input.map.is_projected_permutation()
                && !group.ids().any(|member| Some(member) == producer)
        };
        let user = (0..node.input_count).map(|operand| User { id, operand }).find(is_crossing)?;
        Some(Crossing { user, columns })
    }
}

fn largest_bytes(node: &Node) -> i64 {
    let largest = node.operands.iter().map(|operand| operand.volume(&node.typical_extents())).max();
    largest.unwrap_or(1).saturating_mul(node.element_bytes)
}

impl Nest<'_, '_, '_> {
    pub fn blocks(&mut self, scope: &mut Scope, plan: Blocks, place: Place) -> Refusable {
        let Blocks { group, products, mut cut, rows, rereads } = plan;
        let root = scope[group.root()].clone();
        if rereads {
            let counts = [1, 2, 3, 4, 6, 8, 12].map(|count| count * ROW_QUANTUM);
            let counts = counts.into_iter().filter(|&count| count < root.extent(rows));
            cut.sizes[rows] = self.kernel.pick(root.op.0, "shared_rows", cut.sizes[rows], counts);
        }

        // An input that is turned for one block serves all that read it again. So it is turned
        // within the loops over batches, if there are any, and otherwise here.
        let survey = self.survey(scope, place);
        let crossings: Vec<_> =
            products.iter().filter_map(|&id| survey.reread_across(&group, id, rows)).collect();
        let batches = root.volume(|dim| dim != rows && cut.sizes[dim] > 0);
        let least_batches = if cut.is_threaded { survey.least_tasks() } else { 2 };
        if !crossings.is_empty() && batches >= least_batches {
            cut.sizes[rows] = 0;
        } else {
            for Crossing { user, columns } in crossings {
                self.pack(scope, user.id, user.operand, columns, place)?;
            }
        }

        self.kernel.note(
            root.op.0,
            "{} and its producers share blocks, so what passes between them stays in the cache.",
        );
        let inside = place.inside(cut.is_threaded);
        let blocks = self.tile(scope, &group, cut)?;
        self.schedule_body(blocks, inside)
    }
}
