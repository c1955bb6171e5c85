//! What each symbol of a size stands for, and what is known about it: a range, and perhaps a
//! formula in earlier symbols. An operation on sizes gives a new symbol only if these do not decide it.

use crate::values::{Size, Symbol};
use rustc_hash::FxHashMap;
use tilewright_ir::Value;

/// No tensor is longer than this, and no polynomial in the sizes of tensors is taken to pass it.
/// So a slice "up to the greatest integer" is known to end with its tensor.
pub const MAX_SIZE: i128 = 1 << 52;

/// How many minima and maxima one proof may take apart.
const PROOF_DEPTH: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Meaning {
    TooComplex,
    Extent {
        of: Value,
        axis: usize,
    },
    /// A value of type `index`.
    Value(Value),
    Min(Size, Size),
    Max(Size, Size),
    FloorDiv(Size, Size),
    /// 1 or 0.
    Less(Size, Size),
    /// The second if the first is 1, and else the first.
    Broadcast(Size, Size),
}

/// Both ends belong to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const ANY: Self = Self { low: i64::MIN as i128, high: i64::MAX as i128 };
    pub const SIZES: Self = Self { low: 0, high: MAX_SIZE };

    fn of(value: i64) -> Self {
        Self { low: value.into(), high: value.into() }
    }

    /// Whether it is far from overflow, as what comes from sizes is.
    pub fn is_modest(self) -> bool {
        self.low.abs().max(self.high.abs()) <= MAX_SIZE << 8
    }

    fn or_any(self) -> Self {
        if self.low < Self::ANY.low || self.high > Self::ANY.high { Self::ANY } else { self }
    }

    fn times(self, other: Self) -> Self {
        let corners = [self.low, self.high].map(|a| [other.low, other.high].map(|b| a * b));
        let corners = corners.as_flattened().iter().copied();
        let (low, high) =
            (corners.clone().fold(i128::MAX, i128::min), corners.fold(i128::MIN, i128::max));
        match self.is_modest() && other.is_modest() {
            true => {
                Self { low: low.clamp(-MAX_SIZE, MAX_SIZE), high: high.clamp(-MAX_SIZE, MAX_SIZE) }
            }
            false => Self { low, high }.or_any(),
        }
    }
}

#[derive(Clone)]
struct Entry {
    meaning: Meaning,
    range: Range,
    equals: Option<Size>,
}

#[derive(Clone)]
pub struct Facts {
    entries: Vec<Entry>,
    symbols: FxHashMap<Meaning, Symbol>,
    /// The least value of some polynomials without a constant term.
    floors: FxHashMap<Size, i128>,
}

impl Default for Facts {
    fn default() -> Self {
        let too_complex = Entry { meaning: Meaning::TooComplex, range: Range::ANY, equals: None };
        Self { entries: vec![too_complex], symbols: Default::default(), floors: Default::default() }
    }
}

impl Facts {
    /// The number that the next symbol gets.
    pub fn next_symbol(&self) -> Symbol {
        Symbol(self.entries.len())
    }

    pub fn meaning(&self, symbol: Symbol) -> &Meaning {
        &self.entries[symbol.0].meaning
    }

    pub fn symbol(&mut self, meaning: Meaning, range: Range) -> Size {
        let next = self.next_symbol();
        let symbol = *self.symbols.entry(meaning.clone()).or_insert(next);
        if symbol == next {
            self.entries.push(Entry { meaning, range, equals: None });
        }
        self.settled(&symbol.into())
    }

    /// `size` in the earliest symbols that it is known by.
    pub fn settled(&self, size: &Size) -> Size {
        if size.symbols().all(|symbol| self.entries[symbol.0].equals.is_none()) {
            return size.clone();
        }
        size.substitute(|symbol| match &self.entries[symbol.0].equals {
            Some(equal) => self.settled(equal),
            None => symbol.into(),
        })
    }

    pub fn range(&self, size: &Size) -> Range {
        let size = self.settled(size);
        let mut sum = Range::of(0);
        for term in size.terms() {
            let factors = term.symbols.iter().map(|symbol| self.entries[symbol.0].range);
            let range = factors.fold(Range::of(term.factor), Range::times);
            sum = Range { low: sum.low + range.low, high: sum.high + range.high };
        }
        let (constant, open) = (i128::from(size.constant_term()), &size - size.constant_term());
        let low = self.floors.get(&open).map_or(sum.low, |&floor| floor.max(sum.low));
        let high = self.floors.get(&-&open).map_or(sum.high, |&floor| sum.high.min(-floor));
        Range { low: low + constant, high: high + constant }.or_any()
    }

    pub fn same(&self, a: &Size, b: &Size) -> bool {
        a == b || self.range(&(a - b)) == Range::of(0)
    }

    /// Whether `a <= b` is certain.
    pub fn is_at_most(&self, a: &Size, b: &Size) -> bool {
        let (left, right) = (self.range(a), self.range(b));
        let cannot_overflow = left.is_modest() && right.is_modest();
        a == b
            || left.high <= right.low
            || cannot_overflow && self.is_natural(&(b - a), PROOF_DEPTH)
    }

    fn is_natural(&self, size: &Size, depth: usize) -> bool {
        if self.range(size).low >= 0 {
            return true;
        }
        let size = self.settled(size);
        let by_cases = |symbol: Symbol, factor: i64| {
            let holds_with = |part: &Size| {
                let changed = &size + (part - symbol) * factor;
                self.range(part).is_modest() && self.is_natural(&changed, depth - 1)
            };
            match (self.meaning(symbol), factor > 0) {
                (Meaning::Min(a, b), false) | (Meaning::Max(a, b), true) => {
                    holds_with(a) || holds_with(b)
                }
                (Meaning::Min(a, b), true) | (Meaning::Max(a, b), false) => {
                    holds_with(a) && holds_with(b)
                }
                _ => false,
            }
        };
        let mut linear = size.terms().iter().filter(|term| term.symbols.len() == 1);
        depth > 0 && linear.any(|term| by_cases(term.symbols[0], term.factor))
    }

    pub fn learn_at_least(&mut self, size: &Size, least: i64) {
        let size = self.settled(size);
        let floor = i128::from(least) - i128::from(size.constant_term());
        if let [term] = size.terms()
            && let [symbol] = term.symbols[..]
            && symbol != Symbol::TOO_COMPLEX
        {
            let (factor, range) = (i128::from(term.factor), &mut self.entries[symbol.0].range);
            let bound = (-floor).div_euclid(factor.abs());
            match factor > 0 {
                true => range.low = range.low.max(-bound).min(range.high),
                false => range.high = range.high.min(bound).max(range.low),
            }
            return;
        }
        let known = self.floors.entry(&size - size.constant_term()).or_insert(floor);
        *known = floor.max(*known);
    }

    pub fn learn_equal(&mut self, a: &Size, b: &Size) {
        let difference = self.settled(&(a - b));
        let Some(last) = difference.symbols().max() else { return };
        let alone = difference.terms().iter().find(|term| term.symbols == [last]);
        let scaled = alone.and_then(|term| difference.divided_by(&term.factor.into()));
        let solved = scaled.map(|scaled| Size::from(last) - scaled);
        // A constant is learnt as a range, so that no open size turns into a fixed one.
        match solved.filter(|it| it.as_const().is_none() && it.symbols().all(|other| other < last))
        {
            Some(solved) => self.entries[last.0].equals = Some(solved),
            None => [-&difference, difference].iter().for_each(|side| self.learn_at_least(side, 0)),
        }
    }

    pub fn min(&mut self, a: &Size, b: &Size) -> Size {
        if self.is_at_most(a, b) {
            return a.clone();
        }
        if self.is_at_most(b, a) {
            return b.clone();
        }
        let (left, right) = (self.range(a), self.range(b));
        let range = Range { low: left.low.min(right.low), high: left.high.min(right.high) };
        self.symbol(Meaning::Min(self.settled(a), self.settled(b)), range)
    }

    pub fn max(&mut self, a: &Size, b: &Size) -> Size {
        if self.is_at_most(b, a) {
            return a.clone();
        }
        if self.is_at_most(a, b) {
            return b.clone();
        }
        let (left, right) = (self.range(a), self.range(b));
        let range = Range { low: left.low.max(right.low), high: left.high.max(right.high) };
        self.symbol(Meaning::Max(self.settled(a), self.settled(b)), range)
    }

    pub fn less(&mut self, a: &Size, b: &Size) -> Size {
        if self.is_at_most(b, a) {
            return 0.into();
        }
        if self.range(a).high < Range::ANY.high && self.is_at_most(&(a + 1), b) {
            return 1.into();
        }
        self.symbol(Meaning::Less(self.settled(a), self.settled(b)), Range { low: 0, high: 1 })
    }

    pub fn floor_div(&mut self, dividend: &Size, divisor: &Size) -> Size {
        let (dividend, divisor) = (self.settled(dividend), self.settled(divisor));
        if let Some(exact) = dividend.divided_by(&divisor) {
            return exact;
        }
        let Some(constant @ 1..) = divisor.as_const() else {
            let range = self.range(&dividend);
            let is_natural = range.low >= 0 && self.range(&divisor).low >= 0;
            let range = if is_natural { Range { low: 0, ..range } } else { Range::ANY };
            return self.symbol(Meaning::FloorDiv(dividend, divisor), range);
        };
        let (whole, rest) = dividend.split_multiples(constant);
        let Range { low, high } = self.range(&rest);
        let [low, high] = [low, high].map(|end| end.div_euclid(constant.into()));
        if low == high {
            return whole + low as i64;
        }
        whole + self.symbol(Meaning::FloorDiv(rest, divisor), Range { low, high })
    }

    /// The size that two broadcast to, given that they can.
    pub fn broadcast(&mut self, a: &Size, b: &Size) -> Size {
        if self.same(a, b) {
            return if b.as_const().is_some() { b.clone() } else { a.clone() };
        }
        let decides = |facts: &Self, size: &Size, other: &Size| {
            facts.same(other, &1.into()) || !facts.may_stretch(size, other)
        };
        let mut order = [(a, b), (b, a)];
        order.sort_by_key(|(size, _)| (size.as_const().is_none(), size.symbols().max()));
        if let Some((size, _)) = order.into_iter().find(|(size, other)| decides(self, size, other))
        {
            return size.clone();
        }
        let (first, second) = order[0];
        self.symbol(Meaning::Broadcast(self.settled(first), self.settled(second)), Range::SIZES)
    }

    /// Whether `size` may be 1 while `other` is not.
    pub fn may_stretch(&self, size: &Size, other: &Size) -> bool {
        let (size, other, range) = (self.settled(size), self.settled(other), self.range(size));
        if size == other || range.low > 1 || range.high < 1 || self.same(&other, &1.into()) {
            return false;
        }
        let meaning = |size: &Size| size.as_symbol().map(|symbol| self.meaning(symbol));
        // A table that is cut to a length has one row exactly if that length is 1.
        let is_cut_to = |cut: &Size, length: &Size| {
            let Some(Meaning::Min(a, b)) = meaning(cut) else { return false };
            [(a, b), (b, a)].iter().any(|(a, b)| self.same(a, length) && self.range(b).low > 1)
        };
        let absorbs = matches!(meaning(&size), Some(Meaning::Broadcast(a, b))
            if self.same(a, &other) || self.same(b, &other));
        let is_multiple =
            size.terms().iter().all(|term| term.factor % 2 == 0) && size.constant_term() % 2 == 0;
        !(is_cut_to(&size, &other) || is_cut_to(&other, &size) || absorbs || is_multiple)
    }
}
