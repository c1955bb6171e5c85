//! Matrix products, by NumPy's rules: batches broadcast, and a vector is a matrix of one row or column.

use super::Reduction;
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::linalg;

/// An operand of a product, from which a zero point may be taken away.
#[derive(Clone, Debug)]
pub struct Factor {
    pub tensor: Tensor,
    /// It broadcasts to `tensor`, and is the same for all terms of a sum.
    pub zero_point: Option<Tensor>,
}

impl From<&Tensor> for Factor {
    fn from(tensor: &Tensor) -> Self {
        Self { tensor: tensor.clone(), zero_point: None }
    }
}

impl Factor {
    /// Converting within the product lets narrow elements stay narrow in memory.
    pub(super) fn at(&self, index: &[Expr], dtype: DType) -> Expr {
        let element = self.tensor.broadcast_at(index).cast(dtype);
        match &self.zero_point {
            Some(zero) => element - zero.broadcast_at(index).cast(dtype),
            None => element,
        }
    }

    pub(super) fn is_plain(&self, dtype: DType) -> bool {
        self.zero_point.is_none() && self.tensor.dtype() == dtype && dtype != DType::Bool
    }
}

impl Builder {
    pub fn matmul(&mut self, a: &Tensor, b: &Tensor) -> Result<Tensor> {
        ensure!(a.dtype() == b.dtype(), "cannot multiply {a} by {b}");
        self.matmul_as(a.into(), b.into(), a.dtype())
    }

    /// A product whose factors are converted to `dtype`, and summed in it.
    pub fn matmul_as(&mut self, mut a: Factor, mut b: Factor, dtype: DType) -> Result<Tensor> {
        let (left, right) = (a.tensor.clone(), b.tensor.clone());
        ensure!(left.rank() > 0 && right.rank() > 0, "cannot multiply {left} by {right}");
        if right.rank() == 1 {
            b.tensor = self.unsqueeze(&right, 1)?;
            let column = self.matmul_as(a, b, dtype)?;
            return self.squeeze(&column, column.rank() - 1);
        }
        if left.rank() == 1 {
            a.tensor = self.unsqueeze(&left, 0)?;
            let row = self.matmul_as(a, b, dtype)?;
            return self.squeeze(&row, row.rank() - 2);
        }
        // The rows of all batches meet one matrix, so they are the rows of one product. But integer
        // sums, and rows of several open sizes, could then not share loops with the ops after them.
        let open_rows = left.shape().iter().rev().skip(1).filter(|size| size.as_const().is_none());
        let merges_rows = a.zero_point.is_none() && dtype.is_float() && open_rows.count() <= 1;
        if left.rank() > 2 && right.rank() == 2 && merges_rows {
            let leading = &left.shape()[..left.rank() - 1];
            a.tensor = self.merge_axes(&left, 0..leading.len())?;
            let product = self.matmul_as(a, b, dtype)?;
            return self.split_axis(&product, 0, leading);
        }
        self.batched_product(a, b, dtype)
    }

    fn batched_product(&mut self, mut a: Factor, mut b: Factor, dtype: DType) -> Result<Tensor> {
        let (left, right) = (a.tensor.clone(), b.tensor.clone());
        let (left_batch, [rows, depth]) = left.shape().split_last_chunk().expect("a matrix");
        let (right_batch, [other_depth, columns]) =
            right.shape().split_last_chunk().expect("a matrix");
        self.require_equal(
            other_depth,
            depth,
            &format!("the number of rows of {right}, which multiplies {left},"),
        )?;
        let depth = if other_depth.as_const().is_some() { other_depth } else { depth };
        let batch = self.broadcast_shape([left_batch, right_batch]);
        let shape_with =
            |rows: &Size, columns: &Size| [&batch[..], &[rows.clone(), columns.clone()]].concat();
        for (factor, shape) in
            [(&mut a, shape_with(rows, depth)), (&mut b, shape_with(depth, columns))]
        {
            factor.tensor = self.aligned(&factor.tensor, &shape)?;
            factor.zero_point =
                factor.zero_point.as_ref().map(|zero| self.aligned(zero, &shape)).transpose()?;
        }
        let shape = shape_with(rows, columns);
        if a.is_plain(dtype)
            && b.is_plain(dtype)
            && batch.len() <= 1
            && self.same_shape(left_batch, right_batch)
        {
            let kind =
                if batch.is_empty() { linalg::Matmul::KIND } else { linalg::BatchMatmul::KIND };
            let zeros = self.full(&shape, 0, dtype)?;
            return self.named(kind, &[&a.tensor, &b.tensor], &zeros, &[]);
        }
        self.accumulate(&shape, std::slice::from_ref(depth), Reduction::Sum, |index, k| {
            let row = batch.len();
            let [in_left, in_right] =
                [row + 1, row].map(|summed| super::replaced(index, summed, k[0].clone()));
            a.at(&in_left, dtype) * b.at(&in_right, dtype)
        })
    }
}
