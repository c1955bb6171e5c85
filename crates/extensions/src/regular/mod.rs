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
use tilewright_ir::{Op, Rewriter};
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
