//! Lets memory work while a row is being computed.
//!
//! A row's first pass waits for its input and its last for its output, while a long calculation
//! between them leaves memory idle. So that one fetches the next input row, and this output row.

use super::geometry::Piece;
use super::memory::contiguous_dim;
use crate::access::Access;
use tilewright_analysis::memory;
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Ir, Op, Rewriter, Type};
use tilewright_machine::CACHE_LINE_BYTES;
use tilewright_transforms::emit;

/// How far around an op its row's accesses are looked for.
const NEIGHBOURS: usize = 64;
const KEEP_CLOSE: i64 = 3;

/// An access to fetch ahead, and whether it writes.
pub struct Stream(Access, bool);

/// The accesses around `op` to rows of the caller's arrays that have the shape of `ty`.
pub fn streams_around(ir: &Ir, op: Op, ty: Type) -> Vec<Stream> {
    if ir.parent_op(op).is_none_or(|parent| Loop::of(ir, parent).is_none()) {
        return Vec::new();
    }
    let earlier = std::iter::successors(Some(op), |&op| ir.prev_op(op))
        .take(NEIGHBOURS)
        .filter(|&op| !ir.results(op).is_empty());
    let later = std::iter::successors(Some(op), |&op| ir.next_op(op))
        .take(NEIGHBOURS)
        .filter(|&op| ir.results(op).is_empty());
    let stream = |other: Op| {
        let access = Access::of(ir, other).filter(|access| access.ty.shape() == ty.shape())?;
        let mut place =
            access.offsets.iter().filter_map(|offset| offset.as_value()).chain([access.buffer]);
        let is_far = ir.defining_op(memory::root(ir, access.buffer)).is_none();
        let is_known = place.all(|value| ir.is_visible_at(value, op));
        (is_far && is_known && contiguous_dim(ir, &access).is_some())
            .then(|| Stream(access, ir.results(other).is_empty()))
    };
    earlier.chain(later).filter_map(stream).collect()
}

impl Stream {
    /// Fetches the lines that correspond to `piece`. An address past the end does no harm.
    pub fn fetch(&self, rw: &mut Rewriter, piece: &Piece) {
        let (Self(access, is_write), Some((along, count))) = (self, piece.lanes) else { return };
        let per_line = CACHE_LINE_BYTES / access.ty.element().bytes().unwrap_or(8) as i64;
        let ahead = if *is_write { 0 } else { access.ty.element_count().unwrap_or(0) };
        for first in (0..count).step_by(per_line as usize) {
            let mut at = piece.at.clone();
            at[along] = at[along].shifted(first + ahead);
            let indices: Vec<_> = at
                .iter()
                .zip(&access.offsets)
                .map(|(coord, &start)| coord.after(rw, start))
                .collect();
            let indices = emit::values(rw, &indices);
            memref::Prefetch::build(rw, access.buffer, &indices, *is_write, KEEP_CLOSE, true);
        }
    }
}
