//! Lets both branches of a choice fill one buffer, in place of each making its own.
//!
//!     y = if c { a = alloc(n); f(a); a } else { b = alloc(n); g(b); b }
//!     =>   y = alloc(n); if c { f(y) } else { g(y) }
//!
//! The versions of a kernel are such branches. Afterwards they are a loop nest like any other:
//! equal ones are compiled once, and their result has known sizes and a place in the scratch memory.

use tilewright_ir::dialects::{memref, scf};
use tilewright_ir::{Block, Ir, Op, Rewriter};
use tilewright_transforms::simplify;

pub fn share_allocations(rw: &mut Rewriter, function: Op) {
    let mut changed = false;
    for choice in rw.postorder(function) {
        if rw.is_erased(choice) || !rw.is::<scf::If>(choice) {
            continue;
        }
        for position in 0..rw.results(choice).len() {
            let Some([kept, twin]) = equal_allocations(rw, choice, position) else { continue };
            let buffer = rw.result(kept, 0);
            rw.before(choice).move_here(kept);
            rw.replace_op(twin, &[buffer]);
            rw.replace_uses(rw.result(choice, position), buffer);
            changed = true;
        }
    }
    if changed {
        simplify::canonicalize(rw, function);
    }
}

/// What the two branches make and give as result `position`, if one could stand for both.
fn equal_allocations(ir: &Ir, choice: Op, position: usize) -> Option<[Op; 2]> {
    let own_allocation = |branch: Block| {
        let buffer = ir.yielded(branch)[position];
        let made = ir.defined_by::<memref::Alloc>(buffer)?.0;
        let is_given_once =
            ir.yielded(branch).iter().filter(|&&other| other == buffer).count() == 1;
        (ir.parent_block(made) == Some(branch) && is_given_once).then_some(made)
    };
    let [first, second] = [0, 1].map(|at| own_allocation(ir.entry_block(ir.regions(choice)[at])?));
    let (first, second) = first.zip(second)?;
    let alignment = |op: Op| memref::Alloc(op).alignment(ir);
    (ir.operands(first) == ir.operands(second) && alignment(first) == alignment(second))
        .then_some([first, second])
}
