//! Splits a reduction loop in two, and makes one of them parallel.
//!
//!   sum(x[32])   =>   sum(sum over 8 of x[4][8])

use super::{Partial, Reducer, first_results};
use crate::emit;
use crate::refusal::{Refusable, refuse};
use crate::structured::rebuild::{
    as_generic, expect_on_tensors, loop_index, rewrite_indices, static_extent,
};
use tilewright_ir::dialects::linalg::IteratorType::{Parallel, Reduction};
use tilewright_ir::dialects::{bufferization, linalg};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Mixed, Op, Rewriter, Type, Value};

const VERB: &str = "split the reduction of";

#[derive(Clone, Copy, Debug)]
pub struct SplitReduction {
    /// The extent of the parallel loop, or with `by_scaling` that of the remaining reduction.
    pub factor: i64,
    /// Where the partial results get their new dimension.
    pub position: i64,
    /// Makes the inner of the two loops the parallel one.
    pub inner_parallel: bool,
    /// Indexes the inputs with `outer * n + inner`, in place of reshaping them.
    pub by_scaling: bool,
    /// Holds the partial results in a `bufferization.alloc_tensor`.
    pub allocates: bool,
}

pub fn split_reduction(rw: &mut Rewriter, op: Op, split: SplitReduction) -> Refusable<Partial> {
    let target = expect_on_tensors(rw, VERB, op)?;
    let (reducers, inputs, old_maps) =
        (Reducer::all(rw, VERB, target)?, target.inputs(rw).len(), target.maps(rw));
    let is_reduced = |&dim: &usize| !old_maps[inputs..].iter().any(|map| map.uses_dim(dim));
    let Some(dim) = target.loops_of_type(rw, Reduction).into_iter().find(is_reduced) else {
        return refuse(rw, VERB, op, "it has no reduction loop", "tile it instead");
    };
    let (extent, factor) = (static_extent(rw, VERB, target, dim)?, split.factor);
    if factor < 2 || extent % factor != 0 {
        let reason = format!(
            "the split factor {factor} is no divisor above 1 of the extent {extent} of loop d{dim}"
        );
        return refuse(
            rw,
            VERB,
            op,
            reason,
            "choose such a divisor, or use `tile_reduction_using_for`",
        );
    }
    let rank = target.inits(rw).iter().map(|&init| rw.ty(init).rank()).min().unwrap_or(0);
    let Some(position) = usize::try_from(split.position).ok().filter(|&position| position <= rank)
    else {
        let reason =
            format!("the output has rank {rank}, so it can get no dimension at {}", split.position);
        return refuse(
            rw,
            VERB,
            op,
            reason,
            format!("give an `insert_split_dimension` from 0 to {rank}"),
        );
    };

    // The new loop is the parallel one. `outer` and `inner` are the two, each with its extent.
    let inner_parallel = split.inner_parallel && !split.by_scaling;
    let new = if split.by_scaling {
        dim
    } else if inner_parallel {
        dim + 1
    } else {
        position
    };
    let count = if split.by_scaling { extent / factor } else { factor };
    let moved = |old: usize| AffineExpr::dim(old + usize::from(old >= new));
    let (parallel, reduced) = ((AffineExpr::dim(new), count), (moved(dim), extent / count.max(1)));
    let (outer, inner) = if inner_parallel { (reduced, parallel) } else { (parallel, reduced) };
    let mut iterators = target.iterators(rw);
    let mut renamed: Vec<_> = (0..iterators.len()).map(moved).collect();
    renamed[dim] = outer.0 * inner.1 + inner.0;
    iterators.insert(new, Parallel);

    rw.before(op);
    let mut operands = rw.operands(op).to_vec();
    let mut maps: Vec<_> =
        old_maps.iter().map(|map| map.replace(&renamed, &[], iterators.len(), 0)).collect();
    for at in (0..inputs).filter(|_| !split.by_scaling) {
        let is_split = |index: &AffineExpr| index.as_dim() == Some(dim);
        let old = old_maps[at]
            .results()
            .iter()
            .zip(maps[at].results())
            .zip(emit::dims_as_typed(rw, operands[at]));
        let (indices, sizes): (Vec<_>, Vec<_>) = old
            .flat_map(|((old, &new), size)| match is_split(old) {
                true => vec![(outer.0, outer.1.into()), (inner.0, inner.1.into())],
                false => vec![(new, size)],
            })
            .unzip();
        let groups = emit::groups_of(
            old_maps[at].results().iter().map(|index| 1 + usize::from(is_split(index))),
        );
        (operands[at], maps[at]) =
            (emit::expand(rw, operands[at], &groups, &sizes), maps[at].with_results(indices));
    }
    let (mut blanks, mut fills) = (Vec::new(), Vec::new());
    for (at, reducer) in (inputs..).zip(&reducers) {
        let (mut sizes, mut indices) =
            (emit::dims_as_typed(rw, operands[at]), maps[at].results().to_vec());
        sizes.insert(position, count.into());
        indices.insert(position, parallel.0);
        let blank = blank(rw, &sizes, rw.ty(operands[at]).element(), split.allocates);
        blanks.extend(rw.defining_op(blank));
        fills.push(reducer.fill(rw, blank));
        (operands[at], maps[at]) =
            (rw.result(fills[at - inputs], 0), maps[at].with_results(indices));
    }
    let shape =
        split.by_scaling.then(|| emit::empty(rw, &[outer.1.into(), inner.1.into()], Type::bool()));
    let partial = as_generic(rw, target, &operands, &maps, &iterators);
    if let Some(shape) = shape {
        add_unread_input(rw, partial, shape, maps[0].with_results([outer.0, inner.0]));
    }
    rewrite_indices(rw, partial, |rw, old| {
        let loops: Vec<_> = (0..iterators.len()).map(|dim| loop_index(rw, dim)).collect();
        emit::apply(rw, renamed[old], &loops)
    });

    let mut combiners = Vec::new();
    for (at, (reducer, init)) in reducers.iter().zip(target.inits(rw).to_vec()).enumerate() {
        let loops = rw.ty(init).rank() + 1;
        let maps = [
            AffineMap::identity(loops),
            AffineMap::picking(loops, (0..loops).filter(|&dim| dim != position)),
        ];
        let iterators: Vec<_> =
            (0..loops).map(|dim| if dim == position { Reduction } else { Parallel }).collect();
        let parts = rw.result(partial.0, at);
        combiners.push(emit::generic(rw, &[parts], &[init], &maps, &iterators, |rw, elements| {
            reducer.combine(rw, elements)
        }));
    }
    rw.replace_op(op, &first_results(rw, &combiners));
    Ok(Partial { blanks, fills, op: partial.0, combiners, looped: None })
}

fn blank(rw: &mut Rewriter, sizes: &[Mixed], element: Type, allocates: bool) -> Value {
    if !allocates {
        return emit::empty(rw, sizes, element);
    }
    let (shape, dynamic) = Mixed::split(sizes);
    bufferization::AllocTensor::build(rw, Type::tensor(&shape, element), &dynamic, None, None)
        .result(rw)
}

/// Adds an input that only gives loops their extents.
fn add_unread_input(rw: &mut Rewriter, generic: Structured, input: Value, map: AffineMap) {
    let (inputs, mut maps) = (generic.inputs(rw).to_vec(), generic.maps(rw));
    maps.insert(inputs.len(), map);
    rw.insert_argument(generic.body(rw), inputs.len(), rw.ty(input).element());
    let generic = linalg::Generic(generic.0);
    generic.set_indexing_maps(rw, &maps).set_inputs(rw, &[&inputs[..], &[input]].concat());
}
