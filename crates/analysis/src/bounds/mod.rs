//! What is known about index values before they are computed.
//!
//!     for i in 0..10 step 4 { n = min(4, 10 - i) }   =>   1 <= n <= 4, i + n <= 10, n is 4 or 2
//!
//! A value is a linear [`Sum`] of atoms (`atoms`). To bound a sum, the atom that was defined last
//! is replaced by its own bounds, again and again, until a number is left. Every answer is sound;
//! `None` or `false` only means "not known". Facts hold where the values are defined.

mod atoms;
mod sum;

pub use sum::Sum;

use atoms::Fact;
use rustc_hash::FxHashMap;
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mixed, Value};

/// The substitutions that one question may make. Each minimum can double them.
const BUDGET: usize = 2000;

/// Remembers what it has worked out, so it serves many questions about an unchanged `Ir`.
pub struct Bounds<'ir> {
    ir: &'ir Ir,
    atoms: Vec<Fact>,
    /// By value, and for a shaped value by dimension.
    known: FxHashMap<(Value, Option<usize>), Sum>,
    products: FxHashMap<(Sum, Sum), Sum>,
    nesting: usize,
}

/// The greatest number that `index` is known not to fall below.
pub fn lower(ir: &Ir, index: Mixed) -> Option<i64> {
    let mut bounds = Bounds::new(ir);
    let sum = bounds.of(index);
    bounds.lower(&sum)
}

/// The least number that `index` is known not to exceed.
pub fn upper(ir: &Ir, index: Mixed) -> Option<i64> {
    let mut bounds = Bounds::new(ir);
    let sum = bounds.of(index);
    bounds.upper(&sum)
}

/// The least number that an extent of a tensor or memref is known not to exceed.
pub fn dim_upper(ir: &Ir, shaped: Value, dim: usize) -> Option<i64> {
    let mut bounds = Bounds::new(ir);
    let sum = bounds.of_dim(shaped, dim);
    bounds.upper(&sum)
}

/// Whether `a <= b` always holds.
pub fn proves_le(ir: &Ir, a: Mixed, b: Mixed) -> bool {
    let mut bounds = Bounds::new(ir);
    let (a, b) = (bounds.of(a), bounds.of(b));
    bounds.proves_le(&a, &b)
}

impl<'ir> Bounds<'ir> {
    pub fn new(ir: &'ir Ir) -> Self {
        let (known, products) = Default::default();
        Self { ir, atoms: Vec::new(), known, products, nesting: 0 }
    }

    /// The results of `map`, whose dimensions and then symbols are `operands`.
    pub fn of_map(&mut self, map: AffineMap, operands: &[Value]) -> Vec<Sum> {
        let operands: Vec<_> = operands.iter().map(|&operand| self.of(operand)).collect();
        let (dims, symbols) = operands.split_at(map.dims());
        map.results().iter().map(|&result| self.of_expr(result, dims, symbols)).collect()
    }

    pub fn of_expr(&mut self, expr: AffineExpr, dims: &[Sum], symbols: &[Sum]) -> Sum {
        self.expand_expr(expr, dims, symbols).unwrap_or_else(|| self.unknown())
    }

    /// A number of which nothing is known.
    pub fn unknown(&mut self) -> Sum {
        self.atom(Fact::None)
    }

    /// Takes an extent to be `size`. It must come before any question about that extent.
    pub fn assume_dim(&mut self, shaped: Value, dim: usize, size: Sum) {
        self.known.insert((shaped, Some(dim)), size);
    }

    /// The minimum of `cases`.
    pub fn least_of(&mut self, cases: Vec<Sum>) -> Sum {
        self.atom(Fact::OneOf { cases, is_min: true })
    }

    pub fn lower(&self, sum: &Sum) -> Option<i64> {
        self.least(sum, &mut { BUDGET })
    }

    pub fn upper(&self, sum: &Sum) -> Option<i64> {
        self.lower(&sum.scaled(-1)?)?.checked_neg()
    }

    /// The number that `sum` always is.
    pub fn constant(&self, sum: &Sum) -> Option<i64> {
        self.lower(sum).filter(|&least| Some(least) == self.upper(sum))
    }

    pub fn proves_le(&self, a: &Sum, b: &Sum) -> bool {
        b.minus(a).and_then(|gap| self.lower(&gap)).is_some_and(|least| least >= 0)
    }

    pub fn proves_lt(&self, a: &Sum, b: &Sum) -> bool {
        a.plus(&1.into()).is_some_and(|next| self.proves_le(&next, b))
    }

    pub fn proves_eq(&self, a: &Sum, b: &Sum) -> bool {
        a == b || (self.proves_le(a, b) && self.proves_le(b, a))
    }

    pub fn is_multiple_of(&self, sum: &Sum, factor: i64) -> bool {
        factor > 0 && self.residues(sum, factor, &mut { BUDGET }).is_some_and(|all| all == [0])
    }

    /// A short list, largest first, of the values that a tile size may have.
    pub fn possible_values(&self, sum: &Sum) -> Option<Vec<i64>> {
        let (least, most) = (self.lower(sum)?, self.upper(sum)?);
        if least == most {
            return Some(vec![most]);
        }
        if least < 0 {
            return None;
        }
        let residues = self.residues(sum, most, &mut { BUDGET })?;
        let mut values: Vec<_> = residues.iter().copied().filter(|&value| value >= least).collect();
        values.extend(residues.contains(&0).then_some(most));
        values.reverse();
        Some(values)
    }

    fn least(&self, sum: &Sum, budget: &mut usize) -> Option<i64> {
        let Some((atom, coefficient, rest)) = sum.split_last() else { return sum.as_const() };
        *budget = budget.checked_sub(1)?;
        let rising = coefficient > 0;
        let mut with = |value: &Sum| self.least(&rest.plus(&value.scaled(coefficient)?)?, budget);
        match &self.atoms[atom] {
            Fact::None => None,
            Fact::Between { lower, upper, .. } => {
                with(if rising { lower } else { upper }.as_ref()?)
            }
            // A minimum is one of its cases, and at most each of them.
            Fact::OneOf { cases, is_min } if rising == *is_min => {
                cases.iter().try_fold(i64::MAX, |least, case| Some(least.min(with(case)?)))
            }
            Fact::OneOf { cases, .. } => cases.iter().filter_map(with).max(),
            Fact::Quotient { dividend, divisor } => {
                // dividend - (divisor - 1) <= divisor * quotient <= dividend
                let multiple = dividend.plus(&(if rising { 1 - divisor } else { 0 }).into())?;
                let scaled = rest.scaled(*divisor)?.plus(&multiple.scaled(coefficient)?)?;
                let related = self
                    .least(&scaled, budget)
                    .and_then(|least| Some(least.checked_add(divisor - 1)?.div_euclid(*divisor)));
                // Rounding the quotient's own bound first can be tighter.
                let sign = coefficient.signum();
                let apart = self.least(&dividend.scaled(sign)?, budget).and_then(|extreme| {
                    let quotient = extreme.checked_mul(sign)?.div_euclid(*divisor);
                    self.least(&rest.plus(&quotient.checked_mul(coefficient)?.into())?, budget)
                });
                related.max(apart)
            }
        }
    }

    /// The remainders that `sum` may leave, ascending, if they are few.
    fn residues(&self, sum: &Sum, modulus: i64, budget: &mut usize) -> Option<Vec<i64>> {
        let Some((atom, coefficient, rest)) = sum.split_last() else {
            return Some(vec![sum.as_const()?.rem_euclid(modulus)]);
        };
        *budget = budget.checked_sub(1)?;
        let cases = match &self.atoms[atom] {
            _ if coefficient % modulus == 0 => &[0.into()],
            Fact::Between { lower: Some(first), step, .. }
                if coefficient.checked_mul(*step)? % modulus == 0 =>
            {
                std::slice::from_ref(first)
            }
            Fact::OneOf { cases, .. } => cases,
            _ => return None,
        };
        let mut all = Vec::new();
        for case in cases {
            all.extend(self.residues(&rest.plus(&case.scaled(coefficient)?)?, modulus, budget)?);
        }
        all.sort_unstable();
        all.dedup();
        Some(all)
    }
}
