//! The ops that only move elements, each as a function from a place in its result to a place in
//! an operand.

use super::geometry::Coord;
use tilewright_ir::dialects::vector;
use tilewright_ir::{Ir, Mixed, Op, OpKind, Value, ValueDef, match_op};
use tilewright_transforms::emit;

const MOVES: [OpKind; 11] = [
    vector::Broadcast::KIND,
    vector::Transpose::KIND,
    vector::ShapeCast::KIND,
    vector::Extract::KIND,
    vector::ExtractStridedSlice::KIND,
    vector::Insert::KIND,
    vector::InsertStridedSlice::KIND,
    vector::Shuffle::KIND,
    vector::Interleave::KIND,
    vector::Deinterleave::KIND,
    vector::FromElements::KIND,
];

pub fn only_moves(ir: &Ir, op: Op) -> bool {
    MOVES.contains(&ir.kind(op))
}

/// The static and dynamic position of an extraction or insertion, outermost first.
pub fn position(ir: &Ir, op: Op) -> Vec<Mixed> {
    let statics =
        ir.attr(op, "static_position").and_then(|list| list.as_dense_array()).unwrap_or_default();
    let dynamics = ir.operand_group(op, ir.kind(op).operands.len() - 1);
    // A position of -1 asks for poison, so any element will do.
    let entries = Mixed::join(statics, dynamics).into_iter();
    entries
        .map(|entry| if entry == Mixed::Const(-1) { 0.into() } else { emit::fold(ir, entry) })
        .collect()
}

/// Where the element of `result` at `at` comes from. `None` if that depends on run-time values.
pub fn origin(ir: &Ir, result: Value, at: &[Coord]) -> Option<(Value, Vec<Coord>)> {
    let ValueDef::Result(op, number) = ir.def(result) else { return None };
    let (source, shape) = (ir.operand(op, 0), ir.ty(result).shape());
    let (from, mut moved) = (ir.ty(source).shape(), at.to_vec());
    match_op!(ir, op, {
        vector::Broadcast(_) => {
            let trailing = at[at.len() - from.len()..].iter().zip(from);
            moved = trailing.map(|(&coord, &extent)| if extent == 1 { Coord::ZERO } else { coord }).collect();
        },
        vector::Transpose(transpose) => {
            transpose.permutation(ir).iter().zip(at).for_each(|(&dim, &coord)| moved[dim as usize] = coord);
        },
        vector::ShapeCast(_) => moved = reshaped(at, shape, from)?,
        vector::Extract(_) => {
            let leading = position(ir, op).into_iter().map(Coord::of);
            moved = leading.chain(at.iter().copied()).chain(std::iter::repeat(Coord::ZERO)).take(from.len()).collect();
            // A constant position outside the vector gives poison too.
            moved.iter_mut().zip(from).filter(|(coord, _)| coord.base.is_none()).for_each(|(coord, &extent)| coord.offset = coord.offset.clamp(0, extent - 1));
        },
        vector::ExtractStridedSlice(slice) => {
            moved.iter_mut().zip(slice.offsets(ir)).for_each(|(coord, offset)| *coord = coord.shifted(offset));
        },
        vector::Insert(insert) => {
            let first: Option<Vec<_>> = position(ir, op).into_iter().map(Mixed::as_const).collect();
            return inserted(source, from, insert.dest(ir), &first?, at);
        },
        vector::InsertStridedSlice(insert) => return inserted(source, from, insert.dest(ir), &insert.offsets(ir), at),
        vector::Shuffle(shuffle) => {
            let picked = shuffle.mask(ir)[at[0].as_const()? as usize].max(0);
            let first_length = from.first().copied().unwrap_or(1);
            let (source, picked) = if picked < first_length { (source, picked) } else { (shuffle.v2(ir), picked - first_length) };
            moved[0] = Coord::at(picked);
            moved.truncate(from.len());
            return Some((source, moved));
        },
        vector::Interleave(_) => {
            let lane = at.last()?.as_const()?;
            *moved.last_mut()? = Coord::at(lane / 2);
            moved.truncate(from.len());
            return Some((ir.operand(op, lane as usize % 2), moved));
        },
        vector::Deinterleave(_) => *moved.last_mut()? = Coord::at(2 * at.last()?.as_const()? + i64::from(number)),
        _ => return Some((ir.operand(op, linear(at, shape)? as usize), Vec::new()))
    });
    Some((source, moved))
}

/// `part` covers the trailing dimensions of `whole` from `first` on.
fn inserted(
    part: Value,
    shape: &[i64],
    whole: Value,
    first: &[i64],
    at: &[Coord],
) -> Option<(Value, Vec<Coord>)> {
    let (leading, mut inner) = (at.len() - shape.len(), at.to_vec());
    for (dim, &first) in first.iter().enumerate() {
        let extent = dim.checked_sub(leading).map_or(1, |dim| shape[dim]);
        if !(first..first + extent).contains(&at[dim].as_const()?) {
            return Some((whole, at.to_vec()));
        }
        inner[dim] = at[dim].shifted(-first);
    }
    Some((part, inner.split_off(leading)))
}

pub fn linear(at: &[Coord], shape: &[i64]) -> Option<i64> {
    at.iter()
        .zip(shape)
        .try_fold(0, |position, (coord, extent)| Some(position * extent + coord.as_const()?))
}

fn reshaped(at: &[Coord], shape: &[i64], to: &[i64]) -> Option<Vec<Coord>> {
    let is_long = |extent: &&i64| **extent > 1;
    if shape.iter().filter(is_long).eq(to.iter().filter(is_long)) {
        let mut long = at.iter().zip(shape).filter(|entry| *entry.1 > 1).map(|entry| *entry.0);
        return to
            .iter()
            .map(|&extent| if extent > 1 { long.next() } else { Some(Coord::ZERO) })
            .collect();
    }
    let (mut rest, mut moved) = (linear(at, shape)?, vec![Coord::ZERO; to.len()]);
    for (coord, &extent) in moved.iter_mut().zip(to).rev() {
        (*coord, rest) = (Coord::at(rest % extent), rest / extent);
    }
    Some(moved)
}
