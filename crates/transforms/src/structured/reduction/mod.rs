//! Rewrites that make a reduction parallel: partial results start from the neutral element, and a
//! second op combines them.
//!
//! That regroups the terms, so the body must fold each in with one commutative and associative op.

mod split;
mod tile;

pub use split::{SplitReduction, split_reduction};
pub use tile::{check_reduction_tiling, tile_reduction};

use crate::emit;
use crate::refusal::{Refusable, refuse};
use tilewright_analysis::dependence::{accumulator, combiner, neutral_element};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Attr, Ir, Mapping, Op, Rewriter, Value};

/// The ops that a reduction becomes. The lists have an entry for each output.
pub struct Partial {
    pub blanks: Vec<Op>,
    pub fills: Vec<Op>,
    pub op: Op,
    pub combiners: Vec<Op>,
    /// The outermost new loop.
    pub looped: Option<Op>,
}

/// How one output is reduced.
struct Reducer {
    combiner: Op,
    /// Which operand of `combiner` is the running value.
    side: usize,
    neutral: Attr,
}

impl Reducer {
    fn all(ir: &Ir, verb: &str, op: Structured) -> Refusable<Vec<Self>> {
        let maps = op.maps(ir).split_off(op.inputs(ir).len());
        let reducer = |init: usize| {
            let found = combiner(ir, op, init).filter(|_| maps[init].is_projected_permutation());
            let Some((combiner, neutral)) =
                found.and_then(|found| Some((found, neutral_element(ir, found)?)))
            else {
                let reason = format!(
                    "output #{init} is not updated by one sum, product, minimum, maximum or bitwise op"
                );
                return refuse(
                    ir,
                    verb,
                    op.0,
                    reason,
                    "tile the loop with `tile_using_for`, which keeps its order",
                );
            };
            let side = usize::from(ir.operand(combiner, 0) != accumulator(ir, op, init).0);
            Ok(Self { combiner, side, neutral })
        };
        (0..maps.len()).map(reducer).collect()
    }

    fn fill(&self, rw: &mut Rewriter, blank: Value) -> Op {
        let neutral = emit::constant(rw, self.neutral);
        emit::fill(rw, neutral, blank)
    }

    /// Builds the body that folds a partial result into the running value.
    fn combine(&self, rw: &mut Rewriter, elements: &[Value]) -> Vec<Value> {
        let copy = rw.clone_op(self.combiner, &mut Mapping::new());
        rw.set_operand(copy, 1 - self.side, elements[0]);
        rw.set_operand(copy, self.side, elements[1]);
        rw.results(copy).to_vec()
    }
}

fn first_results(ir: &Ir, ops: &[Op]) -> Vec<Value> {
    ops.iter().map(|&op| ir.result(op, 0)).collect()
}
