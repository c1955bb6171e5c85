//! Tensors, sizes and the other plain values, as Python passes them.

use super::expr::{Expr, Operand};
use crate::guard::error;
use pyo3::prelude::*;
use tilewright_import::{self as import, DType as Of};

const DTYPES: [Of; 14] = [
    Of::Bool,
    Of::I8,
    Of::I16,
    Of::I32,
    Of::I64,
    Of::U8,
    Of::U16,
    Of::U32,
    Of::U64,
    Of::F16,
    Of::BF16,
    Of::F32,
    Of::F64,
    Of::Index,
];

#[derive(FromPyObject)]
pub struct DType(#[pyo3(from_py_with = dtype_named)] pub import::DType);

fn dtype_named(name: &Bound<PyAny>) -> PyResult<import::DType> {
    let name: &str = name.extract()?;
    let found = DTYPES.into_iter().find(|dtype| dtype.to_string() == name);
    found.ok_or_else(|| error(format!("there is no type '{name}'")))
}

#[derive(FromPyObject)]
pub struct Reduction(#[pyo3(from_py_with = reduction_named)] pub import::Reduction);

fn reduction_named(name: &Bound<PyAny>) -> PyResult<import::Reduction> {
    match name.extract::<&str>()? {
        "sum" => Ok(import::Reduction::Sum),
        "product" => Ok(import::Reduction::Product),
        "max" => Ok(import::Reduction::Max),
        "min" => Ok(import::Reduction::Min),
        other => Err(error(format!("there is no reduction '{other}'"))),
    }
}

#[derive(FromPyObject, IntoPyObject)]
pub enum Size {
    Fixed(i64),
    Open(OpenSize),
}

impl From<import::Size> for Size {
    fn from(size: import::Size) -> Self {
        size.as_const().map_or(Self::Open(OpenSize(size)), Self::Fixed)
    }
}

impl From<Size> for import::Size {
    fn from(size: Size) -> Self {
        match size {
            Size::Fixed(size) => size.into(),
            Size::Open(size) => size.0,
        }
    }
}

pub fn all<A: Into<B>, B>(list: Vec<A>) -> Vec<B> {
    list.into_iter().map(Into::into).collect()
}

#[pyclass(frozen, eq, from_py_object, module = "tilewright._core")]
#[derive(Clone, PartialEq)]
pub struct OpenSize(import::Size);

#[pymethods]
impl OpenSize {
    fn __add__(&self, other: Size) -> Size {
        (&self.0 + other).into()
    }

    fn __radd__(&self, other: Size) -> Size {
        self.__add__(other)
    }

    fn __sub__(&self, other: Size) -> Size {
        (&self.0 - other).into()
    }

    fn __rsub__(&self, other: Size) -> Size {
        (-&self.0 + other).into()
    }

    fn __mul__(&self, other: Size) -> Size {
        (&self.0 * other).into()
    }

    fn __rmul__(&self, other: Size) -> Size {
        self.__mul__(other)
    }

    fn __neg__(&self) -> Size {
        (-&self.0).into()
    }
}

#[pyclass(frozen, from_py_object, module = "tilewright._core")]
#[derive(Clone)]
pub struct Tensor(pub import::Tensor);

#[pymethods]
impl Tensor {
    #[getter]
    fn dtype(&self) -> String {
        self.0.dtype().to_string()
    }

    #[getter]
    fn shape(&self) -> Vec<Size> {
        all(self.0.shape().to_vec())
    }

    #[getter]
    fn rank(&self) -> usize {
        self.0.rank()
    }

    fn at(&self, index: Vec<Operand>) -> Expr {
        Expr(self.0.at(index))
    }

    fn broadcast_at(&self, index: Vec<Expr>) -> Expr {
        Expr(self.0.broadcast_at(&all(index)))
    }

    fn item(&self) -> Expr {
        Expr(self.0.item())
    }
}

#[derive(FromPyObject)]
pub struct Span {
    start: Size,
    length: Size,
    step: Size,
}

impl From<Span> for import::Span {
    fn from(span: Span) -> Self {
        Self { start: span.start.into(), count: span.length.into(), step: span.step.into() }
    }
}

#[derive(FromPyObject)]
pub struct Slide {
    stride: i64,
    dilation: i64,
    before: Size,
    after: Size,
}

impl From<Slide> for import::Slide {
    fn from(Slide { stride, dilation, before, after }: Slide) -> Self {
        Self { stride, dilation, before: before.into(), after: after.into() }
    }
}

#[derive(FromPyObject)]
pub struct Pooling {
    taps: Vec<Size>,
    slides: Vec<Slide>,
    rounds_up: bool,
}

impl From<Pooling> for import::Pooling {
    fn from(how: Pooling) -> Self {
        Self { taps: all(how.taps), slides: all(how.slides), rounds_up: how.rounds_up }
    }
}

#[derive(FromPyObject)]
pub struct Convolution {
    slides: Vec<Slide>,
    groups: i64,
    bias: Option<Tensor>,
}

impl From<Convolution> for import::Convolution {
    fn from(how: Convolution) -> Self {
        Self { slides: all(how.slides), groups: how.groups, bias: how.bias.map(|bias| bias.0) }
    }
}
