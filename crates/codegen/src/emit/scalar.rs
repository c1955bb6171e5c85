//! The `arith`, `math`, `index` and `ub` ops, on scalars and on each lane of a vector.

use super::Emitted;
use super::builder::{I1, I32, Reg, Scalar, Ty, int, joined};
use super::function::Function;
use tilewright_ir::dialects::arith::{self, RoundingMode};
use tilewright_ir::{Attr, Op, match_op};
use tilewright_runtime::Element;

enum Rule {
    /// An instruction on two operands of the result's type.
    Binary(&'static str),
    /// The same. Too large an amount wraps around, in scalars and vectors alike.
    Shift(&'static str),
    Divide(&'static str),
    RoundedDivide {
        up: bool,
    },
    Intrinsic(&'static str),
    /// An intrinsic that takes a flag for "zero, or the least value, gives poison".
    Counting(&'static str),
    /// A function of the C library, by its name for `double`.
    Library(&'static str),
    Cast(&'static str),
    /// Truncation, or this extension.
    Resize(&'static str),
    /// A class test, by LLVM's bit mask.
    Classify(i64),
    /// The high half of a product, or the carry of a sum, beside the low half.
    Extended {
        opcode: &'static str,
        extension: &'static str,
    },
}

fn rule(name: &str) -> Option<Rule> {
    use Rule::*;
    Some(match name {
        "arith.addi" | "index.add" => Binary("add"),
        "arith.subi" | "index.sub" => Binary("sub"),
        "arith.muli" | "index.mul" => Binary("mul"),
        "arith.andi" | "index.and" => Binary("and"),
        "arith.ori" | "index.or" => Binary("or"),
        "arith.xori" | "index.xor" => Binary("xor"),
        "arith.addf" => Binary("fadd"),
        "arith.subf" => Binary("fsub"),
        "arith.mulf" => Binary("fmul"),
        "arith.divf" => Binary("fdiv"),
        "arith.shli" | "index.shl" => Shift("shl"),
        "arith.shrsi" | "index.shrs" => Shift("ashr"),
        "arith.shrui" | "index.shru" => Shift("lshr"),
        "arith.divsi" | "index.divs" => Divide("sdiv"),
        "arith.divui" | "index.divu" => Divide("udiv"),
        "arith.remsi" | "index.rems" => Divide("srem"),
        "arith.remui" | "index.remu" => Divide("urem"),
        "arith.ceildivsi" | "index.ceildivs" => RoundedDivide { up: true },
        "arith.floordivsi" | "index.floordivs" => RoundedDivide { up: false },
        "arith.maxsi" | "index.maxs" => Intrinsic("smax"),
        "arith.minsi" | "index.mins" => Intrinsic("smin"),
        "arith.maxui" | "index.maxu" => Intrinsic("umax"),
        "arith.minui" | "index.minu" => Intrinsic("umin"),
        "arith.maximumf" => Intrinsic("maximum"),
        "arith.minimumf" => Intrinsic("minimum"),
        "arith.maxnumf" => Intrinsic("maxnum"),
        "arith.minnumf" => Intrinsic("minnum"),
        "arith.addui_extended" => Extended { opcode: "add", extension: "zext" },
        "arith.mulsi_extended" => Extended { opcode: "mul", extension: "sext" },
        "arith.mului_extended" => Extended { opcode: "mul", extension: "zext" },
        "arith.extsi" | "arith.trunci" | "arith.index_cast" | "index.casts" => Resize("sext"),
        "arith.extui" | "arith.index_castui" | "index.castu" => Resize("zext"),
        "arith.fptosi" => Cast("fptosi"),
        "arith.fptoui" => Cast("fptoui"),
        "math.absf" => Intrinsic("fabs"),
        "math.ceil" => Intrinsic("ceil"),
        "math.floor" => Intrinsic("floor"),
        "math.round" => Intrinsic("round"),
        // The rounding mode is never changed, so this rounds to even.
        "math.roundeven" => Intrinsic("rint"),
        "math.trunc" => Intrinsic("trunc"),
        "math.sqrt" => Intrinsic("sqrt"),
        "math.fma" => Intrinsic("fma"),
        "math.copysign" => Intrinsic("copysign"),
        "math.ctpop" => Intrinsic("ctpop"),
        "math.absi" => Counting("abs"),
        "math.ctlz" => Counting("ctlz"),
        "math.cttz" => Counting("cttz"),
        "math.isnan" => Classify(0x3),
        "math.isinf" => Classify(0x204),
        "math.isfinite" => Classify(0x1f8),
        "math.isnormal" => Classify(0x108),
        // `lower` leaves these for the largest `f64` only, and no other functions.
        "math.sin" => Library("sin"),
        "math.cos" => Library("cos"),
        "math.tan" => Library("tan"),
        _ => return None,
    })
}

/// Ops whose results need no more bits than their operands have.
#[rustfmt::skip]
const NEVER_ROUNDED: &[&str] = &[
    "arith.negf", "arith.remf", "arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf",
    "math.absf", "math.copysign", "math.clampf", "math.ceil", "math.floor", "math.round",
    "math.roundeven", "math.trunc",
];

/// In the order of the predicates' numbers.
const INT_PREDICATES: [&str; 10] =
    ["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"];
const FLOAT_PREDICATES: [&str; 16] = [
    "false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "ueq", "ugt", "uge", "ult", "ule",
    "une", "uno", "true",
];

impl Function<'_, '_> {
    pub fn scalar_op(&mut self, op: Op) -> Emitted {
        let ir = self.ir;
        let (results, x) = (ir.results(op), self.flat(ir.operands(op)));
        if ir.name(op) == "arith.select" {
            let (yes, no) = x[1..].split_at(x.len() / 2);
            let chosen =
                yes.iter().zip(no).map(|(&yes, &no)| self.b.select(x[0], yes, no)).collect();
            self.bind(results[0], chosen);
            return Ok(());
        }
        if let Some(fused) = self.fused_multiply_add(op) {
            return self.bind_all(results, &[fused]);
        }
        let ty = self.type_of(ir.ty(*results.first().ok_or_else(|| self.unsupported(op))?))?;
        let registers = match self.conversion(op, &x, ty).or_else(|| self.dot_product(op, ty)) {
            Some(converted) => vec![converted],
            None if x.iter().any(|operand| operand.ty.is_narrow_float()) => {
                self.on_narrow_floats(op, &x, ty)?
            }
            None => self.compute(op, &x, ty)?,
        };
        self.bind_all(results, &registers)
    }

    fn compute(&mut self, op: Op, x: &[Reg], ty: Ty) -> Emitted<Vec<Reg>> {
        if let Some(extreme) = self.extreme_by_range(op, x) {
            return Ok(vec![extreme]);
        }
        let last_result = self.flat_types(self.ir.results(op))?.last().copied();
        match rule(self.ir.name(op)) {
            Some(rule) => Ok(self.apply(rule, x, ty, last_result)),
            None => self.composite(op, x, ty).ok_or_else(|| self.unsupported(op)),
        }
    }

    /// The result of `op`, if it is one that makes a float of another type.
    fn conversion(&mut self, op: Op, x: &[Reg], ty: Ty) -> Option<Reg> {
        let (ir, nearest) = (self.ir, RoundingMode::ToNearestEven);
        Some(match_op!(ir, op, {
            arith::Bitcast(_) => self.b.cast("bitcast", x[0], ty),
            arith::SIToFP(_) => self.look_up_nibbles(op, true, ty).unwrap_or_else(|| self.integer_to_float("sitofp", x[0], ty)),
            arith::UIToFP(_) => self.look_up_nibbles(op, false, ty).unwrap_or_else(|| self.integer_to_float("uitofp", x[0], ty)),
            arith::ExtF(_) => self.convert_float(x[0], ty),
            arith::TruncF(narrow) => self.round_float(x[0], ty, narrow.roundingmode(ir).unwrap_or(nearest)),
            arith::ScalingExtF(_) => {
                let scaled = self.scale("fmul", x[0], x[1]);
                self.convert_float(scaled, ty)
            },
            arith::ScalingTruncF(narrow) => {
                let scaled = self.scale("fdiv", x[0], x[1]);
                self.round_float(scaled, ty, narrow.roundingmode(ir).unwrap_or(nearest))
            },
            _ => return None
        }))
    }

    /// Multiplies or divides in `f64`. Only the exponent of `scale` counts.
    fn scale(&mut self, opcode: &str, value: Reg, scale: Reg) -> Reg {
        let [bits, exponent_field] =
            [scale, scale.ty.number(f64::INFINITY)].map(|float| self.b.bits_of(float));
        let exponent = self.b.binary("and", bits, exponent_field);
        let power = self.b.cast("bitcast", exponent, scale.ty);
        let wide = value.ty.with(Scalar::Float(Element::F64));
        let [value, power] = [value, power].map(|float| self.convert_float(float, wide));
        self.b.binary(opcode, value, power)
    }

    /// Computes on narrow floats in a type that is wide enough for its own rounding not to show.
    fn on_narrow_floats(&mut self, op: Op, x: &[Reg], ty: Ty) -> Emitted<Vec<Reg>> {
        let name = self.ir.name(op);
        if name == "math.isnormal" {
            return Ok(vec![self.is_normal_half(x[0])]);
        }
        let wide = Scalar::Float(if name == "math.fma" { Element::F64 } else { Element::F32 });
        let widen = |&x: &Reg| {
            if x.ty.is_narrow_float() { self.convert_float(x, x.ty.with(wide)) } else { x }
        };
        let widened: Vec<_> = x.iter().map(widen).collect();
        if !ty.is_narrow_float() {
            return self.compute(op, &widened, ty);
        }
        let narrow =
            if NEVER_ROUNDED.contains(&name) { Self::narrow_exact } else { Self::convert_float };
        let results = self.compute(op, &widened, ty.with(wide))?;
        Ok(results.into_iter().map(|result| narrow(self, result, ty)).collect())
    }

    /// A subnormal `f16` is a normal `f32`, so this looks at the bits.
    fn is_normal_half(&mut self, x: Reg) -> Reg {
        let [bits, all_ones] = [x, x.ty.number(f64::INFINITY)].map(|float| self.b.bits_of(float));
        let exponent = self.b.binary("and", bits, all_ones);
        let [above, below] =
            [bits.ty.constant(0), all_ones].map(|end| self.b.compare("ne", exponent, end));
        self.b.binary("and", above, below)
    }

    fn apply(&mut self, rule: Rule, x: &[Reg], ty: Ty, last_result: Option<Ty>) -> Vec<Reg> {
        vec![match rule {
            Rule::Binary(opcode) => self.b.binary(opcode, x[0], x[1]),
            Rule::Shift(opcode) => {
                let wraps = ty.constant(i64::from(ty.bits().next_power_of_two()) - 1);
                let amount = self.b.binary("and", x[1], wraps);
                let shifted = self.b.binary(opcode, x[0], amount);
                self.b.freeze(shifted)
            }
            Rule::Divide(opcode) => self.divide(opcode, x[0], x[1]),
            Rule::RoundedDivide { up } => self.rounded_division(x[0], x[1], up),
            Rule::Intrinsic(name) => self.b.intrinsic(name, x),
            Rule::Counting(name) => self.b.intrinsic(name, &[x[0], I1.constant(0)]),
            Rule::Library(name) => self.library(name, x),
            Rule::Cast(opcode) => {
                let converted = self.b.cast(opcode, x[0], ty);
                if opcode.starts_with("fpto") { self.b.freeze(converted) } else { converted }
            }
            Rule::Resize(extension) => self.b.resize(extension, x[0], ty),
            Rule::Classify(mask) => {
                let name = format!("llvm.is.fpclass.{}", x[0].ty.suffix());
                self.b.call(ty, &name, &[x[0], I32.constant(mask)])
            }
            Rule::Extended { opcode, extension } => {
                let wide = ty.with(Scalar::Int(2 * ty.bits()));
                let [a, b] = [x[0], x[1]].map(|half| self.b.cast(extension, half, wide));
                let whole = self.b.binary(opcode, a, b);
                let high = self.b.binary("lshr", whole, wide.constant(ty.bits().into()));
                let low = self.b.cast("trunc", whole, ty);
                return vec![low, self.b.cast("trunc", high, last_result.unwrap_or(ty))];
            }
        }]
    }

    /// The ops that are no single instruction or call.
    fn composite(&mut self, op: Op, x: &[Reg], ty: Ty) -> Option<Vec<Reg>> {
        let ir = self.ir;
        let predicate = |name| ir.attr(op, name).and_then(enum_number);
        Some(vec![match ir.name(op) {
            "arith.constant" | "index.constant" | "index.bool.constant" => {
                self.constant(ir.attr(op, "value")?, ty)?
            }
            "ub.poison" => ty.constant(0),
            "index.sizeof" => int(64),
            "arith.cmpi" => {
                self.b.compare(INT_PREDICATES.get(predicate("predicate")?)?, x[0], x[1])
            }
            "index.cmp" => self.b.compare(INT_PREDICATES.get(predicate("pred")?)?, x[0], x[1]),
            "arith.cmpf" => {
                self.b.compare(FLOAT_PREDICATES.get(predicate("predicate")?)?, x[0], x[1])
            }
            "arith.negf" => self.b.instruction(ty, format_args!("fneg {}", x[0])),
            "arith.remf" if self.is_kernel => {
                self.each_lane(x, &|function, x| function.exact_remainder(x[0], x[1]))
            }
            "arith.remf" => self.library("fmod", x),
            "arith.ceildivui" | "index.ceildivu" => {
                let (quotient, rest) =
                    (self.divide("udiv", x[0], x[1]), self.b.binary("urem", x[0], x[1]));
                let inexact = self.b.compare("ne", rest, ty.constant(0));
                let extra = self.b.cast("zext", inexact, ty);
                self.b.add(quotient, extra)
            }
            "math.rsqrt" => {
                let root = self.b.intrinsic("sqrt", x);
                self.b.binary("fdiv", ty.number(1.0), root)
            }
            "math.clampf" => {
                let capped = self.b.intrinsic("minimum", &[x[0], x[2]]);
                self.b.intrinsic("maximum", &[capped, x[1]])
            }
            "tw.scale" => self.times_power_of_two(x[0], x[1]),
            "math.ipowi" => self.integer_power(x[0], x[1]),
            _ => return None,
        }])
    }

    fn constant(&mut self, value: Attr, ty: Ty) -> Option<Reg> {
        if let Some(scalar) = value.as_uniform() {
            return Some(ty.constant(scalar.as_bits()? as i64));
        }
        let dense = value.as_dense()?;
        let lane = |lane| Some(Ty::of(ty.scalar).constant(dense.get(lane)?.as_bits()? as i64));
        let lanes = joined((0..ty.lanes?).map(lane).collect::<Option<Vec<_>>>()?);
        Some(self.b.instruction(ty, format_args!("bitcast {ty} <{lanes}> to {ty}")))
    }

    /// Calls the C library on each lane of `f32` or `f64`.
    fn library(&mut self, name: &str, x: &[Reg]) -> Reg {
        let name = format!("{name}{}", if x[0].ty.bits() == 64 { "" } else { "f" });
        self.each_lane(x, &|function, x| function.b.call(x[0].ty, &name, x))
    }

    fn each_lane(&mut self, x: &[Reg], compute: &dyn Fn(&mut Self, &[Reg]) -> Reg) -> Reg {
        let ty = x[0].ty;
        let Some(lanes) = ty.lanes else { return compute(self, x) };
        (0..lanes as i64).fold(ty.constant(0), |vector, lane| {
            let scalars: Vec<_> =
                x.iter().map(|&operand| self.b.extract(operand, int(lane))).collect();
            let value = compute(self, &scalars);
            self.b.insert(vector, value, int(lane))
        })
    }

    /// A division that cannot trap: a zero divisor fails the call, and dividing the least value by
    /// -1 wraps around.
    pub fn divide(&mut self, opcode: &str, a: Reg, b: Reg) -> Reg {
        let ty = a.ty;
        let known = b.as_const().map(|b| tilewright_ir::wrap_int(b, ty.bits()));
        if known.is_some_and(|b| b > 0) {
            return self.b.binary(opcode, a, b);
        }
        let mut nonzero = self.b.compare("ne", b, ty.constant(0));
        if ty.lanes.is_some() {
            let name = format!("llvm.vector.reduce.and.{}", nonzero.ty.suffix());
            nonzero = self.b.call(I1, &name, &[nonzero]);
        }
        self.require(nonzero, "division by zero", None);
        if opcode.starts_with('u') {
            return self.b.binary(opcode, a, b);
        }
        let negates = self.b.compare("eq", b, ty.constant(-1));
        let divisor = self.b.select(negates, ty.constant(1), b);
        let result = self.b.binary(opcode, a, divisor);
        let negated = self.b.binary("sub", ty.constant(0), result);
        self.b.select(negates, negated, result)
    }

    /// Signed division that rounds up or down, rather than towards zero.
    pub fn rounded_division(&mut self, a: Reg, b: Reg, up: bool) -> Reg {
        let (quotient, zero) = (self.divide("sdiv", a, b), a.ty.constant(0));
        let (product, signs) = (self.b.mul(quotient, b), self.b.binary("xor", a, b));
        let inexact = self.b.compare("ne", product, a);
        let was_cut = self.b.compare(if up { "sge" } else { "slt" }, signs, zero);
        let adjusts = self.b.binary("and", inexact, was_cut);
        let step = self.b.cast(if up { "zext" } else { "sext" }, adjusts, a.ty);
        self.b.add(quotient, step)
    }

    /// Squares and multiplies once per bit. A negative power leaves only those of 1 and -1.
    fn integer_power(&mut self, base: Reg, exponent: Reg) -> Reg {
        let ty = base.ty;
        let (mut power, mut square) = (ty.constant(1), base);
        for bit in 0..ty.bits() {
            let digit = self.b.binary("and", exponent, ty.constant(1 << bit));
            let (is_set, product) =
                (self.b.compare("ne", digit, ty.constant(0)), self.b.mul(power, square));
            (power, square) = (self.b.select(is_set, product, power), self.b.mul(square, square));
        }
        let magnitude = self.b.intrinsic("abs", &[base, I1.constant(0)]);
        let is_unit = self.b.compare("eq", magnitude, ty.constant(1));
        let is_natural = self.b.compare("sge", exponent, ty.constant(0));
        let survives = self.b.binary("or", is_unit, is_natural);
        self.b.select(survives, power, ty.constant(0))
    }
}

/// The number of an enum's case, however the enum is stored.
pub fn enum_number(attr: Attr) -> Option<usize> {
    match *attr.kind() {
        tilewright_ir::AttrKind::Enum { value, .. } => Some(value as usize),
        _ => attr.as_int().map(|value| value as usize),
    }
}
