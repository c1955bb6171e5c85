//! Tiles of the three Winograd transforms. The two loops within one transformed tile are never cut:
//! each of their iterations computes it whole.

use super::{Cut, Order, Piece, Tileable, all_dims};
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, refuse};
use crate::structured::rebuild::with_operands;
use tilewright_ir::dialects::linalg::{
    WinogradFilterTransform, WinogradFmr, WinogradInputTransform, WinogradOutputTransform,
};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};

/// A window of `value` in which each dimension follows one loop of `tile`, or is whole.
fn following(rw: &mut Rewriter, value: Value, loops: &[Option<usize>], tile: &Window) -> Window {
    let mut window = Window::leading(emit::dims(rw, value));
    for (dim, &followed) in loops.iter().enumerate() {
        if let Some(followed) = followed {
            (window.offsets[dim], window.sizes[dim]) =
                (tile.offsets[followed], tile.sizes[followed]);
        }
    }
    window
}

/// The loops of the dimensions of a transformed image: height and width of a tile, the tile's row
/// and column, batch and channel.
const TRANSFORMED: [Option<usize>; 6] = [None, None, Some(2), Some(3), Some(4), Some(5)];

/// The part of an image, with a `halo`, that belongs to `tile` of its `transformed` form.
fn image_window(
    rw: &mut Rewriter,
    transformed: Value,
    fmr: WinogradFmr,
    halo: i64,
    tile: &Window,
) -> Window {
    let loops = [4, 2, 3, 5];
    let mut window =
        Window::new(loops.map(|at| tile.offsets[at]).into(), loops.map(|at| tile.sizes[at]).into());
    for dim in (1..3).filter(|dim| rw.ty(transformed).shape()[dim - 1] != 1).collect::<Vec<_>>() {
        let (step, [count]) = (fmr.sizes().0, emit::variables());
        window.offsets[dim] = emit::mul(rw, window.offsets[dim], step);
        let size = emit::apply(rw, count * step + halo, &[window.sizes[dim]]);
        // Scripts that are written for MLIR expect these two sizes to be dynamic.
        window.sizes[dim] = Mixed::Value(emit::value(rw, size));
    }
    window
}

fn on_slices(
    rw: &mut Rewriter,
    op: Op,
    source: &Window,
    destination: Value,
    result: &Window,
) -> Piece {
    let operands =
        [emit::slice(rw, rw.operand(op, 0), source), emit::slice(rw, destination, result)];
    let tiled = with_operands(rw, op, &operands);
    Piece::of(rw, tiled)
}

impl Tileable for WinogradFilterTransform {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.filter(ir))
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let source = following(rw, self.filter(rw), &[Some(0), None, None, Some(3)], tile);
        let result = self.result_window(rw, 0, tile);
        on_slices(rw, self.0, &source, destinations[0], &result)
    }

    fn result_window(&self, rw: &mut Rewriter, _: usize, tile: &Window) -> Window {
        following(rw, self.output(rw), &self.result_loops(rw, 0), tile)
    }

    fn result_loops(&self, _: &Ir, _: usize) -> Vec<Option<usize>> {
        vec![None, None, Some(3), Some(0)]
    }
}

impl Tileable for WinogradInputTransform {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.output(ir))
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let fmr = self.fmr(rw);
        let source = image_window(rw, self.output(rw), fmr, fmr.sizes().1 - 1, tile);
        let result = self.result_window(rw, 0, tile);
        on_slices(rw, self.0, &source, destinations[0], &result)
    }

    fn result_window(&self, rw: &mut Rewriter, _: usize, tile: &Window) -> Window {
        following(rw, self.output(rw), &TRANSFORMED, tile)
    }

    fn result_loops(&self, _: &Ir, _: usize) -> Vec<Option<usize>> {
        TRANSFORMED.into()
    }
}

impl Tileable for WinogradOutputTransform {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.value(ir))
    }

    fn check(&self, ir: &Ir, cuts: &[Cut], _: Order, safety: Safety) -> Refusable {
        safety.require(|| match cuts.iter().find(|cut| cut.dim < 2) {
            Some(cut) => {
                let reason = format!(
                    "each piece of loop d{} would add the whole tile to the output again",
                    cut.dim
                );
                refuse(ir, "tile", self.0, reason, "give the first two loops the size 0")
            }
            None => Ok(()),
        })
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let source = following(rw, self.value(rw), &TRANSFORMED, tile);
        let result = self.result_window(rw, 0, tile);
        on_slices(rw, self.0, &source, destinations[0], &result)
    }

    fn result_window(&self, rw: &mut Rewriter, _: usize, tile: &Window) -> Window {
        image_window(rw, self.value(rw), self.fmr(rw), 0, tile)
    }

    fn result_loops(&self, _: &Ir, _: usize) -> Vec<Option<usize>> {
        vec![Some(4), None, None, Some(5)]
    }
}
