//! The narrow float formats, as bit patterns. They round as LLVM's `APFloat` does.
//!
//! A pattern is a sign and a *code*. Codes grow with their magnitudes, and those from
//! [`Format::finite_end`] on are not finite numbers.

/// Which bit patterns are not finite numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    /// Those with the largest exponent, as in IEEE 754.
    TopExponent,
    /// The one with all ones is NaN.
    AllOnes,
    /// That of negative zero is NaN.
    NegativeZero,
    None,
}

/// Where a magnitude between two codes goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    NearestEven,
    NearestAway,
    Inwards,
    Outwards,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub bits: u32,
    pub fraction_bits: u32,
    pub bias: i32,
    pub special: Special,
}

macro_rules! small_floats {
    ($($variant:ident $name:literal: $bits:literal, $fraction_bits:literal, $bias:literal, $special:ident;)*) => {
        /// One of MLIR's types.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum SmallFloat { $($variant),* }

        impl SmallFloat {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub const fn format(self) -> Format {
                match self {
                    $(Self::$variant => Format { bits: $bits, fraction_bits: $fraction_bits, bias: $bias, special: Special::$special }),*
                }
            }
        }
    };
}

small_floats! {
    Tf32 "tf32": 19, 10, 127, TopExponent;
    E5M2 "f8E5M2": 8, 2, 15, TopExponent;
    E4M3 "f8E4M3": 8, 3, 7, TopExponent;
    E3M4 "f8E3M4": 8, 4, 3, TopExponent;
    E4M3Fn "f8E4M3FN": 8, 3, 7, AllOnes;
    E8M0Fnu "f8E8M0FNU": 8, 0, 127, AllOnes;
    E5M2Fnuz "f8E5M2FNUZ": 8, 2, 16, NegativeZero;
    E4M3Fnuz "f8E4M3FNUZ": 8, 3, 8, NegativeZero;
    E4M3B11Fnuz "f8E4M3B11FNUZ": 8, 3, 11, NegativeZero;
    E2M3Fn "f6E2M3FN": 6, 3, 1, None;
    E3M2Fn "f6E3M2FN": 6, 2, 3, None;
    E2M1Fn "f4E2M1FN": 4, 1, 1, None;
}

impl SmallFloat {
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|small| small.name() == name)
    }
}

impl Format {
    /// Whether it holds powers of two alone, and so has no sign, no zero and no subnormals.
    pub fn is_exponent(self) -> bool {
        self.fraction_bits == 0
    }

    /// The sign bit. Where there is none, it lies past the end.
    pub fn sign(self) -> u64 {
        1 << (self.bits - u32::from(!self.is_exponent()))
    }

    /// The first code that is not a finite number.
    pub fn finite_end(self) -> u64 {
        match self.special {
            Special::TopExponent => self.sign() - (1 << self.fraction_bits),
            Special::AllOnes => self.sign() - 1,
            Special::NegativeZero | Special::None => self.sign(),
        }
    }

    /// The code of a quiet NaN, or the largest one if there is no NaN.
    pub fn nan(self) -> u64 {
        match self.special {
            Special::TopExponent => self.finite_end() | 1 << (self.fraction_bits - 1),
            _ => self.overflow(),
        }
    }

    /// The code of what is too large: infinity, else NaN, else the largest number.
    fn overflow(self) -> u64 {
        self.finite_end() - u64::from(self.special == Special::None)
    }

    /// The exponent of the least normal number.
    fn least_exponent(self) -> i32 {
        i32::from(!self.is_exponent()) - self.bias
    }

    /// The distance between two codes whose exponent is this.
    fn spacing(self, exponent: i32) -> f64 {
        2f64.powi(exponent - self.fraction_bits as i32)
    }

    fn magnitude(self, code: u64) -> f64 {
        let one = 1 << self.fraction_bits;
        let (exponent, fraction) = ((code / one) as i32 - self.bias, code % one);
        if exponent < self.least_exponent() {
            return fraction as f64 * self.spacing(self.least_exponent());
        }
        (one + fraction) as f64 * self.spacing(exponent)
    }

    pub fn decode(self, bits: u64) -> f64 {
        let code = bits % self.sign();
        let magnitude = match self.special {
            Special::NegativeZero if bits == self.sign() => f64::NAN,
            _ if code < self.finite_end() => self.magnitude(code),
            Special::TopExponent if code == self.finite_end() => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { magnitude } else { -magnitude }
    }

    /// Rounds to the nearest, ties to even.
    pub fn encode(self, value: f64) -> u64 {
        self.round(value, Rounding::NearestEven)
    }

    pub fn round(self, value: f64, rounding: Rounding) -> u64 {
        let code = match value {
            _ if value.is_nan() => self.nan(),
            _ if value.is_infinite() => self.overflow(),
            _ if rounding == Rounding::Inwards => {
                self.unbounded_code(value.abs(), rounding).min(self.finite_end() - 1)
            }
            _ => self.unbounded_code(value.abs(), rounding).min(self.overflow()),
        };
        let has_sign = !self.is_exponent() && (code != 0 || self.special != Special::NegativeZero);
        if has_sign && value.is_sign_negative() { code | self.sign() } else { code }
    }

    /// The code of a finite magnitude, if exponents had no end.
    fn unbounded_code(self, magnitude: f64, rounding: Rounding) -> u64 {
        let own_exponent =
            (magnitude.to_bits() >> (f64::MANTISSA_DIGITS - 1)) as i32 - (f64::MAX_EXP - 1);
        let exponent = own_exponent.max(self.least_exponent());
        let units = magnitude / self.spacing(exponent);
        let whole_units = match rounding {
            Rounding::NearestEven => units.round_ties_even(),
            Rounding::NearestAway => units.round(),
            Rounding::Inwards => units.floor(),
            Rounding::Outwards => units.ceil(),
        };
        let start = ((exponent - self.least_exponent()) as u64) << self.fraction_bits;
        (start + whole_units as u64).saturating_sub(self.is_exponent().into())
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Inwards, NearestAway, NearestEven, Outwards};
    use super::SmallFloat::{self, E4M3Fn, E4M3Fnuz, E5M2, E8M0Fnu};

    #[test]
    fn every_number_keeps_its_pattern() {
        for format in SmallFloat::ALL.iter().map(|small| small.format()) {
            for bits in (0..1 << format.bits).filter(|&bits| !format.decode(bits).is_nan()) {
                assert_eq!(format.encode(format.decode(bits)), bits, "{format:?}");
            }
        }
    }

    /// The patterns are those of `APFloat` in LLVM 22.
    #[test]
    fn the_edges_round_as_in_llvm() {
        for (small, value, patterns) in [
            (E5M2, 1.4, [0x3e, 0x3e, 0x3d, 0x3e]),
            (E5M2, -1e6, [0xfc, 0xfc, 0xfb, 0xfc]),
            (E5M2, f64::NAN, [0x7e; 4]),
            (E4M3Fn, 464.0, [0x7e, 0x7f, 0x7e, 0x7f]),
            (E4M3Fn, 465.0, [0x7f, 0x7f, 0x7e, 0x7f]),
            (E4M3Fn, -1e-45, [0x80, 0x80, 0x80, 0x81]),
            (E4M3Fn, f64::NEG_INFINITY, [0xff; 4]),
            (E4M3Fnuz, -1e-45, [0x00, 0x00, 0x00, 0x81]),
            (E4M3Fnuz, -1e6, [0x80, 0x80, 0xff, 0x80]),
            (E8M0Fnu, 0.0, [0x00; 4]),
            (E8M0Fnu, 1.5, [0x80, 0x80, 0x7f, 0x80]),
            (E8M0Fnu, -3.0, [0x81, 0x81, 0x80, 0x81]),
            (E8M0Fnu, 1e300, [0xff, 0xff, 0xfe, 0xff]),
        ] {
            let found = [NearestEven, NearestAway, Inwards, Outwards]
                .map(|rounding| small.format().round(value, rounding));
            assert_eq!(found, patterns, "{value} as {small:?}");
        }
    }
}
