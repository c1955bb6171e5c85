//! Maps the iterations of `scf.forall` loops to the blocks and threads of a launch.
//!
//!     forall i in 0..7 {thread<x>} { f(i) }   =>   if thread_id.x < 7 { f(thread_id.x) }; barrier
//!
//! Upstream lets every thread run what stands outside the mapped loops, and every lane run the
//! iteration of its warp. Where that would change results, only one of them does so here, and the
//! block's temporaries move to workgroup memory.

use super::mapped::{Mapped, is_below, level_of, position};
use super::when;
use crate::emit::{self, Terms};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_analysis::memory::{Effects, is_allocation, is_made_within};
use tilewright_ir::dialects::gpu::{self, AddressSpace, Launch, Level};
use tilewright_ir::dialects::{memref, scf};
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{Ir, Op, Rewriter, Value};

#[derive(Clone, Copy, Debug)]
pub struct Threads {
    pub block: [i64; 3],
    pub warp_size: i64,
    /// Whether a barrier follows each loop.
    pub synchronize: bool,
}

pub fn has_sizes_of_one(ir: &Ir, sizes: &[Value]) -> bool {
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
        let is_shared = |buffer: Value| !is_made_within(rw, buffer, target);
        match beside.find(|&op| changes_grid && Effects::shared(rw, op).written().any(is_shared)) {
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

pub fn is_thread_loop(ir: &Ir, op: Op) -> bool {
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
        // Several threads that all update a buffer would not leave what one does.
        let effects = Effects::shared(rw, mapped.op);
        let exclusive = safety == Safety::Checked && repeats && effects.reads_from(rw, &effects);
        // Threads that skip the outer loop would never reach a barrier within it.
        plans.push((exclusive, synchronize && (outer.is_none() || safety == Safety::Unchecked)));
    }
    let effects: Vec<_> = loops.iter().map(|mapped| Effects::shared(rw, mapped.op)).collect();
    let depends =
        |at: usize| effects[..at].iter().any(|earlier| effects[at].reads_from(rw, earlier));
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
        .find(|&op| Effects::shared(ir, op).written().next().is_some())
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
        let touches =
            ir.children(launch.0).flat_map(|op| Effects::shared(ir, op).touches).collect();
        let all = Effects { touches, ..Effects::default() };
        let (mut plan, mut pending) = (Self::default(), Vec::from_iter(ir.children(launch.0)));
        let is_collective = |op: Op| {
            is_thread_loop(ir, op) || ir.is::<gpu::Barrier>(op) || ir.is::<gpu::Shuffle>(op)
        };
        while let Some(op) = pending.pop() {
            if is_collective(op) {
                continue;
            }
            let effects = Effects::shared(ir, op);
            if is_allocation(ir, op) {
                plan.allocations.extend(ir.ty(ir.result(op, 0)).space().is_none().then_some(op));
            } else if ir.preorder(op).into_iter().any(is_collective)
                || ir.is::<scf::For>(op) && !ir.results(op).is_empty()
            {
                pending.extend(ir.children(op));
            } else if effects.written().next().is_none() {
                plan.readers.extend(effects.reads_from(ir, &all).then_some(op));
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
