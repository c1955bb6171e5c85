//! Pieces of a `vector.bitcast`. The bits of a row are those of its elements in order, the first
//! lowest.
//!
//! Where several elements make a *word*, those of a piece are followed back to where they come
//! from. If they lie side by side there, as packed operands do, the piece is one load.

use super::geometry::{Coord, Piece};
use super::origin::{self, origin};
use super::{Pieces, is_vector};
use crate::access::Access;
use crate::{masks, rearrange};
use tilewright_ir::dialects::{arith, vector};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// An element of a vector.
#[derive(Clone, PartialEq)]
struct Place {
    source: Value,
    at: Vec<Coord>,
}

/// Elements that follow each other in the row-major order of their source.
struct Run {
    first: Place,
    /// The outermost dimension along which they move.
    dim: usize,
    /// Whether they also move along a later one.
    spans_rows: bool,
}

impl Run {
    fn of(ir: &Ir, places: &[Place]) -> Option<Self> {
        let (first, last) = (&places[0], &places[places.len() - 1]);
        if places.iter().any(|place| place.source != first.source) {
            return None;
        }
        let shape = ir.ty(first.source).shape();
        let dim = (0..shape.len()).find(|&dim| first.at[dim] != last.at[dim])?;
        let start = joined(&first.at, shape, dim)?;
        let follows = |(place, distance): (&Place, i64)| {
            place.at[..dim] == first.at[..dim]
                && joined(&place.at, shape, dim)
                    == Some(Joined { offset: start.offset + distance, ..start })
        };
        let spans_rows = shape[dim + 1..].iter().any(|&extent| extent > 1);
        places.iter().zip(0..).all(follows).then(|| Self { first: first.clone(), dim, spans_rows })
    }
}

/// A position in the dimensions from some one on, taken as one: `base` rows, plus `offset` elements.
#[derive(Clone, Copy, PartialEq)]
struct Joined {
    base: Option<Value>,
    offset: i64,
}

fn joined(at: &[Coord], shape: &[i64], dim: usize) -> Option<Joined> {
    let within = origin::linear(&at[dim + 1..], &shape[dim + 1..])?;
    Some(Joined { base: at[dim].base, offset: at[dim].offset * row_length(shape, dim) + within })
}

fn row_length(shape: &[i64], dim: usize) -> i64 {
    shape[dim + 1..].iter().product()
}

fn scaled(rw: &mut Rewriter, coord: Coord, factor: i64) -> Coord {
    let base = coord.base.map_or(Mixed::Const(0), |base| emit::mul(rw, base, factor));
    Coord::of(base).shifted(coord.offset * factor)
}

/// How many elements of the type `part` make one of `whole`, if that is several, of whole bytes.
fn parts_in(whole: Type, part: Type) -> Option<i64> {
    let (whole, part) = (whole.element().bits()?, part.element().bits()?);
    (matches!(part, 8 | 16 | 32) && matches!(whole, 16 | 32 | 64) && part < whole)
        .then(|| (whole / part).into())
}

/// Whether the box of `access` is one run in memory from dimension `dim` on.
fn has_dense_rows(ir: &Ir, access: &Access, dim: usize) -> bool {
    let (buffer, shape) = (ir.ty(access.buffer), access.ty.shape());
    let is_whole = |sizes: Vec<Mixed>| masks::is_full(&sizes[dim + 1..], &shape[dim + 1..]);
    let is_dense = |(strides, _): (Vec<i64>, i64)| {
        strides[dim..] == Type::row_major_strides(buffer.shape())[dim..]
    };
    buffer.shape()[dim + 1..] == shape[dim + 1..]
        && access.offsets[dim + 1..].iter().all(|&offset| offset == Mixed::Const(0))
        && buffer.strides_and_offset().is_some_and(is_dense)
        && access.mask.is_none_or(|mask| masks::sizes(ir, mask).is_some_and(is_whole))
}

/// The same bits as a vector or scalar of type `ty`.
fn reinterpret(rw: &mut Rewriter, lanes: Value, ty: Type) -> Value {
    let row = Type::vector(&[ty.element_count().unwrap_or(1)], ty.element());
    let cast = vector::BitCast::build(rw, row, lanes).result(rw);
    rearrange::reshape_to(rw, cast, ty)
}

impl Pieces {
    pub fn bitcast_piece(&mut self, rw: &mut Rewriter, op: Op, piece: &Piece) -> Value {
        let (source, value) = (rw.operand(op, 0), rw.result(op, 0));
        let (from, to) = (rw.ty(source).element(), rw.ty(value).element());
        if from.bits() == to.bits() {
            let same = self.get(rw, source, piece);
            return emit::convert(rw, arith::Bitcast::KIND, same, to);
        }
        if let Some(parts) = parts_in(to, from) {
            return self.words(rw, op, piece, parts);
        }
        let Some(lane) = piece.at.last().and_then(|coord| coord.as_const()) else {
            return self.through_buffer(rw, value, piece);
        };
        let Some((dim, count)) = piece.lanes else { return self.bit_field(rw, op, piece, lane) };
        let takes_whole_words =
            |parts: &i64| dim + 1 == piece.at.len() && lane % parts == 0 && count % parts == 0;
        let Some(parts) = parts_in(from, to).filter(takes_whole_words) else {
            return self.by_elements(rw, value, piece);
        };
        let mut at = piece.at.clone();
        at[dim] = Coord::at(lane / parts);
        let words = self.get(rw, source, &Piece::along(at, dim, count / parts));
        reinterpret(rw, words, piece.ty(to))
    }

    /// The dimensions along which the words that `op` makes come cheaply.
    pub fn cheap_dims_of_words(&self, ir: &Ir, op: Op, budget: &mut usize) -> Vec<usize> {
        let (source, ty) = (ir.operand(op, 0), ir.ty(ir.result(op, 0)));
        let Some(parts) = parts_in(ty, ir.ty(source)) else { return Vec::new() };
        let is_one_load = |&dim: &usize| {
            let two = Piece::along(vec![Coord::ZERO; ty.rank()], dim, 2);
            let places = self.places_of_parts(ir, source, &two, parts);
            Run::of(ir, &places).is_some_and(|run| self.is_cheap_run(ir, &run))
        };
        let mut dims: Vec<_> =
            (0..ty.rank()).filter(|&dim| ty.shape()[dim] > 1).filter(is_one_load).collect();
        if dims.is_empty() {
            dims = self.cheap_dims(ir, source, budget);
            dims.retain(|&dim| ty.shape()[dim] > 1);
        }
        dims
    }

    fn words(&mut self, rw: &mut Rewriter, op: Op, piece: &Piece, parts: i64) -> Value {
        let (source, value, last) = (rw.operand(op, 0), rw.result(op, 0), piece.at.len() - 1);
        let ty = piece.ty(rw.ty(value).element());
        let mut first_parts = piece.clone();
        first_parts.at[last] = scaled(rw, piece.at[last], parts);
        let places = self.places_of_parts(rw, source, &first_parts, parts);
        let first_word = &places[..parts as usize];

        if piece.lanes.is_some() && places.chunks(first_word.len()).all(|word| word == first_word) {
            let word = self.get(rw, value, &piece.lane(0));
            return self.get(rw, word, piece);
        }
        let cheap_run = |places| Run::of(rw, places).filter(|run| self.is_cheap_run(rw, run));
        let (whole, has_whole_words) = (cheap_run(&places), cheap_run(first_word).is_some());
        if let Some(run) = whole {
            let lanes = self.get_run(rw, run, places.len() as i64);
            reinterpret(rw, lanes, ty)
        } else if has_whole_words {
            self.by_elements(rw, value, piece)
        } else if piece.lanes.is_some_and(|(dim, _)| dim == last) {
            let lanes =
                self.get(rw, source, &Piece::along(first_parts.at, last, places.len() as i64));
            reinterpret(rw, lanes, ty)
        } else {
            self.assemble(rw, source, first_parts, parts, ty)
        }
    }

    /// Where each part of each word comes from. `first_parts` starts at the first of them.
    fn places_of_parts(
        &self,
        ir: &Ir,
        source: Value,
        first_parts: &Piece,
        parts: i64,
    ) -> Vec<Place> {
        let last = first_parts.at.len() - 1;
        let step = if first_parts.lanes.is_some_and(|(dim, _)| dim == last) { parts } else { 1 };
        let place = |number: i64| {
            let mut at = first_parts.lane(number / parts * step).at;
            at[last] = at[last].shifted(number % parts);
            self.trace(ir, Place { source, at })
        };
        (0..first_parts.count() * parts).map(place).collect()
    }

    fn is_settled(&self, value: Value) -> bool {
        self.held.contains_key(&value) || self.in_buffer.contains_key(&value)
    }

    /// Follows an element through the ops that only move it. Those with a position to check stay.
    fn trace(&self, ir: &Ir, mut place: Place) -> Place {
        while let Some(op) = ir.defining_op(place.source)
            && is_vector(ir, place.source)
            && origin::only_moves(ir, op)
            && ir.operands(op).len() == 1
            && !self.is_settled(place.source)
            && let Some((source, at)) = origin(ir, place.source, &place.at)
        {
            place = Place { source, at };
        }
        place
    }

    fn is_cheap_run(&self, ir: &Ir, run: &Run) -> bool {
        let source = run.first.source;
        let read = ir.defining_op(source).filter(|_| !self.is_settled(source));
        match read.and_then(|op| Access::of(ir, op)) {
            Some(access) if run.spans_rows => has_dense_rows(ir, &access, run.dim),
            _ if run.spans_rows => false,
            _ => {
                let cheap = self.cheap_dims(ir, source, &mut 16);
                cheap.is_empty() || cheap.contains(&run.dim)
            }
        }
    }

    fn get_run(&mut self, rw: &mut Rewriter, run: Run, count: i64) -> Value {
        let (Place { mut source, mut at }, dim) = (run.first, run.dim);
        if run.spans_rows {
            let shape = rw.ty(source).shape();
            let within = origin::linear(&at[dim + 1..], &shape[dim + 1..]).unwrap_or(0);
            at[dim] = scaled(rw, at[dim], row_length(shape, dim)).shifted(within);
            at.truncate(dim + 1);
            source = self.with_joined_rows(rw, source, dim);
        }
        self.get(rw, source, &Piece::along(at, dim, count))
    }

    /// A twin of a read with [dense rows](has_dense_rows), in which `dim` and all after it are one.
    fn with_joined_rows(&mut self, rw: &mut Rewriter, value: Value, dim: usize) -> Value {
        if let Some(&twin) = self.joined_reads.get(&(value, dim)) {
            return twin;
        }
        let read = rw.defined_by::<vector::TransferRead>(value).expect("a run lies in a read");
        let access = Access::of(rw, read.0).expect("a read is an access");
        let (rank, length) = (access.ty.rank(), row_length(access.ty.shape(), dim));
        let (twin, mask) = rw.scoped(|rw| {
            rw.before(read.0);
            let join = |rw: &mut Rewriter, counts: &[Mixed]| {
                [&counts[..dim], &[emit::mul(rw, counts[dim], length)]].concat()
            };
            let mut shape = access.ty.shape()[..=dim].to_vec();
            shape[dim] *= length;
            let mask = access.mask.and_then(|mask| masks::sizes(rw, mask)).and_then(|mut sizes| {
                sizes[dim] = emit::min_of(rw, sizes[dim], access.extent(dim));
                let sizes = join(rw, &sizes);
                masks::create(rw, &sizes, &shape)
            });
            let groups = emit::groups_of(std::iter::repeat_n(1, dim).chain([rank - dim]));
            let (buffer, offsets) =
                (emit::collapse(rw, access.buffer, &groups), join(rw, &access.offsets));
            let twin = Access { buffer, offsets, ty: access.ty.with_shape(&shape), mask };
            (twin.read(rw, Some(read.padding(rw))), mask)
        });
        self.replaced.extend(mask.into_iter().chain([twin]).filter_map(|new| rw.defining_op(new)));
        self.joined_reads.insert((value, dim), twin);
        twin
    }

    /// Words whose parts lie apart, each part of all words in a piece of its own.
    fn assemble(
        &mut self,
        rw: &mut Rewriter,
        source: Value,
        mut piece: Piece,
        parts: i64,
        ty: Type,
    ) -> Value {
        let (bits, last) = (rw.ty(source).element().bits().unwrap_or(0), piece.at.len() - 1);
        let word = Type::int(bits * parts as u32);
        let mut words = emit::zero(rw, ty.with_element(word));
        for position in 0..parts as u32 {
            let part = self.get(rw, source, &piece);
            let placed = placed(rw, part, word, (position * bits).into());
            words = emit::arithmetic(rw, arith::OrI::KIND, &[words, placed]);
            piece.at[last] = piece.at[last].shifted(1);
        }
        emit::convert(rw, arith::Bitcast::KIND, words, ty.element())
    }

    /// The one element `piece`, which is number `lane` of its row, whatever the two widths are.
    fn bit_field(&mut self, rw: &mut Rewriter, op: Op, piece: &Piece, lane: i64) -> Value {
        let (source, to) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)).element());
        let [from_bits, to_bits] =
            [rw.ty(source).element(), to].map(|ty| i64::from(ty.bits().unwrap_or(64)));
        let (wide, first_bit, mut at) = (Type::int(64), lane * to_bits, piece.at.clone());
        let mut bits = emit::zero(rw, wide);
        for part in first_bit / from_bits..=(first_bit + to_bits - 1) / from_bits {
            at[piece.at.len() - 1] = Coord::at(part);
            let element = self.get(rw, source, &Piece::element(at.clone()));
            let placed = placed(rw, element, wide, part * from_bits - first_bit);
            bits = emit::arithmetic(rw, arith::OrI::KIND, &[bits, placed]);
        }
        let bits = emit::convert(rw, arith::TruncI::KIND, bits, Type::int(to_bits as u32));
        emit::convert(rw, arith::Bitcast::KIND, bits, to)
    }
}

/// The bits of `part` within a `word`, moved up by `distance`, or down if that is negative.
fn placed(rw: &mut Rewriter, part: Value, word: Type, distance: i64) -> Value {
    let own = Type::int(rw.ty(part).element().bits().unwrap_or(64));
    let bits = emit::convert(rw, arith::Bitcast::KIND, part, own);
    let bits = emit::convert(rw, arith::ExtUI::KIND, bits, word);
    let shift = if distance < 0 { arith::ShRUI::KIND } else { arith::ShLI::KIND };
    let distance = emit::number(rw, distance.abs() as f64, rw.ty(bits));
    emit::arithmetic(rw, shift, &[bits, distance])
}
