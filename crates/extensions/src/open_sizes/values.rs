//! Computes each polynomial once, as early in its block as its symbols are known.

use super::facts::{Facts, Origin};
use super::polynomial::{Polynomial, Symbol};
use crate::prepare::Sizes;
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::arith;
use tilewright_ir::{Attr, Block, Ir, Mixed, NewOp, Rewriter, Type, Value};
use tilewright_transforms::emit;

pub struct Values {
    pub facts: Facts,
    block: Block,
    places: Sizes,
    made: FxHashMap<(Polynomial, Type), Value>,
}

impl Values {
    pub fn new(ir: &Ir, block: Block) -> Self {
        Self {
            facts: Facts::of(ir, block),
            block,
            places: Sizes::new(ir),
            made: FxHashMap::default(),
        }
    }

    /// Runs `build` at the first place that sees `needed`, behind what has been put there before.
    pub fn early<T>(
        &self,
        rw: &mut Rewriter,
        needed: &[Value],
        build: impl FnOnce(&mut Rewriter) -> T,
    ) -> T {
        rw.scoped(|rw| {
            self.places.go_after(rw, self.block, needed.iter().copied());
            build(rw)
        })
    }

    /// `number` as a value of type `ty`, which is `index`, `i64` or `i1`.
    pub fn get(&mut self, rw: &mut Rewriter, number: &Polynomial, ty: Type) -> Value {
        let key = (number.clone(), ty);
        if let Some(&made) = self.made.get(&key) {
            return made;
        }
        let value = match (number.as_const(), number.as_symbol()) {
            (Some(constant), _) => {
                self.early(rw, &[], |rw| emit::constant(rw, Attr::int(constant, ty)))
            }
            _ if !ty.is_index() && !ty.is_bool() => self.get(rw, number, Type::index()),
            (_, Some(symbol)) => self.symbol(rw, symbol),
            _ => self.sum(rw, number),
        };
        let value = match rw.ty(value) == ty {
            true => value,
            false => self.early(rw, &[value], |rw| arith::IndexCast::build(rw, ty, value).out(rw)),
        };
        self.made.insert(key, value);
        value
    }

    fn symbol(&mut self, rw: &mut Rewriter, symbol: Symbol) -> Value {
        match self.facts.origin(symbol).clone() {
            Origin::Value(value) => value,
            Origin::Size { of, dim } => self.early(rw, &[of], |rw| emit::dim_op(rw, of, dim)),
            Origin::Op { op, operands } => {
                let types = rw.types(rw.operands(op));
                let values: Vec<_> = operands
                    .iter()
                    .zip(types)
                    .map(|(operand, ty)| self.get(rw, operand, ty))
                    .collect();
                let mut new = NewOp::like(rw, op);
                new.operands.copy_from_slice(&values);
                self.early(rw, &values, |rw| {
                    let copy = rw.create(new);
                    rw.result(copy, 0)
                })
            }
        }
    }

    fn sum(&mut self, rw: &mut Rewriter, number: &Polynomial) -> Value {
        let symbols: Vec<_> =
            number.symbols().map(|symbol| self.get(rw, &symbol.into(), Type::index())).collect();
        self.early(rw, &symbols, |rw| {
            let (mut sum, mut factors) = (Mixed::Const(0), symbols.iter());
            for (product, coefficient) in number.terms() {
                let own = factors.by_ref().take(product.len());
                let term = own
                    .fold(Mixed::Const(coefficient), |term, &factor| emit::mul(rw, term, factor));
                sum = emit::add(rw, sum, term);
            }
            emit::value(rw, sum)
        })
    }
}
