//! The ops that make a buffer, and those that only show one in another way.

use tilewright_ir::dialects::{builtin, memref, tt, vector};
use tilewright_ir::{Ir, Op, OpKind, Value};

/// The ops whose first result is a view of their first operand.
const VIEWS: [OpKind; 13] = [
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
    vector::TypeCast::KIND,
    builtin::UnrealizedConversionCast::KIND,
];

pub fn is_view(ir: &Ir, op: Op) -> bool {
    (VIEWS.contains(&ir.kind(op)) || tt::is_view(ir, op))
        && ir.operands(op).first().is_some_and(|&source| ir.ty(source).is_memref())
}

pub fn is_allocation(ir: &Ir, op: Op) -> bool {
    ir.is::<memref::Alloc>(op) || ir.is::<memref::Alloca>(op)
}

/// The memref that `view` is a view of, if it is one.
pub fn viewed(ir: &Ir, view: Value) -> Option<Value> {
    let op = ir.defining_op(view).filter(|&op| is_view(ir, op))?;
    Some(ir.operand(op, 0))
}

/// The memref that the views behind `view` start from. Different roots may still be one buffer.
pub fn root(ir: &Ir, mut view: Value) -> Value {
    while let Some(source) = viewed(ir, view) {
        view = source;
    }
    view
}
