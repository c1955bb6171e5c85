//! The steps that make GPU launches.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_extensions::gpu::{Elements, Group, Product, Rows};
use tilewright_ir::dialects::gpu::Launch;
use tilewright_ir::dialects::transform::gpu as ops;
use tilewright_ir::dialects::transform::targets::{
    GpuMapForallToBlocks, GpuMapNestedForallToThreads,
};
use tilewright_ir::{Diagnostic, Op, Rewriter};
use tilewright_transforms::gpu::{self, Threads};
use tilewright_transforms::refusal::Refusable;

steps! {
    GpuMapForallToBlocks => |cx, step| {
        let grid = Some(step.grid_dims(cx)).filter(|grid| !grid.is_empty());
        let (grid, generates) = (grid.map(|grid| exactly("grid_dims", grid)).transpose()?, step.generate_gpu_launch(cx));
        let safety = cx.safety;
        cx.map(step.0, |rw, target| Ok(gpu::map_to_blocks(rw, target, grid, generates, safety)?.0))
    },
    GpuMapNestedForallToThreads => map_to_threads,
    ops::Elements => |cx, step| {
        let (tile, neighbours) = (step.tile(cx).to_vec(), step.neighbours(cx).to_vec());
        let shape = Elements { tile, neighbours, threads: step.threads(cx) };
        kernel(cx, step.0, |rw, group| shape.apply(rw, group))
    },
    ops::Rows => |cx, step| {
        let shape = Rows { loops: step.row_loops(cx).to_vec(), team: step.team(cx), threads: step.threads(cx) };
        kernel(cx, step.0, |rw, group| shape.apply(rw, group))
    },
    ops::Product => |cx, step| {
        let (block_tile, thread_tile) = (exactly("block_tile", step.block_tile(cx))?, exactly("thread_tile", step.thread_tile(cx))?);
        kernel(cx, step.0, |rw, group| Product { block_tile, thread_tile }.apply(rw, group))
    },
}

fn exactly<const N: usize>(name: &str, sizes: &[i64]) -> Outcome<[i64; N]> {
    let wrong = |_| {
        Failure::definite(format!(
            "transform requires size-{N} `{name}`, but {sizes:?} has {}",
            sizes.len()
        ))
    };
    sizes.try_into().map_err(wrong)
}

fn map_to_threads(cx: &mut Interpreter, step: GpuMapNestedForallToThreads) -> Outcome {
    let threads = Threads {
        block: exactly("block_dims", step.block_dims(cx))?,
        warp_size: step.warp_size(cx),
        synchronize: step.sync_after_distribute(cx),
    };
    cx.each(step.0, |cx, target| {
        if gpu::map_to_threads(&mut cx.rw, target, threads, cx.safety)? && !threads.synchronize {
            let message = "a mapped loop reads what an earlier one wrote, and no barrier is put between them";
            let warning = Diagnostic::warning(cx.loc(target), message);
            cx.warn(warning.help("that is right only if each thread reads its own elements; `tilewright check` tells"));
        }
        Ok(vec![vec![target]])
    })
}

/// Launches each op of the step's first operand, with the producers in its others.
fn kernel(
    cx: &mut Interpreter,
    step: Op,
    build: impl Fn(&mut Rewriter, &Group) -> Refusable<Launch>,
) -> Outcome {
    let producers: Vec<_> =
        cx.operands(step)[1..].iter().flat_map(|&handle| cx.payload(handle)).collect();
    cx.map(step, |rw, root| {
        let live: Vec<_> = producers.iter().copied().filter(|&op| !rw.is_erased(op)).collect();
        let group = Group::new(rw, root, &live)?;
        Ok(build(rw, &group)?.0)
    })
}
