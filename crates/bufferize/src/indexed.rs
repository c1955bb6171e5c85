//! `tensor.gather` and `tensor.scatter`, which have no twin on buffers, as element accesses.

use tilewright_ir::dialects::{arith, linalg, tensor};
use tilewright_ir::{Mixed, Rewriter, Type, Value};

use tilewright_transforms::emit::{self, Range};

/// The index in a tensor of `rank` dimensions that `point`, an index of the gathered tensor, means.
/// Its leading part picks coordinates along `dims` from `indices`, and the rest gives the others.
fn scattered_index(
    rw: &mut Rewriter,
    point: &[Value],
    indices: Value,
    dims: &[i64],
    rank: usize,
) -> Vec<Value> {
    let (leading, rest) = point.split_at(rw.ty(indices).rank() - 1);
    let mut others = rest.iter().copied();
    let coordinate = |dim: usize| {
        let Some(column) = dims.iter().position(|&picked| picked == dim as i64) else {
            return others.next();
        };
        if rest.len() == rank {
            others.next();
        }
        let at: Vec<Mixed> =
            leading.iter().map(|&index| index.into()).chain([(column as i64).into()]).collect();
        let stored = emit::load(rw, indices, &at);
        Some(match rw.ty(stored).is_index() {
            true => stored,
            false => arith::IndexCast::build(rw, Type::index(), stored).out(rw),
        })
    };
    (0..rank).filter_map(coordinate).collect()
}

pub(super) fn gathered(rw: &mut Rewriter, gather: tensor::Gather) -> Value {
    let (source, indices, ty) = (gather.source(rw), gather.indices(rw), rw.ty(gather.result(rw)));
    let (dims, rank) = (gather.gather_dims(rw), rw.ty(source).rank());
    let mut sizes = emit::dims(rw, indices);
    sizes.pop();
    let keeps_dims = ty.rank() == sizes.len() + rank;
    for dim in 0..rank {
        match dims.contains(&(dim as i64)) {
            true => sizes.extend(keeps_dims.then_some(Mixed::Const(1))),
            false => sizes.push(emit::dim(rw, source, dim)),
        }
    }
    let empty = emit::empty(rw, &sizes, ty.element());
    let op = emit::pointwise(rw, &[], &[], empty, |rw, _| {
        let point: Vec<Value> = (0..ty.rank() as i64)
            .map(|dim| linalg::Index::build(rw, Type::index(), dim).result(rw))
            .collect();
        let index = scattered_index(rw, &point, indices, dims, rank);
        tensor::Extract::build(rw, ty.element(), source, &index).result(rw)
    });
    rw.result(op, 0)
}

pub(super) fn scattered(rw: &mut Rewriter, scatter: tensor::Scatter) -> Value {
    let (source, dest, indices) = (scatter.source(rw), scatter.dest(rw), scatter.indices(rw));
    let (dims, ty) = (scatter.scatter_dims(rw), rw.ty(dest));
    let ranges: Vec<Range> = emit::dims(rw, source)
        .into_iter()
        .map(|upper| Range { lower: 0.into(), upper, step: 1.into() })
        .collect();
    let nest = emit::for_nest(rw, &ranges, &[dest], |rw, point, carried| {
        let element = tensor::Extract::build(rw, ty.element(), source, point).result(rw);
        let index = scattered_index(rw, point, indices, dims, ty.rank());
        vec![tensor::Insert::build(rw, ty, element, carried[0], &index).result(rw)]
    });
    nest.results[0]
}
