//! Rewrites the ops that stand for several loop nests as those nests, so that they can be scheduled.

use crate::labels::Heirs;
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::linalg;
use tilewright_ir::{Op, Rewriter, match_op};
use tilewright_transforms::structured::{
    decompose_softmax, decompose_winograd, lower_pack, lower_unpack,
};

/// Expands what it can within `root`, and spells out the fills that sums lack. Says whether
/// anything changed.
pub fn expand_composites(rw: &mut Rewriter, root: Op) -> bool {
    let mut changed = super::undefined::start_from_zeros(rw, root);
    for op in rw.postorder(root) {
        let heirs = Heirs::of(rw, op);
        match_op!(rw, op, {
            linalg::Softmax(_) => expand_softmax(rw, op),
            linalg::Pack(pack) => _ = lower_pack(rw, pack, false),
            linalg::Unpack(unpack) => _ = lower_unpack(rw, unpack, false),
            _ => if rw.name(op).starts_with("linalg.winograd") {
                _ = decompose_winograd(rw, op);
            }
        });
        if rw.is_erased(op) {
            heirs.label(rw, None, "part");
            changed = true;
        }
    }
    changed
}

/// The sum is at least one and far from overflow, so its reciprocal loses no range.
fn expand_softmax(rw: &mut Rewriter, op: Op) {
    let Ok(quotient) = decompose_softmax(rw, op) else { return };
    let division = rw.children(quotient).find_map(|inner| rw.view::<arith::DivF>(inner));
    if let Some(division) = division.filter(|division| rw.ty(division.lhs(rw)).bits() >= Some(32)) {
        division.set_fastmath(rw, FastMath::ARCP);
    }
}
