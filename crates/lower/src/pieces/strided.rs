//! Loads every second, third or fourth element of a row as whole vectors, which are then shuffled.

use super::geometry::Piece;
use crate::access::Access;
use crate::rearrange::{self, ANY_LANE};
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Ir, Mixed, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// With a longer stride, most of what was loaded would be dropped.
const MAX_STRIDE: i64 = 4;

/// A view that skips elements along the last dimension of a buffer, which lies along memory.
pub struct Strided {
    view: Slice,
    stride: i64,
}

impl Strided {
    /// If the lanes of `piece` run along such a view.
    pub fn of(ir: &Ir, access: &Access, piece: &Piece) -> Option<Self> {
        let view = Slice::of(ir, ir.defined_by::<memref::Subview>(access.buffer)?.0)?;
        let stride = emit::fold(ir, *view.strides.last()?).as_const()?;
        let (dim, count) = piece.lanes?;
        let suits = (2..=MAX_STRIDE).contains(&stride)
            && count > 1
            && dim + 1 == access.offsets.len()
            && view.dropped_dims(ir).last() == Some(&false)
            && ir.ty(view.whole).strides_and_offset()?.0.last() == Some(&1);
        suits.then_some(Self { view, stride })
    }

    /// `count` elements of the view, from `first` on. No load reaches past the last of them.
    pub fn load(&self, rw: &mut Rewriter, first: &[Value], count: i64) -> Value {
        let Self { view, stride } = self;
        let (mut kept, mut start) = (first.iter(), Vec::new());
        for (dim, is_dropped) in view.dropped_dims(rw).into_iter().enumerate() {
            let index = (!is_dropped)
                .then(|| kept.next())
                .flatten()
                .map_or(Mixed::Const(0), |&index| index.into());
            let [offset, at, step] = emit::variables();
            start.push(emit::apply(
                rw,
                offset + at * step,
                &[view.offsets[dim], index, view.strides[dim]],
            ));
        }
        let (ty, span) =
            (Type::vector(&[count], rw.ty(view.whole).element()), (count - 1) * stride + 1);
        let run = |rw: &mut Rewriter, from: i64| {
            let mut at = start.clone();
            at[start.len() - 1] = emit::add(rw, start[start.len() - 1], from);
            let indices = emit::values(rw, &at);
            vector::Load::build(rw, ty, view.whole, &indices).result(rw)
        };
        // For each lane, where `picked` holds it so far.
        let (mut picked, mut places) =
            (run(rw, 0), (0..count).map(|lane| lane * stride).collect::<Vec<_>>());
        for from in (count..span).step_by(count as usize).map(|from| from.min(span - count)) {
            let source = |lane: i64| match lane * stride {
                wanted if wanted < from => places[lane as usize],
                wanted if wanted < from + count => count + wanted - from,
                _ => ANY_LANE,
            };
            let next = run(rw, from);
            picked =
                rearrange::shuffle(rw, picked, next, &(0..count).map(source).collect::<Vec<_>>());
            places = (0..count).collect();
        }
        picked
    }
}
