//! The `math` functions as arithmetic that vectorizes.
//!
//! Each formula serves `f32` and `f64`, scalars and vectors. `f16` and `bf16` go through `f32`.
//! `fit.py` makes the polynomials, and `docs/numerics.md` has the measured errors.

mod coefficients;
mod erf;
mod exp;
mod log;
mod number;
mod power;
mod sigmoid;
mod trigonometry;

use number::{Builder, Number};
use std::cell::RefCell;
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::{math, vector};
use tilewright_ir::interfaces::constant_uniform;
use tilewright_ir::{Ir, Op, Rewriter, Type, Value, match_op};
use tilewright_machine::Instructions;
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

/// Whole powers up to this one are multiplied out.
const MAX_MULTIPLIED_POWER: f64 = 4.0;

type Formula = for<'b> fn(&[Number<'b>]) -> Vec<Number<'b>>;

pub fn inline(rw: &mut Rewriter, function: Op, instructions: Instructions) {
    for op in rw.preorder(function) {
        if let Some(division) = rw.view::<arith::DivF>(op) {
            multiply_by_reciprocal(rw, division);
        } else if let Some(times) = small_whole_exponent(rw, op) {
            let x = rw.before(op).operand(op, 0);
            let power =
                (1..times).fold(x, |power, _| emit::arithmetic(rw, arith::MulF::KIND, &[power, x]));
            rw.replace_op(op, &[power]);
        } else if let Some(formula) = formula_of(rw, op) {
            let results = apply(rw, op, formula, instructions);
            rw.replace_op(op, &results);
        }
    }
}

fn formula_of(ir: &Ir, op: Op) -> Option<Formula> {
    let formula: Formula = match_op!(ir, op, {
        math::Exp(_) => |x| vec![exp::exp(x[0])],
        math::Exp2(_) => |x| vec![exp::exp2(x[0])],
        math::ExpM1(_) => |x| vec![exp::expm1(x[0])],
        math::Sinh(_) => |x| vec![exp::sinh(x[0])],
        math::Cosh(_) => |x| vec![exp::cosh(x[0])],
        math::Tanh(_) => |x| vec![exp::tanh(x[0])],
        math::Log(_) => |x| vec![log::log(x[0])],
        math::Log2(_) => |x| vec![log::log2(x[0])],
        math::Log10(_) => |x| vec![log::log10(x[0])],
        math::Log1p(_) => |x| vec![log::log1p(x[0])],
        math::Asinh(_) => |x| vec![log::asinh(x[0])],
        math::Acosh(_) => |x| vec![log::acosh(x[0])],
        math::Atanh(_) => |x| vec![log::atanh(x[0])],
        math::Sin(_) => |x| vec![trigonometry::sin(x[0])],
        math::Cos(_) => |x| vec![trigonometry::cos(x[0])],
        math::Tan(_) => |x| vec![trigonometry::tan(x[0])],
        math::Sincos(_) => |x| trigonometry::sincos(x[0]).into(),
        math::Asin(_) => |x| vec![trigonometry::asin(x[0])],
        math::Acos(_) => |x| vec![trigonometry::acos(x[0])],
        math::Atan(_) => |x| vec![trigonometry::atan(x[0])],
        math::Atan2(_) => |x| vec![trigonometry::atan2(x[0], x[1])],
        math::Erf(_) => |x| vec![erf::erf(x[0])],
        math::Erfc(_) => |x| vec![erf::erfc(x[0])],
        math::Cbrt(_) => |x| vec![power::cbrt(x[0])],
        math::PowF(_) => |x| vec![power::pow(x[0], x[1])],
        math::FPowI(_) => |x| vec![power::pow(x[0], x[1])],
        _ => return None
    });
    matches!(ir.ty(ir.operand(op, 0)).element().bits(), Some(16 | 32 | 64)).then_some(formula)
}

fn apply(rw: &mut Rewriter, op: Op, formula: Formula, instructions: Instructions) -> Vec<Value> {
    let (operands, element) = (rw.operands(op).to_vec(), rw.ty(rw.result(op, 0)).element());
    let mut own = Rewriter::new(rw.ir_mut());
    own.before(op);
    let builder = &Builder { rw: RefCell::new(own), instructions };
    let operands: Vec<_> =
        operands.into_iter().map(|value| widened(Number { value, builder })).collect();
    formula(&operands).into_iter().map(|result| result.to_float(element).value).collect()
}

/// An operand as an `f32` or `f64`.
fn widened(x: Number) -> Number {
    match x.ty().element() {
        ty if ty.is_index() => widened(x.cast(arith::IndexCast::KIND, Type::int(64))),
        ty if ty.is_int() => x.cast(arith::SIToFP::KIND, Type::f64()),
        _ => x.to_float(x.by_width(Type::f32(), Type::f64())),
    }
}

fn small_whole_exponent(ir: &Ir, op: Op) -> Option<usize> {
    if !ir.is::<math::PowF>(op) && !ir.is::<math::FPowI>(op) {
        return None;
    }
    let exponent = constant_uniform(ir, ir.operand(op, 1))?;
    let exponent = exponent.as_float().or(exponent.as_int().map(|whole| whole as f64))?;
    let is_small = exponent.fract() == 0.0 && (1.0..=MAX_MULTIPLIED_POWER).contains(&exponent);
    is_small.then_some(exponent as usize)
}

/// One division serves all lanes and every iteration, where the op's flags allow that.
fn multiply_by_reciprocal(rw: &mut Rewriter, division: arith::DivF) {
    let Some(spread) = rw.defined_by::<vector::Broadcast>(division.rhs(rw)) else { return };
    if !division.fastmath(rw).contains(FastMath::ARCP) {
        return;
    }
    let (dividend, divisor) = (division.lhs(rw), spread.source(rw));
    rw.before(division.0);
    let one = emit::number(rw, 1.0, rw.ty(divisor));
    let reciprocal = emit::arithmetic(rw, arith::DivF::KIND, &[one, divisor]);
    let reciprocal = build::broadcast(rw, reciprocal, rw.ty(dividend));
    let product = emit::arithmetic(rw, arith::MulF::KIND, &[dividend, reciprocal]);
    rw.replace_op(division.0, &[product]);
}
