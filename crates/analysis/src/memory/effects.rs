//! Which buffers an op reads and writes.

use super::{is_made_within, may_alias};
use tilewright_ir::dialects::gpu::{self, AddressSpace};
use tilewright_ir::dialects::{affine, bufferization, cf, memref, tensor, vector};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, OpKind, Trait, Value};

/// The ops that have no trait about effects, and yet change and read no buffer.
const HARMLESS: [OpKind; 5] = [
    cf::Assert::KIND,
    memref::Prefetch::KIND,
    tensor::ParallelInsertSlice::KIND,
    bufferization::AllocTensor::KIND,
    bufferization::DeallocTensor::KIND,
];

/// The ops that write their buffer without reading it.
const STORES: [OpKind; 8] = [
    memref::Store::KIND,
    memref::Dealloc::KIND,
    affine::Store::KIND,
    vector::Store::KIND,
    vector::MaskedStore::KIND,
    vector::TransferWrite::KIND,
    vector::Scatter::KIND,
    vector::CompressStore::KIND,
];

/// One use of a buffer.
#[derive(Clone, Copy)]
pub struct Touch {
    pub op: Op,
    /// The operand through which it happens.
    pub view: Value,
    pub reads: bool,
    pub writes: bool,
}

impl Touch {
    /// Whether the order of the two may matter.
    pub fn clashes(&self, ir: &Ir, other: &Self) -> bool {
        (self.writes || other.writes) && may_alias(ir, self.view, other.view)
    }
}

#[derive(Default)]
pub struct Effects {
    /// In the order of the program.
    pub touches: Vec<Touch>,
    /// An op that may read and write any memory besides, such as a call or a barrier.
    pub unknown: Option<Op>,
    /// An op that prints.
    pub printer: Option<Op>,
}

impl Effects {
    /// Of `op` alone, without the ops that it holds.
    pub fn own(ir: &Ir, op: Op) -> Self {
        let mut effects = Self::default();
        effects.add(ir, op);
        effects
    }

    /// Of `scope` and all that it holds.
    pub fn within(ir: &Ir, scope: Op) -> Self {
        let mut effects = Self::default();
        ir.preorder(scope).into_iter().for_each(|op| effects.add(ir, op));
        effects
    }

    /// Those within `scope` that another thread could notice: not on its own buffers, nor on those
    /// of single threads.
    pub fn shared(ir: &Ir, scope: Op) -> Self {
        let mut effects = Self::within(ir, scope);
        effects.touches.retain(|touch| {
            let space = gpu::space_of(ir.ty(super::root(ir, touch.view)));
            space != Some(AddressSpace::Private)
                && !ir.is::<memref::Dealloc>(touch.op)
                && !is_made_within(ir, touch.view, scope)
        });
        effects
    }

    pub fn touches_memory(&self) -> bool {
        !self.touches.is_empty() || self.unknown.is_some()
    }

    pub fn read(&self) -> impl Iterator<Item = Value> + '_ {
        self.touches.iter().filter(|touch| touch.reads).map(|touch| touch.view)
    }

    pub fn written(&self) -> impl Iterator<Item = Value> + '_ {
        self.touches.iter().filter(|touch| touch.writes).map(|touch| touch.view)
    }

    pub fn may_read(&self, ir: &Ir, buffer: Value) -> bool {
        self.unknown.is_some() || self.read().any(|view| may_alias(ir, view, buffer))
    }

    pub fn may_write(&self, ir: &Ir, buffer: Value) -> bool {
        self.unknown.is_some() || self.written().any(|view| may_alias(ir, view, buffer))
    }

    /// Whether one of the touches may read what one of `writer`'s writes.
    pub fn reads_from(&self, ir: &Ir, writer: &Self) -> bool {
        self.read().any(|read| writer.written().any(|written| may_alias(ir, read, written)))
    }

    fn add(&mut self, ir: &Ir, op: Op) {
        let has = |wanted| ir.has_trait(op, wanted);
        let structured = Structured::of(ir, op);
        let only_holds = has(Trait::RecursiveEffects) && structured.is_none();
        if has(Trait::Pure) || has(Trait::Terminator) || only_holds {
            return;
        }
        if HARMLESS.contains(&ir.kind(op)) {
            return;
        }
        if ir.is::<vector::Print>(op) {
            self.printer = Some(op);
            return;
        }
        let only_reads = has(Trait::ReadsMemory) || has(Trait::Allocates);
        let mut has_buffer = false;
        for (position, &view) in ir.operands(op).iter().enumerate() {
            if !ir.ty(view).is_memref() {
                continue;
            }
            has_buffer = true;
            let (reads, writes) = match structured {
                Some(op) => (op.reads_operand(ir, position), position >= op.inputs(ir).len()),
                None if ir.is::<memref::Copy>(op) => (position == 0, position == 1),
                None if STORES.contains(&ir.kind(op)) => (false, true),
                None => (true, !only_reads),
            };
            if reads || writes {
                self.touches.push(Touch { op, view, reads, writes });
            }
        }
        let is_opaque = has(Trait::Unregistered) || ir.kind(op).dialect() == "func";
        let is_on_values = only_reads
            || has(Trait::PureOnTensors)
            || structured.is_some()
            || ir.is::<bufferization::MaterializeInDestination>(op);
        if is_opaque || !(has_buffer || is_on_values) {
            self.unknown.get_or_insert(op);
        }
    }
}
