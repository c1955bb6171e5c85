//! The bit patterns of `f80` and `f128`, whose values are held as doubles.
//!
//! Both have a sign, 15 bits of exponent and a fraction. `f80` also stores the leading one.

const EXPONENT_BITS: u32 = 15;
const TOP_EXPONENT: i32 = (1 << EXPONENT_BITS) - 1;
const BIAS: i32 = TOP_EXPONENT / 2;

const DOUBLE_FRACTION_BITS: u32 = 52;
const DOUBLE_TOP_EXPONENT: i32 = 2047;
const DOUBLE_BIAS: i32 = DOUBLE_TOP_EXPONENT / 2;
const DOUBLE_ONE: u64 = 1 << DOUBLE_FRACTION_BITS;

fn fraction_bits(width: u32) -> u32 {
    if width == 80 { 63 } else { 112 }
}

pub(crate) fn from_double(value: f64, width: u32) -> u128 {
    let (sign, magnitude) = (u128::from(value.is_sign_negative()), value.abs().to_bits());
    if magnitude == 0 {
        return sign << (width - 1);
    }
    let (exponent, fraction) = match (magnitude >> DOUBLE_FRACTION_BITS) as i32 {
        DOUBLE_TOP_EXPONENT => (TOP_EXPONENT, magnitude),
        0 => {
            let shift = magnitude.leading_zeros() - DOUBLE_ONE.leading_zeros();
            (1 - shift as i32 - DOUBLE_BIAS + BIAS, magnitude << shift)
        }
        exponent => (exponent - DOUBLE_BIAS + BIAS, magnitude),
    };
    let significand = fraction % DOUBLE_ONE + if width == 80 { DOUBLE_ONE } else { 0 };
    let significand = u128::from(significand) << (fraction_bits(width) - DOUBLE_FRACTION_BITS);
    (sign << EXPONENT_BITS | exponent as u128) << (width - 1 - EXPONENT_BITS) | significand
}

/// `None` if no double has this value.
pub(crate) fn to_double(pattern: u128, width: u32) -> Option<f64> {
    let sign = (pattern >> (width - 1)) as u64 & 1;
    let fraction = (pattern >> (fraction_bits(width) - DOUBLE_FRACTION_BITS)) as u64 % DOUBLE_ONE;
    let magnitude = match (pattern >> (width - 1 - EXPONENT_BITS)) as i32 & TOP_EXPONENT {
        TOP_EXPONENT => f64::INFINITY.to_bits() | fraction,
        exponent => match exponent - BIAS + DOUBLE_BIAS {
            normal @ 1..DOUBLE_TOP_EXPONENT => (normal as u64) << DOUBLE_FRACTION_BITS | fraction,
            low => (DOUBLE_ONE | fraction).checked_shr(low.abs_diff(1)).unwrap_or(0),
        },
    };
    Some(f64::from_bits(sign << 63 | magnitude))
        .filter(|&double| from_double(double, width) == pattern)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_have_their_patterns_and_others_none() {
        assert_eq!(from_double(1.0, 80), 0x3FFF_8000_0000_0000_0000);
        assert_eq!(from_double(-1.5, 128), 0xBFFF_8000 << 96);
        for width in [80, 128] {
            for value in [0.0, -0.0, 0.1, f64::MAX, 5e-324, -3e-310, f64::INFINITY, f64::NAN] {
                let back = to_double(from_double(value, width), width);
                assert_eq!(back.map(f64::to_bits), Some(value.to_bits()), "{value} in f{width}");
            }
            assert_eq!(to_double(from_double(1.0, width) + 1, width), None);
        }
    }
}
