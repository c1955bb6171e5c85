//! The builder. A formula is a Python function, which must not use the builder itself.

use super::expr::{Expr, Operand};
use super::values::{Convolution, DType, Pooling, Reduction, Size, Span, Tensor, all};
use crate::guard::{error, on_deep_stack};
use crate::op::Op;
use crate::store::Store;
use crate::torch::Torch;
use pyo3::call::PyCallArgs;
use pyo3::prelude::*;
use tilewright_import::{self as import, Dim, IntoExpr, PadMode, Sorted};
use tilewright_ir::Ir;

#[pyclass(module = "tilewright._core")]
pub struct Builder {
    inner: import::Builder,
}

fn checked<T>(outcome: import::Result<T>) -> PyResult<T> {
    outcome.map_err(error)
}

fn built(outcome: import::Result<import::Tensor>) -> PyResult<Tensor> {
    checked(outcome).map(Tensor)
}

fn exprs(index: &[import::Expr]) -> Vec<Expr> {
    all(index.to_vec())
}

/// A Python function that the library calls, and what it has raised.
struct Formula<'py> {
    function: Bound<'py, PyAny>,
    raised: Option<PyErr>,
}

impl<'py> Formula<'py> {
    fn new(function: Bound<'py, PyAny>) -> Self {
        Self { function, raised: None }
    }

    fn call(&mut self, arguments: impl PyCallArgs<'py>) -> import::Expr {
        let given = self.function.call1(arguments).and_then(|given| Ok(given.extract::<Expr>()?));
        given.map(Into::into).unwrap_or_else(|raised| self.fail(raised))
    }

    fn fail(&mut self, raised: PyErr) -> import::Expr {
        self.raised = Some(raised);
        import::Expr::invalid(import::DType::F32, "the formula has raised".to_owned())
    }

    fn end(self, outcome: import::Result<import::Tensor>) -> PyResult<Tensor> {
        self.raised.map_or_else(|| built(outcome), Err)
    }
}

#[pymethods]
impl Builder {
    #[new]
    fn new() -> Self {
        Self { inner: import::Builder::new(Ir::new(), "main") }
    }

    fn set_line(&mut self, path: &str, line: usize, text: &str, name: &str) -> PyResult<()> {
        checked(self.inner.set_line(path, line, text, name))
    }

    fn input(&mut self, name: &str, dtype: DType, dims: Vec<Option<i64>>) -> PyResult<Tensor> {
        let dims: Vec<_> = dims.into_iter().map(|dim| dim.map_or(Dim::Open, Dim::Fixed)).collect();
        built(self.inner.input(name, dtype.0, &dims))
    }

    /// It shares the memory of a contiguous torch tensor, which must then not change.
    fn constant(&mut self, dtype: DType, tensor: &Bound<PyAny>) -> PyResult<Tensor> {
        let shape: Vec<i64> = tensor.getattr("shape")?.extract()?;
        let bytes = Torch::required(tensor.py())?.shared_bytes(tensor)?;
        built(self.inner.constant(dtype.0, &shape, bytes))
    }

    /// Gives the module, in a store of its own.
    fn finish(&mut self, results: Vec<Tensor>) -> PyResult<(Store, Op)> {
        let mut inner = std::mem::replace(self, Self::new()).inner;
        let results: Vec<_> = results.into_iter().map(|result| ("", result.0)).collect();
        let module = checked(on_deep_stack(|| inner.finish(&results)))?;
        let store = Store::default();
        store.lock().ir = inner.into_ir();
        Ok((store.clone(), Op(store, module)))
    }

    fn size_min(&mut self, a: Size, b: Size) -> Size {
        self.inner.size_min(a, b).into()
    }

    fn size_max(&mut self, a: Size, b: Size) -> Size {
        self.inner.size_max(a, b).into()
    }

    fn size_div(&mut self, a: Size, b: Size) -> Size {
        self.inner.size_div(a, b).into()
    }

    fn size_less(&mut self, a: Size, b: Size) -> Size {
        self.inner.size_less(a, b).into()
    }

    fn size_of(&mut self, scalar: Expr) -> PyResult<Size> {
        checked(self.inner.size_of(&scalar.0)).map(Into::into)
    }

    fn require(&mut self, condition: Expr, message: &str) -> PyResult<()> {
        checked(self.inner.require(&condition.0, message))
    }

    fn compute(&mut self, shape: Vec<Size>, formula: Bound<PyAny>) -> PyResult<Tensor> {
        let mut formula = Formula::new(formula);
        let outcome = self.inner.compute(&all(shape), |index| formula.call((exprs(index),)));
        formula.end(outcome)
    }

    fn accumulate(
        &mut self,
        shape: Vec<Size>,
        reduced: Vec<Size>,
        reduction: Reduction,
        term: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mut term = Formula::new(term);
        let outcome =
            self.inner.accumulate(&all(shape), &all(reduced), reduction.0, |outer, inner| {
                term.call((exprs(outer), exprs(inner)))
            });
        term.end(outcome)
    }

    fn reduce_formula(
        &mut self,
        shape: Vec<Size>,
        axes: Vec<usize>,
        reduction: Reduction,
        term: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mut term = Formula::new(term);
        let formula = |index: &[import::Expr]| term.call((exprs(index),));
        let outcome = self.inner.reduce_formula(&all(shape), &axes, reduction.0, formula);
        term.end(outcome)
    }

    fn mean_formula(
        &mut self,
        shape: Vec<Size>,
        axes: Vec<usize>,
        term: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mut term = Formula::new(term);
        let outcome = self.inner.mean_formula(&all(shape), &axes, |at| term.call((exprs(at),)));
        term.end(outcome)
    }

    fn arg_reduce(&mut self, x: Tensor, axis: usize, reduction: Reduction) -> PyResult<Tensor> {
        built(self.inner.arg_reduce(&x.0, axis, reduction.0, false))
    }

    fn full(&mut self, shape: Vec<Size>, value: Operand, dtype: DType) -> PyResult<Tensor> {
        built(self.inner.compute(&all(shape), |_| value.beside(dtype.0).cast(dtype.0)))
    }

    fn cast(&mut self, x: Tensor, dtype: DType) -> PyResult<Tensor> {
        built(self.inner.cast(&x.0, dtype.0))
    }

    fn with_shape(&mut self, x: Tensor, shape: Vec<Size>) -> PyResult<Tensor> {
        built(self.inner.with_shape(&x.0, &all(shape)))
    }

    fn broadcast_shape(&mut self, tensors: Vec<Tensor>) -> Vec<Size> {
        all(self.inner.broadcast_shape(tensors.iter().map(|tensor| tensor.0.shape())))
    }

    fn broadcast_to(&mut self, x: Tensor, shape: Vec<Size>) -> PyResult<Tensor> {
        built(self.inner.broadcast_to(&x.0, &all(shape)))
    }

    fn reshape(&mut self, x: Tensor, shape: Vec<Size>) -> PyResult<Tensor> {
        built(self.inner.reshape(&x.0, &all(shape)))
    }

    fn transpose(&mut self, x: Tensor, order: Vec<usize>) -> PyResult<Tensor> {
        built(self.inner.transpose(&x.0, &order))
    }

    fn tile(&mut self, x: Tensor, counts: Vec<Size>) -> PyResult<Tensor> {
        built(self.inner.tile(&x.0, &all(counts)))
    }

    fn narrow(&mut self, x: Tensor, axis: usize, span: Span) -> PyResult<Tensor> {
        built(self.inner.narrow(&x.0, axis, span.into()))
    }

    fn flip(&mut self, x: Tensor, axis: usize) -> PyResult<Tensor> {
        built(self.inner.flip(&x.0, axis))
    }

    fn with_slice(&mut self, x: Tensor, spans: Vec<Span>, part: Tensor) -> PyResult<Tensor> {
        built(self.inner.with_slice(&x.0, &all(spans), &part.0))
    }

    fn concat(&mut self, parts: Vec<Tensor>, axis: usize) -> PyResult<Tensor> {
        built(self.inner.concat(&Vec::from_iter(parts.into_iter().map(|part| part.0)), axis))
    }

    /// `mode` is an expression, `"edge"` or `"reflect"`.
    fn pad(
        &mut self,
        x: Tensor,
        before: Vec<Size>,
        after: Vec<Size>,
        mode: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mode = match mode.extract::<&str>() {
            Ok("edge") => PadMode::Edge,
            Ok("reflect") => PadMode::Reflect,
            _ => PadMode::Constant(mode.extract::<Expr>()?.0),
        };
        built(self.inner.pad(&x.0, &all(before), &all(after), &mode))
    }

    fn matmul_as(&mut self, a: Tensor, b: Tensor, dtype: DType) -> PyResult<Tensor> {
        built(self.inner.matmul_as((&a.0).into(), (&b.0).into(), dtype.0))
    }

    fn grouped_matmul(&mut self, a: Tensor, b: Tensor) -> PyResult<Tensor> {
        built(self.inner.grouped_matmul(&a.0, &b.0))
    }

    fn convolve(&mut self, image: Tensor, filter: Tensor, how: Convolution) -> PyResult<Tensor> {
        built(self.inner.convolve(&image.0, &filter.0, &how.into()))
    }

    fn convolve_transposed(
        &mut self,
        image: Tensor,
        filter: Tensor,
        how: Convolution,
    ) -> PyResult<Tensor> {
        built(self.inner.convolve_transposed(&image.0, &filter.0, &how.into()))
    }

    fn pool(&mut self, image: Tensor, how: Pooling, reduction: Reduction) -> PyResult<Tensor> {
        built(self.inner.pool(&image.0, &how.into(), reduction.0))
    }

    fn average_pool(&mut self, x: Tensor, how: Pooling, counts_padding: bool) -> PyResult<Tensor> {
        built(self.inner.average_pool(&x.0, &how.into(), counts_padding))
    }

    fn pool_positions(&mut self, image: Tensor, how: Pooling, maxima: Tensor) -> PyResult<Tensor> {
        built(self.inner.pool_positions(&image.0, &how.into(), &maxima.0))
    }

    fn softmax(&mut self, x: Tensor, axis: usize) -> PyResult<Tensor> {
        built(self.inner.softmax(&x.0, axis))
    }

    fn safe_softmax(&mut self, x: Tensor, axis: usize) -> PyResult<Tensor> {
        built(self.inner.safe_softmax(&x.0, axis))
    }

    fn log_softmax(&mut self, x: Tensor, axis: usize) -> PyResult<Tensor> {
        built(self.inner.log_softmax(&x.0, axis))
    }

    /// Gives the values, the mean and the scale.
    fn normalize(&mut self, x: Tensor, axes: Vec<usize>, epsilon: f64) -> PyResult<[Tensor; 3]> {
        let normalized = checked(self.inner.normalize(&x.0, &axes, epsilon))?;
        Ok([normalized.values, normalized.mean, normalized.scale].map(Tensor))
    }

    fn attention(
        &mut self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        adjust: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mut adjust = Formula::new(adjust);
        let outcome = self.inner.attention(&query.0, &key.0, &value.0, |product, index| {
            adjust.call((Expr(product), exprs(index)))
        });
        adjust.end(outcome)
    }

    /// `place` gets the index, and `element` the index and what is overwritten.
    fn scatter(
        &mut self,
        target: Tensor,
        shape: Vec<Size>,
        place: Bound<PyAny>,
        element: Bound<PyAny>,
    ) -> PyResult<Tensor> {
        let mut element = Formula::new(element);
        let outcome = self.inner.scatter(&target.0, &all(shape), |index, old| {
            let place = place.call1((exprs(index),)).and_then(|given| given.extract::<Vec<Expr>>());
            let place = place.map_or_else(|raised| vec![element.fail(raised)], all);
            (place, element.call((exprs(index), Expr(old.clone()))))
        });
        element.end(outcome)
    }

    fn nonzero(&mut self, x: Tensor) -> PyResult<Tensor> {
        built(self.inner.nonzero(&x.0))
    }

    fn scan(&mut self, x: Tensor, axis: usize, reduction: Reduction) -> PyResult<Tensor> {
        built(self.inner.scan(&x.0, axis, reduction.0))
    }

    fn scan_with(&mut self, x: Tensor, axis: usize, combine: Bound<PyAny>) -> PyResult<Tensor> {
        let mut combine = Formula::new(combine);
        let outcome = self
            .inner
            .scan_with(&x.0, axis, |a, b| combine.call((Expr(a.clone()), Expr(b.clone()))));
        combine.end(outcome)
    }

    /// Gives the values and their positions.
    fn top_k(
        &mut self,
        x: Tensor,
        axis: usize,
        count: Size,
        descending: bool,
    ) -> PyResult<[Tensor; 2]> {
        let Sorted { values, positions } =
            checked(self.inner.top_k(&x.0, axis, &count.into(), descending))?;
        Ok([values, positions].map(Tensor))
    }
}
