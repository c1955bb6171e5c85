//! The one description of an op that sums: a matrix product however it is spelled, a convolution,
//! a pooling or a plain reduction.
//!
//!     c[m, n] += (ext(q[k, n]) - zero[n]) * scale[n]  *  a[m, k]
//!                `----------- operand --------------'   operand
//!
//! An *operand* is an elementwise expression over some of the op's inputs, so a cast, a zero point
//! or a scale is part of it. A loop's [`Role`] says which operands move with it. Nothing here needs
//! static sizes, one result, or operands as wide as their sum.

use crate::dependence::combiner;
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineMap, Ir, Op, Value};

#[derive(Clone, Debug)]
pub struct Contraction {
    /// Two for a product, and one for a plain reduction.
    pub operands: Vec<Operand>,
    /// One for each loop.
    pub roles: Vec<Role>,
    /// The op that folds a term into the first result, if one op does.
    pub combiner: Option<Op>,
    /// The multiplication of the operands that makes a term, if that is how one is made.
    pub multiplication: Option<Op>,
}

#[derive(Clone, Debug)]
pub struct Operand {
    /// The inputs that it is computed from.
    pub inputs: Vec<usize>,
    /// Of those, the one with the most dimensions: what packing would copy.
    pub source: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A parallel loop that moves all operands, or none.
    Batch,
    /// A parallel loop that moves this operand of a product alone, so that the other is reused.
    Only(usize),
    Summed,
}

/// The inputs of an op that each value in its body depends on.
type Sources = FxHashMap<Value, BTreeSet<usize>>;

impl Contraction {
    /// `None` if `op` has no reduction loop.
    pub fn of(ir: &Ir, op: Structured) -> Option<Self> {
        let (iterators, maps) = (op.iterators(ir), op.maps(ir));
        if !iterators.contains(&IteratorType::Reduction) || op.inits(ir).is_empty() {
            return None;
        }
        let varies =
            |&input: &usize| op.reads_operand(ir, input) && !maps[input].results().is_empty();
        let inputs: Vec<_> = (0..op.inputs(ir).len()).filter(varies).collect();
        let combiner = combiner(ir, op, 0);
        let multiplication = combiner.and_then(|sum| multiplication_before(ir, sum));

        let sides = multiplication.and_then(|product| factors(ir, op, &inputs, product));
        let sides = sides.unwrap_or_else(|| match &inputs[..] {
            [] => Vec::new(),
            [only] => vec![vec![*only]],
            [first, rest @ ..] => vec![vec![*first], rest.to_vec()],
        });
        let operands: Vec<_> =
            sides.into_iter().map(|inputs| Operand::new(inputs, &maps)).collect();

        let role = |(dim, iterator): (usize, &IteratorType)| {
            let moves =
                |operand: &Operand| operand.inputs.iter().any(|&input| maps[input].uses_dim(dim));
            match (iterator, &operands.iter().map(moves).collect::<Vec<_>>()[..]) {
                (IteratorType::Reduction, _) => Role::Summed,
                (_, [true, false]) => Role::Only(0),
                (_, [false, true]) => Role::Only(1),
                _ => Role::Batch,
            }
        };
        let roles = iterators.iter().enumerate().map(role).collect();
        Some(Self { operands, roles, combiner, multiplication })
    }

    /// As [`Self::of`], for an op with two operands.
    pub fn product(ir: &Ir, op: Structured) -> Option<Self> {
        Self::of(ir, op).filter(Self::is_product)
    }

    pub fn is_product(&self) -> bool {
        self.operands.len() == 2
    }

    /// Whether the terms are added, and so may come in any order.
    pub fn adds(&self, ir: &Ir) -> bool {
        self.combiner.is_some_and(|op| ir.is::<arith::AddF>(op) || ir.is::<arith::AddI>(op))
    }

    /// Whether the body is `c + a * b` on the elements of two inputs, and nothing more.
    pub fn is_plain_sum_of_products(&self, ir: &Ir) -> bool {
        let is_element = |&factor: &Value| ir.defining_op(factor).is_none();
        self.is_product()
            && self.adds(ir)
            && self.multiplication.is_some_and(|product| {
                let body_length = ir.parent_block(product).map(|body| ir.ops(body).count());
                ir.operands(product).iter().all(is_element) && body_length == Some(3)
            })
    }
}

impl Operand {
    fn new(inputs: Vec<usize>, maps: &[AffineMap]) -> Self {
        let source = inputs.iter().copied().rev().max_by_key(|&input| maps[input].results().len());
        Self { source: source.expect("an operand has an input"), inputs }
    }
}

/// The multiplication whose result `sum` takes, through any conversions.
fn multiplication_before(ir: &Ir, sum: Op) -> Option<Op> {
    ir.operands(sum).iter().find_map(|&term| {
        let mut op = ir.defining_op(term)?;
        while let &[converted] = ir.operands(op) {
            op = ir.defining_op(converted)?;
        }
        (ir.is::<arith::MulF>(op) || ir.is::<arith::MulI>(op)).then_some(op)
    })
}

/// The inputs behind each factor of `product`, if the two share `inputs` out between them.
fn factors(ir: &Ir, op: Structured, inputs: &[usize], product: Op) -> Option<Vec<Vec<usize>>> {
    let arguments = ir.arguments(op.body(ir));
    let mut sources: Sources =
        inputs.iter().map(|&input| (arguments[input], BTreeSet::from([input]))).collect();
    for inner in ir.children(op.0) {
        let used = ir.operands(inner).iter().filter_map(|operand| sources.get(operand));
        let behind: BTreeSet<_> = used.flatten().copied().collect();
        sources.extend(ir.results(inner).iter().map(|&result| (result, behind.clone())));
    }
    let left = sources.get(&ir.operand(product, 0)).filter(|side| !side.is_empty())?;
    let right = sources.get(&ir.operand(product, 1)).filter(|side| !side.is_empty())?;
    if !left.is_disjoint(right) || left.len() + right.len() != inputs.len() {
        return None;
    }
    let mut sides = vec![Vec::from_iter(left.clone()), Vec::from_iter(right.clone())];
    sides.sort();
    Some(sides)
}
