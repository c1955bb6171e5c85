//! Tiling: wraps an op in loops, so that each iteration computes one box of it.
//!
//!   add(x[0..10])   =>   for i in 0..10 step 4 { add(x[i .. min(i + 4, 10)]) }
//!
//! Afterwards the tiles cover every point exactly once, and a tile has a static shape wherever its
//! size divides a constant extent. What a box of each op is, is in `tileable`, and moving
//! producers inside is in `fuse`.

use super::expect_structured;
use super::tileable::{Cut, Order, Tileable, expect_tileable, known_extents};
use crate::emit::{self, Nest, Published, Range, Window};
use crate::refusal::{Refusable, Safety, capped, check_permutation, check_sizes, refuse};
use tilewright_ir::dialects::{arith, gpu, vector};
use tilewright_ir::{Attr, DYNAMIC, Ir, Mixed, Op, Rewriter, Type, Value};

/// The most threads that one loop may be spread over. Each runs, even without work.
const MAX_THREADS: i64 = 1 << 24;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Loops {
    /// A nest of `scf.for`.
    #[default]
    For,
    /// One `scf.forall` that steps by the sizes.
    Forall,
    /// One `scf.forall` that counts the tiles.
    ForallOverTiles,
    /// One `scf.forall` for which the sizes are the numbers of tiles.
    ForallOverThreads,
}

#[derive(Clone, Debug, Default)]
pub struct Tiling {
    /// One for each of the first loops. Zero leaves a loop whole, and sizes past the last are unused.
    pub sizes: Vec<Mixed>,
    /// Which sizes are multiplied by `vector.vscale`.
    pub scalable: Vec<bool>,
    /// The op's loops from the outside in. Those that it leaves out keep their places.
    pub interchange: Vec<i64>,
    pub loops: Loops,
    /// The device mapping of an `scf.forall`.
    pub mapping: Option<Attr>,
}

impl Tiling {
    /// Whether loop `dim` is tiled.
    pub fn cuts(&self, dim: usize) -> bool {
        self.sizes.get(dim).is_some_and(|&size| size != Mixed::Const(0))
    }
}

pub struct Tiled {
    pub op: Op,
    /// Outermost first. Empty if no size cuts anything, and `op` is then the original.
    pub loops: Vec<Op>,
}

/// A tiling that fits its op.
pub(super) struct Plan {
    /// The op's loops that become new loops, outermost first, each with its size.
    pub tiled: Vec<(usize, Mixed)>,
    /// Those that may have more than one piece.
    pub cuts: Vec<Cut>,
    scalable: Vec<bool>,
    loops: Loops,
    mapping: Option<Attr>,
    safety: Safety,
}

/// What one iteration of a new nest works on.
pub(super) struct Iteration<'a> {
    pub tile: Window,
    /// One for each entry of [`Plan::tiled`].
    pub variables: &'a [Value],
    pub destinations: &'a [Value],
}

pub fn tile(rw: &mut Rewriter, op: Op, tiling: &Tiling, safety: Safety) -> Refusable<Tiled> {
    let target = expect_tileable(rw, "tile", op)?;
    let plan = Plan::new(rw, &*target, tiling, safety)?;
    target.check(rw, &plan.cuts, plan.order(), safety)?;
    Ok(plan.apply(rw, &*target))
}

/// Checks that `op` has a loop for each of `sizes`.
pub fn check_size_count(ir: &Ir, op: Op, sizes: &[Mixed]) -> Refusable {
    let (count, given) = (expect_tileable(ir, "tile", op)?.extent_sources(ir).len(), sizes.len());
    if given > count {
        let reason = format!("too many tiles provided, expected at most {count} found {given}");
        return refuse(ir, "tile", op, reason, "give one size for each of its loops");
    }
    Ok(())
}

/// Tiles each loop of dynamic extent by one.
pub fn scalarize(rw: &mut Rewriter, op: Op, safety: Safety) -> Refusable<Tiled> {
    expect_structured(rw, "scalarize", op)?;
    let target = expect_tileable(rw, "scalarize", op)?;
    let is_dynamic = |(of, dim): (Value, usize)| rw.ty(of).shape()[dim] == DYNAMIC;
    let sizes =
        target.extent_sources(rw).into_iter().map(|source| i64::from(is_dynamic(source)).into());
    tile(rw, op, &Tiling { sizes: sizes.collect(), ..Tiling::default() }, safety)
}

impl Plan {
    /// Checks the parameters. Whether the op's results survive the cuts is for the caller to ask.
    pub fn new(ir: &Ir, target: &dyn Tileable, tiling: &Tiling, safety: Safety) -> Refusable<Self> {
        let (op, extents) = (target.op(), known_extents(ir, target));
        let count = extents.len();
        let sizes: Vec<_> = tiling.sizes.iter().map(|&size| capped(size)).collect();
        check_sizes(ir, "tile", op, &sizes, 0)?;
        let mut order = tiling.interchange.clone();
        order.extend(order.len() as i64..count as i64);
        let size_of =
            |dim: usize| Some((dim, *sizes.get(dim).filter(|&&size| size != Mixed::Const(0))?));
        let tiled: Vec<_> = check_permutation(ir, "tile", op, &order, count)?
            .into_iter()
            .filter_map(size_of)
            .collect();

        let mapped = tiling.mapping.and_then(Attr::as_array).unwrap_or_default();
        let mapped = mapped.iter().filter(|&&entry| !gpu::is_mask(entry)).count();
        if mapped != 0 && mapped != tiled.len() {
            let reason = format!(
                "the mapping has {mapped} entries, but there are {} new loops",
                tiled.len()
            );
            return refuse(ir, "tile", op, reason, "give one entry for each size that is not 0");
        }
        let mut cuts = Vec::new();
        for &(dim, size) in &tiled {
            let is_scalable = tiling.scalable.get(dim) == Some(&true);
            let extent = extents[dim].and_then(Mixed::as_const);
            let length = match (tiling.loops, size.as_const()) {
                (Loops::ForallOverThreads, Some(1)) => continue,
                (Loops::ForallOverThreads, Some(threads)) if threads > MAX_THREADS => {
                    let reason =
                        format!("{threads} threads are more than the limit of {MAX_THREADS}");
                    return refuse(ir, "tile", op, reason, "use fewer threads");
                }
                (Loops::ForallOverThreads, threads) => {
                    threads.zip(extent).map(|(n, all)| (all + n - 1) / n)
                }
                (_, Some(size)) if extent.is_some_and(|extent| extent <= size) => continue,
                (_, size) => size.filter(|_| !is_scalable),
            };
            cuts.push(Cut { dim, size: length });
        }
        let (scalable, loops, mapping) = (tiling.scalable.clone(), tiling.loops, tiling.mapping);
        Ok(Self { tiled, cuts, scalable, loops, mapping, safety })
    }

    pub fn order(&self) -> Order {
        if self.loops == Loops::For { Order::Sequential } else { Order::Independent }
    }

    pub fn apply(&self, rw: &mut Rewriter, target: &dyn Tileable) -> Tiled {
        let mut op = target.op();
        if self.tiled.is_empty() {
            return Tiled { op, loops: Vec::new() };
        }
        let extents = target.extents(rw);
        let destinations = target.destinations(rw.before(op));
        let nest = self.build_nest(rw, &extents, &destinations, |rw, iteration| {
            let piece = target.build(rw, &iteration.tile, iteration.destinations);
            op = piece.op;
            let windows = piece.values.into_iter().enumerate();
            windows
                .map(|(at, value)| (value, target.result_window(rw, at, &iteration.tile)))
                .collect()
        });
        rw.replace_op(target.op(), &nest.results);
        Tiled { op, loops: nest.loops }
    }

    /// Builds the loops. `body` gives the new contents of a window of each destination.
    pub fn build_nest(
        &self,
        rw: &mut Rewriter,
        extents: &[Mixed],
        destinations: &[Value],
        body: impl FnOnce(&mut Rewriter, Iteration) -> Vec<(Value, Window)>,
    ) -> Nest {
        let axes: Vec<_> =
            self.tiled.iter().map(|&(dim, size)| self.axis(rw, dim, size, extents[dim])).collect();
        let ranges: Vec<_> = axes.iter().map(|axis| axis.range).collect();
        let run = |rw: &mut Rewriter, variables: &[Value], destinations: &[Value]| {
            let mut tile = Window::leading(extents.to_vec());
            for (axis, &variable) in axes.iter().zip(variables) {
                (tile.offsets[axis.dim], tile.sizes[axis.dim]) = axis.span(rw, variable);
            }
            body(rw, Iteration { tile, variables, destinations })
                .into_iter()
                .zip(destinations.to_vec())
        };
        if self.loops == Loops::For {
            return emit::for_nest(rw, &ranges, destinations, |rw, variables, carried| {
                let tiles = run(rw, variables, carried);
                tiles
                    .map(|((tile, window), into)| emit::insert_slice(rw, tile, into, &window))
                    .collect()
            });
        }
        let forall = emit::forall(rw, &ranges, destinations, |rw, variables, shared| {
            run(rw, variables, shared)
                .map(|((tile, window), into)| Published { tile, into, window })
                .collect()
        });
        rw.set_attr(forall.0, "mapping", self.mapping);
        Nest { loops: vec![forall.0], results: forall.results(rw).to_vec() }
    }

    fn axis(&self, rw: &mut Rewriter, dim: usize, size: Mixed, extent: Mixed) -> Axis {
        self.safety.assume_at_most(
            rw,
            1,
            size,
            "a tile size or a number of threads is not positive",
        );
        let size = if self.scalable.get(dim) == Some(&true) { scaled(rw, size) } else { size };
        let (range, length, scale) = match self.loops {
            Loops::For | Loops::Forall => (Range::new(0, extent, size), size, 1.into()),
            Loops::ForallOverTiles => (Range::up_to(emit::ceil_div(rw, extent, size)), size, size),
            Loops::ForallOverThreads => {
                let length = emit::ceil_div(rw, extent, size);
                (Range::up_to(size), length, length)
            }
        };
        let threads = (self.loops == Loops::ForallOverThreads).then_some(size);
        Axis { dim, range, extent, length, scale, threads }
    }
}

fn scaled(rw: &mut Rewriter, size: Mixed) -> Mixed {
    let factors = [emit::value(rw, size), vector::VScale::build(rw, Type::index()).res(rw)];
    emit::arithmetic(rw, arith::MulI::KIND, &factors).into()
}

/// One new loop.
struct Axis {
    dim: usize,
    range: Range,
    extent: Mixed,
    /// The size of a full tile.
    length: Mixed,
    /// What the induction variable is multiplied by to give the tile's offset.
    scale: Mixed,
    threads: Option<Mixed>,
}

impl Axis {
    /// The offset and size of the tile for `variable`.
    fn span(&self, rw: &mut Rewriter, variable: Value) -> (Mixed, Mixed) {
        let offset = emit::mul(rw, variable, self.scale);
        let known = (self.extent.as_const(), self.length.as_const());
        let (is_full, may_be_idle) = match (known, self.threads) {
            (_, Some(Mixed::Const(1))) | ((_, Some(1)), None) => (true, false),
            ((Some(extent), Some(length)), None) => (extent % length == 0, false),
            (_, None) => (false, false),
            ((Some(extent), Some(length)), Some(Mixed::Const(threads))) => {
                (length * threads == extent, length * (threads - 1) >= extent)
            }
            (_, Some(_)) => (false, true),
        };
        if is_full {
            return (offset, self.length);
        }
        let [extent, start, length] = emit::variables();
        let size = emit::min(rw, &[extent - start, length], &[self.extent, offset, self.length]);
        (offset, if may_be_idle { emit::max_of(rw, size, 0) } else { size })
    }
}
