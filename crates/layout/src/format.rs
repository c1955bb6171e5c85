//! What a shard is made of: scalars, or tiles of faces.

use crate::{Error, div_rem};
use std::fmt;

/// The most rows and columns of a face, and the values that share an exponent.
pub(crate) const FACE: usize = 16;
const MAX_TILE_SIDE: usize = 1024;

/// The type of stored values. Integers and floats are little-endian.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum DataType {
    F16,
    BF16,
    F32,
    F64,
    /// One byte, which is 0 or 1.
    Bool,
    Int {
        bytes: u8,
        signed: bool,
    },
    /// Codes of 8, 4 or 2 bits under a shared exponent, which is that of bf16 or else of f16.
    Block {
        bits: u8,
        wide: bool,
    },
}

impl DataType {
    /// The types that a tile may hold.
    pub const OF_TILES: [(&str, Self); 14] = [
        ("f32", Self::F32),
        ("f16", Self::F16),
        ("bf16", Self::BF16),
        ("u32", Self::Int { bytes: 4, signed: false }),
        ("u16", Self::Int { bytes: 2, signed: false }),
        ("u8", Self::Int { bytes: 1, signed: false }),
        ("si32", Self::Int { bytes: 4, signed: true }),
        ("i1", Self::Bool),
        ("bfp_bf8", Self::Block { bits: 8, wide: true }),
        ("bfp_bf4", Self::Block { bits: 4, wide: true }),
        ("bfp_bf2", Self::Block { bits: 2, wide: true }),
        ("bfp_f8", Self::Block { bits: 8, wide: false }),
        ("bfp_f4", Self::Block { bits: 4, wide: false }),
        ("bfp_f2", Self::Block { bits: 2, wide: false }),
    ];

    pub fn named(name: &str) -> Result<Self, Error> {
        let found = Self::OF_TILES.iter().find(|row| row.0 == name).map(|row| row.1);
        found.ok_or_else(|| {
            let names = Self::OF_TILES.map(|row| row.0).join(", ");
            Error::new(format!("`{name}` is not a data type of tiles, which are: {names}"))
        })
    }

    pub fn is_block(self) -> bool {
        matches!(self, Self::Block { .. })
    }

    /// The scalar type that holds each value exactly, on its way in or out.
    pub fn carrier(self) -> Self {
        if self.is_block() { Self::F32 } else { self }
    }

    /// The bits of one value, without its share of an exponent.
    pub fn bits(self) -> usize {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
            Self::Bool => 8,
            Self::Int { bytes, .. } => 8 * usize::from(bytes),
            Self::Block { bits, .. } => bits.into(),
        }
    }

    /// Whether every value of `other` survives being stored as this type.
    pub fn holds(self, other: Self) -> bool {
        let precision = match self {
            Self::BF16 => 8,
            Self::F16 => 11,
            Self::F32 => 24,
            Self::F64 => 53,
            _ => 0,
        };
        match (self, other) {
            (Self::Block { .. }, _) => false,
            _ if self == other || other == Self::Bool => true,
            (Self::Int { bytes, signed }, Self::Int { bytes: fewer, signed: was_signed }) => {
                bytes > fewer && (signed || !was_signed)
            }
            (_, Self::Int { .. }) => precision >= other.bits(),
            (Self::BF16, Self::Block { wide, .. }) => wide,
            _ => matches!(self, Self::F32 | Self::F64) && self.bits() > other.bits(),
        }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (Self::OF_TILES.iter().find(|row| row.1 == *self), self) {
            (Some(row), _) => f.write_str(row.0),
            (None, Self::Int { signed: true, .. }) => write!(f, "i{}", self.bits()),
            (None, Self::Int { .. }) => write!(f, "u{}", self.bits()),
            (None, _) => write!(f, "f{}", self.bits()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Tile {
    pub rows: usize,
    pub columns: usize,
}

impl Tile {
    pub(crate) fn face(self) -> Self {
        Self { rows: self.rows.min(FACE), columns: self.columns.min(FACE) }
    }

    pub fn area(self) -> usize {
        self.rows.saturating_mul(self.columns)
    }

    /// The place of a value among those of the tile: face by face, and each face row by row.
    pub(crate) fn slot(self, row: usize, column: usize) -> usize {
        let face = self.face();
        let ((down, row), (across, column)) =
            (div_rem(row, face.rows), div_rem(column, face.columns));
        down * face.rows * self.columns + across * face.area() + row * face.columns + column
    }

    /// The inverse of [`Self::slot`].
    pub(crate) fn row_and_column(self, slot: usize) -> (usize, usize) {
        let face = self.face();
        let (number, within, across) =
            (slot / face.area(), slot % face.area(), self.columns / face.columns);
        (
            number / across * face.rows + within / face.columns,
            number % across * face.columns + within % face.columns,
        )
    }
}

/// One entry of a shard's memref.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Element {
    pub data: DataType,
    pub tile: Option<Tile>,
}

impl Element {
    pub fn scalar(data: DataType) -> Self {
        Self { data, tile: None }
    }

    pub fn tiled(data: DataType, rows: usize, columns: usize) -> Self {
        Self { data, tile: Some(Tile { rows, columns }) }
    }

    /// A scalar counts as a tile of one value.
    pub fn extent(self) -> Tile {
        self.tile.unwrap_or(Tile { rows: 1, columns: 1 })
    }

    /// The bytes before a tile's codes.
    pub(crate) fn exponent_bytes(self) -> usize {
        if self.data.is_block() { (self.extent().area() / FACE).next_multiple_of(16) } else { 0 }
    }

    pub fn bytes(self) -> usize {
        self.exponent_bytes() + self.extent().area().saturating_mul(self.data.bits()) / 8
    }

    /// How many scalars it spans along each dimension of a shard of this rank.
    pub fn span(self, rank: usize) -> impl Iterator<Item = usize> {
        let Tile { rows, columns } = self.extent();
        (0..rank).map(move |dim| match rank - dim {
            1 => columns,
            2 => rows,
            _ => 1,
        })
    }

    /// How many of it cover these many scalars.
    pub fn covering(self, scalars: &[usize]) -> Vec<usize> {
        let each = scalars.iter().zip(self.span(scalars.len()));
        each.map(|(size, span)| size.div_ceil(span.max(1))).collect()
    }

    /// How many scalars these many of it hold.
    pub fn in_scalars(self, counts: &[usize]) -> Vec<usize> {
        let each = counts.iter().zip(self.span(counts.len()));
        each.map(|(count, span)| count.saturating_mul(span)).collect()
    }

    pub fn check(self) -> Result<(), Error> {
        let Tile { rows, columns } = self.extent();
        let is_cut_evenly = |side: usize| {
            (1..=MAX_TILE_SIDE).contains(&side) && (side < FACE || side.is_multiple_of(FACE))
        };
        ensure!(
            is_cut_evenly(rows) && is_cut_evenly(columns),
            "a tile of {rows}x{columns} cannot be cut into faces: each side must be 1 to {FACE}, \
             or a multiple of {FACE} up to {MAX_TILE_SIDE}"
        );
        ensure!(
            !self.data.is_block() || columns >= FACE,
            "{} shares an exponent among {FACE} values of a row, but the tile is {rows}x{columns}",
            self.data
        );
        Ok(())
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tile {
            Some(Tile { rows, columns }) => write!(f, "{rows}x{columns} tiles of {}", self.data),
            None => write!(f, "scalars of {}", self.data),
        }
    }
}
