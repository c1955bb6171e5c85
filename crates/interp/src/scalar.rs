//! What `arith`, `math` and `index` ops compute for one element.
//!
//! Elements are zero-extended bits. Floats are computed in `f64` and rounded once, which for
//! the basic operations gives exactly the result of the narrower type. Where an op gives poison
//! (an oversized shift, a float out of an integer's range) any value will do.

use std::cmp::Ordering;

use tilewright_floats::Rounding;
use tilewright_ir::dialects::arith::RoundingMode;
use tilewright_ir::dialects::tw::DotKind;
use tilewright_runtime::Element;

use crate::fault::{Result, fault};

/// The element types of an op's first operand and of its result.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Types {
    pub from: Element,
    pub to: Element,
}

/// A function of up to three elements.
#[derive(Clone, Copy)]
pub(crate) enum Function {
    Float1(fn(f64) -> f64),
    Float2(fn(f64, f64) -> f64),
    Signed(fn(i64, i64) -> i64),
    Unsigned(fn(u64, u64) -> u64),
    /// Fails on a zero divisor. The operands are widened as signed or as unsigned.
    Divide {
        signed: bool,
        divide: fn(i128, i128) -> i128,
    },
    Compare(Comparison),
    /// `math.fpowi`, whose exponent has this type.
    IntegerPower(Element),
    /// The `arith.scaling_*` ops, whose scale has this type.
    Scaled(Element, fn(f64, f64) -> f64, Option<RoundingMode>),
    /// `arith.truncf`.
    Narrow(Option<RoundingMode>),
    Bits(fn(Types, [u64; 3]) -> u64),
}

/// The outcomes for which a comparison is true.
#[derive(Clone, Copy)]
pub(crate) struct Comparison {
    unsigned: bool,
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Comparison {
    /// From a predicate as it is written, such as `sle` or `une`.
    pub fn named(predicate: &str) -> Self {
        let unsigned = predicate.starts_with('u');
        let ends = |endings: &[&str]| endings.iter().any(|ending| predicate.ends_with(ending));
        Self {
            unsigned,
            less: ends(&["lt", "le", "ne", "ord", "true"]),
            equal: ends(&["eq", "le", "ge", "ord", "true"]),
            greater: ends(&["gt", "ge", "ne", "ord", "true"]),
            unordered: unsigned || predicate == "true",
        }
    }

    fn holds(self, element: Element, a: u64, b: u64) -> bool {
        let order = match element {
            _ if element.is_float() => element.decode(a).partial_cmp(&element.decode(b)),
            _ if self.unsigned => Some(a.cmp(&b)),
            _ => Some(element.signed(a).cmp(&element.signed(b))),
        };
        match order {
            Some(Ordering::Less) => self.less,
            Some(Ordering::Equal) => self.equal,
            Some(Ordering::Greater) => self.greater,
            None => self.unordered,
        }
    }
}

/// `tw.dot`.
pub(crate) fn dot(kind: DotKind) -> Function {
    fn sum<const COUNT: u32>(words: [u64; 3], left: fn(u64) -> i64, right: fn(u64) -> i64) -> u64 {
        let shifts = (0..COUNT).map(|position| position * 32 / COUNT);
        shifts.map(|shift| left(words[0] >> shift) * right(words[1] >> shift)).sum::<i64>() as u64
    }
    fn brain_float(bits: u64) -> f64 {
        Element::BF16.decode(bits & 0xFFFF)
    }
    Function::Bits(match kind {
        DotKind::U8S8 => |_, words| sum::<4>(words, |a| (a as u8).into(), |b| (b as i8).into()),
        DotKind::S8S8 => |_, words| sum::<4>(words, |a| (a as i8).into(), |b| (b as i8).into()),
        DotKind::U8U8 => |_, words| sum::<4>(words, |a| (a as u8).into(), |b| (b as u8).into()),
        DotKind::S16 => |_, words| sum::<2>(words, |a| (a as i16).into(), |b| (b as i16).into()),
        DotKind::BF16 => |_, [a, b, _]| {
            let total =
                brain_float(a) * brain_float(b) + brain_float(a >> 16) * brain_float(b >> 16);
            (total as f32).to_bits().into()
        },
    })
}

/// The function that gives result number `result` of an op that needs no attribute to say so.
pub(crate) fn named(name: &str, result: usize) -> Option<Function> {
    use Function::{Bits, Divide, Float1, Float2, Signed, Unsigned};
    let (_dialect, name) = name.split_once('.')?;
    Some(match (name, result) {
        ("addf", _) => Float2(|a, b| a + b),
        ("subf", _) => Float2(|a, b| a - b),
        ("mulf", _) => Float2(|a, b| a * b),
        ("divf", _) => Float2(|a, b| a / b),
        ("remf", _) => Float2(|a, b| a % b),
        ("negf", _) => Float1(|a| -a),
        ("maximumf", _) => Float2(maximum),
        ("minimumf", _) => Float2(|a, b| -maximum(-a, -b)),
        ("maxnumf", _) => Float2(f64::max),
        ("minnumf", _) => Float2(f64::min),

        ("addi" | "add" | "addui_extended", 0) => Unsigned(u64::wrapping_add),
        ("subi" | "sub", _) => Unsigned(u64::wrapping_sub),
        ("muli" | "mul" | "mulsi_extended" | "mului_extended", 0) => Unsigned(u64::wrapping_mul),
        ("addui_extended", _) => Bits(|t, [a, b, _]| (t.from.wrap(a.wrapping_add(b)) < a).into()),
        ("mului_extended", _) => {
            Bits(|t, [a, b, _]| ((u128::from(a) * u128::from(b)) >> t.from.width()) as u64)
        }
        ("mulsi_extended", _) => Bits(|t, [a, b, _]| {
            let product = i128::from(t.from.signed(a)) * i128::from(t.from.signed(b));
            (product >> t.from.width()) as u64
        }),
        ("divsi" | "divs", _) => Divide { signed: true, divide: |a, b| a / b },
        ("divui" | "divu", _) => Divide { signed: false, divide: |a, b| a / b },
        ("remsi" | "rems", _) => Divide { signed: true, divide: |a, b| a % b },
        ("remui" | "remu", _) => Divide { signed: false, divide: |a, b| a % b },
        ("floordivsi" | "floordivs", _) => Divide { signed: true, divide: floor_div },
        ("ceildivsi" | "ceildivs", _) => Divide { signed: true, divide: ceil_div },
        ("ceildivui" | "ceildivu", _) => Divide { signed: false, divide: ceil_div },
        ("maxsi" | "maxs", _) => Signed(i64::max),
        ("minsi" | "mins", _) => Signed(i64::min),
        ("maxui" | "maxu", _) => Unsigned(u64::max),
        ("minui" | "minu", _) => Unsigned(u64::min),
        ("andi" | "and", _) => Unsigned(|a, b| a & b),
        ("ori" | "or", _) => Unsigned(|a, b| a | b),
        ("xori" | "xor", _) => Unsigned(|a, b| a ^ b),
        ("shli" | "shl", _) => Bits(|t, [a, b, _]| a << shift(t, b)),
        ("shrui" | "shru", _) => Bits(|t, [a, b, _]| a >> shift(t, b)),
        ("shrsi" | "shrs", _) => Bits(|t, [a, b, _]| (t.from.signed(a) >> shift(t, b)) as u64),
        ("select", _) => Bits(|_, [condition, a, b]| if condition == 0 { b } else { a }),

        ("extf", _) => Float1(|a| a),
        ("extsi" | "index_cast" | "casts", _) => Signed(|a, _| a),
        ("extui" | "trunci" | "index_castui" | "castu" | "bitcast", _) => Unsigned(|a, _| a),
        ("sitofp", _) => Bits(|t, [a, ..]| integer_to_float(t.from.signed(a).into(), t.to)),
        ("uitofp", _) => Bits(|t, [a, ..]| integer_to_float(a.into(), t.to)),
        ("fptosi", _) => Bits(|t, [a, ..]| t.from.decode(a) as i64 as u64),
        ("fptoui", _) => Bits(|t, [a, ..]| t.from.decode(a) as i128 as u64),

        ("absf", _) => Float1(f64::abs),
        ("acos", _) => Float1(f64::acos),
        ("acosh", _) => Float1(libm::acosh),
        ("asin", _) => Float1(f64::asin),
        ("asinh", _) => Float1(libm::asinh),
        ("atan", _) => Float1(f64::atan),
        ("atan2", _) => Float2(f64::atan2),
        ("atanh", _) => Float1(libm::atanh),
        ("cbrt", _) => Float1(f64::cbrt),
        ("ceil", _) => Float1(f64::ceil),
        ("copysign", _) => Float2(f64::copysign),
        ("sin" | "sincos", 0) => Float1(f64::sin),
        ("cos" | "sincos", _) => Float1(f64::cos),
        ("cosh", _) => Float1(f64::cosh),
        ("erf", _) => Float1(libm::erf),
        ("erfc", _) => Float1(libm::erfc),
        ("exp", _) => Float1(f64::exp),
        ("exp2", _) => Float1(f64::exp2),
        ("expm1", _) => Float1(f64::exp_m1),
        ("floor", _) => Float1(f64::floor),
        ("log", _) => Float1(f64::ln),
        ("log10", _) => Float1(f64::log10),
        ("log1p", _) => Float1(f64::ln_1p),
        ("log2", _) => Float1(f64::log2),
        ("powf", _) => Float2(f64::powf),
        ("round", _) => Float1(f64::round),
        ("roundeven", _) => Float1(f64::round_ties_even),
        ("rsqrt", _) => Float1(|a| 1.0 / a.sqrt()),
        ("scale", _) => Float2(|a, n| if n.is_nan() { n } else { libm::scalbn(a, n as i32) }),
        ("sinh", _) => Float1(f64::sinh),
        ("sqrt", _) => Float1(f64::sqrt),
        ("tan", _) => Float1(f64::tan),
        ("tanh", _) => Float1(f64::tanh),
        ("trunc", _) => Float1(f64::trunc),
        ("fma", _) => Bits(fused_multiply_add),
        ("clampf", _) => Bits(|t, operands| {
            let [value, low, high] = operands.map(|bits| t.from.decode(bits));
            t.to.encode(maximum(-maximum(-value, -high), low))
        }),
        ("isnan", _) => Bits(|t, [a, ..]| t.from.decode(a).is_nan().into()),
        ("isinf", _) => Bits(|t, [a, ..]| t.from.decode(a).is_infinite().into()),
        ("isfinite", _) => Bits(|t, [a, ..]| t.from.decode(a).is_finite().into()),
        ("isnormal", _) => Bits(|t, [a, ..]| {
            let exponent_bits = t.from.encode(f64::INFINITY);
            (a & exponent_bits != 0 && a & exponent_bits != exponent_bits).into()
        }),
        ("absi", _) => Signed(|a, _| a.wrapping_abs()),
        ("ctpop", _) => Unsigned(|a, _| a.count_ones().into()),
        ("ctlz", _) => Bits(|t, [a, ..]| (a.leading_zeros() + t.from.width() - 64).into()),
        ("cttz", _) => Bits(|t, [a, ..]| a.trailing_zeros().min(t.from.width()).into()),
        ("ipowi", _) => Signed(integer_power),
        _ => return None,
    })
}

/// Rounds `value` to the type `to`, by default to the nearest with ties to even.
#[inline]
fn narrow(value: f64, to: Element, mode: Option<RoundingMode>) -> u64 {
    if let (Element::F8(small), Some(mode)) = (to, mode) {
        let rounding = match mode {
            RoundingMode::ToNearestEven => Rounding::NearestEven,
            RoundingMode::ToNearestAway => Rounding::NearestAway,
            RoundingMode::Upward if value > 0.0 => Rounding::Outwards,
            RoundingMode::Downward if value < 0.0 => Rounding::Outwards,
            _ => Rounding::Inwards,
        };
        return small.format().round(value, rounding);
    }
    let nearest = to.encode(value);
    let Some(mode) = mode.filter(|_| to.decode(nearest) != value && !value.is_nan()) else {
        return nearest;
    };
    // Patterns grow with magnitudes, up to infinity.
    let inner = nearest - u64::from(to.decode(nearest).abs() > value.abs());
    let is_tie = value - to.decode(inner) == to.decode(inner + 1) - value;
    match mode {
        RoundingMode::Downward => inner + u64::from(value < 0.0),
        RoundingMode::Upward => inner + u64::from(value > 0.0),
        RoundingMode::TowardZero => inner,
        RoundingMode::ToNearestAway if is_tie => inner + 1,
        RoundingMode::ToNearestAway | RoundingMode::ToNearestEven => nearest,
    }
}

/// The function that a combining kind, such as `add` or `maxnumf`, names for `element`.
pub(crate) fn combiner(kind: &str, element: Element) -> Result<Function> {
    let suffix = match kind {
        "add" | "mul" if element.is_float() => "f",
        _ => "",
    };
    named(&format!("arith.{kind}{suffix}"), 0)
        .ok_or_else(|| fault!("the combining kind `{kind}` is not supported"))
}

/// What a reduction of no elements gives.
pub(crate) fn neutral(kind: &str, element: Element) -> u64 {
    let ones = element.wrap(u64::MAX);
    match kind {
        "mul" | "mulf" | "muli" => element.encode(1.0),
        "maximumf" => element.encode(f64::NEG_INFINITY),
        "minimumf" => element.encode(f64::INFINITY),
        "maxnumf" | "minnumf" => element.encode(f64::NAN),
        "and" | "andi" | "minu" | "minui" => ones,
        "mins" | "minsi" => ones >> 1,
        "maxs" | "maxsi" => ones ^ (ones >> 1),
        _ => 0,
    }
}

impl Function {
    /// Computes each lane of `out`. Operands that the function does not have may be anything
    /// of the same length.
    pub fn apply(self, types: Types, operands: [&[u64]; 3], out: &mut [u64]) -> Result<()> {
        // With constant types, the loops below no longer ask for them in each lane.
        const SINGLE: Types = Types { from: Element::F32, to: Element::F32 };
        match types {
            SINGLE => self.apply_as(SINGLE, operands, out),
            _ => self.apply_as(types, operands, out),
        }
    }

    #[inline(always)]
    fn apply_as(self, types: Types, [a, b, c]: [&[u64]; 3], out: &mut [u64]) -> Result<()> {
        let Types { from, to } = types;
        #[inline(always)]
        fn each(out: &mut [u64], a: &[u64], b: &[u64], f: impl Fn(u64, u64) -> u64) {
            for (lane, out) in out.iter_mut().enumerate() {
                *out = f(a[lane], b[lane]);
            }
        }
        match self {
            Self::Float1(f) => each(out, a, b, |a, _| to.encode(f(from.decode(a)))),
            Self::Float2(f) => each(out, a, b, |a, b| to.encode(f(from.decode(a), from.decode(b)))),
            Self::Signed(f) => {
                each(out, a, b, |a, b| to.wrap(f(from.signed(a), from.signed(b)) as u64));
            }
            Self::Unsigned(f) => each(out, a, b, |a, b| to.wrap(f(a, b))),
            Self::Divide { signed, divide } => {
                if b[..out.len()].contains(&0) {
                    return Err(fault!("integer division by zero"));
                }
                let widen = |bits| if signed { from.signed(bits).into() } else { i128::from(bits) };
                each(out, a, b, |a, b| to.wrap(divide(widen(a), widen(b)) as u64));
            }
            Self::Compare(comparison) => {
                each(out, a, b, |a, b| comparison.holds(from, a, b).into())
            }
            Self::IntegerPower(exponent) => {
                each(out, a, b, |a, b| to.encode(from.decode(a).powf(exponent.decode(b))));
            }
            Self::Scaled(scale, f, mode) => each(out, a, b, |a, b| {
                // Only the scale's exponent counts.
                let power = scale.decode(b & scale.encode(f64::INFINITY));
                narrow(f(from.decode(a), power), to, mode)
            }),
            Self::Narrow(mode) => each(out, a, b, |a, _| narrow(from.decode(a), to, mode)),
            Self::Bits(f) => {
                for (lane, out) in out.iter_mut().enumerate() {
                    *out = to.wrap(f(types, [a[lane], b[lane], c[lane]]));
                }
            }
        }
        Ok(())
    }

    /// Applies a function of two elements whose types all agree.
    pub fn combine(self, element: Element, a: u64, b: u64) -> Result<u64> {
        let mut out = [0];
        self.apply(Types { from: element, to: element }, [&[a], &[b], &[0]], &mut out)?;
        Ok(out[0])
    }
}

/// The larger, where NaN wins and 0 is above -0.
pub(crate) fn maximum(a: f64, b: f64) -> f64 {
    match (a.is_nan(), b.is_nan()) {
        (true, _) => a,
        (_, true) => b,
        _ => std::cmp::max_by(a, b, f64::total_cmp),
    }
}

pub(crate) fn floor_div(a: i128, b: i128) -> i128 {
    (a * b.signum()).div_euclid(b.abs())
}

pub(crate) fn ceil_div(a: i128, b: i128) -> i128 {
    -floor_div(-a, b)
}

/// An oversized shift is poison. Programs that have one all the same get what processors give.
fn shift(types: Types, amount: u64) -> u64 {
    amount % if types.from.width() > 32 { 64 } else { 32 }
}

/// Rounds once. The bits that an `f64` has no room for only tell a narrower type that the value
/// is no tie, so one set bit stands in for them.
fn integer_to_float(value: i128, to: Element) -> u64 {
    let magnitude = value.unsigned_abs();
    let excess = (u128::BITS - magnitude.leading_zeros()).saturating_sub(f64::MANTISSA_DIGITS);
    if to == Element::F64 || magnitude.trailing_zeros() >= excess {
        return to.encode(value as f64);
    }
    to.encode(((value >> excess | 1) << excess) as f64)
}

fn fused_multiply_add(types: Types, operands: [u64; 3]) -> u64 {
    let [a, b, c] = operands.map(|bits| types.from.decode(bits));
    types.to.encode(match types.to {
        Element::F32 => (a as f32).mul_add(b as f32, c as f32).into(),
        _ => a.mul_add(b, c),
    })
}

fn integer_power(base: i64, exponent: i64) -> i64 {
    if exponent < 0 && base.unsigned_abs() != 1 {
        return 0;
    }
    (0..u64::BITS).rev().fold(1_i64, |power, bit| {
        let factor = if exponent.unsigned_abs() >> bit & 1 == 1 { base } else { 1 };
        power.wrapping_mul(power).wrapping_mul(factor)
    })
}
