//! Reductions. Each takes the reduced axes away: [`Builder::keep_dims`] puts them back as ones.

use crate::builder::{Builder, Loop};
use crate::error::Result;
use crate::values::{DType, Expr, Number, Size, Tensor};

/// `Max` and `Min` give NaN if a term is. On `Bool` they are "any" and "all".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Product,
    Max,
    Min,
}

impl Reduction {
    /// The result for no terms.
    pub fn neutral(self, dtype: DType) -> Number {
        let (least, greatest) = dtype.integer_range();
        match self {
            Self::Sum => 0.into(),
            Self::Product => 1.into(),
            Self::Max if dtype.is_float() => f64::NEG_INFINITY.into(),
            Self::Min if dtype.is_float() => f64::INFINITY.into(),
            Self::Max => (least as i64).into(),
            Self::Min => (greatest as i64).into(),
        }
    }

    pub fn combine(self, running: &Expr, term: &Expr) -> Expr {
        match self {
            Self::Sum => running + term,
            Self::Product => running * term,
            Self::Max => running.max(term),
            Self::Min => running.min(term),
        }
    }
}

fn loops_over(shape: &[Size], axes: &[usize]) -> Result<Vec<Loop>> {
    ensure!(axes.iter().all(|&axis| axis < shape.len()), "the axes {axes:?} are out of range");
    Ok(shape
        .iter()
        .enumerate()
        .map(|(axis, size)| Loop { size: size.clone(), reduces: axes.contains(&axis) })
        .collect())
}

impl Builder {
    /// For each index of `shape`, combines `term` of it and of each index of `reduced`.
    pub fn accumulate(
        &mut self,
        shape: &[Size],
        reduced: &[Size],
        reduction: Reduction,
        term: impl FnOnce(&[Expr], &[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let loops = Loop::over(shape, reduced);
        let index = Loop::indices(&loops);
        self.reduce_loops(&loops, reduction, &term(&index[..shape.len()], &index[shape.len()..]))
    }

    /// Combines `term` over the loops that reduce. It is written with [`Loop::indices`].
    pub fn reduce_loops(
        &mut self,
        loops: &[Loop],
        reduction: Reduction,
        term: &Expr,
    ) -> Result<Tensor> {
        if !loops.iter().any(|it| it.reduces) {
            return Ok(self.nest(loops, &[], std::slice::from_ref(term))?.remove(0));
        }
        let shape: Vec<_> =
            loops.iter().filter(|it| !it.reduces).map(|it| it.size.clone()).collect();
        let start = self.full(&shape, reduction.neutral(term.dtype()), term.dtype())?;
        let next = reduction.combine(&Expr::running(0, term.dtype()), term);
        Ok(self.nest(loops, &[start], &[next])?.remove(0))
    }

    /// Combines `term` of each index of `shape` along `axes`.
    pub fn reduce_formula(
        &mut self,
        shape: &[Size],
        axes: &[usize],
        reduction: Reduction,
        term: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let loops = loops_over(shape, axes)?;
        self.reduce_loops(&loops, reduction, &term(&Loop::indices(&loops)))
    }

    pub fn reduce(
        &mut self,
        tensor: &Tensor,
        axes: &[usize],
        reduction: Reduction,
    ) -> Result<Tensor> {
        self.reduce_formula(tensor.shape(), axes, reduction, |index| tensor.at(index))
    }

    /// What a reduction along `axes` made of a tensor of `shape`, with those axes as ones.
    pub fn keep_dims(
        &mut self,
        reduced: &Tensor,
        shape: &[Size],
        axes: &[usize],
    ) -> Result<Tensor> {
        let size = |(axis, size): (usize, &Size)| {
            if axes.contains(&axis) { 1.into() } else { size.clone() }
        };
        self.reshape(reduced, &Vec::from_iter(shape.iter().enumerate().map(size)))
    }

    /// The mean of `term` along `axes`.
    pub fn mean_formula(
        &mut self,
        shape: &[Size],
        axes: &[usize],
        term: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let sum = self.reduce_formula(shape, axes, Reduction::Sum, term)?;
        let count = Size::product(
            (0..shape.len()).filter(|axis| axes.contains(axis)).map(|axis| &shape[axis]),
        );
        self.map([&sum], |[sum]| sum / count)
    }

    pub fn mean(&mut self, tensor: &Tensor, axes: &[usize]) -> Result<Tensor> {
        let dtype = tensor.dtype();
        let mean = self
            .mean_formula(tensor.shape(), axes, |index| tensor.at(index).cast(dtype.widened()))?;
        self.cast(&mean, dtype)
    }

    /// The `I64` position of the `Max` or `Min` along `axis`. A NaN wins. Of equals, the first does,
    /// unless it `takes_last`.
    pub fn arg_reduce(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        reduction: Reduction,
        takes_last: bool,
    ) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        self.require_at_least(tensor.size(axis), 1, "the size of the searched dimension")?;
        let best = self.reduce(tensor, &[axis], reduction)?;
        // More narrow positions fit a vector.
        let dtype = if self.is_at_most(tensor.size(axis), i64::from(i32::MAX)) {
            DType::I32
        } else {
            DType::I64
        };
        let choice = if takes_last { Reduction::Max } else { Reduction::Min };
        let place = self.reduce_formula(tensor.shape(), &[axis], choice, |index| {
            let x = tensor.at(index);
            let wins = x.eq(best.at(super::spliced(index, axis, &[]))) | x.is_nan();
            wins.select(index[axis].cast(dtype), choice.neutral(dtype))
        })?;
        self.cast(&place, DType::I64)
    }
}
