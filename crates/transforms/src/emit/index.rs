//! Index arithmetic. In an expression, dimension `n` stands for operand `n`.

use super::{Terms, constant};
use tilewright_ir::dialects::{affine, arith};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Mixed, Op, Rewriter, Type, Value};

pub fn index(rw: &mut Rewriter, value: i64) -> Value {
    constant(rw, Attr::index(value))
}

/// `index` as a value, which takes an op only for a constant.
pub fn value(rw: &mut Rewriter, index: impl Into<Mixed>) -> Value {
    match index.into() {
        Mixed::Const(constant) => self::index(rw, constant),
        Mixed::Value(value) => value,
    }
}

/// A new op whose one result is `index`.
pub fn as_op(rw: &mut Rewriter, index: Mixed) -> Op {
    match index {
        Mixed::Const(constant) => {
            arith::Constant::build(rw, Type::index(), Attr::index(constant)).0
        }
        Mixed::Value(_) => apply_op(rw, index),
    }
}

/// An `affine.apply` that gives `index`, even if that is a constant.
pub fn apply_op(rw: &mut Rewriter, index: Mixed) -> Op {
    let mut terms = Terms::default();
    let expr = terms.expr(rw, index);
    let (map, operands) = terms.to_map(rw, &[expr]);
    affine::Apply::build(rw, Type::index(), &operands, map).0
}

pub fn values(rw: &mut Rewriter, indices: &[Mixed]) -> Vec<Value> {
    indices.iter().map(|&index| value(rw, index)).collect()
}

/// `index` as a constant, if it is one.
pub fn fold(ir: &Ir, index: impl Into<Mixed>) -> Mixed {
    let index = index.into();
    Terms::default().expr(ir, index).as_const().map_or(index, Mixed::Const)
}

pub fn fold_all<T: Into<Mixed> + Copy>(ir: &Ir, indices: &[T]) -> Vec<Mixed> {
    indices.iter().map(|&index| fold(ir, index)).collect()
}

/// `a - b`, if that is a constant.
pub fn difference(ir: &Ir, a: impl Into<Mixed>, b: impl Into<Mixed>) -> Option<i64> {
    let mut terms = Terms::for_analysis();
    (terms.expr(ir, a) - terms.expr(ir, b)).simplify().as_const()
}

/// Whether `a` and `b` are known to be equal.
pub fn same(ir: &Ir, a: impl Into<Mixed>, b: impl Into<Mixed>) -> bool {
    difference(ir, a, b) == Some(0)
}

pub fn all_same(ir: &Ir, a: &[Mixed], b: &[Mixed]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| same(ir, a, b))
}

/// A number that divides every value of `index`. Zero means that it is zero.
pub fn known_divisor(ir: &Ir, index: Mixed) -> i64 {
    let mut terms = Terms::for_analysis();
    let expr = terms.expr(ir, index);
    let stepped = |(at, &value): (usize, &Value)| {
        let range =
            Loop::of_induction_variable(ir, value).and_then(|(l, at)| Some(l.ranges(ir)?[at]));
        match range {
            Some([Mixed::Const(lower), _, Mixed::Const(step)]) => {
                AffineExpr::dim(at) * step + lower
            }
            _ => AffineExpr::dim(at),
        }
    };
    let values: Vec<_> = terms.values.iter().enumerate().map(stepped).collect();
    expr.replace(&values, &[]).known_divisor().try_into().unwrap_or(1)
}

fn compose(ir: &Ir, exprs: &[AffineExpr], operands: &[Mixed]) -> (Terms, Vec<AffineExpr>) {
    let mut terms = Terms::default();
    let operands: Vec<_> = operands.iter().map(|&operand| terms.expr(ir, operand)).collect();
    (terms, exprs.iter().map(|expr| expr.replace(&operands, &[]).simplify()).collect())
}

pub fn apply(rw: &mut Rewriter, expr: AffineExpr, operands: &[Mixed]) -> Mixed {
    if let Some(at) = expr.as_dim() {
        return fold(rw, operands[at]);
    }
    let (terms, exprs) = compose(rw, &[expr], operands);
    terms.apply(rw, exprs[0])
}

/// The results of `map`, whose symbols are the operands after its dimensions.
pub fn apply_map(rw: &mut Rewriter, map: AffineMap, operands: &[Mixed]) -> Vec<Mixed> {
    let symbols: Vec<_> = (map.dims()..map.dims() + map.symbols()).map(AffineExpr::dim).collect();
    map.results().iter().map(|expr| apply(rw, expr.replace(&[], &symbols), operands)).collect()
}

/// The least of one or more expressions.
pub fn min(rw: &mut Rewriter, exprs: &[AffineExpr], operands: &[Mixed]) -> Mixed {
    let (terms, exprs) = compose(rw, exprs, operands);
    terms.min(rw, &exprs)
}

/// The greatest of one or more expressions.
pub fn max(rw: &mut Rewriter, exprs: &[AffineExpr], operands: &[Mixed]) -> Mixed {
    let (terms, exprs) = compose(rw, exprs, operands);
    terms.max(rw, &exprs)
}

impl Terms {
    /// Computes an expression of these terms.
    pub fn apply(&self, rw: &mut Rewriter, expr: AffineExpr) -> Mixed {
        let expr = expr.simplify();
        if let Some(constant) = expr.as_const() {
            return constant.into();
        }
        if let Some(at) = expr.as_dim() {
            return self.values[at].into();
        }
        let (map, operands) = self.to_map(rw, &[expr]);
        affine::Apply::build(rw, Type::index(), &operands, map).result(rw).into()
    }

    pub fn min(&self, rw: &mut Rewriter, exprs: &[AffineExpr]) -> Mixed {
        self.extreme(rw, exprs, 1, |rw, operands, map| {
            affine::Min::build(rw, Type::index(), operands, map).result(rw)
        })
    }

    pub fn max(&self, rw: &mut Rewriter, exprs: &[AffineExpr]) -> Mixed {
        self.extreme(rw, exprs, -1, |rw, operands, map| {
            affine::Max::build(rw, Type::index(), operands, map).result(rw)
        })
    }

    /// Drops each expression that lies a constant distance from another, in the `losing` direction.
    fn extreme(
        &self,
        rw: &mut Rewriter,
        exprs: &[AffineExpr],
        losing: i64,
        build: fn(&mut Rewriter, &[Value], AffineMap) -> Value,
    ) -> Mixed {
        let loses = |a: AffineExpr, b: AffineExpr| {
            (a - b).simplify().as_const().is_some_and(|gap| gap == 0 || gap.signum() == losing)
        };
        let mut kept: Vec<AffineExpr> = Vec::new();
        for &expr in exprs {
            if !kept.iter().any(|&rival| loses(expr, rival)) {
                kept.retain(|&rival| !loses(rival, expr));
                kept.push(expr);
            }
        }
        if let [only] = kept[..] {
            return self.apply(rw, only);
        }
        let (map, operands) = self.to_map(rw, &kept);
        build(rw, &operands, map).into()
    }
}

/// The first `N` dimensions, to write expressions with.
pub fn variables<const N: usize>() -> [AffineExpr; N] {
    std::array::from_fn(AffineExpr::dim)
}

macro_rules! binary_builders {
    ($($name:ident($a:ident, $b:ident) = $builder:ident($exprs:expr);)*) => {$(
        pub fn $name(rw: &mut Rewriter, $a: impl Into<Mixed>, $b: impl Into<Mixed>) -> Mixed {
            let operands = [$a.into(), $b.into()];
            let [$a, $b] = variables();
            $builder(rw, $exprs, &operands)
        }
    )*};
}

binary_builders! {
    add(a, b) = apply(a + b);
    sub(a, b) = apply(a - b);
    mul(a, b) = apply(a * b);
    floor_div(a, b) = apply(a.floor_div(b));
    ceil_div(a, b) = apply(a.ceil_div(b));
    modulo(a, b) = apply(a % b);
    round_up(a, multiple) = apply(a.ceil_div(multiple) * multiple);
    min_of(a, b) = min(&[a, b]);
    max_of(a, b) = max(&[a, b]);
}

pub fn product(rw: &mut Rewriter, factors: impl IntoIterator<Item = Mixed>) -> Mixed {
    factors.into_iter().fold(1.into(), |all, factor| mul(rw, all, factor))
}
