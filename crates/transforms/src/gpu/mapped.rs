//! One parallel loop with a mapping: what it needs of a launch, and the ids that replace its variables.

use super::{all_of, launch, when};
use crate::emit::{self, Terms};
use crate::refusal::{Refusable, refuse};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::gpu::{self, Dimension, Launch, Level};
use tilewright_ir::dialects::{math, scf};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{AffineExpr, Attr, Ir, Mixed, Op, Rewriter, Type, Value};

const WARPS_PER_GROUP: i64 = 4;

/// A loop that can be mapped.
pub struct Mapped {
    pub op: Op,
    pub level: Level,
    pub is_linear: bool,
    /// Each of its variables with its number of iterations, the fastest first.
    axes: Vec<(Option<usize>, i64)>,
    /// The blocks, warps or threads that may take part, one bit for each.
    mask: Option<u64>,
}

/// The level that the mapping of an `scf.forall` names first.
pub fn level_of(ir: &Ir, op: Op) -> Option<Level> {
    let mapping = ir.view::<scf::Forall>(op)?.mapping(ir)?;
    mapping.iter().find_map(|&attr| gpu::as_mapping(attr)).map(|entry| entry.0)
}

impl Mapped {
    pub fn of(ir: &Ir, op: Op) -> Refusable<Self> {
        let cannot = |reason: &str, fix: &str| refuse(ir, "map", op, reason, fix);
        let mapping =
            ir.view::<scf::Forall>(op).and_then(|looped| looped.mapping(ir)).unwrap_or_default();
        let mask = mapping.iter().find_map(|&attr| gpu::as_mask(attr));
        let ids =
            mapping.iter().filter(|&&attr| !gpu::is_mask(attr)).map(|&attr| gpu::as_mapping(attr));
        let Some(mapping) = ids.collect::<Option<Vec<_>>>() else {
            return cannot("a memory space cannot run a loop", "leave it out of the mapping");
        };
        let Some(&(level, first)) = mapping.first() else {
            return cannot(
                "scf.forall op requires a mapping attribute",
                "tile with one, such as `mapping = [#gpu.block<x>]`",
            );
        };
        let is_linear = first.number() >= 3;
        if mapping.iter().any(|entry| entry.0 != level) {
            return cannot("cannot mix different mapping types", "use nesting");
        }
        if mapping.iter().any(|entry| (entry.1.number() >= 3) != is_linear)
            || level == Level::Lane && !is_linear
        {
            return cannot(
                "cannot mix linear and non-linear mapping modes, and lanes are linear",
                "use `linear_dim_N` throughout",
            );
        }
        if mask.is_some() && !is_linear {
            return cannot(
                "device masking is only available in linear mapping mode",
                "use `linear_dim_N`",
            );
        }
        if (1..mapping.len()).any(|at| mapping[..at].contains(&mapping[at])) {
            return cannot(
                "duplicate attribute, cannot map different loops to the same mapping id",
                "give each loop its own",
            );
        }
        if !ir.results(op).is_empty() {
            return cannot(
                "only bufferized scf.forall can be mapped",
                "apply `transform.bufferization.one_shot_bufferize` first",
            );
        }
        let Some(counts) = counts(ir, op) else {
            return cannot(
                "unsupported dynamic sizes: its number of iterations must be a positive constant",
                "tile with `num_threads`, or give the program static sizes",
            );
        };
        let mut axes = vec![(None, 1); 13];
        mapping
            .iter()
            .enumerate()
            .for_each(|(dim, entry)| axes[entry.1.number() as usize] = (Some(dim), counts[dim]));
        match is_linear {
            true => axes.retain(|axis| axis.0.is_some()),
            false => axes.truncate(3),
        }
        Ok(Self { op, level, is_linear, axes, mask })
    }

    /// Any parallel loop with constant counts, with one block or thread for each iteration.
    pub fn linearly(ir: &Ir, op: Op, level: Level) -> Option<Self> {
        let axes =
            counts(ir, op)?.into_iter().enumerate().rev().map(|(dim, count)| (Some(dim), count));
        ir.results(op).is_empty().then(|| Self {
            op,
            level,
            is_linear: true,
            axes: axes.collect(),
            mask: None,
        })
    }

    /// How many threads run one iteration.
    fn unit(&self, warp_size: i64) -> i64 {
        match self.level {
            Level::Warp => warp_size,
            Level::Warpgroup => WARPS_PER_GROUP * warp_size,
            _ => 1,
        }
    }

    /// The blocks or threads that it takes along each axis. A linear loop counts all along x.
    pub fn needs(&self, warp_size: i64) -> [i64; 3] {
        let counts = self.axes.iter().map(|axis| axis.1);
        let [x, y, z] = match self.is_linear {
            true => [counts.fold(1, i64::saturating_mul), 1, 1],
            false => [0, 1, 2].map(|axis| self.axes[axis].1),
        };
        [x.saturating_mul(self.unit(warp_size)), y, z]
    }

    /// What it can use of a grid or a block, in the terms of [`Self::needs`].
    fn available(&self, sizes: [i64; 3], warp_size: i64) -> [i64; 3] {
        match (self.is_linear, self.level) {
            (_, Level::Lane) => [warp_size.min(sizes.iter().product()), 1, 1],
            (true, _) => [sizes.iter().product(), 1, 1],
            (false, _) => sizes,
        }
    }

    /// Its mask without the units that do not exist, of which there are `count` threads.
    fn mask_within(&self, count: i64, warp_size: i64) -> Option<u64> {
        let absent = 64 - (count / self.unit(warp_size)).clamp(1, 64);
        Some(self.mask? & u64::MAX >> absent)
    }

    pub fn check_fits(&self, ir: &Ir, sizes: [i64; 3], warp_size: i64) -> Refusable {
        let (needs, available) = (self.needs(warp_size), self.available(sizes, warp_size));
        let (what, flag) = if self.level == Level::Block {
            ("blocks", "grid_dims")
        } else {
            ("threads", "block_dims")
        };
        if (0..3).any(|axis| needs[axis] > available[axis]) {
            let reason = format!("it needs {needs:?} {what}, but only {available:?} are available");
            return refuse(
                ir,
                "map",
                self.op,
                reason,
                format!("raise `{flag}`, or use larger tiles"),
            );
        }
        let unit = self.unit(warp_size);
        let allowed =
            self.mask_within(available[0], warp_size).map(|mask| i64::from(mask.count_ones()));
        if let Some(allowed) = allowed.filter(|allowed| allowed * unit < needs[0]) {
            let reason = format!(
                "it has {} iterations, but its mask leaves room for {allowed}",
                needs[0] / unit
            );
            return refuse(ir, "map", self.op, reason, "set more bits, or use larger tiles");
        }
        if available[0] % unit != 0 {
            let reason = format!(
                "the number of threads along x, {}, must be a multiple of {unit}",
                available[0]
            );
            return refuse(ir, "map", self.op, reason, format!("change `{flag}`"));
        }
        Ok(())
    }

    /// Replaces the loop by its body. With `exclusive`, each iteration runs in one thread only.
    pub fn apply(&self, rw: &mut Rewriter, sizes: [i64; 3], warp_size: i64, exclusive: bool) {
        let (mut terms, unit) = (Terms::default(), self.unit(warp_size));
        let ids = position(rw.before(self.op), &mut terms, self.level, sizes);
        let flat = ids[0] + ids[1] * sizes[0] + ids[2] * (sizes[0] * sizes[1]);
        let zero = AffineExpr::constant(0);
        let mut ids = match (self.is_linear, self.level) {
            (_, Level::Lane) if !exclusive => [flat % warp_size, zero, zero],
            (true, _) => [flat, zero, zero],
            (false, _) => ids,
        };
        let mut available = self.available(sizes, warp_size);
        let (mask, mut conditions) = (self.mask_within(available[0], warp_size), Vec::new());
        if exclusive && self.level == Level::Lane {
            available[0] = sizes.iter().product();
        }
        if let Some(mask) = mask {
            conditions
                .push((available[0] / unit > 64).then(|| is_below(rw, &terms, ids[0], 64 * unit)));
            let own = terms.apply(rw, ids[0].floor_div(unit));
            let (rank, is_set) = rank_in_mask(rw, own, mask);
            conditions.push(Some(is_set));
            ids[0] = terms.leaf(rank) * unit + ids[0] % unit;
            available[0] = i64::from(mask.count_ones()) * unit;
        }
        let needs = self.needs(warp_size);
        let mut limits: Vec<_> = (0..3)
            .filter(|&axis| needs[axis] < available[axis])
            .map(|axis| (ids[axis], needs[axis]))
            .collect();
        limits.extend((exclusive && unit > 1).then(|| (ids[0] % unit, 1)));
        conditions
            .extend(limits.into_iter().map(|(id, limit)| Some(is_below(rw, &terms, id, limit))));

        let (ranges, mut rest) =
            (Loop(self.op).ranges(rw).unwrap_or_default(), ids[0].floor_div(unit));
        let mut variables = Loop(self.op).induction_variables(rw).to_vec();
        for (axis, &(dim, count)) in self.axes.iter().enumerate() {
            let number = match (self.is_linear, axis) {
                (false, 1..) => ids[axis],
                (true, _) if axis + 1 < self.axes.len() => rest % count,
                _ => rest,
            };
            rest = rest.floor_div(count);
            if let Some(dim) = dim {
                let [lower, _, step] = ranges[dim].map(|bound| terms.expr(rw, bound));
                let variable = terms.apply(rw, lower + number * step);
                variables[dim] = emit::value(rw, variable);
            }
        }
        let (condition, body) = (all_of(rw, conditions), rw.body(self.op));
        when(rw, condition, |rw| _ = rw.inline_block(body, &variables));
        rw.erase(self.op);
    }

    /// Makes it the grid of a new launch, with one thread in each block.
    pub fn launch(&self, rw: &mut Rewriter, grid: [i64; 3]) -> Launch {
        let launch = launch(rw.before(self.op), grid, [1; 3]);
        rw.move_here(self.op);
        self.apply(rw, grid, gpu::WARP_SIZE, false);
        launch
    }
}

/// How many bits of `mask` below bit number `own` are set, and whether that one is.
fn rank_in_mask(rw: &mut Rewriter, own: Mixed, mask: u64) -> (Value, Value) {
    let (word, own) = (Type::int(64), emit::value(rw, own));
    let [zero, one, mask] =
        [0, 1, mask as i64].map(|bits| emit::constant(rw, Attr::int(bits, word)));
    let own = rw.create_simple(arith::IndexCastUI::KIND, &[own], &[word]);
    let bit = emit::arithmetic(rw, arith::ShLI::KIND, &[one, rw.result(own, 0)]);
    let lower = emit::arithmetic(rw, arith::SubI::KIND, &[bit, one]);
    let [lower, bit] =
        [lower, bit].map(|bits| emit::arithmetic(rw, arith::AndI::KIND, &[mask, bits]));
    let count = emit::arithmetic(rw, math::CtPop::KIND, &[lower]);
    let rank = rw.create_simple(arith::IndexCastUI::KIND, &[count], &[Type::index()]);
    (rw.result(rank, 0), emit::compare(rw, bit, CmpIPredicate::Ne, zero))
}

fn counts(ir: &Ir, op: Op) -> Option<Vec<i64>> {
    let count = |range: [Mixed; 3]| {
        trip_count(range.map(|bound| emit::fold(ir, bound))).filter(|&count| count > 0)
    };
    Loop::of(ir, op)?.ranges(ir)?.into_iter().map(count).collect()
}

/// The position of this block or thread. Along an axis of size one it is zero.
pub(super) fn position(
    rw: &mut Rewriter,
    terms: &mut Terms,
    level: Level,
    sizes: [i64; 3],
) -> [AffineExpr; 3] {
    [0, 1, 2].map(|axis| {
        let (ty, dimension) = (Type::index(), Dimension::ALL[axis]);
        let id = match level {
            Level::Block => gpu::BlockId::build(rw, ty, dimension).result(rw),
            _ => gpu::ThreadId::build(rw, ty, dimension).result(rw),
        };
        if sizes[axis] == 1 && level != Level::Block { 0.into() } else { terms.leaf(id) }
    })
}

pub(super) fn is_below(rw: &mut Rewriter, terms: &Terms, id: AffineExpr, limit: i64) -> Value {
    let id = terms.apply(rw, id);
    emit::compare(rw, id, CmpIPredicate::Ult, limit)
}
