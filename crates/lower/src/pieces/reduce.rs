//! Sums. They are computed where they stand, one term of every accumulator after another, which
//! for a contraction is a sequence of outer products: loads, broadcasts and fused multiply-adds.

use super::Pieces;
use super::geometry::{Coord, Grid, PIECES_PER_STEP, Piece, last_long_dim};
use crate::rearrange;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{Rewriter, Type, Value};
use tilewright_transforms::vector::build;

/// A sum with more additions of pieces than this becomes a loop.
const MAX_UNROLLED_STEPS: i64 = 512;
/// Enough to hide the latency of an addition, and few enough for any machine's registers.
const MAX_PARTIAL_SUMS: i64 = 8;

struct Sum {
    kind: CombiningKind,
    source: Value,
    start: Value,
    /// The source's dimension for each of the result.
    kept: Vec<usize>,
    /// The source's shape, with one in the place of those.
    terms: Vec<i64>,
}

impl Sum {
    /// The piece of the source at `term` that adds to the piece `result`.
    fn addend(&self, result: &Piece, term: &Piece) -> Piece {
        let mut at: Vec<Coord> = term.at.clone();
        self.kept.iter().zip(&result.at).for_each(|(&dim, &coord)| at[dim] = coord);
        Piece { at, lanes: term.lanes.or(result.lanes.map(|(dim, count)| (self.kept[dim], count))) }
    }
}

/// Combines halves while there are any. LLVM would take a float maximum one lane after another.
fn fold_lanes(rw: &mut Rewriter, kind: CombiningKind, mut lanes: Value) -> Value {
    while let &[count] = rw.ty(lanes).shape()
        && count % 2 == 0
    {
        let [low, high] =
            [0, count / 2].map(|first| rearrange::lanes_of(rw, lanes, first, count / 2));
        lanes = build::combine(rw, kind, low, high);
    }
    vector::Reduction::build(rw, rw.ty(lanes).element(), lanes, None, kind).dest(rw)
}

impl Pieces {
    pub fn reduce(&mut self, rw: &mut Rewriter, op: vector::MultiDimReduction) {
        let (source, start, result) = (op.source(rw), op.acc(rw), op.dest(rw));
        let shape = rw.ty(source).shape();
        let kept: Vec<_> = (0..shape.len())
            .filter(|&dim| !op.reduction_dims(rw).contains(&(dim as i64)))
            .collect();
        let terms =
            (0..shape.len()).map(|dim| if kept.contains(&dim) { 1 } else { shape[dim] }).collect();
        let sum = Sum { kind: op.kind(rw), source, start, kept, terms };

        let cheap = self.cheap_dims(rw, source, &mut 64);
        let of_result = |&dim: &usize| sum.kept.iter().position(|&kept| kept == dim);
        let of_start = self.cheap_dims(rw, start, &mut 64).first().copied();
        let shared = of_start.filter(|&lane| cheap.contains(&sum.kept[lane]));
        let lane = shared.or_else(|| cheap.iter().filter_map(of_result).max());
        let fallback = of_start.or(last_long_dim(rw.ty(result).shape()));
        // Terms that lie side by side are added across lanes, unless transposing them is cheaper.
        let across = cheap
            .iter()
            .copied()
            .chain(last_long_dim(&sum.terms).filter(|_| fallback.is_none()))
            .next();
        let is_long =
            |&dim: &usize| fallback.is_none_or(|lane| shape[dim] >= shape[sum.kept[lane]]);
        match across.filter(|dim| lane.is_none() && is_long(dim)) {
            Some(dim) => {
                let terms =
                    Grid { shape: sum.terms.clone(), ..self.grid(rw.ty(source), Some(dim)) };
                self.hold(rw, result, self.grid(rw.ty(result), None), &mut |pieces, rw, group| {
                    group
                        .chunks(MAX_PARTIAL_SUMS as usize)
                        .flat_map(|elements| pieces.add_across_lanes(rw, &sum, &terms, elements))
                        .collect()
                });
            }
            None => {
                let grid = self.grid(rw.ty(result), lane.or(fallback));
                self.hold(rw, result, grid, &mut |pieces, rw, group| {
                    pieces.add_lane_by_lane(rw, &sum, group)
                });
            }
        }
    }

    fn add_lane_by_lane(&mut self, rw: &mut Rewriter, sum: &Sum, group: &[Piece]) -> Vec<Value> {
        let starts: Vec<_> = group.iter().map(|piece| self.get(rw, sum.start, piece)).collect();
        let terms = Grid { shape: sum.terms.clone(), lane: None, width: 1, span: 1 };
        terms.sweep_within(
            rw,
            MAX_UNROLLED_STEPS / group.len() as i64,
            &starts,
            &mut |rw, terms, sums| {
                let mut sums = sums.to_vec();
                for term in terms {
                    for (total, piece) in sums.iter_mut().zip(group) {
                        let addend = self.get(rw, sum.source, &sum.addend(piece, term));
                        *total = build::combine(rw, sum.kind, *total, addend);
                    }
                }
                sums
            },
        )
    }

    /// Keeps several partial sums, so that an addition need not wait for the one before. The
    /// `elements` of the result advance together, and so share what their terms have in common.
    fn add_across_lanes(
        &mut self,
        rw: &mut Rewriter,
        sum: &Sum,
        terms: &Grid,
        elements: &[Piece],
    ) -> Vec<Value> {
        let scalar = rw.ty(sum.source).element();
        let collapse = |rw: &mut Rewriter, total, lanes| {
            let lanes = match rw.ty(lanes).is_vector() {
                true => fold_lanes(rw, sum.kind, lanes),
                false => lanes,
            };
            build::combine(rw, sum.kind, total, lanes)
        };
        let full = Type::vector(&[terms.width], scalar);
        let whole_pieces = terms.lane.map_or(0, |dim| terms.shape[dim] / terms.width);
        let partials = whole_pieces
            .min(PIECES_PER_STEP)
            .min(MAX_PARTIAL_SUMS / elements.len() as i64) as usize;
        // For each element, a scalar and then its vectors.
        let mut sums = Vec::new();
        for element in elements {
            sums.push(self.get(rw, sum.start, element));
            sums.resize(sums.len() + partials, rearrange::neutral(rw, sum.kind, full));
        }
        let sums = terms.sweep_within(rw, 4 * PIECES_PER_STEP, &sums, &mut |rw, terms, sums| {
            let mut sums = sums.to_vec();
            for (number, term) in terms.iter().enumerate() {
                for (element, sums) in elements.iter().zip(sums.chunks_mut(1 + partials)) {
                    let addend = self.get(rw, sum.source, &sum.addend(element, term));
                    if rw.ty(addend) == full {
                        let partial = 1 + number % partials;
                        sums[partial] = build::combine(rw, sum.kind, sums[partial], addend);
                    } else {
                        sums[0] = collapse(rw, sums[0], addend);
                    }
                }
            }
            sums
        });
        let total = |sums: &[Value]| {
            let lanes = sums[1..].iter().copied().reduce(|a, b| build::combine(rw, sum.kind, a, b));
            lanes.map_or(sums[0], |lanes| collapse(rw, sums[0], lanes))
        };
        sums.chunks(1 + partials).map(total).collect()
    }
}
