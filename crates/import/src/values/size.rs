//! Integers that may be open until run time, as polynomials in symbols.
//!
//! `+`, `-` and `*` are operators, and wrap around as 64-bit integers do. The builder knows what
//! each symbol stands for, so it has the rest: `size_min`, `size_div`, `same` and so on.

use std::cmp::{Ordering, Reverse};
use std::ops::{Add, Mul, Neg, Sub};

/// Past these, a polynomial is no size that anyone meant, and its arithmetic would take too long.
const MAX_TERMS: usize = 64;
const MAX_DEGREE: usize = 32;

/// A later symbol has a greater number, and is defined by earlier ones only.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub usize);

impl Symbol {
    /// Stands for any polynomial past the limits. A program that needs its value is refused.
    pub const TOO_COMPLEX: Self = Self(0);
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    /// From the latest to the earliest.
    pub symbols: Vec<Symbol>,
    pub factor: i64,
}

impl Term {
    /// An order that multiplication keeps, which long division relies on.
    fn order(&self, other: &Self) -> Ordering {
        (self.symbols.len(), &self.symbols).cmp(&(other.symbols.len(), &other.symbols))
    }

    fn times(&self, other: &Self) -> Self {
        let mut symbols = [&self.symbols[..], &other.symbols].concat();
        symbols.sort_unstable_by_key(|&symbol| Reverse(symbol));
        Self { symbols, factor: self.factor.wrapping_mul(other.factor) }
    }

    fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let mut symbols = self.symbols.clone();
        for symbol in &divisor.symbols {
            symbols.remove(symbols.iter().position(|other| other == symbol)?);
        }
        let is_exact = self.factor.checked_rem(divisor.factor)? == 0;
        is_exact.then(|| Self { symbols, factor: self.factor / divisor.factor })
    }
}

/// Equal polynomials compare equal. `Builder::same` also knows what has been asserted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Size {
    /// In rising order. Each has a symbol, and no factor is zero.
    terms: Vec<Term>,
    constant: i64,
}

impl Size {
    pub fn as_const(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Whether it is this very constant.
    pub fn is(&self, constant: i64) -> bool {
        self.as_const() == Some(constant)
    }

    /// A shape of constants.
    pub fn list(constants: &[i64]) -> Vec<Self> {
        constants.iter().copied().map(Self::from).collect()
    }

    /// The constants of a shape, if it has nothing else.
    pub fn constants(sizes: &[Self]) -> Option<Vec<i64>> {
        sizes.iter().map(Self::as_const).collect()
    }

    pub fn product<'a>(sizes: impl IntoIterator<Item = &'a Self>) -> Self {
        sizes.into_iter().fold(1.into(), |all: Self, size| all * size)
    }

    pub(crate) fn terms(&self) -> &[Term] {
        &self.terms
    }

    pub(crate) fn constant_term(&self) -> i64 {
        self.constant
    }

    pub(crate) fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.terms.iter().flat_map(|term| term.symbols.iter().copied())
    }

    pub(crate) fn as_symbol(&self) -> Option<Symbol> {
        self.symbols().next().filter(|&symbol| *self == symbol.into())
    }

    fn all_terms(&self) -> impl Iterator<Item = Term> + '_ {
        let constant = Term { symbols: Vec::new(), factor: self.constant };
        (self.constant != 0).then_some(constant).into_iter().chain(self.terms.iter().cloned())
    }

    fn of_terms(terms: impl IntoIterator<Item = Term>) -> Self {
        let (mut sorted, mut sum) = (Vec::from_iter(terms), Self::default());
        sorted.sort_by(Term::order);
        for term in sorted {
            if term.symbols.len() > MAX_DEGREE || term.symbols.contains(&Symbol::TOO_COMPLEX) {
                return Symbol::TOO_COMPLEX.into();
            }
            match sum.terms.last_mut() {
                None if term.symbols.is_empty() => {
                    sum.constant = sum.constant.wrapping_add(term.factor);
                }
                Some(last) if last.symbols == term.symbols => {
                    last.factor = last.factor.wrapping_add(term.factor);
                }
                _ => sum.terms.push(term),
            }
        }
        sum.terms.retain(|term| term.factor != 0);
        if sum.terms.len() > MAX_TERMS { Symbol::TOO_COMPLEX.into() } else { sum }
    }

    fn plus(&self, other: &Self) -> Self {
        Self::of_terms(self.all_terms().chain(other.all_terms()))
    }

    fn minus(&self, other: &Self) -> Self {
        self.plus(&other.times(&(-1).into()))
    }

    fn times(&self, other: &Self) -> Self {
        Self::of_terms(self.all_terms().flat_map(|a| other.all_terms().map(move |b| a.times(&b))))
    }

    /// The quotient, if the polynomials divide without a remainder.
    pub(crate) fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let leading = divisor.all_terms().last()?;
        let (mut rest, mut quotient) = (self.clone(), Self::default());
        for _ in 0..=MAX_TERMS {
            let Some(term) = rest.all_terms().last() else { return Some(quotient) };
            let part = Self::of_terms([term.divided_by(&leading)?]);
            rest = rest - &part * divisor;
            quotient = quotient + part;
        }
        None
    }

    /// `q` and `r` with `self = q * divisor + r`, where no factor of `r` is a multiple of `divisor`.
    pub(crate) fn split_multiples(&self, divisor: i64) -> (Self, Self) {
        let multiples = self.terms.iter().filter(|term| term.factor % divisor == 0);
        let divided = multiples.map(|term| Term { factor: term.factor / divisor, ..term.clone() });
        let quotient = Self::of_terms(divided) + self.constant.div_euclid(divisor);
        let rest = self - &quotient * divisor;
        (quotient, rest)
    }

    /// With what `value` gives in the place of each symbol.
    pub(crate) fn substitute(&self, value: impl Fn(Symbol) -> Self) -> Self {
        let of_term = |term: &Term| {
            term.symbols.iter().fold(Self::from(term.factor), |all, &symbol| all * value(symbol))
        };
        self.terms.iter().fold(self.constant.into(), |sum: Self, term| sum + of_term(term))
    }
}

impl From<i64> for Size {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl From<&Size> for Size {
    fn from(size: &Size) -> Self {
        size.clone()
    }
}

impl From<Symbol> for Size {
    fn from(symbol: Symbol) -> Self {
        Self { terms: vec![Term { symbols: vec![symbol], factor: 1 }], constant: 0 }
    }
}

/// An open size shows as `?`.
impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.as_const() {
            Some(constant) => write!(out, "{constant}"),
            None => out.write_str("?"),
        }
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $function:ident;)*) => {$(
        impl<T: Into<Size>> $operator<T> for Size {
            type Output = Size;
            fn $method(self, other: T) -> Size {
                self.$function(&other.into())
            }
        }

        impl<T: Into<Size>> $operator<T> for &Size {
            type Output = Size;
            fn $method(self, other: T) -> Size {
                self.$function(&other.into())
            }
        }
    )*};
}

operators! {
    Add::add = plus;
    Sub::sub = minus;
    Mul::mul = times;
}

impl Neg for &Size {
    type Output = Size;
    fn neg(self) -> Size {
        self * -1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_product_of_sums_divides_by_each_of_them() {
        let [a, b] = [1, 2].map(|number| Size::from(Symbol(number)));
        let product = (&a + 1) * (&b * 2 - &a) * 3;
        assert_eq!(product.divided_by(&(&a + 1)), Some((&b * 2 - &a) * 3));
        assert_eq!(product.divided_by(&(&a + 2)), None);
        assert_eq!(product.divided_by(&0.into()), None);
    }

    #[test]
    fn what_is_too_complex_does_not_cancel() {
        let huge = (0..8).fold(Size::from(Symbol(1)) + 1, |size, _| &size * &size);
        assert_eq!(&huge - &huge, Symbol::TOO_COMPLEX.into());
    }
}
