//! Ops that keep all elements: reshapes, transposes and repeats.

use super::{replaced, spliced};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{Data, Expr, Size, Tensor};
use tilewright_ir::Attr;
use tilewright_ir::dialects::linalg;
use tilewright_transforms::emit;

/// The positions in two shapes at which both may be cut into parts of equal counts.
struct Cut {
    from: usize,
    to: usize,
}

impl Builder {
    /// The same elements in the same order, as a collapse and an expansion.
    pub fn reshape(&mut self, tensor: &Tensor, shape: &[Size]) -> Result<Tensor> {
        self.check_shape(shape)?;
        let (from, subject) = (tensor.shape(), "the number of elements in a reshape");
        if self.same_shape(from, shape) {
            return self.with_shape(tensor, shape);
        }
        let is_empty = shape.iter().any(|size| size.is(0));
        let is_plain =
            tensor.as_uniform().is_some() || tensor.is_known() && Size::constants(shape).is_some();
        if is_plain || is_empty {
            self.require_equal(&Size::product(shape), &tensor.count(), subject)?;
            return Ok(Tensor::new(tensor.dtype(), shape, tensor.data.clone()));
        }
        if from.is_empty() || shape.is_empty() {
            let single = self.with_shape(tensor, &vec![1.into(); from.len()])?;
            shape.iter().try_for_each(|size| self.require_equal(size, &1.into(), subject))?;
            let (value, rw) = (self.value(&single), &mut self.rewriter());
            let scalar = emit::collapse(rw, value, &[]);
            let value = emit::expand(rw, scalar, &[], &vec![1.into(); shape.len()]);
            return Ok(self.adopt(value, tensor.dtype(), shape));
        }
        let cuts = self.cuts(from, shape);
        for pair in cuts.windows(2) {
            let old = Size::product(&from[pair[0].from..pair[1].from]);
            self.require_equal(&Size::product(&shape[pair[0].to..pair[1].to]), &old, subject)?;
        }
        let groups = |end: fn(&Cut) -> usize| {
            emit::groups_of(cuts.windows(2).map(|pair| end(&pair[1]) - end(&pair[0])))
        };
        let (value, sizes, rw) = (self.value(tensor), self.mixed(shape), &mut self.rewriter());
        let collapsed = emit::collapse(rw, value, &groups(|cut| cut.from));
        let value = emit::expand(rw, collapsed, &groups(|cut| cut.to), &sizes);
        Ok(self.adopt(value, tensor.dtype(), shape))
    }

    /// From the starts of both shapes to their ends. No part is empty, and none is only ones.
    fn cuts(&self, from: &[Size], to: &[Size]) -> Vec<Cut> {
        let inner_ends = |shape: &[Size]| {
            let mut ends: Vec<_> = (1..=shape.len()).filter(|&end| !shape[end - 1].is(1)).collect();
            ends.pop();
            ends
        };
        let (mut cuts, ends) = (vec![Cut { from: 0, to: 0 }], inner_ends(to));
        for end in inner_ends(from) {
            let last = &cuts[cuts.len() - 1];
            let (before, after) =
                (Size::product(&from[last.from..end]), Size::product(&from[end..]));
            let fits = |&&other: &&usize| {
                self.same(&before, &Size::product(&to[last.to..other]))
                    || self.same(&after, &Size::product(&to[other..]))
            };
            let found = ends.iter().filter(|&&other| other > last.to).find(fits);
            cuts.extend(found.map(|&to| Cut { from: end, to }));
        }
        cuts.push(Cut { from: from.len(), to: to.len() });
        cuts
    }

    /// The size that a reshape of `shape` leaves for one more dimension beside `others`.
    pub fn remaining_size(&mut self, shape: &[Size], others: &[Size]) -> Result<Size> {
        let (mut above, mut below) = (shape.to_vec(), Vec::new());
        for size in others {
            match above.iter().position(|own| self.same(own, size)) {
                Some(position) => _ = above.remove(position),
                None => below.push(size),
            }
        }
        let divisor = Size::product(below);
        ensure!(!divisor.is(0), "a size cannot be inferred beside a size of 0");
        Ok(self.size_div(Size::product(&above), divisor))
    }

    /// With a new dimension of size 1 at `axis`.
    pub fn unsqueeze(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        ensure!(axis <= tensor.rank(), "{tensor} cannot get a dimension at {axis}");
        let (before, after) = tensor.shape().split_at(axis);
        self.reshape(tensor, &[before, &[1.into()], after].concat())
    }

    /// Without the dimension at `axis`, whose size must be 1.
    pub fn squeeze(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        let single = self.with_shape(tensor, &replaced(tensor.shape(), axis, 1.into()))?;
        self.reshape(&single, &spliced(tensor.shape(), axis, &[]))
    }

    /// With the dimension at `axis` split into these.
    pub fn split_axis(&mut self, tensor: &Tensor, axis: usize, sizes: &[Size]) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        self.reshape(tensor, &spliced(tensor.shape(), axis, sizes))
    }

    /// With this range of dimensions as one.
    pub fn merge_axes(&mut self, tensor: &Tensor, axes: std::ops::Range<usize>) -> Result<Tensor> {
        let shape = tensor.shape();
        let Some(merged) = shape.get(axes.clone()) else {
            bail!("{tensor} has no dimensions {axes:?}")
        };
        self.reshape(
            tensor,
            &[&shape[..axes.start], &[Size::product(merged)], &shape[axes.end..]].concat(),
        )
    }

    /// Dimension `i` of the result is dimension `order[i]` of `tensor`.
    pub fn transpose(&mut self, tensor: &Tensor, order: &[usize]) -> Result<Tensor> {
        let place = |axis: usize| order.iter().position(|&other| other == axis);
        let places: Option<Vec<_>> = (0..tensor.rank()).map(place).collect();
        let Some(places) = places.filter(|_| order.len() == tensor.rank()) else {
            bail!("{order:?} is no order of the dimensions of {tensor}");
        };
        let shape: Vec<_> = order.iter().map(|&axis| tensor.size(axis).clone()).collect();
        if order.iter().filter(|&&axis| !tensor.size(axis).is(1)).is_sorted() {
            return self.reshape(tensor, &shape);
        }
        if !matches!(tensor.data, Data::Value(_)) {
            return self.compute(&shape, |index| tensor.at(places.iter().map(|&at| &index[at])));
        }
        let order = Attr::i64_array(&Vec::from_iter(order.iter().map(|&axis| axis as i64)));
        let blank = self.blank(&shape, tensor.dtype())?;
        self.named(linalg::Transpose::KIND, &[tensor], &blank, &[("permutation", order)])
    }

    /// With the dimension at `from` moved to `to`.
    pub fn move_axis(&mut self, tensor: &Tensor, from: usize, to: usize) -> Result<Tensor> {
        tensor.check_axis(from.max(to))?;
        let mut order: Vec<_> = (0..tensor.rank()).filter(|&axis| axis != from).collect();
        order.insert(to, from);
        self.transpose(tensor, &order)
    }

    /// With its last two dimensions swapped.
    pub fn transpose_matrices(&mut self, tensor: &Tensor) -> Result<Tensor> {
        self.move_axis(tensor, tensor.axis(-2)?, tensor.rank() - 1)
    }

    /// The whole tensor, `counts[axis]` times along each axis.
    pub fn tile(&mut self, tensor: &Tensor, counts: &[Size]) -> Result<Tensor> {
        ensure!(counts.len() == tensor.rank(), "{tensor} needs one count for each dimension");
        if counts.iter().all(|count| count.is(1)) {
            return Ok(tensor.clone());
        }
        let pairs = || counts.iter().zip(tensor.shape());
        let spread: Vec<_> =
            pairs().flat_map(|(count, size)| [count.clone(), size.clone()]).collect();
        let copies =
            self.compute(&spread, |index: &[Expr]| tensor.at(index.iter().skip(1).step_by(2)))?;
        self.reshape(&copies, &Vec::from_iter(pairs().map(|(count, size)| count * size)))
    }
}
