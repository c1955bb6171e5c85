//! A `tensor.extract` in a body: one element for all lanes, a row of neighbours, or a gather.

use rustc_hash::FxHashMap;
use tilewright_ir::affine::{ExprKind, Linear};
use tilewright_ir::dialects::{affine, arith, linalg, tensor, vector};
use tilewright_ir::{
    AffineExpr, AffineMap, Attr, Ir, Mapping, Mixed, Rewriter, Type, Value, match_op,
};

use super::body::Lanes;
use crate::refusal::Safety;
use crate::vector::{Transfer, build};
use crate::{checks, emit};
use tilewright_analysis::bounds::Bounds;

pub(super) fn rewrite(rw: &mut Rewriter, lanes: &mut Lanes, extract: tensor::Extract) -> Value {
    let (table, indices, shape) =
        (extract.tensor(rw), extract.indices(rw).to_vec(), lanes.space.shape);
    let long: Vec<usize> = (0..shape.rank()).filter(|&dim| !build::is_unit(shape, dim)).collect();
    let steps: Option<Vec<i64>> = match long[..] {
        _ if indices.is_empty() => Some(Vec::new()),
        [dim] => {
            let known = steps_along(rw, lanes, dim);
            // An index into a dimension of size one can only be zero.
            let step = |(index, &size): (&Value, &i64)| {
                known.get(index).copied().unwrap_or(Some(0)).or((size == 1).then_some(0))
            };
            indices.iter().zip(rw.ty(table).shape()).map(step).collect()
        }
        _ => None,
    };
    let is_row = |steps: &[i64]| {
        long == [shape.rank() - 1]
            && steps.iter().rev().skip(1).all(|&step| step == 0)
            && steps.last() == Some(&1)
    };
    let Some(steps) = steps.filter(|steps| steps.iter().all(|&step| step == 0) || is_row(steps))
    else {
        let steady = steady_indices(rw, lanes, &indices, &long);
        return gather(rw, lanes, table, &indices, steady);
    };
    if let [dim] = long[..] {
        let known = steps_along(rw, lanes, dim);
        for (at, index) in indices.iter().enumerate() {
            if known.get(index) == Some(&None) {
                check_lanes(rw, lanes, table, at, *index);
            }
        }
    }
    let mut read = Transfer::read(rw, table, shape, None);
    read.indices = first_lanes(rw, lanes, &indices);
    let spanned = if steps.contains(&1) { indices.len().min(shape.rank()) } else { 0 };
    let repeated = std::iter::repeat_n(AffineExpr::constant(0), shape.rank() - spanned);
    read.map = AffineMap::of(
        indices.len(),
        0,
        repeated.chain((indices.len() - spanned..indices.len()).map(AffineExpr::dim)),
    );
    let mask = match spanned {
        0 => unless_empty(rw, lanes),
        _ => lanes.space.mask(rw, &(shape.rank() - spanned..shape.rank()).collect::<Vec<_>>()),
    };
    read.emit(rw, mask)
}

/// A mask of one lane that is off when the op has no iterations, and so reads nothing.
fn unless_empty(rw: &mut Rewriter, lanes: &Lanes) -> Option<Value> {
    let may_be_zero = |extent: &Mixed| tilewright_analysis::bounds::lower(rw, *extent) < Some(1);
    let extents: Vec<Mixed> = lanes.space.extents.iter().copied().filter(may_be_zero).collect();
    if extents.is_empty() || lanes.options.safety == Safety::Unchecked {
        return None;
    }
    let least =
        emit::min(rw, &(0..extents.len()).map(AffineExpr::dim).collect::<Vec<_>>(), &extents);
    Some(build::leading_mask(rw, Type::vector(&[1], Type::bool()), &[least]))
}

/// For each value of the body, how much it grows from one lane of loop `dim` to the next, if that
/// is a constant. Values from outside the body have no entry.
fn steps_along(ir: &Ir, lanes: &Lanes, dim: usize) -> FxHashMap<Value, Option<i64>> {
    let body = lanes.target.body(ir);
    let step = |map: AffineMap| (lanes.options.steady_inputs && !map.uses_dim(dim)).then_some(0);
    let steps = lanes.target.maps(ir).into_iter().take(lanes.target.inputs(ir).len()).map(step);
    let mut known: FxHashMap<Value, Option<i64>> =
        ir.arguments(body).iter().copied().zip(steps.chain(std::iter::repeat(None))).collect();
    for op in ir.ops(body) {
        let steps: Option<Vec<i64>> = ir
            .operands(op)
            .iter()
            .map(|operand| known.get(operand).copied().unwrap_or(Some(0)))
            .collect();
        let step = steps.and_then(|steps| {
            match_op!(ir, op, {
                linalg::Index(index) => Some((index.dim(ir) as usize == dim).into()),
                arith::AddI(_) => steps[0].checked_add(steps[1]),
                arith::SubI(_) => steps[0].checked_sub(steps[1]),
                affine::Apply(apply) => step_of_sum(apply.map(ir), &steps),
                _ => steps.iter().all(|&step| step == 0).then_some(0),
            })
        });
        known.extend(ir.results(op).iter().map(|&result| (result, step)));
    }
    known
}

fn step_of_sum(map: AffineMap, steps: &[i64]) -> Option<i64> {
    let step_of = |part: &ExprKind| match *part {
        ExprKind::Dim(at) => Some(steps[at]),
        ExprKind::Symbol(at) => Some(steps[map.dims() + at]),
        _ => None,
    };
    Linear::of(map.results()[0])?.terms.into_iter().try_fold(0_i64, |sum, (term, factor)| {
        let is_steady = || !term.any(&mut |part| step_of(part).is_some_and(|step| step != 0));
        sum.checked_add(
            step_of(term.kind()).or_else(|| is_steady().then_some(0))?.checked_mul(factor)?,
        )
    })
}

/// The values of `indices` in the first lane. Index arithmetic is done again on scalars.
fn first_lanes(rw: &mut Rewriter, lanes: &Lanes, indices: &[Value]) -> Vec<Value> {
    let is_vector = |ir: &Ir, value: Value| ir.ty(lanes.values.get(value)).is_vector();
    let is_redone = |ir: &Ir, op| {
        ir.is::<arith::AddI>(op) || ir.is::<arith::SubI>(op) || ir.is::<affine::Apply>(op)
    };
    let body = lanes.target.body(rw);
    let mut needed: rustc_hash::FxHashSet<Value> = indices.iter().copied().collect();
    let ops: Vec<_> = rw.ops(body).collect();
    for &op in ops.iter().rev() {
        if is_redone(rw, op)
            && needed.contains(&rw.result(op, 0))
            && is_vector(rw, rw.result(op, 0))
        {
            needed.extend(rw.operands(op));
        }
    }
    let mut scalars = Mapping::new();
    let defined = rw.arguments(body).iter().chain(ops.iter().flat_map(|&op| rw.results(op)));
    let defined: Vec<Value> = defined.copied().filter(|value| needed.contains(value)).collect();
    for value in defined {
        let (own, op) = (lanes.values.get(value), rw.defining_op(value));
        let scalar = match op {
            _ if !is_vector(rw, value) => own,
            Some(op) if rw.is::<linalg::Index>(op) => emit::index(rw, 0),
            Some(op) if is_redone(rw, op) => {
                rw.clone_op(op, &mut scalars);
                continue;
            }
            _ => build::extract(rw, own, &vec![0; rw.ty(own).rank()]),
        };
        scalars.insert(value, scalar);
    }
    scalars.get_all(indices)
}

/// Fails the call unless `index` lies within dimension `dim` of `table` in every lane that is on.
fn check_lanes(rw: &mut Rewriter, lanes: &mut Lanes, table: Value, dim: usize, index: Value) {
    let mut bounds = Bounds::new(rw);
    let (at, extent) = (bounds.of(index), bounds.of_dim(table, dim));
    let is_proven = bounds.proves_le(&0.into(), &at) && bounds.proves_lt(&at, &extent);
    if is_proven || lanes.options.safety == Safety::Unchecked {
        return;
    }
    let mut all = lanes.full(rw, index);
    if let Some(mask) = lanes.space.full_mask(rw) {
        let zeros = emit::zero(rw, rw.ty(all));
        all = emit::arithmetic(rw, arith::Select::KIND, &[mask, all, zeros]);
    }
    let worst = largest_unsigned(rw, all);
    // Lanes that are off hold zero, which must pass even for an empty table.
    let extent = emit::dim(rw, table, dim);
    let limit = emit::max_of(rw, extent, 1);
    checks::require_index(rw, worst, limit, &outside(dim));
}

fn outside(dim: usize) -> String {
    format!("out of bounds: index {{0}} of dimension {dim}, whose size is {{1}}")
}

fn largest_unsigned(rw: &mut Rewriter, lanes: Value) -> Value {
    let (ty, kind) = (rw.ty(lanes), vector::CombiningKind::MaxUI);
    let scalable = ty.scalable().iter().filter(|&&scalable| scalable).count();
    if scalable > 1 {
        let (zero, dims) = (emit::index(rw, 0), Vec::from_iter(0..ty.rank() as i64));
        return vector::MultiDimReduction::build(rw, Type::index(), lanes, zero, kind, &dims)
            .dest(rw);
    }
    let row =
        Type::scalable_vector(&[ty.shape().iter().product()], &[scalable == 1], Type::index());
    let row = build::shape_cast(rw, lanes, row);
    vector::Reduction::build(rw, Type::index(), row, None, kind).dest(rw)
}

/// How many of the first indices are the same in all lanes, of which one at least is on. MLIR does
/// not look.
fn steady_indices(ir: &Ir, lanes: &Lanes, indices: &[Value], long: &[usize]) -> usize {
    let may_be_empty = |extent: &Mixed| tilewright_analysis::bounds::lower(ir, *extent) < Some(1);
    if !lanes.options.steady_inputs || lanes.space.extents.iter().any(may_be_empty) {
        return 0;
    }
    let steps: Vec<_> = long.iter().map(|&dim| steps_along(ir, lanes, dim)).collect();
    let is_steady = |index: &&Value| {
        steps.iter().all(|known| known.get(*index).is_none_or(|&step| step == Some(0)))
    };
    indices.iter().take(indices.len() - 1).take_while(is_steady).count()
}

fn gather(
    rw: &mut Rewriter,
    lanes: &mut Lanes,
    table: Value,
    indices: &[Value],
    steady: usize,
) -> Value {
    let shape = lanes.space.shape;
    let mut start = first_lanes(rw, lanes, &indices[..steady]);
    // The gather itself sees only the sum, in which one index can make up for another.
    for (dim, &index) in
        start.iter().enumerate().filter(|_| lanes.options.safety == Safety::Checked)
    {
        let extent = emit::dim(rw, table, dim);
        checks::require_index(rw, index, extent, &outside(dim));
    }
    for (dim, &index) in indices.iter().enumerate().skip(steady).filter(|_| indices.len() > 1) {
        check_lanes(rw, lanes, table, dim, index);
    }
    let mut distances = lanes.full(rw, indices[steady]);
    for (dim, &index) in indices.iter().enumerate().skip(steady + 1) {
        let size = emit::dim(rw, table, dim);
        let size = emit::value(rw, size);
        let (size, index) = (build::broadcast(rw, size, shape), lanes.full(rw, index));
        let rows = emit::arithmetic(rw, arith::MulI::KIND, &[distances, size]);
        distances = emit::arithmetic(rw, arith::AddI::KIND, &[rows, index]);
    }
    let ty = shape.with_element(rw.ty(table).element());
    start.resize(indices.len(), emit::index(rw, 0));
    let (all, zeros) =
        (emit::constant(rw, Attr::splat(Attr::bool(true), shape)), emit::zero(rw, ty));
    let mask = lanes.space.full_mask(rw);
    let gather = vector::Gather::build(rw, ty, table, &start, distances, all, zeros);
    build::masked_value(rw, gather.0, mask)
}
