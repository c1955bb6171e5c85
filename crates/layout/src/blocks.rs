//! Block floats, by the rules of Tenstorrent's host library.
//!
//! Sixteen values share their largest exponent. Each keeps a sign and the top bits of its
//! significand, once that is shifted to the shared exponent. The loops have no branches, so that
//! they vectorize.

use crate::format::FACE;

/// The f32 exponent field that stands for 0 in the formats with the exponent of f16.
const NARROW_BIAS: u32 = 127 - 15;
const FRACTION: u32 = 0x7f_ffff;

/// Sixteen f32 values.
pub(crate) type Values = [u8; 4 * FACE];

/// Writes the codes, and returns the exponent.
#[inline(always)]
pub(crate) fn encode<const BITS: usize>(values: &Values, wide: bool, codes: &mut [u8]) -> u8 {
    let words: [u32; FACE] = std::array::from_fn(|at| u32::from_le_bytes(values.as_chunks().0[at]));
    let (low, high) = if wide { (0, 255) } else { (NARROW_BIAS, NARROW_BIAS + 31) };
    let largest = words.iter().fold(0, |largest, word| largest.max(word & 0x7f80_0000));
    let shared = (largest >> 23).max(low).min(high);
    let dropped = 24 - (BITS as u32 - 1);
    let mut each = [0u8; FACE];
    for (code, word) in each.iter_mut().zip(words) {
        let field = word >> 23 & 0xff;
        let fraction = if field > high { FRACTION } else { word & FRACTION };
        let fraction = if field < low { 0 } else { fraction };
        let significand = if field == 0 { 0 } else { fraction | 1 << 23 };
        // The bits that this shift loses take no part in the rounding.
        let aligned = significand >> (shared - field.max(low).min(high)).min(31);
        let rounded = (aligned + (1 << (dropped - 1)) - 1 + (aligned >> dropped & 1)) >> dropped;
        let magnitude = rounded.min((1 << (BITS - 1)) - 1);
        *code = if magnitude == 0 { 0 } else { magnitude | word >> 31 << (BITS - 1) } as u8;
    }
    for (byte, group) in codes[..FACE * BITS / 8].iter_mut().zip(each.chunks_exact(8 / BITS)) {
        *byte = group.iter().enumerate().fold(0, |all, (at, code)| all | code << (at * BITS));
    }
    (shared - low) as u8
}

#[inline(always)]
pub(crate) fn decode<const BITS: usize>(exponent: u8, codes: &[u8], wide: bool) -> Values {
    let field = (u32::from(exponent) + if wide { 0 } else { NARROW_BIAS }).min(255);
    // In two factors, since neither 2^128 nor the smallest steps are normal numbers.
    let power = |exponent: u32| f32::from_bits(exponent << 23);
    let scales =
        [power(127 + 2 - BITS as u32 + field / 2 - 63), power(127 + field.div_ceil(2) - 64)];
    let (codes, mut values) = (&codes[..FACE * BITS / 8], [0; 4 * FACE]);
    for (at, value) in values.as_chunks_mut().0.iter_mut().enumerate() {
        let code = u32::from(codes[at * BITS / 8]) >> (at * BITS % 8);
        let magnitude = code & ((1 << (BITS - 1)) - 1);
        let is_special = field == 255 && magnitude >> (BITS - 2) == 1;
        let finite = (magnitude as i32 as f32 * scales[0] * scales[1]).to_bits();
        let bits =
            if is_special { 0x7f80_0000 | magnitude << (25 - BITS) & FRACTION } else { finite };
        *value = (bits | code >> (BITS - 1) << 31).to_le_bytes();
    }
    values
}
