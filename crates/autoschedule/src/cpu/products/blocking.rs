//! The sizes of a sum's blocks: what stays in the cache, and what each thread takes.

use super::registers::RegisterTile;
use super::roles::Roles;
use crate::Machine;
use crate::cpu::budgets::resident_bytes;
use crate::kernel::Kernel;
use crate::node::{Node, Operand, parts};
use crate::step::Cut;
use tilewright_ir::DYNAMIC;

/// How many of the best tiles of registers the tuner may try.
const TUNED_TILES: usize = 8;
/// Packing repays itself once B is read this many times.
const LEAST_PASSES_TO_PACK: i64 = 6;
/// A B that streams from memory is read this many rows at a time, which prefetchers can follow.
const STREAMED_ROWS: i64 = 8;
/// A block of fewer tiles along the columns would read A too often, unless they are this wide.
const LEAST_TILES_ACROSS: i64 = 4;
const AMPLE_COLUMNS: i64 = 128;
/// A shorter part of a sum would spend its time on loading and storing the accumulators.
const LEAST_DEPTH: i64 = 16;
/// With this many blocks for each thread, it matters little if they do not come out even.
const TASKS_PER_THREAD: i64 = 8;

/// Cuts of the sum's own loops.
pub struct Blocking {
    pub blocks: Cut,
    /// The length of a part of the sum, if it goes in parts.
    pub depth: Option<i64>,
    pub panel: Option<Panel>,
    pub tiles: Cut,
}

/// What a block makes of its part of B.
#[derive(Clone, Copy, PartialEq)]
pub enum Panel {
    Packed,
    Widened,
}

/// What the sizes depend on.
struct Sum<'a> {
    node: &'a Node,
    roles: &'a Roles,
    machine: &'a Machine,
    /// The extents of a tile of registers.
    tile_rows: i64,
    tile_columns: i64,
    threads: i64,
    may_widen: bool,
}

impl Blocking {
    pub fn choose(
        kernel: &mut Kernel,
        machine: &Machine,
        node: &Node,
        roles: &Roles,
        is_threaded: bool,
        may_widen: bool,
    ) -> Self {
        let lanes = machine.lanes(node.element_bytes);
        let whole = RegisterTile {
            rows: roles.rows.map_or(1, |dim| node.extent(dim)),
            vectors: parts(node.extent(roles.columns), lanes),
        };
        let threads = if is_threaded { machine.threads as i64 } else { 1 };
        let sum = |tile: RegisterTile| Sum {
            node,
            roles,
            machine,
            tile_rows: tile.rows,
            tile_columns: tile.vectors * lanes,
            threads,
            may_widen,
        };
        let mut ranked = RegisterTile::ranked(machine, whole, roles);
        ranked.truncate(TUNED_TILES);
        // Blocks are whole tiles wide, so a tile that is a little slower may share out far better.
        if is_threaded {
            ranked.sort_by_cached_key(|&tile| {
                let blocks = kernel.untuned(|kernel| sum(tile).blocking(kernel).blocks);
                let time = i128::from(tile.time_to_cover(whole, roles.sharing));
                time * i128::from(sum(tile).busiest_columns(&blocks))
            });
        }
        sum(kernel.pick_ranked(node.op.0, "registers", &ranked)).blocking(kernel)
    }
}

impl Sum<'_> {
    fn blocking(&self, kernel: &mut Kernel) -> Blocking {
        let mut blocking = self.one_block_per_batch();
        if let Some(b) = self.b() {
            self.keep_b_in_cache(kernel, b, &mut blocking);
        }
        if self.threads > 1 {
            self.share_out(&mut blocking);
        }
        blocking
    }

    /// How many columns' work falls to the busiest thread. It counts as even where other loops are
    /// shared out too, or the number of columns is open.
    fn busiest_columns(&self, blocks: &Cut) -> i64 {
        let (node, columns) = (self.node, self.roles.columns);
        let (all, width) = (node.extent(columns), blocks.sizes[columns]);
        let cuts_others = self.outer_loops().any(|dim| blocks.cuts_loop(dim, node.extents[dim]));
        if cuts_others || width == 0 || node.extents[columns] == DYNAMIC {
            return parts(all, self.threads);
        }
        let round = width.saturating_mul(self.threads);
        all / round * width + (all % round).min(width)
    }

    fn b(&self) -> Option<&Operand> {
        self.roles.b.map(|b| &self.node.operands[b])
    }

    fn moves_b(&self, dim: usize) -> bool {
        self.b().is_none_or(|b| b.map.uses_dim(dim))
    }

    /// The parallel loops but the columns, from the outside in.
    fn outer_loops(&self) -> impl Iterator<Item = usize> + '_ {
        let order = self.node.loop_order().into_iter();
        order.filter(|&dim| !self.node.reduces[dim] && dim != self.roles.columns)
    }

    /// Tiles of registers, within a block for each B there is.
    fn one_block_per_batch(&self) -> Blocking {
        let (node, order) = (self.node, self.node.loop_order());
        let mut tile: Vec<_> = node.reduces.iter().map(|&reduces| i64::from(!reduces)).collect();
        tile[self.roles.columns] = self.tile_columns;
        self.roles.rows.into_iter().for_each(|dim| tile[dim] = self.tile_rows);

        let mut blocks =
            Cut::sequential(&vec![0; order.len()], &order).threaded_if(self.threads > 1);
        blocks.order.sort_by_key(|&dim| !self.b().is_some_and(|b| b.map.uses_dim(dim)));
        for dim in
            self.outer_loops().filter(|&dim| self.moves_b(dim) && Some(dim) != self.roles.rows)
        {
            blocks.sizes[dim] = 1;
        }
        Blocking { blocks, depth: None, panel: None, tiles: Cut::sequential(&tile, &order) }
    }

    /// Cuts the columns, and the sum if need be, until a block's part of B fits the cache.
    fn keep_b_in_cache(&self, kernel: &mut Kernel, b: &Operand, blocking: &mut Blocking) {
        let (node, op, columns) = (self.node, self.node.op.0, self.roles.columns);
        let passes = node.reuse(b) / self.tile_rows;
        let is_across = b.contiguous != Some(columns);
        let room = resident_bytes(self.machine) / node.element_bytes;
        // A B that is read once or twice streams from memory, a few long rows at a time.
        let streams = passes < LEAST_PASSES_TO_PACK
            && !is_across
            && node.terms().saturating_mul(node.extent(columns)) > room;

        let depth = node.extent(self.roles.depth);
        let other_terms = node.terms() / depth;
        let least_width = (LEAST_TILES_ACROSS * self.tile_columns)
            .min(AMPLE_COLUMNS.max(self.tile_columns))
            .min(node.extent(columns));
        let fitting = if streams {
            STREAMED_ROWS
        } else {
            (room / least_width / other_terms).max(LEAST_DEPTH)
        };
        blocking.depth = self.pick_depth(kernel, fitting);

        // Where B streams, it is the accumulators that must stay in the cache.
        let held_rows = if streams { self.roles.rows.map_or(1, |dim| node.extent(dim)) } else { 0 };
        let per_column = other_terms * blocking.depth.unwrap_or(depth) + held_rows;
        let width = self.pick_width(kernel, (room / per_column / self.tile_columns).max(1));
        blocking.blocks.sizes[columns] = width;

        let is_reused = passes >= LEAST_PASSES_TO_PACK;
        if self.roles.computes_b && kernel.pick_flag(op, "widens", is_reused && self.may_widen) {
            blocking.panel = Some(Panel::Widened);
        } else if b.map.is_projected_permutation()
            && (is_across || kernel.pick_flag(op, "packs", is_reused && b.row_length > width))
        {
            blocking.panel = Some(Panel::Packed);
        }
        if kernel.pick_flag(op, "columns_first", false) {
            blocking.tiles.order.sort_by_key(|&dim| dim != columns);
        }
    }

    /// Parts of equal length, none longer than `fitting`.
    fn pick_depth(&self, kernel: &mut Kernel, fitting: i64) -> Option<i64> {
        let depth = self.node.extent(self.roles.depth);
        let shorter = [8, 16, 32, 64, 128, 256, 512, 1024].into_iter().filter(|&part| part < depth);
        if self.node.extents[self.roles.depth] == DYNAMIC {
            return Some(kernel.pick(self.node.op.0, "depth", fitting, shorter));
        }
        let even = parts(depth, parts(depth, fitting));
        Some(kernel.pick(self.node.op.0, "depth", even, shorter.chain([depth])))
            .filter(|&part| part < depth)
    }

    /// The columns of a block: at most `widest` tiles, and as many blocks for each thread.
    fn pick_width(&self, kernel: &mut Kernel, widest: i64) -> i64 {
        let (node, columns) = (self.node, self.roles.columns);
        let tiles = parts(node.extent(columns), self.tile_columns);
        let batches = self.outer_loops().filter(|&dim| self.moves_b(dim));
        let batches = batches.map(|dim| node.sure_extent(dim)).fold(1, i64::saturating_mul);
        let mut blocks = parts(tiles, widest);
        if batches < self.threads && blocks < TASKS_PER_THREAD * self.threads {
            blocks = parts(blocks, self.threads) * self.threads;
        }
        let narrower =
            [1, 2, 4, 8, 16, 32, 64, 128, 256].into_iter().filter(|&count| count < tiles);
        self.tile_columns
            * kernel.pick(node.op.0, "block_columns", parts(tiles, blocks), narrower.chain([tiles]))
    }

    /// Where the columns leave threads idle, the other loops are shared out too.
    fn share_out(&self, blocking: &mut Blocking) {
        // Each block would pack its B again.
        let wanted = self.threads * if blocking.panel.is_some() { 1 } else { TASKS_PER_THREAD };
        for dim in self.outer_loops() {
            let sizes = &mut blocking.blocks.sizes;
            let count = |dim: usize| {
                if sizes[dim] == 0 { 1 } else { parts(self.node.sure_extent(dim), sizes[dim]) }
            };
            let tasks = self.node.loops().map(count).fold(1, i64::saturating_mul);
            let shares = parts(wanted, tasks);
            if shares > 1 && sizes[dim] == 0 && (blocking.depth.is_none() || tasks < self.threads) {
                sizes[dim] = parts(parts(self.node.extent(dim), blocking.tiles.sizes[dim]), shares)
                    * blocking.tiles.sizes[dim];
            }
        }
    }
}
