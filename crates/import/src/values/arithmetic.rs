//! Operators, comparisons and conversions of expressions. Each picks its op by the operands' type.
//!
//! On integers, `/` and `%` round toward zero. `&`, `|`, `^` and `!` serve `Bool` too.

use super::{DType, Expr, IntoExpr, Kind, Number, Operation};
use std::ops;
use tilewright_ir::OpKind;
use tilewright_ir::dialects::arith::{self, CmpFPredicate as Float, CmpIPredicate as Int};
use tilewright_ir::dialects::math;

/// The op for each class of types, where there is one.
struct ByType {
    float: Option<OpKind>,
    signed: Option<OpKind>,
    unsigned: Option<OpKind>,
}

fn any_number(float: OpKind, signed: OpKind, unsigned: OpKind) -> ByType {
    ByType { float: Some(float), signed: Some(signed), unsigned: Some(unsigned) }
}

fn integers(signed: OpKind, unsigned: OpKind) -> ByType {
    ByType { float: None, signed: Some(signed), unsigned: Some(unsigned) }
}

impl Expr {
    pub(crate) fn apply(kind: OpKind, dtype: DType, operands: Vec<Self>) -> Self {
        Self::new(dtype, Kind::Apply(Operation::Plain(kind)), operands)
    }

    /// Both in one type. An `Index` may meet any integer.
    pub(crate) fn paired(&self, other: impl IntoExpr) -> [Self; 2] {
        let other = other.beside(self.dtype());
        let types = [self.dtype(), other.dtype()];
        if types[0] == types[1] {
            return [self.clone(), other];
        }
        if types.contains(&DType::Index) && !types.iter().any(|dtype| dtype.is_float()) {
            return [self.cast(DType::Index), other.cast(DType::Index)];
        }
        let reason =
            format!("expected operands of one type, but found {} and {}", types[0], types[1]);
        [self.clone(), Self::invalid(types[0], reason)]
    }

    fn binary(&self, other: impl IntoExpr, kinds: ByType) -> Self {
        let operands = self.paired(other);
        let dtype = operands[0].dtype();
        let integer = if dtype.is_unsigned() { kinds.unsigned } else { kinds.signed };
        match if dtype.is_float() { kinds.float } else { integer } {
            Some(kind) => Self::apply(kind, dtype, operands.into()),
            None => Self::invalid(dtype, format!("this operation is not defined for {dtype}")),
        }
    }

    pub(crate) fn binary_float(&self, other: impl IntoExpr, kind: OpKind) -> Self {
        self.binary(other, ByType { float: Some(kind), signed: None, unsigned: None })
    }

    fn plus(&self, other: impl IntoExpr) -> Self {
        match self.paired(other) {
            [a, b] if b.is_int(0) => a,
            [a, b] if a.is_int(0) => b,
            [a, b] if a.dtype() == DType::Bool => a | b,
            [a, b] => {
                a.binary(b, any_number(arith::AddF::KIND, arith::AddI::KIND, arith::AddI::KIND))
            }
        }
    }

    fn minus(&self, other: impl IntoExpr) -> Self {
        match self.paired(other) {
            [a, b] if b.is_int(0) => a,
            [a, b] => {
                a.binary(b, any_number(arith::SubF::KIND, arith::SubI::KIND, arith::SubI::KIND))
            }
        }
    }

    fn times(&self, other: impl IntoExpr) -> Self {
        match self.paired(other) {
            [a, b] if b.is_int(1) || a.is_int(0) && b.as_number().is_some() => a,
            [a, b] if a.is_int(1) => b,
            [a, b] => {
                a.binary(b, any_number(arith::MulF::KIND, arith::MulI::KIND, arith::MulI::KIND))
            }
        }
    }

    fn divided(&self, other: impl IntoExpr) -> Self {
        match self.paired(other) {
            [a, b] if b.is_int(1) => a,
            [a, b] => {
                a.binary(b, any_number(arith::DivF::KIND, arith::DivSI::KIND, arith::DivUI::KIND))
            }
        }
    }

    fn remainder(&self, other: impl IntoExpr) -> Self {
        self.binary(other, any_number(arith::RemF::KIND, arith::RemSI::KIND, arith::RemUI::KIND))
    }

    fn and(&self, other: impl IntoExpr) -> Self {
        self.binary(other, integers(arith::AndI::KIND, arith::AndI::KIND))
    }

    fn or(&self, other: impl IntoExpr) -> Self {
        self.binary(other, integers(arith::OrI::KIND, arith::OrI::KIND))
    }

    fn xor(&self, other: impl IntoExpr) -> Self {
        self.binary(other, integers(arith::XOrI::KIND, arith::XOrI::KIND))
    }

    fn shifted_left(&self, other: impl IntoExpr) -> Self {
        self.binary(other, integers(arith::ShLI::KIND, arith::ShLI::KIND))
    }

    fn shifted_right(&self, other: impl IntoExpr) -> Self {
        self.binary(other, integers(arith::ShRSI::KIND, arith::ShRUI::KIND))
    }

    /// A quotient of floats that may be computed as a product with the reciprocal.
    pub fn div_by_reciprocal(&self, other: impl IntoExpr) -> Self {
        if !self.dtype().is_float() {
            return self / other;
        }
        let operands = self.paired(other).into();
        Self::new(self.dtype(), Kind::Apply(Operation::DivideByReciprocal), operands)
    }

    /// The quotient, rounded down.
    pub fn floor_div(&self, other: impl IntoExpr) -> Self {
        match self.paired(other) {
            [a, b] if a.dtype().is_float() => (a / b).floor(),
            [a, b] if b.is_int(1) => a,
            [a, b] => a.binary(b, integers(arith::FloorDivSI::KIND, arith::DivUI::KIND)),
        }
    }

    /// The remainder with the sign of the divisor, as Python's.
    pub fn modulo(&self, divisor: impl IntoExpr) -> Self {
        let [dividend, divisor] = self.paired(divisor);
        let rest = dividend % &divisor;
        if rest.dtype().is_unsigned() {
            return rest;
        }
        let is_wrong_side = rest.ne(0) & (rest.lt(0) ^ divisor.lt(0));
        is_wrong_side.select(&rest + &divisor, &rest)
    }

    /// NaN if either is.
    pub fn max(&self, other: impl IntoExpr) -> Self {
        self.binary(
            other,
            any_number(arith::MaximumF::KIND, arith::MaxSI::KIND, arith::MaxUI::KIND),
        )
    }

    /// NaN if either is.
    pub fn min(&self, other: impl IntoExpr) -> Self {
        self.binary(
            other,
            any_number(arith::MinimumF::KIND, arith::MinSI::KIND, arith::MinUI::KIND),
        )
    }

    /// Ignores a NaN.
    pub fn max_number(&self, other: impl IntoExpr) -> Self {
        self.binary(other, any_number(arith::MaxNumF::KIND, arith::MaxSI::KIND, arith::MaxUI::KIND))
    }

    /// Ignores a NaN.
    pub fn min_number(&self, other: impl IntoExpr) -> Self {
        self.binary(other, any_number(arith::MinNumF::KIND, arith::MinSI::KIND, arith::MinUI::KIND))
    }

    /// A NaN stays, and `high` wins where the bounds cross.
    pub fn clamp(&self, low: impl IntoExpr, high: impl IntoExpr) -> Self {
        self.at_least(low).at_most(high)
    }

    /// As `max` with a bound that is no NaN, in fewer instructions.
    pub fn at_least(&self, low: impl IntoExpr) -> Self {
        let [x, low] = self.paired(low);
        if x.dtype().is_float() { x.lt(&low).select(&low, &x) } else { x.max(low) }
    }

    /// As `min` with a bound that is no NaN, in fewer instructions.
    pub fn at_most(&self, high: impl IntoExpr) -> Self {
        let [x, high] = self.paired(high);
        if x.dtype().is_float() { x.gt(&high).select(&high, &x) } else { x.min(high) }
    }

    pub fn abs(&self) -> Self {
        match self.dtype() {
            dtype if dtype.is_unsigned() => self.clone(),
            dtype if dtype.is_float() => Self::apply(math::AbsF::KIND, dtype, vec![self.clone()]),
            _ => self.max(-self),
        }
    }

    fn compare(&self, other: impl IntoExpr, float: Float, signed: Int, unsigned: Int) -> Self {
        let operands = self.paired(other);
        let operation = match operands[0].dtype() {
            dtype if dtype.is_float() => Operation::CompareFloats(float),
            dtype if dtype.is_unsigned() => Operation::CompareInts(unsigned),
            _ => Operation::CompareInts(signed),
        };
        Self::new(DType::Bool, Kind::Apply(operation), operands.into())
    }

    pub fn eq(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Oeq, Int::Eq, Int::Eq)
    }

    /// The only comparison that holds for a NaN.
    pub fn ne(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Une, Int::Ne, Int::Ne)
    }

    pub fn lt(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Olt, Int::Slt, Int::Ult)
    }

    pub fn le(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Ole, Int::Sle, Int::Ule)
    }

    pub fn gt(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Ogt, Int::Sgt, Int::Ugt)
    }

    pub fn ge(&self, other: impl IntoExpr) -> Self {
        self.compare(other, Float::Oge, Int::Sge, Int::Uge)
    }

    /// `yes` where this is true, and else `no`. Both are computed, so both must be safe to.
    pub fn select(&self, yes: impl std::borrow::Borrow<Self>, no: impl IntoExpr) -> Self {
        let [yes, no] = yes.borrow().paired(no);
        match self.cast(DType::Bool) {
            condition if condition.is_int(1) => yes,
            condition if condition.is_int(0) => no,
            condition => Self::apply(arith::Select::KIND, yes.dtype(), vec![condition, yes, no]),
        }
    }

    /// A float goes to an integer toward zero, an integer wraps, and a `Bool` says "not zero".
    pub fn cast(&self, to: DType) -> Self {
        let from = self.dtype();
        let pick = |unsigned: bool, kinds: [OpKind; 2]| kinds[usize::from(unsigned)];
        let kind = match (from.is_float(), to.is_float()) {
            _ if from == to => return self.clone(),
            _ if to == DType::Bool => return self.ne(0),
            _ if [from, to].contains(&DType::Index) && ![from, to].contains(&DType::I64) => {
                return self.cast(DType::I64).cast(to);
            }
            _ if [from, to].contains(&DType::Index) => arith::IndexCast::KIND,
            (true, true) if from.bits() == to.bits() => return self.cast(DType::F32).cast(to),
            (true, true) if from.bits() < to.bits() => arith::ExtF::KIND,
            (true, true) => arith::TruncF::KIND,
            (true, false) => pick(to.is_unsigned(), [arith::FPToSI::KIND, arith::FPToUI::KIND]),
            (false, true) => pick(from.is_unsigned(), [arith::SIToFP::KIND, arith::UIToFP::KIND]),
            _ if from.bits() == to.bits() => arith::Bitcast::KIND,
            _ if from.bits() > to.bits() => arith::TruncI::KIND,
            _ => pick(from.is_unsigned(), [arith::ExtSI::KIND, arith::ExtUI::KIND]),
        };
        // Through an `f64`, a wide integer would be rounded twice.
        let converts_exactly = |number: &&Number| match number.as_int() {
            Some(value) => !to.is_float() || from != DType::U64 && value.unsigned_abs() <= 1 << 53,
            None => from.is_float() && to.is_float(),
        };
        match self.as_number().filter(converts_exactly) {
            Some(constant) => Self::number(constant.clone(), to),
            None => Self::apply(kind, to, vec![self.clone()]),
        }
    }

    /// The same bits as another type of equal width.
    pub fn bitcast(&self, to: DType) -> Self {
        if self.dtype().bits() != to.bits() {
            return Self::invalid(to, format!("cannot read the bits of {} as {to}", self.dtype()));
        }
        Self::apply(arith::Bitcast::KIND, to, vec![self.clone()])
    }

    /// `formula` of this, computed in `f32` and rounded once if it is a 16-bit float.
    pub fn widely(&self, formula: impl FnOnce(Self) -> Self) -> Self {
        formula(self.cast(self.dtype().widened())).cast(self.dtype())
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $function:ident;)*) => {$(
        impl<T: IntoExpr> ops::$operator<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.$function(other)
            }
        }

        impl<T: IntoExpr> ops::$operator<T> for &Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.$function(other)
            }
        }

        impl ops::$operator<Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: Expr) -> Expr {
                Expr::number(self, other.dtype()).$function(other)
            }
        }

        impl ops::$operator<&Expr> for f64 {
            type Output = Expr;
            fn $method(self, other: &Expr) -> Expr {
                Expr::number(self, other.dtype()).$function(other)
            }
        }
    )*};
}

operators! {
    Add::add = plus;
    Sub::sub = minus;
    Mul::mul = times;
    Div::div = divided;
    Rem::rem = remainder;
    BitAnd::bitand = and;
    BitOr::bitor = or;
    BitXor::bitxor = xor;
    Shl::shl = shifted_left;
    Shr::shr = shifted_right;
}

impl ops::Neg for &Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        match self.dtype().is_float() {
            true => Expr::apply(arith::NegF::KIND, self.dtype(), vec![self.clone()]),
            false => Expr::number(0, self.dtype()) - self,
        }
    }
}

impl ops::Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        -&self
    }
}

impl ops::Not for &Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        self ^ -1
    }
}

impl ops::Not for Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        !&self
    }
}
