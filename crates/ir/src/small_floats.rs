//! The narrow float formats, which are read and printed but do not run.

/// Which bit patterns are not finite numbers.
#[derive(Clone, Copy, PartialEq)]
enum Special {
    /// Those with the largest exponent, as in IEEE 754.
    TopExponent,
    /// The one with all ones is NaN.
    AllOnes,
    /// That of negative zero is NaN.
    NegativeZero,
    None,
}

pub(crate) struct SmallFloat {
    pub name: &'static str,
    pub bits: u32,
    pub fraction_bits: u32,
    bias: i32,
    special: Special,
}

const fn format(
    name: &'static str,
    bits: u32,
    fraction_bits: u32,
    bias: i32,
    special: Special,
) -> SmallFloat {
    SmallFloat { name, bits, fraction_bits, bias, special }
}

static FORMATS: [SmallFloat; 12] = [
    format("tf32", 19, 10, 127, Special::TopExponent),
    format("f8E5M2", 8, 2, 15, Special::TopExponent),
    format("f8E4M3", 8, 3, 7, Special::TopExponent),
    format("f8E3M4", 8, 4, 3, Special::TopExponent),
    format("f8E4M3FN", 8, 3, 7, Special::AllOnes),
    format("f8E8M0FNU", 8, 0, 127, Special::AllOnes),
    format("f8E5M2FNUZ", 8, 2, 16, Special::NegativeZero),
    format("f8E4M3FNUZ", 8, 3, 8, Special::NegativeZero),
    format("f8E4M3B11FNUZ", 8, 3, 11, Special::NegativeZero),
    format("f6E2M3FN", 6, 3, 1, Special::None),
    format("f6E3M2FN", 6, 2, 3, Special::None),
    format("f4E2M1FN", 4, 1, 1, Special::None),
];

impl SmallFloat {
    pub fn named(name: &str) -> Option<&'static Self> {
        FORMATS.iter().find(|format| format.name == name)
    }

    /// The sign bit. The format that has no fraction has no sign either, so it lies past the end.
    fn sign(&self) -> u64 {
        1 << (self.bits - u32::from(self.fraction_bits > 0))
    }

    /// The first positive pattern that is not a finite number.
    fn finite_end(&self) -> u64 {
        match self.special {
            Special::TopExponent => self.sign() - (1 << self.fraction_bits),
            Special::AllOnes => self.sign() - 1,
            Special::NegativeZero | Special::None => self.sign(),
        }
    }

    fn magnitude(&self, code: u64) -> f64 {
        let one = 1 << self.fraction_bits;
        let (exponent, fraction) = ((code / one) as i32, code % one);
        let is_subnormal = exponent == 0 && self.fraction_bits > 0;
        let (significand, exponent) =
            if is_subnormal { (fraction, 1) } else { (one + fraction, exponent) };
        significand as f64 * 2f64.powi(exponent - self.bias - self.fraction_bits as i32)
    }

    pub fn decode(&self, bits: u64) -> f64 {
        let code = bits % self.sign();
        let magnitude = match self.special {
            Special::NegativeZero if bits == self.sign() => f64::NAN,
            _ if code < self.finite_end() => self.magnitude(code),
            Special::TopExponent if code == self.finite_end() => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest, ties to even. Patterns grow with their values, so it bisects them.
    pub fn encode(&self, value: f64) -> u64 {
        let (mut code, mut end) = (0, self.finite_end() - u64::from(self.special == Special::None));
        while code < end {
            let middle = (code + end) / 2;
            let border = (self.magnitude(middle) + self.magnitude(middle + 1)) / 2.0;
            if value.abs() < border || (value.abs() == border && middle % 2 == 0) {
                end = middle;
            } else {
                code = middle + 1;
            }
        }
        code += u64::from(value.is_nan() && self.special == Special::TopExponent);
        let has_sign =
            self.fraction_bits > 0 && (code != 0 || self.special != Special::NegativeZero);
        if has_sign && value.is_sign_negative() { code | self.sign() } else { code }
    }
}
