//! Tensors, as a front end holds them.

use super::{DType, Size};
use crate::error::Result;
use std::sync::Arc;
use tilewright_ir::{Attr, DYNAMIC, Type, Value};

/// An element that is known while building. An integer may be an open size, and a `Bool` is 0 or 1.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Number {
    Int(Size),
    /// The bits of an `f64`.
    Float(u64),
}

impl From<f64> for Number {
    fn from(value: f64) -> Self {
        Self::Float(value.to_bits())
    }
}

impl From<i64> for Number {
    fn from(value: i64) -> Self {
        Self::Int(value.into())
    }
}

impl From<Size> for Number {
    fn from(size: Size) -> Self {
        Self::Int(size)
    }
}

impl Number {
    pub fn as_size(&self) -> Option<&Size> {
        if let Self::Int(size) = self { Some(size) } else { None }
    }

    pub fn as_int(&self) -> Option<i64> {
        self.as_size()?.as_const()
    }

    /// A constant of either kind.
    pub fn as_float(&self) -> Option<f64> {
        match self {
            Self::Int(size) => size.as_const().map(|value| value as f64),
            Self::Float(bits) => Some(f64::from_bits(*bits)),
        }
    }

    /// A constant as the nearest value of `dtype`. An open size stays as it is.
    pub(crate) fn fitted(self, dtype: DType) -> Self {
        let Some(value) = self.as_float() else { return self };
        match dtype.float_kind() {
            Some(kind) => kind.decode(kind.encode(value)).into(),
            None if dtype == DType::Bool => i64::from(value != 0.0).into(),
            None => dtype.wrap(self.as_int().unwrap_or(value as i128 as i64)).into(),
        }
    }

    pub(crate) fn attr(&self, dtype: DType) -> Option<Attr> {
        match dtype.is_float() {
            true => Some(Attr::float(self.as_float()?, dtype.ir_type())),
            false => Some(Attr::int(self.as_int()?, dtype.ir_type())),
        }
    }

    pub(crate) fn of_attr(attr: Attr, dtype: DType) -> Option<Self> {
        match dtype.is_float() {
            true => attr.as_float().map(Self::from),
            false => attr.as_int().map(|value| dtype.wrap(value).into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Data {
    /// Its type is dynamic exactly where a size is no constant.
    Value(Value),
    /// The elements of a small tensor of a fixed shape, in row-major order.
    Known(Arc<[Number]>),
    /// One number everywhere. A tensor without elements is held so too.
    Uniform(Number),
}

/// It belongs to the builder that made it, and to the branch or loop that it was made in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    dtype: DType,
    shape: Arc<[Size]>,
    pub(crate) data: Data,
}

impl Tensor {
    pub(crate) fn new(dtype: DType, shape: &[Size], data: Data) -> Self {
        let data = match data {
            _ if shape.iter().any(|size| size.is(0)) => {
                Data::Uniform(Number::from(0).fitted(dtype))
            }
            Data::Known(all) if all.iter().all(|number| *number == all[0]) => {
                Data::Uniform(all[0].clone())
            }
            data => data,
        };
        Self { dtype, shape: shape.into(), data }
    }

    /// A tensor without dimensions. Only an integer type may hold an open size.
    pub fn scalar(number: impl Into<Number>, dtype: DType) -> Self {
        Self::new(dtype, &[], Data::Uniform(number.into().fitted(dtype)))
    }

    /// A tensor of one dimension.
    pub fn list<T: Into<Number>>(numbers: impl IntoIterator<Item = T>, dtype: DType) -> Self {
        let numbers: Arc<[_]> =
            numbers.into_iter().map(|number| number.into().fitted(dtype)).collect();
        Self::new(dtype, &[(numbers.len() as i64).into()], Data::Known(numbers))
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[Size] {
        &self.shape
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn size(&self, axis: usize) -> &Size {
        &self.shape[axis]
    }

    /// Its sizes, if it has exactly this many dimensions.
    pub fn sizes<const RANK: usize>(&self) -> Result<&[Size; RANK]> {
        self.shape().try_into().map_err(|_| error!("expected {RANK} dimensions, but found {self}"))
    }

    pub fn count(&self) -> Size {
        Size::product(self.shape())
    }

    /// The one number that all elements are known to be.
    pub fn as_uniform(&self) -> Option<&Number> {
        if let Data::Uniform(number) = &self.data { Some(number) } else { None }
    }

    /// Whether its elements are known without running anything, and without reading weights.
    pub(crate) fn is_known(&self) -> bool {
        !matches!(self.data, Data::Value(_))
    }

    pub(crate) fn ir_type(&self) -> Type {
        let shape = self.shape.iter().map(|size| size.as_const().unwrap_or(DYNAMIC));
        Type::tensor(&shape.collect::<Vec<_>>(), self.dtype.ir_type())
    }
}

/// As `f32[?, 3]`.
impl std::fmt::Display for Tensor {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let sizes: Vec<_> = self.shape.iter().map(Size::to_string).collect();
        write!(out, "{}[{}]", self.dtype, sizes.join(", "))
    }
}

/// Each index of a fixed shape, in row-major order.
pub fn points(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> + '_ {
    (0..shape.iter().product()).map(move |mut rest: i64| {
        let mut index = vec![0; shape.len()];
        for (position, &size) in index.iter_mut().zip(shape).rev() {
            (*position, rest) = (rest % size, rest / size);
        }
        index
    })
}
