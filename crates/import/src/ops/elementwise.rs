//! Elementwise ops and broadcasting, by NumPy's rules.

use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Size, Tensor};

impl Builder {
    /// `formula` of the operands' elements, which broadcast against each other.
    pub fn map<const N: usize>(
        &mut self,
        operands: [&Tensor; N],
        formula: impl FnOnce([Expr; N]) -> Expr,
    ) -> Result<Tensor> {
        self.map_all(&operands, |elements| formula(std::array::from_fn(|at| elements[at].clone())))
    }

    /// As [`Self::map`], for any number of operands.
    pub fn map_all(
        &mut self,
        operands: &[&Tensor],
        formula: impl FnOnce(&[Expr]) -> Expr,
    ) -> Result<Tensor> {
        let shape = self.broadcast_shape(operands.iter().map(|operand| operand.shape()));
        let operands: Vec<_> =
            operands.iter().map(|it| self.aligned(it, &shape)).collect::<Result<_>>()?;
        self.compute(&shape, |index| {
            formula(&Vec::from_iter(operands.iter().map(|it| it.broadcast_at(index))))
        })
    }

    /// See [`Expr::cast`].
    pub fn cast(&mut self, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
        if tensor.dtype() == dtype {
            Ok(tensor.clone())
        } else {
            self.map([tensor], |[x]| x.cast(dtype))
        }
    }

    /// The shape that these broadcast to, if they do. [`Self::aligned`] checks that.
    pub fn broadcast_shape<'a>(
        &mut self,
        shapes: impl IntoIterator<Item = &'a [Size]>,
    ) -> Vec<Size> {
        let mut reversed = Vec::<Size>::new();
        for shape in shapes {
            reversed.resize(reversed.len().max(shape.len()), 1.into());
            for (all, size) in reversed.iter_mut().zip(shape.iter().rev()) {
                *all = self.broadcast_size(all, size);
            }
        }
        reversed.into_iter().rev().collect()
    }

    /// Readies `tensor` for [`Tensor::broadcast_at`] in loops over `shape`: each of its sizes is then
    /// the constant 1, or the loop's. Only an open size that may turn out to be 1 costs a copy.
    pub fn aligned(&mut self, tensor: &Tensor, shape: &[Size]) -> Result<Tensor> {
        let clashes = |(own, full): (&Size, &Size)| {
            !own.is(1) && own.as_const().zip(full.as_const()).is_some_and(|(a, b)| a != b)
        };
        if tensor.rank() > shape.len()
            || tensor.shape().iter().rev().zip(shape.iter().rev()).any(clashes)
        {
            let sizes: Vec<_> = shape.iter().map(Size::to_string).collect();
            bail!("{tensor} does not broadcast to [{}]", sizes.join(", "));
        }
        let (mut sizes, mut stretches) = (tensor.shape().to_vec(), vec![false; tensor.rank()]);
        for (axis, full) in shape[shape.len() - tensor.rank()..].iter().enumerate() {
            if !sizes[axis].is(1) {
                stretches[axis] = self.require_broadcast(&sizes[axis], full)?;
                sizes[axis] = full.clone();
            }
        }
        if !stretches.contains(&true) {
            return self.with_shape(tensor, &sizes);
        }
        self.compute(&sizes, |index| {
            tensor.at((0..index.len()).map(|axis| match stretches[axis] {
                true => Expr::index(tensor.size(axis)).eq(1).select(Expr::index(0), &index[axis]),
                false => index[axis].clone(),
            }))
        })
    }

    pub fn broadcast_to(&mut self, tensor: &Tensor, shape: &[Size]) -> Result<Tensor> {
        self.check_shape(shape)?;
        let aligned = self.aligned(tensor, shape)?;
        if self.same_shape(aligned.shape(), shape) {
            return self.with_shape(&aligned, shape);
        }
        self.compute(shape, |index| aligned.broadcast_at(index))
    }

    /// 0, 1, 2 and so on.
    pub fn iota(&mut self, count: &Size, dtype: DType) -> Result<Tensor> {
        self.compute(std::slice::from_ref(count), |index| index[0].cast(dtype))
    }
}
