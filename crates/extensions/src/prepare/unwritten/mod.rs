//! Makes memory zero wherever the program may read it before it writes it.
//!
//!     e = empty; r = insert_slice x into e; return r   =>   r = insert_slice x into zeros
//!
//! `tensors` and `buffers` follow what is still unwritten (`gaps`) from op to op. What they prove
//! to be overwritten first, or never read, is left as it is.

mod buffers;
mod gaps;
mod tensors;

use tilewright_analysis::bounds::Bounds;
use tilewright_analysis::memory::is_allocation;
use tilewright_ir::conventions::UNWRITTEN;
use tilewright_ir::dialects::{bufferization, gpu, memref, tensor, ub};
use tilewright_ir::{Attr, Ir, Op, Rewriter, Type, Use, Value};
use tilewright_transforms::emit;

/// Allocations are only marked, since a fill would be one more op for the schedule.
pub fn zero(rw: &mut Rewriter, module: Op, ops: &[Op]) {
    let mut bounds = Bounds::new(rw);
    let (mut tensors, mut allocations) = (Vec::new(), Vec::new());
    for &op in ops {
        let &[made] = rw.results(op) else { continue };
        if !has_zero(rw.ty(made)) {
            continue;
        }
        if is_blank_tensor(rw, op) {
            let seen = rw.uses(made).filter(|&at| tensors::sees_unwritten(rw, &mut bounds, at));
            tensors.extend(seen.map(|at| (op, at)));
        } else if is_allocation(rw, op) && buffers::sees_unwritten(rw, &mut bounds, op) {
            allocations.push(op);
        }
    }
    for (blank, at) in tensors {
        give_zeros(rw, blank, at);
    }
    for allocation in allocations {
        // The threads of a block share such a buffer, and nothing would order their fills.
        if gpu::space_of(rw.ty(rw.result(allocation, 0))) != Some(gpu::AddressSpace::Workgroup) {
            rw.set_attr(allocation, UNWRITTEN, Some(Attr::unit()));
        }
    }
    zero_globals(rw, module);
}

/// Fills the allocations that [`zero`] has marked.
pub fn fill_allocations(rw: &mut Rewriter, module: Op) {
    for op in rw.preorder(module) {
        if is_allocation(rw, op) && rw.attr(op, UNWRITTEN).is_some() {
            rw.set_attr(op, UNWRITTEN, None);
            let buffer = rw.after(op).result(op, 0);
            let zero = emit::zero(rw, rw.ty(buffer).element());
            if rw.ty(zero).is_vector() {
                store_everywhere(rw, zero, buffer);
            } else {
                emit::fill(rw, zero, buffer);
            }
        }
    }
}

fn store_everywhere(rw: &mut Rewriter, element: Value, buffer: Value) {
    let ranges: Vec<_> = emit::dims(rw, buffer).into_iter().map(emit::Range::up_to).collect();
    emit::for_nest(rw, &ranges, &[], |rw, indices, _| {
        memref::Store::build(rw, element, buffer, indices);
        Vec::new()
    });
}

/// Whether `ty` is a ranked tensor or memref with elements that a constant can state.
fn has_zero(ty: Type) -> bool {
    let element = if ty.is_memref() { ty.element().element() } else { ty.element() };
    (ty.is_tensor() || ty.is_memref())
        && !ty.is_unranked()
        && (element.is_float() || element.is_signless_int() || element.is_index())
}

fn is_blank_tensor(ir: &Ir, op: Op) -> bool {
    let ty = ir.ty(ir.result(op, 0));
    ir.is::<tensor::Empty>(op)
        || ir.view::<bufferization::AllocTensor>(op).is_some_and(|alloc| alloc.copy(ir).is_none())
        || ir.is::<ub::Poison>(op) && ty.is_tensor() && ty.is_static()
}

fn give_zeros(rw: &mut Rewriter, blank: Op, at: Use) {
    rw.before(blank);
    let ty = rw.ty(rw.result(blank, 0));
    let alloc = rw.view::<bufferization::AllocTensor>(blank);
    if alloc.is_some_and(|alloc| alloc.copy(rw).is_some()) {
        return;
    }
    let sizes = alloc.map_or(rw.operands(blank), |alloc| alloc.dynamic_sizes(rw)).to_vec();
    let zero = emit::zero(rw, ty.element());
    let zeros = tensor::Splat::build(rw, ty, zero, &sizes);
    rw.set_attr(zeros.0, UNWRITTEN, Some(Attr::string(rw.name(blank))));
    let zeros = zeros.aggregate(rw);
    if alloc.is_some() {
        // It stays, since it says where the buffer is to be, and starts as a copy.
        rw.set_operand_group(blank, 0, &[]);
        rw.set_operand_group(blank, 1, &[zeros]);
    } else {
        rw.set_operand(at.op, at.operand, zeros);
    }
}

fn zero_globals(rw: &mut Rewriter, module: Op) {
    for op in rw.preorder(module) {
        let Some(global) = rw.view::<memref::Global>(op) else { continue };
        let (ty, is_blank) = (global.ty(rw), global.initial_value(rw) == Some(Attr::unit()));
        if is_blank && has_zero(ty) && ty.element().is_scalar() && gpu::space_of(ty).is_none() {
            let zeros = Attr::number(0.0, Type::tensor(ty.shape(), ty.element()));
            global.set_initial_value(rw, Some(zeros));
        }
    }
}
