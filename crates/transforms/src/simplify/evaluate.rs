//! Evaluates `arith`, `math` and `index` ops on constants. What is undefined is left to run time.

use tilewright_ir::affine::BinaryOp;
use tilewright_ir::dialects::arith::{self, CmpFPredicate, CmpIPredicate, RoundingMode};
use tilewright_ir::dialects::index;
use tilewright_ir::{Attr, FloatKind, Ir, Op, Type, wrap_int};

/// Constants with more elements than this are not folded element by element.
pub(super) const MAX_FOLDED_ELEMENTS: i64 = 512;

/// An integer in both of its readings.
#[derive(Clone, Copy)]
struct Int {
    signed: i64,
    unsigned: u64,
    bits: u32,
}

impl Int {
    fn of(attr: Attr) -> Option<Self> {
        let bits = attr.ty()?.bits().filter(|bits| (1..=64).contains(bits))?;
        let signed = wrap_int(attr.as_int()?, bits);
        Some(Self { signed, unsigned: signed as u64 & u64::MAX >> (64 - bits), bits })
    }
}

fn runs(ty: Type) -> bool {
    ty.is_scalar()
        && ty.bits() <= Some(64)
        && !matches!(ty.float_kind(), Some(FloatKind::Other { .. }))
}

/// One element of the result of `op`, given one of each operand.
pub fn fold_scalar(ir: &Ir, op: Op, operands: &[Attr]) -> Option<Attr> {
    let &[result] = ir.results(op) else { return None };
    let (ty, (dialect, name)) = (ir.ty(result).element(), ir.name(op).split_once('.')?);
    let is_foldable = ["arith", "math", "index"].contains(&dialect);
    let takes = |ty: Type| runs(ty) || (name == "extf" && ty.bits() == Some(8));
    if !is_foldable || !runs(ty) || !operands.iter().all(|operand| operand.ty().is_some_and(takes))
    {
        return None;
    }
    let (int, float) = (|value: i64| Attr::int(value, ty), |value: f64| Attr::float(value, ty));
    match (name, operands) {
        ("select", &[condition, yes, no]) => Some(if condition.as_bool()? { yes } else { no }),
        ("bitcast", &[a]) => {
            Some(Attr::from_bits(a.as_bits()? & u64::MAX >> (64 - ty.bits()?.max(1)), ty))
        }
        ("cmpi", &[a, b]) => compare_ints(arith::CmpI(op).predicate(ir), a, b).map(Attr::bool),
        ("cmp", &[a, b]) => {
            compare_ints(CmpIPredicate::from_name(index::Cmp(op).pred(ir).name())?, a, b)
                .map(Attr::bool)
        }
        ("cmpf", &[a, b]) => Some(Attr::bool(compare_floats(
            arith::CmpF(op).predicate(ir),
            a.as_float()?,
            b.as_float()?,
        ))),
        ("truncf", &[a]) => {
            let mode = arith::TruncF(op).roundingmode(ir).unwrap_or(RoundingMode::ToNearestEven);
            Some(Attr::from_bits(narrow(a.as_float()?, ty.float_kind()?, mode), ty))
        }
        // Through a double, a wide integer would be rounded twice.
        ("sitofp", &[a]) => Some(Int::of(a)?.signed)
            .filter(|value| value.unsigned_abs() <= 1 << 53)
            .map(|value| float(value as f64)),
        ("uitofp", &[a]) => Some(Int::of(a)?.unsigned)
            .filter(|&value| value <= 1 << 53)
            .map(|value| float(value as f64)),
        ("fptosi" | "fptoui", &[a]) => {
            let (value, span) = (a.as_float()?.trunc(), 2f64.powi(ty.bits()? as i32));
            let range = if name == "fptosi" { -span / 2.0..span / 2.0 } else { 0.0..span };
            range.contains(&value).then(|| int(value as i128 as i64))
        }
        ("isnan", &[a]) => Some(Attr::bool(a.as_float()?.is_nan())),
        ("isinf", &[a]) => Some(Attr::bool(a.as_float()?.is_infinite())),
        ("isfinite", &[a]) => Some(Attr::bool(a.as_float()?.is_finite())),
        (_, &[a]) if ty.is_float() => unary_float(name, a.as_float()?).map(float),
        (_, &[a, b]) if ty.is_float() => {
            binary_float(name, a.as_float()?, b.as_float()?).map(float)
        }
        (_, &[a]) => unary_int(name, Int::of(a)?).map(int),
        (_, &[a, b]) => binary_int(name, Int::of(a)?, Int::of(b)?).map(int),
        _ => None,
    }
}

/// The result of an elementwise op on scalars, splats or small constants.
pub(super) fn fold_elements(ir: &Ir, op: Op, operands: &[Attr]) -> Option<Attr> {
    let ty = ir.ty(*ir.results(op).first()?);
    if let Some(uniform) =
        operands.iter().map(|operand| operand.as_uniform()).collect::<Option<Vec<_>>>()
    {
        let scalar = fold_scalar(ir, op, &uniform)?;
        return if ty.is_shaped() {
            ty.is_static().then(|| Attr::splat(scalar, ty))
        } else {
            Some(scalar)
        };
    }
    let element = |at: i64| {
        let scalars = operands
            .iter()
            .map(|operand| operand.as_uniform().or_else(|| operand.as_dense()?.get(at as usize)));
        fold_scalar(ir, op, &scalars.collect::<Option<Vec<_>>>()?)
    };
    let count = ty.element_count().filter(|count| (1..=MAX_FOLDED_ELEMENTS).contains(count))?;
    Some(Attr::dense(&(0..count).map(element).collect::<Option<Vec<_>>>()?, ty))
}

fn compare_ints(predicate: CmpIPredicate, a: Attr, b: Attr) -> Option<bool> {
    use CmpIPredicate::*;
    let (a, b) = (Int::of(a)?, Int::of(b)?);
    let order = if matches!(predicate, Ult | Ule | Ugt | Uge) {
        a.unsigned.cmp(&b.unsigned)
    } else {
        a.signed.cmp(&b.signed)
    };
    Some(match predicate {
        Eq => order.is_eq(),
        Ne => order.is_ne(),
        Slt | Ult => order.is_lt(),
        Sle | Ule => order.is_le(),
        Sgt | Ugt => order.is_gt(),
        Sge | Uge => order.is_ge(),
    })
}

fn compare_floats(predicate: CmpFPredicate, a: f64, b: f64) -> bool {
    use CmpFPredicate::*;
    let Some(order) = a.partial_cmp(&b) else { return predicate.number() >= Ueq.number() };
    match predicate {
        False | Uno => false,
        True | Ord => true,
        Oeq | Ueq => order.is_eq(),
        One | Une => order.is_ne(),
        Olt | Ult => order.is_lt(),
        Ole | Ule => order.is_le(),
        Ogt | Ugt => order.is_gt(),
        Oge | Uge => order.is_ge(),
    }
}

fn unary_int(name: &str, a: Int) -> Option<i64> {
    Some(match name {
        "extsi" | "trunci" | "index_cast" | "casts" => a.signed,
        "extui" | "index_castui" | "castu" => a.unsigned as i64,
        "absi" => a.signed.wrapping_abs(),
        "ctlz" => (a.unsigned.leading_zeros() - (64 - a.bits)).into(),
        "cttz" => a.unsigned.trailing_zeros().min(a.bits).into(),
        "ctpop" => a.unsigned.count_ones().into(),
        _ => return None,
    })
}

/// The names of `arith`, and after them those of `index`.
fn binary_int(name: &str, a: Int, b: Int) -> Option<i64> {
    let shift = || (b.unsigned < a.bits.into()).then_some(b.unsigned);
    let fitting =
        |quotient: Option<i64>| quotient.filter(|&value| wrap_int(value, a.bits) == value);
    Some(match name {
        "addi" | "add" => a.signed.wrapping_add(b.signed),
        "subi" | "sub" => a.signed.wrapping_sub(b.signed),
        "muli" | "mul" => a.signed.wrapping_mul(b.signed),
        "andi" | "and" => a.signed & b.signed,
        "ori" | "or" => a.signed | b.signed,
        "xori" | "xor" => a.signed ^ b.signed,
        "maxsi" | "maxs" => a.signed.max(b.signed),
        "minsi" | "mins" => a.signed.min(b.signed),
        "maxui" | "maxu" => a.unsigned.max(b.unsigned) as i64,
        "minui" | "minu" => a.unsigned.min(b.unsigned) as i64,
        "shli" | "shl" => a.signed << shift()?,
        "shrsi" | "shrs" => a.signed >> shift()?,
        "shrui" | "shru" => (a.unsigned >> shift()?) as i64,
        "divsi" | "divs" => fitting(a.signed.checked_div(b.signed))?,
        "floordivsi" | "floordivs" => fitting(BinaryOp::FloorDiv.apply(a.signed, b.signed))?,
        "ceildivsi" | "ceildivs" => fitting(BinaryOp::CeilDiv.apply(a.signed, b.signed))?,
        "remsi" | "rems" => a.signed.checked_rem(b.signed)?,
        "divui" | "divu" => a.unsigned.checked_div(b.unsigned)? as i64,
        "ceildivui" | "ceildivu" => {
            (b.unsigned != 0).then(|| a.unsigned.div_ceil(b.unsigned))? as i64
        }
        "remui" | "remu" => a.unsigned.checked_rem(b.unsigned)? as i64,
        "ipowi" => a.signed.wrapping_pow(b.signed.try_into().ok()?),
        _ => return None,
    })
}

/// The bits of `value` in a narrower format. The nearest pattern is at most one step from them.
fn narrow(value: f64, to: FloatKind, mode: RoundingMode) -> u64 {
    let nearest = to.encode(value);
    let rounded = to.decode(nearest);
    let is_on_wrong_side = match mode {
        RoundingMode::ToNearestEven => false,
        RoundingMode::Downward => rounded > value,
        RoundingMode::Upward => rounded < value,
        RoundingMode::TowardZero => rounded.abs() > value.abs(),
        RoundingMode::ToNearestAway => {
            rounded.abs() < value.abs() && value == rounded.midpoint(to.decode(nearest + 1))
        }
    };
    match is_on_wrong_side {
        false => nearest,
        true if rounded.abs() > value.abs() => nearest - 1,
        true => nearest + 1,
    }
}

fn unary_float(name: &str, a: f64) -> Option<f64> {
    let function: fn(f64) -> f64 = match name {
        "extf" => |a| a,
        "negf" => |a| -a,
        "rsqrt" => |a| a.sqrt().recip(),
        "absf" => f64::abs,
        "ceil" => f64::ceil,
        "floor" => f64::floor,
        "round" => f64::round,
        "roundeven" => f64::round_ties_even,
        "trunc" => f64::trunc,
        "sqrt" => f64::sqrt,
        "cbrt" => f64::cbrt,
        "exp" => f64::exp,
        "exp2" => f64::exp2,
        "expm1" => f64::exp_m1,
        "log" => f64::ln,
        "log2" => f64::log2,
        "log10" => f64::log10,
        "log1p" => f64::ln_1p,
        "sin" => f64::sin,
        "cos" => f64::cos,
        "tan" => f64::tan,
        "sinh" => f64::sinh,
        "cosh" => f64::cosh,
        "tanh" => f64::tanh,
        "asin" => f64::asin,
        "acos" => f64::acos,
        "atan" => f64::atan,
        "asinh" => f64::asinh,
        "acosh" => f64::acosh,
        "atanh" => f64::atanh,
        _ => return None,
    };
    Some(function(a))
}

fn binary_float(name: &str, a: f64, b: f64) -> Option<f64> {
    // This order puts -0 below +0.
    let (least, greatest) = if a.total_cmp(&b).is_le() { (a, b) } else { (b, a) };
    Some(match name {
        "addf" => a + b,
        "subf" => a - b,
        "mulf" => a * b,
        "divf" => a / b,
        "remf" => a % b,
        "maximumf" | "minimumf" if a.is_nan() || b.is_nan() => f64::NAN,
        "maxnumf" | "minnumf" if a.is_nan() || b.is_nan() => a.max(b),
        "maximumf" | "maxnumf" => greatest,
        "minimumf" | "minnumf" => least,
        "powf" => a.powf(b),
        "atan2" => a.atan2(b),
        "copysign" => a.copysign(b),
        _ => return None,
    })
}
