//! Changes the kind or the number of loops, but not the iterations or their order.

use super::counted::Counted;
use crate::emit::{self, Range, Window};
use crate::refusal::{Refusable, refuse};
use tilewright_analysis::bounds;
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::{Loop, Slice, trip_count};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};

fn ranges(ir: &Ir, op: Op) -> Vec<Range> {
    let all = Loop(op).ranges(ir).unwrap_or_default().into_iter();
    all.map(|[lower, upper, step]| Range { lower, upper, step }).collect()
}

/// Moves the body of a parallel loop to the insertion point, and returns the updated outputs.
fn inline_iteration(
    rw: &mut Rewriter,
    op: Op,
    variables: &[Value],
    outputs: &[Value],
) -> Vec<Value> {
    let (body, shared, mut updated) =
        (rw.body(op), Loop(op).carried(rw).to_vec(), outputs.to_vec());
    let terminator = rw.last_op(body).expect("a terminator");
    let insertions: Vec<_> =
        rw.children(terminator).filter_map(|insertion| Slice::of(rw, insertion)).collect();
    rw.scoped(|rw| {
        for slice in insertions {
            let Some(at) = shared.iter().position(|&output| output == slice.whole) else {
                continue;
            };
            let window =
                Window { offsets: slice.offsets, sizes: slice.sizes, strides: slice.strides };
            updated[at] =
                emit::insert_slice(rw.before(terminator), slice.part, updated[at], &window);
        }
    });
    rw.inline_block(body, &[variables, outputs].concat());
    updated
}

/// Turns an `scf.forall`, or an `scf.parallel` without reductions, into a nest of `scf.for`.
pub fn make_sequential(rw: &mut Rewriter, op: Op) -> Refusable<Vec<Op>> {
    let is_plain_parallel = rw.is::<scf::Parallel>(op) && rw.results(op).is_empty();
    if !rw.is::<scf::Forall>(op) && !is_plain_parallel {
        let reason = "it is neither an `scf.forall` nor an `scf.parallel` without reductions";
        return refuse(rw, "make sequential", op, reason, "match one of those");
    }
    let (ranges, outputs) = (ranges(rw, op), Loop(op).inits(rw).to_vec());
    let nest = emit::for_nest(rw.before(op), &ranges, &outputs, |rw, variables, carried| {
        inline_iteration(rw, op, variables, carried)
    });
    rw.replace_op(op, &nest.results);
    Ok(nest.loops)
}

pub fn forall_to_parallel(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let ranges =
        rw.view::<scf::Forall>(op).filter(|_| rw.results(op).is_empty()).map(|_| ranges(rw, op));
    let Some(ranges) = ranges.filter(|ranges| !ranges.is_empty()) else {
        return refuse(
            rw,
            "make an `scf.parallel` of",
            op,
            "it is no `scf.forall` without shared outputs",
            "bufferize first",
        );
    };
    let mut bounds = |pick: fn(&Range) -> Mixed| {
        emit::values(rw.before(op), &ranges.iter().map(pick).collect::<Vec<_>>())
    };
    let (lower, upper, step) = (bounds(|r| r.lower), bounds(|r| r.upper), bounds(|r| r.step));
    let parallel = scf::Parallel::build(rw, &[], &lower, &upper, &step, &[]);
    emit::block(rw, parallel.region(rw), &rw.types(&lower), |rw, variables| {
        inline_iteration(rw, op, variables, &[]);
        scf::Reduce::build(rw, &[]);
    });
    rw.set_attr(parallel.0, "mapping", rw.attr(op, "mapping"));
    rw.replace_op_with(op, parallel.0);
    Ok(parallel.0)
}

/// Replaces a loop of exactly one iteration with its body. Returns whether it was one.
pub fn inline_if_single(rw: &mut Rewriter, op: Op) -> Refusable<bool> {
    if Loop::of(rw, op).is_none() {
        return refuse(
            rw,
            "inline",
            op,
            "it is not a loop",
            "match `interface{LoopLikeInterface}`",
        );
    }
    if let Ok(looped) = Counted::expect(rw, "inline", op) {
        return Ok(looped.inline_if_single(rw));
    }
    let is_single = |all: &Vec<[Mixed; 3]>| all.iter().all(|&range| trip_count(range) == Some(1));
    let Some(ranges) = Loop(op).ranges(rw).filter(is_single).filter(|_| rw.is::<scf::Forall>(op))
    else {
        return Ok(false);
    };
    let variables: Vec<_> =
        ranges.iter().map(|range| emit::value(rw.before(op), range[0])).collect();
    let outputs = Loop(op).inits(rw).to_vec();
    let results = inline_iteration(rw.before(op), op, &variables, &outputs);
    rw.replace_op(op, &results);
    Ok(true)
}

/// The loop that is all of the body of `outer`, and carries the same values.
fn only_child(ir: &Ir, outer: Counted) -> Option<Counted> {
    let body = ir.body(outer.0);
    let inner = ir
        .first_op(body)
        .filter(|&op| ir.kind(op) == ir.kind(outer.0) && ir.next_op(op) == ir.last_op(body))?;
    let carried = Loop(outer.0).carried(ir);
    let is_chain = Loop(inner).inits(ir) == carried
        && ir.yielded(body) == ir.results(inner)
        && carried.iter().all(|&value| ir.only_use(value).is_some());
    Counted::expect(ir, "", inner)
        .ok()
        .filter(|inner| is_chain && ir.ty(inner.variable(ir)).is_index())
}

/// Merges each band of the perfect nest at `op` whose bounds do not depend on each other.
pub fn coalesce(rw: &mut Rewriter, op: Op) -> Refusable {
    let outer = Some(Counted::expect(rw, "coalesce", op)?)
        .filter(|outer| rw.ty(outer.variable(rw)).is_index());
    let nest: Vec<_> = std::iter::successors(outer, |&outer| only_child(rw, outer)).collect();
    let (mut end, mut merged) = (nest.len(), false);
    while end > 1 {
        let is_band = |&start: &usize| {
            nest[start + 1..end].iter().all(|inner| {
                let bounds =
                    &rw.operands(inner.0)[..rw.operands(inner.0).len() - rw.results(inner.0).len()];
                bounds.iter().all(|&bound| !rw.is_defined_inside(bound, nest[start].0))
            })
        };
        let start = (0..end - 1).find(is_band);
        if let Some(start) = start {
            merge_band(rw, &nest[start..end]);
            merged = true;
        }
        end = start.unwrap_or(end - 1);
    }
    if !merged {
        let reason =
            "no two loops of it are perfectly nested with bounds that are known outside both";
        return refuse(rw, "coalesce", op, reason, "apply `apply_licm` to its loops first");
    }
    Ok(())
}

fn merge_band(rw: &mut Rewriter, band: &[Counted]) {
    let (outer, mut levels, mut total) = (band[0], Vec::new(), Mixed::Const(1));
    for looped in band {
        let range = looped.range_before(rw, outer.0);
        let [lower, upper, step] = emit::variables();
        let mut count = emit::apply(
            rw.before(outer.0),
            (upper - lower).ceil_div(step),
            &[range.lower, range.upper, range.step],
        );
        if !bounds::proves_le(rw, range.lower, range.upper) {
            count = emit::max_of(rw, count, 0);
        }
        total = emit::mul(rw, total, count);
        levels.push((range, count));
    }
    outer.set_range(rw, Range::up_to(total));
    let (body, counter) = (rw.body(outer.0), outer.variable(rw));
    let (old_uses, mut rest) = (rw.uses(counter).collect::<Vec<_>>(), Mixed::Value(counter));
    let mut variables = Vec::new();
    rw.at_start(body);
    for (level, &(range, count)) in levels.iter().enumerate().rev() {
        let number = if level == 0 || count == Mixed::Const(0) {
            rest
        } else {
            emit::modulo(rw, rest, count)
        };
        if level > 0 && count != Mixed::Const(0) {
            rest = emit::floor_div(rw, rest, count);
        }
        let [steps, lower, step] = emit::variables();
        let variable = emit::apply(rw, lower + steps * step, &[number, range.lower, range.step]);
        variables.push(emit::value(rw, variable));
    }
    old_uses
        .into_iter()
        .for_each(|found| rw.set_operand(found.op, found.operand, variables[band.len() - 1]));
    for (inner, &variable) in band[1..].iter().rev().zip(&variables) {
        let arguments = [&[variable], Loop(inner.0).inits(rw)].concat();
        let block = rw.body(inner.0);
        let results = rw.before(inner.0).inline_block(block, &arguments);
        rw.replace_op(inner.0, &results);
    }
}
