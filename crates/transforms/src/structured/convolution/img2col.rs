//! A convolution as a matrix product with a copy of the input that has a row for each window.

use super::ConvolutionDims;
use crate::emit;
use crate::refusal::{Refusable, refuse};
use crate::structured::rebuild::{expect_on_tensors, static_extent};
use tilewright_ir::dialects::linalg;
use tilewright_ir::dialects::linalg::IteratorType::{Parallel, Reduction};
use tilewright_ir::interfaces::{Structured, inverse_permutation, permuted};
use tilewright_ir::{AffineExpr, AffineMap, Mapping, Mixed, Op, Rewriter, Value};

const VERB: &str = "apply img2col to";

/// Returns the op that gathers the windows, and the one that gives the result.
pub fn img2col(rw: &mut Rewriter, op: Op) -> Refusable<(Op, Op)> {
    let target = expect_on_tensors(rw, VERB, op)?;
    let dims = ConvolutionDims::expect(rw, VERB, target, 1)?;
    let loops = 0..target.loop_count(rw);
    let extents =
        loops.map(|dim| static_extent(rw, VERB, target, dim)).collect::<Refusable<Vec<_>>>()?;
    let maps = target.maps(rw);
    let plain = |at: usize| {
        maps[at]
            .as_projected_permutation()
            .filter(|_| maps.len() == 3 && target.index_ops(rw).is_empty())
    };
    let multiplies = super::is_named_product(rw, target);
    let is_static =
        rw.operands(op).iter().all(|&operand| rw.ty(operand).is_static()) && !extents.contains(&0);
    let convolution = plain(1)
        .zip(plain(maps.len() - 1))
        .filter(|_| is_static)
        .map(|(filter, output)| Convolution { op: target, extents, filter, output });
    let at_an_end =
        |list: &[usize], dim: usize| list.first() == Some(&dim) || list.last() == Some(&dim);
    rw.before(op);
    let (columns, last) = match (
        convolution,
        &dims.batch[..],
        &dims.output_channel[..],
        &dims.depth[..],
    ) {
        (Some(c), &[batch], &[channel], [])
            if c.output[0] == batch
                && at_an_end(&c.output[1..], channel)
                && at_an_end(&c.filter, channel) =>
        {
            c.as_matmul(rw, channel)
        }
        (Some(c), &[batch], [], &[depth]) if c.extents[batch] == 1 && multiplies => {
            c.as_matvec(rw, batch, depth, &dims)
        }
        _ => {
            let reason = "it is neither a static convolution with a batch and one output channel, nor a depthwise one with a batch of 1";
            return refuse(rw, VERB, op, reason, "tile it to such a form first");
        }
    };
    rw.replace_op(op, &[rw.result(last, 0)]);
    Ok((columns, last))
}

struct Convolution {
    op: Structured,
    extents: Vec<i64>,
    /// The loop of each dimension.
    filter: Vec<usize>,
    output: Vec<usize>,
}

/// A copy of `source` with a dimension of each size, read through `map`.
fn gather(rw: &mut Rewriter, source: Value, map: AffineMap, sizes: &[i64]) -> Op {
    let sizes: Vec<_> = sizes.iter().map(|&size| Mixed::Const(size)).collect();
    let blank = emit::empty(rw, &sizes, rw.ty(source).element());
    emit::pointwise(rw, &[source], &[map], blank, |_, elements| elements[0])
}

fn permute(rw: &mut Rewriter, source: Value, order: &[i64]) -> Op {
    let map = AffineMap::picking(
        order.len(),
        inverse_permutation(order).into_iter().map(|dim| dim as usize),
    );
    gather(rw, source, map, &permuted(rw.ty(source).shape(), order))
}

fn expand_like(rw: &mut Rewriter, source: Value, groups: &[Vec<usize>], like: Value) -> Value {
    let sizes = emit::dims(rw, like);
    emit::expand(rw, source, groups, &sizes)
}

impl Convolution {
    /// Writes the parts of `flat`, a row-major position among `loops`, into `indices`. Returns its extent.
    fn unflatten(&self, flat: AffineExpr, loops: &[usize], indices: &mut [AffineExpr]) -> i64 {
        let extent = loops.iter().map(|&dim| self.extents[dim]).product();
        let (mut rest, mut stride) = (flat, extent);
        for &dim in loops {
            stride /= self.extents[dim];
            (indices[dim], rest) = (rest.floor_div(stride), rest % stride);
        }
        extent
    }

    fn as_matmul(&self, rw: &mut Rewriter, channel: usize) -> (Op, Op) {
        let [input, filter, output] = [0, 1, 2].map(|at| rw.operand(self.op.0, at));
        let without_channel = |loops: &[usize]| {
            loops.iter().copied().filter(|&dim| dim != channel).collect::<Vec<_>>()
        };
        let (window, image) = (without_channel(&self.filter), without_channel(&self.output[1..]));
        // The product's loops are the batch, the two dimensions of the output, and the window.
        let (channel_last, filter_last) = (self.output[1] != channel, self.filter[0] != channel);
        let (m, n, k) = if channel_last { (1, 2, 3) } else { (2, 1, 3) };
        let groups =
            emit::groups_of(if channel_last { [1, image.len(), 1] } else { [1, 1, image.len()] });
        let filter = emit::collapse(
            rw,
            filter,
            &emit::groups_of(if filter_last { [window.len(), 1] } else { [1, window.len()] }),
        );
        let flat_output = emit::collapse(rw, output, &groups);

        let (mut indices, mut sizes) =
            (vec![AffineExpr::dim(0); self.extents.len()], [self.extents[self.output[0]]; 3]);
        sizes[m] = self.unflatten(AffineExpr::dim(m), &image, &mut indices);
        sizes[n] = self.unflatten(AffineExpr::dim(n), &window, &mut indices);
        let columns = gather(rw, input, self.op.maps(rw)[0].replace(&indices, &[], 3, 0), &sizes);

        let picking = |dims: &[usize]| AffineMap::picking(4, dims.iter().copied());
        let column_map = picking(&if channel_last { [0, m, k] } else { [0, k, m] });
        let maps =
            [column_map, picking(&if filter_last { [k, n] } else { [n, k] }), picking(&[0, 1, 2])];
        let order: &[i64] = if channel_last { &[] } else { &[1, 0, 2] };
        let (operands, body) =
            (permuted(&[rw.result(columns, 0), filter, flat_output], order), self.op.body(rw));
        let iterators = [Parallel, Parallel, Parallel, Reduction];
        let product = emit::generic(
            rw,
            &operands[..2],
            &[flat_output],
            &permuted(&maps, order),
            &iterators,
            |rw, elements| {
                rw.clone_body(
                    body,
                    &mut Mapping::of(rw.arguments(body), &permuted(elements, order)),
                )
            },
        );
        let result = expand_like(rw, rw.result(product, 0), &groups, output);
        (columns, rw.defining_op(result).unwrap_or(product))
    }

    /// Each channel is a product of its own, so the channels move to the front.
    fn as_matvec(
        &self,
        rw: &mut Rewriter,
        batch: usize,
        depth: usize,
        dims: &ConvolutionDims,
    ) -> (Op, Op) {
        let (image, window): (Vec<_>, Vec<_>) =
            dims.windows.iter().map(|w| (w.image, w.filter)).unzip();
        let (count, maps) = (image.len(), self.op.maps(rw));
        let loops = [&[batch, depth], &image[..], &window].concat();
        let order_of = |map: AffineMap| {
            let mut order: Vec<_> = (0..map.results().len() as i64).collect();
            order.sort_by_key(|&at| {
                loops.iter().position(|&dim| map.results()[at as usize].uses_dim(dim))
            });
            order
        };
        let [input, filter, output] = [0, 1, 2].map(|at| {
            let moved = permute(rw, rw.operand(self.op.0, at), &order_of(maps[at]));
            rw.result(moved, 0)
        });
        let reads = maps[0].with_results(permuted(maps[0].results(), &order_of(maps[0])));
        let sizes: Vec<_> = loops.iter().map(|&dim| self.extents[dim]).collect();
        let columns = gather(rw, input, super::renumbered(&[reads], &loops)[0], &sizes);

        let groups = emit::groups_of([2, count]);
        let matrices =
            emit::collapse(rw, rw.result(columns, 0), &emit::groups_of([2, count, count]));
        let (vectors, flat_output) = (
            emit::collapse(rw, filter, &emit::groups_of([1, count])),
            emit::collapse(rw, output, &groups),
        );
        let product =
            emit::named(rw, linalg::BatchMatvec::KIND, &[matrices, vectors], flat_output, &[]);
        let result = expand_like(rw, rw.result(product, 0), &groups, output);
        (columns, permute(rw, result, &inverse_permutation(&order_of(maps[2]))))
    }
}
