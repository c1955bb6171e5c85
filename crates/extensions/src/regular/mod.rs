//! Restates the ops that no tiling could make fast as ops that it can.
//!
//! | Module | From | To |
//! |---|---|---|
//! | `assertions` | A body with `cf.assert` | A test of all points, then a body without effects |
//! | `results` | A sum with several independent results | One op for each |
//! | `extremes` | The place of a maximum or minimum | Plain reductions |
//! | `running_sums` | An online softmax | A maximum, then a plain sum |
//! | `indices` | An index with `mod`, `floordiv` or a negative factor | A `tensor.extract` in the body |
//! | `rows` | A gather that is the same for all channels | Loads of rows from a transposed table |
//! | `phases` | A convolution over inserted zeros | One small convolution for each phase |
//!
//! Before those, each `arith` or `math` op on whole tensors becomes a `linalg.generic`.
//! Each keeps every result, with infinities, NaN and signed zeros, up to the order of sums.

mod assertions;
mod draft;
mod extremes;
mod indices;
mod phases;
mod results;
mod rows;
mod running_sums;

pub(crate) use draft::{Draft, Operand, Replica, sources};
pub use indices::rises_linearly;

use crate::labels::Heirs;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op, Rewriter};
use tilewright_transforms::convert::elementwise_to_linalg;

/// Replaces `op` and gives what takes over its label, or leaves it alone.
type Restatement = fn(&mut Rewriter, Structured) -> Option<Op>;

const RESTATEMENTS: [(&str, Restatement); 7] = [
    ("test", assertions::hoist),
    ("result", results::split),
    ("search", extremes::by_reductions),
    ("pass", running_sums::in_two_passes),
    ("lookup", indices::as_lookups),
    ("row", rows::channels_last),
    ("phase", phases::separate),
];

/// Restates what it can within `root`. Says whether anything changed.
pub fn regularize(rw: &mut Rewriter, root: Op) -> bool {
    let mut changed = false;
    for op in rw.postorder(root) {
        let heirs = Heirs::of(rw, op);
        if elementwise_to_linalg(rw.before(op), op).is_some() {
            heirs.label(rw, None, "map");
            changed = true;
        }
    }
    for (word, restate) in RESTATEMENTS {
        for op in rw.postorder(root) {
            let Some(target) = Structured::of(rw, op).filter(|op| op.is_on_tensors(rw)) else {
                continue;
            };
            let heirs = Heirs::of(rw, op);
            if let Some(successor) = restate(rw.before(op), target) {
                heirs.label(rw, Some(successor), word);
                changed = true;
            }
        }
    }
    changed
}

/// Whether `op` reduces a value with its place, or a maximum with a sum that depends on it.
pub fn reduces_pair(ir: &Ir, op: Op) -> bool {
    let op = Structured::of(ir, op).filter(|op| op.is_on_tensors(ir));
    op.is_some_and(|op| extremes::is_search(ir, op) || running_sums::is_running_sum(ir, op))
}

/// Restates an op that [reduces a pair](reduces_pair). Gives the plain reductions, which have its loops.
pub fn take_pair_apart(rw: &mut Rewriter, op: Op) -> Vec<Op> {
    let (first_new, heirs) = (rw.op_count(), Heirs::of(rw, op));
    let successor = extremes::by_reductions(rw.before(op), Structured(op))
        .or_else(|| running_sums::in_two_passes(rw, Structured(op)));
    heirs.label(rw, successor, "pair");
    let reduces = |&op: &Op| {
        !rw.is_erased(op) && Structured::of(rw, op).is_some_and(|op| !op.is_all_parallel(rw))
    };
    rw.ops_since(first_new).filter(reduces).collect()
}
