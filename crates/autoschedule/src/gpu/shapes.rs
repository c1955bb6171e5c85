//! Picks the kind of kernel for a group, and its sizes.
//!
//! The sizes suit a large GPU: a tile is as large as it can be while there are still enough blocks
//! or threads to keep every multiprocessor busy.

use super::fusion::{Form, form, row_loops, volume};
use crate::kernel::Kernel;
use crate::step::Launch;
use tilewright_extensions::gpu::{
    Axes, Elements, Group, MAX_UNROLLED_TERMS, Product, RUN, Rows, result_loops,
};
use tilewright_ir::Ir;
use tilewright_ir::dialects::gpu::{MAX_SHARED_BYTES, MAX_THREADS, WARP_SIZE};
use tilewright_ir::dialects::linalg::IteratorType;

/// About the multiprocessors of a large GPU.
const PROCESSORS: i64 = 128;
/// Enough threads to hide the latency of memory on all of them.
const ENOUGH_THREADS: i64 = PROCESSORS * 512;

/// From the most reuse to the least. Small blocks take deep steps, to have enough loads under way.
const PRODUCTS: [Product; 7] = [
    Product { block_tile: [128, 128, 8], thread_tile: [8, 8] },
    Product { block_tile: [128, 64, 16], thread_tile: [8, 4] },
    Product { block_tile: [64, 64, 16], thread_tile: [4, 8] },
    Product { block_tile: [64, 32, 16], thread_tile: [4, 4] },
    Product { block_tile: [32, 32, 32], thread_tile: [2, 4] },
    Product { block_tile: [16, 32, 64], thread_tile: [2, 2] },
    Product { block_tile: [16, 16, 32], thread_tile: [1, 2] },
];

pub fn choose(kernel: &mut Kernel, group: &Group) -> Launch {
    product(kernel, group)
        .or_else(|| rows(kernel, group))
        .unwrap_or_else(|| elements(kernel, group))
}

fn product(kernel: &mut Kernel, group: &Group) -> Option<Launch> {
    let ir: &Ir = kernel;
    let member = group.members().find(|&member| form(ir, member) == Form::Product)?;
    let [batch, m, n, _] = Axes::within(ir, group)?.0.sizes();
    let bytes = ir
        .operands(member.0)
        .iter()
        .filter_map(|&operand| ir.ty(operand).element().bytes())
        .max()? as i64;
    // A register holds four bytes, and a thread has 255 of them.
    let fits = |shape: &Product| {
        shape.shared_bytes(bytes) <= MAX_SHARED_BYTES
            && shape.thread_tile[0] * shape.thread_tile[1] * bytes.max(4) <= 256
    };
    // The time of a multiprocessor: its blocks, each with its terms and the loads that they take.
    let cost = |shape: &Product| {
        let ([rows, columns, _], [own_rows, own_columns]) = (shape.block_tile, shape.thread_tile);
        let blocks = batch.saturating_mul((m - 1) / rows + 1).saturating_mul((n - 1) / columns + 1);
        let loads = 2.0 / own_rows as f64
            + 2.0 / own_columns as f64
            + 8.0 / rows as f64
            + 8.0 / columns as f64;
        ((blocks - 1) / PROCESSORS + 1) as f64 * (rows * columns) as f64 * (1.0 + loads)
    };
    let mut candidates: Vec<_> = PRODUCTS.into_iter().filter(fits).collect();
    candidates.sort_by(|a, b| cost(a).total_cmp(&cost(b)));
    if candidates.is_empty() {
        return None;
    }
    let reason = "A product: both inputs pass through shared memory, and the sums stay in registers until the epilogue.";
    kernel.note(group.root.0, reason);
    Some(Launch::Product(kernel.pick_ranked(group.root.0, "tiles", &candidates)))
}

fn rows(kernel: &mut Kernel, group: &Group) -> Option<Launch> {
    let ir: &Ir = kernel;
    let (loops, extents) = (row_loops(ir, group)?, group.root.static_extents(ir));
    let count: i64 = loops.iter().map(|&dim| extents[dim]).product();
    let sums = group.members().map(|member| volume(ir, member, IteratorType::Reduction));
    let runs =
        (sums.max()?.max(volume(ir, group.root, IteratorType::Parallel) / count) - 1) / RUN + 1;
    // A warp needs no barrier. More threads pay where they would else be few, or hold too much.
    let mut team = (runs as u64).next_power_of_two().clamp(2, WARP_SIZE as u64) as i64;
    while team < MAX_THREADS
        && runs >= 4 * team
        && (count.saturating_mul(team) < ENOUGH_THREADS || runs > 8 * team)
    {
        team *= 2;
    }
    let team = kernel.pick(group.root.0, "team", team, [32, 64, 128, 256]);
    let reason =
        "Sums along rows: a team of threads reads each row once, and joins its sums by shuffles.";
    kernel.note(group.root.0, reason);
    let loops = loops.into_iter().map(|dim| dim as i64).collect();
    Some(Launch::Rows(Rows { loops, team, threads: team.max(128) }))
}

fn elements(kernel: &mut Kernel, group: &Group) -> Launch {
    let ir: &Ir = kernel;
    let (root, extents) = (group.root, group.root.static_extents(ir));
    let (loops, size) = (result_loops(ir, root), volume(ir, root, IteratorType::Parallel));
    let terms = group
        .members()
        .map(|member| volume(ir, member, IteratorType::Reduction))
        .max()
        .unwrap_or(1);
    let divisor = |dim: usize, most: i64| {
        (0..=most.ilog2())
            .rev()
            .map(|bit| 1 << bit)
            .find(|part| extents[dim] % part == 0)
            .unwrap_or(1)
    };
    let (mut tile, mut neighbours) = (vec![1; extents.len()], vec![1; extents.len()]);
    let mut reason = "Elementwise: each thread takes one run along memory.";
    if let Some((&last, outer)) = loops.split_last().filter(|_| terms <= MAX_UNROLLED_TERMS) {
        tile[last] = divisor(last, RUN);
        let is_large = |&input: &usize| ir.ty(root.inputs(ir)[input]).element_count() >= Some(size);
        let walks = (0..root.inputs(ir).len())
            .filter(is_large)
            .filter_map(|input| group.contiguous_loop(ir, root, input));
        if let Some(across) = walks.into_iter().find(|dim| outer.contains(dim)) {
            reason = "A transpose: each thread turns a square in registers, and each warp lies along memory on both sides.";
            tile[across] = divisor(across, RUN);
            neighbours[last] = divisor(last, 8 * tile[last]) / tile[last];
            neighbours[across] = divisor(across, 8 * tile[across]) / tile[across];
        } else if let Some(&slides) =
            outer.last().filter(|_| terms > 1 && size >= 4 * ENOUGH_THREADS)
        {
            reason = "Short sums: each thread takes neighbouring windows, which share most of their loads.";
            tile[slides] = divisor(slides, 2);
        }
    } else if terms > 1 {
        reason = "Sums across memory: each thread takes one, beside those of its neighbours.";
    }
    let are_many = size / tile.iter().product::<i64>() >= ENOUGH_THREADS;
    let threads = kernel.pick(root.0, "threads", if are_many { 256 } else { 128 }, [64, 128, 256]);
    if neighbours.iter().all(|&count| count == 1) {
        neighbours.clear();
    }
    kernel.note(root.0, reason);
    Launch::Elements(Elements { tile, neighbours, threads })
}
