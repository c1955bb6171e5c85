//! Why each allocation and copy exists, as `--remarks=memory` shows it.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::memref;
use tilewright_ir::{Diagnostic, Ir, Op, Type, Use, Value};

#[derive(Clone, Copy, Debug)]
pub(super) enum Reason {
    ReadAfterWrite {
        write: Use,
        read: Use,
    },
    /// Two writes would use one buffer at the same time.
    Overlap {
        write: Op,
        other: Op,
    },
    ReadOnly {
        write: Op,
        value: Value,
    },
    /// Every iteration of a parallel loop would write the same buffer.
    Race {
        write: Op,
    },
    /// No conflict is behind it. The text follows "because".
    Stated(&'static str),
}

impl Reason {
    /// The op whose write is in the way.
    pub fn writer(self) -> Option<Op> {
        match self {
            Self::ReadAfterWrite { write, .. } => Some(write.op),
            Self::Overlap { write, .. } | Self::ReadOnly { write, .. } | Self::Race { write } => {
                Some(write)
            }
            Self::Stated(_) => None,
        }
    }

    /// Completes a diagnostic's message with "because ...", and points at the ops involved.
    pub fn explain(self, ir: &Ir, mut diagnostic: Diagnostic) -> Diagnostic {
        let by = |op: Op, does: &str| (ir.loc(op), format!("`{}` {does}", ir.name(op)));
        let (why, second) = match self {
            Self::ReadAfterWrite { read, .. } => (
                "a write would change what a later read must see",
                Some(by(read.op, "then reads the old contents")),
            ),
            Self::Overlap { other, .. } => {
                ("two writes would share one buffer", Some(by(other, "writes it meanwhile")))
            }
            Self::ReadOnly { value, .. } => {
                let note = (ir.value_loc(value), "it comes from here, and is read-only".to_owned());
                ("the buffer must not be written", Some(note))
            }
            Self::Race { .. } => ("all iterations of a parallel loop would write one buffer", None),
            Self::Stated(why) => (why, None),
        };
        diagnostic.message = format!("{}, because {why}", diagnostic.message);
        diagnostic
            .notes
            .extend(self.writer().map(|op| by(op, "writes the buffer")).into_iter().chain(second));
        diagnostic
    }
}

/// The reasons for the allocations and copies that bufferization made.
#[derive(Debug, Default)]
pub struct Report {
    pub(super) reasons: FxHashMap<Op, Reason>,
}

impl Report {
    /// A remark for each allocation and copy that is in `root` now, in the order of the text.
    pub fn remarks(&self, ir: &Ir, root: Op) -> Vec<Diagnostic> {
        let remark = |op: Op| {
            let reason = self.reasons.get(&op);
            let what = if ir.is::<memref::Alloc>(op) || ir.is::<memref::Alloca>(op) {
                format!("allocates {}", size_of(ir.ty(ir.result(op, 0))))
            } else if ir.is::<memref::Copy>(op) || reason.is_some() {
                format!("copies {}", size_of(ir.ty(ir.operand(op, 0))))
            } else {
                return None;
            };
            let remark = Diagnostic::remark(ir.loc(op), what);
            Some(match reason {
                Some(reason) => reason.explain(ir, remark),
                None => remark,
            })
        };
        ir.preorder(root).into_iter().filter_map(remark).collect()
    }
}

fn size_of(buffer: Type) -> String {
    let sizes = buffer
        .shape()
        .iter()
        .map(|&size| if size < 0 { "?x".to_owned() } else { format!("{size}x") });
    let shape = format!("{}{}", sizes.collect::<String>(), buffer.element());
    match super::buffers::bytes_of(buffer) {
        Some(bytes) => format!("{bytes} bytes ({shape})"),
        None => format!("a run-time number of bytes ({shape})"),
    }
}
