//! Elementwise chains, broadcasts, copies and transposes: a few vectors at a time, in one pass.

use super::{Place, Planner};
use crate::graph::estimate;
use crate::group::{Group, Scope};
use tilewright_ir::DYNAMIC;
use tilewright_lower::CACHE_LINE_BYTES;

/// About how many elements a thread takes at a time.
const TASK_ELEMENTS: i64 = 8192;

impl Planner<'_> {
    pub(super) fn pointwise(&mut self, scope: &mut Scope, group: &Group, place: Place) {
        let (root, lanes) = (scope[&group.root()].clone(), self.lanes(group));
        let node = &self.graph.nodes[group.root()];
        let (order, line) =
            (node.loop_order(), (CACHE_LINE_BYTES / node.element_bytes).min(2 * lanes).max(lanes));
        let lane = order.iter().copied().rfind(|&dim| group.shared[dim]);
        let (mut vector, mut block) = (vec![1; order.len()], vec![1; order.len()]);
        let crossing = lane.and_then(|lane| Some((self.crossing_loop(group, lane)?, lane)));
        if let Some((across, lane)) = crossing {
            // Whole cache lines are read and written. The reads run along a few rows, which
            // prefetchers follow.
            self.script.heading(&format!(
                "{} transposes: a strip of squares at a time, each turned in registers.",
                root.handle
            ));
            vector[across] = self.pick(&root, "square_rows", line, [lanes, 2 * lanes]);
            vector[lane] = self.pick(&root, "square_columns", line, [lanes, 2 * lanes, 4 * lanes]);
            block[across] =
                self.pick(&root, "block_rows", 1024, [16, 64, 256, 4096]).max(vector[across]);
            block[lane] = self
                .pick(&root, "block_columns", vector[lane], [32, 64, 256, 1024])
                .max(vector[lane]);
        } else if let Some(lane) = lane {
            self.script
                .heading(&format!("{} is elementwise: a few vectors at a time.", root.handle));
            let cost: i64 = group.workers(&self.graph).map(|id| self.graph.nodes[id].cost).sum();
            let step = lanes * self.pick(&root, "vectors", 4, [1, 2, 4, 8]);
            let is_short = root.extents[lane] != DYNAMIC
                && root.extents[lane] <= (16 * lanes / cost).max(step);
            vector[lane] = if is_short { root.extents[lane] } else { step };
            let mut room = TASK_ELEMENTS;
            for &dim in order.iter().rev() {
                block[dim] = (room / vector[dim]).max(1) * vector[dim];
                room /= estimate(root.extents[dim]);
            }
        }
        let threaded = self.deserves_threads(scope, group, place);
        if !threaded && crossing.is_none() {
            block.fill(0);
        }
        let tiles = self.within(scope, group, &block, &order, threaded, |planner, blocks| {
            planner.tile(blocks, group, &vector, &order, false)
        });
        self.vectorize(&tiles);
    }

    /// The root's loop along which an input lies in memory, where that is not `lane`.
    fn crossing_loop(&self, group: &Group, lane: usize) -> Option<usize> {
        group.members.iter().find_map(|member| {
            let own = member.loops[lane]?;
            let inputs =
                self.graph.nodes[member.id].inputs().iter().filter(|input| input.map.uses_dim(own));
            let mut walks = inputs.filter_map(|input| input.contiguous).filter(|&dim| dim != own);
            walks.find_map(|dim| {
                member
                    .loops
                    .iter()
                    .position(|&looped| looped == Some(dim))
                    .filter(|&dim| group.shared[dim])
            })
        })
    }
}
