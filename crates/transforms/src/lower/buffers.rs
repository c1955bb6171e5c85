//! Which buffers an op touches, and whether two of them may be the same memory.

use tilewright_ir::dialects::{builtin, cf, func, memref, vector};
use tilewright_ir::interfaces::is_pure;
use tilewright_ir::{Ir, Op, OpKind, Trait, Value, ValueDef};

/// Marks a function whose memref arguments share no memory.
pub const DISTINCT_ARGUMENTS: &str = "tw.distinct_arguments";

/// The ops whose first result is a view of their first operand.
const VIEWS: [OpKind; 12] = [
    memref::Subview::KIND,
    memref::Cast::KIND,
    memref::ExpandShape::KIND,
    memref::CollapseShape::KIND,
    memref::ReinterpretCast::KIND,
    memref::Reshape::KIND,
    memref::View::KIND,
    memref::Transpose::KIND,
    memref::AssumeAlignment::KIND,
    memref::MemorySpaceCast::KIND,
    memref::ExtractStridedMetadata::KIND,
    builtin::UnrealizedConversionCast::KIND,
];

pub fn is_view(ir: &Ir, op: Op) -> bool {
    VIEWS.contains(&ir.kind(op)) && ir.operands(op).first().is_some_and(|&v| ir.ty(v).is_memref())
}

pub fn is_allocation(ir: &Ir, op: Op) -> bool {
    ir.is::<memref::Alloc>(op) || ir.is::<memref::Alloca>(op)
}

/// The buffer that `view` is a view of.
pub fn root(ir: &Ir, mut view: Value) -> Value {
    while let Some(op) = ir.defining_op(view).filter(|&op| is_view(ir, op)) {
        view = ir.operand(op, 0);
    }
    view
}

#[derive(PartialEq)]
enum Origin {
    Allocation,
    Global(&'static str),
    Argument { distinct: bool },
    Unknown,
}

fn origin(ir: &Ir, root: Value) -> Origin {
    match ir.def(root) {
        ValueDef::Result(op, _) if is_allocation(ir, op) => Origin::Allocation,
        ValueDef::Result(op, _) => ir
            .view::<memref::GetGlobal>(op)
            .map_or(Origin::Unknown, |get| Origin::Global(get.name(ir))),
        ValueDef::Argument(block, _) => match ir.block_owner(block) {
            Some(owner) if ir.is::<func::Func>(owner) && ir.body(owner) == block => {
                Origin::Argument { distinct: ir.attr(owner, DISTINCT_ARGUMENTS).is_some() }
            }
            _ => Origin::Unknown,
        },
    }
}

pub fn may_alias(ir: &Ir, a: Value, b: Value) -> bool {
    let (a, b) = (root(ir, a), root(ir, b));
    a == b
        || match (origin(ir, a), origin(ir, b)) {
            (Origin::Unknown, _) | (_, Origin::Unknown) => true,
            (Origin::Allocation, _) | (_, Origin::Allocation) => false,
            (Origin::Global(a), Origin::Global(b)) => a == b,
            (a, b) => ![a, b].contains(&Origin::Argument { distinct: true }),
        }
}

/// What one op does to memory, apart from the ops that it holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    None,
    Reads(Value),
    Writes(Value),
    /// It may read and write anything.
    Unknown,
}

pub fn effect(ir: &Ir, op: Op) -> Effect {
    let harmless = [cf::Assert::KIND, vector::Print::KIND, memref::Prefetch::KIND];
    if harmless.contains(&ir.kind(op))
        || is_allocation(ir, op)
        || ir.has_trait(op, Trait::RecursiveEffects)
        || is_pure(ir, op)
    {
        return Effect::None;
    }
    let mut buffers = ir.operands(op).iter().copied().filter(|&operand| ir.ty(operand).is_memref());
    match (buffers.next(), buffers.next()) {
        _ if ir.is::<func::Call>(op) => Effect::Unknown,
        (Some(buffer), None) if ir.has_trait(op, Trait::ReadsMemory) => Effect::Reads(buffer),
        (Some(buffer), None) if ir.results(op).is_empty() && ir.regions(op).is_empty() => {
            Effect::Writes(buffer)
        }
        _ => Effect::Unknown,
    }
}

/// Whether `op` or one within it may write to the memory of `buffer`.
pub fn may_write(ir: &Ir, op: Op, buffer: Value) -> bool {
    let itself = match effect(ir, op) {
        Effect::Writes(written) => may_alias(ir, written, buffer),
        other => other == Effect::Unknown,
    };
    itself || ir.children(op).any(|inner| may_write(ir, inner, buffer))
}
