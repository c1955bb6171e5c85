//! Arithmetic, logic, activations and casts.

use super::prelude::*;
use crate::onnx::file;

pub const OPS: Table = &[
    ("Abs", Unary(|x, _| x.abs())),
    ("Acos", Unary(|x, _| x.acos())),
    ("Acosh", Unary(|x, _| x.acosh())),
    ("Add", Binary(|x, y| x + y)),
    ("And", Binary(|x, y| x & y)),
    ("Asin", Unary(|x, _| x.asin())),
    ("Asinh", Unary(|x, _| x.asinh())),
    ("Atan", Unary(|x, _| x.atan())),
    ("Atanh", Unary(|x, _| x.atanh())),
    ("BitCast", One(bit_cast)),
    ("BitShift", One(bit_shift)),
    ("BitwiseAnd", Binary(|x, y| x & y)),
    ("BitwiseNot", Unary(|x, _| !x)),
    ("BitwiseOr", Binary(|x, y| x | y)),
    ("BitwiseXor", Binary(|x, y| x ^ y)),
    ("Cast", One(|b, node| b.cast(node.input(0)?, file::dtype(node.int("to", 0))?))),
    ("CastLike", One(|b, node| b.cast(node.input(0)?, node.input(1)?.dtype()))),
    ("Ceil", Unary(|x, _| x.ceil())),
    ("Celu", Unary(|x, node| celu(&x, node.float("alpha", 1.0)))),
    ("Clip", One(clip)),
    ("Cos", Unary(|x, _| x.cos())),
    ("Cosh", Unary(|x, _| x.cosh())),
    ("Div", Binary(|x, y| x / y)),
    ("Elu", Unary(|x, node| elu(&x, node.float("alpha", 1.0)))),
    ("Equal", Binary(|x, y| x.eq(y))),
    ("Erf", Unary(|x, _| x.erf())),
    ("Exp", Unary(|x, _| x.exp())),
    ("Expm1", Unary(|x, _| x.expm1())),
    ("Floor", Unary(|x, _| x.floor())),
    ("GeGLU", One(|b, node| gated(b, node, gelu_of(node)?))),
    ("Gelu", One(|b, node| gelu_of(node).and_then(|gelu| b.map(node.first()?, |[x]| gelu(&x))))),
    ("Greater", Binary(|x, y| x.gt(y))),
    ("GreaterOrEqual", Binary(|x, y| x.ge(y))),
    (
        "HardSigmoid",
        Unary(|x, node| hard_sigmoid(&x, node.float("alpha", 0.2), node.float("beta", 0.5))),
    ),
    ("HardSwish", Unary(|x, _| x.widely(|x| hard_sigmoid(&x, 1.0 / 6.0, 0.5) * x))),
    ("IsInf", Unary(is_infinite)),
    ("IsNaN", Unary(|x, _| x.is_nan())),
    ("LeakyRelu", Unary(|x, node| x.leaky_relu(node.float("alpha", 0.01)))),
    ("Less", Binary(|x, y| x.lt(y))),
    ("LessOrEqual", Binary(|x, y| x.le(y))),
    ("Log", Unary(|x, _| x.log())),
    ("Log1p", Unary(|x, _| x.log1p())),
    ("Max", One(|b, node| fold(b, node, Reduction::Max))),
    ("Mean", One(mean)),
    ("Min", One(|b, node| fold(b, node, Reduction::Min))),
    ("Mish", Unary(|x, _| x.widely(|x| x.softplus().tanh() * x))),
    ("Mod", One(modulo)),
    ("Mul", Binary(|x, y| x * y)),
    ("Neg", Unary(|x, _| -x)),
    ("Not", Unary(|x, _| !x)),
    ("Or", Binary(|x, y| x | y)),
    ("PRelu", Binary(|x, slope| x.leaky_relu(slope))),
    ("Pow", Binary(power)),
    ("Reciprocal", Unary(|x, _| 1.0 / x)),
    ("Relu", Unary(|x, _| x.relu())),
    ("Round", Unary(|x, _| x.round_even())),
    ("Selu", Unary(selu)),
    ("Shrink", Unary(shrink)),
    ("Sigmoid", Unary(|x, _| x.sigmoid())),
    ("Sign", Unary(|x, _| x.sign())),
    ("Sin", Unary(|x, _| x.sin())),
    ("Sinh", Unary(|x, _| x.sinh())),
    ("Softplus", Unary(|x, _| x.softplus())),
    ("Softsign", Unary(|x, _| softsign(&x))),
    ("Sqrt", Unary(|x, _| x.sqrt())),
    ("Sub", Binary(|x, y| x - y)),
    ("Sum", One(|b, node| fold(b, node, Reduction::Sum))),
    ("SwiGLU", One(|b, node| gated(b, node, |x| swish(x, node.float("alpha", 1.0))))),
    ("Swish", Unary(|x, node| swish(&x, node.float("alpha", 1.0)))),
    ("Tan", Unary(|x, _| x.tan())),
    ("Tanh", Unary(|x, _| x.tanh())),
    ("ThresholdedRelu", Unary(|x, node| x.gt(node.float("alpha", 1.0)).select(&x, 0))),
    ("Where", One(|b, node| b.map(node.first()?, |[holds, yes, no]| holds.select(yes, no)))),
    ("Xor", Binary(|x, y| x ^ y)),
];

pub fn elu(x: &Expr, alpha: f64) -> Expr {
    x.widely(|x| x.lt(0).select(x.expm1() * alpha, x))
}

fn celu(x: &Expr, alpha: f64) -> Expr {
    x.widely(|x| x.lt(0).select((&x / alpha).expm1() * alpha, x))
}

fn selu(x: Expr, node: &Node) -> Expr {
    x.widely(|x| {
        elu(&x, node.float("alpha", 1.673_263_192_176_819))
            * node.float("gamma", 1.050_701_022_148_132)
    })
}

pub fn hard_sigmoid(x: &Expr, alpha: f64, beta: f64) -> Expr {
    x.widely(|x| (x * alpha + beta).clamp(0, 1))
}

pub fn softsign(x: &Expr) -> Expr {
    x.widely(|x| &x / (x.abs() + 1))
}

pub fn swish(x: &Expr, alpha: f64) -> Expr {
    x.widely(|x| (&x * alpha).sigmoid() * x)
}

fn shrink(x: Expr, node: &Node) -> Expr {
    let (bias, limit) = (node.float("bias", 0.0), node.float("lambd", 0.5));
    let real = if x.dtype().is_float() { x.clone() } else { x.cast(DType::F64) };
    real.lt(-limit).select(&real + bias, real.gt(limit).select(&real - bias, 0)).cast(x.dtype())
}

fn gelu_of(node: &Node) -> Result<fn(&Expr) -> Expr> {
    Ok(if node.word("approximate", &["none", "tanh"])? == "tanh" {
        Expr::gelu_tanh
    } else {
        Expr::gelu
    })
}

fn gated(b: &mut Builder, node: &Node, gate: impl Fn(&Expr) -> Expr) -> Result<Tensor> {
    b.map(node.first()?, |[x, y]| x.widely(|x| gate(&x) * y.cast(x.dtype())))
}

fn is_infinite(x: Expr, node: &Node) -> Expr {
    let detects = |name: &str| Expr::number(node.int(name, 1), DType::Bool);
    x.is_infinite() & x.gt(0).select(detects("detect_positive"), detects("detect_negative"))
}

fn power(base: Expr, exponent: Expr) -> Expr {
    let dtype = match (base.dtype().is_float(), exponent.dtype().is_float()) {
        (true, _) => base.dtype().widened(),
        (false, true) => DType::F64,
        (false, false) => DType::I64,
    };
    base.cast(dtype).pow(exponent.cast(dtype)).cast(base.dtype())
}

fn modulo(b: &mut Builder, node: &Node) -> Result<Tensor> {
    b.map(node.first()?, |[x, y]| match node.flag("fmod") {
        true => x % y,
        false if x.dtype().is_float() => x.modulo(&y).copysign(y),
        false => x.modulo(y),
    })
}

fn bit_cast(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let to = file::dtype(node.int("to", 0))?;
    // A boolean is a byte in the standard, and one bit here.
    let stored = |dtype: DType| if dtype == DType::Bool { DType::U8 } else { dtype };
    b.map(node.first()?, |[x]| x.cast(stored(x.dtype())).bitcast(stored(to)).cast(to))
}

fn bit_shift(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let goes_left = node.word("direction", &["LEFT", "RIGHT"])? == "LEFT";
    b.map(node.first()?, |[x, amount]| {
        let last = i64::from(x.dtype().bits()) - 1;
        let is_within = amount.ge(0) & amount.le(last);
        let amount = is_within.select(&amount, last);
        match goes_left {
            true => is_within.select(x << amount, 0),
            false if x.dtype().is_unsigned() => is_within.select(x >> amount, 0),
            false => x >> amount,
        }
    })
}

fn clip(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let dtype = node.input(0)?.dtype();
    let bound = |position: usize, name: &str| {
        let attribute = || node.attribute(name).map(|it| Expr::number(f64::from(it.f), dtype));
        node.optional(position).map(Tensor::item).or_else(attribute)
    };
    b.map(node.first()?, |[x]| {
        let raised = bound(1, "min").map_or(x.clone(), |low| x.at_least(low));
        bound(2, "max").map_or(raised.clone(), |high| raised.at_most(high))
    })
}

fn fold(b: &mut Builder, node: &Node, reduction: Reduction) -> Result<Tensor> {
    let inputs = node.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0].clone(), |all, next| {
        b.map([&all, next], |[x, y]| reduction.combine(&x, &y))
    })
}

fn mean(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let sum = fold(b, node, Reduction::Sum)?;
    b.map([&sum], |[sum]| sum / node.inputs.len() as i64)
}
