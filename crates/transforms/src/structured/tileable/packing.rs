//! Tiles of `linalg.pack`, whose loops run over its outer dimensions, and of `linalg.unpack`, whose
//! loops run over its plain result.

use super::by_maps::may_be_idle;
use super::{Piece, Tileable, all_dims};
use crate::emit::{self, Window};
use crate::structured::packing::Layout;
use crate::structured::rebuild::with_operands;
use tilewright_analysis::bounds;
use tilewright_ir::dialects::linalg::{Pack, Unpack};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};

/// The window of a packed tensor with these outer dimensions and whole inner tiles.
fn with_whole_tiles(rw: &mut Rewriter, packed: Value, outer: &Window) -> Window {
    let mut window = Window::leading(emit::dims_as_typed(rw, packed));
    window.offsets[..outer.sizes.len()].copy_from_slice(&outer.offsets);
    window.sizes[..outer.sizes.len()].copy_from_slice(&outer.sizes);
    window
}

fn on_slices(rw: &mut Rewriter, op: Op, source: Value, destination: Value) -> Op {
    let operands = [&[source, destination], &rw.operands(op)[2..]].concat();
    with_operands(rw, op, &operands)
}

impl Tileable for Pack {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        (0..ir.ty(self.source(ir)).rank()).map(|dim| (self.dest(ir), dim)).collect()
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let (layout, source) = (Layout::of(rw, self.0), self.source(rw));
        let mut plain = tile.clone();
        for (outer, &dim) in layout.outer_order.iter().enumerate() {
            let length = layout.tile_of(dim).unwrap_or(1.into());
            plain.offsets[dim] = emit::mul(rw, tile.offsets[outer], length);
            plain.sizes[dim] = emit::mul(rw, tile.sizes[outer], length);
            if self.padding_value(rw).is_some() {
                let (extent, [size, all, start]) = (emit::dim(rw, source, dim), emit::variables());
                plain.sizes[dim] = emit::min(
                    rw,
                    &[size, all - start],
                    &[plain.sizes[dim], extent, plain.offsets[dim]],
                );
                if may_be_idle(rw, tile.sizes[outer]) {
                    plain.sizes[dim] = emit::max_of(rw, plain.sizes[dim], 0);
                }
            }
        }
        let window = with_whole_tiles(rw, self.dest(rw), tile);
        let (source, destination) =
            (emit::slice(rw, source, &plain), emit::slice(rw, destinations[0], &window));
        let tiled = on_slices(rw, self.0, source, destination);
        Piece::of(rw, tiled)
    }

    fn result_window(&self, rw: &mut Rewriter, _: usize, tile: &Window) -> Window {
        with_whole_tiles(rw, self.dest(rw), tile)
    }

    fn result_loops(&self, ir: &Ir, _: usize) -> Vec<Option<usize>> {
        let loops = ir.ty(self.source(ir)).rank();
        (0..ir.ty(self.dest(ir)).rank()).map(|dim| (dim < loops).then_some(dim)).collect()
    }
}

impl Tileable for Unpack {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.dest(ir))
    }

    /// A tile that starts or ends within an inner tile unpacks all that it touches, then cuts.
    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let layout = Layout::of(rw, self.0);
        let (mut outer, mut wanted) = (tile.clone(), Window::leading(tile.sizes.clone()));
        let (mut unpacked, mut is_aligned) = (tile.sizes.clone(), true);
        for (position, &dim) in layout.outer_order.iter().enumerate() {
            let (offset, size) = (tile.offsets[dim], tile.sizes[dim]);
            let Some(length) = layout.tile_of(dim) else {
                (outer.offsets[position], outer.sizes[position]) = (offset, size);
                continue;
            };
            outer.offsets[position] = emit::floor_div(rw, offset, length);
            let most = bounds::upper(rw, size);
            let divides =
                |number: i64| length.as_const().is_some_and(|length| number % length == 0);
            if most.is_some_and(divides) && divides(emit::known_divisor(rw, offset)) {
                // A dimension that no loop cuts may be empty.
                let is_whole = offset == Mixed::Const(0);
                let may_be_empty =
                    may_be_idle(rw, size) || is_whole && bounds::lower(rw, size) < Some(1);
                let is_single = most == length.as_const() && !may_be_empty;
                outer.sizes[position] =
                    if is_single { Mixed::Const(1) } else { emit::ceil_div(rw, size, length) };
                continue;
            }
            let [start, count, by] = emit::variables();
            let touched = (start + count - 1).floor_div(by) - start.floor_div(by) + 1;
            outer.sizes[position] = emit::apply(rw, touched, &[offset, size, length]);
            if may_be_idle(rw, size) {
                outer.sizes[position] = emit::min_of(rw, outer.sizes[position], size);
            }
            unpacked[dim] = emit::mul(rw, outer.sizes[position], length);
            wanted.offsets[dim] = emit::modulo(rw, offset, length);
            is_aligned = false;
        }
        let window = with_whole_tiles(rw, self.source(rw), &outer);
        let source = emit::slice(rw, self.source(rw), &window);
        if is_aligned {
            let destination = emit::slice(rw, destinations[0], tile);
            let tiled = on_slices(rw, self.0, source, destination);
            return Piece::of(rw, tiled);
        }
        let destination = emit::empty(rw, &unpacked, rw.ty(source).element());
        let op = on_slices(rw, self.0, source, destination);
        Piece { op, values: vec![emit::slice(rw, rw.result(op, 0), &wanted)] }
    }
}
