//! Conversions to and from floats, each with one rounding.
//!
//! LLVM sees a narrow float as an integer, and its arithmetic as that of `f32`. With its own types
//! it aborts on odd widths, flushes `bf16` subnormals on AVX512-BF16, rounds some conversions twice,
//! and calls helpers that a process may lack. So a conversion is the target's instruction where
//! that is exact, and otherwise integer arithmetic on all lanes at once.
//!
//! Where there is no direct way, the first step rounds to odd: an inexact result takes the neighbour
//! whose last bit is set. The second, coarser step can then never mistake it for a tie.

use super::builder::{Reg, Scalar, Ty};
use super::function::Function;
use super::small_floats::F16;
use tilewright_floats::Format;
use tilewright_ir::dialects::arith::RoundingMode;
use tilewright_runtime::Element;

const F32: Scalar = Scalar::Float(Element::F32);
const F32_PRECISION: u32 = 24;
/// The bits of an `f32` that a `bf16` lacks.
const BF16_SHIFT: i64 = 16;
const BF16_QUIET: i64 = 1 << 6;

/// For which 16-bit floats the target has exact conversions to and from `f32`.
#[derive(Clone, Copy)]
pub struct HalfInstructions {
    pub f16: bool,
    pub bf16: bool,
}

/// Where a value lies in a narrower type. The first two are bit patterns.
struct Neighbours {
    nearest: Reg,
    /// The neighbour on the side of zero. The other one is the next pattern.
    inner: Reg,
    /// `nearest` in the value's own type.
    widened: Reg,
    is_inexact: Reg,
}

impl Function<'_, '_> {
    /// LLVM's own type for a 16-bit float, if the target has instructions that convert it.
    fn native(&self, half: Ty) -> Option<Ty> {
        let HalfInstructions { f16, bf16 } = self.unit.half_instructions;
        let is_f16 = half.scalar == Scalar::Float(Element::F16);
        (if is_f16 { f16 } else { bf16 }).then(|| half.native())
    }

    /// An 8-bit or 16-bit float as an `f32`. Any other value stays as it is.
    pub fn widen_narrow(&mut self, x: Reg) -> Reg {
        if let Scalar::Float(Element::F8(small)) = x.ty.scalar {
            return self.widen_byte(x, small.format());
        }
        if !x.ty.is_half() {
            return x;
        }
        let single = x.ty.with(F32);
        if let Some(native) = self.native(x.ty) {
            let x = self.b.cast("bitcast", x, native);
            return self.b.cast("fpext", x, single);
        }
        let bits = self.b.cast("zext", x, single.as_integer());
        if x.ty.scalar == Scalar::Float(Element::F16) {
            return self.decode_small(bits, F16);
        }
        let bits = self.b.with_constant("shl", bits, BF16_SHIFT);
        self.b.cast("bitcast", bits, single)
    }

    fn widen_byte(&mut self, x: Reg, format: Format) -> Reg {
        if self.unit.half_instructions.f16
            && let Some((half, factor)) = self.byte_as_f16(x, format)
        {
            let single = self.widen_narrow(half);
            return self.b.binary("fmul", single, single.ty.number(factor));
        }
        let bits = self.b.cast("zext", x, x.ty.with(F32).as_integer());
        self.decode_small(bits, format)
    }

    /// A float as an `f32` that any narrower type rounds as it would the float itself.
    fn as_single(&mut self, x: Reg) -> Reg {
        let x = self.widen_narrow(x);
        if x.ty.scalar == F32 { x } else { self.round_to_odd(x, x.ty.with(F32)) }
    }

    /// The float of type `to` that is nearest to the float `x`, with ties to even.
    pub fn convert_float(&mut self, x: Reg, to: Ty) -> Reg {
        if !to.is_narrow_float() {
            let x = self.widen_narrow(x);
            return self.b.resize("fpext", x, to);
        }
        if !to.is_half() {
            return self.round_float(x, to, RoundingMode::ToNearestEven);
        }
        let single = self.as_single(x);
        if let Some(native) = self.native(to) {
            let narrowed = self.b.cast("fptrunc", single, native);
            return self.b.cast("bitcast", narrowed, to);
        }
        let bits = match to.scalar {
            Scalar::Float(Element::BF16) => self.f32_to_bf16_bits(single),
            _ => self.encode_small(single, F16, RoundingMode::ToNearestEven),
        };
        self.b.cast("trunc", bits, to)
    }

    /// As [`Self::convert_float`], for an `f32` that the 16-bit type `to` holds exactly.
    pub fn narrow_exact(&mut self, x: Reg, to: Ty) -> Reg {
        if to.scalar != Scalar::Float(Element::BF16) || self.native(to).is_some() {
            return self.convert_float(x, to);
        }
        let bits = self.b.bits_of(x);
        let high = self.b.with_constant("lshr", bits, BF16_SHIFT);
        self.b.cast("trunc", high, to)
    }

    /// Narrows the float `x` under a rounding mode.
    pub fn round_float(&mut self, x: Reg, to: Ty, mode: RoundingMode) -> Reg {
        if let Scalar::Float(Element::F8(small)) = to.scalar {
            let single = self.as_single(x);
            let bits = self.encode_small(single, small.format(), mode);
            return self.b.cast("trunc", bits, to);
        }
        if mode == RoundingMode::ToNearestEven {
            return self.convert_float(x, to);
        }
        let found = self.neighbours(x, to);
        let (start, goes_outwards) = match mode {
            RoundingMode::Upward => (found.inner, self.b.compare("ogt", x, x.ty.number(0.0))),
            RoundingMode::Downward => (found.inner, self.b.compare("olt", x, x.ty.number(0.0))),
            RoundingMode::ToNearestAway => (found.nearest, self.is_tie_gone_inwards(x, &found, to)),
            _ => return self.b.cast("bitcast", found.inner, to),
        };
        let steps = self.b.binary("and", goes_outwards, found.is_inexact);
        let step = self.b.cast("zext", steps, start.ty);
        let bits = self.b.add(start, step);
        self.b.cast("bitcast", bits, to)
    }

    /// `opcode` is `sitofp` or `uitofp`.
    pub fn integer_to_float(&mut self, opcode: &str, x: Reg, to: Ty) -> Reg {
        if !to.is_narrow_float() {
            return self.b.cast(opcode, x, to);
        }
        // An integer that `f32` would round is too large for `f16` anyway.
        let is_f16 = to.scalar == Scalar::Float(Element::F16);
        let x = if is_f16 { x } else { self.shorten_to_odd(x, opcode == "sitofp") };
        let single = self.b.cast(opcode, x, to.with(F32));
        self.convert_float(single, to)
    }

    /// Rounds an integer to odd, at a bit that leaves few enough for `f32`, and more than `bf16` needs.
    fn shorten_to_odd(&mut self, x: Reg, is_signed: bool) -> Reg {
        /// What remains has 11 to 24 bits. A `bf16` has 8, and rounding to odd needs two more.
        const STEP: u32 = 14;
        let ty = x.ty;
        if ty.bits() <= F32_PRECISION {
            return x;
        }
        let mut magnitude = x;
        if is_signed {
            let sign = self.b.with_constant("ashr", x, i64::from(ty.bits()) - 1);
            magnitude = self.b.binary("xor", x, sign);
        }
        let mut dropped = ty.constant(0);
        for length in (F32_PRECISION..ty.bits()).step_by(STEP as usize) {
            let is_longer = self.b.compare("uge", magnitude, ty.constant(1 << length));
            let low_bits = ty.constant((1 << (length - F32_PRECISION + STEP)) - 1);
            dropped = self.b.select(is_longer, low_bits, dropped);
        }
        // This carries into the last bit that is kept, unless all dropped ones are zero.
        let low = self.b.binary("and", x, dropped);
        let carry = self.b.add(low, dropped);
        let marked = self.b.binary("or", x, carry);
        let kept = self.b.with_constant("xor", dropped, -1);
        self.b.binary("and", marked, kept)
    }

    fn neighbours(&mut self, x: Reg, to: Ty) -> Neighbours {
        let nearest = self.convert_float(x, to);
        let widened = self.convert_float(nearest, x.ty);
        let nearest = self.b.bits_of(nearest);
        let [rounded, exact] = [widened, x].map(|value| self.b.intrinsic("fabs", &[value]));
        let went_outwards = self.b.compare("ogt", rounded, exact);
        let step_back = self.b.cast("sext", went_outwards, nearest.ty);
        let inner = self.b.add(nearest, step_back);
        Neighbours { nearest, inner, widened, is_inexact: self.b.compare("one", widened, x) }
    }

    fn round_to_odd(&mut self, x: Reg, to: Ty) -> Reg {
        let Neighbours { inner, is_inexact, .. } = self.neighbours(x, to);
        let last_bit = self.b.cast("zext", is_inexact, inner.ty);
        let bits = self.b.binary("or", inner, last_bit);
        self.b.cast("bitcast", bits, to)
    }

    /// Whether `x` lies halfway between its nearest value and the next one outwards.
    fn is_tie_gone_inwards(&mut self, x: Reg, found: &Neighbours, to: Ty) -> Reg {
        let outer = self.b.with_constant("add", found.nearest, 1);
        let outer = self.b.cast("bitcast", outer, to);
        let outer = self.convert_float(outer, x.ty);
        let (behind, ahead) =
            (self.b.binary("fsub", x, found.widened), self.b.binary("fsub", outer, x));
        self.b.compare("oeq", behind, ahead)
    }

    /// Shifts right, rounding to nearest with ties to even.
    pub fn shift_to_nearest(&mut self, bits: Reg, shift: i64) -> Reg {
        let kept = self.b.with_constant("lshr", bits, shift);
        let is_odd = self.b.with_constant("and", kept, 1);
        let almost_half = self.b.with_constant("add", bits, (1 << (shift - 1)) - 1);
        let biased = self.b.add(almost_half, is_odd);
        self.b.with_constant("lshr", biased, shift)
    }

    fn f32_to_bf16_bits(&mut self, x: Reg) -> Reg {
        let bits = self.b.bits_of(x);
        let rounded = self.shift_to_nearest(bits, BF16_SHIFT);
        let high = self.b.with_constant("lshr", bits, BF16_SHIFT);
        let quiet = self.b.with_constant("or", high, BF16_QUIET);
        let is_nan = self.b.compare("uno", x, x);
        self.b.select(is_nan, quiet, rounded)
    }
}
