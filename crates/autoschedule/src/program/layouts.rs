//! Chooses the loops of one op, and with them the order in which its results lie in memory.
//!
//! - An elementwise op or a reduction takes the order and the splits of its largest input, so that
//!   it can share the loops of that input's producer.
//! - A convolution puts its output channels last, where they fill the lanes.
//! - A product with constant weights splits its columns into panels, and each panel's weights are
//!   laid end to end.

use crate::node::estimate;
use std::cmp::Reverse;
use tilewright_analysis::contraction::Contraction;
use tilewright_extensions::graph::{Layout, Part, Site, Size, View, sizes_of, typed};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, DYNAMIC, Ir, Value};

/// Fewer output channels than this do not fill a vector.
const LEAST_COLUMNS: i64 = 8;
/// Smaller weights are not worth a layout of their own.
const LEAST_WEIGHTS: i64 = 2048;
/// A narrower panel would use only part of each cache line of the result.
const LEAST_PANEL_BYTES: i64 = 64;
/// With this many rows or fewer, a tile of registers is [`WIDER`] times as wide.
const FEW_ROWS: i64 = 2;
const WIDER: i64 = 4;

/// The filter or the weights of a product, and the loop that only they and the result have.
#[derive(Clone, Copy)]
struct Columns {
    input: usize,
    dim: usize,
    /// The input that they are multiplied with.
    other: usize,
}

/// The layout for panels of weights that are `panel_bytes` wide.
///
/// This is also what `transform.tw.arrange` does when it is given `panel_bytes`, so stored scripts
/// depend on it.
pub fn usual_layout(site: &Site, panel_bytes: i64) -> Layout {
    let is_binary = site.is_constant.len() == 2;
    layout_for(site, columns(site).filter(|_| is_binary), panel_bytes)
}

/// As [`usual_layout`], also for a product whose weights come with scales or zero points.
pub fn best_layout(site: &Site, panel_bytes: i64) -> Layout {
    layout_for(site, columns(site), panel_bytes)
}

fn layout_for(site: &Site, columns: Option<Columns>, panel_bytes: i64) -> Layout {
    let leader = leader(site);
    let weights = columns.filter(|columns| is_weight(site, columns.input));

    let mut factors = site.plain_layout().factors;
    if let Some(weights) = weights
        && let Some(width) = panel_width(site, weights, panel_bytes)
    {
        factors[weights.dim] = vec![site.extents[weights.dim] / width, width];
    }
    if let Some(leader) = leader.filter(|&leader| can_share_loops(site, leader)) {
        for (index, runs) in site.maps[leader].results().iter().zip(&site.views[leader].dims) {
            index.as_dim().into_iter().for_each(|dim| factors[dim] = typed(&sizes_of(runs)));
        }
    }

    let Layout { factors, mut order, .. } = site.layout_with(factors);
    let parallel = order.iter().filter(|part| !site.reduces[part.of]).count();
    let (of_results, of_sum) = order.split_at_mut(parallel);
    if let Some(columns) = columns {
        of_results.sort_by_key(|part| part.of == columns.dim);
        if Contraction::of(site.ir, site.op).is_some_and(|sum| sum.adds(site.ir)) {
            sort_as_in_memory(site, columns.other, &factors, of_sum);
        }
    } else if let Some(leader) = leader {
        sort_as_in_memory(site, leader, &factors, of_results);
    }
    let follows = |input: usize, weights: Columns| {
        let map = site.maps[input];
        site.is_constant[input] && map.uses_dim(weights.dim) && Layout::can_pack(map)
    };
    let packed = (0..site.is_constant.len())
        .filter(|&input| weights.is_some_and(|weights| follows(input, weights)));
    Layout { factors, order, weights: packed.collect() }
}

fn is_weight(site: &Site, input: usize) -> bool {
    let elements = site.ir.ty(site.views[input].base).element_count();
    site.is_constant[input] && elements >= Some(LEAST_WEIGHTS)
}

/// The input that moves with every loop of the result, if possible one that an op makes.
fn leader(site: &Site) -> Option<usize> {
    let covers = |&input: &usize| {
        let moves = |dim: usize| site.extents[dim] == 1 || site.maps[input].uses_dim(dim);
        (0..site.extents.len()).filter(|&dim| !site.reduces[dim]).all(moves)
            && site.views[input].runs().iter().all(|run| run.moves())
            && site.op.reads_operand(site.ir, input)
    };
    (0..site.is_constant.len()).filter(covers).min_by_key(|&input| !can_share_loops(site, input))
}

fn can_share_loops(site: &Site, input: usize) -> bool {
    let view = &site.views[input];
    Structured::defining(site.ir, view.base).is_some()
        && !is_weight(site, input)
        && view.follows_base(site.ir)
        && site.maps[input].is_projected_permutation()
        && all_users_follow(site.ir, site.op.inputs(site.ir)[input], view)
}

/// Whether every user of `value` can split its loops as `view` splits the dimensions.
fn all_users_follow(ir: &Ir, value: Value, view: &View) -> bool {
    if view.dims.iter().all(|runs| runs.len() <= 1) {
        return true;
    }
    ir.uses(value).all(|at| {
        let Some(user) = Structured::of(ir, at.op) else { return false };
        let indices = user.maps(ir)[at.operand].results().iter().zip(&view.dims);
        let mut split = indices.filter(|(_, runs)| runs.len() > 1);
        Contraction::product(ir, user).is_none()
            && split
                .all(|(index, _)| index.as_dim().is_some_and(|dim| is_splittable(ir, user, dim)))
    })
}

/// Whether a loop can be split: it is parallel, and no index computes with it.
fn is_splittable(ir: &Ir, op: Structured, dim: usize) -> bool {
    let is_plain = |index: &AffineExpr| index.as_dim().is_some() || !index.uses_dim(dim);
    op.iterators(ir)[dim] == IteratorType::Parallel
        && op.maps(ir).iter().all(|map| map.results().iter().all(is_plain))
}

fn has_windows(map: AffineMap) -> bool {
    map.results().iter().any(|index| index.as_dim().is_none() && index.as_const().is_none())
}

fn columns(site: &Site) -> Option<Columns> {
    let product =
        Contraction::product(site.ir, site.op).filter(|_| site.op.inits(site.ir).len() == 1)?;
    let last = site.output.results().iter().filter_map(|index| index.as_dim()).next_back();
    [1, 0].into_iter().find_map(|side| {
        let [input, partner] = [side, 1 - side].map(|side| product.operands[side].source);
        let (own, other) = (site.maps[input].as_projected_permutation()?, site.maps[partner]);
        let suits = |&dim: &usize| {
            !site.reduces[dim]
                && !other.uses_dim(dim)
                && site.extents[dim] >= LEAST_COLUMNS
                && (has_windows(other) || is_weight(site, input) && Some(dim) == last)
        };
        let dim = own.into_iter().filter(suits).max_by_key(|&dim| site.extents[dim])?;
        Some(Columns { input, dim, other: partner })
    })
}

/// A width that divides the columns and is less than all of them.
fn panel_width(site: &Site, weights: Columns, panel_bytes: i64) -> Option<i64> {
    let is_row = |&dim: &usize| !site.reduces[dim] && !site.maps[weights.input].uses_dim(dim);
    let others = (0..site.extents.len()).filter(is_row);
    let rows = others.map(|dim| estimate(site.extents[dim])).fold(1, i64::saturating_mul);
    let element = site.ir.ty(site.op.inits(site.ir)[0]).element().bytes()?.max(4) as i64;
    let is_within_word = |dim: usize| {
        site.reduces[dim] && site.extents[dim] > 1 && !site.maps[weights.input].uses_dim(dim)
    };
    let widest = match (rows <= FEW_ROWS, (0..site.extents.len()).any(is_within_word)) {
        (false, _) => panel_bytes,
        (true, false) => WIDER * panel_bytes,
        // The words and their scales need registers too.
        (true, true) => WIDER / 2 * panel_bytes,
    };
    let narrowest = LEAST_PANEL_BYTES.min(panel_bytes).max(2 * element);
    let halvings = std::iter::successors(Some(widest), |bytes| Some(bytes / 2));
    let mut widths = halvings.take_while(|&bytes| bytes >= narrowest).map(|bytes| bytes / element);
    let extent = site.extents[weights.dim];
    widths.find(|width| extent % width == 0).filter(|&width| width < extent)
}

/// Sorts loops by how far they step in an operand, unless one does not move it.
fn sort_as_in_memory(site: &Site, operand: usize, factors: &[Vec<i64>], parts: &mut [Part]) {
    let stride = |part: &Part| {
        let indices = site.maps[operand].results();
        let dim = indices.iter().position(|index| index.uses_dim(part.of))?;
        let runs = match indices[dim].as_dim() {
            Some(_) if !factors[part.of].contains(&DYNAMIC) => {
                let sizes: Vec<_> = factors[part.of].iter().copied().map(Size::fixed).collect();
                site.views[operand].split(dim, &sizes)?
            }
            _ => site.views[operand].dims[dim].clone(),
        };
        Some(runs.get(part.position)?.stride)
    };
    if parts.iter().all(|part| stride(part).is_some()) {
        parts.sort_by_key(|part| Reverse(stride(part)));
    }
}
