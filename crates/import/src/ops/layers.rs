//! The layers of networks that are worth building as a whole. On 16-bit floats they compute in `f32`.

use super::{Reduction, spliced};
use crate::builder::{Builder, Loop};
use crate::error::Result;
use crate::values::{Expr, Size, Tensor};
use tilewright_ir::dialects::linalg;

/// All in the widened type. The statistics lack the normalized axes.
pub struct Normalized {
    pub values: Tensor,
    pub mean: Tensor,
    pub variance: Tensor,
    /// `1 / sqrt(variance + epsilon)`.
    pub scale: Tensor,
}

fn without(index: &[Expr], axes: &[usize]) -> Vec<Expr> {
    (0..index.len()).filter(|axis| !axes.contains(axis)).map(|axis| index[axis].clone()).collect()
}

fn wide(tensor: &Tensor, index: &[Expr]) -> Expr {
    tensor.at(index).cast(tensor.dtype().widened())
}

fn check_floats(tensor: &Tensor) -> Result {
    ensure!(tensor.dtype().is_float(), "expected floats, but found {tensor}");
    Ok(())
}

impl Builder {
    pub fn softmax(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        tensor.check_axis(axis).and(check_floats(tensor))?;
        if tensor.count().is(0) {
            return Ok(tensor.clone());
        }
        let input = self.cast(tensor, tensor.dtype().widened())?;
        let (value, blank, rw) =
            (self.value(&input), self.empty(input.shape(), input.dtype()), &mut self.rewriter());
        let softmax = linalg::Softmax::build(rw, &[rw.ty(value)], value, blank, axis as i64);
        let value = rw.result(softmax.0, 0);
        let result = self.adopt(value, input.dtype(), input.shape());
        self.cast(&result, tensor.dtype())
    }

    /// As [`Self::softmax`], but a row of nothing but minus infinity gives zeros.
    pub fn safe_softmax(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        tensor.check_axis(axis).and(check_floats(tensor))?;
        let (shape, dtype) = (tensor.shape(), tensor.dtype().widened());
        let loops: Vec<_> = (0..shape.len())
            .map(|at| Loop { size: shape[at].clone(), reduces: at == axis })
            .collect();
        let (index, running) = (Loop::indices(&loops), Expr::running(0, dtype));
        // The maximum starts finite, and the sum at a number too small to show beside one.
        let lowest = self.full(&spliced(shape, axis, &[]), -dtype.greatest_float(), dtype)?;
        let tiny = self.full(lowest.shape(), f64::from(f32::MIN_POSITIVE), dtype)?;
        let greatest =
            self.nest(&loops, &[lowest], &[wide(tensor, &index).max_number(&running)])?.remove(0);
        let powers = self.compute(shape, |index| {
            (wide(tensor, index) - greatest.at(without(index, &[axis]))).exp()
        })?;
        let sums = self.nest(&loops, &[tiny], &[powers.at(&index) + running])?.remove(0);
        self.compute(shape, |index| {
            powers
                .at(index)
                .div_by_reciprocal(sums.at(without(index, &[axis])))
                .cast(tensor.dtype())
        })
    }

    pub fn log_softmax(&mut self, tensor: &Tensor, axis: usize) -> Result<Tensor> {
        let (shape, axes) = (tensor.shape(), [axis]);
        let greatest =
            self.reduce_formula(shape, &axes, Reduction::Max, |index| wide(tensor, index))?;
        let shifted = |index: &[Expr]| wide(tensor, index) - greatest.at(without(index, &axes));
        let sums =
            self.reduce_formula(shape, &axes, Reduction::Sum, |index| shifted(index).exp())?;
        let logs = self.map([&sums], |[sum]| sum.log())?;
        self.compute(shape, |index| {
            (shifted(index) - logs.at(without(index, &axes))).cast(tensor.dtype())
        })
    }

    /// Brings the mean along `axes` to 0 and the variance to 1, as layer, group and instance norms do.
    pub fn normalize(
        &mut self,
        tensor: &Tensor,
        axes: &[usize],
        epsilon: f64,
    ) -> Result<Normalized> {
        let shape = tensor.shape();
        let mean = self.mean_formula(shape, axes, |index| wide(tensor, index))?;
        let centred =
            self.compute(shape, |index| wide(tensor, index) - mean.at(without(index, axes)))?;
        Ok(Normalized { mean, ..self.normalize_rms(&centred, axes, epsilon)? })
    }

    /// As [`Self::normalize`], with a mean that is taken to be 0.
    pub fn normalize_rms(
        &mut self,
        tensor: &Tensor,
        axes: &[usize],
        epsilon: f64,
    ) -> Result<Normalized> {
        let variance =
            self.mean_formula(tensor.shape(), axes, |index| wide(tensor, index).pow(2))?;
        let scale = self.map([&variance], |[variance]| (variance + epsilon).rsqrt())?;
        let values = self.compute(tensor.shape(), |index| {
            wide(tensor, index) * scale.at(without(index, axes))
        })?;
        Ok(Normalized {
            values,
            mean: self.full(scale.shape(), 0, scale.dtype())?,
            variance,
            scale,
        })
    }

    /// A product of `[..., heads, rows, depth]` and `[..., groups, depth, columns]` in the widened
    /// type, where each run of `heads / groups` heads shares one matrix.
    pub fn grouped_matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        let dtype = a.dtype().widened();
        let heads = a.axis(-3).ok().filter(|&at| {
            a.rank() == b.rank() && !self.same(a.size(at), b.size(at)) && !a.size(at).is(1)
        });
        let Some(heads) = heads else { return self.matmul_as(a.into(), b.into(), dtype) };
        let groups: [Size; 2] =
            [b.size(heads).clone(), self.size_div(a.size(heads), b.size(heads))];
        let (left, right) = (self.split_axis(a, heads, &groups)?, self.unsqueeze(b, heads + 1)?);
        let product = self.matmul_as((&left).into(), (&right).into(), dtype)?;
        self.merge_axes(&product, heads..heads + 2)
    }

    /// Attention of `[..., heads, length, depth]` tensors, with grouped keys and values. `adjust`
    /// gets each `query . key` in the widened type, and its index `[..., head, query, key]`. It
    /// scales, and masks with minus infinity. A query that sees no key gives zeros.
    pub fn attention(
        &mut self,
        query: &Tensor,
        key: &Tensor,
        value: &Tensor,
        adjust: impl FnOnce(Expr, &[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let key = self.transpose_matrices(key)?;
        let products = self.grouped_matmul(query, &key)?;
        let scores = self.compute(products.shape(), |index| adjust(products.at(index), index))?;
        let weights = self.safe_softmax(&scores, scores.rank() - 1)?;
        let mixed = self.grouped_matmul(&weights, value)?;
        self.cast(&mixed, query.dtype())
    }
}
