//! Fusion: computes a slice of a producer's result where the slice is taken, from slices of the
//! producer's operands.
//!
//!   y = exp(x); for i { use(y[i]) }   =>   for i { use(exp(x[i])) }
//!
//! That is always right for an input. A producer that initializes what a loop carries may move
//! only if the loop visits each element once, which `coverage` proves. Fusing into a loop that
//! exists already is in `fuse_into`.

use super::coverage::Coverage;
use super::tile::{Plan, Tiled, Tiling, tile};
use super::tileable::{Cut, Order, Piece, Tileable, expect_tileable, is_tileable, known_extents};
use crate::emit::{self, Window};
use crate::loops::loop_init;
use crate::refusal::{Refusable, Safety, refuse};
use crate::simplify;
use std::collections::VecDeque;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{self, Slice};
use tilewright_ir::{Diagnostic, Ir, Mixed, Op, Rewriter, Use, Value, ValueDef};

/// How many slices one step fuses. A producer is computed again for each path to it.
const MAX_FUSED: usize = 10_000;

/// A producer that can compute a given slice.
pub(super) struct SliceFusion {
    producer: Box<dyn Tileable>,
    result: usize,
    slice: Op,
    pub window: Window,
}

impl SliceFusion {
    /// `slice` is an extraction from `produced`, or from something that has its contents.
    pub fn plan(ir: &Ir, produced: Value, slice: Op, safety: Safety) -> Refusable<Self> {
        let ValueDef::Result(op, result) = ir.def(produced) else { unreachable!("an op's result") };
        let (producer, result) = (expect_tileable(ir, "fuse", op)?, result as usize);
        let window = Window::of(ir, &Slice::of(ir, slice).expect("a slice"));
        if !window.has_unit_strides() {
            return refuse(
                ir,
                "fuse",
                op,
                "its result is sliced with a stride",
                "take slices with unit strides",
            );
        }
        let extents = known_extents(ir, &*producer);
        let is_partial = |(dim, followed): (usize, Option<usize>)| {
            let is_extent = |extent: Option<Mixed>| {
                extent.is_some_and(|all| emit::same(ir, all, window.sizes[dim]))
            };
            let has_whole_size = is_extent(emit::find_dim(ir, produced, dim).ok())
                || is_extent(followed.and_then(|at| extents[at]))
                || is_dim_of(ir, window.sizes[dim], produced, dim);
            window.offsets[dim] != Mixed::Const(0) || !has_whole_size
        };
        let followed = producer.result_loops(ir, result).into_iter();
        let partial: Vec<_> = followed.enumerate().map(is_partial).collect();
        check_slices(ir, produced, &partial, safety)?;
        Ok(Self { producer, result, slice, window })
    }

    /// Replaces the slice. `destination` stands in for the one that the result updates.
    pub fn apply(&self, rw: &mut Rewriter, destination: Option<Value>) -> Piece {
        let mut tile = Window::leading(self.producer.extents(rw));
        for (dim, followed) in self.producer.result_loops(rw, self.result).into_iter().enumerate() {
            if let Some(at) = followed {
                (tile.offsets[at], tile.sizes[at]) =
                    (self.window.offsets[dim], self.window.sizes[dim]);
            }
        }
        let op = self.producer.op();
        let mut destinations = rw.operands(op)[interfaces::inits(rw, op)].to_vec();
        if let Some((own, destination)) = destinations.get_mut(self.result).zip(destination) {
            *own = destination;
        }
        rw.before(self.slice).loc = rw.loc(op);
        let piece = self.producer.build(rw, &tile, &destinations);
        let slice = Slice::of(rw, self.slice).expect("a slice");
        let (dropped, mut part) = (slice.dropped_dims(rw), piece.values[self.result]);
        if dropped.contains(&true) {
            part = emit::drop_dims(rw, part, &dropped);
        }
        let part = emit::cast(rw, part, rw.ty(slice.part));
        rw.replace_op(self.slice, &[part]);
        piece
    }
}

/// Checks that the op behind `produced` can compute slices that take a part of each dimension which
/// `partial` marks. Gives the loops of that op that are then cut.
pub fn check_slices(
    ir: &Ir,
    produced: Value,
    partial: &[bool],
    safety: Safety,
) -> Refusable<Vec<usize>> {
    let ValueDef::Result(op, result) = ir.def(produced) else { unreachable!("an op's result") };
    let producer = expect_tileable(ir, "fuse", op)?;
    check_movable(ir, op, safety)?;
    let mut cuts = Vec::new();
    for (dim, followed) in producer.result_loops(ir, result as usize).into_iter().enumerate() {
        match followed {
            _ if !partial[dim] => {}
            Some(dim) => cuts.push(Cut { dim, size: None }),
            None => {
                let reason = format!(
                    "it computes dimension {dim} of its result only whole, but the slice takes a part"
                );
                return refuse(
                    ir,
                    "fuse",
                    op,
                    reason,
                    "leave that dimension of the consumer untiled",
                );
            }
        }
    }
    producer.check(ir, &cuts, Order::Independent, safety)?;
    Ok(cuts.iter().map(|cut| cut.dim).collect())
}

/// Checks that `op` can be tiled with those producers inside for which `is_fused` holds. Gives the
/// loops that are cut.
pub fn check_consumer(
    ir: &Ir,
    op: Op,
    tiling: &Tiling,
    is_fused: &dyn Fn(Op) -> bool,
    safety: Safety,
) -> Refusable<Vec<usize>> {
    let target = expect_tileable(ir, "tile", op)?;
    let plan = Plan::new(ir, &*target, tiling, safety)?;
    target.check(ir, &plan.cuts, plan.order(), safety)?;
    safety.require(|| check_initializers(ir, &*target, &plan.cuts, is_fused))?;
    Ok(plan.cuts.iter().map(|cut| cut.dim).collect())
}

/// Whether `size` is a `tensor.dim` that asks for the same extent as `dim` of `shaped`.
fn is_dim_of(ir: &Ir, size: Mixed, shaped: Value, dim: usize) -> bool {
    let asked = size.as_value().and_then(|size| ir.defined_by::<tensor::Dim>(size));
    asked.is_some_and(|asked| {
        interfaces::constant_int(ir, asked.index(ir)) == Some(dim as i64)
            && dim < ir.ty(asked.source(ir)).rank()
            && emit::find_dim(ir, asked.source(ir), dim) == emit::find_dim(ir, shaped, dim)
    })
}

/// Checks that `op` may run later, and more than once.
pub(super) fn check_movable(ir: &Ir, op: Op, safety: Safety) -> Refusable {
    safety.require(|| match interfaces::is_pure(ir, op) {
        true => Ok(()),
        false => refuse(
            ir,
            "fuse",
            op,
            "it may read or write memory, and would run in each iteration",
            "leave it outside the loop",
        ),
    })
}

/// Makes the loop that starts from `produced` at `init` start from what `produced` updates.
pub(super) fn skip_producer(rw: &mut Rewriter, produced: Value, init: Use) {
    if let Some((op, tied)) = rw.defining_op(produced).zip(interfaces::tied_init(rw, produced)) {
        rw.set_operand(init.op, init.operand, rw.operand(op, tied));
    }
}

pub struct Fused {
    pub tiled: Tiled,
    /// Why some producers that could be tiled stayed outside.
    pub left_out: Vec<Diagnostic>,
}

/// Tiles `op` and fuses its producers, and theirs. With `cleanup`, slices are also moved up
/// through other slices, casts and reshapes to find them.
pub fn tile_and_fuse(
    rw: &mut Rewriter,
    op: Op,
    tiling: &Tiling,
    cleanup: bool,
    safety: Safety,
) -> Refusable<Fused> {
    check_consumer(rw, op, tiling, &|_| true, safety)?;
    let mut mark = rw.op_count();
    let mut fused = Fused { tiled: tile(rw, op, tiling, safety)?, left_out: Vec::new() };
    let Some(&outer) = fused.tiled.loops.first() else { return Ok(fused) };
    let (mut slices, mut initializers, mut count) = (VecDeque::new(), Vec::new(), 0);
    loop {
        slices.extend(rw.ops_since(mark).filter(|&new| rw.is::<tensor::ExtractSlice>(new)));
        mark = rw.op_count();
        let Some(slice) = slices.pop_front() else { break };
        if rw.is_erased(slice) || !rw.contains(outer, slice) {
            continue;
        }
        count += 1;
        if count > MAX_FUSED {
            let message = format!("fusion stopped after {MAX_FUSED} slices");
            fused.left_out.push(Diagnostic::error(rw.loc(op), message));
            break;
        }

        if cleanup
            && simplify::SLICE_CLEANUPS.iter().any(|tidy| tidy(rw.before(slice), slice).is_some())
        {
            slices.push_back(slice);

            continue;
        }
        let is_init = loop_init(rw, rw.operand(slice, 0)).is_some();
        match fuse_into_nest(rw, slice, outer, safety) {
            Ok(producer) => initializers.extend(producer.filter(|_| is_init)),
            Err(refusal) => fused.left_out.push(refusal),
        }
    }
    // As in MLIR, the other producers stay behind for a later clean-up.
    for &producer in &initializers {
        if !rw.is_erased(producer) && tilewright_ir::is_dead(rw, producer) {
            rw.erase(producer);
        }
    }
    Ok(fused)
}

/// Checks that no loop would run the op that initializes an accumulator again.
fn check_initializers(
    ir: &Ir,
    target: &dyn Tileable,
    cuts: &[Cut],
    is_fused: &dyn Fn(Op) -> bool,
) -> Refusable {
    let (op, accumulating) = (target.op(), target.accumulating_loops(ir));
    let mut producers =
        ir.operands(op)[interfaces::inits(ir, op)].iter().filter_map(|&init| ir.defining_op(init));
    let cut = cuts.iter().find(|cut| accumulating.contains(&cut.dim));
    let Some((Cut { dim, .. }, producer)) =
        cut.zip(producers.find(|&producer| is_tileable(ir, producer) && is_fused(producer)))
    else {
        return Ok(());
    };
    let reason = format!(
        "loop d{dim} accumulates into the result of `{}`, which would then reset it for each tile of that loop",
        ir.name(producer)
    );
    let fix =
        format!("give loop d{dim} the size 0 here, and tile it afterwards with `tile_using_for`");
    refuse(ir, "fuse into", op, reason, fix)
        .map_err(|refusal| refusal.note(ir.loc(producer), "the initializer"))
}

/// Fuses the producer behind `slice`, if one outside the new nest can be tiled, and returns it.
pub fn fuse_into_nest(
    rw: &mut Rewriter,
    slice: Op,
    outer: Op,
    safety: Safety,
) -> Refusable<Option<Op>> {
    let sliced = rw.operand(slice, 0);
    let (mut produced, mut init) = (sliced, None);
    while let Some(found) = loop_init(rw, produced).filter(|found| rw.contains(outer, found.op)) {
        (produced, init) = (rw.operand(found.op, found.operand), Some(found));
    }
    let Some(producer) =
        rw.defining_op(produced).filter(|&op| is_tileable(rw, op) && !rw.contains(outer, op))
    else {
        return Ok(None);
    };
    let fusion = SliceFusion::plan(rw, produced, slice, safety)?;
    if let Some(init) = init {
        // The nest is new, so its extents are those of the tensor.
        safety.require(|| match Coverage::prove(rw, sliced, &fusion.window, slice, outer) {
            Ok(_) => Ok(()),
            Err(reason) => refuse(rw, "fuse", producer, reason, "leave it outside the loops"),
        })?;
        skip_producer(rw, produced, init);
    }
    fusion.apply(rw, init.map(|_| sliced));
    Ok(Some(producer))
}
