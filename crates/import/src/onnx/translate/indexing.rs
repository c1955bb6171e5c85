//! Gathers and scatters.

use super::prelude::*;

pub const OPS: Table = &[
    (
        "Gather",
        One(|b, node| b.gather(node.input(0)?, node.input(1)?, node.axis(node.input(0)?, 0)?)),
    ),
    (
        "GatherElements",
        One(|b, node| {
            b.gather_elements(node.input(0)?, node.input(1)?, node.axis(node.input(0)?, 0)?)
        }),
    ),
    ("GatherND", One(gather_slices)),
    ("OneHot", One(one_hot)),
    ("ReverseSequence", One(reverse_sequence)),
    ("Scatter", One(scatter_elements)),
    ("ScatterElements", One(scatter_elements)),
    ("ScatterND", One(scatter_slices)),
    ("TensorScatter", One(scatter_cache)),
];

/// A tensor whose last axis holds the leading indices of slices of another.
struct Places<'a> {
    indices: &'a Tensor,
    table: &'a Tensor,
    /// How many first axes the two share, and how many indices follow those.
    batch: usize,
    depth: usize,
}

impl<'a> Places<'a> {
    fn of(table: &'a Tensor, indices: &'a Tensor, batch: i64) -> Result<Self> {
        let last = indices.axis(-1)?;
        let Some(depth) = indices.size(last).as_const() else {
            bail!("the last size of the indices must be fixed")
        };
        let fits = (0..=last as i64).contains(&batch) && batch + depth <= table.rank() as i64;
        ensure!(fits, "the indices {indices} do not fit {table}");
        Ok(Self { indices, table, batch: batch as usize, depth: depth as usize })
    }

    /// That of all the slices together.
    fn shape(&self) -> Vec<Size> {
        [
            &self.indices.shape()[..self.indices.rank() - 1],
            &self.table.shape()[self.batch + self.depth..],
        ]
        .concat()
    }

    /// The place in the table of an element of the slices.
    fn at(&self, index: &[Expr]) -> Vec<Expr> {
        let (outer, inner) = index.split_at(self.indices.rank() - 1);
        let entry = |at: usize| {
            let entry = self.indices.at([outer, &[Expr::index(at as i64)]].concat());
            entry.wrapped_index(self.table.size(self.batch + at))
        };
        [&outer[..self.batch], &Vec::from_iter((0..self.depth).map(entry)), inner].concat()
    }
}

fn gather_slices(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [table, indices] = node.first()?;
    if indices.shape().last().is_some_and(|depth| depth.is(1)) && node.int("batch_dims", 0) == 0 {
        let rows = b.squeeze(indices, indices.rank() - 1)?;
        return b.gather(table, &rows, 0);
    }
    let places = Places::of(table, indices, node.int("batch_dims", 0))?;
    b.compute(&places.shape(), |index| table.at(places.at(index)))
}

/// `place` maps the index of an update to that in the target.
fn scatter(
    b: &mut Builder,
    node: &Node,
    updates: &Tensor,
    shape: &[Size],
    place: impl Fn(&[Expr]) -> Vec<Expr>,
) -> Result<Tensor> {
    let (target, word) =
        (node.input(0)?, node.word("reduction", &["none", "add", "mul", "max", "min", "mean"])?);
    let combine = |old: &Expr, new: Expr| match word {
        "none" => new,
        "mul" => old * new,
        "max" => old.max(new),
        "min" => old.min(new),
        _ => old + new,
    };
    if word != "mean" {
        return b
            .scatter(target, shape, |index, old| (place(index), combine(old, updates.at(index))));
    }
    let wide = if target.dtype().is_float() { DType::F64 } else { DType::I64 };
    let (sums, ones) = (b.cast(target, wide)?, b.full(target.shape(), 1, wide)?);
    let sums =
        b.scatter(&sums, shape, |index, old| (place(index), old + updates.at(index).cast(wide)))?;
    let counts = b.scatter(&ones, shape, |index, old| (place(index), old + 1))?;
    b.map([&sums, &counts], |[sum, count]| {
        (if wide.is_float() { sum / count } else { sum.floor_div(count) }).cast(target.dtype())
    })
}

fn scatter_elements(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [target, indices, updates] = node.first()?;
    let (axis, updates) = (node.axis(target, 0)?, b.with_shape(updates, indices.shape())?);
    ensure!(indices.rank() == target.rank(), "the indices {indices} do not fit {target}");
    scatter(b, node, &updates, indices.shape(), |index| {
        replaced(index, axis, indices.at(index).wrapped_index(target.size(axis)))
    })
}

fn scatter_slices(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [target, indices, updates] = node.first()?;
    let places = Places::of(target, indices, 0)?;
    let updates = b.with_shape(updates, &places.shape())?;
    scatter(b, node, &updates, updates.shape(), |index| places.at(index))
}

fn scatter_cache(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [cache, update] = node.first()?;
    let (axis, is_circular) =
        (node.axis(cache, -2)?, node.word("mode", &["linear", "circular"])? == "circular");
    ensure!(update.rank() == cache.rank(), "the update {update} does not fit {cache}");
    b.scatter(cache, update.shape(), |index, _| {
        let position =
            &index[axis] + node.optional(2).map_or(Expr::index(0), |starts| starts.at(&index[..1]));
        let position = if is_circular { position.modulo(cache.size(axis)) } else { position };
        (replaced(index, axis, position), update.at(index))
    })
}

fn one_hot(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [indices, depth, values] = node.first()?;
    let depth = b.size_of(&depth.item().cast(DType::I64))?;
    let (axis, mut shape) = (
        crate::ops::axis_among(node.int("axis", -1), indices.rank() + 1)?,
        indices.shape().to_vec(),
    );
    shape.insert(axis, depth.clone());
    b.compute(&shape, |index| {
        let hot = indices.at(spliced(index, axis, &[])).cast(DType::I64).wrapped_index(&depth);
        hot.eq(&index[axis]).select(values.at([1]), values.at([0]))
    })
}

fn reverse_sequence(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, lengths] = node.first()?;
    let (batch, time) = (x.axis(node.int("batch_axis", 1))?, x.axis(node.int("time_axis", 0))?);
    b.compute(x.shape(), |index| {
        let mirrored = lengths.at([&index[batch]]) - 1 - &index[time];
        x.at(replaced(index, time, mirrored.ge(0).select(&mirrored, &index[time])))
    })
}
