//! Linear sums of numbered atoms. Arithmetic gives `None` on overflow.

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Sum {
    /// Atoms in ascending order, each with a coefficient that is not zero.
    terms: Vec<(usize, i64)>,
    constant: i64,
}

impl From<i64> for Sum {
    fn from(constant: i64) -> Self {
        Self { terms: Vec::new(), constant }
    }
}

impl Sum {
    pub(super) fn of_atom(atom: usize) -> Self {
        Self { terms: vec![(atom, 1)], constant: 0 }
    }

    pub fn as_const(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The last atom, its coefficient, and the rest of the sum.
    pub(super) fn split_last(&self) -> Option<(usize, i64, Self)> {
        let (&(atom, coefficient), rest) = self.terms.split_last()?;
        Some((atom, coefficient, Self { terms: rest.to_vec(), constant: self.constant }))
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        let mut terms = self.terms.clone();
        for &(atom, coefficient) in &other.terms {
            match terms.binary_search_by_key(&atom, |term| term.0) {
                Ok(at) => terms[at].1 = terms[at].1.checked_add(coefficient)?,
                Err(at) => terms.insert(at, (atom, coefficient)),
            }
        }
        terms.retain(|term| term.1 != 0);
        Some(Self { terms, constant: self.constant.checked_add(other.constant)? })
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.scaled(-1)?)
    }

    pub fn scaled(&self, factor: i64) -> Option<Self> {
        let kept = self.terms.iter().filter(|_| factor != 0);
        let terms = kept.map(|&(atom, coefficient)| Some((atom, coefficient.checked_mul(factor)?)));
        Some(Self {
            terms: terms.collect::<Option<_>>()?,
            constant: self.constant.checked_mul(factor)?,
        })
    }

    /// The product, if one factor is a constant.
    pub fn times(&self, other: &Self) -> Option<Self> {
        match other.as_const() {
            Some(factor) => self.scaled(factor),
            None => other.scaled(self.as_const()?),
        }
    }
}
