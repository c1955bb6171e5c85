//! Affine expressions as sums of scaled terms: the form in which like terms meet and cancel.

use super::expr::gcd;
use super::{AffineExpr, BinaryOp, ExprKind};

/// `constant + sum(coefficient * term)`. A term is a dimension, a symbol, a division, a modulus or
/// a product of non-constants. No term occurs twice, and no coefficient is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub terms: Vec<(AffineExpr, i64)>,
    pub constant: i64,
}

impl Linear {
    /// `None` on overflow.
    pub fn of(expr: AffineExpr) -> Option<Self> {
        let mut sum = Self::default();
        sum.add(expr, 1)?;
        Some(sum)
    }

    pub fn coefficient(&self, term: AffineExpr) -> i64 {
        self.terms.iter().find(|entry| entry.0 == term).map_or(0, |entry| entry.1)
    }

    /// Adds `expr * scale`. `None` on overflow.
    pub fn add(&mut self, expr: AffineExpr, scale: i64) -> Option<()> {
        match *expr.kind() {
            ExprKind::Const(value) => {
                self.constant = self.constant.checked_add(value.checked_mul(scale)?)?;
                Some(())
            }
            ExprKind::Dim(_) | ExprKind::Symbol(_) => self.add_term(expr, scale),
            ExprKind::Binary(BinaryOp::Add, a, b) => self.add(a, scale).and(self.add(b, scale)),
            ExprKind::Binary(op, a, b) => match (op, b.as_const()) {
                (BinaryOp::Mul, Some(factor)) => self.add(a, scale.checked_mul(factor)?),
                (_, Some(divisor @ 1..)) => self.add_division(op, Self::of(a)?, divisor, scale),
                _ => self.add_simplified(AffineExpr::binary(op, a.simplify(), b.simplify()), scale),
            },
        }
    }

    /// Multiples of the divisor leave a division and vanish from a modulus.
    fn add_division(
        &mut self,
        op: BinaryOp,
        dividend: Self,
        divisor: i64,
        scale: i64,
    ) -> Option<()> {
        let (whole, terms): (Vec<_>, _) =
            dividend.terms.into_iter().partition(|entry| entry.1 % divisor == 0);
        let mut rest = Self { terms, constant: dividend.constant };
        let mut divisor = divisor;
        if op != BinaryOp::Mod {
            for (term, coefficient) in whole {
                self.add_term(term, (coefficient / divisor).checked_mul(scale)?)?;
            }
            let parts = rest.terms.iter().map(|entry| entry.1).chain([rest.constant]);
            let common =
                parts.fold(divisor as u64, |all, part| gcd(all, part.unsigned_abs())) as i64;
            rest.terms.iter_mut().for_each(|entry| entry.1 /= common);
            rest.constant /= common;
            divisor /= common;
        }
        self.add_simplified(AffineExpr::binary(op, rest.to_expr(), divisor.into()), scale)
    }

    /// Adds an expression whose parts are simple already.
    fn add_simplified(&mut self, expr: AffineExpr, scale: i64) -> Option<()> {
        if let Some((a, b)) = expr.as_binary(BinaryOp::Add) {
            self.add_simplified(a, scale).and(self.add_simplified(b, scale))
        } else if let Some((term, factor)) = expr.as_binary_const(BinaryOp::Mul) {
            self.add_simplified(term, scale.checked_mul(factor)?)
        } else if expr.as_const().is_some() {
            self.add(expr, scale)
        } else {
            self.add_term(expr, scale)
        }
    }

    fn add_term(&mut self, term: AffineExpr, scale: i64) -> Option<()> {
        match self.terms.iter_mut().find(|entry| entry.0 == term) {
            Some(entry) => entry.1 = entry.1.checked_add(scale)?,
            None => self.terms.push((term, scale)),
        }
        self.terms.retain(|entry| entry.1 != 0);
        Some(())
    }

    /// Dimensions, then symbols, then the other terms, then the constant.
    pub fn to_expr(&self) -> AffineExpr {
        let mut terms = self.terms.clone();
        terms.sort_by_key(|entry| match *entry.0.kind() {
            ExprKind::Dim(position) => (0, position),
            ExprKind::Symbol(position) => (1, position),
            _ => (2, 0),
        });
        let sum = terms.iter().fold(AffineExpr::constant(0), |sum, &(term, by)| sum + term * by);
        sum + self.constant
    }
}

impl AffineExpr {
    /// Collects like terms.
    pub fn simplify(self) -> Self {
        Linear::of(self).map_or(self, |sum| sum.to_expr())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn like_terms_cancel() {
        let (x, y) = (AffineExpr::dim(0), AffineExpr::dim(1));
        assert_eq!(((x + y * 2 + 3) * 2 - (y * 4 + x)).simplify(), x + 6);
        assert_eq!((x * 8 + y + x * 4).floor_div(4).simplify(), x * 3 + y.floor_div(4));
    }

    #[test]
    fn simplifying_keeps_values() {
        let (x, y) = (AffineExpr::dim(0), AffineExpr::dim(1));
        let sums = [x * 4 + y * 6 - 2, x * -8 + y + 5, (x + y) % 6 * 2 + x, x - x.floor_div(3) * 3];
        for sum in sums {
            for op in [BinaryOp::Mod, BinaryOp::FloorDiv, BinaryOp::CeilDiv] {
                for divisor in 1..9 {
                    let simple = AffineExpr::binary(op, sum, divisor.into()).simplify();
                    for point in (-7..7).flat_map(|a| (-7..7).map(move |b| [a, b])) {
                        let expected = op.apply(sum.evaluate(&point, &[]).unwrap(), divisor);
                        assert_eq!(simple.evaluate(&point, &[]), expected, "{simple:?}");
                    }
                }
            }
        }
    }
}
