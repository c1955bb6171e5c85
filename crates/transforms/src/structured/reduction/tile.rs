//! Tiles reduction loops into partial results, which have one more dimension for each such loop.
//!
//! Under `scf.for` that dimension runs over the positions within a tile, so the tile's loop becomes
//! parallel. Under `scf.forall` it runs over the tiles, so the threads write apart.

use super::{Partial, Reducer, first_results};
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, check_loop, refuse};
use crate::structured::rebuild::{as_generic, expect_on_tensors, loop_extents};
use crate::structured::tile::{Iteration, Loops, Plan, Tiling};
use crate::structured::tileable::{Tileable, tile_onto};
use tilewright_ir::dialects::linalg::{self, IteratorType};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, Ir, Mixed, Op, Rewriter, Value};

const VERB: &str = "tile the reduction of";

/// `dims` are the loops that get partial results, in the order of their new dimensions. Empty
/// means all reduction loops.
pub fn tile_reduction(
    rw: &mut Rewriter,
    op: Op,
    dims: &[i64],
    tiling: &Tiling,
    safety: Safety,
) -> Refusable<Partial> {
    let (target, plan, partial) = plan_partial_results(rw, op, dims, tiling, safety)?;
    let reducers = Reducer::all(rw, VERB, target)?;
    let outputs = target.maps(rw).split_off(target.inputs(rw).len());
    let extents = loop_extents(rw.before(op), target);
    let added: Vec<_> = partial
        .iter()
        .map(|&at| match (tiling.loops, plan.tiled[at]) {
            (Loops::Forall, (dim, size)) => emit::ceil_div(rw, extents[dim], size),
            (_, (_, size)) => size,
        })
        .collect();
    let (mut blanks, mut fills) = (Vec::new(), Vec::new());
    for (reducer, &map) in reducers.iter().zip(&outputs) {
        let sizes = [emit::apply_map(rw, map, &extents), added.clone()].concat();
        let blank = emit::empty(rw, &sizes, rw.ty(rw.result(reducer.combiner, 0)));
        blanks.extend(rw.defining_op(blank));
        fills.push(reducer.fill(rw, blank));
    }
    let mut tiled = op;
    let nest = plan.build_nest(rw, &extents, &first_results(rw, &fills), |rw, iteration| {
        let (piece, windows) = build_tile(rw, target, &plan, &partial, tiling.loops, &iteration);
        tiled = piece;
        rw.results(piece).iter().copied().zip(windows).collect()
    });
    let mut combiners = Vec::new();
    for ((reducer, &result), init) in
        reducers.iter().zip(&nest.results).zip(target.inits(rw).to_vec())
    {
        let ty = rw.ty(init);
        let reduced: Vec<_> =
            (ty.rank()..ty.rank() + partial.len()).map(|dim| dim as i64).collect();
        let result = emit::cast(
            rw,
            result,
            ty.with_shape(&[ty.shape(), &rw.ty(result).shape()[ty.rank()..]].concat()),
        );
        let reduce = linalg::Reduce::build(rw, &[ty], &[result], &[init], &reduced).0;
        emit::scalar_body(rw, reduce, |rw, elements| reducer.combine(rw, elements));
        combiners.push(reduce);
    }
    rw.replace_op(op, &first_results(rw, &combiners));
    Ok(Partial { blanks, fills, op: tiled, combiners, looped: nest.loops.first().copied() })
}

/// Whether [`tile_reduction`] would take these loops and sizes, whatever the op's body is.
pub fn check_reduction_tiling(
    ir: &Ir,
    op: Op,
    dims: &[i64],
    tiling: &Tiling,
    safety: Safety,
) -> Refusable {
    plan_partial_results(ir, op, dims, tiling, safety).map(drop)
}

/// The last list has the positions, among the tiled loops, of those that get partial results.
fn plan_partial_results(
    ir: &Ir,
    op: Op,
    dims: &[i64],
    tiling: &Tiling,
    safety: Safety,
) -> Refusable<(Structured, Plan, Vec<usize>)> {
    let target = expect_on_tensors(ir, VERB, op)?;
    let plan = Plan::new(ir, &target, tiling, safety)?;
    let outputs = target.maps(ir).split_off(target.inputs(ir).len());
    let mut partial = Vec::new();
    for &dim in dims {
        let dim = check_loop(ir, VERB, op, dim, target.loop_count(ir))?;
        partial.extend(
            plan.tiled.iter().position(|entry| entry.0 == dim).filter(|at| !partial.contains(at)),
        );
    }
    if dims.is_empty() {
        partial.extend(0..plan.tiled.len());
    }
    for (at, &(dim, _)) in plan.tiled.iter().enumerate() {
        let reason = if outputs.iter().any(|map| map.uses_dim(dim)) {
            format!(
                "loop d{dim} indexes an output, and tiling parallel dimensions is not supported here"
            )
        } else if tiling.loops != Loops::For && !partial.contains(&at) {
            format!("the threads of loop d{dim} would update the same partial result")
        } else {
            continue;
        };
        return refuse(
            ir,
            VERB,
            op,
            reason,
            format!("give loop d{dim} the size 0, and tile it in a step of its own"),
        );
    }
    if partial.is_empty() {
        return refuse(
            ir,
            VERB,
            op,
            "no reduction loop has a size",
            "give a reduction loop a size other than 0",
        );
    }
    Ok((target, plan, partial))
}

/// One tile, and the window of each partial result that it updates.
fn build_tile(
    rw: &mut Rewriter,
    target: Structured,
    plan: &Plan,
    partial: &[usize],
    loops: Loops,
    iteration: &Iteration,
) -> (Op, Vec<Window>) {
    let (tile, inputs) = (&iteration.tile, target.inputs(rw).len());
    let (mut windows, mut inits): (_, Vec<Value>) = (Vec::new(), Vec::new());
    for (result, &destination) in iteration.destinations.iter().enumerate() {
        let Window { mut offsets, mut sizes, .. } = target.result_window(rw, result, tile);
        let mut dropped = vec![false; sizes.len()];
        for &at in partial {
            let ((dim, size), variable) = (plan.tiled[at], iteration.variables[at]);
            offsets.push(match loops {
                Loops::For => 0.into(),
                Loops::Forall => emit::floor_div(rw, variable, size),
                _ => variable.into(),
            });
            sizes.push(if loops == Loops::For { tile.sizes[dim] } else { Mixed::Const(1) });
            dropped.push(loops != Loops::For);
        }
        windows.push(Window::new(offsets, sizes));
        inits.push(emit::slice_dropping(rw, destination, &windows[result], &dropped));
    }
    let tiled = tile_onto(rw, target, tile, |_, result| inits[result]);
    if loops != Loops::For {
        return (tiled.0, windows);
    }
    // A named op's maps follow from its operands, and those no longer fit it.
    let mut maps = if rw.is::<linalg::Generic>(tiled.0) { tiled.maps(rw) } else { target.maps(rw) };
    let mut iterators = target.iterators(rw);
    let dims = partial.iter().map(|&at| plan.tiled[at].0);
    dims.clone().for_each(|dim| iterators[dim] = IteratorType::Parallel);
    for map in &mut maps[inputs..] {
        *map = map
            .with_results(map.results().iter().copied().chain(dims.clone().map(AffineExpr::dim)));
    }
    let operands = rw.operands(tiled.0).to_vec();
    let generic = as_generic(rw, tiled, &operands, &maps, &iterators);
    rw.erase(tiled.0);
    (generic.0, windows)
}
