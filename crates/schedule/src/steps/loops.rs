//! Steps on loops, branches and index arithmetic.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_ir::dialects::scf;
use tilewright_ir::dialects::transform::{loops as ops, structured};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Op, Rewriter};
use tilewright_transforms::loops::{self, Promise};
use tilewright_transforms::refusal::{Refusable, refuse};

steps! {
    ops::Unroll => |cx, step| {
        let factor = step.factor(cx);
        // A factor of one is the usual way to ask for no unrolling.
        let rewrite = |rw: &mut Rewriter, op| Ok(loops::unroll(rw, op, factor)? || factor == 1);
        change_each(cx, step.0, rewrite, &format!("the loop has fewer than {factor} iterations"))
    },
    ops::UnrollFull => |cx, step| change_each(cx, step.0, loops::unroll_fully, "the loop never runs"),
    ops::UnrollAndJam => |cx, step| {
        let (factor, safety) = (step.factor(cx), cx.safety);
        change_each(cx, step.0, |rw, op| loops::unroll_and_jam(rw, op, factor, safety), "the factor or the number of iterations is below 2")
    },
    ops::PromoteIfOneIteration => |cx, step| change_each(cx, step.0, loops::inline_if_single, "the loop is not known to run just once"),
    ops::HoistLoopInvariantSubsets => |cx, step| {
        let rewrite = |rw: &mut Rewriter, op| match Loop::of(rw, op) {
            Some(_) => Ok(loops::hoist_subsets(rw, op).is_some()),
            None => refuse(rw, "hoist from", op, "it is not a loop", "match `interface{LoopLikeInterface}`"),
        };
        change_each(cx, step.0, rewrite, "no window of a carried tensor is read and written at indices from outside the loop; `apply_licm` moves indices out")
    },
    structured::HoistRedundantVectorTransfers => |cx, step| {
        let only_if_runs = step.verify_non_zero_trip(cx);
        let rewrite = |rw: &mut Rewriter, op| Ok(loops::hoist_transfers(rw, op, only_if_runs));
        change_each(cx, step.0, rewrite, "no transfer on a memref has a window to itself that stays in place; transfers on subviews need `fold_memref_alias_ops` first")
    },
    structured::HoistRedundantVectorBroadcasts => |cx, step| {
        let safety = cx.safety;
        change_each(cx, step.0, |rw, op| Ok(loops::hoist_broadcasts(rw, op, safety)), "no loop undoes a broadcast that it carries")
    },
    ops::Peel => peel,
    ops::Pipeline => |cx, step| {
        let (interval, latency, safety) = (step.iteration_interval(cx), step.read_latency(cx), cx.safety);
        cx.map(step.0, |rw, op| loops::pipeline(rw, op, interval, latency, safety))
    },
    ops::Coalesce => |cx, step| cx.map(step.0, |rw, op| loops::coalesce(rw, op).map(|()| op)),
    ops::ForallToFor => forall_to_for,
    ops::ForallToParallel => |cx, step| {
        only_loop(cx, step.0, |_, _| 1)?;
        cx.map(step.0, loops::forall_to_parallel)
    },
    ops::ParallelForToNestedFors => |cx, step| {
        only_loop(cx, step.0, |_, _| 1)?;
        cx.each(step.0, |cx, op| Ok(loops::make_sequential(&mut cx.rw, op)?.into_iter().map(|op| vec![op]).collect()))
    },
    ops::FuseSibling => fuse_sibling,
    ops::Outline => |cx, step| cx.each(step.0, |cx, op| {
        let name = step.func_name(cx);
        let (function, call) = loops::outline(&mut cx.rw, op, name)?;
        Ok(vec![vec![function], vec![call]])
    }),
    ops::TakeAssumedBranch => |cx, step| cx.each(step.0, |cx, op| {
        let takes_else = step.take_else_branch(cx);
        loops::take_branch(&mut cx.rw, op, takes_else, cx.safety)?;
        Ok(Vec::new())
    }),
    ops::SimplifyMinMaxAffineOps => simplify_min_max,
    ops::SimplifyBoundedAffineOps => simplify_bounded,
}

/// For a rewrite that says whether it changed anything. A result of the step lists the targets.
fn change_each(
    cx: &mut Interpreter,
    step: Op,
    rewrite: impl Fn(&mut Rewriter, Op) -> Refusable<bool>,
    why_not: &str,
) -> Outcome {
    let mut changed = false;
    cx.each(step, |cx, target| {
        changed |= rewrite(&mut cx.rw, target)?;
        Ok(vec![vec![target]])
    })?;
    if let Some(&target) = cx.payload(cx.operand(step, 0)).first().filter(|_| !changed) {
        cx.no_effect(target, why_not);
    }
    Ok(())
}

fn peel(cx: &mut Interpreter, step: ops::Peel) -> Outcome {
    cx.each(step.0, |cx, target| {
        let (main, rest) = match step.peel_front(cx) {
            true => loops::peel_first(&mut cx.rw, target, cx.safety)?,
            false => loops::peel_last(&mut cx.rw, target)?,
        };
        Ok(vec![vec![main], vec![rest]])
    })
}

/// Checks that `step` has one target, and a result for each of the loops that it becomes.
fn only_loop(cx: &Interpreter, step: Op, new_loops: fn(&Interpreter, Op) -> usize) -> Outcome {
    let (wanted, given) =
        (new_loops(cx, cx.only_op(cx.operand(step, 0), "target")?), cx.results(step).len());
    if wanted != given {
        return Err(Failure::silenceable(format!(
            "the step has {given} results, but makes {wanted} loops"
        ))
        .help("take one handle for each"));
    }
    Ok(())
}

fn forall_to_for(cx: &mut Interpreter, step: ops::ForallToFor) -> Outcome {
    only_loop(cx, step.0, |cx, op| {
        if cx.is::<scf::Forall>(op) { Loop(op).induction_variables(cx).len() } else { 1 }
    })?;
    cx.each(step.0, |cx, op| {
        Ok(loops::make_sequential(&mut cx.rw, op)?.into_iter().map(|op| vec![op]).collect())
    })
}

fn fuse_sibling(cx: &mut Interpreter, step: ops::FuseSibling) -> Outcome {
    let only = |handle, role| cx.only_op(handle, role).map_err(Failure::made_definite);
    let (moved, anchor) = (only(step.target(cx), "target")?, only(step.source(cx), "source")?);
    let fused = loops::fuse_siblings(&mut cx.rw, moved, anchor, cx.safety)?;
    cx.bind(step.fused_loop(cx), [fused]);
    Ok(())
}

fn extremes(cx: &Interpreter, step: Op) -> Outcome<Vec<Op>> {
    let targets = cx.payload(cx.operand(step, 0));
    targets
        .iter()
        .try_for_each(|&op| loops::expect_extreme(cx, op))
        .map_err(|refusal| Failure::from(refusal).made_definite())?;
    Ok(targets)
}

fn simplify_min_max(cx: &mut Interpreter, step: ops::SimplifyMinMaxAffineOps) -> Outcome {
    let targets = extremes(cx, step.0)?;
    if targets.into_iter().filter(|&op| loops::simplify_extreme(&mut cx.rw, op)).count() == 0 {
        let message = "the transform failed to simplify any of the target operations";
        return Err(Failure::silenceable(message)
            .help("peel or pad the loop, so that one term always wins"));
    }
    Ok(())
}

fn simplify_bounded(cx: &mut Interpreter, step: ops::SimplifyBoundedAffineOps) -> Outcome {
    let (targets, mut promises) = (extremes(cx, step.0)?, Vec::new());
    let ranges = step.lower_bounds(cx).iter().zip(step.upper_bounds(cx));
    for (&handle, (&lower, &upper)) in step.bounded_values(cx).iter().zip(ranges) {
        if let Some(&op) = cx.payload(handle).iter().find(|op| targets.contains(op)) {
            return Err(Failure::definite("target op result must not be constrained")
                .note(cx.loc(op), "target/constrained op"));
        }
        let values = cx.indices(handle).map_err(Failure::made_definite)?.into_iter();
        promises.extend(
            values.filter_map(|index| Some(Promise { value: index.as_value()?, lower, upper })),
        );
    }
    if !loops::simplify_with_promises(&mut cx.rw, &targets, &promises, cx.safety)
        && !targets.is_empty()
    {
        cx.no_effect(targets[0], "within those bounds each term may still win");
    }
    Ok(())
}
