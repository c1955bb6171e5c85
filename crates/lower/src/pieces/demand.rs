//! Answers the request for one piece of a value.

use super::geometry::{Coord, Grid, Piece, last_long_dim};
use super::origin::{self, origin};
use super::{Pieces, is_vector, memory};
use crate::access::Access;
use crate::{masks, rearrange};
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::vector;
use tilewright_ir::interfaces::{constant_attr, constant_uniform};
use tilewright_ir::{Attr, InsertPoint, Ir, Mixed, NewOp, Op, Rewriter, Trait, Type, Value};
use tilewright_transforms::vector::build;
use tilewright_transforms::{checks, emit};

/// Whether `value` may be used at the insertion point.
fn is_visible(rw: &Rewriter, value: Value) -> bool {
    match rw.point {
        InsertPoint::Before(op) => rw.is_visible_at(value, op),
        InsertPoint::End(block) => {
            rw.defining_block(value) == Some(block)
                || rw.block_owner(block).is_some_and(|op| rw.is_visible_at(value, op))
        }
        InsertPoint::Detached => false,
    }
}

/// `0, 1, 2, ...` from `first` on, as a piece of type `ty`.
pub fn counting(rw: &mut Rewriter, first: i64, ty: Type) -> Value {
    let lanes: Vec<_> = (0..ty.element_count().unwrap_or(1))
        .map(|lane| Attr::int(first + lane, ty.element()))
        .collect();
    emit::constant(rw, if ty.is_vector() { Attr::dense(&lanes, ty) } else { lanes[0] })
}

impl Pieces {
    /// A scalar `value` stands for itself in every lane.
    pub fn get(&mut self, rw: &mut Rewriter, value: Value, piece: &Piece) -> Value {
        let key = (
            value,
            if is_vector(rw, value) {
                piece.clone()
            } else {
                Piece { at: Vec::new(), lanes: piece.lanes }
            },
        );
        if let Some(&made) = self.made.get(&key).filter(|&&made| is_visible(rw, made)) {
            return made;
        }
        let made = if !is_vector(rw, value) {
            build::broadcast(rw, value, piece.ty(rw.ty(value)))
        } else if let Some(&buffer) = self.in_buffer.get(&value) {
            self.load(rw, value, &memory::whole(rw, buffer), None, piece)
        } else if self.held.contains_key(&value) {
            self.get_held(rw, value, piece)
        } else {
            self.compute(rw, value, piece)
        };
        self.made.insert(key, made);
        made
    }

    pub fn compute(&mut self, rw: &mut Rewriter, value: Value, piece: &Piece) -> Value {
        let ty = piece.ty(rw.ty(value).element());
        let Some(op) = rw.defining_op(value) else {
            return self.refuse(rw, self.anchor, ty, "is not supported");
        };
        if let Some(constant) = constant_attr(rw, value) {
            return self.constant_piece(rw, value, constant, piece);
        }
        if origin::only_moves(rw, op) {
            self.moved_piece(rw, op, value, piece)
        } else if rw.has_trait(op, Trait::Elementwise) {
            let mut new = NewOp::like(rw, op);
            new.operands.iter_mut().for_each(|operand| *operand = self.get(rw, *operand, piece));
            // A full tile's mask must not stand between a product and the addition that it fuses with.
            if rw.is::<arith::Select>(op)
                && constant_uniform(rw, new.operands[0]) == Some(Attr::bool(true))
            {
                return new.operands[1];
            }
            new.result_types.iter_mut().for_each(|ty| *ty = piece.ty(ty.element()));
            let outer = rw.loc;
            rw.loc = rw.loc(op);
            let created = rw.create(new);
            rw.loc = outer;
            let position = rw.results(op).iter().position(|&result| result == value);
            rw.result(created, position.unwrap_or(0))
        } else if let Some(read) = rw.view::<vector::TransferRead>(op) {
            self.read_piece(rw, read, piece)
        } else if let Some(sizes) = masks::sizes(rw, value) {
            self.box_mask(rw, &sizes, piece).into_value(rw, piece)
        } else if rw.is::<vector::CreateMask>(op) {
            emit::compare(rw, rw.operand(op, 0), CmpIPredicate::Sgt, 0)
        } else if let Some(mask) = rw.view::<vector::ConstantMask>(op) {
            emit::constant(rw, Attr::bool(mask.mask_dim_sizes(rw) != [0]))
        } else if rw.is::<vector::Step>(op) {
            let lanes = counting(rw, piece.at[0].offset, ty);
            let Some(base) = piece.at[0].base else { return lanes };
            let base = build::broadcast(rw, base, ty);
            emit::arithmetic(rw, arith::AddI::KIND, &[base, lanes])
        } else if rw.is::<vector::BitCast>(op) {
            self.bitcast_piece(rw, op, piece)
        } else {
            self.refuse(rw, op, ty, "is not supported")
        }
    }

    pub fn by_elements(&mut self, rw: &mut Rewriter, value: Value, piece: &Piece) -> Value {
        let elements: Vec<_> =
            (0..piece.count()).map(|lane| self.get(rw, value, &piece.lane(lane))).collect();
        vector::FromElements::build(rw, piece.ty(rw.ty(value).element()), &elements).dest(rw)
    }

    /// Stores all of `value` where it is defined, for coordinates that only a buffer can follow.
    pub fn through_buffer(&mut self, rw: &mut Rewriter, value: Value, piece: &Piece) -> Value {
        let (ty, definer) = (rw.ty(value), rw.defining_op(value));
        let grid = self.grid(ty, last_long_dim(ty.shape()));
        let is_read = definer.is_some_and(|op| rw.is::<vector::TransferRead>(op))
            && !self.held.contains_key(&value);
        if !is_read && grid.len() > super::boundary::MAX_HELD_PIECES {
            let why = format!("is not supported on a vector as large as `{ty}`");
            return self.refuse(rw, definer.unwrap_or(self.anchor), piece.ty(ty.element()), &why);
        }
        let anchor = self.anchor;
        self.anchor = definer.unwrap_or(anchor);
        let buffer = rw.scoped(|rw| {
            let buffer = memory::new_buffer(rw.after_value(value), ty);
            let limit = if is_read { 1 } else { i64::MAX };
            grid.sweep_within(rw, limit, &[], &mut |rw, group, _| {
                for piece in group {
                    let part = self.get(rw, value, piece);
                    self.store(rw, &buffer, piece, part);
                }
                Vec::new()
            });
            buffer.buffer
        });
        self.anchor = anchor;
        self.in_buffer.insert(value, buffer);
        self.get(rw, value, piece)
    }

    fn constant_piece(
        &mut self,
        rw: &mut Rewriter,
        value: Value,
        constant: Attr,
        piece: &Piece,
    ) -> Value {
        let (shape, ty) = (rw.ty(value).shape(), piece.ty(rw.ty(value).element()));
        let Some(dense) = constant.as_dense() else { return build::poison(rw, ty) };
        let element = |lane| {
            let position =
                if dense.is_splat() { 0 } else { origin::linear(&piece.lane(lane).at, shape)? };
            dense.get(position as usize)
        };
        match (0..piece.count()).map(element).collect::<Option<Vec<_>>>() {
            Some(lanes) => {
                emit::constant(rw, if ty.is_vector() { Attr::dense(&lanes, ty) } else { lanes[0] })
            }
            None if piece.constant_position().is_none() => self.through_buffer(rw, value, piece),
            None => {
                self.refuse(rw, self.anchor, ty, &format!("on `{}` is not supported", ty.element()))
            }
        }
    }

    fn moved_piece(&mut self, rw: &mut Rewriter, op: Op, value: Value, piece: &Piece) -> Value {
        if rw.is::<vector::Extract>(op) || rw.is::<vector::Insert>(op) {
            let position = origin::position(rw, op);
            let shape = rw.ty(rw.operand(op, usize::from(rw.is::<vector::Insert>(op)))).shape();
            for (index, &extent) in position.iter().zip(shape).filter(|_| self.checked) {
                let message = "out of bounds: lane {0} of a vector dimension whose size is {1}";
                index
                    .as_value()
                    .into_iter()
                    .for_each(|index| checks::require_index(rw, index, extent.into(), message));
            }
            if let Some(insert) = rw
                .view::<vector::Insert>(op)
                .filter(|_| position.iter().any(|p| p.as_const().is_none()))
            {
                return self.inserted_somewhere(rw, insert, &position, piece);
            }
        }
        let origins: Option<Vec<_>> =
            (0..piece.count()).map(|lane| origin(rw, value, &piece.lane(lane).at)).collect();
        let Some(origins) = origins else { return self.through_buffer(rw, value, piece) };
        if rw.is::<vector::Shuffle>(op)
            && let Some(shuffled) = self.of_two_registers(rw, &origins)
        {
            return shuffled;
        }
        let (source, first) = origins[0].clone();
        let as_run = |dim| {
            let run = Piece::along(first.clone(), dim, piece.count());
            let follows = origins
                .iter()
                .zip(0..)
                .all(|((from, at), lane)| *from == source && *at == run.lane(lane).at);
            follows.then_some(run)
        };
        if origins.iter().all(|other| *other == origins[0]) {
            let element = self.get(rw, source, &Piece::element(first));
            self.get(rw, element, piece)
        } else if let Some(run) = (0..first.len()).find_map(as_run) {
            self.get(rw, source, &run)
        } else {
            self.by_elements(rw, value, piece)
        }
    }

    /// One shuffle, if all lanes come from at most two whole pieces of 1-D vectors.
    fn of_two_registers(
        &mut self,
        rw: &mut Rewriter,
        origins: &[(Value, Vec<Coord>)],
    ) -> Option<Value> {
        let (count, mut registers, mut picks) = (origins.len() as i64, Vec::new(), Vec::new());
        for (source, at) in origins {
            let ([coord], &[length]) = (&at[..], rw.ty(*source).shape()) else { return None };
            let lane = coord.as_const().filter(|_| count > 1 && length % count == 0)?;
            let register = (*source, lane - lane % count);
            registers.extend((!registers.contains(&register)).then_some(register));
            picks.push(lane % count + if register == registers[0] { 0 } else { count });
        }
        if registers.len() > 2 {
            return None;
        }
        let [a, b] = [registers[0], registers[registers.len() - 1]].map(|(source, first)| {
            self.get(rw, source, &Piece::along(vec![Coord::at(first)], 0, count))
        });
        Some(rearrange::shuffle(rw, a, b, &picks))
    }

    /// An insertion at a position that is known only at run time is a choice in each lane.
    fn inserted_somewhere(
        &mut self,
        rw: &mut Rewriter,
        insert: vector::Insert,
        position: &[Mixed],
        piece: &Piece,
    ) -> Value {
        if piece.lanes.is_some_and(|(dim, _)| dim < position.len()) {
            return self.by_elements(rw, insert.result(rw), piece);
        }
        let inner = Piece {
            at: piece.at[position.len()..].to_vec(),
            lanes: piece.lanes.map(|(dim, count)| (dim - position.len(), count)),
        };
        let old = self.get(rw, insert.dest(rw), piece);
        let new = self.get(rw, insert.value_to_store(rw), &inner);
        position.iter().zip(&piece.at).fold(new, |chosen, (&wanted, coord)| {
            let here = coord.after(rw, 0.into());
            let is_here = emit::compare(rw, wanted, CmpIPredicate::Eq, here);
            rearrange::select(rw, is_here, chosen, old)
        })
    }

    fn get_held(&mut self, rw: &mut Rewriter, value: Value, piece: &Piece) -> Value {
        let Some(position) = piece.constant_position() else {
            return self.through_buffer(rw, value, piece);
        };
        let (grid, pieces) = &self.held[&value];
        let (number, lane) = grid.locate(&position);
        let (holder, grid) = (pieces[number], grid.clone());
        match (piece.lanes, grid.lane) {
            (None, None) => holder,
            (None, Some(_)) => rearrange::extract(rw, holder, &[lane]),
            (Some((dim, count)), Some(held))
                if dim == held && lane + count <= rw.ty(holder).shape()[0] =>
            {
                rearrange::lanes_of(rw, holder, lane, count)
            }
            (Some((dim, count)), Some(held))
                if dim == held && lane == 0 && count % (2 * grid.width) == 0 =>
            {
                let half = |first| Piece::along(piece.lane(first).at, dim, count / 2);
                let [low, high] = [0, count / 2].map(|first| self.get(rw, value, &half(first)));
                rearrange::shuffle(rw, low, high, &(0..count).collect::<Vec<_>>())
            }
            (Some((dim, _)), Some(held)) if dim != held => self.across(rw, value, &grid, piece),
            _ => self.by_elements(rw, value, piece),
        }
    }

    /// A piece that runs across the rows in which `value` comes cheaply: transposes their block
    /// by swapping ever smaller squares, and remembers the other columns too.
    pub fn across(&mut self, rw: &mut Rewriter, value: Value, rows: &Grid, piece: &Piece) -> Value {
        let Some((along, column)) =
            rows.lane.and_then(|dim| Some((dim, piece.at[dim].as_const()?)))
        else {
            return self.by_elements(rw, value, piece);
        };
        let first = column - column % rows.width;
        let length = rows.width.min(rows.shape[along] - first);
        let side = (length.max(piece.count()) as u64).next_power_of_two() as i64;
        let mut block: Vec<_> = (0..side)
            .map(|row| {
                let mut at = piece.lane(row.min(piece.count() - 1)).at;
                at[along] = Coord::at(first);
                let row = self.get(rw, value, &Piece::along(at, along, length));
                rearrange::widen(rw, row, side)
            })
            .collect();
        for half in (0..side.ilog2()).map(|stage| 1 << stage).rev() {
            let low: Vec<_> = (0..side)
                .map(|lane| if lane & half == 0 { lane } else { side + lane - half })
                .collect();
            let high: Vec<_> = low.iter().map(|lane| lane + half).collect();
            for upper in (0..side).filter(|row| row & half == 0) {
                let (upper, lower) = (upper as usize, (upper + half) as usize);
                let (a, b) = (block[upper], block[lower]);
                (block[upper], block[lower]) =
                    (rearrange::shuffle(rw, a, b, &low), rearrange::shuffle(rw, a, b, &high));
            }
        }
        for (&transposed, column) in block.iter().zip(first..first + length) {
            let mut other = piece.clone();
            other.at[along] = Coord::at(column);
            let made = rearrange::lanes_of(rw, transposed, 0, piece.count());
            self.made.insert((value, other), made);
        }
        self.made[&(value, piece.clone())]
    }

    /// The dimensions of `value` along which something that it is made from comes cheaply.
    pub fn cheap_dims(&self, ir: &Ir, value: Value, budget: &mut usize) -> Vec<usize> {
        let shape = ir.ty(value).shape();
        if let Some((grid, _)) = self.held.get(&value) {
            return grid.lane.into_iter().collect();
        }
        if self.in_buffer.contains_key(&value) {
            return last_long_dim(shape).into_iter().collect();
        }
        let Some(op) = ir.defining_op(value).filter(|_| is_vector(ir, value) && *budget > 0) else {
            return Vec::new();
        };
        *budget -= 1;
        if let Some(access) = Access::of(ir, op) {
            return memory::contiguous_dim(ir, &access).into_iter().collect();
        }
        if ir.is::<vector::BitCast>(op) {
            return self.cheap_dims_of_words(ir, op, budget);
        }
        if ir.has_trait(op, Trait::Elementwise) {
            return ir
                .operands(op)
                .iter()
                .flat_map(|&operand| self.cheap_dims(ir, operand, budget))
                .collect();
        }
        // A dimension is cheap if a step along it is a step along a cheap one of the source.
        let corner = vec![Coord::ZERO; shape.len()];
        let Some((source, start)) =
            origin::only_moves(ir, op).then(|| origin(ir, value, &corner)).flatten()
        else {
            return Vec::new();
        };
        let step = |at: &[Coord], dim| Piece::along(at.to_vec(), dim, 2).lane(1).at;
        let cheap = self
            .cheap_dims(ir, source, budget)
            .into_iter()
            .map(|dim| Some((source, step(&start, dim))));
        let long = || (0..shape.len()).filter(|&dim| shape[dim] > 1);
        cheap
            .filter_map(|next| long().find(|&dim| origin(ir, value, &step(&corner, dim)) == next))
            .collect()
    }
}
