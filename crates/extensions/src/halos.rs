//! Lets a tile take one slice of a producer, in place of several that overlap.
//!
//!     p[0..][i..i+8] + p[2..][i..i+8]   =>   h = p[i..i+10]; h[0..8] + h[2..10]
//!
//! The producer is then computed once for the tile, with a halo, and not once for each shift.

use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};
use tilewright_transforms::emit::{self, Window};

/// A tensor as a part of another of the same rank, at constant offsets.
pub struct Shift {
    pub source: Value,
    pub offsets: Vec<i64>,
}

impl Shift {
    pub fn of(ir: &Ir, value: Value) -> Option<Self> {
        let slice = Slice::of(ir, ir.defined_by::<tensor::ExtractSlice>(value)?.0)?;
        let window = plain_window(ir, &slice)?;
        let offsets =
            window.offsets.iter().map(|offset| offset.as_const()).collect::<Option<_>>()?;
        Some(Self { source: slice.whole, offsets })
    }
}

fn plain_window(ir: &Ir, slice: &Slice) -> Option<Window> {
    let keeps_rank = ir.ty(slice.part).rank() == ir.ty(slice.whole).rank();
    Some(Window::of(ir, slice)).filter(|window| keeps_rank && window.has_unit_strides())
}

/// A tile's slice of a shift of the producer.
struct Taken {
    slice: Op,
    window: Window,
    shift: Vec<i64>,
}

/// `slices` are the new ones of some tiles, in the order of the program.
pub(crate) fn merge_shifted(rw: &mut Rewriter, produced: Value, slices: &[Op]) {
    let taken = |&op: &Op| {
        let slice = Slice::of(rw, op)?;
        let shift = Shift::of(rw, slice.whole).filter(|shift| shift.source == produced)?.offsets;
        Some(Taken { slice: op, window: plain_window(rw, &slice)?, shift })
    };
    let mut waiting: Vec<_> = slices.iter().filter_map(taken).collect();
    while let Some(first) = waiting.first() {
        let (place, window) = (first.slice, first.window.clone());
        let joins = |other: &Taken| {
            rw.parent_block(other.slice) == rw.parent_block(place)
                && other.window.is_same(rw, &window)
        };
        let (alike, others): (Vec<_>, Vec<_>) =
            waiting.into_iter().partition(|other| other.slice == place || joins(other));
        take_from_hull(rw, produced, &alike);
        waiting = others;
    }
}

fn take_from_hull(rw: &mut Rewriter, produced: Value, alike: &[Taken]) {
    let (mut hull, mut least) = (alike[0].window.clone(), Vec::new());
    rw.before(alike[0].slice);
    for dim in 0..hull.sizes.len() {
        let shifts = || alike.iter().map(|taken| taken.shift[dim]);
        let (low, high) = (shifts().min().unwrap_or(0), shifts().max().unwrap_or(0));
        hull.offsets[dim] = emit::add(rw, hull.offsets[dim], low);
        hull.sizes[dim] = emit::add(rw, hull.sizes[dim], high - low);
        least.push(low);
    }
    let hull = emit::slice(rw, produced, &hull);
    for Taken { slice, window, shift } in alike {
        let offsets = shift.iter().zip(&least).map(|(own, least)| Mixed::Const(own - least));
        let part = emit::slice(
            rw.before(*slice),
            hull,
            &Window::new(offsets.collect(), window.sizes.clone()),
        );
        let ty = rw.ty(rw.result(*slice, 0));
        let part = emit::cast(rw, part, ty);
        rw.replace_op(*slice, &[part]);
    }
}
