//! A tensor as strides into another one, which is all that a transpose, a broadcast, a fill or a
//! reshape makes.
//!
//!     transpose(expand(x: 128x384))  =  x as [12 by 32][128 by 384][32 by 1]
//!
//! Apart from the runs with a stride of zero, a view names each element of its base exactly once.

use std::cmp::Reverse;
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mixed, Rewriter, Value};
use tilewright_transforms::emit;

/// More than one position, each `stride` elements of the base after the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub size: i64,
    pub stride: i64,
}

#[derive(Clone, Debug)]
pub struct View {
    /// A tensor, or the scalar that every element equals.
    pub base: Value,
    /// For each dimension, the runs that it counts through, slowest first.
    pub dims: Vec<Vec<Run>>,
}

impl View {
    pub fn whole(ir: &Ir, base: Value) -> Self {
        Self { base, dims: dense_runs(ir.ty(base).shape()).into_iter().map(unless_unit).collect() }
    }

    pub fn uniform(scalar: Value, shape: &[i64]) -> Self {
        let spread = |&size: &i64| unless_unit(Run { size, stride: 0 });
        Self { base: scalar, dims: shape.iter().map(spread).collect() }
    }

    pub fn runs(&self) -> Vec<Run> {
        self.dims.concat()
    }

    pub fn reshaped(&self, shape: &[i64]) -> Option<Self> {
        let runs = self.runs();
        let dims = cut(&runs, shape).or_else(|| cut(&merged(&runs), shape))?;
        Some(Self { base: self.base, dims })
    }

    /// One run for each of `sizes`, whose product is the size of the dimension.
    pub fn split(&self, dim: usize, sizes: &[i64]) -> Option<Vec<Run>> {
        let runs = cut(&merged(&self.dims[dim]), sizes)?.concat();
        (runs.len() == sizes.len()).then_some(runs)
    }

    /// Whether its runs are the dimensions of its base, so that no reshape need lie between them.
    pub fn follows_base(&self, ir: &Ir) -> bool {
        let runs = self.runs();
        runs.len() == ir.ty(self.base).rank() && runs.iter().all(|run| run.stride > 0)
    }

    /// The tensor of this shape that the view stands for.
    pub fn build(&self, rw: &mut Rewriter, shape: &[i64]) -> Value {
        if !rw.ty(self.base).is_shaped() {
            return emit::filled(rw, &constants(shape), self.base);
        }
        let (runs, mut dense) = (self.runs(), self.base);
        if !is_in_order(&runs) {
            dense = gather(rw, self.base, &runs);
        }
        reshape(rw, dense, shape)
    }
}

fn unless_unit(run: Run) -> Vec<Run> {
    Vec::from_iter((run.size > 1).then_some(run))
}

pub fn constants(sizes: &[i64]) -> Vec<Mixed> {
    sizes.iter().copied().map(Mixed::Const).collect()
}

pub fn sizes_of(runs: &[Run]) -> Vec<i64> {
    runs.iter().map(|run| run.size).collect()
}

pub fn dense_runs(shape: &[i64]) -> Vec<Run> {
    let strides = tilewright_ir::Type::row_major_strides(shape);
    shape.iter().zip(strides).map(|(&size, stride)| Run { size, stride }).collect()
}

/// Whether the runs visit a base from its first element to its last.
pub fn is_in_order(runs: &[Run]) -> bool {
    runs == dense_runs(&sizes_of(runs))
}

fn merged(runs: &[Run]) -> Vec<Run> {
    let mut merged = Vec::<Run>::new();
    for &run in runs {
        match merged.last_mut().filter(|outer| outer.stride == run.size * run.stride) {
            Some(outer) => *outer = Run { size: outer.size * run.size, stride: run.stride },
            None => merged.push(run),
        }
    }
    merged
}

/// Deals `runs` out to dimensions of these sizes, splitting a run where one ends within it.
fn cut(runs: &[Run], sizes: &[i64]) -> Option<Vec<Vec<Run>>> {
    let mut rest: Vec<_> = runs.iter().rev().copied().collect();
    let take = |&size: &i64| {
        let (mut taken, mut missing) = (Vec::new(), size);
        while missing > 1 {
            let mut run = rest.pop()?;
            if missing % run.size != 0 {
                let left = (run.size % missing == 0).then_some(run.size / missing)?;
                rest.push(Run { size: left, ..run });
                run = Run { size: missing, stride: run.stride * left };
            }
            missing /= run.size;
            taken.push(run);
        }
        Some(taken)
    };
    sizes.iter().map(take).collect()
}

/// `base` with a dimension for each run that moves, and the map that takes `loops` there.
pub fn indexed(
    rw: &mut Rewriter,
    base: Value,
    loops: usize,
    mut indices: Vec<(Run, AffineExpr)>,
) -> (Value, AffineMap) {
    indices.retain(|(run, _)| run.stride > 0);
    indices.sort_by_key(|(run, _)| Reverse(run.stride));
    let (runs, indices): (Vec<_>, Vec<_>) = indices.into_iter().unzip();
    (reshape(rw, base, &sizes_of(&runs)), AffineMap::of(loops, 0, indices))
}

/// A dense tensor with a dimension for each run. It is `base` reshaped wherever that will do.
pub fn gather(rw: &mut Rewriter, base: Value, runs: &[Run]) -> Value {
    let (shape, ty) = (sizes_of(runs), rw.ty(base));
    if !ty.is_shaped() {
        return emit::filled(rw, &constants(&shape), base);
    }
    if is_in_order(runs) {
        return reshape(rw, base, &shape);
    }
    let indices = runs.iter().copied().zip((0..).map(AffineExpr::dim)).collect();
    let (source, map) = indexed(rw, base, runs.len(), indices);
    let blank = emit::empty(rw, &constants(&shape), ty.element());
    let copy = emit::pointwise(rw, &[source], &[map], blank, |_, elements| elements[0]);
    rw.result(copy, 0)
}

/// The same elements in the same order, by a collapse to what both shapes share and an expansion.
pub fn reshape(rw: &mut Rewriter, source: Value, shape: &[i64]) -> Value {
    let from = rw.ty(source).shape();
    if from == shape {
        return source;
    }
    let totals = |shape: &[i64]| -> Vec<i64> {
        let running = shape.iter().scan(1, |total, size| {
            *total *= size;
            Some(*total)
        });
        running.collect()
    };
    let mut shared = totals(from);
    shared.retain(|total| *total > 1 && totals(shape).contains(total));
    shared.dedup();
    let groups = |shape: &[i64]| {
        let mut groups = vec![Vec::new(); shared.len()];
        for (dim, total) in totals(shape).into_iter().enumerate().filter(|_| !shared.is_empty()) {
            groups[shared.partition_point(|&end| end < total)].push(dim);
        }
        groups
    };
    let collapsed = emit::collapse(rw, source, &groups(from));
    emit::expand(rw, collapsed, &groups(shape), &constants(shape))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reshape_splits_runs_and_merges_those_that_nest() {
        let run = |size, stride| Run { size, stride };
        let heads = [vec![run(12, 32)], vec![run(2, 16), run(16, 1)]];
        assert_eq!(cut(&dense_runs(&[24, 16]), &[12, 32]).unwrap(), heads);
        assert_eq!(cut(&dense_runs(&[2, 3]), &[3, 2]), None);
        assert_eq!(merged(&dense_runs(&[2, 3])), [run(6, 1)]);
        assert_eq!(merged(&[run(2, 1), run(3, 2)]).len(), 2);
    }
}
