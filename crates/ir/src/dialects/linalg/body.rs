//! The scalar bodies of named ops, which the custom syntax leaves out.

use super::{Elementwise, ElementwiseKind, Index, TypeFn, Yield};
use crate::define::fields::AttrType;
use crate::dialects::{arith, complex, math};
use crate::interfaces::Structured;
use crate::{Attr, NewOp, Op, OpKind, Rewriter, Type, TypeKind, Value};

use ElementwiseKind as Kind;

/// A value, or why the function does not fit its types.
type Built = Result<Value, String>;

#[derive(Clone, Copy)]
pub enum Body {
    /// The user writes it.
    Written,
    Function(Kind),
    /// The function that the `kind` attribute names.
    KindAttribute,
    /// The number of inputs, and the new output element from the inputs and the old one.
    Formula(usize, fn(&mut ScalarBuilder, &[Value]) -> Built),
}

pub const PASS: Body = Body::Formula(1, |_, x| Ok(x[0]));
pub const CONVERT: Body = Body::Formula(1, |b, x| b.convert(x[0], x[1]));
pub const SUM: Body = Body::Formula(2, |b, x| b.pool(Kind::Add, TypeFn::CastSigned, x));
pub const MAX: Body = Body::Formula(2, |b, x| b.pool(Kind::MaxSigned, TypeFn::CastSigned, x));
pub const MIN: Body = Body::Formula(2, |b, x| b.pool(Kind::MinSigned, TypeFn::CastSigned, x));
pub const MAX_UNSIGNED: Body =
    Body::Formula(2, |b, x| b.pool(Kind::MaxUnsigned, TypeFn::CastUnsigned, x));
pub const MIN_UNSIGNED: Body =
    Body::Formula(2, |b, x| b.pool(Kind::MinUnsigned, TypeFn::CastUnsigned, x));

pub const PRODUCT: Body = Body::Formula(2, |b, x| {
    let factors = [b.convert(x[0], x[2])?, b.convert(x[1], x[2])?];
    b.multiply_add(x[2], factors)
});

pub const QUANTIZED: Body = Body::Formula(4, |b, x| {
    let mut centred = |value, zero| {
        let terms = [b.convert(value, x[4])?, b.convert(zero, x[4])?];
        b.apply(Kind::Sub, &terms)
    };
    let factors = [centred(x[0], x[2])?, centred(x[1], x[3])?];
    b.multiply_add(x[4], factors)
});

/// Two rounds of a linear congruential generator over the seed and the position, scaled to the bounds.
pub const RANDOM: Body = Body::Formula(3, |b, x| {
    let (i32, f64) = (Type::int(32), Type::f64());
    let half_range = b.constant(Attr::i64(i32::MAX.into()), f64)?;
    let column = b.position(1, i32)?;
    let (row, mut state) = (b.position(0, i32)?, x[2]);
    for position in [row, column] {
        state = b.apply(Kind::Add, &[position, state])?;
        for (kind, constant) in [(Kind::Mul, 1_103_515_245), (Kind::Add, 12_345)] {
            let constant = b.constant(Attr::i64(constant), i32)?;
            state = b.apply(kind, &[state, constant])?;
        }
    }
    let state = b.cast(state, f64, TypeFn::CastSigned)?;
    let shifted = b.apply(Kind::Add, &[half_range, state])?;
    let span = b.apply(Kind::Sub, &[x[1], x[0]])?;
    let step = b.constant(Attr::float(2.328_306_4e-10, f64), f64)?;
    let scale = b.apply(Kind::Mul, &[span, step])?;
    let scaled = b.apply(Kind::Mul, &[shifted, scale])?;
    let number = b.apply(Kind::Add, &[scaled, x[0]])?;
    b.convert(number, x[3])
});

/// Builds `linalg`'s functions and conversions from `arith` and `math` ops, by the operands' types.
pub struct ScalarBuilder<'a, 'ir> {
    pub rw: &'a mut Rewriter<'ir>,
    /// How inputs are converted to the output's type.
    pub cast: TypeFn,
}

impl ScalarBuilder<'_, '_> {
    fn emit(&mut self, kind: OpKind, operands: &[Value], ty: Type) -> Value {
        let op = self.rw.create_simple(kind, operands, &[ty]);
        self.rw.result(op, 0)
    }

    fn convert(&mut self, value: Value, like: Value) -> Built {
        self.cast(value, self.rw.ty(like), self.cast)
    }

    fn constant(&mut self, value: Attr, to: Type) -> Built {
        let constant =
            arith::Constant::build(self.rw, value.ty().unwrap_or(to), value).result(self.rw);
        self.cast(constant, to, TypeFn::CastSigned)
    }

    fn position(&mut self, dim: i64, to: Type) -> Built {
        let index = Index::build(self.rw, Type::index(), dim).result(self.rw);
        self.cast(index, to, TypeFn::CastSigned)
    }

    fn multiply_add(&mut self, sum: Value, factors: [Value; 2]) -> Built {
        let product = self.apply(Kind::Mul, &factors)?;
        self.apply(Kind::Add, &[sum, product])
    }

    fn pool(&mut self, kind: Kind, cast: TypeFn, x: &[Value]) -> Built {
        let element = self.cast(x[0], self.rw.ty(x[2]), cast)?;
        self.apply(kind, &[x[2], element])
    }

    pub fn cast(&mut self, value: Value, to: Type, how: TypeFn) -> Built {
        let from = self.rw.ty(value);
        if from == to {
            return Ok(value);
        }
        let by_sign = |signed, unsigned| if how == TypeFn::CastSigned { signed } else { unsigned };
        let (ints, floats) = (from.is_int() && to.is_int(), from.is_float() && to.is_float());
        let kind = match from.bits().cmp(&to.bits()) {
            _ if from.is_float() && to.is_int() => {
                by_sign(arith::FPToSI::KIND, arith::FPToUI::KIND)
            }
            _ if from.is_int() && to.is_float() => {
                by_sign(arith::SIToFP::KIND, arith::UIToFP::KIND)
            }
            _ if from.is_index() && to.is_int() => arith::IndexCast::KIND,
            std::cmp::Ordering::Less if ints => by_sign(arith::ExtSI::KIND, arith::ExtUI::KIND),
            std::cmp::Ordering::Greater if ints => arith::TruncI::KIND,
            std::cmp::Ordering::Less if floats => arith::ExtF::KIND,
            std::cmp::Ordering::Greater if floats => arith::TruncF::KIND,
            _ => return Err(format!("could not cast operand of type '{from}' to '{to}'")),
        };
        Ok(self.emit(kind, &[value], to))
    }

    /// `kind` of as many operands as it takes.
    pub fn apply(&mut self, kind: Kind, operands: &[Value]) -> Built {
        let (first, ty) = (operands[0], self.rw.ty(operands[operands.len() - 1]));
        let alike = &operands[usize::from(kind == Kind::Select)..];
        if let Some(other) = alike.iter().map(|&value| self.rw.ty(value)).find(|&other| other != ty)
        {
            return Err(format!(
                "'{}' needs operands of one element type, but got '{other}' and '{ty}'",
                kind.name()
            ));
        }
        let Some(op) = kind.scalar_op(ty) else {
            return Err(format!(
                "unsupported operation: '{}' is not defined on elements of type '{ty}'",
                kind.name()
            ));
        };
        Ok(match kind {
            Kind::Square => self.emit(op, &[first, first], ty),
            Kind::Reciprocal => {
                let one = self.constant(Attr::float(1.0, ty), ty)?;
                self.emit(op, &[one, first], ty)
            }
            _ => self.emit(op, operands, ty),
        })
    }
}

impl Kind {
    /// The op that computes this function on `ty`. A square is a product, and a reciprocal a quotient.
    pub fn scalar_op(self, ty: Type) -> Option<OpKind> {
        let (is_complex, is_wide) =
            (matches!(ty.kind(), TypeKind::Complex(_)), ty.is_int() && !ty.is_bool());
        Some(match self {
            Self::Select => arith::Select::KIND,
            Self::Add if ty.is_bool() => arith::OrI::KIND,
            Self::Mul if ty.is_bool() => arith::AndI::KIND,
            Self::Add if is_wide => arith::AddI::KIND,
            Self::Sub if is_wide => arith::SubI::KIND,
            Self::Mul if is_wide => arith::MulI::KIND,
            Self::Div if is_wide => arith::DivSI::KIND,
            Self::DivUnsigned if is_wide => arith::DivUI::KIND,
            Self::MaxSigned if ty.is_int() => arith::MaxSI::KIND,
            Self::MinSigned if ty.is_int() => arith::MinSI::KIND,
            Self::MaxUnsigned if is_wide => arith::MaxUI::KIND,
            Self::MinUnsigned if is_wide => arith::MinUI::KIND,
            Self::Add if is_complex => complex::Add::KIND,
            Self::Sub if is_complex => complex::Sub::KIND,
            Self::Mul if is_complex => complex::Mul::KIND,
            Self::Div if is_complex => complex::Div::KIND,
            _ if !ty.is_float() => return None,
            Self::DivUnsigned | Self::MaxUnsigned | Self::MinUnsigned => return None,
            Self::Exp => math::Exp::KIND,
            Self::Log => math::Log::KIND,
            Self::Abs => math::AbsF::KIND,
            Self::Ceil => math::Ceil::KIND,
            Self::Floor => math::Floor::KIND,
            Self::NegF => arith::NegF::KIND,
            Self::Round => math::Round::KIND,
            Self::Sqrt => math::Sqrt::KIND,
            Self::Rsqrt => math::Rsqrt::KIND,
            Self::Tanh => math::Tanh::KIND,
            Self::Erf => math::Erf::KIND,
            Self::Sin => math::Sin::KIND,
            Self::Cos => math::Cos::KIND,
            Self::Tan => math::Tan::KIND,
            Self::Acos => math::Acos::KIND,
            Self::Acosh => math::Acosh::KIND,
            Self::Asin => math::Asin::KIND,
            Self::Asinh => math::Asinh::KIND,
            Self::Atan => math::Atan::KIND,
            Self::Atanh => math::Atanh::KIND,
            Self::Log10 => math::Log10::KIND,
            Self::Log1p => math::Log1p::KIND,
            Self::Log2 => math::Log2::KIND,
            Self::Add => arith::AddF::KIND,
            Self::Sub => arith::SubF::KIND,
            Self::Mul | Self::Square => arith::MulF::KIND,
            Self::Div | Self::Reciprocal => arith::DivF::KIND,
            Self::MaxSigned => arith::MaximumF::KIND,
            Self::MinSigned => arith::MinimumF::KIND,
            Self::PowF => math::PowF::KIND,
        })
    }
}

impl Body {
    /// The function that `op` applies, if it is one of [`ElementwiseKind`].
    pub fn function(self, ir: &crate::Ir, op: Op) -> Option<Kind> {
        match self {
            Self::Function(kind) => Some(kind),
            Self::KindAttribute => Some(Elementwise(op).kind(ir)),
            _ => None,
        }
    }

    /// How many inputs `op` must have, unless the user writes its body.
    pub fn input_count(self, ir: &crate::Ir, op: Op) -> Option<usize> {
        match self {
            Self::Formula(inputs, _) => Some(inputs),
            _ => self.function(ir, op).map(|kind| kind.arity() as usize),
        }
    }
}

/// Fills the empty region of the named op `op`, or says why its types do not fit.
pub fn build_body(rw: &mut Rewriter, op: Op) -> Result<(), String> {
    let body = Structured(op).def(rw).body;
    let Some(inputs) = body.input_count(rw, op) else { return Ok(()) };
    let (given, outputs) = (Structured(op).inputs(rw).len(), Structured(op).inits(rw).len());
    if (given, outputs) != (inputs, 1) {
        return Err(format!(
            "expected {inputs} inputs and 1 output, but got {given} and {outputs}"
        ));
    }
    let types: Vec<_> =
        rw.operands(op).iter().map(|&operand| Structured::element_of(rw.ty(operand))).collect();
    let block = rw.add_block(rw.regions(op)[0], &types);
    let arguments = rw.arguments(block).to_vec();
    let cast =
        rw.kind(op).attr_slot("cast").and_then(|slot| TypeFn::decode(rw.properties(op)[slot]?));
    let function = body.function(rw, op);
    rw.scoped(|rw| {
        let mut builder =
            ScalarBuilder { rw: rw.at_end(block), cast: cast.unwrap_or(TypeFn::CastSigned) };
        let element = match (body, function) {
            (Body::Formula(_, formula), _) => formula(&mut builder, &arguments)?,
            (_, Some(kind)) => builder.apply(kind, &arguments[..inputs])?,
            _ => return Ok(()),
        };
        Yield::build(rw, &[element]);
        Ok(())
    })
}

/// Creates the named op `kind` with its body, and a result for each output that is a tensor.
/// If the types do not fit the body, nothing is left behind.
pub fn build_named(
    rw: &mut Rewriter,
    kind: OpKind,
    inputs: &[Value],
    outputs: &[Value],
    attrs: &[(&str, Attr)],
) -> Result<Op, String> {
    let mut new = NewOp::new(kind);
    new.add_group(inputs);
    new.add_group(outputs);
    new.result_types =
        outputs.iter().map(|&output| rw.ty(output)).filter(|ty| ty.is_tensor()).collect();
    attrs.iter().for_each(|&(name, value)| new.set_attr(name, Some(value)));
    let op = rw.create(new);
    build_body(rw, op).map(|()| op).inspect_err(|_| rw.erase(op))
}
