//! What each open size of a function comes to, if its arguments have their likely shapes.

use super::facts::{Facts, Origin};
use super::open_body;
use tilewright_ir::{DYNAMIC, Ir, Op, Value};

#[derive(Default)]
pub struct LikelySizes {
    facts: Facts,
    shapes: Vec<(Value, Vec<i64>)>,
}

impl LikelySizes {
    /// `shapes` has one for each of the first arguments, with [`DYNAMIC`] where nothing is known.
    pub fn of(ir: &Ir, function: Op, shapes: &[Vec<i64>]) -> Self {
        let Some(block) = open_body(ir, function).filter(|_| !shapes.is_empty()) else {
            return Self::default();
        };
        let shapes = ir.arguments(block).iter().copied().zip(shapes.iter().cloned()).collect();
        Self { facts: Facts::of(ir, block), shapes }
    }

    pub fn size(&self, ir: &Ir, shaped: Value, dim: usize) -> Option<i64> {
        let size = self.facts.size(ir, shaped, dim)?;
        // Any argument that is known to have the same size may be the one that was given.
        let given = |symbol| {
            let &Origin::Size { .. } = self.facts.origin(symbol) else { return None };
            let mut sizes = self.shapes.iter().flat_map(|(argument, shape)| {
                shape.iter().enumerate().map(move |(dim, &size)| (*argument, dim, size))
            });
            let is_same = |argument: Value, dim: usize| {
                self.facts.size(ir, argument, dim) == Some(symbol.into())
            };
            sizes
                .find(|&(argument, dim, size)| size != DYNAMIC && is_same(argument, dim))
                .map(|entry| entry.2)
        };
        let total = size.terms().try_fold(0i64, |sum, (symbols, coefficient)| {
            sum.checked_add(
                symbols
                    .iter()
                    .try_fold(coefficient, |term, &symbol| term.checked_mul(given(symbol)?))?,
            )
        });
        total.map(|total| total.max(1))
    }
}
