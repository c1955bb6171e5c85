//! The loops that one op is rebuilt with, and with them the order in which its results lie in
//! memory. [`arrange`](super::arrange) obeys a [`Layout`]; choosing one is the scheduler's job.

use super::view::View;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::{Structured, is_permutation};
use tilewright_ir::{AffineMap, DYNAMIC, Ir};
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::structured::check_reordering;

/// How a script writes an open extent.
const OPEN: i64 = -1;

/// A new loop: one factor of an old one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    pub of: usize,
    pub position: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    /// For each old loop, the extents of its parts, slowest first. One of extent one has
    /// none, and an open one is [`DYNAMIC`].
    pub factors: Vec<Vec<i64>>,
    /// The new loops: those of the results in the order of memory, then those of the sum.
    pub order: Vec<Part>,
    /// The inputs that are to be copied into the order in which they are read.
    pub weights: Vec<usize>,
}

/// An op that is about to be rebuilt, and how its operands lie in memory by now.
pub struct Site<'a> {
    pub ir: &'a Ir,
    pub op: Structured,
    pub maps: &'a [AffineMap],
    pub extents: &'a [i64],
    pub reduces: &'a [bool],
    /// One for each operand.
    pub views: &'a [View],
    /// For each input, whether it is constant while the op is not.
    pub is_constant: &'a [bool],
    /// The map of the first result that is used.
    pub output: AffineMap,
}

impl Site<'_> {
    /// The op's own loops, with its results in their own order.
    pub fn plain_layout(&self) -> Layout {
        let whole = |&extent: &i64| Vec::from_iter((extent != 1).then_some(extent));
        self.layout_with(self.extents.iter().map(whole).collect())
    }

    /// As [`Self::plain_layout`], with the loops split into these factors.
    pub fn layout_with(&self, factors: Vec<Vec<i64>>) -> Layout {
        let of_results = self.output.results().iter().filter_map(|index| index.as_dim());
        let of_sum = (0..factors.len()).filter(|&dim| self.reduces[dim]);
        let order = of_results.chain(of_sum).flat_map(|dim| parts_of(&factors, dim)).collect();
        Layout { factors, order, weights: Vec::new() }
    }
}

fn parts_of(factors: &[Vec<i64>], dim: usize) -> impl Iterator<Item = Part> + use<> {
    (0..factors[dim].len()).map(move |position| Part { of: dim, position })
}

fn all_parts(factors: &[Vec<i64>]) -> Vec<Part> {
    (0..factors.len()).flat_map(|dim| parts_of(factors, dim)).collect()
}

impl Layout {
    /// The layout that a script gives. `order` numbers the parts as they stand in `factors`.
    pub fn checked(
        ir: &Ir,
        op: Structured,
        factors: Vec<Vec<i64>>,
        order: &[i64],
        weights: &[i64],
    ) -> Refusable<Self> {
        let cannot = |reason: String, fix: &str| refuse(ir, "lay out", op.0, reason, fix);
        let extents = op.static_extents(ir);
        let read = |parts: Vec<i64>| {
            parts.into_iter().map(|part| if part == OPEN { DYNAMIC } else { part }).collect()
        };
        let factors: Vec<Vec<_>> = factors.into_iter().map(read).collect();
        let makes_up = |(parts, &extent): (&Vec<i64>, &i64)| {
            if extent == DYNAMIC {
                return parts.iter().all(|&part| part > 1 || part == DYNAMIC);
            }
            let product = parts.iter().try_fold(1i64, |all, &part| all.checked_mul(part));
            parts.iter().all(|&part| part > 1) && product == Some(extent)
        };
        if factors.len() != extents.len() || !factors.iter().zip(&extents).all(makes_up) {
            let reason =
                format!("{factors:?} does not split its loops, whose extents are {extents:?}");
            return cannot(
                reason,
                "give each loop a list of factors above 1 that make up its extent",
            );
        }
        let parts = all_parts(&factors);
        if order.len() != parts.len() || !is_permutation(order) {
            return cannot(
                format!("{order:?} is no order of {} loops", parts.len()),
                "list each once",
            );
        }

        let iterators = op.iterators(ir);
        let is_summed =
            |number: &i64| iterators[parts[*number as usize].of] == IteratorType::Reduction;
        if !order.iter().map(is_summed).is_sorted() {
            return cannot(
                "a parallel loop follows a reduction".into(),
                "list the reductions last",
            );
        }
        if !order.iter().filter(|number| is_summed(number)).is_sorted() {
            check_reordering(ir, "lay out", op, "keep the reductions in their order")?;
        }
        let can_pack = |input: i64| {
            (0..op.inputs(ir).len() as i64).contains(&input)
                && Self::can_pack(op.maps(ir)[input as usize])
        };
        if let Some(input) = weights.iter().find(|&&input| !can_pack(input)) {
            return cannot(format!("operand #{input} is no input without windows"), "name another");
        }
        let order = order.iter().map(|&number| parts[number as usize]).collect();
        Ok(Self { factors, order, weights: weights.iter().map(|&input| input as usize).collect() })
    }

    /// Whether an input with this map has no windows. It may have dimensions of size one.
    pub fn can_pack(map: AffineMap) -> bool {
        let moving = map.results().iter().copied().filter(|index| index.as_const() != Some(0));
        map.with_results(moving).is_projected_permutation()
    }

    /// The factors as a script gives them.
    pub fn written_factors(&self) -> Vec<Vec<i64>> {
        let write = |parts: &Vec<i64>| {
            parts.iter().map(|&part| if part == DYNAMIC { OPEN } else { part }).collect()
        };
        self.factors.iter().map(write).collect()
    }

    /// The order as a script gives it.
    pub fn numbered_order(&self) -> Vec<usize> {
        let parts = all_parts(&self.factors);
        self.order.iter().filter_map(|part| parts.iter().position(|other| other == part)).collect()
    }
}
