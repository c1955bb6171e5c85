//! The steps that schedule one kernel. Each is applied here, and printed in `script`.

use crate::SAFETY;
use tilewright_extensions::vectorize::vectorize_tile;
use tilewright_extensions::{dots, gpu, group, padding, reindex, versions};
use tilewright_ir::{DYNAMIC, Mixed, Op, Rewriter};
use tilewright_transforms::refusal::Refusable;
use tilewright_transforms::structured::{Loops, Tiling};

/// A kernel's ops have the first handles, and each step's results the next ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(pub usize);

#[derive(Clone, Debug)]
pub enum Step {
    /// Tells the reader of the script why the next steps are taken.
    Note(String),
    /// Tiles the first op, and computes the others within its tiles. Gives the tiles of each.
    Tile {
        ops: Vec<Handle>,
        cut: Cut,
    },
    /// Gives the op on a dense copy of one input, and the op that makes the copy.
    Pack {
        op: Handle,
        input: usize,
        order: Vec<i64>,
    },
    /// As `Pack`, for the whole factor that is computed from that input.
    Widen {
        op: Handle,
        input: usize,
        last: usize,
    },
    /// Pads only what a tile reads of one input.
    FusePad {
        op: Handle,
        input: usize,
    },
    /// Gives the ops' copies for calls in which a loop of `ops[member]` is at most `bound` long,
    /// and then those for all other calls.
    Specialize {
        ops: Vec<Handle>,
        member: usize,
        dim: usize,
        bound: i64,
    },
    Vectorize(Vec<Handle>),
    /// Makes a GPU kernel of the first op, within which the others are computed.
    Launch {
        ops: Vec<Handle>,
        shape: Launch,
    },
}

/// New loops around an op.
#[derive(Clone, Debug)]
pub struct Cut {
    /// The extents of a tile. Zero leaves a loop whole.
    pub sizes: Vec<i64>,
    /// The op's loops from the outside in.
    pub order: Vec<usize>,
    pub is_threaded: bool,
}

#[derive(Clone, Debug)]
pub enum Launch {
    Elements(gpu::Elements),
    Rows(gpu::Rows),
    Product(gpu::Product),
}

impl Cut {
    pub fn sequential(sizes: &[i64], order: &[usize]) -> Self {
        Self { sizes: sizes.to_vec(), order: order.to_vec(), is_threaded: false }
    }

    pub fn threaded_if(self, is_threaded: bool) -> Self {
        Self { is_threaded, ..self }
    }

    /// Whether it makes more than one tile along a loop of this extent.
    pub fn cuts_loop(&self, dim: usize, extent: i64) -> bool {
        self.sizes[dim] > 0 && (extent == DYNAMIC || self.sizes[dim] < extent)
    }

    pub fn cuts(&self, extents: &[i64]) -> bool {
        extents.iter().enumerate().any(|(dim, &extent)| self.cuts_loop(dim, extent))
    }

    /// The order as a script gives it, which is not at all if the new loops are in their own.
    pub fn interchange(&self) -> Vec<i64> {
        if self.order.iter().filter(|&&dim| self.sizes[dim] > 0).is_sorted() {
            return Vec::new();
        }
        self.order.iter().map(|&dim| dim as i64).collect()
    }
}

/// The ops that each handle lists. A cheap op may have a tile for each of its users.
pub struct Handles(Vec<Vec<Op>>);

impl Handles {
    pub fn of(ops: &[Op]) -> Self {
        Self(ops.iter().map(|&op| vec![op]).collect())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn ops(&self, handle: Handle) -> &[Op] {
        &self.0[handle.0]
    }

    fn all_ops(&self, handles: &[Handle]) -> Vec<Op> {
        handles.iter().flat_map(|&handle| self.ops(handle)).copied().collect()
    }

    /// Applies `step`, and adds a handle for each of its results.
    pub fn apply(&mut self, rw: &mut Rewriter, step: &Step) -> Refusable {
        match step {
            Step::Note(_) => {}
            Step::Tile { ops, cut } => self.tile(rw, ops, cut)?,
            Step::Pack { op, input, order } => {
                let made = reindex::pack_input(rw, self.ops(*op)[0], *input as i64, order)?;
                self.0.extend(made.map(|op| vec![op]));
            }
            Step::Widen { op, input, last } => {
                let made = dots::widen(rw, self.ops(*op)[0], *input as i64, *last as i64)?;
                self.0.extend(made.map(|op| vec![op]));
            }
            Step::FusePad { op, input } => padding::fuse_pad(rw, self.ops(*op)[0], *input as i64)?,
            Step::Specialize { ops, member, dim, bound } => {
                let made = versions::specialize(
                    rw,
                    &self.all_ops(ops),
                    *member as i64,
                    *dim as i64,
                    *bound,
                )?;
                self.0.extend([made.bounded, made.general].concat().into_iter().map(|op| vec![op]));
            }
            Step::Vectorize(handles) => {
                for op in self.all_ops(handles) {
                    // What cannot be vectorized still runs, as loops within its tile.
                    let _ = vectorize_tile(rw.before(op), op, SAFETY);
                }
            }
            Step::Launch { ops, shape } => {
                let ops = self.all_ops(ops);
                let group = gpu::Group::new(rw.before(ops[0]), ops[0], &ops[1..])?;
                let launch = match shape {
                    Launch::Elements(shape) => shape.apply(rw, &group),
                    Launch::Rows(shape) => shape.apply(rw, &group),
                    Launch::Product(shape) => shape.apply(rw, &group),
                };
                self.0.push(vec![launch?.0]);
            }
        }
        Ok(())
    }

    fn tile(&mut self, rw: &mut Rewriter, handles: &[Handle], cut: &Cut) -> Refusable {
        let tiling = Tiling {
            sizes: cut.sizes.iter().copied().map(Mixed::Const).collect(),
            interchange: cut.interchange(),
            loops: if cut.is_threaded { Loops::Forall } else { Loops::For },
            ..Tiling::default()
        };
        let producers = self.all_ops(&handles[1..]);
        let mut results = vec![Vec::new(); handles.len()];
        for root in self.ops(handles[0]).to_vec() {
            let (tile, tiles) =
                group::tile_group(rw.before(root), root, &producers, &tiling, SAFETY)?;
            results[0].push(tile);
            let mut tiles = tiles.into_iter();
            for (result, &handle) in results.iter_mut().zip(handles).skip(1) {
                result.extend(tiles.by_ref().take(self.ops(handle).len()).flatten());
            }
        }
        self.0.extend(results);
        Ok(())
    }
}
