//! `arith.remf` on a GPU, which has no C library to call.
//!
//! LLVM would compute `x - trunc(x / y) * y`, which is wrong once the quotient is rounded. This is
//! long division of the significands instead, which is exact.

use crate::emit::builder::{I64, Reg, Scalar, int};
use crate::emit::function::Function;
use tilewright_runtime::Element;

/// A magnitude as `significand * 2^exponent`, up to the format's bias. All are `i64`.
struct Parts {
    magnitude: Reg,
    significand: Reg,
    exponent: Reg,
}

impl Function<'_, '_> {
    /// As C's `fmod`, for scalars of `f32` or `f64`.
    pub fn exact_remainder(&mut self, x: Reg, y: Reg) -> Reg {
        let ty = x.ty;
        let is_double = ty.scalar == Scalar::Float(Element::F64);
        let precision = if is_double { f64::MANTISSA_DIGITS } else { f32::MANTISSA_DIGITS };
        let fraction_bits = i64::from(precision) - 1;
        let [dividend, divisor] = [x, y].map(|value| self.parts(value, fraction_bits));
        let units = self.divide_significands(&dividend, &divisor, 64 - i64::from(precision));

        // The remainder counts the divisor's last places, so neither product is rounded.
        let power = self.b.with_constant("shl", divisor.exponent, fraction_bits);
        let power = self.b.cast("trunc", power, ty.as_integer());
        let power = self.b.cast("bitcast", power, ty);
        let last_place = self.b.binary("fmul", power, ty.number(0.5f64.powi(fraction_bits as i32)));
        let units = self.b.cast("uitofp", units, ty);
        let rest = self.b.binary("fmul", units, last_place);
        let rest = self.b.intrinsic("copysign", &[rest, x]);

        let is_less = self.b.compare("ult", dividend.magnitude, divisor.magnitude);
        let rest = self.b.select(is_less, x, rest);
        let size = self.b.intrinsic("fabs", &[x]);
        let is_finite = self.b.compare("olt", size, ty.number(f64::INFINITY));
        let divides = self.b.compare("one", y, ty.number(0.0));
        let is_defined = self.b.binary("and", is_finite, divides);
        self.b.select(is_defined, rest, ty.number(f64::NAN))
    }

    fn parts(&mut self, value: Reg, fraction_bits: i64) -> Parts {
        let magnitude = self.b.intrinsic("fabs", &[value]);
        let magnitude = self.b.bits_of(magnitude);
        let magnitude = self.b.cast("zext", magnitude, I64);
        // A subnormal has the exponent of the least normal number, and no leading one.
        let field = self.b.with_constant("lshr", magnitude, fraction_bits);
        let exponent = self.b.intrinsic("umax", &[field, int(1)]);
        let excess = self.b.add(exponent, int(-1));
        let excess = self.b.with_constant("shl", excess, fraction_bits);
        Parts { magnitude, significand: self.b.binary("sub", magnitude, excess), exponent }
    }

    /// Brings down up to `room` bits at a time, until the exponents are level. Gives what remains.
    fn divide_significands(&mut self, dividend: &Parts, divisor: &Parts, room: i64) -> Reg {
        let modulus = self.b.intrinsic("umax", &[divisor.significand, int(1)]);
        let distance = self.b.binary("sub", dividend.exponent, divisor.exponent);
        let distance = self.b.intrinsic("smax", &[distance, int(0)]);
        let (round, done) = (self.b.new_block(&[I64, I64]), self.b.new_block(&[]));
        self.b.jump(round, &[dividend.significand, distance]);
        let carried = self.b.enter(round);
        let (rest, distance) = (carried[0], carried[1]);
        let step = self.b.intrinsic("umin", &[distance, int(room)]);
        let rest = self.b.binary("shl", rest, step);
        let rest = self.b.binary("urem", rest, modulus);
        let distance = self.b.binary("sub", distance, step);
        let goes_on = self.b.compare("ne", distance, int(0));
        self.b.branch(goes_on, (round, &[rest, distance]), (done, &[]));
        self.b.enter(done);
        rest
    }
}
