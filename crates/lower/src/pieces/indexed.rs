//! Accesses in which each lane has its own address: gather, scatter, expand and compress.

use super::Pieces;
use super::geometry::{Grid, Piece, last_long_dim};
use super::memory::guarded;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::memref;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::vector::build;
use tilewright_transforms::{checks, emit};

const OUTSIDE: &str = "out of bounds: index {0} of dimension 0, whose size is {1}";

impl Pieces {
    /// Translates `op` lane by lane if it is such an access, and says whether it is.
    pub fn indexed_access(&mut self, rw: &mut Rewriter, op: Op) -> bool {
        if rw.view(op).and_then(|gather| self.gather_by_registers(rw, gather)).is_some() {
            return true;
        }
        let packs = rw.is::<vector::ExpandLoad>(op) || rw.is::<vector::CompressStore>(op);
        if !packs && !rw.is::<vector::Gather>(op) && !rw.is::<vector::Scatter>(op) {
            return false;
        }
        // A buffer and its offsets, the lanes' indices unless they count up, a mask and a value.
        let (operands, start) = (rw.operands(op).to_vec(), rw.operand_group(op, 1).to_vec());
        let (buffer, &[.., indices, mask, other]) = (operands[0], &operands[..]) else {
            return false;
        };
        let (result, element) = (rw.results(op).first().copied(), rw.ty(other).element());
        let mut next = emit::index(rw, 0);
        let mut lane = |pieces: &mut Self, rw: &mut Rewriter, piece: &Piece| {
            let [is_set, other] = [mask, other].map(|vector| pieces.get(rw, vector, piece));
            let index = if packs { next } else { pieces.get(rw, indices, piece) };
            let index = if rw.ty(index).is_index() {
                index
            } else {
                arith::IndexCast::build(rw, Type::index(), index).out(rw)
            };
            if packs {
                let step = arith::IndexCastUI::build(rw, Type::index(), is_set).out(rw);
                next = emit::arithmetic(rw, arith::AddI::KIND, &[next, step]);
            }
            guarded(rw, Some(is_set), result.map(|_| other).as_slice(), |rw| {
                let at = pieces.address(rw, buffer, &start, index);
                match result {
                    Some(_) => vec![memref::Load::build(rw, element, buffer, &at).result(rw)],
                    None => {
                        memref::Store::build(rw, other, buffer, &at);
                        Vec::new()
                    }
                }
            })
        };
        let grid = Grid { shape: rw.ty(other).shape().to_vec(), lane: None, width: 1, span: 1 };
        let mut lanes = |pieces: &mut Self, rw: &mut Rewriter, group: &[Piece]| -> Vec<_> {
            group.iter().flat_map(|piece| lane(pieces, rw, piece)).collect()
        };
        match result {
            Some(result) if !packs => self.hold(rw, result, grid, &mut lanes),
            None if !packs => _ = grid.sweep(rw, &[], &mut |rw, group, _| lanes(self, rw, group)),
            _ => {
                let all = lanes(self, rw, &grid.pieces());
                self.held.extend(result.map(|result| (result, (grid, all))));
            }
        }
        true
    }

    /// One gather for each register of the result, if the buffer is dense.
    fn gather_by_registers(&mut self, rw: &mut Rewriter, op: vector::Gather) -> Option<()> {
        let (operands, start) = (rw.operands(op.0).to_vec(), rw.operand_group(op.0, 1).to_vec());
        let (buffer, &[.., indices, mask, otherwise]) = (operands[0], &operands[..]) else {
            return None;
        };
        let (result, ty) = (rw.result(op.0, 0), rw.ty(otherwise));
        let grid = self.grid(ty, last_long_dim(ty.shape()));
        if grid.lane.is_none() || start.is_empty() || rw.ty(buffer).layout().is_some() {
            return None;
        }
        self.hold(rw, result, grid, &mut |pieces, rw, group| {
            let gather = |piece: &Piece| {
                let [mut indices, mask, otherwise] =
                    [indices, mask, otherwise].map(|vector| pieces.get(rw, vector, piece));
                if !rw.ty(indices).element().is_index() {
                    indices = arith::IndexCast::build(rw, piece.ty(Type::index()), indices).out(rw);
                }
                if pieces.checked {
                    check_lanes(rw, buffer, &start, indices, mask);
                }
                let ty = rw.ty(otherwise);
                let gather =
                    vector::Gather::build(rw, ty, buffer, &start, indices, mask, otherwise);
                rw.result(gather.0, 0)
            };
            group.iter().map(gather).collect()
        });
        Some(())
    }

    /// The element that lies `index` past `start` in row-major order.
    fn address(
        &self,
        rw: &mut Rewriter,
        buffer: Value,
        start: &[Value],
        index: Value,
    ) -> Vec<Value> {
        let (sizes, mut carry) = (emit::dims(rw, buffer), Mixed::Value(index));
        let mut at = start.to_vec();
        for dim in (0..at.len()).rev() {
            let mut position = emit::add(rw, start[dim], carry);
            if dim > 0 {
                (carry, position) = (
                    emit::floor_div(rw, position, sizes[dim]),
                    emit::modulo(rw, position, sizes[dim]),
                );
            }
            at[dim] = emit::value(rw, position);
        }
        if let Some(&outermost) = at.first().filter(|_| self.checked) {
            checks::require_index(rw, outermost, sizes[0], OUTSIDE);
        }
        at
    }
}

/// Fails the call if a lane that is set lies outside the dense `buffer`.
///
/// Most gathers stay within the row or plane at whose start they begin. That is tested first, since
/// its vector part is the same for all rows, and so can leave a loop over them.
fn check_lanes(rw: &mut Rewriter, buffer: Value, start: &[Value], indices: Value, mask: Value) {
    let sizes = emit::dims(rw, buffer);
    let is_zero = |index: &&Value| emit::fold(rw, **index) == Mixed::Const(0);
    let leading = start.len() - start.iter().rev().take_while(is_zero).count();
    if leading == 0 || leading == start.len() {
        return check_places(rw, &sizes, start, indices, mask);
    }
    let row_length = emit::product(rw, sizes[leading..].iter().copied());
    let mut is_doubtful = beyond(rw, indices, row_length, mask).any;
    for (&index, &size) in start.iter().zip(&sizes).take(leading) {
        let outside = emit::compare(rw, index, CmpIPredicate::Uge, size);
        is_doubtful = emit::arithmetic(rw, arith::OrI::KIND, &[is_doubtful, outside]);
    }
    guarded(rw, Some(is_doubtful), &[], |rw| {
        check_places(rw, &sizes, start, indices, mask);
        Vec::new()
    });
}

/// The exact test, by each lane's place in the whole buffer.
fn check_places(rw: &mut Rewriter, sizes: &[Mixed], start: &[Value], indices: Value, mask: Value) {
    let ty = rw.ty(indices);
    let mut first = Mixed::Const(0);
    for (&index, &size) in start.iter().zip(sizes) {
        let rows = emit::mul(rw, first, size);
        first = emit::add(rw, rows, index);
    }
    let first = emit::value(rw, first);
    let first = build::broadcast(rw, first, ty);
    let places = emit::arithmetic(rw, arith::AddI::KIND, &[first, indices]);
    let row_length = emit::product(rw, sizes[1..].iter().copied());
    let total = emit::mul(rw, sizes[0], row_length);
    let outside = beyond(rw, places, total, mask);
    guarded(rw, Some(outside.any), &[], |rw| {
        let zeros = emit::zero(rw, ty);
        let wrong = emit::arithmetic(rw, arith::Select::KIND, &[outside.lanes, places, zeros]);
        let worst =
            vector::Reduction::build(rw, Type::index(), wrong, None, CombiningKind::MaxUI).dest(rw);
        let row = emit::floor_div(rw, worst, row_length);
        let row = emit::value(rw, row);
        checks::require_index(rw, row, sizes[0], OUTSIDE);
        Vec::new()
    });
}

struct Beyond {
    lanes: Value,
    any: Value,
}

/// The lanes of `mask` in which `places` is negative or reaches `limit`.
fn beyond(rw: &mut Rewriter, places: Value, limit: Mixed, mask: Value) -> Beyond {
    let limit = emit::value(rw, limit);
    let limit = build::broadcast(rw, limit, rw.ty(places));
    let outside = arith::CmpI::build(rw, rw.ty(mask), places, limit, CmpIPredicate::Uge).result(rw);
    let lanes = emit::arithmetic(rw, arith::AndI::KIND, &[mask, outside]);
    let any = vector::Reduction::build(rw, Type::bool(), lanes, None, CombiningKind::Or).dest(rw);
    Beyond { lanes, any }
}
