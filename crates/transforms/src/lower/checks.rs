//! Run-time checks on whatever `bounds` cannot prove to lie within its buffer.
//!
//! A subview is checked against its source and an access against its own memref, so by induction
//! no access leaves an allocation. Divisors and the views that restate strides are checked by the
//! code generator.

use super::access::{Access, Footprint};
use crate::bounds::{Bounds, Sum};
use crate::emit;
use tilewright_ir::affine::Linear;
use tilewright_ir::conventions::SHOWS_OPERANDS;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{cf, memref};
use tilewright_ir::interfaces::{Slice, Structured};
use tilewright_ir::{AffineExpr, Attr, Ir, Mapping, Mixed, Op, Rewriter, Value};

#[derive(Clone, Copy)]
enum Term {
    Index(Mixed),
    Extent(Value, usize),
    /// The first, unless it is above the second.
    Capped(Mixed, i64),
}

/// `left <= right`, or `left == right`, as expressions of `terms`.
struct Check {
    terms: Vec<Term>,
    left: AffineExpr,
    predicate: CmpIPredicate,
    right: AffineExpr,
    /// Nothing is touched, and so nothing is wrong, if one of these is not positive.
    counts: Vec<Term>,
    message: String,
}

/// Whether the range of each index of `op` follows from the corners of its loop nest.
pub fn has_linear_maps(ir: &Ir, op: Structured) -> bool {
    let is_linear = |&index: &AffineExpr| {
        Linear::of(index).is_some_and(|sum| sum.terms.iter().all(|term| term.0.as_dim().is_some()))
    };
    op.maps(ir).iter().flat_map(|map| map.results()).all(is_linear)
}

pub fn insert(rw: &mut Rewriter, function: Op) {
    let mut bounds = Bounds::new(rw);
    let needed = rw
        .preorder(function)
        .into_iter()
        .flat_map(|op| checks_of(rw, op).into_iter().map(move |check| (op, check)));
    let open: Vec<_> = needed.filter(|(_, check)| !check.is_proven(&mut bounds)).collect();
    for (op, check) in open {
        check.build(rw.before(op));
    }
}

/// Erases the assertions, such as those that steps of a schedule leave, that always hold.
pub fn drop_proven(rw: &mut Rewriter, function: Op) {
    let mut bounds = Bounds::new(rw);
    let mut holds = |op: Op| {
        let test = rw.defined_by::<arith::CmpI>(rw.view::<cf::Assert>(op)?.arg(rw))?;
        let [a, b] = [test.lhs(rw), test.rhs(rw)].map(|side| bounds.of(side));
        Some(match test.predicate(rw) {
            CmpIPredicate::Eq => bounds.proves_eq(&a, &b),
            CmpIPredicate::Sle => bounds.proves_le(&a, &b),
            CmpIPredicate::Slt => bounds.proves_lt(&a, &b),
            CmpIPredicate::Sge => bounds.proves_le(&b, &a),
            CmpIPredicate::Sgt => bounds.proves_lt(&b, &a),
            _ => false,
        })
    };
    let proven: Vec<_> =
        rw.preorder(function).into_iter().filter(|&op| holds(op) == Some(true)).collect();
    proven.into_iter().for_each(|op| rw.erase(op));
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

/// Puts each comparison back beside its assertion, with the numbers that the message is to show.
pub fn settle_messages(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        let Some(assert) =
            rw.view::<cf::Assert>(op).filter(|_| rw.attr(op, SHOWS_OPERANDS).is_some())
        else {
            continue;
        };
        let message = assert.msg(rw);
        let Some(test) = rw.defined_by::<arith::CmpI>(assert.arg(rw)) else {
            assert.set_msg(rw, &message.replace("{0}", "?").replace("{1}", "?"));
            continue;
        };
        if !message.contains("{0}") && emit::fold(rw, test.rhs(rw)).as_const().is_some() {
            assert.set_msg(rw, &message.replace("{1}", "{0}"));
        }
        let copy = rw.before(op).clone_op(test.0, &mut Mapping::new());
        assert.set_arg(rw, rw.result(copy, 0));
    }
}

fn checks_of(ir: &Ir, op: Op) -> Vec<Check> {
    if let Some(slice) = Slice::of(ir, op) {
        let counts: Vec<_> = slice.sizes.iter().map(|&size| Term::Index(size)).collect();
        let dims = (0..counts.len()).flat_map(|dim| {
            let range =
                [Term::Index(slice.offsets[dim]), counts[dim], Term::Index(slice.strides[dim])];
            let natural = Check::at_least_zero(
                vec![counts[dim]],
                AffineExpr::dim(0),
                &[],
                "a size is {1}, but cannot be negative".into(),
            );
            range_checks(slice.whole, dim, range, &counts, true).into_iter().chain([natural])
        });
        return dims.collect();
    }
    if let Some(access) = Access::of(ir, op) {
        let Footprint { shape, sizes, clipped, .. } = Footprint::of(ir, op, &access);
        let counts: Vec<_> =
            sizes.iter().zip(&shape).map(|(&size, &extent)| Term::Capped(size, extent)).collect();
        let dims = (0..counts.len()).flat_map(|dim| {
            let range = [Term::Index(access.offsets[dim]), counts[dim], Term::Index(1.into())];
            range_checks(access.buffer, dim, range, &counts, !clipped[dim])
        });
        return dims.collect();
    }
    if let Some(copy) = ir.view::<memref::Copy>(op) {
        let (source, target) = (copy.source(ir), copy.target(ir));
        let message = |dim| format!("cannot copy {{0}} elements into {{1}} in dimension {dim}");
        let equal =
            |dim| Check::equal(Term::Extent(source, dim), Term::Extent(target, dim), message(dim));
        return (0..ir.ty(source).rank().min(ir.ty(target).rank())).map(equal).collect();
    }
    Structured::of(ir, op).map_or_else(Vec::new, |op| structured_checks(ir, op))
}

/// The first and, unless it is clipped, the last of `count` positions that are `stride` apart.
fn range_checks(
    buffer: Value,
    dim: usize,
    range: [Term; 3],
    counts: &[Term],
    to_the_end: bool,
) -> Vec<Check> {
    let [first, count, stride] = emit::variables();
    let ends = [first, first + (count - 1) * stride];
    let rises = matches!(range[2], Term::Index(Mixed::Const(1..)));
    let lowest = &ends[..if rises { 1 } else { 2 }];
    let highest = if to_the_end { &ends[usize::from(rises)..] } else { &[] };
    index_checks(buffer, dim, &range, lowest, highest, counts)
}

fn index_checks(
    buffer: Value,
    dim: usize,
    terms: &[Term],
    lowest: &[AffineExpr],
    highest: &[AffineExpr],
    counts: &[Term],
) -> Vec<Check> {
    let below = |&index: &AffineExpr| {
        let message = format!("out of bounds: index {{1}} of dimension {dim} is negative");
        Check::at_least_zero(terms.to_vec(), index, counts, message)
    };
    let beyond = |&index: &AffineExpr| Check {
        terms: [terms, &[Term::Extent(buffer, dim)]].concat(),
        left: index,
        predicate: CmpIPredicate::Slt,
        right: AffineExpr::dim(terms.len()),
        counts: counts.to_vec(),
        message: format!("out of bounds: index {{0}} of dimension {dim}, whose size is {{1}}"),
    };
    lowest.iter().map(below).chain(highest.iter().map(beyond)).collect()
}

fn structured_checks(ir: &Ir, op: Structured) -> Vec<Check> {
    let extents: Vec<_> = op
        .extent_sources(ir)
        .into_iter()
        .map(|(operand, dim)| Term::Extent(operand, dim))
        .collect();
    let mut checks = Vec::new();
    for (position, (map, &operand)) in op.maps(ir).into_iter().zip(ir.operands(op.0)).enumerate() {
        for (dim, &index) in map.results().iter().enumerate() {
            if let Some(looped) = index.as_dim() {
                let name = ir.name(op.0);
                let message = format!(
                    "dimension {dim} of operand {position} of `{name}` has size {{0}}, but must be {{1}} to match the other operands"
                );
                checks.push(Check::equal(Term::Extent(operand, dim), extents[looped], message));
            } else if let Some(sum) = Linear::of(index).filter(|_| has_linear_maps(ir, op)) {
                let corner = |sign: i64| {
                    let far = sum.terms.iter().filter(|term| term.1.signum() == sign);
                    far.fold(AffineExpr::constant(sum.constant), |corner, &(extent, by)| {
                        corner + (extent - 1) * by
                    })
                };
                checks.extend(index_checks(
                    operand,
                    dim,
                    &extents,
                    &[corner(-1)],
                    &[corner(1)],
                    &extents,
                ));
            }
        }
    }
    checks
}

impl Check {
    fn equal(a: Term, b: Term, message: String) -> Self {
        let [left, right] = emit::variables();
        Self {
            terms: vec![a, b],
            left,
            predicate: CmpIPredicate::Eq,
            right,
            counts: Vec::new(),
            message,
        }
    }

    fn at_least_zero(
        terms: Vec<Term>,
        right: AffineExpr,
        counts: &[Term],
        message: String,
    ) -> Self {
        Self {
            terms,
            left: 0.into(),
            predicate: CmpIPredicate::Sle,
            right,
            counts: counts.to_vec(),
            message,
        }
    }

    fn is_proven(&self, bounds: &mut Bounds) -> bool {
        let terms: Vec<_> = self.terms.iter().map(|term| term.sum(bounds)).collect();
        let [left, right] = [self.left, self.right].map(|side| bounds.of_expr(side, &terms, &[]));
        match self.predicate {
            CmpIPredicate::Eq => bounds.proves_eq(&left, &right),
            CmpIPredicate::Slt => bounds.proves_lt(&left, &right),
            _ => bounds.proves_le(&left, &right),
        }
    }

    fn build(&self, rw: &mut Rewriter) {
        let terms: Vec<_> = self.terms.iter().map(|term| term.value(rw)).collect();
        let [mut left, mut right] = [self.left, self.right].map(|side| {
            let side = emit::apply(rw, side, &terms);
            emit::value(rw, side)
        });
        for count in &self.counts {
            let count = count.value(rw);
            if crate::bounds::lower(rw, count) < Some(1) {
                let is_empty = emit::compare(rw, count, CmpIPredicate::Sle, 0);
                let [zero, one] = [0, 1].map(|number| emit::index(rw, number));
                left = emit::arithmetic(rw, arith::Select::KIND, &[is_empty, zero, left]);
                right = emit::arithmetic(rw, arith::Select::KIND, &[is_empty, one, right]);
            }
        }
        let holds =
            arith::CmpI::build(rw, tilewright_ir::Type::bool(), left, right, self.predicate);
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
        }
    }

    fn value(self, rw: &mut Rewriter) -> Mixed {
        match self {
            Self::Index(index) => index,
            Self::Extent(shaped, dim) => emit::dim(rw, shaped, dim),
            Self::Capped(size, cap) => emit::min_of(rw, size, cap),
        }
    }
}
