//! Keeps values in registers instead of sending them through memory.
//!
//!     write(0); for k { write(read() + x) }; y = read()   =>   y = for k (acc = 0) { acc + x }
//!
//! An accumulator leaves its loop, a read takes the value that was just written, and a write that
//! nothing can see goes. Together they turn a fill, a sum and an epilogue into one store.

use super::access::Access;
use super::rearrange;
use tilewright_analysis::bounds;
use tilewright_analysis::memory::{self, Effects};
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{cf, memref, scf, ub, vector};
use tilewright_ir::{Block, Ir, Op, Rewriter, Value};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

/// How many earlier accesses of a block are remembered, which keeps the work linear.
const WINDOW: usize = 64;
/// A larger vector stays where it was written, since `pieces` might need a second buffer for it.
const MAX_FORWARDED_LANES: i64 = 1 << 16;

pub fn promote(rw: &mut Rewriter, op: Op) {
    for region in rw.regions(op).to_vec() {
        for block in rw.blocks(region).to_vec() {
            for child in rw.ops(block).collect::<Vec<_>>() {
                promote(rw, child);
            }
            forward(rw, block);
        }
    }
    if let Some(looped) = rw.view::<scf::For>(op) {
        carry_accumulators(rw, looped);
    }
}

/// Whether `op`, by itself or within, may read (`.0`) or write (`.1`) an element of `access`.
fn touches(ir: &Ir, op: Op, access: &Access) -> (bool, bool) {
    let overlaps = |buffer| match Access::of(ir, op) {
        Some(other) => other.may_overlap(ir, access),
        None => memory::may_alias(ir, buffer, access.buffer),
    };
    let effects = Effects::own(ir, op);
    let is_unknown = effects.unknown.is_some();
    let own =
        (is_unknown || effects.read().any(overlaps), is_unknown || effects.written().any(overlaps));
    ir.children(op)
        .map(|inner| touches(ir, inner, access))
        .fold(own, |a, b| (a.0 || b.0, a.1 || b.1))
}

/// Replaces a read of memory that holds `value`.
fn replace_read(rw: &mut Rewriter, read: Op, mut value: Value) {
    if let Some(transfer) = rw.view::<vector::TransferRead>(read)
        && let Some(mask) = transfer.mask(rw)
        && rw.defined_by::<ub::Poison>(transfer.padding(rw)).is_none()
    {
        rw.before(read);
        let padding = build::broadcast(rw, transfer.padding(rw), rw.ty(value));
        value = rearrange::select(rw, mask, value, padding);
    }
    rw.replace_op(read, &[value]);
}

fn forward(rw: &mut Rewriter, block: Block) {
    struct Written {
        access: Access,
        write: Op,
        was_read: bool,
    }
    let mut recent: Vec<Written> = Vec::new();
    for op in rw.ops(block).collect::<Vec<_>>() {
        let access = Access::of(rw, op);
        let same = access
            .as_ref()
            .and_then(|access| recent.iter().position(|known| known.access.is_same(rw, access)));
        let is_write = rw.results(op).is_empty();
        match same {
            Some(at) if is_write => {
                let overwritten = recent.remove(at);
                if !overwritten.was_read {
                    rw.erase(overwritten.write);
                }
            }
            Some(at) => {
                replace_read(rw, op, rw.operand(recent[at].write, 0));
                continue;
            }
            None => {}
        }
        if rw.regions(op).is_empty() && !Effects::own(rw, op).touches_memory() {
            continue;
        }
        recent.retain_mut(|known| {
            let (reads, writes) = touches(rw, op, &known.access);
            known.was_read |= reads;
            !writes
        });
        let fits = |access: &Access| access.ty.element_count() <= Some(MAX_FORWARDED_LANES);
        if let Some(access) = access.filter(|access| is_write && fits(access)) {
            recent.drain(..recent.len().saturating_sub(WINDOW));
            recent.push(Written { access, write: op, was_read: false });
        }
    }
}

/// The accesses that make up an accumulator of `looped`: one box at a fixed place, which nothing
/// else in the loop touches.
fn accumulator(ir: &Ir, looped: Op, write: Op, ops: &[Op]) -> Option<(Access, Vec<Op>)> {
    let access = Access::of(ir, write).filter(|_| ir.results(write).is_empty())?;
    let place = access.offsets.iter().filter_map(|offset| offset.as_value());
    let moves = place
        .chain([access.buffer])
        .chain(access.mask)
        .any(|value| ir.is_defined_inside(value, looped));
    if moves || access.ty.element_count() > Some(super::MAX_REGISTER_LANES) {
        return None;
    }
    let members: Vec<_> =
        ops.iter().copied().filter(|&op| touches(ir, op, &access) != (false, false)).collect();
    let all_same = members
        .iter()
        .all(|&op| Access::of(ir, op).is_some_and(|other| other.is_same(ir, &access)));
    (all_same && members.iter().any(|&op| !ir.results(op).is_empty())).then_some((access, members))
}

fn carry_accumulators(rw: &mut Rewriter, looped: scf::For) {
    let body = rw.body(looped.0);
    let has_effect = |&op: &Op| !rw.regions(op).is_empty() || Effects::own(rw, op).touches_memory();
    let ops: Vec<_> = rw.ops(body).filter(has_effect).collect();
    // A check in the loop may be what makes the access safe.
    if ops.len() > 8 * WINDOW || rw.preorder(looped.0).into_iter().any(|op| rw.is::<cf::Assert>(op))
    {
        return;
    }
    let mut found: Vec<(Access, Vec<Op>)> = Vec::new();
    for &op in &ops {
        if !found.iter().any(|known| known.1.contains(&op)) {
            found.extend(accumulator(rw, looped.0, op, &ops));
        }
    }
    if found.is_empty() || looped.unsigned_cmp(rw) || !guard(rw, looped) {
        return;
    }

    rw.before(looped.0);
    let mut inits = looped.init_args(rw).to_vec();
    let (carried_before, mut yielded) = (inits.len(), Vec::new());
    inits.extend(found.iter().map(|(access, _)| access.read(rw, None)));
    for (access, members) in &found {
        let mut current = rw.add_argument(body, access.ty);
        for &member in members {
            if rw.results(member).is_empty() {
                current = rw.operand(member, 0);
                rw.erase(member);
            } else {
                replace_read(rw, member, current);
            }
        }
        // The terminator holds it, so that it follows later replacements.
        yielded = [rw.yielded(body), &[current]].concat();
        rw.last_op(body).into_iter().for_each(|terminator| rw.set_operands(terminator, &yielded));
    }
    rw.before(looped.0);
    let (lower, upper, step) = (looped.lower_bound(rw), looped.upper_bound(rw), looped.step(rw));
    let carrying = scf::For::build(rw, &rw.types(&yielded), lower, upper, step, &inits);
    rw.move_region(looped.region(rw), carrying.region(rw));
    let results = carrying.results(rw).to_vec();
    for ((access, _), &result) in found.iter().zip(&results[carried_before..]) {
        access.write(rw, result);
    }
    rw.replace_op(looped.0, &results[..carried_before]);
}

/// Puts a loop that may not run under a test, since its accumulator may then not exist.
fn guard(rw: &mut Rewriter, looped: scf::For) -> bool {
    let (lower, upper) = (looped.lower_bound(rw), looped.upper_bound(rw));
    let mut known = bounds::Bounds::new(rw);
    let [first, end] = [lower, upper].map(|bound| known.of(bound));
    if known.proves_lt(&first, &end) {
        return true;
    }
    if !rw.ty(lower).is_index() || !looped.results(rw).is_empty() {
        return false;
    }
    let runs = emit::compare(rw.before(looped.0), lower, CmpIPredicate::Slt, upper);
    let enter = |rw: &mut Rewriter| {
        rw.move_here(looped.0);
        Vec::new()
    };
    emit::if_else(rw, runs, &[], enter, |_| Vec::new());
    true
}

/// Erases the temporaries that are only written.
pub fn erase_unread_buffers(rw: &mut Rewriter, function: Op) {
    fn only_written(ir: &Ir, buffer: Value, users: &mut Vec<Op>) -> bool {
        ir.users(buffer).all(|user| {
            users.push(user);
            match ir.results(user) {
                [] => Access::of(ir, user).is_some() || ir.is::<memref::Dealloc>(user),
                &[view] => memory::is_view(ir, user) && only_written(ir, view, users),
                _ => false,
            }
        })
    }
    for op in rw.preorder(function).into_iter().rev() {
        let mut dead = vec![op];
        if !rw.is_erased(op)
            && memory::is_allocation(rw, op)
            && only_written(rw, rw.result(op, 0), &mut dead)
        {
            dead.into_iter().rev().for_each(|op| rw.erase(op));
        }
    }
}
