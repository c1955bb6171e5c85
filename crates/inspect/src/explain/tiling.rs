//! Follows the program's heaviest op through a schedule, as a list of ever smaller tiles.

use super::nest::{self, Nest};
use super::sources::{Origins, buffer_name, name_of};
use tilewright_driver::{Machine, Stage};
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Op};

#[derive(Clone)]
pub struct Operand {
    pub name: String,
    pub map: AffineMap,
    element_bytes: f64,
}

impl Operand {
    /// What a tile with these extents touches.
    pub fn shape(&self, extents: &[i64]) -> Vec<i64> {
        let size = |&index| {
            let terms = Linear::of(index).map_or(Vec::new(), |sum| sum.terms);
            let reach = |(term, scale): (tilewright_ir::AffineExpr, i64)| {
                term.as_dim()
                    .map_or(0, |dim| scale.saturating_abs().saturating_mul(extents[dim] - 1))
            };
            terms.into_iter().map(reach).fold(1, i64::saturating_add)
        };
        self.map.results().iter().map(size).collect()
    }

    pub fn bytes(&self, extents: &[i64]) -> f64 {
        self.shape(extents).iter().map(|&size| size as f64).product::<f64>() * self.element_bytes
    }
}

#[derive(Clone)]
pub struct Tile {
    pub extents: Vec<i64>,
    /// The number of the step that made it.
    pub step: usize,
    pub is_parallel: bool,
}

#[derive(Clone)]
pub struct Tiling {
    pub name: &'static str,
    pub reduces: Vec<bool>,
    pub operands: Vec<Operand>,
    /// The whole op, and then each tile of the one before.
    pub tiles: Vec<Tile>,
    pub is_vectorized: bool,
    /// Where the user wrote it, which all that is made of it remembers.
    position: u32,
    /// The op's maps as it is now, and the dimension of the tiles that each of its loops runs along.
    maps: Vec<AffineMap>,
    dims: Vec<usize>,
    parallel_loops: usize,
}

/// The structured op with the most cycles among those that `counts`.
fn heaviest(nest: &mut Nest, counts: impl Fn(Op) -> bool) -> Option<Structured> {
    let (ir, leaves) = (nest.ir, nest.leaves(nest.module));
    let ops = leaves.into_iter().rev().filter(|leaf| counts(leaf.0));
    let ops = ops.filter_map(|(op, cycles)| {
        Some((Structured::of(ir, op).filter(|op| op.loop_count(ir) > 0)?, cycles))
    });
    ops.max_by(|a, b| a.1.total_cmp(&b.1)).map(|entry| entry.0)
}

impl Tiling {
    pub fn start(stage: &Stage, origins: &Origins, machine: &Machine) -> Option<Self> {
        let mut nest = Nest::of(stage, machine);
        let op = heaviest(&mut nest, |_| true)?;
        Some(Self::of(&mut nest, origins, op, 0))
    }

    fn of(nest: &mut Nest, origins: &Origins, op: Structured, step: usize) -> Self {
        let (ir, maps) = (nest.ir, op.maps(nest.ir));
        let shaped = ir
            .operands(op.0)
            .iter()
            .zip(&maps)
            .enumerate()
            .filter(|entry| ir.ty(*entry.1.0).rank() > 0);
        let operand = |(position, (&value, &map))| {
            let name = match position < op.inputs(ir).len() {
                true => buffer_name(ir, origins, value),
                false => name_of(ir, origins, nest::root(ir, value), Some(op.0)),
            };
            Operand { name, map, element_bytes: nest::element_bytes(ir.ty(value)) }
        };
        let extents = nest.counts(op.0).iter().map(|count| count.estimate().max(1)).collect();
        Self {
            name: origins.name(ir, op.0),
            reduces: op
                .iterators(ir)
                .into_iter()
                .map(|kind| kind == IteratorType::Reduction)
                .collect(),
            operands: shaped.map(operand).collect(),
            tiles: vec![Tile { extents, step, is_parallel: false }],
            is_vectorized: false,
            position: ir.loc(op.0).position,
            parallel_loops: ir
                .ancestors(op.0)
                .filter(|&outer| nest::is_parallel(ir, outer))
                .count(),
            maps,
            dims: (0..op.loop_count(ir)).collect(),
        }
    }

    /// Takes in what a step has done.
    pub fn follow(&mut self, stage: &Stage, origins: &Origins, machine: &Machine, step: usize) {
        let (ir, mut nest, position) = (&stage.ir, Nest::of(stage, machine), self.position);
        let is_ours = |op: Op| ir.loc(op).position == position;
        let is_same = |op: Op| {
            is_ours(op) && Structured::of(ir, op).is_some_and(|op| op.maps(ir) == self.maps)
        };
        let has_vectors =
            |op: Op| is_ours(op) && ir.results(op).iter().any(|&value| ir.ty(value).is_vector());
        let same = heaviest(&mut nest, is_same);
        self.is_vectorized =
            same.is_none() && ir.preorder(stage.module).into_iter().any(has_vectors);
        let Some(op) =
            same.or_else(|| heaviest(&mut nest, is_ours)).filter(|_| !self.is_vectorized)
        else {
            return;
        };
        let (now, last) =
            (Self::of(&mut nest, origins, op, step), &self.tiles[self.tiles.len() - 1].extents);
        if same.is_none() {
            // The op has other loops now. The picture carries on if it has only lost those of one trip.
            let mut old = 0..last.len();
            let kept =
                now.tiles[0].extents.iter().map(|&extent| old.find(|&dim| last[dim] == extent));
            match kept.collect() {
                Some(dims) => (self.dims, self.maps) = (dims, now.maps),
                None if self.tiles.len() == 1 => *self = now,
                None => {}
            }
            return;
        }
        // Padding may round a tile up, which is no new tile.
        let mut extents = last.clone();
        self.dims
            .iter()
            .zip(&now.tiles[0].extents)
            .for_each(|(&dim, &new)| extents[dim] = new.min(last[dim]));
        if extents != *last {
            self.tiles.push(Tile {
                extents,
                step,
                is_parallel: now.parallel_loops > self.parallel_loops,
            });
        }
        self.parallel_loops = now.parallel_loops;
    }
}
