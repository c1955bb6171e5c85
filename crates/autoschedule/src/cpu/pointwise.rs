//! Elementwise chains, broadcasts, copies and transposes: a few vectors at a time, in one pass.

use super::group::Group;
use super::nest::Nest;
use super::survey::Place;
use crate::node::Node;
use crate::scope::Scope;
use crate::step::Cut;
use tilewright_analysis::dependence::{looks_up, loops_behind};
use tilewright_ir::{DYNAMIC, Ir};
use tilewright_machine::CACHE_LINE_BYTES;
use tilewright_transforms::refusal::Refusable;

/// About how many elements a thread takes at a time.
const TASK_ELEMENTS: i64 = 8192;
/// Enough independent work in one step to hide the latency of each vector's.
const VECTORS_PER_STEP: i64 = 4;
/// A row that takes no more vector instructions than this is done without a loop.
const SHORT_ROW_INSTRUCTIONS: i64 = 16;
/// The length of the strips in which a transposed input is read.
const STRIP_ROWS: i64 = 1024;
/// How many rows or planes are taken together if they look up the same places.
const SHARING_STEPS: i64 = 64;
/// The vector instructions that must be the same for all of them.
const LEAST_SHARED_COST: usize = 4;

/// For each loop of the root, the extent of what one thread takes, and of one step within that.
struct Sizes {
    block: Vec<i64>,
    step: Vec<i64>,
}

impl Sizes {
    fn scalar(root: &Node) -> Self {
        Self { block: vec![1; root.extents.len()], step: vec![1; root.extents.len()] }
    }
}

impl Nest<'_, '_, '_> {
    pub fn pointwise(&mut self, scope: &mut Scope, group: &Group, place: Place) -> Refusable {
        let survey = self.survey(scope, place);
        let (lanes, is_threaded) = (survey.lanes(group), survey.deserves_threads(group));
        let root = &scope[group.root()];
        let order = root.loop_order();
        let lane = order.iter().copied().rfind(|&dim| group.shared[dim]);
        let across = lane.and_then(|lane| crossing_loop(scope, group, lane));
        let mut sizes = match (lane, across) {
            (Some(lane), Some(across)) => self.squares(root, lane, across, lanes),
            (Some(lane), None) => {
                let cost = group.workers().map(|id| scope[id].cost).sum();
                self.runs(root, lane, lanes, cost)
            }
            (None, _) => Sizes::scalar(root),
        };
        if !is_threaded && across.is_none() {
            sizes.block.fill(0);
        }
        let mut inner_order = order.clone();
        if let Some(dim) = lane
            .filter(|_| across.is_none())
            .and_then(|lane| sharing_loop(self.kernel, scope, group, lane))
        {
            self.kernel.note(
                root.op.0,
                &format!("Its indices are worked out once for several steps of d{dim}."),
            );
            let steps =
                self.kernel.pick(root.op.0, "sharing_steps", SHARING_STEPS, [8, 16, 32, 128]);
            sizes.block[dim] = sizes.block[dim].max(steps);
            if !is_threaded {
                order
                    .iter()
                    .take_while(|&&outer| outer != dim)
                    .for_each(|&outer| sizes.block[outer] = 1);
            }
            inner_order.sort_by_key(|&other| other == dim);
        }
        let blocks = Cut::sequential(&sizes.block, &order).threaded_if(is_threaded);
        self.within(scope, group, blocks, |nest, blocks| {
            let tiles = nest.tile(blocks, group, Cut::sequential(&sizes.step, &inner_order))?;
            nest.vectorize(&tiles)
        })
    }

    /// Whole cache lines are read and written. The reads run along a few rows, which prefetchers
    /// follow.
    fn squares(&mut self, root: &Node, lane: usize, across: usize, lanes: i64) -> Sizes {
        let (op, kernel, mut sizes) = (root.op.0, &mut *self.kernel, Sizes::scalar(root));
        kernel.note(op, "{} transposes: a strip of squares at a time, each turned in registers.");
        let line = (CACHE_LINE_BYTES / root.element_bytes).min(2 * lanes).max(lanes);
        let rows = kernel.pick(op, "square_rows", line, [lanes, 2 * lanes]);
        let columns = kernel.pick(op, "square_columns", line, [lanes, 2 * lanes, 4 * lanes]);
        (sizes.step[across], sizes.step[lane]) = (rows, columns);
        sizes.block[across] =
            kernel.pick(op, "block_rows", STRIP_ROWS, [16, 64, 256, 4096]).max(rows);
        sizes.block[lane] =
            kernel.pick(op, "block_columns", columns, [32, 64, 256, 1024]).max(columns);
        sizes
    }

    fn runs(&mut self, root: &Node, lane: usize, lanes: i64, cost: i64) -> Sizes {
        let mut sizes = Sizes::scalar(root);
        self.kernel.note(root.op.0, "{} is elementwise: a few vectors at a time.");
        let step = lanes * self.kernel.pick(root.op.0, "vectors", VECTORS_PER_STEP, [1, 2, 4, 8]);
        let (row, short) = (root.extents[lane], (SHORT_ROW_INSTRUCTIONS * lanes / cost).max(step));
        sizes.step[lane] = if row != DYNAMIC && row <= short { row } else { step };
        let mut room = TASK_ELEMENTS;
        for dim in root.loop_order().into_iter().rev() {
            sizes.block[dim] = (room / sizes.step[dim]).max(1) * sizes.step[dim];
            room /= root.extent(dim);
        }
        sizes
    }
}

/// The root's loop along which an input lies in memory, where that is not `lane`.
fn crossing_loop(scope: &Scope, group: &Group, lane: usize) -> Option<usize> {
    group.ids().filter(|&id| scope.contains(id)).find_map(|id| {
        let own = group.loop_of(id, lane)?;
        let moving = scope[id].inputs().iter().filter(|input| input.map.uses_dim(own));
        let mut walks = moving.filter_map(|input| input.contiguous).filter(|&dim| dim != own);
        walks.find_map(|dim| group.root_loop(id, dim))
    })
}

/// The root's loop along which the most vector work of the members' lookups stays the same.
fn sharing_loop(ir: &Ir, scope: &Scope, group: &Group, lane: usize) -> Option<usize> {
    let root = &scope[group.root()];
    let mut shared = vec![0; root.extents.len()];
    for id in group.ids().filter(|&id| scope.contains(id) && looks_up(ir, scope[id].op)) {
        let Some(own_lane) = group.loop_of(id, lane) else { continue };
        let behind = loops_behind(ir, scope[id].op);
        let results = ir.children(scope[id].op.0).flat_map(|inner| ir.results(inner));
        for loops in results.map(|result| &behind[result]).filter(|loops| loops.contains(&own_lane))
        {
            let stays =
                |&dim: &usize| group.loop_of(id, dim).is_some_and(|own| !loops.contains(&own));
            root.loops().filter(stays).for_each(|dim| shared[dim] += 1);
        }
    }
    let others = root.loop_order().into_iter().filter(|&dim| dim != lane && group.shared[dim]);
    others.max_by_key(|&dim| shared[dim]).filter(|&dim| shared[dim] >= LEAST_SHARED_COST)
}
