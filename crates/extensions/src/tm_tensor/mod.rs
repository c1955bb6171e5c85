//! Restates the ops of `tm_tensor` before any schedule, so that no later stage knows them.
//!
//! Attention becomes `linalg` ops, which a schedule treats as any others. Scans, scatters and
//! sorts have dependences that `linalg` cannot express, and become their final loops.

mod attention;
mod elements;
mod merge;
mod order;
mod parts;
mod scan;
mod scatter;
mod sort;

use tilewright_ir::dialects::tm_tensor;
use tilewright_ir::{Op, Rewriter, match_op};

pub fn expand_attention(rw: &mut Rewriter, root: Op) {
    for op in rw.postorder(root) {
        if let Some(attention) = rw.view::<tm_tensor::Attention>(op) {
            attention::expand(rw.before(op), attention);
        }
    }
}

pub(crate) fn make_loops(rw: &mut Rewriter, root: Op) {
    for op in rw.postorder(root) {
        if rw.is_erased(op) {
            continue;
        }
        match_op!(rw, op, {
            tm_tensor::Scan(scan) => scan::make_loops(rw.before(op), scan),
            tm_tensor::Scatter(scatter) => scatter::make_loops(rw.before(op), scatter),
            tm_tensor::Sort(sort) => sort::sort(rw.before(op), sort),
            tm_tensor::Topk(topk) => sort::topk(rw.before(op), topk),
            _ => ()
        });
    }
}
