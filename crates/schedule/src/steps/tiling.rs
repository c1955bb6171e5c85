//! Steps that tile, split and fuse.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_analysis::dependence;
use tilewright_extensions::numerics::{self, Conversions};
use tilewright_extensions::regular;
use tilewright_ir::dialects::transform::{self, structured as ops};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{DYNAMIC, Diagnostic, Mixed, Op, Rewriter, Severity, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::{self, Known, Loops, Tiled, Tiling};

steps! {
    ops::TileUsingFor => tile_using_for,
    ops::TileUsingForall => tile_using_forall,
    ops::Fuse => fuse,
    ops::FuseIntoContainingOp => fuse_into,
    ops::Scalarize => scalarize,
    ops::GpuMapCopyToThreads => map_copy_to_threads,
    ops::Split => split,
    ops::MultitileSizes => multitile_sizes,
    ops::ContinuousTileSizes => continuous_tile_sizes,
    ops::TileReductionUsingFor => |cx, step| {
        let sizes = step.tile_sizes(cx).into_iter().map(Mixed::Const).collect();
        tile_reduction(cx, step.0, &step.reduction_dims(cx), &Tiling { sizes, ..Tiling::default() })
    },
    ops::TileReductionUsingForall => |cx, step| {
        let (sizes, loops) = match step.num_threads(cx) {
            [] => (step.tile_sizes(cx), Loops::Forall),
            threads => (threads, Loops::ForallOverThreads),
        };
        let (sizes, mapping) = (Mixed::join(sizes, &[]), cx.attr(step.0, "mapping"));
        tile_reduction(cx, step.0, &step.reduction_dims(cx), &Tiling { sizes, loops, mapping, ..Tiling::default() })
    },
    ops::SplitReduction => split_reduction,
}

/// The op to cut along the loops that `cuts` picks: `target`, or that with a wider sum.
pub fn ready_to_cut(cx: &mut Interpreter, target: Op, cuts: impl Fn(usize) -> bool) -> Op {
    let sum_loops = Structured::of(cx, target).map(|op| dependence::accumulating_loops(cx, op));
    if !cx.keeps_sums_wide || !sum_loops.into_iter().flatten().any(cuts) {
        return target;
    }
    let widened = numerics::widen_narrow_sum(&mut cx.rw, target, Conversions::Arithmetic);
    cx.rw.before(widened);
    widened
}

/// The tiled op, then each loop.
fn handles(cx: &mut Interpreter, tiled: Tiled) -> Vec<Vec<Op>> {
    if tiled.loops.is_empty() {
        cx.no_effect(tiled.op, "no loop has a size other than 0");
    }
    [tiled.op].into_iter().chain(tiled.loops).map(|op| vec![op]).collect()
}

/// Only `tile_using_for` refuses them, so one step may serve ops of several ranks.
fn warn_of_unused_sizes(cx: &mut Interpreter, target: Op, tiling: &Tiling) {
    let used =
        tiling.sizes.iter().rposition(|&size| size != Mixed::Const(0)).map_or(0, |last| last + 1);
    if structured::is_tileable(cx, target)
        && structured::check_size_count(cx, target, &tiling.sizes[..used]).is_err()
    {
        cx.warn(Diagnostic::warning(
            cx.loc(target),
            format!("the op has fewer than {used} loops, so the last sizes are unused"),
        ));
    }
}

fn tile_using_for(cx: &mut Interpreter, step: ops::TileUsingFor) -> Outcome {
    let targets = cx.entities(step.target(cx)).len();
    let mut sizes =
        cx.sizes_per_target(step.static_sizes(cx), step.dynamic_sizes(cx), targets)?.into_iter();
    let mut tiling = Tiling {
        scalable: step.scalable_sizes(cx),
        interchange: step.interchange(cx).to_vec(),
        ..Tiling::default()
    };
    cx.each(step.0, |cx, target| {
        tiling.sizes = sizes.next().unwrap_or_default();
        structured::check_size_count(cx, target, &tiling.sizes)?;
        let target = ready_to_cut(cx, target, |dim| tiling.cuts(dim));
        let tiled = structured::tile(&mut cx.rw, target, &tiling, cx.safety)?;
        Ok(handles(cx, tiled))
    })
}

fn tile_using_forall(cx: &mut Interpreter, step: ops::TileUsingForall) -> Outcome {
    let list = |packed: Option<Value>, statics, handles| {
        packed.map_or_else(|| cx.sizes(statics, handles), |all| cx.indices(all))
    };
    let threads =
        list(step.packed_num_threads(cx), step.static_num_threads(cx), step.num_threads(cx))?;
    let (sizes, loops) = match threads.is_empty() {
        true => (
            list(step.packed_tile_sizes(cx), step.static_tile_sizes(cx), step.tile_sizes(cx))?,
            Loops::ForallOverTiles,
        ),
        false => (threads, Loops::ForallOverThreads),
    };
    let tiling = Tiling { sizes, loops, mapping: cx.attr(step.0, "mapping"), ..Tiling::default() };
    cx.each(step.0, |cx, target| {
        warn_of_unused_sizes(cx, target, &tiling);
        let tiled = structured::tile(&mut cx.rw, target, &tiling, cx.safety)?;
        Ok(handles(cx, tiled))
    })
}

fn fuse(cx: &mut Interpreter, step: ops::Fuse) -> Outcome {
    let tiling = Tiling {
        sizes: cx.sizes(step.static_tile_sizes(cx), step.tile_sizes(cx))?,
        interchange: cx.numbers(step.static_tile_interchange(cx), step.tile_interchange(cx))?,
        loops: if step.use_forall(cx) { Loops::Forall } else { Loops::For },
        ..Tiling::default()
    };
    let cleanup = step.apply_cleanup(cx);
    cx.each(step.0, |cx, target| {
        warn_of_unused_sizes(cx, target, &tiling);
        let target = ready_to_cut(cx, target, |dim| tiling.cuts(dim));
        let fused = structured::tile_and_fuse(&mut cx.rw, target, &tiling, cleanup, cx.safety)?;
        for refusal in fused.left_out {
            cx.warn(Diagnostic { severity: Severity::Warning, ..refusal });
        }
        Ok(handles(cx, fused.tiled))
    })
}

fn fuse_into(cx: &mut Interpreter, step: ops::FuseIntoContainingOp) -> Outcome {
    let container =
        cx.only_op(step.containing_op(cx), "containing_op").map_err(Failure::made_definite)?;
    let mut producers = cx.payload(step.producer_op(cx));
    super::lists::deduplicate(&mut producers);
    let fused = structured::fuse_into(&mut cx.rw, &producers, container, cx.safety)?;
    cx.bind_all(step.0, vec![fused.ops, vec![fused.container]]);
    Ok(())
}

fn scalarize(cx: &mut Interpreter, step: ops::Scalarize) -> Outcome {
    cx.each(step.0, |cx, target| {
        let extents = Structured::of(cx, target).map_or(Vec::new(), |op| op.static_extents(cx));
        let target = ready_to_cut(cx, target, |dim| extents[dim] == DYNAMIC);
        let tiled = structured::scalarize(&mut cx.rw, target, cx.safety)?;
        if tiled.loops.is_empty() {
            cx.no_effect(target, "no loop has a dynamic extent");
        }
        Ok(vec![vec![tiled.op]])
    })
}

fn map_copy_to_threads(cx: &mut Interpreter, step: ops::GpuMapCopyToThreads) -> Outcome {
    let (threads, alignment) = (step.total_num_threads(cx), step.desired_bit_alignment(cx));
    cx.each(step.0, |cx, target| {
        let tiled =
            structured::map_copy_to_threads(&mut cx.rw, target, threads, alignment, cx.safety)?;
        Ok(vec![tiled.loops, vec![tiled.op]])
    })
}

fn split(cx: &mut Interpreter, step: ops::Split) -> Outcome {
    let (dim, chunks) = (step.dimension(cx), step.dynamic_chunk_sizes(cx));
    let mut parts = Vec::new();
    if step.multiway(cx) {
        let mut rest = Some(cx.only_op(step.target(cx), "target")?);
        for size in chunks.map_or_else(
            || cx.sizes(&[step.static_chunk_sizes(cx)], &[]),
            |chunks| cx.indices(chunks),
        )? {
            let Some(target) = rest else { break };
            let target = ready_to_cut(cx, target, |other| other as i64 == dim);
            let first;
            (first, rest) = structured::split(&mut cx.rw, target, dim, size, cx.safety)?;
            parts.push(first);
        }
        parts.extend(rest);
    } else {
        let targets = cx.entities(step.target(cx)).len();
        let mut points = cx
            .sizes_per_target(&[step.static_chunk_sizes(cx)], chunks.as_slice(), targets)?
            .into_iter()
            .flatten();
        let (mut seconds, mut whole) = (Vec::new(), None);
        cx.each(step.0, |cx, target| {
            let point = points.next().expect("a point for each target");
            let target = ready_to_cut(cx, target, |other| other as i64 == dim);
            let (first, second) = structured::split(&mut cx.rw, target, dim, point, cx.safety)?;
            parts.push(first);
            seconds.extend(second);
            whole = whole.or(second.is_none().then_some(first));
            Ok(Vec::new())
        })?;
        match whole {
            Some(op) if seconds.is_empty() => {
                cx.no_effect(op, &format!("loop d{dim} ends at or before the split point"))
            }
            Some(op) => {
                return Err(Failure::silenceable(
                    "splitting does not produce the second part for a subset of targets",
                )
                .note(cx.loc(op), "first target with no second part")
                .help("split the longer ops in a step of their own"));
            }
            None => parts.extend(seconds),
        }
    }
    cx.bind(step.split_list(cx), parts);
    Ok(())
}

fn wanted(cx: &Interpreter, step: Op) -> Known {
    if transform::is_param(cx.ty(cx.result(step, 0))) { Known::Now } else { Known::AtRunTime }
}

/// Appends a size to each result of `step`: a number to a parameter, or else the op that computes it.
fn bind_sizes(
    cx: &mut Interpreter,
    step: Op,
    sizes: &[Mixed],
    compute: fn(&mut Rewriter, Mixed) -> Op,
) {
    for (result, &size) in cx.results(step).to_vec().into_iter().zip(sizes) {
        if transform::is_param(cx.ty(result)) {
            cx.bind_ints(result, size.as_const());
        } else {
            let op = compute(&mut cx.rw, size);
            cx.bind(result, [op]);
        }
    }
}

fn multitile_sizes(cx: &mut Interpreter, step: ops::MultitileSizes) -> Outcome {
    let (dim, size, divisor, known) =
        (step.dimension(cx), step.target_size(cx), step.divisor(cx), wanted(cx, step.0));
    cx.each(step.0, |cx, target| {
        let sizes =
            structured::multitile_sizes(&mut cx.rw, target, dim, size, divisor, known, cx.safety)?;
        // As in MLIR, tiling does not take these for constants, so the tiles stay dynamic.
        bind_sizes(cx, step.0, &sizes, emit::apply_op);
        Ok(Vec::new())
    })
}

fn continuous_tile_sizes(cx: &mut Interpreter, step: ops::ContinuousTileSizes) -> Outcome {
    let target = cx.only_op(step.target(cx), "target")?;
    let (dim, size, known) = (step.dimension(cx), step.target_size(cx), wanted(cx, step.0));
    for sizes in structured::continuous_tile_sizes(&mut cx.rw, target, dim, size, known)? {
        bind_sizes(cx, step.0, &sizes, emit::as_op);
    }
    Ok(())
}

fn tile_reduction(cx: &mut Interpreter, step: Op, dims: &[i64], tiling: &Tiling) -> Outcome {
    cx.each(step, |cx, target| {
        let outputs = Structured::of(cx, target).map_or(1, |op| op.inits(cx).len());
        if cx.results(step).len() != 2 * outputs + 2 {
            let message = format!(
                "an op with {outputs} outputs needs {} results of this step",
                2 * outputs + 2
            );
            let fix = "take a handle for each fill, the tiled op, each combining op and the loop";
            return Err(Diagnostic::error(cx.loc(target), message).help(fix).into());
        }
        if regular::reduces_pair(cx, target) {
            return tile_pair(cx, target, dims, tiling);
        }
        let target = ready_to_cut(cx, target, |_| true);
        let partial = structured::tile_reduction(&mut cx.rw, target, dims, tiling, cx.safety)?;
        let ops = partial
            .fills
            .into_iter()
            .chain([partial.op])
            .chain(partial.combiners)
            .chain(partial.looped);
        Ok(ops.map(|op| vec![op]).collect())
    })
}

/// Partial pairs cannot be merged exactly where a term is NaN, so plain reductions take the pair's
/// place. The handles for its first output get the fills and combiners of them all.
fn tile_pair(
    cx: &mut Interpreter,
    target: Op,
    dims: &[i64],
    tiling: &Tiling,
) -> Outcome<Vec<Vec<Op>>> {
    structured::check_reduction_tiling(cx, target, dims, tiling, cx.safety)?;
    let [mut fills, mut tiles, mut combiners, mut loops] = [const { Vec::new() }; 4];
    for reduction in regular::take_pair_apart(&mut cx.rw, target) {
        let reduction = ready_to_cut(cx, reduction, |_| true);
        let partial = structured::tile_reduction(&mut cx.rw, reduction, dims, tiling, cx.safety)?;
        fills.extend(partial.fills);
        tiles.push(partial.op);
        combiners.extend(partial.combiners);
        loops.extend(partial.looped);
    }
    Ok(vec![fills, Vec::new(), tiles, combiners, Vec::new(), loops])
}

fn split_reduction(cx: &mut Interpreter, step: ops::SplitReduction) -> Outcome {
    let split = structured::SplitReduction {
        factor: step.split_factor(cx),
        position: step.insert_split_dimension(cx),
        inner_parallel: step.inner_parallel(cx),
        by_scaling: step.use_scaling_algorithm(cx),
        allocates: step.use_alloc(cx),
    };
    cx.each(step.0, |cx, target| {
        let target = ready_to_cut(cx, target, |_| true);
        let partial = structured::split_reduction(&mut cx.rw, target, split)?;
        Ok(vec![partial.blanks, partial.fills, vec![partial.op], partial.combiners])
    })
}
