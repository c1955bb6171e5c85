//! Tiles of structured ops. The indexing maps say which part of each operand a tile touches.
//!
//! A tile keeps the op's maps, so a slice must start where its index, shifted by the tile's
//! offset, starts. Where no such start exists (`11 - i`, or `i mod 5` in tiles of 4), the body
//! reads the element from the whole input instead.

use super::{Cut, Order, Piece, Tileable};
use crate::emit::{self, Window};
use crate::refusal::{Refusable, Safety, refuse};
use crate::structured::order::{check_in_place, check_reordering};
use crate::structured::rebuild::{as_generic, loop_index, rewrite_indices, with_operands};
use tilewright_analysis::dependence::accumulating_loops;
use tilewright_ir::affine::{BinaryOp, ExprKind, Linear};
use tilewright_ir::dialects::affine;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mixed, Op, Rewriter, Value};

/// Whether `index` never falls as a loop advances.
pub fn is_rising(index: AffineExpr) -> bool {
    match *index.kind() {
        ExprKind::Binary(BinaryOp::Add, a, b) => is_rising(a) && is_rising(b),
        ExprKind::Binary(BinaryOp::Mod, ..) => false,
        ExprKind::Binary(_, a, b) => is_rising(a) && b.as_const().is_some_and(|by| by > 0),
        _ => true,
    }
}

/// Whether moving each loop by a multiple of its entry of `steps` moves `index` forward by an
/// amount that is the same for all iterations.
fn shifts_forward(index: AffineExpr, steps: &[i64]) -> bool {
    let moved = steps
        .iter()
        .enumerate()
        .map(|(dim, &step)| AffineExpr::dim(dim) + AffineExpr::symbol(dim) * step);
    let shift = Linear::of(index.replace(&moved.collect::<Vec<_>>(), &[]) - index);
    let is_forward =
        |&(term, by): &(AffineExpr, i64)| matches!(term.kind(), ExprKind::Symbol(_)) && by > 0;
    shift.is_some_and(|shift| shift.terms.iter().all(is_forward))
}

/// The number of elements that `index` reaches, in terms of the loops' extents.
pub fn reach(index: AffineExpr, loops: usize) -> Option<AffineExpr> {
    let sum = Linear::of(index)?;
    let last: Vec<_> = (0..loops).map(|dim| AffineExpr::dim(dim) - 1).collect();
    let first = vec![AffineExpr::constant(0); loops];
    sum.terms.iter().try_fold(AffineExpr::constant(sum.constant) + 1, |total, &(term, by)| {
        is_rising(term).then(|| total + term.replace(if by > 0 { &last } else { &first }, &[]) * by)
    })
}

fn is_sliceable(ir: &Ir, index: AffineExpr, tile: &Window) -> bool {
    index.as_dim().is_some() || {
        let steps: Vec<_> =
            tile.offsets.iter().map(|&offset| emit::known_divisor(ir, offset)).collect();
        shifts_forward(index, &steps)
    }
}

/// The offset and size in one dimension of `operand` for a sliceable index.
fn span(
    rw: &mut Rewriter,
    operand: Value,
    position: usize,
    index: AffineExpr,
    tile: &Window,
) -> (Mixed, Mixed) {
    if let Some(dim) = index.as_dim() {
        return (tile.offsets[dim], tile.sizes[dim]);
    }
    let loops = tile.sizes.len();
    let origin = index.replace(&vec![0.into(); loops], &[]);
    let offset = emit::apply(rw, index - origin, &tile.offsets);
    let Some(reach) = reach(index, loops).filter(|_| !index.is_symbolic()) else {
        let extent = emit::dim(rw, operand, position);
        return (offset, emit::sub(rw, extent, offset));
    };
    let least: Vec<_> = tile.sizes.iter().map(|size| size.as_const().unwrap_or(0)).collect();
    let size = match reach.evaluate(&least, &[]) {
        Some(0..) => emit::apply(rw, reach, &tile.sizes),
        _ => emit::max(rw, &[reach, 0.into()], &tile.sizes),
    };
    // A thread without work may start past the end, and its halo is not empty.
    if (0..loops).any(|dim| index.uses_dim(dim) && may_be_idle(rw, tile.sizes[dim])) {
        let (extent, [start, length, all]) = (emit::dim(rw, operand, position), emit::variables());
        return (emit::min(rw, &[start, all - length], &[offset, size, extent]), size);
    }
    (offset, size)
}

/// Whether `size` is that of a tile that may lie past the end.
pub(super) fn may_be_idle(ir: &Ir, size: Mixed) -> bool {
    size.as_value().is_some_and(|size| ir.defined_by::<affine::Max>(size).is_some())
}

fn operand_window(rw: &mut Rewriter, operand: Value, map: AffineMap, tile: &Window) -> Window {
    let spans =
        map.results().iter().enumerate().map(|(at, &index)| span(rw, operand, at, index, tile));
    let (offsets, sizes) = spans.unzip();
    Window::new(offsets, sizes)
}

/// The slice of `operand` that `tile` touches. What no loop indexes is used as it is.
fn operand_tile(rw: &mut Rewriter, operand: Value, map: AffineMap, tile: &Window) -> Value {
    if map.results().iter().all(|index| index.is_symbolic()) {
        return operand;
    }
    let window = operand_window(rw, operand, map, tile);
    emit::slice(rw, operand, &window)
}

/// Makes `linalg.index` count from `offsets`.
fn shift_indices(rw: &mut Rewriter, op: Structured, offsets: &[Mixed]) {
    rewrite_indices(rw, op, |rw, dim| {
        let local = loop_index(rw, dim);
        emit::add(rw, local, offsets[dim])
    });
}

/// A copy of `op` that reads the `scattered` inputs in its body. They stay as operands, indexed by
/// their plain loops alone, since they may give a loop its extent.
fn gather(rw: &mut Rewriter, op: Structured, scattered: &[usize]) -> Structured {
    let (mut operands, mut maps) = (rw.operands(op.0).to_vec(), op.maps(rw));
    let (wholes, reads) = (operands.clone(), maps.clone());
    for &input in scattered {
        let dropped: Vec<_> =
            reads[input].results().iter().map(|index| index.as_dim().is_none()).collect();
        operands[input] = emit::drop_dims(rw, operands[input], &dropped);
        maps[input] = reads[input]
            .with_results(reads[input].results().iter().copied().filter(|i| i.as_dim().is_some()));
    }
    let copy = as_generic(rw, op, &operands, &maps, &op.iterators(rw));
    let body = copy.body(rw);
    rw.scoped(|rw| {
        rw.at_start(body);
        let loops: Vec<_> = (0..maps[0].dims()).map(|dim| loop_index(rw, dim)).collect();
        for &input in scattered {
            let indices = emit::apply_map(rw, reads[input], &loops);
            let element = emit::load(rw, wholes[input], &indices);
            rw.replace_uses(rw.arguments(body)[input], element);
        }
    });
    copy
}

/// Builds `tile` of `op` on slices of its inputs. `init` gives each of its inits.
pub fn tile_onto(
    rw: &mut Rewriter,
    op: Structured,
    tile: &Window,
    mut init: impl FnMut(&mut Rewriter, usize) -> Value,
) -> Structured {
    let (maps, inputs) = (op.maps(rw), op.inputs(rw).len());
    let is_scattered =
        |&input: &usize| !maps[input].results().iter().all(|&i| is_sliceable(rw, i, tile));
    let scattered: Vec<_> = (0..inputs).filter(is_scattered).collect();
    let source = if scattered.is_empty() { op } else { gather(rw, op, &scattered) };
    let mut operands = rw.operands(source.0).to_vec();
    for (position, (operand, map)) in operands.iter_mut().zip(source.maps(rw)).enumerate() {
        *operand = match position.checked_sub(inputs) {
            Some(result) => init(rw, result),
            None => operand_tile(rw, *operand, map, tile),
        };
    }
    let tiled = Structured(with_operands(rw, source.0, &operands));
    shift_indices(rw, tiled, &tile.offsets);
    if source != op {
        rw.erase(source.0);
    }
    tiled
}

impl Tileable for Structured {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        Structured::extent_sources(*self, ir)
    }

    fn accumulating_loops(&self, ir: &Ir) -> Vec<usize> {
        accumulating_loops(ir, *self)
    }

    fn check(&self, ir: &Ir, cuts: &[Cut], order: Order, safety: Safety) -> Refusable {
        let mut steps = vec![0; self.loop_count(ir)];
        cuts.iter().for_each(|cut| steps[cut.dim] = cut.size.unwrap_or(1));
        let outputs = self.maps(ir).split_off(self.inputs(ir).len());
        let mut indices = outputs.iter().flat_map(|map| map.results());
        if let Some(index) =
            indices.find(|&&index| index.as_dim().is_none() && !shifts_forward(index, &steps))
        {
            let reason = format!("it writes at `{index}`, so a tile of its output is no slice");
            return refuse(ir, "tile", self.0, reason, "give the loops of that index the size 0");
        }
        safety.require(|| {
            if !cuts.is_empty() {
                check_in_place(ir, "tile", *self)?;
            }
            let extents = self.static_extents(ir);
            let mut loops = accumulating_loops(ir, *self);
            loops.retain(|&dim| !(0..=1).contains(&extents[dim]));
            let cut: Vec<_> = cuts.iter().filter(|cut| loops.contains(&cut.dim)).collect();
            if let (Order::Independent, Some(Cut { dim, .. })) = (order, cut.first()) {
                let reason = format!(
                    "tiling is not thread safe at axis #{dim}: all iterations of that loop update \
                     the same elements or have effects, so its tiles would overwrite each other"
                );
                let fix =
                    format!("give loop d{dim} the size 0, or use `tile_reduction_using_forall`");
                return refuse(ir, "distribute", self.0, reason, fix);
            }
            // The order of updates survives if the cuts peel off the loops one by one.
            let in_order = cut.iter().zip(&loops).all(|(cut, &dim)| cut.dim == dim);
            if in_order && cut.iter().rev().skip(1).all(|cut| cut.size == Some(1)) {
                return Ok(());
            }
            check_reordering(ir, "tile", *self, "of those loops tile only the first")
        })
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, destinations: &[Value]) -> Piece {
        let mut destinations = destinations.iter().copied();
        let tiled = tile_onto(rw, *self, tile, |rw, result| {
            let (init, window) = (self.inits(rw)[result], self.result_window(rw, result, tile));
            let whole = if rw.ty(init).is_tensor() { destinations.next() } else { None };
            emit::slice(rw, whole.unwrap_or(init), &window)
        });
        Piece::of(rw, tiled.0)
    }

    fn result_window(&self, rw: &mut Rewriter, result: usize, tile: &Window) -> Window {
        let position = self.inputs(rw).len() + result;
        operand_window(rw, rw.operand(self.0, position), self.maps(rw)[position], tile)
    }

    fn result_loops(&self, ir: &Ir, result: usize) -> Vec<Option<usize>> {
        let map = self.maps(ir)[self.inputs(ir).len() + result];
        match map.as_projected_permutation() {
            Some(dims) => dims.into_iter().map(Some).collect(),
            None => vec![None; map.results().len()],
        }
    }
}
