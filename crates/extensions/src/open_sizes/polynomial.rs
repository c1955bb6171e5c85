//! Sums of products of symbols, which is what most sizes are.

use std::collections::BTreeMap;

/// A number that is not known until run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Symbol(pub usize);

/// Past these, an expression is no size that anyone wrote, and is left as it is.
const MAX_TERMS: usize = 8;
const MAX_DEGREE: usize = 5;
/// Multiples of sizes are taken not to overflow, which only modest ones cannot.
const MAX_COEFFICIENT: i64 = 1 << 31;

/// The coefficient of each sorted product of symbols. None is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(BTreeMap<Vec<Symbol>, i64>);

impl From<i64> for Polynomial {
    fn from(number: i64) -> Self {
        Self((number != 0).then_some((Vec::new(), number)).into_iter().collect())
    }
}

impl From<Symbol> for Polynomial {
    fn from(symbol: Symbol) -> Self {
        Self(BTreeMap::from([(vec![symbol], 1)]))
    }
}

impl Polynomial {
    pub fn terms(&self) -> impl Iterator<Item = (&[Symbol], i64)> {
        self.0.iter().map(|(symbols, &coefficient)| (&symbols[..], coefficient))
    }

    pub fn symbols(&self) -> impl Iterator<Item = Symbol> + '_ {
        self.0.keys().flatten().copied()
    }

    pub fn as_term(&self) -> Option<(&[Symbol], i64)> {
        self.terms().next().filter(|_| self.0.len() == 1)
    }

    pub fn as_const(&self) -> Option<i64> {
        self.symbols().next().is_none().then(|| self.constant_term())
    }

    pub fn as_symbol(&self) -> Option<Symbol> {
        if let (&[symbol], 1) = self.as_term()? { Some(symbol) } else { None }
    }

    pub fn constant_term(&self) -> i64 {
        self.0.get(&[][..]).copied().unwrap_or(0)
    }

    fn of_terms(terms: impl Iterator<Item = Option<(Vec<Symbol>, i64)>>) -> Option<Self> {
        let mut sum = BTreeMap::<_, i64>::new();
        for term in terms {
            let (mut symbols, coefficient) = term?;
            symbols.sort_unstable();
            let total = sum.entry(symbols).or_default();
            *total = total.checked_add(coefficient)?;
        }
        sum.retain(|_, coefficient| *coefficient != 0);
        let is_modest = |(symbols, coefficient): (&Vec<Symbol>, &i64)| {
            symbols.len() <= MAX_DEGREE
                && (-MAX_COEFFICIENT..=MAX_COEFFICIENT).contains(coefficient)
        };
        (sum.len() <= MAX_TERMS && sum.iter().all(is_modest)).then_some(Self(sum))
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        Self::of_terms(
            self.terms()
                .chain(other.terms())
                .map(|(symbols, factor)| Some((symbols.to_vec(), factor))),
        )
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(&(-1).into())?)
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.terms().flat_map(|a| other.terms().map(move |b| (a, b)));
        Self::of_terms(pairs.map(|(a, b)| Some(([a.0, b.0].concat(), a.1.checked_mul(b.1)?))))
    }

    /// The quotient, if `divisor` is one term that divides each of these.
    pub fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let (below, factor) = divisor.as_term()?;
        Self::of_terms(self.terms().map(|(symbols, coefficient)| {
            let mut rest = symbols.to_vec();
            for symbol in below {
                rest.remove(rest.iter().position(|other| other == symbol)?);
            }
            (coefficient.checked_rem(factor)? == 0).then(|| (rest, coefficient / factor))
        }))
    }

    /// With what `value` gives in the place of each symbol.
    pub fn substitute(&self, value: impl Fn(Symbol) -> Self) -> Option<Self> {
        self.terms().try_fold(Self::default(), |sum, (symbols, coefficient)| {
            let term = symbols
                .iter()
                .try_fold(Self::from(coefficient), |term, &symbol| term.times(&value(symbol)))?;
            sum.plus(&term)
        })
    }
}
