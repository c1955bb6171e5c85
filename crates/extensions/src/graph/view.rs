//! A tensor as strides into another one, which is all that a transpose, a broadcast, a fill or a
//! reshape makes.
//!
//!     transpose(expand(x: 128x384))  =  x as [12 by 32][128 by 384][32 by 1]
//!
//! Apart from the runs with a stride of zero, a view names each element of its base exactly once.

use super::shapes::Shapes;
use super::size::Size;
use std::cmp::Reverse;
use tilewright_ir::{AffineExpr, AffineMap, Ir, Rewriter, Value};
use tilewright_transforms::emit;

/// Positions that lie `stride` elements of the base apart. There are not known to be fewer than two.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    pub size: Size,
    pub stride: Size,
}

impl Run {
    /// Whether its positions are different elements.
    pub fn moves(&self) -> bool {
        self.stride != Size::ZERO
    }
}

#[derive(Clone, Debug)]
pub struct View {
    /// A tensor, or the scalar that every element equals.
    pub base: Value,
    /// For each dimension, the runs that it counts through, slowest first.
    pub dims: Vec<Vec<Run>>,
}

impl View {
    pub fn whole(base: Value, shape: &[Size]) -> Self {
        Self { base, dims: dense_runs(shape).into_iter().map(unless_unit).collect() }
    }

    pub fn uniform(scalar: Value, shape: &[Size]) -> Self {
        let spread = |&size: &Size| unless_unit(Run { size, stride: Size::ZERO });
        Self { base: scalar, dims: shape.iter().map(spread).collect() }
    }

    pub fn runs(&self) -> Vec<Run> {
        self.dims.concat()
    }

    pub fn shape(&self) -> Vec<Size> {
        self.dims.iter().map(|runs| runs.iter().map(|run| run.size).product()).collect()
    }

    pub fn reshaped(&self, shape: &[Size]) -> Option<Self> {
        let runs = self.runs();
        let dims = cut(&runs, shape).or_else(|| cut(&merged(&runs), shape))?;
        Some(Self { base: self.base, dims })
    }

    /// One run for each of `sizes`, whose product is the size of the dimension.
    pub fn split(&self, dim: usize, sizes: &[Size]) -> Option<Vec<Run>> {
        let runs = cut(&merged(&self.dims[dim]), sizes)?.concat();
        (runs.len() == sizes.len()).then_some(runs)
    }

    /// Whether its runs are the dimensions of its base, so that no reshape need lie between them.
    pub fn follows_base(&self, ir: &Ir) -> bool {
        let runs = self.runs();
        runs.len() == ir.ty(self.base).rank() && runs.iter().all(Run::moves)
    }

    /// The tensor that the view stands for.
    pub(super) fn build(&self, rw: &mut Rewriter, shapes: &mut Shapes) -> Value {
        if !rw.ty(self.base).is_shaped() {
            return shapes.filled(rw, &self.shape(), self.base);
        }
        let (runs, mut dense) = (self.runs(), self.base);
        if !is_in_order(&runs) {
            dense = gather(rw, shapes, self.base, &runs);
        }
        shapes.reshape(rw, dense, &self.shape())
    }
}

fn unless_unit(run: Run) -> Vec<Run> {
    Vec::from_iter((run.size != Size::ONE).then_some(run))
}

pub fn sizes_of(runs: &[Run]) -> Vec<Size> {
    runs.iter().map(|run| run.size).collect()
}

pub fn dense_runs(shape: &[Size]) -> Vec<Run> {
    let run =
        |dim: usize| Run { size: shape[dim], stride: shape[dim + 1..].iter().copied().product() };
    (0..shape.len()).map(run).collect()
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

/// Deals all of `runs` out to dimensions of these sizes, splitting a run where one ends within it.
fn cut(runs: &[Run], sizes: &[Size]) -> Option<Vec<Vec<Run>>> {
    let mut rest: Vec<_> = runs.iter().rev().copied().collect();
    let take = |&size: &Size| {
        let (mut taken, mut missing) = (Vec::new(), size);
        while missing != Size::ONE {
            let mut run = rest.pop()?;
            if missing.divided_by(run.size).is_none() {
                let left = run.size.divided_by(missing)?;
                rest.push(Run { size: left, ..run });
                run = Run { size: missing, stride: run.stride * left };
            }
            missing = missing.divided_by(run.size)?;
            taken.push(run);
        }
        Some(taken)
    };
    sizes.iter().map(take).collect::<Option<_>>().filter(|_| rest.is_empty())
}

/// `base` with a dimension for each run that moves, and the map that takes `loops` there.
pub(super) fn indexed(
    rw: &mut Rewriter,
    shapes: &mut Shapes,
    base: Value,
    loops: usize,
    mut indices: Vec<(Run, AffineExpr)>,
) -> (Value, AffineMap) {
    indices.retain(|(run, _)| run.moves());
    indices.sort_by_key(|(run, _)| Reverse(run.stride));
    let (runs, indices): (Vec<_>, Vec<_>) = indices.into_iter().unzip();
    (shapes.reshape(rw, base, &sizes_of(&runs)), AffineMap::of(loops, 0, indices))
}

/// A dense tensor with a dimension for each run. It is `base` reshaped wherever that will do.
pub(super) fn gather(rw: &mut Rewriter, shapes: &mut Shapes, base: Value, runs: &[Run]) -> Value {
    let (shape, ty) = (sizes_of(runs), rw.ty(base));
    if !ty.is_shaped() {
        return shapes.filled(rw, &shape, base);
    }
    if is_in_order(runs) {
        return shapes.reshape(rw, base, &shape);
    }
    let indices = runs.iter().copied().zip((0..).map(AffineExpr::dim)).collect();
    let (source, map) = indexed(rw, shapes, base, runs.len(), indices);
    let blank = shapes.empty(rw, &shape, ty.element());
    let copy = emit::pointwise(rw, &[source], &[map], blank, |_, elements| elements[0]);
    rw.result(copy, 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(size: i64, stride: i64) -> Run {
        Run { size: Size::fixed(size), stride: Size::fixed(stride) }
    }

    fn shape(sizes: [i64; 2]) -> [Size; 2] {
        sizes.map(Size::fixed)
    }

    #[test]
    fn a_reshape_splits_runs_and_merges_those_that_nest() {
        let heads = [vec![run(12, 32)], vec![run(2, 16), run(16, 1)]];
        assert_eq!(cut(&dense_runs(&shape([24, 16])), &shape([12, 32])).unwrap(), heads);
        assert_eq!(cut(&dense_runs(&shape([2, 3])), &shape([3, 2])), None);
        assert_eq!(merged(&dense_runs(&shape([2, 3]))), [run(6, 1)]);
        assert_eq!(merged(&[run(2, 1), run(3, 2)]).len(), 2);
    }

    #[test]
    fn an_open_size_is_split_off_only_whole() {
        let (batch, heads) = (Size::open(0), Size::fixed(12));
        let both = dense_runs(&[batch * heads]);
        let apart = [vec![Run { size: batch, stride: heads }], vec![run(12, 1)]];
        assert_eq!(cut(&both, &[batch, heads]).unwrap(), apart);
        assert_eq!(cut(&both, &[Size::fixed(24), batch]), None);
        assert_eq!(cut(&both, &[batch]), None);
    }
}
