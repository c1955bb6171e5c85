//! Sums with one accumulator in each lane: matrix products however they are spelled, convolutions
//! and pooling.
//!
//!     for block of columns:               its part of B stays in L2, packed if that pays
//!       for tile of rows and columns:     the accumulators, in registers
//!         for each term: tile += A[rows] * B[columns]
//!
//! The columns are the loop that walks along the result, and B is the input that follows it.

use super::{Place, Planner};
use crate::graph::{Id, estimate, volume};
use crate::group::{Group, Scope, Tile};
use tilewright_ir::DYNAMIC;

/// A core starts two multiply-adds in a cycle, each of which takes four, and two loads.
const UNITS: i64 = 2;
const LATENCY: i64 = 4;
/// Rows of A may all fall into one set of the first-level cache, which has about this many ways.
const MAX_ROWS: i64 = 8;
/// Packing repays itself once B is read this many times.
const LEAST_PASSES_TO_PACK: i64 = 6;

/// The roles of a sum's loops and inputs.
struct Roles {
    columns: usize,
    rows: Option<usize>,
    /// The longest loop of the sum.
    depth: usize,
    /// The one input that follows the columns, if the rows do not move it.
    b: Option<usize>,
}

/// Sizes for the sum's own loops. Zero leaves a loop whole.
struct Plan {
    block: Vec<i64>,
    depth: i64,
    packs: bool,
    tile: Vec<i64>,
    /// The loops from the outside in, for the tiles.
    order: Vec<usize>,
}

/// The cycles for one term of all tiles of `rows` by `vectors`, edges included.
fn cycles([all_rows, all_vectors]: [i64; 2], [rows, vectors]: [i64; 2]) -> i64 {
    let parts = |all: i64, size: i64| {
        [(size, all / size), (all % size, 1)].into_iter().filter(|part| part.0 > 0)
    };
    // In eighths: loads cost a little even where they are hidden, and those of B, which come from
    // further away, the most.
    let step = |r: i64, v: i64| 8 * (r * v).max(r + v).max(UNITS * LATENCY) / UNITS + r + 3 * v + 2;
    let each = parts(all_rows, rows).flat_map(|(r, m)| {
        parts(all_vectors, vectors).map(move |(v, n)| step(r, v).saturating_mul(m * n))
    });
    each.fold(0, i64::saturating_add)
}

impl Planner<'_> {
    pub(super) fn product(&mut self, scope: &mut Scope, group: &Group, sum: Id, place: Place) {
        let Some(roles) = self.roles(&scope[&sum], sum) else {
            return self.pointwise(scope, group, place);
        };
        self.script.heading(&format!(
            "{} sums into a tile of registers; d{} runs along the lanes.",
            scope[&sum].handle, roles.columns
        ));
        let threaded = self.deserves_threads(scope, group, place);
        let plan = self.plan_product(&scope[&sum].clone(), sum, &roles, threaded);
        self.lay_a_along_depth(scope, sum, &roles, place);

        let loops = group.member(sum).map_or(Vec::new(), |member| member.loops.clone());
        let of_root = |sizes: &[i64]| -> Vec<_> {
            loops
                .iter()
                .zip(&group.shared)
                .map(|(own, &shared)| own.filter(|_| shared).map_or(0, |own| sizes[own]))
                .collect()
        };
        let root_order = |order: &[usize]| {
            let mut dims: Vec<_> = (0..loops.len()).collect();
            dims.sort_by_key(|&dim| order.iter().position(|&own| Some(own) == loops[dim]));
            dims
        };
        let mut outer = self.graph.nodes[sum].loop_order();
        let uses_b = |dim: &usize| {
            roles.b.is_some_and(|b| self.graph.nodes[sum].operands[b].map.uses_dim(*dim))
        };
        outer.sort_by_key(|dim| !uses_b(dim));
        let inner = Place { is_threaded: threaded || place.is_threaded, ..place };
        self.within(scope, group, &of_root(&plan.block), &root_order(&outer), threaded, |planner, blocks| {
            if plan.depth == 0 {
                planner.pack_b(blocks, sum, &roles, &plan, inner);
                let tiles = planner.tile(blocks, group, &of_root(&plan.tile), &root_order(&plan.order), false);
                return planner.sum_terms(tiles, sum, &roles);
            }
            planner.script.comment("The sum is too long for the cache, so it goes in parts, and the rest apart from it.");
            let alone = Group::alone(&planner.graph, blocks, sum);
            let mut sizes = vec![0; plan.tile.len()];
            sizes[roles.depth] = plan.depth;
            let mut parts = planner.tile(blocks, &alone, &sizes, &outer, false);
            planner.pack_b(&mut parts, sum, &roles, &plan, inner);
            let tiles = planner.tile(&mut parts, &alone, &plan.tile, &plan.order, false);
            planner.sum_terms(tiles, sum, &roles);
            let rest = group.workers(&planner.graph).filter_map(|id| blocks.remove_entry(&id)).collect();
            planner.schedule_body(rest, inner);
        });
    }

    fn roles(&self, tile: &Tile, sum: Id) -> Option<Roles> {
        let (node, extents) = (&self.graph.nodes[sum], &tile.extents);
        let columns = node.output().contiguous?;
        let following: Vec<_> =
            (0..node.input_count).filter(|&at| node.operands[at].map.uses_dim(columns)).collect();
        let spared = |dim: usize| following.iter().any(|&at| !node.operands[at].map.uses_dim(dim));
        let others = node
            .loop_order()
            .into_iter()
            .filter(|&dim| !node.reduces[dim] && dim != columns && extents[dim] != 1);
        let rows = others.max_by_key(|&dim| (spared(dim), estimate(extents[dim]).min(MAX_ROWS)));
        let depth = (0..extents.len())
            .filter(|&dim| node.reduces[dim])
            .max_by_key(|&dim| estimate(extents[dim]))?;
        let b =
            following.first().copied().filter(|_| following.len() == 1 && rows.is_none_or(spared));
        Some(Roles { columns, rows, depth, b })
    }

    /// The rows and the vectors of the tile of accumulators.
    fn register_tile(&mut self, tile: &Tile, all: [i64; 2]) -> [i64; 2] {
        let registers = self.machine.vector_registers as i64;
        let shapes = (1..=all[0].min(MAX_ROWS))
            .flat_map(|rows| (1..=all[1].min(8)).map(move |vectors| [rows, vectors]));
        let mut shapes: Vec<_> = shapes
            .filter(|[rows, vectors]| rows * vectors + vectors.min(rows) + 1 < registers)
            .collect();
        shapes.sort_by_key(|&shape| cycles(all, shape));
        let code = |shape: &[i64; 2]| shape[0] * 100 + shape[1];
        let picked =
            self.pick(tile, "registers", code(&shapes[0]), shapes.iter().take(8).map(code));
        [picked / 100, picked % 100]
    }

    fn plan_product(&mut self, tile: &Tile, sum: Id, roles: &Roles, threaded: bool) -> Plan {
        let (node, extents) = (self.graph.nodes[sum].clone(), &tile.extents);
        let (lanes, bytes) = (self.machine.lanes(node.element_bytes), node.element_bytes);
        let (all_rows, all_columns) =
            (roles.rows.map_or(1, |dim| estimate(extents[dim])), estimate(extents[roles.columns]));
        let [rows, vectors] =
            self.register_tile(tile, [all_rows, (all_columns + lanes - 1) / lanes]);
        let columns = vectors * lanes;
        let mut plan = Plan {
            block: vec![0; extents.len()],
            depth: 0,
            packs: false,
            tile: node.reduces.iter().map(|&reduces| i64::from(!reduces)).collect(),
            order: node.loop_order(),
        };
        plan.tile[roles.columns] = columns;
        roles.rows.into_iter().for_each(|dim| plan.tile[dim] = rows);

        let b = roles.b.map(|b| &node.operands[b]);
        let moves_b = |dim: usize| b.is_none_or(|b| b.map.uses_dim(dim));
        if let Some(b) = b {
            let (terms, depth) =
                (volume(extents, |dim| node.reduces[dim]), estimate(extents[roles.depth]));
            let passes = volume(extents, |dim| !moves_b(dim)) / rows;
            let is_across = b.contiguous != Some(roles.columns);
            let budget = self.machine.l2 / 2 / bytes;
            // A B that is read once or twice streams from memory, a few long rows at a time.
            let streams = passes < LEAST_PASSES_TO_PACK
                && !is_across
                && terms.saturating_mul(all_columns) > budget;
            let least_block = (4 * columns).min(all_columns);
            let fitting =
                if streams { 8 } else { (budget / least_block / (terms / depth)).max(16) };
            let even = (depth + (depth - 1) / fitting) / ((depth - 1) / fitting + 1);
            let is_known = extents[roles.depth] != DYNAMIC;
            let parts =
                [8, 16, 32, 64, 128, 256, 512, 1024].into_iter().filter(|&part| part < depth);
            let part = self.pick(
                tile,
                "depth",
                if is_known { even } else { fitting },
                parts.chain(is_known.then_some(depth)),
            );
            plan.depth = if is_known && part >= depth { 0 } else { part };

            let widest =
                (budget / (terms / depth * part + if streams { all_rows } else { 0 }) / columns)
                    .max(1);
            let tiles = (all_columns + columns - 1) / columns;
            let widths = [1, 2, 4, 8, 16, 32, 64, 128, 256]
                .into_iter()
                .filter(|&count| count < tiles)
                .chain([tiles]);
            let tasks = if threaded { self.machine.threads as i64 } else { 1 };
            let batches =
                volume(extents, |dim| moves_b(dim) && !node.reduces[dim] && dim != roles.columns);
            let blocks = ((tiles + widest - 1) / widest).max(if batches >= tasks {
                1
            } else {
                tasks.min(tiles)
            });
            let blocks = if batches >= tasks || blocks >= 8 * tasks {
                blocks
            } else {
                (blocks + tasks - 1) / tasks * tasks
            };
            let width =
                columns * self.pick(tile, "block_columns", (tiles + blocks - 1) / blocks, widths);
            plan.block[roles.columns] = width;
            let is_scattered = b.row_length > width && passes >= LEAST_PASSES_TO_PACK;
            let can_pack = b.map.is_projected_permutation();
            plan.packs = can_pack
                && self.pick(
                    tile,
                    "packs",
                    i64::from(is_across || is_scattered),
                    [i64::from(is_across), 1],
                ) == 1;
            if self.pick(tile, "columns_first", 0, [1]) == 1 {
                plan.order.sort_by_key(|&dim| dim != roles.columns);
            }
        }
        let outer: Vec<_> = node
            .loop_order()
            .into_iter()
            .filter(|&dim| !node.reduces[dim] && dim != roles.columns)
            .collect();
        outer
            .iter()
            .filter(|&&dim| moves_b(dim) && Some(dim) != roles.rows)
            .for_each(|&dim| plan.block[dim] = 1);
        if threaded {
            // Where the columns leave threads idle, the other loops are shared out too.
            let wanted = self.machine.threads as i64 * if plan.packs { 1 } else { 8 };
            for &dim in &outer {
                let count = |(&size, &extent): (&i64, &i64)| {
                    if size == 0 { 1 } else { (estimate(extent) + size - 1) / size }
                };
                let tasks = plan.block.iter().zip(extents).map(count).fold(1, i64::saturating_mul);
                let (shares, tiles) =
                    ((wanted + tasks - 1) / tasks, count((&plan.tile[dim], &extents[dim])));
                if shares > 1
                    && plan.block[dim] == 0
                    && (plan.depth == 0 || tasks < self.machine.threads as i64)
                {
                    plan.block[dim] = (tiles + shares - 1) / shares * plan.tile[dim];
                }
            }
        }
        plan
    }

    /// Transposes an A whose terms lie far apart, since every block of columns reads it again.
    fn lay_a_along_depth(&mut self, scope: &mut Scope, sum: Id, roles: &Roles, place: Place) {
        let (node, tile) = (&self.graph.nodes[sum], scope[&sum].clone());
        let is_far = |&at: &usize| {
            let a = &node.operands[at];
            let is_across =
                roles.rows.is_some() && a.contiguous == roles.rows && a.map.uses_dim(roles.depth);
            is_across && !a.map.uses_dim(roles.columns) && a.row_length * node.element_bytes >= 1024
        };
        let Some(a) = (0..node.input_count).find(is_far) else { return };
        let is_reused =
            estimate(tile.extents[roles.columns]) >= 16 * self.machine.lanes(node.element_bytes);
        if self.pick(&tile, "transposes_a", is_reused.into(), [0, 1]) == 1 {
            self.pack(scope, sum, a, roles.depth, place);
        }
    }

    fn pack_b(&mut self, scope: &mut Scope, sum: Id, roles: &Roles, plan: &Plan, place: Place) {
        if let Some(b) = roles.b.filter(|_| plan.packs) {
            self.pack(scope, sum, b, roles.columns, Place { is_threaded: true, ..place });
            self.script.heading("The tiles of registers.");
        }
    }

    /// Takes the sum of each tile one term at a time, and vectorizes all.
    fn sum_terms(&mut self, mut tiles: Scope, sum: Id, roles: &Roles) {
        let (alone, node) = (Group::alone(&self.graph, &tiles, sum), &self.graph.nodes[sum]);
        let mut sizes: Vec<_> = node.reduces.iter().map(|&reduces| i64::from(reduces)).collect();
        let order: Vec<_> = (0..sizes.len()).collect();
        let mut indices = node.inputs().iter().flat_map(|input| input.map.results());
        if indices.all(|index| !index.uses_dim(roles.depth) || index.as_dim().is_some()) {
            let (tile, depth) = (tiles[&sum].clone(), tiles[&sum].extents[roles.depth]);
            // A remainder would need a masked copy of every tile's loop.
            let pays = depth >= 32 && depth % 4 == 0 && node.extents[roles.depth].max(1) % 4 == 0;
            sizes[roles.depth] = self.pick(&tile, "unroll", if pays { 4 } else { 1 }, [1, 2, 4]);
        }
        let mut terms = self.tile(&mut tiles, &alone, &sizes, &order, false);
        terms.append(&mut tiles);
        self.vectorize(&terms);
    }
}
