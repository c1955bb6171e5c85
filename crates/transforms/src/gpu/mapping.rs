//! Maps the iterations of `scf.forall` loops to the blocks and threads of a launch.
//!
//!     forall i in 0..7 {thread<x>} { f(i) }   =>   if thread_id.x < 7 { f(thread_id.x) }; barrier
//!
//! Upstream lets every thread run what stands outside the mapped loops, and every lane run the
//! iteration of its warp. Where that would change results, only one of them does so here, and the
//! block's temporaries move to workgroup memory.

use super::effects::Effects;
use super::{all_of, launch, when};
use crate::emit::{self, Terms};
use crate::lower::is_allocation;
use crate::structured::{Refusable, Safety, refuse};
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::gpu::{self, AddressSpace, Dimension, Launch, Level};
use tilewright_ir::dialects::{memref, scf};
use tilewright_ir::interfaces::{Loop, constant_int, trip_count};
use tilewright_ir::{AffineExpr, Ir, Mixed, Op, Rewriter, Type, Value};

const WARPS_PER_GROUP: i64 = 4;

#[derive(Clone, Copy, Debug)]
pub struct Threads {
    pub block: [i64; 3],
    pub warp_size: i64,
    /// Whether a barrier follows each loop.
    pub synchronize: bool,
}

/// A loop that can be mapped.
pub(crate) struct Mapped {
    op: Op,
    pub level: Level,
    pub is_linear: bool,
    /// Each of its variables with its number of iterations, the fastest first.
    axes: Vec<(Option<usize>, i64)>,
}

/// The level that the mapping of an `scf.forall` names first.
pub(crate) fn level_of(ir: &Ir, op: Op) -> Option<Level> {
    let mapping = ir.view::<scf::Forall>(op)?.mapping(ir)?;
    mapping.iter().find_map(|&attr| gpu::as_mapping(attr)).map(|entry| entry.0)
}

impl Mapped {
    pub fn of(ir: &Ir, op: Op) -> Refusable<Self> {
        let cannot = |reason: &str, fix: &str| refuse(ir, "map", op, reason, fix);
        let mapping =
            ir.view::<scf::Forall>(op).and_then(|looped| looped.mapping(ir)).unwrap_or_default();
        let Some(mapping) =
            mapping.iter().map(|&attr| gpu::as_mapping(attr)).collect::<Option<Vec<_>>>()
        else {
            return cannot(
                "a `#gpu.mask` or a memory space in a mapping is not supported",
                "leave it out",
            );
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
        Ok(Self { op, level, is_linear, axes })
    }

    /// Any parallel loop with constant counts, with one block or thread for each iteration.
    pub fn linearly(ir: &Ir, op: Op, level: Level) -> Option<Self> {
        let axes =
            counts(ir, op)?.into_iter().enumerate().rev().map(|(dim, count)| (Some(dim), count));
        ir.results(op).is_empty().then(|| Self { op, level, is_linear: true, axes: axes.collect() })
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

    fn check_fits(&self, ir: &Ir, sizes: [i64; 3], warp_size: i64) -> Refusable {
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
    fn apply(&self, rw: &mut Rewriter, sizes: [i64; 3], warp_size: i64, exclusive: bool) {
        let (mut terms, unit) = (Terms::default(), self.unit(warp_size));
        let ids = position(rw.before(self.op), &mut terms, self.level, sizes);
        let flat = ids[0] + ids[1] * sizes[0] + ids[2] * (sizes[0] * sizes[1]);
        let zero = AffineExpr::constant(0);
        let ids = match (self.is_linear, self.level) {
            (_, Level::Lane) if !exclusive => [flat % warp_size, zero, zero],
            (true, _) => [flat, zero, zero],
            (false, _) => ids,
        };
        let mut available = self.available(sizes, warp_size);
        if exclusive && self.level == Level::Lane {
            available[0] = sizes.iter().product();
        }
        let needs = self.needs(warp_size);
        let mut limits: Vec<_> = (0..3)
            .filter(|&axis| needs[axis] < available[axis])
            .map(|axis| (ids[axis], needs[axis]))
            .collect();
        limits.extend((exclusive && unit > 1).then(|| (ids[0] % unit, 1)));
        let conditions: Vec<_> =
            limits.into_iter().map(|(id, limit)| Some(is_below(rw, &terms, id, limit))).collect();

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

fn counts(ir: &Ir, op: Op) -> Option<Vec<i64>> {
    let count = |range: [Mixed; 3]| {
        trip_count(range.map(|bound| emit::fold(ir, bound))).filter(|&count| count > 0)
    };
    Loop::of(ir, op)?.ranges(ir)?.into_iter().map(count).collect()
}

/// The position of this block or thread. Along an axis of size one it is zero.
fn position(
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

fn is_below(rw: &mut Rewriter, terms: &Terms, id: AffineExpr, limit: i64) -> Value {
    let id = terms.apply(rw, id);
    emit::compare(rw, id, CmpIPredicate::Ult, limit)
}

pub(crate) fn has_sizes_of_one(ir: &Ir, sizes: &[Value]) -> bool {
    sizes.iter().all(|&size| constant_int(ir, size) == Some(1))
}

/// Sets the grid's sizes from `first` = 0, or the block's from 3.
fn set_sizes(rw: &mut Rewriter, launch: Launch, first: usize, sizes: [i64; 3]) {
    for (axis, size) in sizes.into_iter().enumerate() {
        let size = emit::index(rw.before(launch.0), size);
        rw.set_operand_group(launch.0, 1 + first + axis, &[size]);
    }
}

/// Maps the one outermost `scf.forall` of `target` to the blocks of that launch, or of a new one.
pub fn map_to_blocks(
    rw: &mut Rewriter,
    target: Op,
    grid: Option<[i64; 3]>,
    generates: bool,
    safety: Safety,
) -> Refusable<Launch> {
    let existing = rw.view::<Launch>(target);
    if existing.is_none() && !generates {
        return refuse(
            rw,
            "map",
            target,
            "the given target is not gpu.launch",
            "set `generate_gpu_launch`",
        );
    }
    let is_loop = |op: &Op| rw.is::<scf::Forall>(*op);
    let is_outermost = |op: &Op| !rw.ancestors(*op).skip(1).any(|outer| is_loop(&outer));
    let outermost: Vec<_> =
        rw.preorder(target).into_iter().filter(is_loop).filter(is_outermost).collect();
    let &[looped] = &outermost[..] else {
        let reason =
            format!("could not find a unique topLevel scf.forall: it holds {}", outermost.len());
        return refuse(rw, "map", target, reason, "match the loop itself");
    };
    let mapped = Mapped::of(rw, looped)?;
    if mapped.level != Level::Block {
        return refuse(
            rw,
            "map",
            looped,
            "scf.forall op requires a mapping attribute of kind 'block'",
            "tile with `#gpu.block<x>` and its kin",
        );
    }
    if generates && Launch::around(rw, looped).is_some() {
        return refuse(
            rw,
            "map",
            looped,
            "it is within a launch already",
            "leave out `generate_gpu_launch`",
        );
    }
    let grid = grid.unwrap_or(mapped.needs(gpu::WARP_SIZE));
    gpu::check_launch(grid, [1; 3])
        .or_else(|reason| refuse(rw, "launch", looped, reason, "use larger tiles"))?;
    mapped.check_fits(rw, grid, gpu::WARP_SIZE)?;
    let Some(launch) = existing else { return Ok(mapped.launch(rw, grid)) };
    safety.require(|| {
        let is_beside = |op: &Op| !rw.contains(*op, looped) && !rw.contains(looped, *op);
        let mut beside = rw.preorder(target).into_iter().filter(is_beside);
        let changes_grid = has_sizes_of_one(rw, &launch.sizes(rw)[..3]) && grid != [1; 3];
        let is_shared = |buffer: &Value| !rw.is_defined_inside(*buffer, target);
        match beside.find(|&op| changes_grid && Effects::of(rw, op).writes.iter().any(is_shared)) {
            Some(op) => refuse(
                rw,
                "map",
                op,
                "it writes memory outside the loop, so every block would",
                "move it out of the launch",
            ),
            None => Ok(()),
        }
    })?;
    set_sizes(rw, launch, 0, grid);
    mapped.apply(rw, grid, gpu::WARP_SIZE, false);
    Ok(launch)
}

pub(crate) fn is_thread_loop(ir: &Ir, op: Op) -> bool {
    level_of(ir, op).is_some_and(|level| level != Level::Block)
}

/// Maps the loops within a launch to its threads. Says whether one of them uses what an earlier
/// one wrote, which takes a barrier.
pub fn map_to_threads(
    rw: &mut Rewriter,
    target: Op,
    threads: Threads,
    safety: Safety,
) -> Refusable<bool> {
    let Threads { block, warp_size, synchronize } = threads;
    let Some(launch) = rw.view::<Launch>(target) else {
        return refuse(
            rw,
            "map",
            target,
            "the given target is not a gpu.launch",
            "apply `map_forall_to_blocks` first",
        );
    };
    gpu::check_launch([1; 3], block)
        .or_else(|reason| refuse(rw, "launch", target, reason, "change `block_dims`"))?;
    if !(1..=gpu::MAX_THREADS).contains(&warp_size) {
        return refuse(
            rw,
            "map",
            target,
            format!("the warp size {warp_size} is out of range"),
            "leave it at 32",
        );
    }
    let loops = rw.postorder(target).into_iter().filter(|&op| is_thread_loop(rw, op));
    let loops = loops.map(|op| Mapped::of(rw, op)).collect::<Refusable<Vec<_>>>()?;
    let outer_of = |mapped: &Mapped| {
        loops.iter().find(|outer| outer.op != mapped.op && rw.contains(outer.op, mapped.op))
    };
    let mut plans = Vec::new();
    for mapped in &loops {
        mapped.check_fits(rw, block, warp_size)?;
        let outer = outer_of(mapped);
        outer.map_or(Ok(()), |outer| safety.require(|| check_nesting(rw, outer, mapped)))?;
        let has_inner =
            loops.iter().any(|inner| inner.op != mapped.op && rw.contains(mapped.op, inner.op));
        let repeats = outer.is_none() && !has_inner && mapped.level != Level::Thread;
        let exclusive =
            safety == Safety::Checked && repeats && !Effects::of(rw, mapped.op).is_repeatable();
        // Threads that skip the outer loop would never reach a barrier within it.
        plans.push((exclusive, synchronize && (outer.is_none() || safety == Safety::Unchecked)));
    }
    let effects: Vec<_> = loops.iter().map(|mapped| Effects::of(rw, mapped.op)).collect();
    let depends = |at: usize| {
        effects[..at].iter().any(|earlier| !earlier.writes.is_disjoint(&effects[at].reads))
    };
    let needs_barriers = (0..loops.len()).any(depends);

    if safety == Safety::Checked && has_sizes_of_one(rw, &launch.sizes(rw)[3..]) && block != [1; 3]
    {
        Serial::plan(rw, launch)?.apply(rw, block);
    }
    set_sizes(rw, launch, 3, block);
    for (mapped, (exclusive, has_barrier)) in loops.iter().zip(plans) {
        if has_barrier {
            gpu::Barrier::build(rw.after(mapped.op));
        }
        mapped.apply(rw, block, warp_size, exclusive);
    }
    Ok(needs_barriers)
}

/// Only the lanes of a warp can share out what that warp was given.
fn check_nesting(ir: &Ir, outer: &Mapped, inner: &Mapped) -> Refusable {
    if (outer.level, inner.level) != (Level::Warp, Level::Lane) {
        let reason = "it is within another mapped loop, and both would take the same thread ids";
        return refuse(
            ir,
            "map",
            inner.op,
            reason,
            "map the outer loop to `#gpu.warp` and this one to `#gpu.lane`",
        );
    }
    let is_beside = |op: &Op| !ir.contains(*op, inner.op) && !ir.contains(inner.op, *op);
    match ir
        .preorder(outer.op)
        .into_iter()
        .filter(is_beside)
        .find(|&op| !Effects::of(ir, op).writes.is_empty())
    {
        Some(op) => refuse(
            ir,
            "map",
            op,
            "it writes memory beside a loop over lanes, and no barrier can stand within a warp's loop",
            "fuse it into that loop",
        ),
        None => Ok(()),
    }
}

/// What one thread did outside the mapped loops, now that there are many.
#[derive(Default)]
struct Serial {
    allocations: Vec<Op>,
    writers: Vec<Op>,
    /// Those that read what is written somewhere in the launch.
    readers: Vec<Op>,
}

impl Serial {
    fn plan(ir: &Ir, launch: Launch) -> Refusable<Self> {
        let written = ir.children(launch.0).flat_map(|op| Effects::of(ir, op).writes).collect();
        let (mut plan, mut pending) = (Self::default(), Vec::from_iter(ir.children(launch.0)));
        let is_collective = |op: Op| {
            is_thread_loop(ir, op) || ir.is::<gpu::Barrier>(op) || ir.is::<gpu::Shuffle>(op)
        };
        while let Some(op) = pending.pop() {
            if is_collective(op) {
                continue;
            }
            let effects = Effects::of(ir, op);
            if is_allocation(ir, op) {
                plan.allocations.extend(ir.ty(ir.result(op, 0)).space().is_none().then_some(op));
            } else if ir.preorder(op).into_iter().any(is_collective)
                || ir.is::<scf::For>(op) && !ir.results(op).is_empty()
            {
                pending.extend(ir.children(op));
            } else if effects.writes.is_empty() {
                plan.readers.extend((!effects.reads.is_disjoint(&written)).then_some(op));
            } else if ir.results(op).is_empty() {
                plan.writers.push(op);
            } else {
                let reason = "it writes memory and gives a value outside the mapped loops, so every thread would";
                return refuse(ir, "map", op, reason, "tile it to threads as well");
            }
        }
        Ok(plan)
    }

    fn apply(self, rw: &mut Rewriter, block: [i64; 3]) {
        for allocation in self.allocations {
            let (buffer, ty) = (rw.result(allocation, 0), rw.ty(rw.result(allocation, 0)));
            rw.set_type(buffer, gpu::with_space(ty, AddressSpace::Workgroup));
            let cast = memref::MemorySpaceCast::build(rw.after(allocation), ty, buffer);
            rw.replace_uses_if(buffer, cast.dest(rw), |ir, at| {
                at.op != cast.0 && !ir.is::<memref::Dealloc>(at.op)
            });
        }
        for &op in self.readers.iter().chain(&self.writers) {
            gpu::Barrier::build(rw.after(op));
        }
        for writer in self.writers {
            let mut terms = Terms::default();
            let [x, y, z] = position(rw.before(writer), &mut terms, Level::Thread, block);
            let is_first = is_below(rw, &terms, x + y + z, 1);
            when(rw, Some(is_first), |rw| rw.move_here(writer));
        }
    }
}
