//! Rewrites that interleave iterations: unroll-and-jam, and the fusion of two sibling loops.

use super::carried::{add_carried, yield_also};
use super::counted::Counted;
use super::dependence::shared_buffer;
use super::unroll::{is_worth_unrolling, widen_step};
use crate::emit;
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_analysis::memory::{Effects, Touch};
use tilewright_ir::dialects::{affine, scf};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Mapping, NewOp, Op, Rewriter, Value};

pub(super) fn known_touches(ir: &Ir, verb: &str, looped: Op, within: Op) -> Refusable<Vec<Touch>> {
    let effects = Effects::within(ir, within);
    let Some(op) = effects.unknown.or(effects.printer) else { return Ok(effects.touches) };
    refuse(
        ir,
        verb,
        looped,
        format!("that would move a `{}`, whose effects are unknown", ir.name(op)),
        "use `loop.unroll`, which keeps the order",
    )
}

fn is_sequential(ir: &Ir, op: Op) -> bool {
    ir.is::<scf::For>(op) || ir.is::<affine::For>(op)
}

/// Unrolls a loop and merges the copies of the loops within it. Returns whether anything changed.
pub fn unroll_and_jam(rw: &mut Rewriter, op: Op, factor: i64, safety: Safety) -> Refusable<bool> {
    const VERB: &str = "unroll and jam";
    let looped = Counted::expect(rw, VERB, op)?;
    let factor = factor.min(looped.trip_count(rw).unwrap_or(factor));
    if factor <= 1 || !is_worth_unrolling(rw, looped, factor)? {
        return Ok(false);
    }
    if !rw.results(op).is_empty() {
        return refuse(
            rw,
            VERB,
            op,
            "each iteration needs what the one before yields",
            "bufferize first, or use `loop.unroll`",
        );
    }
    let varies = |&inner: &Op| {
        let bounds = &rw.operands(inner)[..rw.operands(inner).len() - rw.results(inner).len()];
        bounds.iter().any(|&bound| {
            rw.is_defined_inside(bound, op) && emit::fold(rw, bound).as_const().is_none()
        })
    };
    if rw
        .preorder(op)
        .into_iter()
        .skip(1)
        .filter(|&inner| is_sequential(rw, inner))
        .any(|inner| varies(&inner))
    {
        return refuse(
            rw,
            VERB,
            op,
            "the bounds of a loop within it change between its iterations",
            "peel it, or apply `apply_licm` first",
        );
    }
    safety.require(|| {
        let step = Loop(op).ranges(rw).and_then(|ranges| ranges[0][2].as_const()).unwrap_or(1);
        let Some(buffer) = shared_buffer(rw, op, step, &known_touches(rw, VERB, op, op)?) else {
            return Ok(());
        };
        refuse(
            rw,
            VERB,
            op,
            "its iterations may touch the same elements of a buffer that they write",
            "use `loop.unroll`, which keeps the order",
        )
        .map_err(|refusal| refusal.note(rw.value_loc(buffer), "the buffer"))
    })?;

    let step = widen_step(rw, looped, factor);
    let (originals, variable) = (rw.ops(rw.body(op)).collect::<Vec<_>>(), looped.variable(rw));
    rw.at_start(rw.body(op));
    let mut copies: Vec<_> =
        (1..factor).map(|copy| Mapping::of(&[variable], &[looped.ahead(rw, step, copy)])).collect();
    jam(rw, &originals, &mut copies);
    looped.inline_if_single(rw);
    Ok(true)
}

/// Repeats each run of `ops` that holds no loop for each of `copies`, and does the same within the loops.
fn jam(rw: &mut Rewriter, ops: &[Op], copies: &mut [Mapping]) {
    let runs: Vec<_> = ops.split_inclusive(|&op| is_sequential(rw, op)).collect();
    for run in runs {
        let Some((&last, run)) = run.split_last() else { continue };
        for mapping in copies.iter_mut() {
            for &op in run {
                rw.before(last).clone_op(op, mapping);
            }
        }
        if !is_sequential(rw, last) {
            continue;
        }
        let (body, mut inner) = (rw.body(last), last);
        let (inits, carried, yielded) = (
            Loop(last).inits(rw).to_vec(),
            Loop(last).carried(rw).to_vec(),
            rw.yielded(body).to_vec(),
        );
        for mapping in copies.iter_mut() {
            for (&init, &argument) in inits.iter().zip(&carried) {
                let copy;
                (inner, copy) = add_carried(rw, inner, mapping.get(init));
                mapping.insert(argument, copy);
            }
        }
        jam(rw, &rw.ops(body).collect::<Vec<_>>(), copies);
        for (copy, mapping) in copies.iter_mut().enumerate() {
            for (at, &next) in yielded.iter().enumerate() {
                yield_also(rw, inner, mapping.get(next));
                mapping
                    .insert(rw.result(inner, at), rw.result(inner, (copy + 1) * inits.len() + at));
            }
        }
    }
}

/// Checks that `moved` can run where `anchor` does, in step with it.
fn check_siblings(ir: &Ir, moved: Op, anchor: Op, safety: Safety) -> Refusable {
    let refusal = |reason: &str, fix: &str| {
        refuse(ir, "fuse", moved, reason, fix).map_err(|d| d.note(ir.loc(anchor), "the other loop"))
    };
    let is_loop = ir.is::<scf::For>(moved) || ir.is::<scf::Forall>(moved);
    if moved == anchor
        || ir.parent_block(moved) != ir.parent_block(anchor)
        || ir.kind(moved) != ir.kind(anchor)
        || !is_loop
    {
        return refusal(
            "the two are not different loops of one kind in one block",
            "give two `scf.for` or two `scf.forall` ops",
        );
    }
    let bounds = |op: Op| Loop(op).ranges(ir).unwrap_or_default().concat();
    let counts_alike = ir.types(Loop(moved).induction_variables(ir))
        == ir.types(Loop(anchor).induction_variables(ir));
    if !emit::all_same(ir, &bounds(moved), &bounds(anchor))
        || ir.attr(moved, "mapping") != ir.attr(anchor, "mapping")
        || !counts_alike
    {
        return refusal("their bounds or mappings differ", "tile both ops by the same sizes");
    }
    let (first, second) =
        if ir.is_before(moved, anchor) { (moved, anchor) } else { (anchor, moved) };
    let block = ir.parent_block(anchor).expect("the block of both");
    let mut users = ir
        .results(moved)
        .iter()
        .flat_map(|&result| ir.users(result))
        .filter_map(|user| ir.ancestor_in(user, block));
    let mut needs = ir.operands(moved).iter().copied().chain(ir.captured_values(moved));
    if users.any(|user| !ir.is_before(anchor, user))
        || needs.any(|value| !ir.is_visible_at(value, anchor))
    {
        return refusal(
            "one loop, or an op between them, needs a result that would come too late",
            "swap the two loops, or fuse producer and consumer with `fuse_into_containing_op`",
        );
    }
    safety.require(|| {
        let own = known_touches(ir, "fuse", moved, moved)?;
        let passed = std::iter::successors(Some(first), |&op| ir.next_op(op).filter(|_| op != second));
        for other in passed.filter(|&op| op != moved && !own.is_empty()) {
            let theirs = known_touches(ir, "fuse", moved, other)?;
            if own.iter().any(|a| theirs.iter().any(|b| a.clashes(ir, b))) {
                return refusal(&format!("it shares a buffer with a `{}` that it would pass, and one of them writes it", ir.name(other)), "leave the loops apart");
            }
        }
        Ok(())
    })
}

/// Merges `moved` into `anchor`, with its carried values, body and results first.
pub fn fuse_siblings(rw: &mut Rewriter, moved: Op, anchor: Op, safety: Safety) -> Refusable<Op> {
    check_siblings(rw, moved, anchor, safety)?;
    let (mut new, count) = (NewOp::like(rw, anchor), rw.results(moved).len());
    new.operands
        .insert_from_slice(new.operands.len() - new.result_types.len(), Loop(moved).inits(rw));
    new.result_types.insert_from_slice(0, &rw.types(rw.results(moved)));
    if let Some(inits) = new.segments.last_mut() {
        *inits += count as u32;
    }
    let (body, from) = (rw.body(anchor), rw.body(moved));
    let mut arguments: Vec<Value> = Loop(anchor).induction_variables(rw).to_vec();
    for ty in rw.types(rw.results(moved)) {
        arguments.push(rw.insert_argument(body, arguments.len(), ty));
    }
    let fused = rw.before(anchor).create(new);
    rw.move_region(rw.regions(anchor)[0], rw.regions(fused)[0]);
    let [end, moved_end] = [body, from].map(|block| rw.last_op(block).expect("a terminator"));
    if rw.is::<scf::InParallel>(end) {
        rw.at_start(rw.body(end));
        rw.children(moved_end)
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|insertion| rw.move_here(insertion));
    }
    let yielded = rw.at_start(body).inline_block(from, &arguments);
    rw.set_operands(end, &[&yielded, rw.operands(end)].concat());
    let results = rw.results(fused).to_vec();
    rw.replace_op(moved, &results[..count]);
    rw.replace_op(anchor, &results[count..]);
    Ok(fused)
}
