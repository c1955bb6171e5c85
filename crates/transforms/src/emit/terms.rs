//! Index values as affine expressions, so that they can be compared and combined without new ops.

use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::{affine, arith};
use tilewright_ir::{AffineExpr, AffineMap, Ir, Mixed, Trait, Value, match_op};

/// How many ops one value is followed through. It bounds an expression's size.
const COMPOSED_OPS: usize = 16;

/// The values that the dimensions of some expressions stand for.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub values: Vec<Value>,
    follows_arith: bool,
}

impl Terms {
    /// Terms that also look through sums and multiples in `arith`, for comparing indices.
    pub fn for_analysis() -> Self {
        Self { follows_arith: true, ..Self::default() }
    }

    /// `index` in terms of the values behind its constants and `affine.apply` ops.
    pub fn expr(&mut self, ir: &Ir, index: impl Into<Mixed>) -> AffineExpr {
        self.compose(ir, index.into(), &mut { COMPOSED_OPS }).simplify()
    }

    /// The results of `map` on `operands`.
    pub fn results(&mut self, ir: &Ir, map: AffineMap, operands: &[Value]) -> Vec<AffineExpr> {
        let operands: Vec<_> = operands.iter().map(|&operand| self.expr(ir, operand)).collect();
        let (dims, symbols) = operands.split_at(map.dims());
        map.results().iter().map(|result| result.replace(dims, symbols).simplify()).collect()
    }

    /// The dimension that stands for `value` itself.
    pub fn leaf(&mut self, value: Value) -> AffineExpr {
        let known = self.values.iter().position(|&known| known == value);
        AffineExpr::dim(known.unwrap_or_else(|| {
            self.values.push(value);
            self.values.len() - 1
        }))
    }

    /// The values that occur in `expr`.
    pub fn used(&self, expr: AffineExpr) -> impl Iterator<Item = Value> + '_ {
        self.values.iter().enumerate().filter(move |(at, _)| expr.uses_dim(*at)).map(|(_, &v)| v)
    }

    /// `expr` with `new` in the place of `value`.
    pub fn substitute(&self, expr: AffineExpr, value: Value, new: AffineExpr) -> AffineExpr {
        let pick = |(at, &known)| if known == value { new } else { AffineExpr::dim(at) };
        let dims: Vec<_> = self.values.iter().enumerate().map(pick).collect();
        expr.replace(&dims, &[]).simplify()
    }

    fn compose(&mut self, ir: &Ir, index: Mixed, budget: &mut usize) -> AffineExpr {
        let value = match index {
            Mixed::Const(constant) => return constant.into(),
            Mixed::Value(value) => value,
        };
        if let Some(constant) = ir.defined_by::<arith::Constant>(value)
            && let Some(constant) = constant.value(ir).as_int()
        {
            return constant.into();
        }
        if let Some(sum) = self.compose_arith(ir, value, budget) {
            return sum;
        }
        let Some(apply) = ir.defined_by::<affine::Apply>(value).filter(|_| *budget > 0) else {
            return self.leaf(value);
        };
        *budget -= 1;
        let operands = ir.operands(apply.0).iter();
        let operands: Vec<_> = operands.map(|&v| self.compose(ir, v.into(), budget)).collect();
        let (dims, symbols) = operands.split_at(apply.map(ir).dims());
        apply.map(ir).results()[0].replace(dims, symbols)
    }

    fn compose_arith(&mut self, ir: &Ir, value: Value, budget: &mut usize) -> Option<AffineExpr> {
        (self.follows_arith && *budget > 0 && ir.ty(value).is_index()).then_some(())?;
        let op = ir.defining_op(value)?;
        let combine: fn(AffineExpr, AffineExpr) -> AffineExpr = match_op!(ir, op, {
            arith::AddI(_) => |a, b| a + b,
            arith::SubI(_) => |a, b| a - b,
            arith::MulI(_) => |a, b| a * b,
            _ => return None,
        });
        *budget -= 1;
        let [a, b] = [0, 1].map(|at| self.compose(ir, ir.operand(op, at).into(), budget));
        Some(combine(a, b))
    }

    /// A map with these results, and its operands. Factors, divisors and the values at the top
    /// level of a function become symbols.
    pub fn to_map(&self, ir: &Ir, results: &[AffineExpr]) -> (AffineMap, Vec<Value>) {
        let top_level = |&value: &Value| {
            let owner = ir.defining_block(value).and_then(|block| ir.block_owner(block));
            owner.is_some_and(|owner| ir.has_trait(owner, Trait::IsolatedFromAbove))
        };
        let mut is_symbol: Vec<bool> = self.values.iter().map(top_level).collect();
        results.iter().for_each(|&result| mark_factors(result, &mut is_symbol));
        let (mut dims, mut symbols) = (Vec::new(), Vec::new());
        let mut renamed = Vec::new();
        for (at, &value) in self.values.iter().enumerate() {
            renamed.push(if !results.iter().any(|result| result.uses_dim(at)) {
                0.into()
            } else if is_symbol[at] {
                symbols.push(value);
                AffineExpr::symbol(symbols.len() - 1)
            } else {
                dims.push(value);
                AffineExpr::dim(dims.len() - 1)
            });
        }
        let results = results.iter().map(|result| result.replace(&renamed, &[]).simplify());
        (AffineMap::of(dims.len(), symbols.len(), results), [dims, symbols].concat())
    }
}

/// Marks the dimensions that must be symbols for `expr` to be affine.
fn mark_factors(expr: AffineExpr, is_symbol: &mut [bool]) {
    let ExprKind::Binary(op, lhs, rhs) = *expr.kind() else { return };
    let lhs_is_symbolic = (0..is_symbol.len()).all(|at| is_symbol[at] || !lhs.uses_dim(at));
    if op != BinaryOp::Add && !(op == BinaryOp::Mul && lhs_is_symbolic) {
        is_symbol.iter_mut().enumerate().for_each(|(at, symbol)| *symbol |= rhs.uses_dim(at));
    }
    mark_factors(lhs, is_symbol);
    mark_factors(rhs, is_symbol);
}
