//! Chooses the loops of one op, and with them the order in which its results lie in memory.
//!
//! - An elementwise op or a reduction takes the order and the splits of its largest input, so that
//!   it can share the loops of that input's producer.
//! - A convolution puts its output channels last, where they fill the lanes.
//! - A product with constant weights splits its columns into panels, and each panel's weights are
//!   laid end to end.

use super::view::{View, sizes_of};
use std::cmp::Reverse;
use tilewright_analysis::dependence::combiner;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Ir, Value};

/// Fewer output channels than this do not fill a vector.
const LEAST_COLUMNS: i64 = 8;
/// A narrower panel would use only part of each cache line of the result.
const LEAST_PANEL_BYTES: i64 = 64;
/// With this many rows or fewer, a tile of registers is [`WIDER`] times as wide.
const FEW_ROWS: i64 = 2;
const WIDER: i64 = 4;

/// A new loop: one factor of an old one.
#[derive(Clone, Copy, PartialEq)]
pub struct Part {
    pub of: usize,
    pub position: usize,
}

pub struct Loops {
    /// For each old loop, the extents of its parts, slowest first. One of extent one has none.
    pub factors: Vec<Vec<i64>>,
    /// The new loops: those of the results in the order of memory, then those of the sum.
    pub order: Vec<Part>,
    /// The new loop that walks along the results.
    pub lanes: Option<usize>,
    /// The input that is to be copied into the order in which it is read.
    pub weights: Option<usize>,
}

/// What the choice depends on.
pub struct Site<'a> {
    pub ir: &'a Ir,
    pub op: Structured,
    pub maps: &'a [AffineMap],
    pub extents: &'a [i64],
    pub reduces: &'a [bool],
    /// One for each operand.
    pub views: &'a [View],
    /// For each input, whether it is constant while the op is not.
    pub is_weight: &'a [bool],
    /// The results that are used.
    pub results: &'a [usize],
}

/// Whether an input is reused along a parallel loop within a sum, as in a matrix product.
fn is_product(ir: &Ir, op: Structured) -> bool {
    let (maps, inputs) = (op.maps(ir), op.inputs(ir).len());
    !op.is_all_parallel(ir)
        && (0..inputs)
            .filter(|&at| op.reads_operand(ir, at) && !maps[at].results().is_empty())
            .count()
            > 1
}

fn has_windows(map: AffineMap) -> bool {
    map.results().iter().any(|index| index.as_dim().is_none() && index.as_const().is_none())
}

/// Whether a loop can be split: it is parallel, and no index computes with it.
fn is_splittable(ir: &Ir, op: Structured, dim: usize) -> bool {
    let is_plain =
        |index: &tilewright_ir::AffineExpr| index.as_dim().is_some() || !index.uses_dim(dim);
    op.iterators(ir)[dim] == IteratorType::Parallel
        && op.maps(ir).iter().all(|map| map.results().iter().all(is_plain))
}

/// Whether every user of `value` can split its loops as `view` splits the dimensions.
fn all_users_follow(ir: &Ir, value: Value, view: &View) -> bool {
    view.dims.iter().all(|runs| runs.len() <= 1)
        || ir.uses(value).all(|at| {
            Structured::of(ir, at.op).filter(|&user| !is_product(ir, user)).is_some_and(|user| {
                let indices = user.maps(ir)[at.operand].results().iter().zip(&view.dims);
                indices.filter(|(_, runs)| runs.len() > 1).all(|(index, _)| {
                    index.as_dim().is_some_and(|dim| is_splittable(ir, user, dim))
                })
            })
        })
}

impl Site<'_> {
    pub fn choose(&self, panel_bytes: i64) -> Loops {
        let whole = |&extent: &i64| Vec::from_iter((extent > 1).then_some(extent));
        let mut factors: Vec<_> = self.extents.iter().map(whole).collect();
        let (leader, columns) = (self.leader(), self.columns());
        let weights = columns.map(|(input, _)| input).filter(|&input| self.is_weight[input]);
        if let Some((_, dim)) = columns.filter(|_| weights.is_some())
            && let Some(width) = self.panel_width(weights.unwrap_or_default(), dim, panel_bytes)
        {
            factors[dim] = vec![self.extents[dim] / width, width];
        }
        if let Some(leader) = leader.filter(|&leader| self.can_share_loops(leader)) {
            for (index, runs) in self.maps[leader].results().iter().zip(&self.views[leader].dims) {
                index.as_dim().into_iter().for_each(|dim| factors[dim] = sizes_of(runs));
            }
        }

        let parts =
            |dim: usize| (0..factors[dim].len()).map(move |position| Part { of: dim, position });
        let in_result = self.output().results().iter().filter_map(|index| index.as_dim());
        let mut order: Vec<_> = in_result.flat_map(parts).collect();
        if let Some((_, dim)) = columns {
            order.sort_by_key(|part| part.of == dim);
        } else if let Some(leader) = leader {
            self.sort_as_in_memory(leader, &factors, &mut order);
        }
        let mut terms: Vec<_> =
            (0..factors.len()).filter(|&dim| self.reduces[dim]).flat_map(parts).collect();
        if let Some((other, _)) = columns.filter(|_| {
            combiner(self.ir, self.op, 0)
                .is_some_and(|op| matches!(self.ir.name(op), "arith.addf" | "arith.addi"))
        }) {
            self.sort_as_in_memory(1 - other, &factors, &mut terms);
        }
        let lanes = order.len().checked_sub(1);
        order.extend(terms);
        Loops { factors, order, lanes, weights }
    }

    fn output(&self) -> AffineMap {
        self.maps[self.is_weight.len() + self.results[0]]
    }

    /// The input that moves with every loop of the result, if possible one that an op makes.
    fn leader(&self) -> Option<usize> {
        let covers = |&input: &usize| {
            let moves = |dim: usize| self.extents[dim] == 1 || self.maps[input].uses_dim(dim);
            (0..self.extents.len()).filter(|&dim| !self.reduces[dim]).all(moves)
                && self.views[input].runs().iter().all(|run| run.stride > 0)
                && self.op.reads_operand(self.ir, input)
        };
        (0..self.is_weight.len()).filter(covers).min_by_key(|&input| !self.can_share_loops(input))
    }

    fn can_share_loops(&self, input: usize) -> bool {
        let view = &self.views[input];
        Structured::defining(self.ir, view.base).is_some()
            && !self.is_weight[input]
            && view.follows_base(self.ir)
            && self.maps[input].is_projected_permutation()
            && all_users_follow(self.ir, self.op.inputs(self.ir)[input], view)
    }

    /// The filter or the weights of a product, and the loop that only they and the result have.
    fn columns(&self) -> Option<(usize, usize)> {
        let is_binary = self.is_weight.len() == 2 && self.maps.len() == 3;
        (is_binary && is_product(self.ir, self.op)).then_some(())?;
        let last = self.output().results().iter().filter_map(|index| index.as_dim()).next_back();
        [1, 0].into_iter().filter(|&b| self.maps[b].is_projected_permutation()).find_map(|b| {
            let (a, own) = (self.maps[1 - b], self.maps[b].as_projected_permutation()?);
            let suits = |&dim: &usize| {
                !self.reduces[dim]
                    && !a.uses_dim(dim)
                    && self.extents[dim] >= LEAST_COLUMNS
                    && (has_windows(a) || self.is_weight[b] && Some(dim) == last)
            };
            Some((b, own.into_iter().filter(suits).max_by_key(|&dim| self.extents[dim])?))
        })
    }

    /// A width that divides the columns and is less than all of them.
    fn panel_width(&self, weights: usize, columns: usize, panel_bytes: i64) -> Option<i64> {
        let others = (0..self.extents.len()).filter(|&dim| !self.maps[weights].uses_dim(dim));
        let rows = others.fold(1i64, |rows, dim| rows.saturating_mul(self.extents[dim]));
        let element = self.ir.ty(self.op.inits(self.ir)[0]).element().bytes()?.max(4) as i64;
        let widest = panel_bytes * if rows <= FEW_ROWS { WIDER } else { 1 };
        let widths = std::iter::successors(Some(widest), |bytes| Some(bytes / 2));
        let mut widths = widths
            .take_while(|&bytes| bytes >= LEAST_PANEL_BYTES.min(panel_bytes).max(2 * element));
        let extent = self.extents[columns];
        let width = widths.find(|bytes| extent % (bytes / element) == 0)? / element;
        (width < extent).then_some(width)
    }

    /// Sorts loops by how far they step in an operand, unless one does not move it.
    fn sort_as_in_memory(&self, operand: usize, factors: &[Vec<i64>], parts: &mut [Part]) {
        let stride = |part: &Part| {
            let indices = self.maps[operand].results();
            let dim = indices.iter().position(|index| index.uses_dim(part.of))?;
            let runs = match indices[dim].as_dim() {
                Some(_) => self.views[operand].split(dim, &factors[part.of])?,
                None => self.views[operand].dims[dim].clone(),
            };
            Some(runs.get(part.position)?.stride)
        };
        if parts.iter().all(|part| stride(part).is_some()) {
            parts.sort_by_key(|part| Reverse(stride(part)));
        }
    }
}
