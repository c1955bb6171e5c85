//! What the ops that make, join and reshape tensors require of their sizes.

use super::{Check, Term, of_view_or_loops, range_checks};
use crate::emit;
use tilewright_ir::dialects::arith::CmpIPredicate;
use tilewright_ir::dialects::{affine, bufferization, linalg, memref, tensor};
use tilewright_ir::interfaces::{Packing, Slice};
use tilewright_ir::{AffineExpr, DYNAMIC, Ir, Mixed, Op, Trait, Value, match_op};

/// All that `op` requires and that a rewrite could lose sight of. Each check may assume those
/// before it.
pub fn of_shapes(ir: &Ir, op: Op) -> Vec<Check> {
    let operands = ir.operands(op);
    let sizes = |values: &[Value]| values.iter().map(|&size| Check::is_size(index(size))).collect();
    match_op!(ir, op, {
        tensor::Cast(_) => cast(ir, op),
        memref::Cast(_) => cast(ir, op),
        tensor::Empty(_) => sizes(operands),
        tensor::Generate(_) => sizes(operands),
        tensor::Splat(splat) => sizes(splat.dynamic_sizes(ir)),
        memref::Alloc(alloc) => sizes(alloc.dynamic_sizes(ir)),
        memref::Alloca(alloca) => sizes(alloca.dynamic_sizes(ir)),
        bufferization::AllocTensor(alloc) => sizes(alloc.dynamic_sizes(ir)),
        tensor::Concat(concat) => concatenation(ir, concat),
        tensor::Pad(pad) => padding(ir, pad),
        tensor::ExpandShape(expand) => {
            let sizes = Mixed::join(expand.static_output_shape(ir), expand.output_shape(ir));
            expansion(operands[0], &expand.reassociation(ir), &sizes)
        },
        memref::ExpandShape(expand) => {
            let sizes = Mixed::join(expand.static_output_shape(ir), expand.output_shape(ir));
            expansion(operands[0], &expand.reassociation(ir), &sizes)
        },
        tensor::Reshape(reshape) => reshaping(ir, reshape),
        tensor::Extract(extract) => element(extract.tensor(ir), extract.indices(ir)),
        tensor::Insert(insert) => element(insert.dest(ir), insert.indices(ir)),
        tensor::InsertSlice(_) => insertion(ir, op),
        tensor::ParallelInsertSlice(_) => insertion(ir, op),
        linalg::Softmax(_) => same_shapes(ir, op),
        bufferization::MaterializeInDestination(_) => same_shapes(ir, op),
        affine::DelinearizeIndex(split) => split.dynamic_basis(ir).iter().map(|&radix| {
            positive(index(radix), "an element of the basis is {1}, but must be positive")
        }).collect(),
        // Nothing folds a view of a buffer away, so `lower` still finds it.
        memref::Subview(_) => Vec::new(),
        _ => match Packing::of(ir, op) {
            Some(packing) => tiles(ir, &packing),
            None if ir.has_trait(op, Trait::Elementwise) => same_shapes(ir, op),
            None => of_view_or_loops(ir, op),
        }
    })
}

fn index(index: impl Into<Mixed>) -> Term {
    Term::Index(index.into())
}

fn positive(term: Term, message: &str) -> Check {
    Check::new(vec![term], 0.into(), CmpIPredicate::Slt, AffineExpr::dim(0), message.into())
}

/// The sum of `parts` is the size that the type of `result` states, if it states one.
fn fits_type(ir: &Ir, result: Value, dim: usize, parts: Vec<Term>) -> Option<Check> {
    let ty = ir.ty(result);
    let stated = Some(ty.shape()[dim]).filter(|&size| size != DYNAMIC)?;
    let message = format!("dimension {dim} has size {{0}}, but `{ty}` says {{1}}");
    let total = sum(parts.len());
    Some(Check::new(parts, total, CmpIPredicate::Eq, stated.into(), message))
}

fn sum(count: usize) -> AffineExpr {
    (0..count).fold(0.into(), |sum, at| sum + AffineExpr::dim(at))
}

fn product(terms: std::ops::Range<usize>) -> AffineExpr {
    terms.fold(1.into(), |product, at| product * AffineExpr::dim(at))
}

/// Two lists of sizes hold the same number of elements.
fn same_count(new: &[Term], old: &[Term]) -> Check {
    let terms = [new, old].concat();
    let (left, right) = (product(0..new.len()), product(new.len()..terms.len()));
    let message = "sizes whose product is {0} cannot replace one of {1}".into();
    Check::new(terms, left, CmpIPredicate::Eq, right, message)
}

fn cast(ir: &Ir, op: Op) -> Vec<Check> {
    let (source, result) = (ir.operand(op, 0), ir.result(op, 0));
    let ty = ir.ty(result);
    if ty.is_unranked() {
        return Vec::new();
    }
    let message = format!("the rank is {{0}}, but `{ty}` says {{1}}");
    let rank = Check::equal(Term::Rank(source), index(ty.rank() as i64), message);
    let sizes = (0..ty.rank())
        .filter_map(|dim| fits_type(ir, result, dim, vec![Term::Extent(source, dim)]));
    ir.ty(source).is_unranked().then_some(rank).into_iter().chain(sizes).collect()
}

fn agrees(ir: &Ir, op: Op, position: usize, dim: usize, wanted: Term) -> Check {
    let name = ir.name(op);
    let message = format!(
        "dimension {dim} of operand {position} of `{name}` has size {{0}}, but must be {{1}} to match the other operands"
    );
    Check::equal(Term::Extent(ir.operand(op, position), dim), wanted, message)
}

/// All operands that are tensors or memrefs have one shape.
fn same_shapes(ir: &Ir, op: Op) -> Vec<Check> {
    let is_ranked = |entry: &(usize, &Value)| {
        let ty = ir.ty(*entry.1);
        (ty.is_tensor() || ty.is_memref()) && !ty.is_unranked()
    };
    // A scalar condition picks one whole value or the other.
    if ir.operands(op).first().is_none_or(|&first| !ir.ty(first).is_shaped()) {
        return Vec::new();
    }
    let mut shaped = ir.operands(op).iter().enumerate().filter(is_ranked);
    let Some((_, &first)) = shaped.next() else { return Vec::new() };
    let all_dims = |(position, _)| {
        (0..ir.ty(first).rank())
            .map(move |dim| agrees(ir, op, position, dim, Term::Extent(first, dim)))
    };
    shaped.flat_map(all_dims).collect()
}

fn concatenation(ir: &Ir, concat: tensor::Concat) -> Vec<Check> {
    let (inputs, result) = (concat.inputs(ir), concat.result(ir));
    let mut checks = Vec::new();
    for dim in 0..ir.ty(result).rank() {
        let mut parts: Vec<_> = inputs.iter().map(|&input| Term::Extent(input, dim)).collect();
        if dim as i64 != concat.dim(ir) {
            checks.extend((1..inputs.len()).map(|at| agrees(ir, concat.0, at, dim, parts[0])));
            parts.truncate(1);
        }
        checks.extend(fits_type(ir, result, dim, parts));
    }
    checks
}

fn padding(ir: &Ir, pad: tensor::Pad) -> Vec<Check> {
    let low = Mixed::join(pad.static_low(ir), pad.low(ir));
    let high = Mixed::join(pad.static_high(ir), pad.high(ir));
    let of_dim = |dim: usize| {
        let parts = vec![Term::Extent(pad.source(ir), dim), index(low[dim]), index(high[dim])];
        fits_type(ir, pad.result(ir), dim, parts.clone()).unwrap_or_else(|| {
            let message = format!("dimension {dim} is cropped to a size of {{1}}");
            Check::at_least_zero(parts, sum(3), &[], message)
        })
    };
    (0..low.len()).map(of_dim).collect()
}

fn expansion(source: Value, groups: &[Vec<usize>], sizes: &[Mixed]) -> Vec<Check> {
    let of_group = |(dim, group): (usize, &Vec<usize>)| {
        let parts: Vec<_> = group.iter().map(|&part| index(sizes[part])).collect();
        same_count(&parts, &[Term::Extent(source, dim)])
    };
    let naturals = sizes.iter().map(|&size| Check::is_size(index(size)));
    naturals.chain(groups.iter().enumerate().map(of_group)).collect()
}

fn reshaping(ir: &Ir, reshape: tensor::Reshape) -> Vec<Check> {
    let (source, result) = (reshape.source(ir), reshape.result(ir));
    if ir.ty(result).is_unranked() {
        return Vec::new();
    }
    let new: Vec<_> =
        (0..ir.ty(result).rank()).map(|dim| Term::Entry(reshape.shape(ir), dim)).collect();
    let old: Vec<_> = (0..ir.ty(source).rank()).map(|dim| Term::Extent(source, dim)).collect();
    let of_dim = |(dim, &size): (usize, &Term)| {
        fits_type(ir, result, dim, vec![size]).unwrap_or_else(|| Check::is_size(size))
    };
    let count = (!ir.ty(source).is_unranked()).then(|| same_count(&new, &old));
    new.iter().enumerate().map(of_dim).chain(count).collect()
}

fn element(shaped: Value, indices: &[Value]) -> Vec<Check> {
    let of_dim = |(dim, &at): (usize, &Value)| {
        range_checks(shaped, dim, [index(at), index(1), index(1)], &[], true)
    };
    indices.iter().enumerate().flat_map(of_dim).collect()
}

fn insertion(ir: &Ir, op: Op) -> Vec<Check> {
    let sizes = Slice::of(ir, op).map(|slice| slice.kept_sizes(ir)).unwrap_or_default();
    let fills = |(dim, size): (usize, Mixed)| {
        let message = format!("cannot insert {{0}} elements into {{1}} in dimension {dim}");
        Check::equal(Term::Extent(ir.operand(op, 0), dim), index(size), message)
    };
    of_view_or_loops(ir, op).into_iter().chain(sizes.into_iter().enumerate().map(fills)).collect()
}

fn tiles(ir: &Ir, packing: &Packing) -> Vec<Check> {
    let (rank, mut checks) = (ir.ty(packing.plain).rank(), Vec::new());
    for (at, &tile) in packing.tiles.iter().enumerate() {
        checks.push(positive(index(tile), "the tile size is {1}, but must be positive"));
        let message = "the tile size is {0}, but the packed tiles have size {1}".into();
        checks.push(Check::equal(index(tile), Term::Extent(packing.packed, rank + at), message));
    }
    for outer in 0..rank {
        let dim = packing.outer_order.get(outer).map_or(outer, |&dim| dim as usize);
        let (plain, packed) =
            (Term::Extent(packing.plain, dim), Term::Extent(packing.packed, outer));
        let Some(at) = packing.tiled_dims.iter().position(|&tiled| tiled as usize == dim) else {
            let message = format!("dimension {dim} has size {{0}}, but {{1}} when packed");
            checks.push(Check::equal(plain, packed, message));
            continue;
        };
        let [size, count, tile] = emit::variables();
        let message = format!("dimension {dim} has size {{0}}, but its tiles hold only {{1}}");
        let terms = vec![plain, packed, index(packing.tiles[at])];
        checks.push(Check::new(terms, size, CmpIPredicate::Sle, count * tile, message));
    }
    checks
}
