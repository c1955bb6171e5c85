//! Conditions on sizes and indices, which are either proven or tested at run time.
//!
//! `ranges` and `shapes` say what each op requires, as the interpreter does. `prepare` asks before
//! the schedule, while the evidence is still there, and `lower` asks again of what is left.

mod ranges;
mod shapes;

pub use ranges::{has_linear_maps, of_view_or_loops, range_checks};
pub use shapes::of_shapes;

use crate::emit;
use tilewright_analysis::bounds::{Bounds, Sum};
use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{cf, memref, tensor};
use tilewright_ir::{AffineExpr, Attr, Mixed, Rewriter, Type, Value};

#[derive(Clone, Copy)]
pub enum Term {
    Index(Mixed),
    Extent(Value, usize),
    /// The first, unless it is above the second.
    Capped(Mixed, i64),
    Rank(Value),
    /// An element of a list of sizes.
    Entry(Value, usize),
}

/// `left <= right`, `left < right` or `left == right`, as expressions of `terms`.
pub struct Check {
    pub terms: Vec<Term>,
    left: AffineExpr,
    predicate: CmpIPredicate,
    right: AffineExpr,
    /// Nothing is touched, and so nothing is wrong, if one of these is not positive.
    pub counts: Vec<Term>,
    /// `{0}` and `{1}` stand for the two sides.
    message: String,
}

/// What a check says, whichever op it is for.
#[derive(PartialEq, Eq, Hash)]
pub struct Claim {
    sides: [Sum; 2],
    predicate: &'static str,
    counts: Vec<Sum>,
}

/// Fails the call unless `0 <= index < extent`.
pub fn require_index(rw: &mut Rewriter, index: Value, extent: Mixed, message: &str) {
    let inside = emit::compare(rw, index, CmpIPredicate::Ult, extent);
    require(rw, inside, message);
}

/// Constants go into the message at once, since canonicalization moves or folds them.
fn require(rw: &mut Rewriter, comparison: Value, message: &str) {
    let mut message = message.to_owned();
    if let Some(test) = rw.defined_by::<arith::CmpI>(comparison) {
        if let Mixed::Const(number) = emit::fold(rw, test.rhs(rw)) {
            message = message.replace("{1}", &number.to_string());
        }
        if let Mixed::Const(number) = emit::fold(rw, test.lhs(rw)) {
            message = message.replace("{0}", &number.to_string());
        }
    }
    let assert = cf::Assert::build(rw, comparison, &message);
    rw.set_attr(assert.0, SHOWS_OPERANDS, Some(Attr::unit()));
}

impl Check {
    fn new(
        terms: Vec<Term>,
        left: AffineExpr,
        predicate: CmpIPredicate,
        right: AffineExpr,
        message: String,
    ) -> Self {
        Self { terms, left, predicate, right, counts: Vec::new(), message }
    }

    fn equal(a: Term, b: Term, message: String) -> Self {
        let [left, right] = emit::variables();
        Self::new(vec![a, b], left, CmpIPredicate::Eq, right, message)
    }

    fn at_least_zero(
        terms: Vec<Term>,
        right: AffineExpr,
        counts: &[Term],
        message: String,
    ) -> Self {
        Self {
            counts: counts.to_vec(),
            ..Self::new(terms, 0.into(), CmpIPredicate::Sle, right, message)
        }
    }

    fn is_size(size: Term) -> Self {
        let message = "a size is {1}, but cannot be negative".into();
        Self::at_least_zero(vec![size], AffineExpr::dim(0), &[], message)
    }

    fn sides(&self, bounds: &mut Bounds) -> [Sum; 2] {
        let terms: Vec<_> = self.terms.iter().map(|term| term.sum(bounds)).collect();
        [self.left, self.right].map(|side| bounds.of_expr(side, &terms, &[]))
    }

    pub fn claim(&self, bounds: &mut Bounds) -> Claim {
        let counts = self.counts.iter().map(|count| count.sum(bounds)).collect();
        Claim { sides: self.sides(bounds), predicate: self.predicate.name(), counts }
    }

    pub fn is_proven(&self, bounds: &mut Bounds) -> bool {
        let [left, right] = self.sides(bounds);
        match self.predicate {
            CmpIPredicate::Eq => bounds.proves_eq(&left, &right),
            CmpIPredicate::Slt => bounds.proves_lt(&left, &right),
            _ => bounds.proves_le(&left, &right),
        }
    }

    pub fn build(&self, rw: &mut Rewriter) {
        let terms: Vec<_> = self.terms.iter().map(|term| term.value(rw)).collect();
        let [mut left, mut right] = [self.left, self.right].map(|side| {
            let side = emit::apply(rw, side, &terms);
            emit::value(rw, side)
        });
        for count in &self.counts {
            let count = count.value(rw);
            if tilewright_analysis::bounds::lower(rw, count) < Some(1) {
                let is_empty = emit::compare(rw, count, CmpIPredicate::Sle, 0);
                let [zero, one] = [0, 1].map(|number| emit::index(rw, number));
                left = emit::arithmetic(rw, arith::Select::KIND, &[is_empty, zero, left]);
                right = emit::arithmetic(rw, arith::Select::KIND, &[is_empty, one, right]);
            }
        }
        let holds = arith::CmpI::build(rw, Type::bool(), left, right, self.predicate);
        require(rw, holds.result(rw), &self.message);
    }
}

impl Term {
    fn sum(self, bounds: &mut Bounds) -> Sum {
        match self {
            Self::Index(index) => bounds.of(index),
            Self::Extent(shaped, dim) => bounds.of_dim(shaped, dim),
            Self::Capped(Mixed::Const(size), cap) => size.min(cap).into(),
            Self::Capped(size, cap) => {
                let size = bounds.of(size);
                bounds.least_of(vec![size, cap.into()])
            }
            Self::Rank(_) | Self::Entry(..) => bounds.unknown(),
        }
    }

    /// The value that it is computed from.
    pub fn source(self) -> Option<Value> {
        match self {
            Self::Index(index) | Self::Capped(index, _) => index.as_value(),
            Self::Extent(shaped, _) | Self::Rank(shaped) | Self::Entry(shaped, _) => Some(shaped),
        }
    }

    pub fn value(self, rw: &mut Rewriter) -> Mixed {
        match self {
            Self::Index(index) => index,
            Self::Extent(shaped, dim) if rw.ty(shaped).is_unranked() => {
                emit::dim_op(rw, shaped, dim).into()
            }
            Self::Extent(shaped, dim) => emit::dim(rw, shaped, dim),
            Self::Capped(size, cap) => emit::min_of(rw, size, cap),
            Self::Rank(shaped) => {
                let kind =
                    if rw.ty(shaped).is_memref() { memref::Rank::KIND } else { tensor::Rank::KIND };
                let rank = rw.create_simple(kind, &[shaped], &[Type::index()]);
                rw.result(rank, 0).into()
            }
            Self::Entry(list, at) => {
                let entry = emit::load(rw, list, &[(at as i64).into()]);
                if rw.ty(entry).is_index() {
                    return entry.into();
                }
                arith::IndexCast::build(rw, Type::index(), entry).out(rw).into()
            }
        }
    }
}
