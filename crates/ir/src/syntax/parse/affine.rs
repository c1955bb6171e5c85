//! Reads affine expressions, maps and sets, over declared names or over SSA values.

use super::{Parsed, Parser, fail};
use crate::affine::{BinaryOp, IntegerSet};
use crate::limits::MAX_AFFINE_OPERATORS;
use crate::{AffineExpr, AffineMap, Value};

/// The dimensions and symbols that expressions may name.
#[derive(Default)]
pub(crate) struct Variables<'a> {
    /// `None` where the variables are SSA values, which are collected as they occur.
    declared: Option<Vec<(&'a str, AffineExpr)>>,
    dims: Vec<Value>,
    symbols: Vec<Value>,
    operators: usize,
}

impl Variables<'_> {
    /// The map of `results`, and its operands.
    pub fn into_map(self, results: Vec<AffineExpr>) -> (AffineMap, Vec<Value>) {
        (
            AffineMap::of(self.dims.len(), self.symbols.len(), results),
            [self.dims, self.symbols].concat(),
        )
    }
}

fn position_of(values: &mut Vec<Value>, value: Value) -> usize {
    values.iter().position(|&known| known == value).unwrap_or_else(|| {
        values.push(value);
        values.len() - 1
    })
}

impl<'a> Parser<'a, '_> {
    /// `(d0, d1)[s0]`: the variables, and how many of each kind there are.
    fn declarations(&mut self) -> Parsed<(Variables<'a>, usize, usize)> {
        let mut declared: Vec<(&str, AffineExpr)> = Vec::new();
        let mut declare = |p: &mut Self, brackets, make: fn(usize) -> AffineExpr| {
            let first = declared.len();
            p.list(brackets, |p| {
                let (at, name) = (p.at(), p.word("bare identifier")?);
                if declared.iter().any(|known| known.0 == name) {
                    return fail(at, format!("redefinition of identifier '{name}'"));
                }
                declared.push((name, make(declared.len() - first)));
                p.check_rank(declared.len() - first)
            })
            .map(|names| names.len())
        };
        let dims = declare(self, "()", AffineExpr::dim)?;
        let symbols = if self.sees("[") { declare(self, "[]", AffineExpr::symbol)? } else { 0 };
        Ok((Variables { declared: Some(declared), ..Variables::default() }, dims, symbols))
    }

    pub fn affine_map(&mut self) -> Parsed<AffineMap> {
        let (mut variables, dims, symbols) = self.declarations()?;
        self.expect("->")?;
        Ok(AffineMap::of(dims, symbols, self.affine_exprs("()", &mut variables)?))
    }

    pub(super) fn integer_set(&mut self) -> Parsed<IntegerSet> {
        let (mut variables, dims, symbols) = self.declarations()?;
        self.expect(":")?;
        let mut constraints = self.list("()", |p| {
            let lhs = p.affine_expr(&mut variables)?;
            let Some(relation) = [">", "<", "="].into_iter().find(|&first| p.eat(first)) else {
                return Err(p.expected("'==', '>=' or '<='"));
            };
            p.expect("=")?;
            let rhs = p.affine_expr(&mut variables)?;
            Ok((if relation == "<" { rhs - lhs } else { lhs - rhs }, relation == "="))
        })?;
        if constraints.is_empty() {
            constraints.push((0.into(), true));
        }
        let (results, is_equality): (Vec<_>, _) = constraints.into_iter().unzip();
        Ok(IntegerSet { constraints: AffineMap::of(dims, symbols, results), is_equality })
    }

    /// `[%i + 1, symbol(%n)]`: a map, and its operands.
    pub fn map_of_values(&mut self) -> Parsed<(AffineMap, Vec<Value>)> {
        let mut variables = Variables::default();
        let results = self.affine_exprs("[]", &mut variables)?;
        Ok(variables.into_map(results))
    }

    pub fn affine_exprs(
        &mut self,
        brackets: &str,
        variables: &mut Variables,
    ) -> Parsed<Vec<AffineExpr>> {
        let results = self.list(brackets, |p| p.affine_expr(variables))?;
        self.check_rank(results.len()).map(|()| results)
    }

    pub fn affine_expr(&mut self, variables: &mut Variables) -> Parsed<AffineExpr> {
        variables.operators = 0;
        self.affine_sum(variables)
    }

    fn affine_sum(&mut self, variables: &mut Variables) -> Parsed<AffineExpr> {
        let mut sum = self.affine_product(variables)?;
        while let Some(sign) = ["+", "-"].into_iter().find(|&sign| self.eat(sign)) {
            let term = self.affine_product(variables)?;
            sum = if sign == "+" { sum + term } else { sum - term };
        }
        Ok(sum)
    }

    fn affine_product(&mut self, variables: &mut Variables) -> Parsed<AffineExpr> {
        let operators = [
            ("*", BinaryOp::Mul),
            ("mod", BinaryOp::Mod),
            ("floordiv", BinaryOp::FloorDiv),
            ("ceildiv", BinaryOp::CeilDiv),
        ];
        let mut product = self.affine_factor(variables)?;
        while let Some((text, op)) = operators.into_iter().find(|operator| self.sees(operator.0)) {
            let at = self.at();
            self.advance(text.len());
            let factor = self.affine_factor(variables)?;
            if !factor.is_symbolic() && (op != BinaryOp::Mul || !product.is_symbolic()) {
                return fail(
                    at,
                    format!(
                        "non-affine expression: '{text}' needs an operand that is constant or symbolic"
                    ),
                );
            }
            product = AffineExpr::binary(op, product, factor);
        }
        Ok(product)
    }

    fn affine_factor(&mut self, variables: &mut Variables) -> Parsed<AffineExpr> {
        let at = self.at();
        variables.operators += 1;
        if variables.operators > MAX_AFFINE_OPERATORS {
            return fail(
                at,
                format!(
                    "an affine expression has over {MAX_AFFINE_OPERATORS} operators, which is the limit"
                ),
            );
        }
        if self.sees("(") {
            self.nested(|p| p.within("()", |p| p.affine_sum(variables)))
        } else if self.eat("-") {
            self.nested(|p| Ok(-p.affine_factor(variables)?))
        } else if self.peek().is_ascii_digit() {
            self.integer().map(AffineExpr::constant)
        } else if let Some(declared) = &variables.declared {
            let name = self.word("an affine expression")?;
            let found = declared.iter().find(|known| known.0 == name);
            found.map_or_else(
                || fail(at, format!("use of undeclared identifier '{name}'")),
                |known| Ok(known.1),
            )
        } else {
            self.check_rank(variables.dims.len().max(variables.symbols.len()))?;
            match self.after("symbol", |p| p.within("()", Self::operand))? {
                Some(value) => Ok(AffineExpr::symbol(position_of(&mut variables.symbols, value))),
                None => Ok(AffineExpr::dim(position_of(&mut variables.dims, self.operand()?))),
            }
        }
    }
}
