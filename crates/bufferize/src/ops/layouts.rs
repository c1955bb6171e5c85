//! Tenstorrent's layout ops. Their tensors have the shapes of their buffers by now.

use tilewright_ir::Type;
use tilewright_ir::dialects::tt::{self, Fields, Transfer};

use super::destination::{on_buffers, updates};
use crate::interface::{Access, Relation, Rule};

/// The output is written whole, and never read.
pub(super) const MOVE: Rule = Rule::new(|query, at| updates(query.ir, at, false), on_buffers);

pub(super) const GENERIC: Rule = Rule::new(
    |query, at| updates(query.ir, at, Transfer::of(query.ir, at.op).is_none()),
    on_buffers,
);

pub(super) const VIEW: Rule = Rule::new(
    |query, at| match at.operand {
        // Never a mere view, since a copy of the result would not have the operand's layout.
        0 => Access { reads: true, ..Access::view(query.ir.result(at.op, 0), Relation::Unknown) },
        _ => Access { writes: true, ..Access::default() },
    },
    |cx, op| {
        let (operands, shown) = (cx.operands(op), cx.rw.ty(cx.rw.result(op, 0)));
        let buffer = cx.type_for(shown, crate::Layout::Identity);
        let map = match Transfer::of(cx.rw, op) {
            Some(transfer) => transfer.view_map(cx.rw.ty(operands[0]), buffer),
            None => tilewright_ir::AffineMap::identity(buffer.rank()),
        };
        let layout = tt::buffer_type(shown).map(|_| Fields::View(map).named("tt.view"));
        let ty = Type::memref_in(buffer.shape(), buffer.element(), layout, buffer.space());
        let twin = cx.rebuild(op, |new| {
            (new.operands, new.result_types) = (operands.into(), [ty][..].into())
        });
        cx.replace(op, &[cx.rw.result(twin, 0)])
    },
);
