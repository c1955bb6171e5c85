//! Moves a producer into an op that uses its result, such as a loop.
//!
//! Each use is handled in the first way that fits: a slice of the result is computed in place; the
//! slices of a loop's carried value that the result initializes are; or the whole op is copied.

use super::coverage::Coverage;
use super::fuse::{SliceFusion, check_movable, skip_producer};
use super::tileable::{is_tileable, tileable};
use crate::emit::{self, Published, Window};
use crate::loops::{self, carried_for, loop_init};
use crate::refusal::{Refusable, Safety, refuse};
use tilewright_ir::dialects::{linalg, scf, tensor};
use tilewright_ir::interfaces::{self, Loop, Slice, Structured};
use tilewright_ir::{Ir, Mapping, Op, Rewriter, Use, Value};

pub struct FusedInto {
    pub ops: Vec<Op>,
    /// The containing op, which is a new one if it now also yields a producer's result.
    pub container: Op,
}

fn uses_within(ir: &Ir, producer: Op, container: Op) -> Vec<Use> {
    let uses = ir.results(producer).iter().flat_map(|&result| ir.uses(result));
    uses.filter(|found| ir.contains(container, found.op)).collect()
}

/// Fuses `producers`, each once something within `container` uses it. They stay behind for their
/// other users.
pub fn fuse_into(
    rw: &mut Rewriter,
    producers: &[Op],
    container: Op,
    safety: Safety,
) -> Refusable<FusedInto> {
    let mut fused = FusedInto { ops: Vec::new(), container };
    let mut waiting = producers.to_vec();
    while let Some(&first) = waiting.first() {
        let is_ready = |&op: &Op| {
            !rw.contains(fused.container, op) && !uses_within(rw, op, fused.container).is_empty()
        };
        let Some(next) = waiting.iter().position(is_ready) else {
            let reason = format!(
                "could not find next producer to fuse into container: nothing in the `{}` uses its result from outside",
                rw.name(fused.container)
            );
            return refuse(
                rw,
                "fuse",
                first,
                reason,
                "give the loop as the container, and fuse consumers before their producers",
            )
            .map_err(|refusal| refusal.note(rw.loc(container), "containing op"));
        };
        let producer = waiting[next];
        let uses = uses_within(rw, producer, fused.container);
        if uses.len() == 1 {
            waiting.remove(next);
        }
        fuse_one_use(rw, producer, &uses, &mut fused, safety)?;
    }
    Ok(fused)
}

fn fuse_one_use(
    rw: &mut Rewriter,
    producer: Op,
    uses: &[Use],
    fused: &mut FusedInto,
    safety: Safety,
) -> Refusable {
    let container = fused.container;
    let can_tile = is_tileable(rw, producer);
    if let Some(slice) =
        uses.iter().find(|found| can_tile && rw.is::<tensor::ExtractSlice>(found.op))
    {
        let produced = rw.operand(slice.op, 0);
        match SliceFusion::plan(rw, produced, slice.op, safety) {
            Ok(fusion) => {
                fuse_slice(rw, produced, slice.op, &fusion, fused, safety);
                return Ok(());
            }
            // Only a slice that cannot be computed at all falls back to a whole copy.
            Err(refusal)
                if SliceFusion::plan(rw, produced, slice.op, Safety::Unchecked).is_ok() =>
            {
                return Err(refusal);
            }
            Err(_) => {}
        }
    }
    if let Some(&init) = uses
        .iter()
        .find(|&&found| can_tile && found.op == container && carried_for(rw, found).is_some())
    {
        return fuse_initializer(rw, init, &mut fused.ops, safety);
    }
    let Some(&inner) = uses.iter().find(|found| found.op != container) else {
        let reason = format!(
            "the `{}` takes its result as an operand, and no slice of it",
            rw.name(container)
        );
        return refuse(
            rw,
            "fuse",
            producer,
            reason,
            "tile the consumer first, and give the new loop as the container",
        );
    };
    check_movable(rw, producer, safety)?;
    let site = emit::standing_place(rw, inner.op);
    let mut mapping = Mapping::new();
    fused.ops.push(rw.before(site).clone_op(producer, &mut mapping));
    rw.set_operand(inner.op, inner.operand, mapping.get(rw.operand(inner.op, inner.operand)));
    Ok(())
}

fn fuse_slice(
    rw: &mut Rewriter,
    produced: Value,
    slice: Op,
    fusion: &SliceFusion,
    fused: &mut FusedInto,
    safety: Safety,
) {
    let container = fused.container;
    let has_later_users = rw.users(produced).any(|user| is_after(rw, user, container));
    let yields = has_later_users
        && rw.is::<scf::Forall>(container)
        && rw.parent_op(slice) == Some(container)
        && rw.defined_by::<linalg::Generic>(produced).is_some();
    let coverage = yields
        .then(|| Coverage::prove(rw, produced, &fusion.window, slice, container).ok())
        .flatten();
    let destination = shared_destination(rw, produced, container, &fusion.window);
    let piece = fusion.apply(rw, destination);
    fused.ops.push(piece.op);
    let Some((coverage, tied)) = coverage.zip(interfaces::tied_init(rw, produced)) else { return };
    let producer = rw.defining_op(produced).expect("the producer");
    let (init, tile) =
        (rw.operand(producer, tied), piece.values[tied - interfaces::inits(rw, producer).start]);
    coverage.check_at_run_time(rw.before(container), init, safety);
    fused.container = add_output(rw, container, init, tile, &fusion.window);
    let (extended, whole) =
        (fused.container, *rw.results(fused.container).last().expect("the new result"));
    rw.replace_uses_if(produced, whole, |ir, found| is_after(ir, found.op, extended));
}

fn is_after(ir: &Ir, op: Op, earlier: Op) -> bool {
    let sibling = ir.parent_block(earlier).and_then(|block| ir.ancestor_in(op, block));
    sibling.is_some_and(|sibling| ir.is_before(earlier, sibling))
}

/// The loop's own version of the producer's destination, where the producer only overwrites it
/// and the iteration owns that window. Using it saves bufferization a copy.
fn shared_destination(ir: &Ir, produced: Value, container: Op, window: &Window) -> Option<Value> {
    let (producer, tied) =
        (Structured::defining(ir, produced)?, interfaces::tied_init(ir, produced)?);
    let writes_all = producer.maps(ir)[tied].is_permutation() && !producer.reads_operand(ir, tied);
    let looped = Loop::of(ir, container).filter(|_| writes_all)?;
    let origin = |carried: Value| {
        let outer =
            |&value: &Value| loop_init(ir, value).map(|init| ir.operand(init.op, init.operand));
        std::iter::successors(Some(carried), outer)
            .any(|value| value == ir.operand(producer.0, tied))
    };
    let owns_window = |carried: Value| {
        let mut slices = ir.users(carried).filter_map(|user| Slice::of(ir, user));
        slices.any(|slice| Window::of(ir, &slice).is_same(ir, window))
    };
    looped.carried(ir).iter().copied().find(|&carried| origin(carried) && owns_window(carried))
}

/// Replaces an `scf.forall` with one that also assembles `tile` into `init`.
fn add_output(rw: &mut Rewriter, forall: Op, init: Value, tile: Value, window: &Window) -> Op {
    let (extended, into) = loops::add_carried(rw, forall, init);
    let body = rw.body(extended);
    let terminator = rw.last_op(body).expect("an `scf.forall.in_parallel`");
    let (tile, insertions) = (emit::fit(rw.before(terminator), tile, window), rw.body(terminator));
    emit::publish(rw.at_end(insertions), &Published { tile, into, window: window.clone() });
    extended
}

/// How a loop nest touches what it carries.
#[derive(Default)]
struct Accesses {
    reads: Vec<Op>,
    writes: Vec<Op>,
    others: Vec<Op>,
}

impl Accesses {
    fn collect(&mut self, ir: &Ir, carried: Value) {
        for found in ir.uses(carried) {
            match Slice::of(ir, found.op) {
                Some(_) if ir.is::<tensor::ExtractSlice>(found.op) => self.reads.push(found.op),
                Some(_) if found.operand == 1 && is_only_yielded(ir, found.op) => {
                    self.writes.push(found.op)
                }
                _ if ir.is::<tensor::Dim>(found.op) => {}
                _ => match carried_for(ir, found).filter(|_| is_only_yielded(ir, found.op)) {
                    Some(inner) => self.collect(ir, inner),
                    None => self.others.push(found.op),
                },
            }
        }
    }

    /// Proves that each element is read and then written by just one iteration.
    fn prove_single_visit(&self, ir: &Ir, whole: Value, outer: Op) -> Result<Coverage, String> {
        if let Some(&other) = self.others.first() {
            return Err(format!("a `{}` uses the whole tensor", ir.name(other)));
        }
        let window_of = |op: Op| Window::of(ir, &Slice::of(ir, op).expect("a slice"));
        let (first, window) = (self.reads[0], window_of(self.reads[0]));
        let level = |op: Op| ir.ancestors(op).skip(1).find(|&op| !ir.is::<scf::InParallel>(op));
        let agrees = |&op: &Op| window_of(op).is_same(ir, &window) && level(op) == level(first);
        if self.writes.is_empty() || !self.reads.iter().chain(&self.writes).all(agrees) {
            return Err("an iteration does not write back just the slice that it reads".into());
        }
        Coverage::prove(ir, whole, &window, first, outer)
    }
}

fn is_only_yielded(ir: &Ir, op: Op) -> bool {
    ir.results(op).iter().flat_map(|&result| ir.users(result)).all(|user| ir.is::<scf::Yield>(user))
}

/// Fuses the producer of the operand `init` of a loop at the slices of the carried value.
fn fuse_initializer(rw: &mut Rewriter, init: Use, ops: &mut Vec<Op>, safety: Safety) -> Refusable {
    let produced = rw.operand(init.op, init.operand);
    let producer = rw.defining_op(produced).expect("the producer");
    let mut accesses = Accesses::default();
    accesses.collect(rw, carried_for(rw, init).expect("an operand that the loop carries"));
    if accesses.reads.is_empty() {
        let reason = "it initializes a loop that takes no slice of it";
        return refuse(rw, "fuse", producer, reason, "leave it before the loop");
    }
    let coverage = accesses.prove_single_visit(rw, produced, init.op);
    if let Err(reason) = &coverage {
        let reason = format!(
            "it initializes what the loop updates, so it must run once for each element, but {reason}"
        );
        let fix = "fuse it into the loops over the result, before any reduction loop is tiled";
        safety.require(|| refuse(rw, "fuse", producer, reason, fix))?;
    }
    let plans = accesses
        .reads
        .iter()
        .map(|&slice| Ok((SliceFusion::plan(rw, produced, slice, safety)?, rw.operand(slice, 0))));
    for (fusion, carried) in plans.collect::<Refusable<Vec<_>>>()? {
        ops.push(fusion.apply(rw, Some(carried)).op);
    }
    skip_producer(rw, produced, init);
    if interfaces::tied_init(rw, produced).is_none() {
        let blank = tileable(rw, producer).expect("a tileable op").destinations(rw.before(init.op));
        rw.set_operand(init.op, init.operand, blank[0]);
    }
    if let Ok(coverage) = coverage {
        let whole = rw.operand(init.op, init.operand);
        coverage.check_at_run_time(rw.before(init.op), whole, safety);
    }
    Ok(())
}
