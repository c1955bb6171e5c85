//! Ops whose positions come from data. A negative index counts from the end, and one that is out
//! of range stops the program.

use super::{Reduction, Span, replaced};
use crate::builder::{Builder, Loop};
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::tensor;
use tilewright_transforms::emit::{self, Range};

impl Builder {
    /// The parts of `table` at `indices` along `axis`, whose place the dimensions of `indices` take.
    pub fn gather(&mut self, table: &Tensor, indices: &Tensor, axis: usize) -> Result<Tensor> {
        table.check_axis(axis)?;
        let (size, shape) =
            (table.size(axis), super::spliced(table.shape(), axis, indices.shape()));
        if let Some(index) =
            indices.as_uniform().and_then(|it| it.as_size()).filter(|_| indices.count().is(1))
        {
            let position = self.size_less(index, 0) * size + index;
            let part = self.narrow(table, axis, Span::new(position, 1))?;
            return self.reshape(&part, &shape);
        }
        self.compute(&shape, |index| {
            let (before, rest) = index.split_at(axis);
            let (own, after) = rest.split_at(indices.rank());
            table.at([before, &[indices.at(own).wrapped_index(size)], after].concat())
        })
    }

    /// For each index of `indices`, the element of `table` there, but at that entry along `axis`.
    pub fn gather_elements(
        &mut self,
        table: &Tensor,
        indices: &Tensor,
        axis: usize,
    ) -> Result<Tensor> {
        table.check_axis(axis)?;
        ensure!(indices.rank() == table.rank(), "the indices {indices} do not fit {table}");
        self.compute(indices.shape(), |index| {
            table.at(replaced(index, axis, indices.at(index).wrapped_index(table.size(axis))))
        })
    }

    /// Writes into `target` once for each index of `shape`, in row-major order. `update` gets that
    /// index and the element that is overwritten, and gives the place and the new element.
    pub fn scatter(
        &mut self,
        target: &Tensor,
        shape: &[Size],
        update: impl FnOnce(&[Expr], &Expr) -> (Vec<Expr>, Expr),
    ) -> Result<Tensor> {
        self.check_shape(shape)?;
        let (loops, dtype) = (Loop::over(shape, &[]), target.dtype());
        let (place, element) = update(&Loop::indices(&loops), &Expr::running(0, dtype));
        let fits =
            place.len() == target.rank() && !place.iter().any(|index| index.dtype().is_float());
        ensure!(fits && element.dtype() == dtype, "the updates do not fit {target}");
        if shape.iter().any(|size| size.is(0)) {
            return Ok(target.clone());
        }
        let place: Vec<_> = place.iter().map(|index| index.cast(DType::Index)).collect();
        let (place, element) =
            (self.body(&place, loops.len(), 0)?, self.body(&[element], loops.len(), 1)?);
        let ranges: Vec<_> = self.mixed(shape).into_iter().map(Range::up_to).collect();
        let (whole, rw) = (self.value(target), &mut self.rewriter());
        let nest = emit::for_nest(rw, &ranges, &[whole], |rw, index, whole| {
            let place = place.emit(rw, index, &[]);
            let old = tensor::Extract::build(rw, dtype.ir_type(), whole[0], &place).result(rw);
            let new = element.emit(rw, index, &[old])[0];
            vec![tensor::Insert::build(rw, rw.ty(whole[0]), new, whole[0], &place).result(rw)]
        });
        Ok(self.adopt(nest.results[0], dtype, target.shape()))
    }

    /// The inverse of [`Self::gather_elements`]. An update replaces an element, or is combined with it.
    pub fn scatter_elements(
        &mut self,
        target: &Tensor,
        indices: &Tensor,
        updates: &Tensor,
        axis: usize,
        reduction: Option<Reduction>,
    ) -> Result<Tensor> {
        target.check_axis(axis)?;
        ensure!(indices.rank() == target.rank(), "the indices {indices} do not fit {target}");
        self.scatter(target, indices.shape(), |index, old| {
            let (place, update) =
                (indices.at(index).wrapped_index(target.size(axis)), updates.at(index));
            (
                replaced(index, axis, place),
                reduction.map_or(update.clone(), |it| it.combine(old, &update)),
            )
        })
    }

    /// The row-major `I64` positions of the elements that are not zero. Their count depends on data.
    pub fn nonzero_positions(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let flat = self.merge_axes(tensor, 0..tensor.rank())?;
        let marks = self.map([&flat], |[x]| x.cast(DType::Bool).cast(DType::I64))?;
        let count = self.reduce(&marks, &[0], Reduction::Sum)?;
        let count = self.size_of(&count.item())?;
        let ranks = self.scan(&marks, 0, Reduction::Sum)?;
        // All zeros go to one more place, which is then cut off.
        self.check_shape(std::slice::from_ref(&count))?;
        let places = self.full(&[&count + 1], 0, DType::I64)?;
        let places = self.scatter(&places, flat.shape(), |index, _| {
            (vec![marks.at(index).select(ranks.at(index) - 1, &count)], index[0].cast(DType::I64))
        })?;
        self.narrow(&places, 0, Span::new(0, count))
    }

    /// The `I64` indices of the elements that are not zero, one in each row.
    pub fn nonzero(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let positions = self.nonzero_positions(tensor)?;
        self.compute(&[positions.size(0).clone(), (tensor.rank() as i64).into()], |index| {
            let coordinates = positions.at([&index[0]]).unflatten(tensor.shape());
            let chosen = (0i64..)
                .zip(coordinates)
                .fold(Expr::index(0), |other, (axis, own)| index[1].eq(axis).select(own, other));
            chosen.cast(DType::I64)
        })
    }
}
