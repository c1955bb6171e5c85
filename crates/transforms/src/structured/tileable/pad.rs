//! Tiles of `tensor.pad`: a pad of the part of the source that the tile holds, or, where it holds
//! none, just the padding.

use super::{Cut, Order, Piece, Tileable, all_dims};
use crate::emit::{self, Window};
use crate::pads::padding_value;
use crate::refusal::{Refusable, Safety, refuse};
use crate::structured::padding::PadAmounts;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::tensor::{self, Pad};
use tilewright_ir::interfaces::{padded_shape, static_shape};
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, Value};

impl Tileable for Pad {
    fn op(&self) -> Op {
        self.0
    }

    fn extent_sources(&self, ir: &Ir) -> Vec<(Value, usize)> {
        all_dims(ir, self.result(ir))
    }

    fn extents(&self, rw: &mut Rewriter) -> Vec<Mixed> {
        rw.scoped(|rw| PadAmounts::of(rw, *self).padded_sizes(rw.before(self.0), *self))
    }

    fn destinations(&self, rw: &mut Rewriter) -> Vec<Value> {
        let (extents, ty) = (self.extents(rw), rw.ty(self.result(rw)));
        let sizes = emit::sizes_for(rw, &extents, ty.shape());
        vec![emit::empty(rw, &sizes, ty.element())]
    }

    fn check(&self, ir: &Ir, _: &[Cut], _: Order, _: Safety) -> Refusable {
        if padding_value(ir, *self).is_none() {
            let fix = "apply `rewrite_in_destination_passing_style` and tile the `linalg.generic`";
            return refuse(ir, "tile", self.0, "its padding is computed for each position", fix);
        }
        Ok(())
    }

    fn build(&self, rw: &mut Rewriter, tile: &Window, _: &[Value]) -> Piece {
        let (source, amounts) = (self.source(rw), PadAmounts::of(rw, *self));
        let (mut inside, mut new) = (tile.clone(), amounts.clone());
        let zero = Mixed::Const(0);
        for dim in
            (0..tile.sizes.len()).filter(|&dim| [amounts.low[dim], amounts.high[dim]] != [zero; 2])
        {
            let (offset, size, extent) =
                (tile.offsets[dim], tile.sizes[dim], emit::dim(rw, source, dim));
            let mut start = offset;
            let [a, b, c, d] = emit::variables();
            if amounts.low[dim] != zero {
                new.low[dim] = emit::max(rw, &[0.into(), a - b], &[amounts.low[dim], offset]);
                new.low[dim] = emit::min_of(rw, new.low[dim], size);
                start = emit::max(rw, &[b - a, 0.into()], &[amounts.low[dim], offset]);
            }
            start = emit::min_of(rw, start, extent);
            let mut length = emit::min(rw, &[a - b, c - d], &[extent, start, size, new.low[dim]]);
            if amounts.low[dim] != zero {
                length = emit::max_of(rw, length, 0);
            }
            if amounts.high[dim] != zero {
                new.high[dim] = emit::apply(rw, a - b - c, &[size, length, new.low[dim]]);
            }
            (inside.offsets[dim], inside.sizes[dim]) = (start, length);
        }

        let (shape, dynamic) = Mixed::split(&tile.sizes);
        let ty = rw.ty(source).with_shape(&shape);
        let with_region = |rw: &mut Rewriter, op: Op| {
            rw.clone_region(self.region(rw), rw.regions(op)[0], &mut Mapping::new());
            Piece { op, values: vec![emit::cast(rw, rw.result(op, 0), ty)] }
        };
        let only_padding = |rw: &mut Rewriter| {
            let generate = tensor::Generate::build(rw, ty, &dynamic);
            with_region(rw, generate.0)
        };
        let padded_slice = |rw: &mut Rewriter| {
            let part = emit::slice(rw, source, &inside);
            let (low, high) = (Mixed::split(&new.low), Mixed::split(&new.high));
            let padded =
                ty.with_shape(&padded_shape(&static_shape(&inside.sizes), &low.0, &high.0));
            let pad = Pad::build(rw, padded, part, &low.1, &high.1, &low.0, &high.0);
            pad.set_nofold(rw, self.nofold(rw));
            with_region(rw, pad.0)
        };
        if inside.sizes.contains(&zero) {
            return only_padding(rw);
        }
        let mut is_empty = None;
        for &length in inside
            .sizes
            .iter()
            .zip(&tile.sizes)
            .filter(|pair| pair.0.as_const().is_none() && pair.0 != pair.1)
            .map(|pair| pair.0)
        {
            let test = emit::compare(rw, length, CmpIPredicate::Eq, 0);
            is_empty =
                Some(is_empty.map_or(test, |earlier| {
                    emit::arithmetic(rw, arith::OrI::KIND, &[test, earlier])
                }));
        }
        let Some(is_empty) = is_empty else { return padded_slice(rw) };
        let mut op = self.0;
        let otherwise = |rw: &mut Rewriter| {
            let piece = padded_slice(rw);
            op = piece.op;
            piece.values
        };
        let choice = emit::if_else(rw, is_empty, &[ty], |rw| only_padding(rw).values, otherwise);
        Piece { op, values: choice.results(rw).to_vec() }
    }
}
