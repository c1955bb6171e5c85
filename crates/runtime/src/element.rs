//! Element types, and one element as a `u64`.
//!
//! A lone element is always its bit pattern, zero-extended: "bits" throughout this crate.

use std::fmt;

use half::{bf16, f16};
use tilewright_floats::SmallFloat;

/// A type that both engines can compute with.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Element {
    /// One of the formats that have 8 bits.
    F8(SmallFloat),
    F16,
    BF16,
    F32,
    F64,
    /// An integer of 1 to 64 bits, stored in the next of 1, 2, 4 and 8 bytes.
    Int(u8),
    Index,
}

impl Element {
    /// The number of bits that carry the value.
    #[inline]
    pub const fn width(self) -> u32 {
        match self {
            Self::F8(_) => 8,
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 | Self::Index => 64,
            Self::Int(width) => width as u32,
        }
    }

    /// The number of bytes that one element takes in memory.
    #[inline]
    pub const fn size(self) -> usize {
        self.width().div_ceil(8).next_power_of_two() as usize
    }

    #[inline]
    pub const fn is_float(self) -> bool {
        !matches!(self, Self::Int(_) | Self::Index)
    }

    /// Whether C passes it in a register for floats. An 8-bit float is a byte to C.
    pub const fn is_float_to_c(self) -> bool {
        self.is_float() && !matches!(self, Self::F8(_))
    }

    /// Drops the bits beyond this type's width.
    #[inline]
    pub const fn wrap(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.width()))
    }

    /// Reads `bits` as a two's complement number.
    #[inline]
    pub const fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.width();
        ((bits << unused) as i64) >> unused
    }

    /// The number that `bits` stands for. Exact for floats; integers count as signed.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F8(small) => small.format().decode(bits),
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::BF16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::Int(_) | Self::Index => self.signed(bits) as f64,
        }
    }

    /// The nearest float to `value`, with ties to even; for an integer, `value` truncated.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        match self {
            Self::F8(small) => small.format().encode(value),
            Self::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::BF16 => bf16::from_f32(round_to_odd(value)).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::Int(_) | Self::Index => self.wrap(value as i64 as u64),
        }
    }

    /// The element at position `index` of `bytes`.
    #[inline]
    pub fn load(self, bytes: &[u8], index: usize) -> u64 {
        self.wrap(match self.size() {
            1 => bytes[index].into(),
            2 => u16::from_ne_bytes(bytes.as_chunks().0[index]).into(),
            4 => u32::from_ne_bytes(bytes.as_chunks().0[index]).into(),
            _ => u64::from_ne_bytes(bytes.as_chunks().0[index]),
        })
    }

    /// Writes `bits` at position `index` of `bytes`.
    #[inline]
    pub fn store(self, bytes: &mut [u8], index: usize, bits: u64) {
        match self.size() {
            1 => bytes[index] = bits as u8,
            2 => bytes.as_chunks_mut().0[index] = (bits as u16).to_ne_bytes(),
            4 => bytes.as_chunks_mut().0[index] = (bits as u32).to_ne_bytes(),
            _ => bytes.as_chunks_mut().0[index] = bits.to_ne_bytes(),
        }
    }
}

/// Narrows to `f32` so that a second, coarser rounding gives what a single one would: an inexact
/// result takes the neighbour whose last bit is set, and so is never mistaken for a tie.
fn round_to_odd(value: f64) -> f32 {
    let nearest = value as f32;
    let bits = nearest.to_bits();
    if !nearest.is_finite() || f64::from(nearest) == value || bits & 1 == 1 {
        return nearest;
    }
    let went_outwards = f64::from(nearest).abs() > value.abs();
    f32::from_bits(if went_outwards { bits - 1 } else { bits + 1 })
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::F8(small) => f.write_str(small.name()),
            Self::F16 => f.write_str("f16"),
            Self::BF16 => f.write_str("bf16"),
            Self::F32 => f.write_str("f32"),
            Self::F64 => f.write_str("f64"),
            Self::Int(width) => write!(f, "i{width}"),
            Self::Index => f.write_str("index"),
        }
    }
}
