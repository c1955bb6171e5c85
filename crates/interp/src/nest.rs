//! A perfect loop nest over operands that are indexed by its loops: the engine behind every
//! structured op, and behind the vector ops that reduce.
//!
//! The body runs on a batch of points at a time, along one loop whose iterations are independent.
//! The order in which each single output element is updated is that of the plain loops.

use tilewright_ir::AffineMap;
use tilewright_ir::affine::Linear;

use crate::fault::{Result, fault};
use crate::view::{View, for_each_index};

const MAX_LANES: usize = 256;
/// A batch of this many lanes already hides the cost of decoding.
const ENOUGH_LANES: usize = 32;

pub(crate) enum Operand {
    /// A view with one dimension for each loop.
    Strided(View),
    /// Indexed by a map that divides, or takes a remainder.
    Mapped(View, AffineMap),
}

/// The values of one SSA name at each point of a batch.
pub(crate) type Register = Vec<u64>;

pub(crate) struct Batch<'a> {
    /// The inputs, then the outputs, then whatever the body adds. It leaves its results in the
    /// registers of the outputs.
    pub registers: &'a mut Vec<Register>,
    /// The first point.
    pub index: &'a [i64],
    pub along: Option<usize>,
    pub len: usize,
}

impl Batch<'_> {
    /// The value of loop `dim` in one lane.
    pub fn coordinate(&self, dim: usize, lane: usize) -> i64 {
        self.index[dim] + if self.along == Some(dim) { lane as i64 } else { 0 }
    }
}

pub(crate) struct Nest {
    pub extents: Vec<usize>,
    pub inputs: Vec<Operand>,
    pub outputs: Vec<Operand>,
    /// The loops along which no two points touch the same element of an output.
    pub independent: Vec<usize>,
}

impl Operand {
    /// `view` as the loops see it through `map`, after checking that they stay within it.
    pub fn through(view: &View, map: AffineMap, extents: &[usize]) -> Result<Self> {
        view.check_readable()?;
        let mut seen = view.with_layout(view.offset, extents.to_vec(), vec![0; extents.len()]);
        if extents.contains(&0) {
            return Ok(Self::Strided(seen));
        }
        for (dim, &expr) in map.results().iter().enumerate() {
            let is_linear = |sum: &Linear| sum.terms.iter().all(|term| term.0.as_dim().is_some());
            let Some(sum) = Linear::of(expr).filter(is_linear) else {
                return Ok(Self::Mapped(view.clone(), map));
            };
            let (mut lowest, mut highest) = (sum.constant, sum.constant);
            for (at, factor) in sum.terms.iter().filter_map(|term| Some((term.0.as_dim()?, term.1)))
            {
                let reach = factor.saturating_mul(extents[at] as i64 - 1);
                lowest = lowest.saturating_add(reach.min(0));
                highest = highest.saturating_add(reach.max(0));
                seen.strides[at] =
                    seen.strides[at].wrapping_add(factor.wrapping_mul(view.strides[dim]));
            }
            view.check_index(dim, lowest).and(view.check_index(dim, highest))?;
            seen.offset += sum.constant * view.strides[dim];
        }
        Ok(Self::Strided(seen))
    }

    /// Calls `visit` with the view and each run of evenly spaced positions that a batch touches:
    /// its start, its step, and its lanes.
    fn for_each_run(
        &self,
        (index, along, len): (&[i64], Option<usize>, usize),
        mut visit: impl FnMut(&View, i64, i64, std::ops::Range<usize>),
    ) -> Result<()> {
        match self {
            Self::Strided(view) => {
                let terms = index.iter().zip(&view.strides).map(|(at, stride)| at * stride);
                let step = along.map_or(0, |dim| view.strides[dim]);
                visit(view, view.offset + terms.sum::<i64>(), step, 0..len);
            }
            Self::Mapped(view, map) => {
                let mut point = index.to_vec();
                for lane in 0..len {
                    let element = map
                        .evaluate(&point)
                        .ok_or_else(|| fault!("an indexing map divides by zero or overflows"))?;
                    visit(view, view.position(&element)?, 0, lane..lane + 1);
                    along.inspect(|&dim| point[dim] += 1);
                }
            }
        }
        Ok(())
    }
}

impl Nest {
    /// `body` may assume `register_count` registers.
    pub fn run(
        &self,
        register_count: usize,
        mut body: impl FnMut(&mut Batch) -> Result<()>,
    ) -> Result<()> {
        let lanes_of = |&dim: &usize| self.extents[dim].min(ENOUGH_LANES);
        let along = self.independent.iter().copied().max_by_key(lanes_of);
        let extent = along.map_or(1, |dim| self.extents[dim]);
        let mut outer = self.extents.clone();
        along.inspect(|&dim| outer[dim] = extent.min(1));
        let mut registers = vec![vec![0; extent.min(MAX_LANES)]; register_count];
        let mut index = vec![0; outer.len()];
        for_each_index(&outer, |point| {
            index.copy_from_slice(point);
            for first in (0..extent).step_by(MAX_LANES) {
                along.inspect(|&dim| index[dim] = first as i64);
                let len = (extent - first).min(MAX_LANES);
                let points = (&index[..], along, len);
                for (operand, register) in
                    self.inputs.iter().chain(&self.outputs).zip(&mut registers)
                {
                    operand.for_each_run(points, |view, start, step, lanes| {
                        view.gather(start, step, &mut register[lanes]);
                    })?;
                }
                body(&mut Batch { registers: &mut registers, index: &index, along, len })?;
                for (operand, register) in self.outputs.iter().zip(&registers[self.inputs.len()..])
                {
                    operand.for_each_run(points, |view, start, step, lanes| {
                        view.scatter(start, step, &register[lanes]);
                    })?;
                }
            }
            Ok(())
        })
    }
}
