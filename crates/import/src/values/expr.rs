//! Scalar expressions: the formula of one element.
//!
//!     (x.at(&[i, j]) * 0.5 + 1.0).tanh().cast(DType::F16)
//!
//! An expression is a shared tree, which the builder later emits or evaluates. Operands must have
//! one type, and a plain number takes that of its neighbour. A mistake gives an invalid expression,
//! which spreads to all that uses it, and becomes an error where it is built.

use super::{DType, Number, Size, Tensor};
use rustc_hash::FxHashSet;
use std::sync::Arc;
use tilewright_ir::OpKind;
use tilewright_ir::dialects::arith::{CmpFPredicate, CmpIPredicate};

#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Plain(OpKind),
    CompareInts(CmpIPredicate),
    CompareFloats(CmpFPredicate),
    DivideByReciprocal,
}

#[derive(Debug)]
pub enum Kind {
    /// An open size has the type `Index`.
    Number(Number),
    /// The index of a loop.
    Loop {
        position: usize,
        is_unit: bool,
    },
    /// A running value of a reduction, or an operand of a combining function.
    Argument(usize),
    /// The operands are the indices.
    Read(Tensor),
    Apply(Operation),
    Invalid(String),
}

#[derive(Debug)]
struct Node {
    dtype: DType,
    kind: Kind,
    operands: Vec<Expr>,
}

#[derive(Clone, Debug)]
pub struct Expr(Arc<Node>);

/// An expression, or a number or size that takes the type of what it is combined with.
pub trait IntoExpr {
    fn beside(self, neighbour: DType) -> Expr;
}

impl IntoExpr for Expr {
    fn beside(self, _: DType) -> Expr {
        self
    }
}

impl IntoExpr for &Expr {
    fn beside(self, _: DType) -> Expr {
        self.clone()
    }
}

impl<T: Into<Number>> IntoExpr for T {
    fn beside(self, neighbour: DType) -> Expr {
        Expr::number(self, neighbour)
    }
}

impl IntoExpr for &Size {
    fn beside(self, neighbour: DType) -> Expr {
        Expr::number(self.clone(), neighbour)
    }
}

impl Expr {
    pub(crate) fn new(dtype: DType, kind: Kind, operands: Vec<Self>) -> Self {
        Self(Arc::new(Node { dtype, kind, operands }))
    }

    pub fn number(number: impl Into<Number>, dtype: DType) -> Self {
        match number.into() {
            Number::Int(size) if size.as_const().is_none() => {
                Self::new(DType::Index, Kind::Number(size.into()), Vec::new()).cast(dtype)
            }
            number => Self::new(dtype, Kind::Number(number.fitted(dtype)), Vec::new()),
        }
    }

    /// A size or a constant, as an `Index`.
    pub fn index(size: impl Into<Size>) -> Self {
        Self::number(size.into(), DType::Index)
    }

    /// The running value of result `position` of a loop nest.
    pub fn running(position: usize, dtype: DType) -> Self {
        Self::new(dtype, Kind::Argument(position), Vec::new())
    }

    pub fn invalid(dtype: DType, reason: String) -> Self {
        Self::new(dtype, Kind::Invalid(reason), Vec::new())
    }

    pub fn dtype(&self) -> DType {
        self.0.dtype
    }

    /// The constant or size that it plainly is.
    pub fn as_number(&self) -> Option<&Number> {
        if let Kind::Number(number) = self.kind() { Some(number) } else { None }
    }

    pub(crate) fn is_int(&self, value: i64) -> bool {
        self.as_number().and_then(Number::as_int) == Some(value)
    }

    pub(crate) fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub(crate) fn operands(&self) -> &[Self] {
        &self.0.operands
    }

    /// Tells it from every other expression that lives.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// Each part of `roots` once, and after its operands.
    pub(crate) fn postorder(roots: &[Self]) -> Vec<&Self> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<_> = roots.iter().rev().map(|root| (root, false)).collect();
        while let Some((expr, is_ready)) = pending.pop() {
            if is_ready {
                order.push(expr);
            } else if seen.insert(expr.id()) {
                pending.push((expr, true));
                pending.extend(expr.operands().iter().rev().map(|operand| (operand, false)));
            }
        }
        order
    }

    /// The row-major position of `index` within `shape`.
    pub fn flat_index(index: &[Self], shape: &[Size]) -> Self {
        index.iter().zip(shape).fold(Self::index(0), |before, (index, size)| before * size + index)
    }

    /// The index within `shape` that has this row-major position.
    pub fn unflatten(&self, shape: &[Size]) -> Vec<Self> {
        let (mut rest, mut index) = (self.cast(DType::Index), Vec::new());
        for size in shape.iter().skip(1).rev() {
            index.push(&rest % size);
            rest = rest / size;
        }
        index.extend((!shape.is_empty()).then_some(rest));
        index.reverse();
        index
    }
}

impl Tensor {
    /// One element. An index of any integer type will do, and one out of range stops the program.
    pub fn at<T: IntoExpr>(&self, index: impl IntoIterator<Item = T>) -> Expr {
        let index: Vec<_> = index.into_iter().map(|entry| entry.beside(DType::Index)).collect();
        if index.len() != self.rank() || index.iter().any(|entry| entry.dtype().is_float()) {
            let reason = format!("{self} needs {} integer indices", self.rank());
            return Expr::invalid(self.dtype(), reason);
        }
        match self.as_uniform() {
            Some(number) => Expr::number(number.clone(), self.dtype()),
            None => {
                let index = index.iter().map(|entry| entry.cast(DType::Index)).collect();
                Expr::new(self.dtype(), Kind::Read(self.clone()), index)
            }
        }
    }

    /// The element at `index` of its broadcast: it takes the last indices, and 0 where its size is
    /// the constant 1. `Builder::aligned` makes sure that each other size is the loop's.
    pub fn broadcast_at(&self, index: &[Expr]) -> Expr {
        let own = &index[index.len().saturating_sub(self.rank())..];
        self.at(own.iter().zip(self.shape()).map(|(index, size)| match index.kind() {
            Kind::Loop { is_unit: true, .. } => index.clone(),
            _ if size.is(1) => Expr::index(0),
            _ => index.clone(),
        }))
    }

    /// The only element of a tensor that has one.
    pub fn item(&self) -> Expr {
        if self.count().as_const().is_some_and(|count| count != 1) {
            return Expr::invalid(self.dtype(), format!("expected one element, but found {self}"));
        }
        self.at(vec![Expr::index(0); self.rank()])
    }
}
