//! Computes the sizes of tensors from those of the earliest values that fix them.
//!
//! A `tensor.dim` of an op's result would keep that op alive after it has been fused, and would be
//! folded to whatever a later cast claims.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{memref, scf, tensor};
use tilewright_ir::interfaces::{Loop, Slice, constant_int, tied_init};
use tilewright_ir::{Block, DYNAMIC, Ir, Mixed, Op, Rewriter, Trait, Value, ValueDef, match_op};
use tilewright_transforms::checks::Term;
use tilewright_transforms::emit;
use tilewright_transforms::simplify::init_of_same_shape;

pub struct Sizes {
    known: FxHashMap<(Value, usize), Mixed>,
    /// The ops from this number on were made for checks.
    first_new: usize,
}

/// How one size follows from earlier values.
pub enum Formula {
    Sum(Vec<Term>),
    Product(Vec<Term>),
}

impl Sizes {
    pub fn new(ir: &Ir) -> Self {
        Self { known: FxHashMap::default(), first_new: ir.op_count() }
    }

    /// The same number, from the earliest values.
    pub fn resolve(&mut self, rw: &mut Rewriter, term: Term) -> Term {
        match term {
            Term::Extent(shaped, dim) if !rw.ty(shaped).is_unranked() => {
                Term::Index(self.size(rw, shaped, dim))
            }
            Term::Index(Mixed::Value(index)) => {
                asked_extent(rw, index).map_or(term, |extent| self.resolve(rw, extent))
            }
            _ => term,
        }
    }

    /// Moves the insertion point to the first place in `block` that sees `needed`, but behind the
    /// new ops there, so that these keep their order.
    pub fn go_after(
        &self,
        rw: &mut Rewriter,
        block: Block,
        needed: impl IntoIterator<Item = Value>,
    ) {
        let makers = needed.into_iter().filter_map(|value| rw.defining_op(value));
        let last = makers
            .filter(|&op| rw.parent_block(op) == Some(block))
            .reduce(|a, b| if rw.is_before(a, b) { b } else { a });
        let next = last.map_or(rw.first_op(block), |last| rw.next_op(last));
        let old = std::iter::successors(next, |&op| rw.next_op(op))
            .find(|op| op.index() < self.first_new);
        match old {
            Some(op) => rw.before(op),
            None => rw.at_end(block),
        };
    }

    fn size(&mut self, rw: &mut Rewriter, shaped: Value, dim: usize) -> Mixed {
        if rw.ty(shaped).shape()[dim] != DYNAMIC {
            return rw.ty(shaped).shape()[dim].into();
        }
        if let Some(&size) = self.known.get(&(shaped, dim)) {
            return size;
        }
        let size = self.compute(rw, shaped, dim);
        self.known.insert((shaped, dim), size);
        size
    }

    fn compute(&mut self, rw: &mut Rewriter, shaped: Value, dim: usize) -> Mixed {
        let block = rw.defining_block(shaped).expect("a value of the program");
        let (terms, is_sum) = match formula(rw, shaped, dim) {
            Some(Formula::Sum(terms)) => (terms, true),
            Some(Formula::Product(terms)) => (terms, false),
            None => {
                self.go_after(rw, block, [shaped]);
                return emit::dim_op(rw, shaped, dim).into();
            }
        };
        let terms: Vec<_> = terms.into_iter().map(|term| self.resolve(rw, term)).collect();
        self.go_after(rw, block, terms.iter().filter_map(|term| term.source()));
        let values: Vec<_> = terms.iter().map(|term| term.value(rw)).collect();
        let combine =
            |a: Mixed, b: Mixed| if is_sum { emit::add(rw, a, b) } else { emit::mul(rw, a, b) };
        values.into_iter().reduce(combine).expect("a formula has a term")
    }
}

/// What a `tensor.dim` or a `memref.dim` of a ranked value asks for.
fn asked_extent(ir: &Ir, index: Value) -> Option<Term> {
    let op =
        ir.defining_op(index).filter(|&op| ir.is::<tensor::Dim>(op) || ir.is::<memref::Dim>(op))?;
    let (shaped, dim) =
        (ir.operand(op, 0), usize::try_from(constant_int(ir, ir.operand(op, 1))?).ok()?);
    (dim < ir.ty(shaped).rank()).then_some(Term::Extent(shaped, dim))
}

pub fn formula(ir: &Ir, shaped: Value, dim: usize) -> Option<Formula> {
    let like = |other: Value| {
        (!ir.ty(other).is_unranked()).then(|| Formula::Sum(vec![Term::Extent(other, dim)]))
    };
    if let Some(init) = init_of_same_shape(ir, shaped) {
        return like(init);
    }
    let op = match ir.def(shaped) {
        ValueDef::Result(op, _) => op,
        ValueDef::Argument(block, _) => {
            let looped = Loop(ir.block_owner(block).filter(|&op| ir.is::<scf::Forall>(op))?);
            let position = looped.carried(ir).iter().position(|&carried| carried == shaped)?;
            return like(looped.inits(ir)[position]);
        }
    };
    match tied_init(ir, shaped) {
        Some(init) => like(ir.operand(op, init)),
        None if keeps_shape(ir, op) => like(ir.operand(op, 0)),
        None => of_new_shape(ir, op, dim),
    }
}

/// Whether the results of `op` have the shape of its first operand.
fn keeps_shape(ir: &Ir, op: Op) -> bool {
    [tensor::Cast::KIND, memref::Cast::KIND, tensor::Bitcast::KIND].contains(&ir.kind(op))
        || ir.has_trait(op, Trait::Elementwise) && ir.ty(ir.operand(op, 0)).is_shaped()
}

fn of_new_shape(ir: &Ir, op: Op, dim: usize) -> Option<Formula> {
    let (operands, shape) = (ir.operands(op), ir.ty(ir.result(op, 0)).shape());
    let listed = |statics, values| Term::Index(Mixed::join(statics, values)[dim]);
    let terms = match_op!(ir, op, {
        tensor::Empty(_) => vec![listed(shape, operands)],
        tensor::Generate(_) => vec![listed(shape, operands)],
        tensor::Splat(splat) => vec![listed(shape, splat.dynamic_sizes(ir))],
        tensor::ExpandShape(expand) => vec![listed(expand.static_output_shape(ir), expand.output_shape(ir))],
        tensor::Reshape(reshape) => vec![Term::Entry(reshape.shape(ir), dim)],
        tensor::Pad(pad) => vec![
            Term::Extent(pad.source(ir), dim),
            listed(pad.static_low(ir), pad.low(ir)),
            listed(pad.static_high(ir), pad.high(ir)),
        ],
        tensor::Concat(concat) => {
            let summed = if concat.dim(ir) == dim as i64 { operands } else { &operands[..1] };
            summed.iter().map(|&input| Term::Extent(input, dim)).collect()
        },
        tensor::CollapseShape(collapse) => {
            let group = &collapse.reassociation(ir)[dim];
            return Some(Formula::Product(group.iter().map(|&part| Term::Extent(operands[0], part)).collect()));
        },
        _ => vec![Term::Index(Slice::of(ir, op)?.kept_sizes(ir)[dim])]
    });
    Some(Formula::Sum(terms))
}
