//! Walks along one row of a shard, from face to face and from tile to tile, without dividing.

use crate::format::FACE;
use crate::placement::Slot;
use crate::{DataType, Element, blocks, stream};

#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// The first byte of the current tile, and the slot in it.
    tile: usize,
    slot: usize,
    /// How many values from here on lie side by side.
    pub left: usize,
    faces_left: usize,
}

/// What all cursors over one kind of element share.
#[derive(Clone, Copy)]
pub(crate) struct Walk {
    element: Element,
    /// The bytes of one value of the carrier type.
    pub size: usize,
    face_columns: usize,
    face_area: usize,
    faces: usize,
    tile_bytes: usize,
    exponent_bytes: usize,
}

impl Walk {
    pub fn of(element: Element) -> Self {
        let face = element.extent().face();
        Self {
            element,
            size: element.data.carrier().bits() / 8,
            face_columns: face.columns,
            face_area: face.area(),
            faces: element.extent().columns / face.columns,
            tile_bytes: element.bytes(),
            exponent_bytes: element.exponent_bytes(),
        }
    }

    pub fn start(&self, Slot { start, row, column }: Slot) -> Cursor {
        match self.element.tile {
            None => Cursor { tile: start, slot: 0, left: usize::MAX, faces_left: 0 },
            Some(tile) => Cursor {
                tile: start,
                slot: tile.slot(row, column),
                left: self.face_columns - column % self.face_columns,
                faces_left: self.faces - column / self.face_columns,
            },
        }
    }

    /// Not for block floats.
    #[inline(always)]
    pub fn byte(&self, at: &Cursor) -> usize {
        at.tile + at.slot * self.size
    }

    /// `count` is at most what is `left`.
    #[inline(always)]
    pub fn advance(&self, at: &mut Cursor, count: usize) {
        (at.slot, at.left) = (at.slot + count, at.left - count);
        if at.left == 0 {
            at.slot += self.face_area - self.face_columns;
            (at.left, at.faces_left) = (self.face_columns, at.faces_left - 1);
            if at.faces_left == 0 {
                at.slot -= self.faces * self.face_area;
                (at.tile, at.faces_left) = (at.tile + self.tile_bytes, self.faces);
            }
        }
    }

    /// Calls `visit` for each piece of a row of `bytes` whose values lie side by side.
    #[inline(always)]
    fn pieces(
        &self,
        mut at: Cursor,
        bytes: usize,
        mut visit: impl FnMut(&Cursor, std::ops::Range<usize>),
    ) {
        let (mut done, total) = (0, bytes / self.size);
        while done < total {
            let count = at.left.min(total - done);
            visit(&at, done * self.size..(done + count) * self.size);
            self.advance(&mut at, count);
            done += count;
        }
    }

    /// The bytes of the exponent and the first code of the block at `at`.
    #[inline(always)]
    fn block<const BITS: usize>(&self, at: &Cursor) -> (usize, usize) {
        let number = at.slot / FACE;
        (at.tile + number, at.tile + self.exponent_bytes + number * FACE * BITS / 8)
    }

    /// Fills `row` with the values from `at` on, as the carrier type.
    pub fn read(&self, source: &[u8], at: Cursor, row: &mut [u8]) {
        match self.element.data {
            DataType::Block { bits: 8, wide } => self.decode::<8>(source, at, wide, row),
            DataType::Block { bits: 4, wide } => self.decode::<4>(source, at, wide, row),
            DataType::Block { wide, .. } => self.decode::<2>(source, at, wide, row),
            _ => self.pieces(at, row.len(), |at, part| {
                stream::copy(&source[self.byte(at)..][..part.len()], &mut row[part], false);
            }),
        }
    }

    /// The inverse of [`Self::read`]. Block floats are written in whole blocks.
    pub fn write(&self, row: &[u8], target: &mut [u8], at: Cursor) {
        match self.element.data {
            DataType::Block { bits: 8, wide } => self.encode::<8>(row, wide, target, at),
            DataType::Block { bits: 4, wide } => self.encode::<4>(row, wide, target, at),
            DataType::Block { wide, .. } => self.encode::<2>(row, wide, target, at),
            _ => self.pieces(at, row.len(), |at, part| {
                stream::copy(&row[part.clone()], &mut target[self.byte(at)..][..part.len()], false);
            }),
        }
    }

    fn decode<const BITS: usize>(&self, source: &[u8], at: Cursor, wide: bool, row: &mut [u8]) {
        stream::with_wide_vectors(
            #[inline(always)]
            || {
                self.pieces(
                    at,
                    row.len(),
                    #[inline(always)]
                    |at, part| {
                        let (exponent, codes) = self.block::<BITS>(at);
                        let values =
                            blocks::decode::<BITS>(source[exponent], &source[codes..], wide);
                        stream::copy(
                            &values[at.slot % FACE * 4..][..part.len()],
                            &mut row[part],
                            false,
                        );
                    },
                );
            },
        );
    }

    fn encode<const BITS: usize>(&self, row: &[u8], wide: bool, target: &mut [u8], mut at: Cursor) {
        stream::with_wide_vectors(
            #[inline(always)]
            || {
                for values in row.as_chunks().0 {
                    let (exponent, codes) = self.block::<BITS>(&at);
                    target[exponent] = blocks::encode::<BITS>(values, wide, &mut target[codes..]);
                    self.advance(&mut at, FACE);
                }
            },
        );
    }
}
