//! Scalar expressions, with Python's operators. `==` is left to Python: see `eq`.

// What PyO3 generates for an operator within a macro.
#![allow(unsafe_op_in_unsafe_fn)]

use super::values::{DType, OpenSize, Reduction, Size, all};
use pyo3::prelude::*;
use tilewright_import::{self as import, IntoExpr, Number};

#[pyclass(frozen, from_py_object, module = "tilewright._core")]
#[derive(Clone)]
pub struct Expr(pub import::Expr);

impl From<Expr> for import::Expr {
    fn from(expr: Expr) -> Self {
        expr.0
    }
}

impl From<import::Expr> for Expr {
    fn from(expr: import::Expr) -> Self {
        Self(expr)
    }
}

#[derive(FromPyObject)]
pub enum Operand {
    Expr(Expr),
    Int(i64),
    Size(OpenSize),
    Float(f64),
}

impl IntoExpr for Operand {
    fn beside(self, neighbour: import::DType) -> import::Expr {
        match self {
            Self::Expr(expr) => expr.0,
            Self::Int(value) => value.beside(neighbour),
            Self::Size(size) => import::Size::from(Size::Open(size)).beside(neighbour),
            Self::Float(value) => value.beside(neighbour),
        }
    }
}

macro_rules! methods {
    (
        unary { $($unary:ident)* }
        binary { $($binary:ident)* }
        operators { $($method:ident $reflected:ident $operator:tt,)* }
        others { $($other:tt)* }
    ) => {
        #[pymethods]
        impl Expr {
            $(fn $unary(&self) -> Self {
                Self(self.0.$unary())
            })*

            $(fn $binary(&self, other: Operand) -> Self {
                Self(self.0.$binary(other))
            })*

            $(fn $method(&self, other: Operand) -> Self {
                Self(&self.0 $operator other)
            }

            fn $reflected(&self, other: Operand) -> Self {
                Self(other.beside(self.0.dtype()) $operator self.0.clone())
            })*

            $($other)*
        }
    };
}

methods! {
    unary {
        abs acos acosh asin asinh atan atanh ceil cos cosh erf erfc exp exp2 expm1 floor gelu
        gelu_tanh is_infinite is_nan log log10 log1p log2 relu round_even rsqrt sigmoid sin
        sinh sqrt tan tanh trunc
    }
    binary {
        at_least at_most atan2 copysign eq floor_div ge gt le leaky_relu lt max
        max_number min min_number modulo ne pow
    }
    operators {
        __add__ __radd__ +, __sub__ __rsub__ -, __mul__ __rmul__ *, __truediv__ __rtruediv__ /,
        __mod__ __rmod__ %, __and__ __rand__ &, __or__ __ror__ |, __xor__ __rxor__ ^,
        __lshift__ __rlshift__ <<, __rshift__ __rrshift__ >>,
    }
    others {
        /// A number, a size or an expression, in this type.
        #[new]
        fn new(value: Operand, dtype: DType) -> Self {
            Self(value.beside(dtype.0).cast(dtype.0))
        }

        #[staticmethod]
        fn neutral(reduction: Reduction, dtype: DType) -> Self {
            Self(import::Expr::number(reduction.0.neutral(dtype.0), dtype.0))
        }

        #[staticmethod]
        fn flat_index(index: Vec<Expr>, shape: Vec<Size>) -> Self {
            Self(import::Expr::flat_index(&all(index), &all(shape)))
        }

        #[getter]
        fn dtype(&self) -> String {
            self.0.dtype().to_string()
        }

        /// The number that it plainly is.
        #[getter]
        fn constant(&self) -> Option<f64> {
            self.0.as_number().and_then(Number::as_float)
        }

        fn __neg__(&self) -> Self {
            Self(-&self.0)
        }

        fn __invert__(&self) -> Self {
            Self(!&self.0)
        }

        fn cast(&self, to: DType) -> Self {
            Self(self.0.cast(to.0))
        }

        fn bitcast(&self, to: DType) -> Self {
            Self(self.0.bitcast(to.0))
        }

        fn select(&self, yes: Expr, no: Operand) -> Self {
            Self(self.0.select(yes.0, no))
        }

        fn combine(&self, reduction: Reduction, term: Expr) -> Self {
            Self(reduction.0.combine(&self.0, &term.0))
        }

        fn wrapped_index(&self, size: Size) -> Self {
            Self(self.0.wrapped_index(&size.into()))
        }
    }
}
