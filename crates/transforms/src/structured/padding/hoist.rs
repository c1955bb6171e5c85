//! Hoists a `tensor.pad` out of loops, which is how panels get packed.
//!
//!   for i { for j { use(pad(x[j])) } }   =>   for j { packed[j] = pad(x[j]) }
//!                                             for i { for j { use(packed[j]) } }
//!
//! The packed tensor has a leading dimension for each of those loops that the pad depends on. A
//! pad of an accumulator is hoisted otherwise, in `accumulator`.

use super::PadAmounts;
use super::accumulator::Accumulator;
use crate::emit::{self, Range, Terms, Window};
use crate::refusal::{Refusable, check_permutation, refuse};
use rustc_hash::FxHashSet;
use tilewright_analysis::bounds;
use tilewright_ir::dialects::{scf, tensor};
use tilewright_ir::interfaces::{self, Loop, inverse_permutation, permuted};
use tilewright_ir::{AffineExpr, DYNAMIC, Ir, Mapping, Mixed, Op, Rewriter, Value};

fn expect_pad(ir: &Ir, op: Op) -> Refusable<tensor::Pad> {
    ir.view(op).map_or_else(
        || {
            refuse(
                ir,
                "hoist",
                op,
                "it is no `tensor.pad`",
                "set the operand's entry of `nofold_flags` when padding, so that it gets a pad",
            )
        },
        Ok,
    )
}

/// The `scf.for` loops directly around `op`, innermost first.
pub(super) fn loops_around(ir: &Ir, op: Op) -> impl Iterator<Item = Op> + '_ {
    ir.ancestors(op).skip(1).take_while(|&op| ir.is::<scf::For>(op))
}

/// Hoists by at most `levels` loops, and stores each tile transposed by `order` unless that is
/// empty. Returns the pad in its new place.
pub fn hoist_pad(rw: &mut Rewriter, op: Op, levels: i64, order: &[i64]) -> Refusable<Op> {
    let pad = expect_pad(rw, op)?;
    let Some(outer) = loops_around(rw, op).take(levels.try_into().unwrap_or(0)).last() else {
        let reason =
            format!("it is to leave {levels} loops, but no `scf.for` is directly around it");
        return refuse(
            rw,
            "hoist",
            op,
            reason,
            "tile with `tile_using_for` before padding, and hoist by at least 1",
        );
    };
    if order.is_empty() && Accumulator::find(rw, pad).is_some() {
        for _ in 0..levels {
            let Some(accumulator) = Accumulator::find(rw, pad) else { break };
            accumulator.hoist(rw);
        }
        return Ok(op);
    }
    let plan = Plan::new(rw, pad, outer, order, Mapping::new())?;
    let packed = plan.build(rw);
    let (window, dropped) = plan.window(rw.before(op), &Mapping::new(), &packed.tile);
    let mut tile = emit::slice_dropping(rw, packed.tensor, &window, &dropped);
    if !order.is_empty() {
        tile = emit::transposed(rw, tile, &inverse_permutation(order));
    }
    let tile = emit::cast(rw, tile, rw.ty(pad.result(rw)));
    rw.replace_op(op, &[tile]);
    Ok(packed.pad)
}

/// Builds only the nest that packs `op` before `outer`. Returns its outermost op.
pub fn build_packing_nest(rw: &mut Rewriter, op: Op, outer: Op, order: &[i64]) -> Refusable<Op> {
    let pad = expect_pad(rw, op)?;
    if !loops_around(rw, op).any(|around| around == outer) {
        return refuse(
            rw,
            "hoist",
            op,
            "the loop is not one of the `scf.for` loops around it",
            "take the loop from `get_parent_op`",
        );
    }
    // Nothing uses the nest yet, so for an accumulator it may pack the first value.
    let first = Mapping::of(Loop(outer).carried(rw), Loop(outer).inits(rw));
    let packed = Plan::new(rw, pad, outer, order, first)?.build(rw);
    Ok(packed.outermost.unwrap_or(packed.pad))
}

struct Plan<'a> {
    pad: tensor::Pad,
    outer: Op,
    order: &'a [i64],
    /// Values from outside that stand in for some within `outer`.
    given: Mapping,
    /// What the pad depends on within `outer`, loops included, in program order.
    ops: Vec<Op>,
    /// Those of `ops` that are loops.
    packing: Vec<scf::For>,
    terms: Terms,
    /// The most iterations of each packing loop, then the sizes of the pad's result.
    sizes: Vec<AffineExpr>,
}

struct Packed {
    tensor: Value,
    /// The sizes of one stored tile.
    tile: Vec<Mixed>,
    pad: Op,
    outermost: Option<Op>,
}

impl<'a> Plan<'a> {
    fn new(
        ir: &Ir,
        pad: tensor::Pad,
        outer: Op,
        order: &'a [i64],
        given: Mapping,
    ) -> Refusable<Self> {
        let shape = ir.ty(pad.result(ir)).shape();
        if !order.is_empty() {
            check_permutation(ir, "hoist", pad.0, order, shape.len())?;
        }
        let ops = dependencies(ir, pad, outer, &given)?;
        let packing: Vec<scf::For> = ops.iter().filter_map(|&op| ir.view(op)).collect();
        let (mut terms, mut sizes) = (Terms::default(), Vec::new());
        for looped in &packing {
            let [lower, upper, step] = [0, 1, 2].map(|at| ir.operand(looped.0, at));
            let mut known = bounds::Bounds::new(ir);
            let span = known.of(upper).minus(&known.of(lower)).and_then(|span| known.upper(&span));
            let span = span.map_or_else(
                || terms.expr(ir, upper) - terms.expr(ir, lower),
                |most| most.max(0).into(),
            );
            sizes.push(span.ceil_div(terms.expr(ir, step)));
        }
        let amounts = PadAmounts::of(ir, pad);
        for (dim, &extent) in shape.iter().enumerate() {
            let inner = emit::find_dim(ir, pad.source(ir), dim).unwrap_or(pad.result(ir).into());
            let sum = [amounts.low[dim], inner, amounts.high[dim]].map(|part| terms.expr(ir, part));
            sizes.push(if extent == DYNAMIC {
                (sum[0] + sum[1] + sum[2]).simplify()
            } else {
                extent.into()
            });
        }
        if let Some(at) = sizes
            .iter()
            .position(|&size| terms.used(size).any(|value| ir.is_defined_inside(value, outer)))
        {
            let reason = match at.checked_sub(packing.len()) {
                Some(dim) => format!("the size of its dimension {dim} changes between iterations"),
                None => "a loop around it has no bound that is known outside".into(),
            };
            return refuse(
                ir,
                "hoist",
                pad.0,
                reason,
                "pad all tiled loops, or hoist by fewer loops",
            );
        }
        Ok(Self { pad, outer, order, given, ops, packing, terms, sizes })
    }

    /// The present iteration's tile in the packed tensor, and the dimensions that the tile lacks.
    fn window(&self, rw: &mut Rewriter, mapping: &Mapping, tile: &[Mixed]) -> (Window, Vec<bool>) {
        let mut window = Window::leading([&vec![1.into(); self.packing.len()], tile].concat());
        for (offset, looped) in window.offsets.iter_mut().zip(&self.packing) {
            let operands =
                [rw.arguments(rw.body(looped.0))[0], looped.lower_bound(rw), looped.step(rw)];
            let [variable, lower, step] = emit::variables();
            *offset = emit::apply(
                rw,
                (variable - lower).floor_div(step),
                &operands.map(|v| mapping.get(v).into()),
            );
        }
        let dropped = (0..window.sizes.len()).map(|dim| dim < self.packing.len()).collect();
        (window, dropped)
    }

    fn build(&self, rw: &mut Rewriter) -> Packed {
        rw.before(self.outer).loc = rw.loc(self.pad.0);
        let mut counts: Vec<_> =
            self.sizes.iter().map(|&size| self.terms.apply(rw, size)).collect();
        let tile = counts.split_off(self.packing.len());
        let tile =
            permuted(&emit::sizes_for(rw, &tile, rw.ty(self.pad.result(rw)).shape()), self.order);
        counts.iter_mut().for_each(|count| *count = emit::max_of(rw, *count, 0));
        let blank =
            emit::empty(rw, &[counts, tile.clone()].concat(), rw.ty(self.pad.result(rw)).element());
        let mut packed = Packed { tensor: blank, tile, pad: self.pad.0, outermost: None };
        packed.tensor = self.build_from(rw, &self.ops, &mut self.given.clone(), blank, &mut packed);
        packed
    }

    /// Copies `ops`, each loop around the rest, and then stores the pad in `into`.
    fn build_from(
        &self,
        rw: &mut Rewriter,
        ops: &[Op],
        mapping: &mut Mapping,
        into: Value,
        packed: &mut Packed,
    ) -> Value {
        for (at, &op) in ops.iter().enumerate() {
            if !rw.is::<scf::For>(op) {
                rw.clone_op(op, mapping);
                continue;
            }
            let [lower, upper, step] = [0, 1, 2].map(|at| mapping.get(rw.operand(op, at)));
            let copy = emit::for_loop(
                rw,
                Range::new(lower, upper, step),
                &[into],
                |rw, variable, carried| {
                    mapping.insert(rw.arguments(rw.body(op))[0], variable);
                    vec![self.build_from(rw, &ops[at + 1..], mapping, carried[0], packed)]
                },
            );
            packed.outermost = Some(copy.0);
            return rw.result(copy.0, 0);
        }
        packed.pad = rw.clone_op(self.pad.0, mapping);
        let mut tile = rw.result(packed.pad, 0);
        let (window, dropped) = self.window(rw, mapping, &packed.tile);
        if !self.order.is_empty() {
            let place = emit::slice_dropping(rw, into, &window, &dropped);
            let transpose = emit::transpose(rw, tile, place, self.order);
            tile = rw.result(transpose, 0);
        }
        if self.packing.is_empty() { tile } else { emit::insert_slice(rw, tile, into, &window) }
    }
}

/// The ops and loops within `outer` that `pad` depends on, if they only compute indices and slices.
fn dependencies(ir: &Ir, pad: tensor::Pad, outer: Op, given: &Mapping) -> Refusable<Vec<Op>> {
    let mut pending = [ir.operands(pad.0), &ir.captured_values(pad.0)].concat();
    let (mut seen, mut ops) = (FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        if !ir.is_defined_inside(value, outer) || given.contains(value) || !seen.insert(value) {
            continue;
        }
        let is_index_work = |&op: &Op| {
            (ir.ty(value).is_scalar() || ir.is::<tensor::ExtractSlice>(op))
                && interfaces::is_pure(ir, op)
                && ir.regions(op).is_empty()
        };
        let variable = Loop::of_induction_variable(ir, value).filter(|_| ir.ty(value).is_index());
        if let Some((looped, _)) = variable {
            pending.extend(&ir.operands(looped.0)[..3]);
            ops.push(looped.0);
        } else if let Some(op) = ir.defining_op(value).filter(is_index_work) {
            pending.extend(ir.operands(op));
            ops.push(op);
        } else {
            let what = ir.defining_op(value).map_or("a value that a loop updates".into(), |op| {
                format!("a `{}` inside the loops", ir.name(op))
            });
            return refuse(
                ir,
                "hoist",
                pad.0,
                format!("it depends on {what}"),
                "hoist by fewer loops, or only the pads of inputs",
            )
            .map_err(|refusal| refusal.note(ir.value_loc(value), "defined here"));
        }
    }
    let depth = |op: Op| ir.ancestors(op).count();
    ops.sort_by(|&a, &b| {
        depth(a).cmp(&depth(b)).then_with(|| ir.is_before(b, a).cmp(&ir.is_before(a, b)))
    });
    ops.dedup();
    Ok(ops)
}
