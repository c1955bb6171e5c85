//! Accesses in which each lane has its own address: gather, scatter, expand and compress.

use super::Pieces;
use super::geometry::{Grid, Piece};
use super::memory::guarded;
use tilewright_ir::dialects::{arith, memref, vector};
use tilewright_ir::{Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::{checks, emit};

impl Pieces {
    /// Translates `op` lane by lane if it is such an access, and says whether it is.
    pub fn indexed_access(&mut self, rw: &mut Rewriter, op: Op) -> bool {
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
            checks::require_index(
                rw,
                outermost,
                sizes[0],
                "out of bounds: index {0} of dimension 0, whose size is {1}",
            );
        }
        at
    }
}
