//! Puts on the stack the small buffers that nothing frees and that die with their function.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::{bufferization, memref};
use tilewright_ir::{Ir, NewOp, Op, Rewriter, Trait, Use, Value};

use super::buffers::bytes_of;

/// A buffer of dynamic shape counts as small if it has at most `max_rank` dimensions, and each
/// open size is the rank of a memref.
pub fn promote_to_stack(rw: &mut Rewriter, root: Op, max_bytes: i64, max_rank: usize) {
    for op in rw.preorder(root) {
        let Some(alloc) = rw.view::<memref::Alloc>(op) else { continue };
        let (buffer, ty) = (alloc.memref(rw), rw.ty(alloc.memref(rw)));
        let is_rank = |&size: &Value| rw.defined_by::<memref::Rank>(size).is_some();
        let is_small = match ty.is_static() {
            true => bytes_of(ty).is_some_and(|bytes| bytes <= max_bytes),
            false => ty.rank() <= max_rank && rw.operands(op).iter().all(is_rank),
        };
        let has_scope = rw.ancestors(op).any(|outer| rw.has_trait(outer, Trait::AllocationScope));
        if is_small && has_scope && !may_leave_or_be_freed(rw, buffer) {
            let new = NewOp { kind: memref::Alloca::KIND, ..NewOp::like(rw, op) };
            let on_stack = rw.before(op).create(new);
            rw.replace_op_with(op, on_stack);
        }
    }
}

fn may_leave_or_be_freed(ir: &Ir, buffer: Value) -> bool {
    let (mut pending, mut seen) = (vec![buffer], FxHashSet::default());
    let frees = [memref::Dealloc::KIND, memref::Realloc::KIND, bufferization::Dealloc::KIND];
    while let Some(alias) = pending.pop() {
        for Use { op, operand } in ir.uses(alias) {
            let is_terminator = ir.has_trait(op, Trait::Terminator);
            let passer = if is_terminator { ir.parent_op(op).unwrap_or(op) } else { op };
            let leaves = is_terminator
                && ir.successors(op).is_empty()
                && ir.has_trait(passer, Trait::AllocationScope)
                && ir.is_defined_inside(buffer, passer);
            let is_stored = ir.is::<memref::Store>(op) && operand == 0;
            if leaves
                || is_stored
                || frees.contains(&ir.kind(op))
                || ir.has_trait(op, Trait::Unregistered)
            {
                return true;
            }
            let blocks = ir.regions(passer).iter().flat_map(|&region| ir.blocks(region));
            let passed = blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(passer));
            let holds_memory = |value: Value| ir.ty(value).is_memref() || ir.ty(value).is_tensor();
            pending.extend(passed.filter(|&&value| holds_memory(value) && seen.insert(value)));
        }
    }
    false
}
