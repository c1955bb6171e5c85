//! Rewrites the ops that stand for several loop nests as those nests, so that they can be scheduled.

use super::{decompose_softmax, lower_pack, lower_unpack};
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::linalg;
use tilewright_ir::{Op, Rewriter, match_op};

/// Expands what it can within `root`, and says whether there was any.
pub fn expand_composites(rw: &mut Rewriter, root: Op) -> bool {
    let mut changed = false;
    for op in rw.postorder(root) {
        changed |= match_op!(rw, op, {
            linalg::Softmax(_) => expand_softmax(rw, op).is_some(),
            linalg::Pack(pack) => is_static(rw, op).then(|| lower_pack(rw, pack, true)).is_some(),
            linalg::Unpack(unpack) => is_static(rw, op).then(|| lower_unpack(rw, unpack, true)).is_some(),
            _ => false
        });
    }
    changed
}

fn is_static(rw: &Rewriter, op: Op) -> bool {
    rw.operands(op).iter().all(|&operand| rw.ty(operand).is_static() && !rw.ty(operand).is_index())
}

/// The sum is at least one and far from overflow, so its reciprocal loses no range.
fn expand_softmax(rw: &mut Rewriter, op: Op) -> Option<()> {
    let quotient = decompose_softmax(rw, op).ok()?;
    let division = rw.children(quotient).find_map(|inner| rw.view::<arith::DivF>(inner));
    division
        .filter(|division| rw.ty(division.lhs(rw)).bits() >= Some(32))
        .map(|division| division.set_fastmath(rw, FastMath::ARCP));
    Some(())
}
