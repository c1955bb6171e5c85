//! Values with operators, so that a formula reads as it would on paper.

use crate::rearrange;
use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Shl, Shr, Sub};
use tilewright_extensions::numerics::fusable_product;
use tilewright_ir::dialects::arith::{self, CmpFPredicate as Is, CmpIPredicate};
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::dialects::{math, scf};
use tilewright_ir::{Attr, OpKind, Rewriter, Type, Value};
use tilewright_machine::Instructions;
use tilewright_transforms::emit;

/// A longer polynomial is summed as two chains, which the CPU runs side by side.
const LONGEST_CHAIN: usize = 9;

/// One polynomial for `f32`, and one for `f64`.
pub struct Fit {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// Where the ops of a formula go.
pub struct Builder<'ir> {
    pub rw: RefCell<Rewriter<'ir>>,
    pub instructions: Instructions,
}

/// A scalar or vector of floats, integers or conditions.
#[derive(Clone, Copy)]
pub struct Number<'b> {
    pub value: Value,
    pub builder: &'b Builder<'b>,
}

/// A number with twice the precision. `low` is far smaller than `high`.
#[derive(Clone, Copy)]
pub struct Pair<'b> {
    pub high: Number<'b>,
    pub low: Number<'b>,
}

/// A number, or a constant that takes the type of the number beside it.
pub trait Operand<'b>: Copy {
    fn like(self, other: Number<'b>) -> Number<'b>;
}

impl<'b> Operand<'b> for Number<'b> {
    fn like(self, _: Self) -> Self {
        self
    }
}

impl<'b> Operand<'b> for f64 {
    fn like(self, other: Number<'b>) -> Number<'b> {
        other.build(|rw| emit::number(rw, self, rw.ty(other.value)))
    }
}

impl<'b> Operand<'b> for i64 {
    fn like(self, other: Number<'b>) -> Number<'b> {
        let ty = other.ty();
        let scalar = Attr::int(self, ty.element());
        let constant = if ty.is_vector() { Attr::splat(scalar, ty) } else { scalar };
        other.build(|rw| emit::constant(rw, constant))
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $on_floats:ident, $on_integers:ident;)*) => {$(
        impl<'b, T: Operand<'b>> $operator<T> for Number<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                let is_float = self.ty().element().is_float();
                self.binary(if is_float { arith::$on_floats::KIND } else { arith::$on_integers::KIND }, other)
            }
        }
    )*};
}

operators! {
    Add::add = AddF, AddI;
    Sub::sub = SubF, SubI;
    Mul::mul = MulF, MulI;
    Div::div = DivF, DivUI;
    BitAnd::bitand = AndI, AndI;
    BitOr::bitor = OrI, OrI;
    BitXor::bitxor = XOrI, XOrI;
    Shl::shl = ShLI, ShLI;
    Shr::shr = ShRUI, ShRUI;
}

impl<'b> Sub<Number<'b>> for f64 {
    type Output = Number<'b>;

    fn sub(self, other: Number<'b>) -> Number<'b> {
        self.like(other) - other
    }
}

impl<'b> Div<Number<'b>> for f64 {
    type Output = Number<'b>;

    fn div(self, other: Number<'b>) -> Number<'b> {
        self.like(other) / other
    }
}

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(arith::NegF::KIND)
    }
}

/// The format of a float.
impl Number<'_> {
    pub fn ty(self) -> Type {
        self.builder.rw.borrow().ty(self.value)
    }

    pub fn is_double(self) -> bool {
        self.ty().element().bits() == Some(64)
    }

    pub fn by_width<T>(self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    pub fn fraction_bits(self) -> i64 {
        self.by_width(23, 52)
    }

    pub fn exponent_bias(self) -> i64 {
        self.by_width(127, 1023)
    }

    /// From here on, every float is a whole number.
    pub fn least_whole(self) -> f64 {
        (1i64 << self.fraction_bits()) as f64
    }

    /// To add this rounds a small float to a whole number, and leaves that in the lowest bits.
    pub fn shifter(self) -> f64 {
        1.5 * self.least_whole()
    }

    pub fn bits_of(self, constant: f64) -> i64 {
        self.by_width((constant as f32).to_bits().into(), constant.to_bits() as i64)
    }

    /// The nearest constant in this format, and what is left. `rest` is what `f64` lacks of it.
    pub fn in_two_parts(self, constant: f64, rest: f64) -> (f64, f64) {
        let high = self.by_width(f64::from(constant as f32), constant);
        (high, constant - high + rest)
    }
}

impl<'b> Number<'b> {
    fn build(self, ops: impl FnOnce(&mut Rewriter) -> Value) -> Self {
        Self { value: ops(&mut self.builder.rw.borrow_mut()), ..self }
    }

    pub fn unary(self, kind: OpKind) -> Self {
        self.build(|rw| emit::arithmetic(rw, kind, &[self.value]))
    }

    pub fn binary(self, kind: OpKind, other: impl Operand<'b>) -> Self {
        let other = other.like(self);
        self.build(|rw| emit::arithmetic(rw, kind, &[self.value, other.value]))
    }

    pub fn cast(self, kind: OpKind, element: Type) -> Self {
        self.build(|rw| emit::convert(rw, kind, self.value, element))
    }

    pub fn to_float(self, element: Type) -> Self {
        self.build(|rw| emit::resize_float(rw, self.value, element))
    }

    pub fn bits(self) -> Self {
        self.cast(arith::Bitcast::KIND, Type::int(self.by_width(32, 64)))
    }

    pub fn bits_as_float(self) -> Self {
        self.cast(arith::Bitcast::KIND, self.by_width(Type::f32(), Type::f64()))
    }

    pub fn abs(self) -> Self {
        self.unary(math::AbsF::KIND)
    }

    pub fn sqrt(self) -> Self {
        self.unary(math::Sqrt::KIND)
    }

    pub fn round(self) -> Self {
        self.unary(math::RoundEven::KIND)
    }

    pub fn with_sign_of(self, other: Self) -> Self {
        self.binary(math::CopySign::KIND, other)
    }

    /// Negated where the top bit of the integer `bits` is set.
    pub fn flipped_by(self, bits: Self) -> Self {
        (self.bits() ^ (bits & self.bits_of(-0.0))).bits_as_float()
    }

    /// Rounds once where the CPU can.
    pub fn mul_add(self, factor: impl Operand<'b>, term: impl Operand<'b>) -> Self {
        let factor = factor.like(self);
        self.build(|rw| fusable_product(rw, self.value, factor.value)) + term
    }

    pub fn is(self, predicate: Is, limit: impl Operand<'b>) -> Self {
        let (limit, ty) = (limit.like(self), self.ty().with_element(Type::bool()));
        self.build(|rw| arith::CmpF::build(rw, ty, self.value, limit.value, predicate).result(rw))
    }

    /// Whether the top bit of an integer is set.
    pub fn has_top_bit(self) -> Self {
        let (zero, ty) = (0.like(self).value, self.ty().with_element(Type::bool()));
        self.build(|rw| arith::CmpI::build(rw, ty, self.value, zero, CmpIPredicate::Slt).result(rw))
    }

    /// `yes` where this condition holds.
    pub fn choose(self, yes: impl Operand<'b>, no: Self) -> Self {
        let yes = yes.like(no);
        self.build(|rw| rearrange::select(rw, self.value, yes.value, no.value))
    }

    /// As [`Self::choose`] for several numbers, behind a branch that skips `yes` if no lane needs it.
    pub fn choose_rarely<const N: usize>(
        self,
        yes: impl FnOnce() -> [Self; N],
        no: [Self; N],
    ) -> [Self; N] {
        let (rw, usual) = (&self.builder.rw, no.map(|number| number.value));
        let any = self.build(|rw| match rw.ty(self.value).is_vector() {
            true => vector::Reduction::build(rw, Type::bool(), self.value, None, CombiningKind::Or)
                .dest(rw),
            false => self.value,
        });
        let types = no.map(Self::ty);
        let branch: scf::If = emit::if_else(
            &mut rw.borrow_mut(),
            any.value,
            &types,
            |_| usual.into(),
            |_| usual.into(),
        );
        let end = rw.borrow().last_op(rw.borrow().body(branch.0)).expect("the branch's yield");
        let outside = rw.borrow().point;
        rw.borrow_mut().before(end);
        let rare = yes().into_iter().zip(no).map(|(yes, no)| self.choose(yes, no).value);
        let rare: Vec<_> = rare.collect();
        rw.borrow_mut().set_operands(end, &rare);
        rw.borrow_mut().point = outside;
        std::array::from_fn(|at| self.build(|rw| rw.result(branch.0, at)))
    }

    /// Lets a NaN through, in the form that is one instruction.
    pub fn at_most(self, limit: f64) -> Self {
        let limit = limit.like(self);
        self.is(Is::Ogt, limit).choose(limit, self)
    }

    pub fn at_least(self, limit: f64) -> Self {
        let limit = limit.like(self);
        self.is(Is::Olt, limit).choose(limit, self)
    }

    pub fn clamp(self, least: f64, most: f64) -> Self {
        self.at_least(least).at_most(most)
    }

    pub fn fitted(self, fit: &Fit) -> Self {
        self.polynomial(self.by_width(fit.single, fit.double))
    }

    /// `x + x^3 * P(x^2)`.
    pub fn odd_series(self, fit: &Fit) -> Self {
        let square = self * self;
        (square * self).mul_add(square.fitted(fit), self)
    }

    /// `coefficients` go from the constant term up.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        if coefficients.len() <= LONGEST_CHAIN {
            return self.horner(coefficients.iter());
        }
        // The two largest terms are added last, so that they are rounded least.
        let square = self * self;
        let [even, odd] =
            [2, 3].map(|first| square.horner(coefficients[first..].iter().step_by(2)));
        odd.mul_add(self, even).mul_add(self, coefficients[1]).mul_add(self, coefficients[0])
    }

    fn horner<'c>(self, coefficients: impl DoubleEndedIterator<Item = &'c f64>) -> Self {
        let mut falling = coefficients.rev();
        let highest = falling.next().expect("a polynomial has a term").like(self);
        falling.fold(highest, |sum, &coefficient| sum.mul_add(self, coefficient))
    }

    /// The sum without rounding. `self` must be zero, or have at least the exponent of `smaller`.
    pub fn exact_sum(self, smaller: Self) -> Pair<'b> {
        let high = self + smaller;
        Pair { high, low: smaller - (high - self) }
    }

    /// The product without rounding, if it is far from overflow and underflow.
    pub fn exact_product(self, other: impl Operand<'b>) -> Pair<'b> {
        let other = other.like(self);
        let high = self * other;
        if self.builder.instructions.fused_multiply_add {
            return Pair { high, low: self.mul_add(other, -high) };
        }
        // Dekker's way: the products of halves are exact.
        let [a, b] = [self, other].map(Self::halves);
        let low = a.high * b.high - high + a.high * b.low + a.low * b.high + a.low * b.low;
        Pair { high, low }
    }

    fn halves(self) -> Pair<'b> {
        let raised = self * f64::from(1 + (1 << self.by_width(12, 27)));
        let high = raised - (raised - self);
        Pair { high, low: self - high }
    }
}
