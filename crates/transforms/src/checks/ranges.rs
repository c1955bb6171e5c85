//! What slices, copies and structured ops require of their operands' extents.

use super::{Check, Term};
use crate::emit;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::memref;
use tilewright_ir::interfaces::{Slice, Structured};
use tilewright_ir::{AffineExpr, Ir, Mixed, Op, Value};

/// Whether the range of each index of `op` follows from the corners of its loop nest.
pub fn has_linear_maps(ir: &Ir, op: Structured) -> bool {
    let is_linear = |&index: &AffineExpr| {
        Linear::of(index).is_some_and(|sum| sum.terms.iter().all(|term| term.0.as_dim().is_some()))
    };
    op.maps(ir).iter().flat_map(|map| map.results()).all(is_linear)
}

/// The checks of a slice, a `memref.copy` or a structured op. Other ops have none.
pub fn of_view_or_loops(ir: &Ir, op: Op) -> Vec<Check> {
    if let Some(slice) = Slice::of(ir, op) {
        let counts: Vec<_> = slice.sizes.iter().map(|&size| Term::Index(size)).collect();
        let dims = (0..counts.len()).flat_map(|dim| {
            let range =
                [Term::Index(slice.offsets[dim]), counts[dim], Term::Index(slice.strides[dim])];
            range_checks(slice.whole, dim, range, &counts, true)
                .into_iter()
                .chain([Check::is_size(counts[dim])])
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
pub fn range_checks(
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
