//! Packs and unpacks as pads, reshapes and transposes.
//!
//! Between the plain and the packed tensor stands the strip-mined one: the plain dimensions in
//! their order, each tiled one followed by its inner dimension.

use super::Layout;
use crate::emit::{self, Window};
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::{dropped_dims, inverse_permutation, permuted};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};

impl Layout {
    /// The dimension of the packed tensor behind each strip-mined one, and the groups of those
    /// that make each plain dimension.
    fn strip_mined(&self) -> (Vec<i64>, Vec<Vec<usize>>) {
        let rank = self.outer_order.len();
        let parts = |dim: usize| {
            let outer = self.outer_order.iter().position(|&from| from == dim);
            let inner = self.tiles.iter().position(|tile| tile.0 == dim).map(|at| rank + at);
            outer.into_iter().chain(inner).map(|at| at as i64)
        };
        (
            (0..rank).flat_map(parts).collect(),
            emit::groups_of((0..rank).map(|dim| parts(dim).count())),
        )
    }

    /// Whether `packed` is one tile with the dimensions in their plain order.
    fn is_single_tile(&self, ir: &Ir, packed: Value) -> bool {
        self.tiles.iter().enumerate().all(|(at, tile)| tile.0 == at)
            && ir.ty(packed).shape()[..self.outer_order.len()].iter().all(|&extent| extent == 1)
    }
}

/// The new ops, each where one was needed.
#[derive(Default)]
pub struct LoweredPack {
    /// The `tensor.pad` of a pack, or the `tensor.extract_slice` of an unpack.
    pub edge: Option<Op>,
    pub reshape: Option<Op>,
    pub transpose: Option<Op>,
    /// The `tensor.empty` that an unpack transposes into.
    pub blank: Option<Op>,
    /// The `linalg.copy` into the destination of an unpack.
    pub copy: Option<Op>,
}

/// With `as_slice`, a pack that only pads becomes a pad and an insertion.
pub fn lower_pack(rw: &mut Rewriter, pack: linalg::Pack, as_slice: bool) -> LoweredPack {
    let (layout, source, destination) = (Layout::of(rw, pack.0), pack.source(rw), pack.dest(rw));
    let ((order, groups), element) = (layout.strip_mined(), rw.ty(source).element());
    let packed_sizes = emit::dims_as_typed(rw.before(pack.0), destination);
    let sizes = permuted(&packed_sizes, &order);
    let padded_size = |group: &Vec<usize>| {
        (group.len() == 2).then(|| emit::mul(rw, sizes[group[0]], sizes[group[1]]))
    };
    let padded_sizes: Vec<_> = groups.iter().map(padded_size).collect();
    let padding =
        pack.padding_value(rw).or_else(|| element.is_scalar().then(|| emit::zero(rw, element)));
    let edge = padding.map(|padding| emit::pad_to(rw, source, &padded_sizes, padding).0);
    let padded = edge.map_or(source, |pad| rw.result(pad, 0));

    let fits = dropped_dims(rw.ty(destination).shape(), rw.ty(padded).shape()).is_some();
    if as_slice && fits && layout.is_single_tile(rw, destination) {
        let inserted = emit::insert_slice(rw, padded, destination, &Window::leading(packed_sizes));
        rw.replace_op(pack.0, &[inserted]);
        return LoweredPack { edge, ..LoweredPack::default() };
    }
    let expanded = emit::expand(rw, padded, &groups, &sizes);
    let typed = emit::cast(rw, expanded, rw.ty(expanded).with_shape(&Mixed::split(&sizes).0));
    let transpose = emit::transpose(rw, typed, destination, &inverse_permutation(&order));
    rw.replace_op(pack.0, &[rw.result(transpose, 0)]);
    LoweredPack {
        edge,
        reshape: rw.defining_op(expanded).filter(|_| expanded != padded),
        transpose: Some(transpose),
        blank: None,
        copy: None,
    }
}

/// With `as_slice`, an unpack that only cuts becomes one extraction.
pub fn lower_unpack(rw: &mut Rewriter, unpack: linalg::Unpack, as_slice: bool) -> LoweredPack {
    let (layout, source, destination) =
        (Layout::of(rw, unpack.0), unpack.source(rw), unpack.dest(rw));
    let sizes = emit::dims_as_typed(rw.before(unpack.0), destination);
    let rank = sizes.len();
    if as_slice && layout.tiles.len() == rank && layout.is_single_tile(rw, source) {
        let dropped: Vec<_> = (0..2 * rank).map(|dim| dim < rank).collect();
        let cut = emit::slice_dropping(
            rw,
            source,
            &Window::leading([vec![1.into(); rank], sizes].concat()),
            &dropped,
        );
        rw.replace_op(unpack.0, &[cut]);
        return LoweredPack { edge: rw.defining_op(cut), ..LoweredPack::default() };
    }
    let (order, groups) = layout.strip_mined();
    let strip_mined = emit::transposed(rw, source, &order);
    let collapsed = emit::collapse(rw, strip_mined, &groups);
    let cut = emit::slice(rw, collapsed, &Window::leading(sizes));
    let copy = emit::copy(rw, cut, destination);
    rw.replace_op(unpack.0, &[rw.result(copy, 0)]);
    let transpose = rw.defining_op(strip_mined);
    LoweredPack {
        edge: rw.defining_op(cut),
        reshape: rw.defining_op(collapsed).filter(|_| collapsed != strip_mined),
        transpose,
        copy: Some(copy),
        blank: transpose.and_then(|transpose| rw.defining_op(rw.operand(transpose, 1))),
    }
}
