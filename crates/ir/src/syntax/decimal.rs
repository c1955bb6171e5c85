//! Floats as text, digit for digit as MLIR prints them, since users' FileCheck lines pin them.
//!
//! Six significant digits are tried first, then as many as the type can need. A value that then
//! has no decimal point, and any that is not finite, is written as its bits by the caller.

/// The decimal text of `value`, whose type has `precision` significand bits. `narrow` rounds a
/// double to that type.
pub(crate) fn decimal(value: f64, precision: u32, narrow: impl Fn(f64) -> f64) -> Option<String> {
    if !value.is_finite() {
        return None;
    }
    let sign = if value.is_sign_negative() { "-" } else { "" };
    if value == 0.0 {
        return Some(format!("{sign}0.000000e+00"));
    }
    let (digits, exponent) = significant_digits(value.abs(), 6);
    let short = format!("{sign}{}.{:0<6}e{exponent:+03}", &digits[..1], &digits[1..]);
    if short.parse().is_ok_and(|read| narrow(read) == value) {
        return Some(short);
    }
    let wanted = 2 + precision as i32 * 59 / 196;
    let (digits, exponent) = significant_digits(value.abs(), wanted);
    let trailing_zeros = exponent + 1 - digits.len() as i32;
    if trailing_zeros > 3 || (trailing_zeros >= 0 && exponent >= wanted) || exponent < -3 {
        Some(format!("{sign}{}.{:0<1}E{exponent:+}", &digits[..1], &digits[1..]))
    } else if trailing_zeros >= 0 {
        None
    } else if exponent >= 0 {
        let (whole, fraction) = digits.split_at(exponent as usize + 1);
        Some(format!("{sign}{whole}.{fraction}"))
    } else {
        Some(format!("{sign}0.{}{digits}", "0".repeat((-exponent - 1) as usize)))
    }
}

/// At most `wanted` digits without trailing zeros, and the decimal exponent of the first.
fn significant_digits(value: f64, wanted: i32) -> (String, i32) {
    let exact = format!("{value:.40e}");
    let (mantissa, exponent) = exact.split_once('e').unwrap_or((&exact, "0"));
    let mut exponent: i32 = exponent.parse().unwrap_or(0);
    let mut digits: Vec<u8> = mantissa.bytes().filter(u8::is_ascii_digit).collect();

    // MLIR cuts the exact digits short by an estimate before it rounds, so a digit that would
    // have rounded up may be gone: 0.7 as an f32 becomes 0.699999.
    let (bits, scale) = exact_integer_size(value);
    let cut = (bits - (wanted * 196 + 58) / 59).max(0) * 59 / 196;
    digits.truncate((exponent + 1 + scale - cut).max(1) as usize);

    let round_up = digits.get(wanted as usize).is_some_and(|&digit| digit >= b'5');
    digits.truncate(wanted as usize);
    while digits.last() == Some(if round_up { &b'9' } else { &b'0' }) {
        digits.pop();
    }
    match digits.last_mut() {
        Some(last) => *last += u8::from(round_up),
        None => (digits, exponent) = (vec![b'1'], exponent + 1),
    }
    (digits.into_iter().map(char::from).collect(), exponent)
}

/// With `value = n / 10^scale` for the least such `scale`: the bit length of `n`, and `scale`.
fn exact_integer_size(value: f64) -> (i32, i32) {
    let (biased, fraction) = ((value.to_bits() >> 52) as i32, value.to_bits() & ((1 << 52) - 1));
    let significand = if biased == 0 { fraction } else { fraction | 1 << 52 };
    let power = biased.max(1) - 1075 + significand.trailing_zeros() as i32;
    let odd = significand >> significand.trailing_zeros();
    if power >= 0 {
        return (odd.ilog2() as i32 + 1 + power, 0);
    }
    (((odd as f64).log2() - f64::from(power) * 5f64.log2()) as i32 + 1, -power)
}
