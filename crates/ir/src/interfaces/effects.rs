//! What an op does besides computing its results, and which operands it updates.

use super::Structured;
use crate::dialects::{bufferization, linalg, scf, tensor, tt, vector};
use crate::{Ir, Op, Trait, Value, ValueDef};
use std::ops::Range;

fn has_only(ir: &Ir, op: Op, may_read: bool) -> bool {
    let on_values = || !ir.operands(op).iter().any(|&operand| ir.ty(operand).is_memref());
    let allows = |effect: &Trait| match effect {
        Trait::Pure | Trait::RecursiveEffects => true,
        Trait::PureOnTensors => on_values(),
        Trait::ReadsMemory => may_read || on_values(),
        _ => false,
    };
    // A parallel insertion only says what the result of its `scf.forall` is.
    let harmless =
        |inner| ir.is::<tensor::ParallelInsertSlice>(inner) || has_only(ir, inner, may_read);
    // What a `ttir.generic` does to its shards, it does to its operands.
    if ir.is::<tt::Generic>(op) {
        return on_values();
    }
    ir.kind(op).traits.iter().any(allows) && ir.children(op).all(harmless)
}

/// Whether `op`, with all that it holds, touches no memory.
pub fn is_pure(ir: &Ir, op: Op) -> bool {
    has_only(ir, op, false)
}

/// Whether `op`, with all that it holds, at most reads memory.
pub fn only_reads(ir: &Ir, op: Op) -> bool {
    has_only(ir, op, true)
}

/// Whether `op` is pure and defined for all operands, so that it may run where it did not before.
pub fn is_speculatable(ir: &Ir, op: Op) -> bool {
    is_pure(ir, op) && ir.preorder(op).into_iter().all(|inner| !may_trap(ir, inner))
}

fn may_trap(ir: &Ir, op: Op) -> bool {
    let constant = |value| super::constant_uniform(ir, value)?.as_int();
    if ir.is::<scf::While>(op) {
        return true;
    }
    if !ir.has_trait(op, Trait::MayTrap) {
        return false;
    }
    if ir.is::<linalg::Pack>(op) || ir.is::<linalg::Unpack>(op) {
        return !ir
            .operands(op)
            .iter()
            .all(|&operand| ir.ty(operand).is_static() && !ir.ty(operand).is_index());
    }
    let &[first, second] = ir.operands(op) else { return true };
    match ir.kind(op).operands[1].name {
        "rhs" => constant(second)
            .is_none_or(|divisor| divisor == 0 || divisor == -1 || ir.ty(second).is_bool()),
        "index" => {
            constant(second).is_none_or(|dim| !(0..ir.ty(first).rank() as i64).contains(&dim))
        }
        _ => true,
    }
}

/// The positions of the operands that an op in destination-passing style updates: on tensors, each
/// has the result of the same number. Empty for other ops.
pub fn inits(ir: &Ir, op: Op) -> Range<usize> {
    if Structured::of(ir, op).is_some() || ir.is::<tt::Generic>(op) {
        return ir.operand_group_range(op, 1);
    }
    let second = [
        tensor::Insert::KIND,
        tensor::InsertSlice::KIND,
        linalg::Pack::KIND,
        linalg::Unpack::KIND,
        linalg::Softmax::KIND,
        linalg::WinogradFilterTransform::KIND,
        linalg::WinogradInputTransform::KIND,
        linalg::WinogradOutputTransform::KIND,
        vector::TransferWrite::KIND,
        bufferization::MaterializeInDestination::KIND,
    ];
    match_op!(ir, op, {
        scf::Forall(_) => ir.operand_group_range(op, 3),
        _ => if second.iter().chain(&tt::MOVES).any(|&kind| kind == ir.kind(op)) { 1..2 } else { 0..0 },
    })
}

/// The position of the init operand that `result` is the update of.
pub fn tied_init(ir: &Ir, result: Value) -> Option<usize> {
    let ValueDef::Result(op, number) = ir.def(result) else { return None };
    inits(ir, op).nth(number as usize)
}

/// The result that is the update of the operand at `position`.
pub fn tied_result(ir: &Ir, op: Op, position: usize) -> Option<Value> {
    ir.results(op).get(inits(ir, op).position(|init| init == position)?).copied()
}
