//! Between `f32` and the formats that the target may have no instruction for: the 8-bit floats and
//! `f16`. It is integer arithmetic on all lanes at once, each pattern in the low bits of an `i32`.
//!
//! A *code* is a pattern without its sign. Up to the end of the finite ones, codes grow with their
//! magnitudes.

use super::builder::{Reg, Scalar};
use super::function::Function;
use tilewright_floats::{Format, Special};
use tilewright_ir::dialects::arith::RoundingMode;
use tilewright_runtime::Element;

pub const F16: Format =
    Format { bits: 16, fraction_bits: 10, bias: 15, special: Special::TopExponent };

const F32: Scalar = Scalar::Float(Element::F32);
const F32_FRACTION_BITS: i64 = 23;
const F32_BIAS: i64 = 127;
const F32_SIGN: i64 = 1 << 31;
const F32_INFINITY: i64 = 0xff << F32_FRACTION_BITS;
/// The top bit of the fraction. It makes a NaN quiet, and alone it is 2^-127.
const F32_HALF: i64 = 1 << (F32_FRACTION_BITS - 1);

/// The bits of an `f32`'s fraction that `format` lacks.
fn lacking_bits(format: Format) -> i64 {
    F32_FRACTION_BITS - i64::from(format.fraction_bits)
}

/// The difference between the biases of `f32` and `format`, in the exponent's place.
fn rebias(format: Format) -> i64 {
    (F32_BIAS - i64::from(format.bias)) << F32_FRACTION_BITS
}

impl Function<'_, '_> {
    /// The `f32` that each pattern stands for.
    pub fn decode_small(&mut self, pattern: Reg, format: Format) -> Reg {
        let (ty, sign_bit, end) = (pattern.ty, format.sign() as i64, format.finite_end() as i64);
        let code = self.b.with_constant("and", pattern, sign_bit - 1);
        let finite = self.magnitude_of(code, format);
        let finite = self.b.bits_of(finite);
        let is_special = match format.special {
            Special::NegativeZero => self.b.compare("eq", pattern, ty.constant(sign_bit)),
            _ => self.b.compare("sge", code, ty.constant(end)),
        };
        let mut special = ty.constant(F32_INFINITY | F32_HALF);
        if format.special == Special::TopExponent {
            let fraction = self.b.with_constant("shl", code, lacking_bits(format));
            special = self.b.with_constant("or", fraction, F32_INFINITY);
        }
        let unsigned = self.b.select(is_special, special, finite);
        let sign = self.b.with_constant("and", pattern, sign_bit);
        let sign = self.b.with_constant("shl", sign, (31 - sign_bit.ilog2()).into());
        let bits = self.b.binary("or", unsigned, sign);
        self.b.cast("bitcast", bits, ty.with(F32))
    }

    /// An 8-bit float as an `f16` times the number beside it, if all of the format's can be that.
    /// Where the target converts `f16`, this takes half as many instructions.
    pub fn byte_as_f16(&mut self, byte: Reg, format: Format) -> Option<(Reg, f64)> {
        /// The top bit of an `f16`'s exponent. A format with four has a copy of its sign there.
        const SPARE: i64 = 1 << 14;
        let shift = i64::from(F16.fraction_bits) - i64::from(format.fraction_bits);
        let has_same_exponents = (format.bias, format.special) == (F16.bias, F16.special);
        let is_one_bit_short = format.fraction_bits == 3 && format.special != Special::TopExponent;
        if !has_same_exponents && !is_one_bit_short {
            return None;
        }
        let (byte, ty) = (self.b.bits_of(byte), byte.ty.with(Scalar::Int(F16.bits)));
        let extended = self.b.cast("sext", byte, ty);
        let mut bits = self.b.with_constant("shl", extended, shift);
        if format.special == Special::AllOnes {
            // Only NaN carries into the spare bit, which so is set for NaN and cleared for the rest.
            let next = self.b.with_constant("add", bits, 1 << shift);
            let change = self.b.with_constant("and", next, SPARE);
            bits = self.b.binary("xor", bits, change);
        } else if format.special == Special::NegativeZero {
            bits = self.b.with_constant("and", bits, !SPARE);
            let is_nan = self.b.compare("eq", bits, ty.constant(F16.sign() as i64));
            bits = self.b.select(is_nan, ty.constant(F16.nan() as i64), bits);
        }
        let half = self.b.cast("bitcast", bits, ty.with(Scalar::Float(Element::F16)));
        Some((half, 2f64.powi(F16.bias - format.bias)))
    }

    /// The pattern of each `f32`.
    pub fn encode_small(&mut self, x: Reg, format: Format, mode: RoundingMode) -> Reg {
        let (bits, ty) = (self.b.bits_of(x), x.ty.as_integer());
        let magnitude = self.b.with_constant("and", bits, !F32_SIGN);
        let nearest = self.nearest_code(magnitude, format);
        let code = self.code_in_mode(x, nearest, format, mode);
        let code = self.b.intrinsic("smin", &[code, ty.constant(format.finite_end() as i64)]);
        let is_nan = self.b.compare("uno", x, x);
        let code = self.b.select(is_nan, ty.constant(format.nan() as i64), code);
        if format.is_exponent() {
            return code;
        }
        let high = self.b.with_constant("lshr", bits, (32 - format.bits).into());
        let sign = self.b.with_constant("and", high, format.sign() as i64);
        let signed = self.b.binary("or", code, sign);
        if format.special != Special::NegativeZero {
            return signed;
        }
        let is_zero = self.b.compare("eq", code, ty.constant(0));
        self.b.select(is_zero, code, signed)
    }

    /// The `f32` of a code, if exponents had no end.
    fn magnitude_of(&mut self, code: Reg, format: Format) -> Reg {
        let (ty, single) = (code.ty, code.ty.with(F32));
        let shifted = self.b.with_constant("shl", code, lacking_bits(format));
        if format.is_exponent() {
            let bits = self.b.intrinsic("smax", &[shifted, ty.constant(F32_HALF)]);
            return self.b.cast("bitcast", bits, single);
        }
        let normal = self.b.with_constant("add", shifted, rebias(format));
        let normal = self.b.cast("bitcast", normal, single);
        let units = self.b.cast("sitofp", code, single);
        let subnormal = self.b.binary("fmul", units, single.number(format.decode(1)));
        let is_small = self.b.compare("slt", code, ty.constant(1 << format.fraction_bits));
        self.b.select(is_small, subnormal, normal)
    }

    /// The code nearest to the `f32` with these bits, if exponents had no end.
    fn nearest_code(&mut self, magnitude: Reg, format: Format) -> Reg {
        let (ty, single) = (magnitude.ty, magnitude.ty.with(F32));
        if format.is_exponent() {
            // The one significand is odd, so every tie goes up. Code 0 is a subnormal `f32`.
            let raised = self.b.binary("add", magnitude, ty.constant(F32_HALF));
            let code = self.b.with_constant("lshr", raised, F32_FRACTION_BITS);
            let is_least = self.b.compare("slt", magnitude, ty.constant(F32_HALF * 3 / 2));
            return self.b.select(is_least, ty.constant(0), code);
        }
        let rebiased = self.b.with_constant("sub", magnitude, rebias(format));
        let normal = self.shift_to_nearest(rebiased, lacking_bits(format));
        // The last place of this number is the least subnormal, so the sum does the rounding.
        let anchor = single.number(format.decode(1) * f64::from(1 << F32_FRACTION_BITS));
        let positive = self.b.cast("bitcast", magnitude, single);
        let sum = self.b.binary("fadd", positive, anchor);
        let [sum, anchor] = [sum, anchor].map(|value| self.b.bits_of(value));
        let subnormal = self.b.binary("sub", sum, anchor);
        let is_small = self.b.compare("slt", rebiased, ty.constant(1 << F32_FRACTION_BITS));
        self.b.select(is_small, subnormal, normal)
    }

    /// The `nearest` code of `x`, or its neighbour if `mode` asks for that.
    fn code_in_mode(&mut self, x: Reg, nearest: Reg, format: Format, mode: RoundingMode) -> Reg {
        if mode == RoundingMode::ToNearestEven {
            return nearest;
        }
        let (ty, exact) = (nearest.ty, self.b.intrinsic("fabs", &[x]));
        let (rounded, next) =
            (self.magnitude_of(nearest, format), self.b.with_constant("add", nearest, 1));
        if mode == RoundingMode::ToNearestAway {
            let outer = self.magnitude_of(next, format);
            let (behind, ahead) =
                (self.b.binary("fsub", exact, rounded), self.b.binary("fsub", outer, exact));
            let is_tie = self.b.compare("oeq", behind, ahead);
            return self.b.select(is_tie, next, nearest);
        }
        let went_outwards = self.b.compare("ogt", rounded, exact);
        let previous = self.b.with_constant("add", nearest, -1);
        let inner = self.b.select(went_outwards, previous, nearest);
        let inner = self.b.intrinsic("smax", &[inner, ty.constant(0)]);
        // A finite number that is rounded inwards stays finite.
        let largest =
            self.b.intrinsic("smin", &[inner, ty.constant(format.finite_end() as i64 - 1)]);
        let is_finite = self.b.compare("olt", exact, x.ty.number(f64::INFINITY));
        let inner = self.b.select(is_finite, largest, nearest);
        let side = match mode {
            RoundingMode::Upward => "ogt",
            RoundingMode::Downward => "olt",
            _ => return inner,
        };
        let went_inwards = self.b.compare("olt", rounded, exact);
        let outer = self.b.select(went_inwards, next, nearest);
        let goes_outwards = self.b.compare(side, x, x.ty.number(0.0));
        self.b.select(goes_outwards, outer, inner)
    }
}
