//! Walks along one row of a shard, from face to face and from tile to tile, without dividing.

use crate::format::FACE;
use crate::placement::Slot;
use crate::{DataType, Element, Placement, blocks, div_rem, stream};

/// How far ahead a row of scalars is fetched while it is encoded.
const AHEAD_BYTES: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    /// The first byte of the current tile, and the slot in it.
    tile: usize,
    slot: usize,
    /// How many values from here on lie side by side.
    pub left: usize,
    faces_left: usize,
}

impl Cursor {
    pub fn of_scalar(byte: usize) -> Self {
        Self { tile: byte, slot: 0, left: usize::MAX, faces_left: 0 }
    }

    /// For values of `size` bytes, and so not for block floats.
    #[inline(always)]
    pub fn byte(&self, size: usize) -> usize {
        self.tile + self.slot * size
    }
}

/// What all cursors over one placement share.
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
    /// From one row of tiles to the next, which is fetched ahead.
    row_bytes: usize,
}

impl Walk {
    pub fn of(placement: &Placement) -> Self {
        let (element, face) = (placement.element, placement.element.extent().face());
        Self {
            element,
            size: element.data.carrier().bits() / 8,
            face_columns: face.columns,
            face_area: face.area(),
            faces: element.extent().columns / face.columns,
            tile_bytes: element.bytes(),
            exponent_bytes: element.exponent_bytes(),
            row_bytes: placement.allocation[placement.grid.len() - 1] * element.bytes(),
        }
    }

    pub fn start(&self, Slot { start, row, column }: Slot) -> Cursor {
        match self.element.tile {
            None => Cursor::of_scalar(start),
            Some(tile) => {
                let (face, within) = div_rem(column, self.face_columns);
                let (left, faces_left) = (self.face_columns - within, self.faces - face);
                Cursor { tile: start, slot: tile.slot(row, column), left, faces_left }
            }
        }
    }

    /// As [`Self::start`], `down` rows further in the same shard.
    pub fn start_below(&self, slot: Slot, down: usize) -> Cursor {
        let (tiles, row) = div_rem(slot.row + down, self.element.extent().rows);
        self.start(Slot { start: slot.start + tiles * self.row_bytes, row, ..slot })
    }

    /// The start of the row of the face at `at`, and how many values lie between. A face's row is
    /// whole in memory even where the tensor has ended.
    pub fn face_start(&self, at: &Cursor) -> Option<(Cursor, usize)> {
        let before = self.element.tile.map(|_| self.face_columns - at.left)?;
        Some((Cursor { slot: at.slot - before, left: self.face_columns, ..*at }, before))
    }

    /// About how many bytes lie between values of a row that are `count` apart.
    pub fn distance(&self, count: usize) -> usize {
        count.div_ceil(self.element.extent().columns) * self.tile_bytes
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
        let (mut done, total) = (0, div_rem(bytes, self.size).0);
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
                stream::prefetch(source, at.byte(self.size) + self.row_bytes);
                stream::copy(&source[at.byte(self.size)..][..part.len()], &mut row[part], false);
            }),
        }
    }

    /// The inverse of [`Self::read`]. Block floats are written in whole blocks.
    pub fn write(&self, row: &[u8], target: &mut [u8], at: Cursor, bypass: bool) {
        match self.element.data {
            DataType::Block { bits: 8, wide } => self.encode::<8>(row, wide, target, at),
            DataType::Block { bits: 4, wide } => self.encode::<4>(row, wide, target, at),
            DataType::Block { wide, .. } => self.encode::<2>(row, wide, target, at),
            _ => self.pieces(at, row.len(), |at, part| {
                if part.len() < stream::LINE {
                    stream::prefetch(target, at.byte(self.size) + self.row_bytes);
                }
                stream::copy(
                    &row[part.clone()],
                    &mut target[at.byte(self.size)..][..part.len()],
                    bypass,
                );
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
                        stream::prefetch(source, codes + self.row_bytes);
                        stream::prefetch(source, exponent + self.row_bytes);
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
                    stream::prefetch(target, codes + self.row_bytes);
                    stream::prefetch(target, exponent + self.row_bytes);
                    stream::prefetch(values, AHEAD_BYTES);
                    target[exponent] = blocks::encode::<BITS>(values, wide, &mut target[codes..]);
                    self.advance(&mut at, FACE);
                }
            },
        );
    }
}
