//! Ops that `linalg` cannot express, because each element depends on those before it.

use super::{Reduction, Span, spliced};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};
use tilewright_ir::dialects::tm_tensor;
use tilewright_ir::{Op, Rewriter, Value};
use tilewright_transforms::emit;

pub struct Sorted {
    pub values: Tensor,
    /// Where each value came from, as `I64`.
    pub positions: Tensor,
}

impl Builder {
    /// Builds an op whose body is `formula` of a pair of elements for each of `types`.
    fn with_pairwise_body(
        &mut self,
        types: &[DType],
        formula: Expr,
        build: impl FnOnce(&mut Rewriter) -> Op,
    ) -> Result<Vec<Value>> {
        let types: Vec<_> = types.iter().flat_map(|dtype| [dtype.ir_type(); 2]).collect();
        let (body, rw) = (self.body(&[formula], 0, types.len())?, &mut self.rewriter());
        let op = build(rw);
        emit::block(rw, rw.regions(op)[0], &types, |rw, arguments| {
            let results = body.emit(rw, &[], arguments);
            tm_tensor::Yield::build(rw, &results);
        });
        Ok(rw.results(op).to_vec())
    }

    /// The running sums, or other results, along `axis`. Each includes its own element.
    pub fn scan(&mut self, tensor: &Tensor, axis: usize, reduction: Reduction) -> Result<Tensor> {
        self.scan_with(tensor, axis, |a, b| reduction.combine(a, b))
    }

    /// As [`Self::scan`], with any function of two elements that does not mind their order.
    pub fn scan_with(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        combine: impl FnOnce(&Expr, &Expr) -> Expr,
    ) -> Result<Tensor> {
        tensor.check_axis(axis)?;
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        if tensor.count().is(0) || tensor.size(axis).is(1) {
            return Ok(tensor.clone());
        }
        let last = self.full(&spliced(shape, axis, &[]), 0, dtype)?;
        let (input, outputs) = (self.value(tensor), [self.empty(shape, dtype), self.value(&last)]);
        let formula = combine(&Expr::running(0, dtype), &Expr::running(1, dtype));
        let results = self.with_pairwise_body(&[dtype], formula, |rw| {
            tm_tensor::Scan::build(rw, &rw.types(&outputs), &[input], &outputs, axis as i64, true).0
        })?;
        Ok(self.adopt(results[0], dtype, shape))
    }

    /// Equal elements keep their order, and a NaN is greater than all numbers.
    pub fn sort(&mut self, tensor: &Tensor, axis: usize, descending: bool) -> Result<Sorted> {
        tensor.check_axis(axis)?;
        let (dtype, shape) = (tensor.dtype(), tensor.shape());
        let positions = self.compute(shape, |index| index[axis].cast(DType::I64))?;
        if tensor.count().is(0) {
            return Ok(Sorted { values: tensor.clone(), positions });
        }
        let operands = [self.value(tensor), self.value(&positions)];
        let [a, b] = [0, 1].map(|position| Expr::running(position, dtype));
        let results = self.with_pairwise_body(
            &[dtype, DType::I64],
            if descending { a.ge(b) } else { a.le(b) },
            |rw| tm_tensor::Sort::build(rw, &rw.types(&operands), &[], &operands, axis as i64).0,
        )?;
        Ok(Sorted {
            values: self.adopt(results[0], dtype, shape),
            positions: self.adopt(results[1], DType::I64, shape),
        })
    }

    /// The first `count` of a sort. The compiler sorts no more than that needs.
    pub fn top_k(
        &mut self,
        tensor: &Tensor,
        axis: usize,
        count: &Size,
        descending: bool,
    ) -> Result<Sorted> {
        let Sorted { values, positions } = self.sort(tensor, axis, descending)?;
        self.require_at_least(
            tensor.size(axis),
            count,
            "the size of the dimension to select from",
        )?;
        Ok(Sorted {
            values: self.narrow(&values, axis, Span::new(0, count))?,
            positions: self.narrow(&positions, axis, Span::new(0, count))?,
        })
    }
}
