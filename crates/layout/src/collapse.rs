//! The map from a tensor's indices to the points of the space that the grid splits, and back.
//!
//! Each dimension is cut into digits wherever the map divides it, and each result is then linear
//! in the digits. The map can be inverted if the results give the digits up one by one, like those
//! of a number, which also proves that no two elements meet.

use crate::{Error, bounded, div_rem, index_text};

/// `(index[dim] / divisor) mod modulus * scale`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Term {
    pub dim: usize,
    pub divisor: usize,
    pub modulus: Option<usize>,
    pub scale: usize,
}

impl Term {
    pub fn of(dim: usize, scale: usize) -> Self {
        Self { dim, divisor: 1, modulus: None, scale }
    }
}

/// One result of a map.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sum {
    pub terms: Vec<Term>,
    pub constant: usize,
}

/// The usual map onto `rank` results: the leading dimensions merge in row-major order, and a tensor
/// with too few gets leading zeros.
pub fn row_major(shape: &[usize], rank: usize) -> Vec<Sum> {
    let mut results = vec![Sum::default(); rank];
    let mut stride = 1usize;
    for dim in (0..shape.len()).rev().filter(|_| rank > 0) {
        let result = (dim + rank).saturating_sub(shape.len());
        results[result].terms.insert(0, Term::of(dim, stride));
        stride = if result == 0 { stride.saturating_mul(shape[dim]) } else { 1 };
    }
    results
}

/// `(index[dim] / place) mod count`, with its factor in each result.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Digit {
    dim: usize,
    place: usize,
    count: usize,
    strides: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Collapse {
    shape: Vec<usize>,
    digits: Vec<Digit>,
    origin: Vec<usize>,
    /// One more than the largest value of each result.
    pub extent: Vec<usize>,
    /// The digits in the order in which they are found, each with the result that gives it.
    order: Vec<(usize, usize)>,
    /// For each [`Axis`], the digit that steps along it, and moves no other result.
    steps: [Option<usize>; 2],
}

/// The last result, and the one before it.
#[derive(Clone, Copy)]
pub(crate) enum Axis {
    Across,
    Down,
}

impl Collapse {
    pub fn new(shape: &[usize], results: &[Sum]) -> Result<Self, Error> {
        let mut digits = Vec::new();
        for (dim, &size) in shape.iter().enumerate() {
            digits.extend(digits_of(dim, size, results)?);
        }
        let origin: Vec<usize> = results.iter().map(|sum| sum.constant).collect();
        let reach = |(result, &start): (usize, &usize)| {
            bounded(digits.iter().try_fold(start.saturating_add(1), |sum, digit: &Digit| {
                sum.checked_add(digit.strides[result].checked_mul(digit.count - 1)?)
            }))
        };
        let extent = origin.iter().enumerate().map(reach).collect::<Result<Vec<_>, _>>()?;
        let steps = [1, 2].map(|from_end| {
            let result = origin.len().checked_sub(from_end)?;
            let is_unit = |(at, &stride): (usize, &usize)| stride == usize::from(at == result);
            digits
                .iter()
                .position(|digit| digit.place == 1 && digit.strides.iter().enumerate().all(is_unit))
        });
        let mut this =
            Self { shape: shape.to_vec(), digits, origin, extent, order: Vec::new(), steps };
        this.order = this.solve().ok_or_else(|| this.why_unsolved())?;
        Ok(this)
    }

    fn solve(&self) -> Option<Vec<(usize, usize)>> {
        let (mut order, mut open) = (Vec::new(), Vec::from_iter(0..self.digits.len()));
        while !open.is_empty() {
            let reach = |digit: usize, result: usize| {
                self.digits[digit].strides[result] * (self.digits[digit].count - 1)
            };
            let found = (0..self.origin.len()).find_map(|result| {
                let stride = |digit: usize| self.digits[digit].strides[result];
                let top = open.iter().copied().max_by_key(|&digit| stride(digit))?;
                let others = open.iter().filter(|&&digit| digit != top);
                let below: usize = others.map(|&digit| reach(digit, result)).sum();
                (stride(top) > below).then_some((top, result))
            })?;
            open.retain(|&digit| digit != found.0);
            order.push(found);
        }
        Some(order)
    }

    /// Looks for two elements that meet, among those with one digit that is not zero.
    fn why_unsolved(&self) -> Error {
        let index = |digit: &Digit, value: usize| {
            let mut index = vec![0; self.shape.len()];
            index[digit.dim] = digit.place * value;
            (value < digit.count).then_some(index)
        };
        let pairs = self.digits.iter().flat_map(|a| self.digits.iter().map(move |b| (a, b)));
        let mut candidates = pairs.filter_map(|(a, b)| {
            let Some(result) = a.strides.iter().position(|&stride| stride != 0) else {
                return index(a, 0).zip(index(a, 1));
            };
            let common = gcd(a.strides[result], b.strides[result]);
            index(a, b.strides[result] / common).zip(index(b, a.strides[result] / common))
        });
        if let Some((a, b)) = candidates.find(|(a, b)| a != b && self.point(a) == self.point(b)) {
            let [point, a, b] = [&self.point(&a), &a, &b].map(|index| index_text(index));
            return Error::new(format!("the map sends both {a} and {b} to {point}"));
        }
        match (crate::product(&self.shape), crate::product(&self.extent)) {
            (Ok(elements), Ok(points)) if elements > points => {
                Error::new(format!("the map sends {elements} elements to {points} places"))
            }
            _ => Error::unsupported(
                "a map whose strides interleave is not supported: each must exceed the reach of the smaller ones",
            ),
        }
    }

    fn coordinate(&self, index: &[usize], result: usize) -> usize {
        let used = self.digits.iter().filter(|digit| digit.strides[result] != 0);
        let value =
            |digit: &Digit| div_rem(div_rem(index[digit.dim], digit.place).0, digit.count).1;
        self.origin[result] + used.map(|digit| value(digit) * digit.strides[result]).sum::<usize>()
    }

    pub fn point(&self, index: &[usize]) -> Vec<usize> {
        let mut point = vec![0; self.origin.len()];
        self.write_point(index, &mut point);
        point
    }

    pub fn write_point(&self, index: &[usize], point: &mut [usize]) {
        point.iter_mut().enumerate().for_each(|(at, entry)| *entry = self.coordinate(index, at));
    }

    /// How many elements from `index` on are neighbours along `axis` under both maps.
    pub fn run(&self, other: &Self, index: &[usize], axis: Axis) -> usize {
        let [Some(ours), Some(theirs)] =
            [self, other].map(|map| Some(&map.digits[map.steps[axis as usize]?]))
        else {
            return 1;
        };
        let at = index[ours.dim];
        let left = |digit: &Digit| digit.count - div_rem(at, digit.count).1;
        if ours.dim == theirs.dim {
            left(ours).min(left(theirs)).min(self.shape[ours.dim] - at)
        } else {
            1
        }
    }

    /// Whether there is no element at the points after one that has none, along the last result.
    pub fn ends_row(&self, point: &[usize]) -> bool {
        let last = point.len() - 1;
        let is_plain = |(at, digit): (usize, &Digit)| {
            digit.strides[last] == 0 || self.steps[Axis::Across as usize] == Some(at)
        };
        point[last] >= self.extent[last]
            || (point[last] >= self.origin[last] && self.digits.iter().enumerate().all(is_plain))
    }

    /// Writes the index of the element at `point`, if there is one. `rest` is scratch.
    pub fn invert(&self, point: &[usize], index: &mut [usize], rest: &mut [usize]) -> Option<()> {
        for ((rest, at), origin) in rest.iter_mut().zip(point).zip(&self.origin) {
            *rest = at.checked_sub(*origin)?;
        }
        index.fill(0);
        for &(digit, result) in &self.order {
            let Digit { dim, place, count, strides } = &self.digits[digit];
            let value =
                Some(div_rem(rest[result], strides[result]).0).filter(|value| value < count)?;
            for (rest, stride) in rest.iter_mut().zip(strides) {
                *rest = rest.checked_sub(value * stride)?;
            }
            index[*dim] += value * place;
        }
        let is_inside = index.iter().zip(&self.shape).all(|(at, size)| at < size);
        (is_inside && rest.iter().all(|&rest| rest == 0)).then_some(())
    }
}

/// Cuts a dimension wherever one of the results divides it.
fn digits_of(dim: usize, size: usize, results: &[Sum]) -> Result<Vec<Digit>, Error> {
    fn terms(sum: &Sum, dim: usize) -> impl Iterator<Item = &Term> {
        sum.terms.iter().filter(move |term| term.dim == dim)
    }
    let end = |term: &Term| term.modulus.map_or(usize::MAX, |m| m.saturating_mul(term.divisor));
    let cuts = results.iter().flat_map(|sum| terms(sum, dim)).flat_map(|t| [t.divisor, end(t)]);
    let mut places: Vec<usize> = cuts.chain([1]).filter(|&place| place < size).collect();
    places.sort_unstable();
    places.dedup();
    let digit = |(at, &place): (usize, &usize)| {
        let next = places.get(at + 1).copied();
        if let Some(next) = next.filter(|next| !next.is_multiple_of(place)) {
            return Err(Error::unsupported(format!(
                "a map that divides d{dim} by both {place} and {next} is not supported"
            )));
        }
        let stride = |sum: &Sum| {
            let mut within =
                terms(sum, dim).filter(|term| (term.divisor..end(term)).contains(&place));
            bounded(within.try_fold(0usize, |stride, term| {
                stride.checked_add(term.scale.checked_mul(place / term.divisor)?)
            }))
        };
        let strides = results.iter().map(stride).collect::<Result<_, _>>()?;
        Ok(Digit { dim, place, count: next.unwrap_or(size).div_ceil(place), strides })
    };
    places.iter().enumerate().map(digit).collect()
}

fn gcd(a: usize, b: usize) -> usize {
    if b == 0 { a } else { gcd(b, a % b) }
}
