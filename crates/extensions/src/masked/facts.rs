//! What each scalar of a softmax is at a column that the mask shuts.
//!
//! All this holds if the product's factors are at most [`GREATEST_FACTOR`], and the row has an open
//! column. Then a shut column adds nothing to any sum, and leaving it out changes no bit.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::arith::{self, CmpFPredicate, CmpIPredicate};
use tilewright_ir::dialects::math;
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Ir, Op, Type, Value, match_op};

pub const GREATEST_FACTOR: f64 = 1e9;
/// The most that a product's depth and the scales of its scores may come to, multiplied.
pub const GREATEST_GAIN: f64 = 1e11;
/// Above any score, and so far above [`SHUT`] that the exponential of the distance is zero.
pub const GREATEST_BIAS: f64 = 1e30;
/// Programs shut a column with minus infinity, or with the lowest finite number.
pub const SHUT: f64 = -1e38;

/// The scalar that says whether a column is shut.
#[derive(Clone, Copy)]
pub enum Mask {
    /// It is added to the score.
    Bias(Value),
    /// A condition, which is `open` where the score is kept.
    Choice { condition: Value, open: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fact {
    /// It does not depend on the scores.
    Independent,
    Number(f64),
    /// A score, of at most the square of the greatest factor times this gain.
    Score(f64),
    /// The score after the mask.
    Masked,
    /// That in a wider type.
    Widened,
    /// A test of that, with its outcome at any open column.
    Test(bool),
    /// The greatest masked score of the row.
    Greatest,
    /// The masked score less the greatest.
    Shifted,
    /// The exponential of that: zero here, and one somewhere in the row.
    Power,
    /// The row's sum of those, or its reciprocal. Either is finite, and not zero.
    Total,
    Zero,
    Unknown,
}

#[derive(Default)]
pub struct Facts {
    known: FxHashMap<Value, Fact>,
    /// Each place where a score met a mask.
    pub masks: Vec<(Op, Mask)>,
}

impl Facts {
    pub fn set(&mut self, value: Value, fact: Fact) {
        self.known.insert(value, fact);
    }

    pub fn of(&self, ir: &Ir, value: Value) -> Fact {
        let known = self.known.get(&value).copied();
        known.or_else(|| number(ir, value).map(Fact::Number)).unwrap_or(Fact::Independent)
    }

    /// Works out the result of one op of a body.
    pub fn learn(&mut self, ir: &Ir, op: Op) {
        let used = [ir.operands(op), &ir.captured_values(op)].concat();
        let facts: Vec<_> = used.iter().map(|&value| self.of(ir, value)).collect();
        if facts.iter().all(|fact| fact.is_independent()) {
            return;
        }
        let fact = match mask(ir, op, &facts) {
            Some(mask) => {
                self.masks.push((op, mask));
                Fact::Masked
            }
            None => follow(ir, op, &facts).unwrap_or(Fact::Unknown),
        };
        ir.results(op).iter().for_each(|&result| self.set(result, fact));
    }
}

impl Fact {
    pub fn is_independent(self) -> bool {
        matches!(self, Self::Independent | Self::Number(_))
    }

    pub fn is_zero(self) -> bool {
        matches!(self, Self::Power | Self::Zero | Self::Number(0.0))
    }

    fn is_shut(self) -> bool {
        matches!(self, Self::Number(number) if number <= SHUT)
    }

    /// The sum of a row of such terms by `combiner`, if the shut ones play no part in it.
    pub fn summed(self, ir: &Ir, combiner: Op, start: f64) -> Option<Self> {
        match_op!(ir, combiner, {
            arith::MaximumF(_) => (self == Self::Masked && start <= SHUT).then_some(Self::Greatest),
            arith::MaxNumF(_) => (self == Self::Masked && (start <= SHUT || start.is_nan())).then_some(Self::Greatest),
            arith::AddF(_) => (self == Self::Power && (0.0..=1.0).contains(&start)).then_some(Self::Total),
            // An open column decides these.
            arith::OrI(_) => (self == Self::Test(true)).then_some(Self::Unknown),
            arith::AndI(_) => (self == Self::Test(false)).then_some(Self::Unknown),
            _ => None,
        })
    }
}

/// A constant scalar, with a boolean as 0 or 1.
pub fn number(ir: &Ir, value: Value) -> Option<f64> {
    if let Some(attr) = constant_attr(ir, value) {
        let scalar = attr.as_uniform().unwrap_or(attr);
        return scalar.as_float().or_else(|| scalar.as_bool().map(f64::from));
    }
    let op = ir.defining_op(value)?;
    let is_narrowed = ir.is::<arith::TruncF>(op) && ir.ty(value) == Type::f32();
    let wide =
        (is_narrowed || ir.is::<arith::ExtF>(op)).then(|| number(ir, ir.operand(op, 0)))??;
    Some(if is_narrowed { f64::from(wide as f32) } else { wide })
}

fn mask(ir: &Ir, op: Op, facts: &[Fact]) -> Option<Mask> {
    use Fact::{Independent, Score};
    let choice = |open: bool| Mask::Choice { condition: ir.operand(op, 0), open };
    match_op!(ir, op, {
        arith::AddF(_) => match facts {
            [Score(_), Independent] => Some(Mask::Bias(ir.operand(op, 1))),
            [Independent, Score(_)] => Some(Mask::Bias(ir.operand(op, 0))),
            _ => None,
        },
        arith::Select(_) => match facts {
            [Independent, Score(_), other] if other.is_shut() => Some(choice(true)),
            [Independent, other, Score(_)] if other.is_shut() => Some(choice(false)),
            _ => None,
        },
        _ => None,
    })
}

fn follow(ir: &Ir, op: Op, facts: &[Fact]) -> Option<Fact> {
    use Fact::*;
    let scaled = |gain: f64| (gain <= GREATEST_GAIN).then_some(Score(gain));
    match_op!(ir, op, {
        arith::MulF(_) => match *facts {
            [Score(gain), Number(scale)] | [Number(scale), Score(gain)] => scaled(gain * scale.abs()),
            [zero, Total] | [Total, zero] if zero.is_zero() => Some(Zero),
            _ => None,
        },
        arith::DivF(_) => match *facts {
            [Score(gain), Number(divisor)] => scaled(gain / divisor.abs()),
            [Number(1.0), Total] => Some(Total),
            [zero, Total] if zero.is_zero() => Some(Zero),
            _ => None,
        },
        arith::SubF(_) => (facts == [Masked, Greatest]).then_some(Shifted),
        math::Exp(_) => (facts == [Shifted]).then_some(Power),
        arith::ExtF(_) => (facts == [Masked]).then_some(Widened),
        arith::CmpF(compare) => match (facts, compare.predicate(ir)) {
            ([Masked | Widened, shut], CmpFPredicate::Oeq) if shut.is_shut() => Some(Test(false)),
            ([Masked | Widened, shut], CmpFPredicate::One | CmpFPredicate::Une) if shut.is_shut() => Some(Test(true)),
            _ => None,
        },
        arith::CmpI(compare) => match (facts, compare.predicate(ir)) {
            (&[Test(outcome), Number(other)], CmpIPredicate::Eq) => Some(Test(outcome == (other != 0.0))),
            _ => None,
        },
        arith::XOrI(_) => match *facts {
            [Test(outcome), Number(other)] => Some(Test(outcome != (other != 0.0))),
            _ => None,
        },
        arith::Select(_) => (facts[1].is_zero() && facts[2].is_zero()).then_some(Zero),
        _ => None,
    })
}
