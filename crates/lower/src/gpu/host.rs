//! Moves all work from the host into launches.
//!
//! A structured op or a copy gets a thread for each element, and a parallel loop the blocks and
//! threads that it names. Views and index arithmetic are repeated in each launch that needs them.
//! What is left runs in a launch of one thread.

use crate::threads::is_parallel;
use rustc_hash::FxHashSet;
use tilewright_analysis::memory::{Effects, is_allocation};
use tilewright_extensions::gpu::{Elements, Group};
use tilewright_ir::dialects::gpu::{Launch, Level, WARP_SIZE, check_launch};
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::interfaces::{Structured, is_pure, only_reads};
use tilewright_ir::{Diagnostic, Ir, Mapping, Op, Rewriter, Value};
use tilewright_transforms::gpu::mapped::{Mapped, level_of};
use tilewright_transforms::gpu::mapping::{has_sizes_of_one, is_thread_loop};
use tilewright_transforms::gpu::{self, Threads};
use tilewright_transforms::refusal::Safety;
use tilewright_transforms::{emit, simplify};

/// Whether `op` makes a buffer that lives on the device between launches.
fn is_buffer(ir: &Ir, op: Op) -> bool {
    is_allocation(ir, op) || ir.is::<memref::GetGlobal>(op)
}

pub fn launch_everything(
    rw: &mut Rewriter,
    function: Op,
    warnings: &mut Vec<Diagnostic>,
) -> Result<(), Diagnostic> {
    for op in rw.preorder(function) {
        // Launches run in order, so their tokens say nothing.
        if rw.is::<Launch>(op) {
            rw.set_operand_group(op, 0, &[]);
        }
        let outer = rw.parent_op(op).filter(|&outer| outer != function && rw.is::<Launch>(op));
        let refusal = outer.map(|outer| format!("a launch within `{}`", rw.name(outer)));
        if let Some(what) = refusal.or(rw.is::<func::Call>(op).then(|| "a call".to_owned())) {
            let error = Diagnostic::error(rw.loc(op), format!("{what} is not supported on a GPU"));
            return Err(
                error.help("unroll the loop or inline the function, or use `--engine interp`")
            );
        }
    }
    for mut op in rw.children(function).collect::<Vec<_>>() {
        let moved = rw.view::<memref::Copy>(op).map(|copy| [copy.source(rw), copy.target(rw)]);
        if let Some([source, target]) = moved.filter(|sides| {
            sides.iter().all(|&side| rw.ty(side).is_static() && rw.ty(side).element().is_scalar())
        }) {
            let copy = emit::copy(rw.before(op), source, target);
            rw.erase(std::mem::replace(&mut op, copy));
        }
        if let Some(group) = Structured::of(rw, op).and_then(|_| Group::new(rw, op, &[]).ok()) {
            Elements::usual(rw, group.root).apply(rw, &group)?;
        } else if let Some(launch) =
            rw.view::<Launch>(op).map_or_else(|| launch_loop(rw, op), |launch| Ok(Some(launch)))?
        {
            give_threads(rw, launch)?;
        }
    }
    launch_the_rest(rw, function, warnings);
    close_launches(rw, function)
}

/// Makes a launch of a parallel loop. One without a mapping gets a block for each iteration.
fn launch_loop(rw: &mut Rewriter, op: Op) -> Result<Option<Launch>, Diagnostic> {
    if is_thread_loop(rw, op) {
        let launch = gpu::launch(rw.before(op), [1; 3], [1; 3]);
        rw.move_here(op);
        return Ok(Some(launch));
    }
    let mapped = match level_of(rw, op) {
        Some(_) => Some(Mapped::of(rw, op)?),
        None => is_parallel(rw, op).then(|| Mapped::linearly(rw, op, Level::Block)).flatten(),
    };
    Ok(mapped.map(|mapped| mapped.launch(rw, mapped.needs(WARP_SIZE))))
}

/// Maps the loops over threads that a schedule has left, in the smallest block that serves all.
fn give_threads(rw: &mut Rewriter, launch: Launch) -> Result<(), Diagnostic> {
    let loops = rw.preorder(launch.0).into_iter().filter(|&op| is_thread_loop(rw, op));
    let loops = loops.map(|op| Mapped::of(rw, op)).collect::<Result<Vec<_>, _>>()?;
    if loops.is_empty() || !has_sizes_of_one(rw, &launch.sizes(rw)[3..]) {
        return Ok(());
    }
    let (mut block, mut total) = ([1; 3], 1);
    for mapped in &loops {
        let needs = mapped.needs(WARP_SIZE);
        match mapped.is_linear {
            true => total = total.max(needs[0]),
            false => block = [0, 1, 2].map(|axis| block[axis].max(needs[axis])),
        }
    }
    block[0] = block[0].max((total - 1) / block[1].saturating_mul(block[2]) + 1);
    if check_launch([1; 3], block).is_ok()
        && loops.iter().any(|mapped| mapped.level != Level::Thread)
    {
        block[0] = (block[0] + WARP_SIZE - 1) / WARP_SIZE * WARP_SIZE;
    }
    gpu::map_to_threads(
        rw,
        launch.0,
        Threads { block, warp_size: WARP_SIZE, synchronize: true },
        Safety::Checked,
    )
    .map(drop)
}

/// Puts the ops that launches cannot simply repeat into launches of one thread.
fn launch_the_rest(rw: &mut Rewriter, function: Op, warnings: &mut Vec<Diagnostic>) {
    let ops: Vec<_> = rw.children(function).collect();
    let (mut later, mut is_stale) = (Effects::default(), FxHashSet::default());
    for &op in ops.iter().rev() {
        let effects = Effects::shared(rw, op);
        is_stale.extend(effects.reads_from(rw, &later).then_some(op));
        later.touches.extend(effects.touches.into_iter().filter(|touch| touch.writes));
    }
    let (mut serial, mut pending) = (FxHashSet::default(), Vec::new());
    for op in ops {
        if rw.is::<Launch>(op) || rw.is::<func::Return>(op) {
            if let Some(&first) = pending.first() {
                let slow = pending.iter().find(|&&op| !rw.regions(op).is_empty());
                warnings.extend(slow.map(|&slow| {
                    let message = format!("this `{}` runs in one thread of the GPU", rw.name(slow));
                    Diagnostic::warning(rw.loc(slow), message)
                        .help("tile it with `tile_using_forall` and a mapping")
                }));
                let launch = gpu::launch(rw.before(op), [1; 3], [1; 3]);
                rw.set_loc(launch.0, rw.loc(first));
                pending.drain(..).for_each(|op| rw.move_here(op));
            }
            continue;
        }
        let mut used = rw.operands(op).iter().copied().chain(rw.captured_values(op));
        let follows_serial =
            used.any(|value| rw.defining_op(value).is_some_and(|op| serial.contains(&op)));
        let is_repeatable = is_pure(rw, op)
            || rw.regions(op).is_empty() && only_reads(rw, op) && !is_stale.contains(&op);
        if rw.is::<memref::Dealloc>(op) {
            rw.erase(op);
        } else if follows_serial || !(is_repeatable || is_buffer(rw, op)) {
            serial.insert(op);
            pending.push(op);
        }
    }
}

/// Repeats within each launch whatever it takes from the host, but for whole buffers.
pub fn close_launches(rw: &mut Rewriter, function: Op) -> Result<(), Diagnostic> {
    for launch in rw.children(function).filter(|&op| rw.is::<Launch>(op)).collect::<Vec<_>>() {
        let mut mapping = Mapping::new();
        for user in rw.children(launch).collect::<Vec<_>>() {
            // What several blocks need must stand in the first.
            let place = if rw.parent_block(user) == Some(rw.body(launch)) {
                Some(user)
            } else {
                rw.last_op(rw.body(launch))
            };
            for op in rw.preorder(user) {
                for position in 0..rw.operands(op).len() {
                    let value = rw.operand(op, position);
                    repeat(
                        rw.before(place.unwrap_or(user)),
                        (function, launch),
                        value,
                        &mut mapping,
                    )?;
                    rw.set_operand(op, position, mapping.get(value));
                }
            }
        }
    }
    simplify::dce(rw, function);
    Ok(())
}

/// Clones the host's ops behind `value`, unless `mapping` has them.
fn repeat(
    rw: &mut Rewriter,
    (function, launch): (Op, Op),
    value: Value,
    mapping: &mut Mapping,
) -> Result<(), Diagnostic> {
    let mut pending = vec![(value, false)];
    while let Some((value, is_ready)) = pending.pop() {
        let Some(op) = rw.defining_op(value).filter(|_| !mapping.contains(value)) else { continue };
        if rw.parent_op(op) != Some(function) && !rw.contains(launch, op) {
            let error = Diagnostic::error(
                rw.loc(op),
                "on a GPU, a value that is computed from memory cannot pass to a later launch",
            );
            return Err(error
                .note(rw.loc(launch), "this launch needs it")
                .help("keep it in a tensor of rank 0"));
        }
        if rw.parent_op(op) != Some(function) || is_buffer(rw, op) {
            continue;
        }
        if is_ready {
            rw.clone_op(op, mapping);
        } else {
            pending.push((value, true));
            pending.extend(
                rw.operands(op)
                    .iter()
                    .copied()
                    .chain(rw.captured_values(op))
                    .map(|used| (used, false)),
            );
        }
    }
    Ok(())
}
