//! Which of the buffers that threads can share an op reads and writes.

use crate::lower::root;
use std::collections::BTreeSet;
use tilewright_ir::dialects::gpu::{self, AddressSpace};
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::interfaces::{Structured, is_pure, only_reads};
use tilewright_ir::{Ir, Op, Trait, Value};

/// Each buffer is named by the value that its views come from.
#[derive(Default)]
pub struct Effects {
    pub reads: BTreeSet<Value>,
    pub writes: BTreeSet<Value>,
}

impl Effects {
    /// Of `scope` and all that it holds, without its own buffers and those of single threads.
    pub fn of(ir: &Ir, scope: Op) -> Self {
        let mut effects = Self::default();
        for op in ir.preorder(scope) {
            if is_pure(ir, op)
                || ir.has_trait(op, Trait::RecursiveEffects) && Structured::of(ir, op).is_none()
                || ir.is::<memref::Dealloc>(op)
            {
                continue;
            }
            for (position, &operand) in ir.operands(op).iter().enumerate() {
                if !ir.ty(operand).is_memref() {
                    continue;
                }
                let buffer = root(ir, operand);
                if ir.is_defined_inside(buffer, scope)
                    || gpu::space_of(ir.ty(buffer)) == Some(AddressSpace::Private)
                {
                    continue;
                }
                let (reads, writes) = access(ir, op, position);
                effects.reads.extend(reads.then_some(buffer));
                effects.writes.extend(writes.then_some(buffer));
            }
        }
        effects
    }

    /// Whether several threads that all do this leave what one would.
    pub fn is_repeatable(&self) -> bool {
        self.reads.is_disjoint(&self.writes)
    }
}

/// Whether `op` reads, and whether it writes, its operand at `position`.
fn access(ir: &Ir, op: Op, position: usize) -> (bool, bool) {
    let stores = [
        memref::Store::KIND,
        vector::Store::KIND,
        vector::MaskedStore::KIND,
        vector::TransferWrite::KIND,
    ];
    match Structured::of(ir, op) {
        Some(op) => (op.reads_operand(ir, position), position >= op.inputs(ir).len()),
        None if ir.is::<memref::Copy>(op) => (position == 0, position == 1),
        None if stores.contains(&ir.kind(op)) => (false, true),
        None => (true, !only_reads(ir, op)),
    }
}
