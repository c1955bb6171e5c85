//! The elements of a tensor or buffer that may still be unwritten, as a list of boxes.

use tilewright_analysis::bounds::{Bounds, Sum};
use tilewright_ir::dialects::{memref, tensor};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{Ir, Op, Value, match_op};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::structured::Coverage;
use tilewright_transforms::vector::Transfer;

/// A write that would leave more boxes than this is ignored, which bounds the work for each op.
const MAX_BOXES: usize = 64;

/// The indices from `start` up to `end`, in one dimension.
#[derive(Clone)]
struct Span {
    start: Sum,
    end: Sum,
}

#[derive(Clone, Default)]
pub struct Gaps {
    boxes: Vec<Vec<Span>>,
}

impl Gaps {
    pub fn all_of(ir: &Ir, bounds: &mut Bounds, shaped: Value) -> Self {
        let whole = |dim| Span { start: 0.into(), end: bounds.of_dim(shaped, dim) };
        Self { boxes: vec![(0..ir.ty(shaped).rank()).map(whole).collect()] }
    }

    pub fn is_empty(&self) -> bool {
        self.boxes.is_empty()
    }

    /// Whether `window` may hold an unwritten element.
    pub fn meets(&self, bounds: &mut Bounds, window: &Window) -> bool {
        match spans(bounds, window) {
            Some(window) => self.boxes.iter().any(|gap| !are_apart(bounds, gap, &window)),
            None => !self.is_empty(),
        }
    }

    /// What is left when all of `window` has been written.
    pub fn without(&self, bounds: &mut Bounds, window: &Window) -> Self {
        let Some(window) = spans(bounds, window) else { return self.clone() };
        let boxes: Vec<_> =
            self.boxes.iter().flat_map(|gap| subtract(bounds, gap, &window)).collect();
        if boxes.len() > MAX_BOXES { self.clone() } else { Self { boxes } }
    }
}

fn spans(bounds: &mut Bounds, window: &Window) -> Option<Vec<Span>> {
    if !window.has_unit_strides() {
        return None;
    }
    let span = |(&offset, &size)| {
        let start = bounds.of(offset);
        Some(Span { end: start.plus(&bounds.of(size))?, start })
    };
    window.offsets.iter().zip(&window.sizes).map(span).collect()
}

fn are_apart(bounds: &Bounds, a: &[Span], b: &[Span]) -> bool {
    a.iter()
        .zip(b)
        .any(|(a, b)| bounds.proves_le(&a.end, &b.start) || bounds.proves_le(&b.end, &a.start))
}

/// Boxes that hold all of `gap` that lies outside `window`: in each dimension, the slab before the
/// window and the slab after it.
fn subtract(bounds: &Bounds, gap: &[Span], window: &[Span]) -> Vec<Vec<Span>> {
    if are_apart(bounds, gap, window) {
        return vec![gap.to_vec()];
    }
    let (mut slabs, mut rest) = (Vec::new(), gap.to_vec());
    for (dim, (own, cut)) in gap.iter().zip(window).enumerate() {
        let before = Span { start: own.start.clone(), end: cut.start.clone() };
        let after = Span { start: cut.end.clone(), end: own.end.clone() };
        for side in [before, after] {
            if !bounds.proves_le(&side.end, &side.start) {
                let mut slab = rest.clone();
                slab[dim] = side;
                slabs.push(slab);
            }
        }
        if bounds.proves_le(&own.start, &cut.start) {
            rest[dim].start = cut.start.clone();
        }
        if bounds.proves_le(&cut.end, &own.end) {
            rest[dim].end = cut.end.clone();
        }
    }
    slabs
}

/// The part of a tensor or buffer that a slice, a transfer or an access to one element names.
pub fn window_of(ir: &Ir, op: Op) -> Option<Window> {
    let point =
        |indices: &[Value]| Window::new(emit::fold_all(ir, indices), vec![1.into(); indices.len()]);
    if let Some(transfer) = Transfer::of(ir, op) {
        let mut window = point(&transfer.indices);
        for (index, &lanes) in transfer.map.results().iter().zip(transfer.vector.shape()) {
            if let Some(dim) = index.as_dim() {
                window.sizes[dim] = lanes.into();
            }
        }
        return (!transfer.vector.scalable().contains(&true)).then_some(window);
    }
    match_op!(ir, op, {
        tensor::Extract(extract) => Some(point(extract.indices(ir))),
        tensor::Insert(insert) => Some(point(insert.indices(ir))),
        memref::Load(load) => Some(point(load.indices(ir))),
        memref::Store(store) => Some(point(store.indices(ir))),
        _ => Some(Window::of(ir, &Slice::of(ir, op)?))
    })
}

/// The window of a write, if no mask may keep it from writing all of that.
pub fn written_window(ir: &Ir, op: Op) -> Option<Window> {
    let is_masked = Transfer::of(ir, op).is_some()
        && Transfer::unwrapped(ir, op).is_none_or(|transfer| transfer.mask.is_some());
    window_of(ir, op).filter(|_| !is_masked)
}

/// Whether the iterations of `looped`, each of which writes `window` at `site`, write all of `whole`.
pub fn is_covered(
    ir: &Ir,
    bounds: &mut Bounds,
    whole: Value,
    window: &Window,
    site: Op,
    looped: Op,
) -> bool {
    Coverage::prove(ir, whole, window, emit::standing_place(ir, site), looped)
        .is_ok_and(|coverage| coverage.is_complete(bounds, whole))
}
