//! A number of elements, as a product of a constant and of open sizes.

use std::cmp::Ordering;
use tilewright_ir::DYNAMIC;

/// How many different open sizes one function may have. A tensor with others is left as it is.
pub const MAX_OPEN: usize = 48;
/// To order sizes, an open one counts as two to this power.
const TYPICAL_BITS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub(super) constant: i64,
    /// How often each open size is a factor.
    pub(super) powers: [u8; MAX_OPEN],
}

impl Size {
    pub const ZERO: Self = Self::fixed(0);
    pub const ONE: Self = Self::fixed(1);

    pub const fn fixed(constant: i64) -> Self {
        Self { constant, powers: [0; MAX_OPEN] }
    }

    pub(super) fn open(number: usize) -> Self {
        let mut size = Self::ONE;
        size.powers[number] = 1;
        size
    }

    pub fn is_open(self) -> bool {
        self.powers != [0; MAX_OPEN]
    }

    /// As a type gives it.
    pub fn typed(self) -> i64 {
        if self.is_open() { DYNAMIC } else { self.constant }
    }

    /// The quotient, if it is whole whatever the open sizes are.
    pub fn divided_by(mut self, divisor: Self) -> Option<Self> {
        for (power, below) in self.powers.iter_mut().zip(divisor.powers) {
            *power = power.checked_sub(below)?;
        }
        let is_whole = self.constant.checked_rem(divisor.constant)? == 0;
        self.constant /= divisor.constant;
        is_whole.then_some(self)
    }
}

impl std::ops::Mul for Size {
    type Output = Self;

    fn mul(mut self, other: Self) -> Self {
        if self == Self::ZERO || other == Self::ZERO {
            return Self::ZERO;
        }
        self.powers
            .iter_mut()
            .zip(other.powers)
            .for_each(|(power, more)| *power = power.saturating_add(more));
        Self { constant: self.constant.saturating_mul(other.constant), ..self }
    }
}

impl std::iter::Product for Size {
    fn product<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::ONE, |all, size| all * size)
    }
}

/// A size is less than its multiples, which is all that the strides of one tensor need.
impl Ord for Size {
    fn cmp(&self, other: &Self) -> Ordering {
        let typical = |size: &Self| {
            let degree: u32 = size.powers.iter().map(|&power| u32::from(power)).sum();
            size.constant as f64 * f64::from(TYPICAL_BITS * degree).exp2()
        };
        let exact = |size: &Self| (size.constant, size.powers);
        typical(self).total_cmp(&typical(other)).then_with(|| exact(self).cmp(&exact(other)))
    }
}

impl PartialOrd for Size {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub fn typed(sizes: &[Size]) -> Vec<i64> {
    sizes.iter().map(|size| size.typed()).collect()
}
