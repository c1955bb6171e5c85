//! Constants, and the way between tensors and the IR's values.

use super::{Builder, MAX_KNOWN_ELEMENTS};
use crate::error::Result;
use crate::values::{DType, Data, Expr, Number, Size, Tensor, points};
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Attr, Bytes, Type, Value};
use tilewright_transforms::emit;

/// The longest tensor that may serve as a list of sizes, axes or other parameters.
const MAX_LIST_LENGTH: i64 = 1 << 16;

impl Builder {
    /// A tensor of these row-major, little-endian elements. Large data is not copied.
    pub fn constant(&mut self, dtype: DType, shape: &[i64], bytes: Bytes) -> Result<Tensor> {
        let sizes = Size::list(shape);
        self.check_shape(&sizes)?;
        let count: i64 = shape.iter().product();
        let (needed, found) = (count as usize * dtype.bytes(), bytes.len());
        ensure!(found == needed, "{dtype}{shape:?} needs {needed} bytes of data, but has {found}");
        if count == 0 {
            return self.full(&sizes, 0, dtype);
        }
        let attr = self.ir.dense(Type::tensor(shape, dtype.ir_type()), bytes, None);
        let is_uniform = attr.as_uniform().is_some();
        let data =
            match numbers_of(attr, if is_uniform { 1 } else { count }, MAX_KNOWN_ELEMENTS, dtype) {
                Some(numbers) => Data::Known(numbers.into()),
                None => Data::Value(self.constant_value(attr)),
            };
        Ok(Tensor::new(dtype, &sizes, data))
    }

    /// A tensor with one number everywhere.
    pub fn full(
        &mut self,
        shape: &[Size],
        number: impl Into<Number>,
        dtype: DType,
    ) -> Result<Tensor> {
        let element = Expr::number(number, dtype);
        self.compute(shape, |_| element)
    }

    /// A tensor whose elements are all to be overwritten.
    pub fn blank(&mut self, shape: &[Size], dtype: DType) -> Result<Tensor> {
        self.check_shape(shape)?;
        let value = self.empty(shape, dtype);
        Ok(self.adopt(value, dtype, shape))
    }

    pub(crate) fn empty(&mut self, shape: &[Size], dtype: DType) -> Value {
        let sizes = self.mixed(shape);
        emit::empty(&mut self.rewriter(), &sizes, dtype.ir_type())
    }

    /// The elements in row-major order, if they are constants or sizes, and not too many.
    pub fn numbers(&self, tensor: &Tensor) -> Option<Vec<Number>> {
        let count = tensor.count().as_const().filter(|&count| count <= MAX_LIST_LENGTH)?;
        match &tensor.data {
            Data::Known(numbers) => Some(numbers.to_vec()),
            Data::Uniform(number) => Some(vec![number.clone(); count as usize]),
            &Data::Value(value) => {
                numbers_of(constant_attr(&self.ir, value)?, count, MAX_LIST_LENGTH, tensor.dtype())
            }
        }
    }

    /// The data of a constant whose elements take one byte each.
    pub(crate) fn constant_bytes(&self, tensor: &Tensor) -> Option<Bytes> {
        let count = tensor.count().as_const().filter(|_| tensor.dtype().bytes() == 1)?;
        let byte = |number: &Number| number.as_int().map(|value| value as u8);
        match &tensor.data {
            Data::Known(numbers) => numbers.iter().map(byte).collect(),
            Data::Uniform(number) => {
                let mut bytes = Vec::new();
                bytes.try_reserve_exact(count as usize).ok()?;
                bytes.resize(count as usize, byte(number)?);
                Some(bytes.into())
            }
            &Data::Value(value) => {
                Some((*constant_attr(&self.ir, value)?.as_dense()?.bytes()).clone())
            }
        }
    }

    /// The elements of a short tensor of integers as sizes, even if they depend on data.
    pub fn sizes_in(&mut self, tensor: &Tensor) -> Result<Vec<Size>> {
        ensure!(!tensor.dtype().is_float(), "expected integers, but found {tensor}");
        if let Some(numbers) = self.numbers(tensor) {
            return Ok(numbers.iter().filter_map(|number| number.as_size().cloned()).collect());
        }
        let is_short = tensor.count().as_const().is_some_and(|count| count <= MAX_LIST_LENGTH);
        let Some(shape) = Size::constants(tensor.shape()).filter(|_| is_short) else {
            bail!("expected a short list of a fixed length, but found {tensor}");
        };
        points(&shape).map(|index| self.size_of(&tensor.at(index))).collect()
    }

    pub(crate) fn constant_value(&mut self, attr: Attr) -> Value {
        if let Some(&value) = self.constants.get(&attr) {
            return value;
        }
        let entry = self.ir.body(self.function);
        let value = emit::constant(self.rewriter().at_start(entry), attr);
        self.constants.insert(attr, value);
        value
    }

    fn number_value(&mut self, number: &Number, dtype: DType) -> Value {
        self.scalar_value(&Expr::number(number.clone(), dtype)).expect("a number is valid")
    }

    /// The tensor in the IR, with signless elements.
    pub fn value(&mut self, tensor: &Tensor) -> Value {
        let (dtype, ty) = (tensor.dtype(), tensor.ir_type());
        match &tensor.data {
            &Data::Value(value) => value,
            Data::Uniform(number) => {
                let (scalar, sizes) =
                    (self.number_value(number, dtype), self.mixed(tensor.shape()));
                emit::filled(&mut self.rewriter(), &sizes, scalar)
            }
            Data::Known(numbers) => {
                if let Some(attrs) =
                    numbers.iter().map(|it| it.attr(dtype)).collect::<Option<Vec<_>>>()
                {
                    return self.constant_value(Attr::dense(&attrs, ty));
                }
                let elements: Vec<_> =
                    numbers.iter().map(|it| self.number_value(it, dtype)).collect();
                let rw = &mut self.rewriter();
                tensor::FromElements::build(rw, ty, &elements).result(rw)
            }
        }
    }

    /// A value of the IR as a tensor. The caller knows that it has this shape.
    pub fn adopt(&mut self, value: Value, dtype: DType, shape: &[Size]) -> Tensor {
        let ty = Tensor::new(dtype, shape, Data::Value(value)).ir_type();
        Tensor::new(dtype, shape, Data::Value(emit::cast(&mut self.rewriter(), value, ty)))
    }

    /// `tensor`, which is required to have this shape, and is from now on known by it.
    pub fn with_shape(&mut self, tensor: &Tensor, shape: &[Size]) -> Result<Tensor> {
        let rank = shape.len();
        ensure!(tensor.rank() == rank, "expected {rank} dimensions, but found {tensor}");
        for (axis, (own, size)) in tensor.shape().iter().zip(shape).enumerate() {
            if own != size {
                self.require_equal(own, size, &format!("dimension {axis} of {tensor}"))?;
            }
        }
        Ok(match &tensor.data {
            Data::Uniform(_) => Tensor::new(tensor.dtype(), shape, tensor.data.clone()),
            Data::Known(_) if tensor.shape() == shape => tensor.clone(),
            _ => {
                let value = self.value(tensor);
                self.adopt(value, tensor.dtype(), shape)
            }
        })
    }
}

fn numbers_of(attr: Attr, count: i64, most: i64, dtype: DType) -> Option<Vec<Number>> {
    let dense = attr.as_dense().filter(|_| count <= most)?;
    (0..count as usize).map(|position| Number::of_attr(dense.get(position)?, dtype)).collect()
}
