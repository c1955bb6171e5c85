//! Lets a result of open size be computed in the caller's memory, as those of fixed size are.
//!
//!     a = alloc(n); ..; return expand(a)   =>   r = alloc(1, n) {result 0}; a = view(r); ..
//!
//! The code generator asks the caller for such an allocation, once its sizes are known.

use super::entry::dense_view;
use tilewright_analysis::calls;
use tilewright_ir::conventions::RESULT;
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::{Attr, Ir, Mixed, Op, Rewriter, Type, Value, match_op};
use tilewright_machine::CACHE_LINE_BYTES;
use tilewright_transforms::emit;

/// `entry` has been lowered.
pub fn place_with_caller(rw: &mut Rewriter, entry: Op) {
    // Each allocation must run once in a call.
    let (&[body], None) = (rw.blocks(rw.regions(entry)[0]), calls::first_user(rw, entry)) else {
        return;
    };
    let Some(exit) = rw.last_op(body).filter(|&op| rw.is::<func::Return>(op)) else { return };
    for (position, result) in rw.operands(exit).to_vec().into_iter().enumerate() {
        let found =
            allocation_of(rw, result).filter(|found| rw.parent_block(found.0) == Some(body));
        if let Some(allocation) = found {
            place(rw, allocation, result, position);
        }
    }
}

fn place(
    rw: &mut Rewriter,
    allocation: memref::Alloc,
    result: Value,
    position: usize,
) -> Option<()> {
    let (buffer, ty) = (allocation.memref(rw), rw.ty(result));
    let sizes = sizes_at(rw.before(allocation.0), result, allocation.0)?;
    let sizes = emit::sizes_for(rw, &sizes, ty.shape());
    let whole = memref::Alloc::build(rw, ty, &Mixed::split(&sizes).1, &[]);
    rw.set_attr(whole.0, RESULT, Some(Attr::int(position as i64, Type::int(64))));
    // The view is checked against the allocation, in case a reshape claims too few elements.
    let (own_sizes, whole) = (emit::dims(rw, buffer), whole.memref(rw));
    let view = dense_view(rw, whole, rw.ty(buffer), &own_sizes);
    rw.replace_op(allocation.0, &[view]);
    Some(())
}

/// The plain allocation whose elements `value` has, all and in order.
fn allocation_of(ir: &Ir, value: Value) -> Option<memref::Alloc> {
    let (op, ty) = (ir.defining_op(value)?, ir.ty(value));
    if !ty.is_memref() || ty.is_unranked() || ty.layout().is_some() {
        return None;
    }
    match_op!(ir, op, {
        memref::Alloc(allocation) => (allocation.alignment(ir) <= Some(CACHE_LINE_BYTES)).then_some(allocation),
        memref::ExpandShape(_) => allocation_of(ir, ir.operand(op, 0)),
        memref::CollapseShape(_) => allocation_of(ir, ir.operand(op, 0)),
        memref::Cast(_) => allocation_of(ir, ir.operand(op, 0)),
        _ => None,
    })
}

/// The sizes of a view of `allocation`, if they are known before that is made.
fn sizes_at(rw: &mut Rewriter, view: Value, allocation: Op) -> Option<Vec<Mixed>> {
    let op = rw.defining_op(view)?;
    match_op!(rw, op, {
        memref::ExpandShape(expand) => {
            let open = expand.output_shape(rw);
            let are_known = open.iter().all(|&size| rw.is_visible_at(size, allocation));
            are_known.then(|| Mixed::join(expand.static_output_shape(rw), open))
        },
        memref::CollapseShape(collapse) => {
            let parts = sizes_at(rw, rw.operand(op, 0), allocation)?;
            let groups = collapse.reassociation(rw);
            let product = |group: &Vec<usize>| emit::product(rw, group.iter().map(|&dim| parts[dim]));
            Some(groups.iter().map(product).collect())
        },
        memref::Cast(_) => sizes_at(rw, rw.operand(op, 0), allocation),
        _ => Some(emit::dims(rw, view)),
    })
}
