//! Loads and stores of pieces, with no more masking than each one needs.

use super::Pieces;
use super::demand::counting;
use super::geometry::{Piece, last_long_dim};
use super::strided::Strided;
use crate::access::Access;
use crate::{masks, rearrange};
use tilewright_analysis::memory::Effects;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{memref, ub, vector};
use tilewright_ir::{Attr, Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

/// How far past a read its loads may move.
const MAX_DELAY: usize = 512;

/// Which lanes of a piece are set.
pub struct Lanes {
    /// Only this many leading lanes may be.
    leading: i64,
    /// None is unless this scalar holds.
    guard: Option<Value>,
    /// One flag for each lane. With these, either all lanes are leading or none.
    each: Option<Value>,
}

impl Lanes {
    pub fn into_value(self, rw: &mut Rewriter, piece: &Piece) -> Value {
        let ty = piece.ty(Type::bool());
        let mut mask = self.each.filter(|_| self.leading > 0).unwrap_or_else(|| {
            let flags: Vec<_> =
                (0..piece.count()).map(|lane| Attr::bool(lane < self.leading)).collect();
            emit::constant(rw, if ty.is_vector() { Attr::dense(&flags, ty) } else { flags[0] })
        });
        if let Some(guard) = self.guard {
            let guard = build::broadcast(rw, guard, ty);
            mask = emit::arithmetic(rw, arith::AndI::KIND, &[mask, guard]);
        }
        mask
    }
}

/// The dimension along which the box of `access` is one run in memory.
pub fn contiguous_dim(ir: &Ir, access: &Access) -> Option<usize> {
    let (strides, _) = ir.ty(access.buffer).strides_and_offset()?;
    last_long_dim(access.ty.shape()).filter(|&dim| strides[dim..].iter().all(|&stride| stride == 1))
}

/// All of a buffer with a static shape.
pub fn whole(ir: &Ir, buffer: Value) -> Access {
    let ty = ir.ty(buffer);
    Access {
        buffer,
        offsets: vec![Mixed::Const(0); ty.rank()],
        ty: Type::vector(ty.shape(), ty.element()),
        mask: None,
    }
}

pub fn new_buffer(rw: &mut Rewriter, vector: Type) -> Access {
    let buffer = memref::Alloc::build(rw, Type::memref(vector.shape(), vector.element()), &[], &[])
        .memref(rw);
    whole(rw, buffer)
}

fn indices(rw: &mut Rewriter, access: &Access, piece: &Piece) -> Vec<Value> {
    let each: Vec<_> = piece
        .at
        .iter()
        .zip(&access.offsets)
        .map(|(coord, &start)| coord.after(rw, start))
        .collect();
    emit::values(rw, &each)
}

/// Runs `body` only if `guard` holds. Otherwise its results are `otherwise`.
pub fn guarded(
    rw: &mut Rewriter,
    guard: Option<Value>,
    otherwise: &[Value],
    body: impl FnOnce(&mut Rewriter) -> Vec<Value>,
) -> Vec<Value> {
    let Some(guard) = guard else { return body(rw) };
    emit::if_else(rw, guard, &rw.types(otherwise), body, |_| otherwise.to_vec())
        .results(rw)
        .to_vec()
}

impl Pieces {
    pub fn box_mask(&mut self, rw: &mut Rewriter, sizes: &[Mixed], piece: &Piece) -> Lanes {
        let mut lanes = Lanes { leading: piece.count(), guard: None, each: None };
        for (dim, (coord, &size)) in piece.at.iter().zip(sizes).enumerate() {
            let here = coord.after(rw, 0.into());
            let room = emit::sub(rw, size, here);
            let needed = piece.lanes.filter(|lanes| lanes.0 == dim).map_or(1, |lanes| lanes.1);
            match room {
                Mixed::Const(room) if room < needed => {
                    lanes.leading = lanes.leading.min(room.max(0))
                }
                _ if tilewright_analysis::bounds::lower(rw, room) >= Some(needed) => {}
                _ if tilewright_analysis::bounds::upper(rw, room).is_some_and(|most| most <= 0) => {
                    lanes.leading = 0
                }
                _ if needed == 1 => {
                    let inside = emit::compare(rw, room, CmpIPredicate::Sgt, 0);
                    lanes.guard = Some(lanes.guard.map_or(inside, |guard| {
                        emit::arithmetic(rw, arith::AndI::KIND, &[guard, inside])
                    }));
                }
                _ => {
                    // Comparing in 32 bits takes one register where indices would take two.
                    let (room, narrow) = (emit::min_of(rw, room, needed), piece.ty(Type::int(32)));
                    let room = emit::max_of(rw, room, 0);
                    let room = emit::value(rw, room);
                    let room = arith::IndexCast::build(rw, narrow.element(), room).out(rw);
                    let (room, steps) =
                        (build::broadcast(rw, room, narrow), counting(rw, 0, narrow));
                    lanes.each = Some(
                        arith::CmpI::build(
                            rw,
                            piece.ty(Type::bool()),
                            steps,
                            room,
                            CmpIPredicate::Slt,
                        )
                        .result(rw),
                    );
                }
            }
        }
        lanes
    }

    fn lanes(&mut self, rw: &mut Rewriter, access: &Access, piece: &Piece) -> Lanes {
        let all = Lanes { leading: piece.count(), guard: None, each: None };
        let Some(mask) = access.mask else { return all };
        match masks::sizes(rw, mask) {
            Some(sizes) => self.box_mask(rw, &sizes, piece),
            None if piece.lanes.is_some() => Lanes { each: Some(self.get(rw, mask, piece)), ..all },
            None => Lanes { guard: Some(self.get(rw, mask, piece)), ..all },
        }
    }

    /// A load stands at its use if the read would give the same there, and else where the read is.
    pub fn read_piece(
        &mut self,
        rw: &mut Rewriter,
        read: vector::TransferRead,
        piece: &Piece,
    ) -> Value {
        let (value, padding) = (read.vector(rw), Some(read.padding(rw)));
        let Some(access) = Access::of(rw, read.0) else { return value };
        let is_fixed = piece.constant_position().is_some();
        let in_same_block = rw.parent_block(read.0) == rw.block();
        if self.is_fresh_at_anchor(rw, read.0, access.buffer) && (in_same_block || !is_fixed) {
            self.load(rw, value, &access, padding, piece)
        } else if is_fixed {
            let anchor = std::mem::replace(&mut self.anchor, read.0);
            let loaded =
                rw.scoped(|rw| self.load(rw.before(read.0), value, &access, padding, piece));
            self.anchor = anchor;
            loaded
        } else {
            self.through_buffer(rw, value, piece)
        }
    }

    fn is_fresh_at_anchor(&mut self, ir: &Ir, read: Op, buffer: Value) -> bool {
        let overwriter = *self.overwriters.entry(read).or_insert_with(|| {
            let later = std::iter::successors(ir.next_op(read), |&op| ir.next_op(op)).enumerate();
            let mut stops = later.filter(|&(distance, op)| {
                distance >= MAX_DELAY || Effects::within(ir, op).may_write(ir, buffer)
            });
            stops.next().map(|stop| stop.1)
        });
        let here = ir.parent_block(read).and_then(|block| ir.ancestor_in(self.anchor, block));
        here.is_some_and(|here| overwriter.is_none_or(|overwriter| ir.is_before(here, overwriter)))
    }

    /// A piece of `value`, which is what `access` holds.
    pub fn load(
        &mut self,
        rw: &mut Rewriter,
        value: Value,
        access: &Access,
        padding: Option<Value>,
        piece: &Piece,
    ) -> Value {
        if let Some(loaded) = self.load_with_stride(rw, access, padding, piece) {
            return loaded;
        }
        let contiguous = contiguous_dim(rw, access);
        if piece.lanes.is_some_and(|(dim, _)| Some(dim) != contiguous) {
            return self.across(rw, value, &self.grid(access.ty, contiguous), piece);
        }
        let (element, buffer) = (access.ty.element(), access.buffer);
        let (ty, lanes) = (piece.ty(element), self.lanes(rw, access, piece));
        let is_complete =
            lanes.leading == piece.count() && lanes.guard.is_none() && lanes.each.is_none();
        // Zero is as good as poison, and is what masked loads give for free.
        let padding = padding
            .filter(|&padding| !is_complete && rw.defined_by::<ub::Poison>(padding).is_none());
        let otherwise = match padding {
            Some(padding) => build::broadcast(rw, padding, ty),
            None if is_complete => buffer,
            None => emit::zero(rw, ty),
        };
        if lanes.leading == 0 {
            return otherwise;
        }
        let indices = indices(rw, access, piece);
        // A load that has a mask anyway needs no branch.
        let lanes = match lanes.each {
            Some(_) => Lanes {
                leading: lanes.leading,
                guard: None,
                each: Some(lanes.into_value(rw, piece)),
            },
            None => lanes,
        };
        guarded(rw, lanes.guard, &[otherwise], |rw| {
            vec![match lanes.each {
                _ if !ty.is_vector() => memref::Load::build(rw, ty, buffer, &indices).result(rw),
                None if lanes.leading == piece.count() => {
                    vector::Load::build(rw, ty, buffer, &indices).result(rw)
                }
                each => {
                    let mask = Lanes { guard: None, each, ..lanes }.into_value(rw, piece);
                    vector::MaskedLoad::build(rw, ty, buffer, &indices, mask, otherwise).result(rw)
                }
            }]
        })[0]
    }

    /// As [`Self::load`], if the lanes lie a few elements apart and it is known which are set.
    fn load_with_stride(
        &mut self,
        rw: &mut Rewriter,
        access: &Access,
        padding: Option<Value>,
        piece: &Piece,
    ) -> Option<Value> {
        let strided = Strided::of(rw, access, piece)?;
        let lanes = self.lanes(rw, access, piece);
        let is_padded =
            padding.is_some_and(|padding| rw.defined_by::<ub::Poison>(padding).is_none());
        if lanes.guard.is_some()
            || lanes.each.is_some()
            || lanes.leading < 2
            || is_padded && lanes.leading < piece.count()
        {
            return None;
        }
        let first = indices(rw, access, piece);
        let loaded = strided.load(rw, &first, lanes.leading);
        Some(rearrange::widen(rw, loaded, piece.count()))
    }

    pub fn write(&mut self, rw: &mut Rewriter, access: &Access, value: Value) {
        let lane = contiguous_dim(rw, access)
            .or_else(|| self.cheap_dims(rw, value, &mut 64).first().copied());
        self.grid_to_compute(rw, value, lane).sweep(rw, &[], &mut |rw, group, _| {
            for piece in group {
                let part = self.get(rw, value, piece);
                self.store(rw, access, piece, part);
            }
            Vec::new()
        });
    }

    pub fn store(&mut self, rw: &mut Rewriter, access: &Access, piece: &Piece, part: Value) {
        if piece.lanes.is_some_and(|(dim, _)| Some(dim) != contiguous_dim(rw, access)) {
            for lane in 0..piece.count() {
                let element = rearrange::extract(rw, part, &[lane]);
                self.store(rw, access, &piece.lane(lane), element);
            }
            return;
        }
        let (buffer, lanes) = (access.buffer, self.lanes(rw, access, piece));
        if lanes.leading == 0 {
            return;
        }
        let indices = indices(rw, access, piece);
        guarded(rw, lanes.guard, &[], |rw| {
            match (piece.lanes, lanes.each) {
                (None, _) => memref::Store::build(rw, part, buffer, &indices).0,
                (_, Some(mask)) => vector::MaskedStore::build(rw, buffer, &indices, mask, part).0,
                (_, None) => {
                    let leading = rearrange::lanes_of(rw, part, 0, lanes.leading);
                    vector::Store::build(rw, leading, buffer, &indices).0
                }
            };
            Vec::new()
        });
    }
}
