//! A kernel in which each thread computes a small tile of the result by itself.
//!
//! Threads are numbered along memory, so a warp's accesses fall together. For a transpose,
//! `neighbours` makes each warp a rectangle of tiles, which lies along memory on both sides.

use super::group::{Group, result_loops};
use super::kernel::{Kernel, check_grid, digits};
use super::{MAX_THREAD_TILE, RUN};
use tilewright_ir::dialects::gpu::Launch;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, Ir, Rewriter};
use tilewright_transforms::gpu::when;
use tilewright_transforms::refusal::{Refusable, refuse};

const USUAL_THREADS: i64 = 256;

#[derive(Clone, Debug)]
pub struct Elements {
    /// For each loop of the root, how many of its iterations one thread takes.
    pub tile: Vec<i64>,
    /// For each loop, how many tiles along it go to consecutive threads. Empty means one of each.
    pub neighbours: Vec<i64>,
    pub threads: i64,
}

impl Elements {
    /// One run along the result for each thread, where runs divide it.
    pub fn usual(ir: &Ir, op: Structured) -> Self {
        let (extents, mut tile) = (op.static_extents(ir), vec![1; op.loop_count(ir)]);
        if let Some(&last) = result_loops(ir, op).last().filter(|_| op.is_all_parallel(ir)) {
            tile[last] = [RUN, 2].into_iter().find(|run| extents[last] % run == 0).unwrap_or(1);
        }
        Self { tile, neighbours: Vec::new(), threads: USUAL_THREADS }
    }

    pub fn apply(&self, rw: &mut Rewriter, group: &Group) -> Refusable<Launch> {
        let (root, extents, loops) =
            (group.root, group.root.static_extents(rw), result_loops(rw, group.root));
        let neighbours = if self.neighbours.is_empty() {
            vec![1; extents.len()]
        } else {
            self.neighbours.clone()
        };
        let divides = |dim: usize| {
            let (tile, together) = (self.tile[dim], neighbours[dim]);
            let whole = if loops.contains(&dim) { extents[dim] } else { 1 };
            tile > 0 && together > 0 && whole % tile.saturating_mul(together) == 0
        };
        let is_sound = [self.tile.len(), neighbours.len()] == [extents.len(); 2]
            && (0..extents.len()).all(divides);
        if !is_sound || self.tile.iter().product::<i64>() > MAX_THREAD_TILE {
            let reason = format!(
                "tiles of {:?} in groups of {neighbours:?} do not divide its loops of {extents:?}",
                self.tile
            );
            let fix = format!(
                "give a divisor for each parallel loop and 1 for the others, with at most {MAX_THREAD_TILE} elements in a tile"
            );
            return refuse(rw, "launch", root.0, reason, fix);
        }
        let along = |sizes: &[i64]| -> Vec<i64> { loops.iter().map(|&dim| sizes[dim]).collect() };
        let (tile, neighbours) = (along(&self.tile), along(&neighbours));
        let groups: Vec<_> =
            (0..loops.len()).map(|at| extents[loops[at]] / tile[at] / neighbours[at]).collect();
        let (together, threads) = (neighbours.iter().product::<i64>(), self.threads.max(1));
        let blocks = (groups.iter().product::<i64>() * together - 1) / threads + 1;
        check_grid(rw, group, blocks, self.threads)?;

        let mut kernel = Kernel::new(rw, group, blocks, threads);
        let number = kernel.block * threads + kernel.thread;
        let place = kernel.place(
            rw,
            &groups,
            number.floor_div(together),
            (blocks * threads - 1) / together + 1,
        );
        let within: Vec<_> = digits(number % together, &neighbours)
            .into_iter()
            .map(|digit| kernel.pin(rw, digit))
            .collect();
        let point = |element: i64| {
            let (mut point, offsets) =
                (vec![AffineExpr::constant(0); extents.len()], digits(element.into(), &tile));
            for (at, &dim) in loops.iter().enumerate() {
                point[dim] =
                    (place.indices[at] * neighbours[at] + within[at]) * tile[at] + offsets[at];
            }
            (point, [None; 2])
        };
        let points = (0..tile.iter().product()).map(point).collect();
        when(rw, place.is_inside, |rw| kernel.produce(rw, points));
        Ok(kernel.finish(rw))
    }
}
