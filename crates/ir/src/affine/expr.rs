//! Affine expressions. The constructors simplify locally, to the forms that MLIR prints:
//! constants go last, and subtraction is addition of a product with -1.

use std::ops::{Add, Mul, Neg, Rem, Sub};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

impl BinaryOp {
    /// `None` on overflow, division by zero, or a modulus below one.
    pub fn apply(self, a: i64, b: i64) -> Option<i64> {
        let inexact = || Some(a.checked_rem(b)? != 0);
        match self {
            Self::Add => a.checked_add(b),
            Self::Mul => a.checked_mul(b),
            Self::Mod => (b > 0).then(|| a.rem_euclid(b)),
            Self::FloorDiv => Some(a.checked_div(b)? - i64::from(inexact()? && (a < 0) != (b < 0))),
            Self::CeilDiv => Some(a.checked_div(b)? + i64::from(inexact()? && (a < 0) == (b < 0))),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    Dim(usize),
    Symbol(usize),
    Const(i64),
    Binary(BinaryOp, AffineExpr, AffineExpr),
}

interned!(AffineExpr(ExprKind));

impl AffineExpr {
    pub fn dim(position: usize) -> Self {
        Self::new(ExprKind::Dim(position))
    }

    pub fn symbol(position: usize) -> Self {
        Self::new(ExprKind::Symbol(position))
    }

    pub fn constant(value: i64) -> Self {
        Self::new(ExprKind::Const(value))
    }

    pub fn floor_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(BinaryOp::FloorDiv, self, divisor.into())
    }

    pub fn ceil_div(self, divisor: impl Into<Self>) -> Self {
        Self::binary(BinaryOp::CeilDiv, self, divisor.into())
    }

    pub fn binary(op: BinaryOp, lhs: Self, rhs: Self) -> Self {
        let simpler = match (lhs.as_const(), rhs.as_const(), op) {
            (Some(a), Some(b), _) => op.apply(a, b).map(Self::constant),
            (_, _, BinaryOp::Add) => simpler_sum(lhs, rhs),
            (_, _, BinaryOp::Mul) => simpler_product(lhs, rhs),
            (_, Some(divisor @ 1..), _) => simpler_division(op, lhs, divisor),
            _ => None,
        };
        simpler.unwrap_or_else(|| Self::new(ExprKind::Binary(op, lhs, rhs)))
    }

    pub fn as_const(self) -> Option<i64> {
        if let ExprKind::Const(value) = *self.kind() { Some(value) } else { None }
    }

    pub fn as_dim(self) -> Option<usize> {
        if let ExprKind::Dim(position) = *self.kind() { Some(position) } else { None }
    }

    /// The operands, if this is `op`.
    pub fn as_binary(self, op: BinaryOp) -> Option<(Self, Self)> {
        match *self.kind() {
            ExprKind::Binary(found, lhs, rhs) if found == op => Some((lhs, rhs)),
            _ => None,
        }
    }

    /// The operands, if this is `op` with a constant on the right.
    pub fn as_binary_const(self, op: BinaryOp) -> Option<(Self, i64)> {
        let (lhs, rhs) = self.as_binary(op)?;
        Some((lhs, rhs.as_const()?))
    }

    /// Whether `test` holds for this expression or a part of it.
    pub fn any(self, test: &mut impl FnMut(&ExprKind) -> bool) -> bool {
        test(self.kind())
            || matches!(self.kind(), ExprKind::Binary(_, a, b) if a.any(test) || b.any(test))
    }

    pub fn uses_dim(self, position: usize) -> bool {
        self.any(&mut |part| *part == ExprKind::Dim(position))
    }

    pub fn uses_symbol(self, position: usize) -> bool {
        self.any(&mut |part| *part == ExprKind::Symbol(position))
    }

    /// Whether no dimension occurs.
    pub fn is_symbolic(self) -> bool {
        !self.any(&mut |part| matches!(part, ExprKind::Dim(_)))
    }

    /// A number that divides every value of the expression. Zero means that it is zero.
    pub fn known_divisor(self) -> u64 {
        match *self.kind() {
            ExprKind::Const(value) => value.unsigned_abs(),
            ExprKind::Dim(_) | ExprKind::Symbol(_) => 1,
            ExprKind::Binary(BinaryOp::Mul, a, b) => {
                a.known_divisor().checked_mul(b.known_divisor()).unwrap_or(1)
            }
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Mod, a, b) => {
                gcd(a.known_divisor(), b.known_divisor())
            }
            ExprKind::Binary(_, a, b) => match b.as_const().map(i64::unsigned_abs) {
                Some(by @ 1..) if a.known_divisor().is_multiple_of(by) => a.known_divisor() / by,
                _ => 1,
            },
        }
    }

    pub fn is_multiple_of(self, factor: i64) -> bool {
        self.known_divisor().is_multiple_of(factor.unsigned_abs())
    }

    /// Substitutes dimensions and symbols. Those beyond the lists stay.
    pub fn replace(self, dims: &[Self], symbols: &[Self]) -> Self {
        match *self.kind() {
            ExprKind::Dim(position) => dims.get(position).copied().unwrap_or(self),
            ExprKind::Symbol(position) => symbols.get(position).copied().unwrap_or(self),
            ExprKind::Const(_) => self,
            ExprKind::Binary(op, a, b) => {
                Self::binary(op, a.replace(dims, symbols), b.replace(dims, symbols))
            }
        }
    }

    /// `None` on overflow, division by zero, or a missing operand.
    pub fn evaluate(self, dims: &[i64], symbols: &[i64]) -> Option<i64> {
        match *self.kind() {
            ExprKind::Dim(position) => dims.get(position).copied(),
            ExprKind::Symbol(position) => symbols.get(position).copied(),
            ExprKind::Const(value) => Some(value),
            ExprKind::Binary(op, a, b) => {
                op.apply(a.evaluate(dims, symbols)?, b.evaluate(dims, symbols)?)
            }
        }
    }
}

pub(super) fn gcd(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Whether the operands of a sum or product are in the wrong order.
fn should_swap(lhs: AffineExpr, rhs: AffineExpr) -> bool {
    let by_position = match (lhs.kind(), rhs.kind()) {
        (ExprKind::Dim(a), ExprKind::Dim(b)) | (ExprKind::Symbol(a), ExprKind::Symbol(b)) => a > b,
        _ => false,
    };
    by_position || lhs.as_const().is_some() || (lhs.is_symbolic() && !rhs.is_symbolic())
}

fn simpler_sum(lhs: AffineExpr, rhs: AffineExpr) -> Option<AffineExpr> {
    if should_swap(lhs, rhs) {
        return Some(rhs + lhs);
    }
    if rhs.as_const() == Some(0) {
        return Some(lhs);
    }
    let trailing = lhs.as_binary_const(BinaryOp::Add);
    if let (Some((rest, a)), Some(b)) = (trailing, rhs.as_const()) {
        return Some(rest + a.checked_add(b)?);
    }
    let scaled = |term: AffineExpr| term.as_binary_const(BinaryOp::Mul).unwrap_or((term, 1));
    let ((left, a), (right, b)) = (scaled(lhs), scaled(rhs));
    if left == right {
        return Some(left * a.checked_add(b)?);
    }
    if let Some((rest, constant)) = trailing {
        return Some(rest + rhs + constant);
    }
    // x - (x floordiv q) * q is x mod q.
    let (dividend, divisor) = right.as_binary_const(BinaryOp::FloorDiv)?;
    (dividend == lhs && divisor > 0 && b == -divisor).then(|| lhs % divisor)
}

fn simpler_product(lhs: AffineExpr, rhs: AffineExpr) -> Option<AffineExpr> {
    if should_swap(lhs, rhs) {
        return Some(rhs * lhs);
    }
    match (lhs.as_binary_const(BinaryOp::Mul), rhs.as_const()) {
        (_, Some(0)) => Some(rhs),
        (_, Some(1)) => Some(lhs),
        (Some((rest, a)), Some(b)) => Some(rest * a.checked_mul(b)?),
        (Some((rest, a)), None) => Some(rest * rhs * a),
        _ => None,
    }
}

fn simpler_division(op: BinaryOp, lhs: AffineExpr, divisor: i64) -> Option<AffineExpr> {
    let summands = lhs.as_binary(BinaryOp::Add);
    if op == BinaryOp::Mod {
        if lhs.is_multiple_of(divisor) {
            return Some(0.into());
        }
        return match (summands, lhs.as_binary_const(BinaryOp::Mod)) {
            (Some((a, b)), _) if a.is_multiple_of(divisor) => Some(b % divisor),
            (Some((a, b)), _) if b.is_multiple_of(divisor) => Some(a % divisor),
            (_, Some((inner, first @ 1..))) if first % divisor == 0 => Some(inner % divisor),
            _ => None,
        };
    }
    if divisor == 1 {
        return Some(lhs);
    }
    if let Some((rest, factor)) = lhs.as_binary_const(BinaryOp::Mul) {
        return (factor % divisor == 0).then(|| rest * (factor / divisor));
    }
    let (a, b) = summands.filter(|_| op == BinaryOp::FloorDiv)?;
    let separable = a.is_multiple_of(divisor) || b.is_multiple_of(divisor);
    separable.then(|| a.floor_div(divisor) + b.floor_div(divisor))
}

impl From<i64> for AffineExpr {
    fn from(value: i64) -> Self {
        Self::constant(value)
    }
}

impl<T: Into<AffineExpr>> Add<T> for AffineExpr {
    type Output = Self;
    fn add(self, rhs: T) -> Self {
        Self::binary(BinaryOp::Add, self, rhs.into())
    }
}

impl<T: Into<AffineExpr>> Sub<T> for AffineExpr {
    type Output = Self;
    fn sub(self, rhs: T) -> Self {
        Self::binary(BinaryOp::Add, self, -rhs.into())
    }
}

impl<T: Into<AffineExpr>> Mul<T> for AffineExpr {
    type Output = Self;
    fn mul(self, rhs: T) -> Self {
        Self::binary(BinaryOp::Mul, self, rhs.into())
    }
}

impl<T: Into<AffineExpr>> Rem<T> for AffineExpr {
    type Output = Self;
    fn rem(self, rhs: T) -> Self {
        Self::binary(BinaryOp::Mod, self, rhs.into())
    }
}

impl Neg for AffineExpr {
    type Output = Self;
    fn neg(self) -> Self {
        self * -1
    }
}
