//! A transfer on a memref as transfers of fewer dimensions, in loops or unrolled.

use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{affine, memref, scf, vector};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Trait, Type, Value};

use super::can_unroll;
use super::memory::{has_contiguous_rows, room};
use crate::emit::{self, Range};
use crate::vector::patterns::permutation::rearranged;
use crate::vector::{Transfer, build};

/// A transfer on a memref whose mask, if it has one, has the dimensions of its vector.
fn plain_transfer(ir: &Ir, op: Op) -> Option<Transfer> {
    let transfer = Transfer::unwrapped(ir, op).filter(|it| ir.ty(it.base).is_memref())?;
    let dims = transfer.dims();
    (transfer.mask.is_none() || (dims.is_sorted() && !dims.contains(&None))).then_some(transfer)
}

/// The transfer of one row, still with the old vector and mask, and the condition for its being inside.
fn row_of(rw: &mut Rewriter, transfer: &Transfer, row: Mixed) -> (Transfer, Option<Value>) {
    let mut inner = rearranged(transfer, &(1..transfer.vector.rank()).collect::<Vec<_>>());
    let Some(dim) = transfer.dims()[0] else { return (inner, None) };
    let index = emit::add(rw, transfer.indices[dim], row);
    inner.indices[dim] = emit::value(rw, index);
    let is_inside = (!transfer.in_bounds[0]).then(|| {
        let left = room(rw, transfer, dim);
        emit::compare(rw, row, CmpIPredicate::Slt, left)
    });
    (inner, is_inside)
}

/// Builds `then` under `condition`, if there is one, and `otherwise` for when it does not hold.
fn guarded(
    rw: &mut Rewriter,
    condition: Option<Value>,
    results: &[Type],
    then: impl FnOnce(&mut Rewriter) -> Vec<Value>,
    otherwise: impl FnOnce(&mut Rewriter) -> Vec<Value>,
) -> Vec<Value> {
    match condition {
        Some(condition) => {
            emit::if_else(rw, condition, results, then, otherwise).results(rw).to_vec()
        }
        None => then(rw),
    }
}

fn all_positions(rw: &mut Rewriter, ty: Type) -> Range {
    Range { lower: 0.into(), upper: build::lane_count(rw, ty, 0), step: 1.into() }
}

/// One transfer for each row, until at most `max_rank` dimensions are left.
pub fn unrolled(rw: &mut Rewriter, op: Op, max_rank: i64) -> Option<()> {
    let transfer = plain_transfer(rw, op)
        .filter(|it| it.vector.rank() as i64 > max_rank.max(1) && can_unroll(it.vector, [0]))?;
    let (ty, mut result) = (transfer.vector, None);
    for row in 0..ty.shape()[0] {
        let (mut inner, is_inside) = row_of(rw, &transfer, row.into());
        inner.mask = transfer.mask.map(|mask| build::extract(rw, mask, &[row]));
        if transfer.is_write {
            inner.value = build::extract(rw, transfer.value, &[row]);
            guarded(rw, is_inside, &[], |rw| (inner.build(rw), Vec::new()).1, |_| Vec::new());
            continue;
        }
        let rows = result.unwrap_or_else(|| build::broadcast(rw, transfer.value, ty));
        let read = |rw: &mut Rewriter| {
            let part = inner.emit(rw, None);
            vec![build::insert(rw, part, rows, &[row])]
        };
        result = Some(guarded(rw, is_inside, &[ty], read, |_| vec![rows])[0]);
    }
    rw.replace_op(op, result.as_slice());
    Some(())
}

/// A stack slot for one vector, outside the sequential loops around `op`.
fn slot_for(rw: &mut Rewriter, op: Op, ty: Type) -> Value {
    let is_loop = |outer: Op| rw.is::<scf::For>(outer) || rw.is::<affine::For>(outer);
    let around: Vec<Op> = rw
        .ancestors(op)
        .skip(1)
        .filter(|&outer| rw.has_trait(outer, Trait::AllocationScope))
        .collect();
    let scope = around.iter().copied().find(|&outer| {
        !is_loop(outer)
            || rw
                .parent_op(outer)
                .is_none_or(|parent| !rw.has_trait(parent, Trait::AllocationScope))
    });
    rw.scoped(|rw| {
        scope.map(|scope| rw.body(scope)).inspect(|&body| _ = rw.at_start(body));
        memref::Alloca::build(rw, Type::memref(&[], ty), &[], &[]).memref(rw)
    })
}

/// A slot, seen with one more dimension of its vector as a dimension of its own.
fn by_rows(rw: &mut Rewriter, slot: Value) -> Value {
    let (ty, vector) = (rw.ty(slot), rw.ty(slot).element());
    let rows =
        Type::memref(&[ty.shape(), &vector.shape()[..1]].concat(), build::inner_type(vector, 1));
    vector::TypeCast::build(rw, rows, slot).result(rw)
}

/// Loops over the outer dimensions, until at most `max_rank` are left. A loop cannot index a vector,
/// so that goes through the stack.
pub fn looped(rw: &mut Rewriter, op: Op, max_rank: i64) -> Option<()> {
    let transfer = plain_transfer(rw, op)?;
    let depth =
        transfer.vector.rank().checked_sub(max_rank.max(1) as usize).filter(|&depth| depth > 0)?;
    (!transfer.vector.scalable()[..depth].contains(&true)).then_some(())?;
    let data = slot_for(rw, op, transfer.vector);
    let mask = transfer.mask.map(|mask| {
        let slot = slot_for(rw, op, rw.ty(mask));
        memref::Store::build(rw, mask, slot, &[]);
        slot
    });
    if transfer.is_write {
        memref::Store::build(rw, transfer.value, data, &[]);
    }
    move_rows(rw, &transfer, (data, mask), &[], depth);
    let result = (!transfer.is_write).then(|| emit::load(rw, data, &[]));
    rw.replace_op(op, result.as_slice());
    Some(())
}

/// Moves the vector at position `at` of the slot `data`, looping over `depth` of its dimensions.
fn move_rows(
    rw: &mut Rewriter,
    transfer: &Transfer,
    (data, mask): (Value, Option<Value>),
    at: &[Value],
    depth: usize,
) {
    let load = |rw: &mut Rewriter, slot: Value| {
        memref::Load::build(rw, rw.ty(slot).element(), slot, at).result(rw)
    };
    if depth == 0 {
        let row = Transfer { mask: mask.map(|slot| load(rw, slot)), ..transfer.clone() };
        if row.is_write {
            Transfer { value: load(rw, data), ..row }.build(rw);
        } else {
            let value = row.emit(rw, None);
            memref::Store::build(rw, value, data, at);
        }
        return;
    }
    let (slots, range) = (
        (by_rows(rw, data), mask.map(|slot| by_rows(rw, slot))),
        all_positions(rw, transfer.vector),
    );
    emit::for_loop(rw, range, &[], |rw, row, _| {
        let ((inner, is_inside), at) = (row_of(rw, transfer, row.into()), [at, &[row]].concat());
        let pad = |rw: &mut Rewriter| {
            if !inner.is_write {
                let padding = build::broadcast(rw, inner.value, inner.vector);
                memref::Store::build(rw, padding, slots.0, &at);
            }
            Vec::new()
        };
        guarded(
            rw,
            is_inside,
            &[],
            |rw| (move_rows(rw, &inner, slots, &at, depth - 1), Vec::new()).1,
            pad,
        )
    });
}

/// A transfer of one dimension whose lanes are not side by side moves them one at a time.
pub fn lane_by_lane(rw: &mut Rewriter, op: Op) -> Option<()> {
    let is_scattered = |it: &Transfer| {
        it.vector.rank() == 1 && !(it.map.is_minor_identity() && has_contiguous_rows(rw, it))
    };
    let transfer = plain_transfer(rw, op).filter(is_scattered)?;
    let (ty, range) = (transfer.vector, all_positions(rw, transfer.vector));
    let start = (!transfer.is_write).then(|| build::broadcast(rw, transfer.value, ty));
    let looped = emit::for_loop(rw, range, start.as_slice(), |rw, lane, carried| {
        let at = &[tilewright_ir::DYNAMIC];
        let pick = |rw: &mut Rewriter, whole: Value| {
            vector::Extract::build(rw, rw.ty(whole).element(), whole, &[lane], at).result(rw)
        };
        let (element, is_inside) = row_of(rw, &transfer, lane.into());
        let conditions =
            [is_inside, transfer.mask.map(|mask| pick(rw, mask))].into_iter().flatten();
        let is_active = conditions.reduce(|a, b| emit::arithmetic(rw, arith::AndI::KIND, &[a, b]));
        let access = |rw: &mut Rewriter| {
            let &[lanes] = carried else {
                let scalar = pick(rw, transfer.value);
                memref::Store::build(rw, scalar, element.base, &element.indices);
                return Vec::new();
            };
            let scalar =
                memref::Load::build(rw, ty.element(), element.base, &element.indices).result(rw);
            vec![vector::Insert::build(rw, ty, scalar, lanes, &[lane], at).result(rw)]
        };
        let types = rw.types(carried);
        guarded(rw, is_active, &types, access, |_| carried.to_vec())
    });
    rw.replace_op_with(op, looped.0);
    Some(())
}
