//! The types that slices, reshapes, pads, packs and transfers give. Whatever depends on a run-time
//! value, or overflows, is [`DYNAMIC`].

use crate::dialects::linalg;
use crate::{AffineMap, Attr, DYNAMIC, Ir, Mixed, Op, Type, Value};

fn known(a: i64, b: i64, combine: fn(i64, i64) -> Option<i64>) -> i64 {
    if a == DYNAMIC || b == DYNAMIC { DYNAMIC } else { combine(a, b).unwrap_or(DYNAMIC) }
}

pub fn extent_sum(a: i64, b: i64) -> i64 {
    known(a, b, i64::checked_add)
}

/// Zero times anything is zero.
pub fn extent_product(a: i64, b: i64) -> i64 {
    if a == 0 || b == 0 { 0 } else { known(a, b, i64::checked_mul) }
}

pub fn extents_agree(a: i64, b: i64) -> bool {
    a == b || a == DYNAMIC || b == DYNAMIC
}

/// Whether two shapes may be equal at run time.
pub fn shapes_agree(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| extents_agree(a, b))
}

pub fn static_shape(sizes: &[Mixed]) -> Vec<i64> {
    sizes.iter().map(|size| size.as_const().unwrap_or(DYNAMIC)).collect()
}

/// Whether `order` has each of `0..order.len()` once.
pub fn is_permutation(order: &[i64]) -> bool {
    let mut sorted = order.to_vec();
    sorted.sort_unstable();
    sorted.into_iter().eq(0..order.len() as i64)
}

/// `items[order[i]]` for each `i`. An empty order is the identity.
pub fn permuted<T: Clone>(items: &[T], order: &[i64]) -> Vec<T> {
    if order.is_empty() {
        items.to_vec()
    } else {
        order.iter().map(|&at| items[at as usize].clone()).collect()
    }
}

pub fn inverse_permutation(order: &[i64]) -> Vec<i64> {
    let mut inverse = vec![0; order.len()];
    order.iter().zip(0..).for_each(|(&from, to)| inverse[from as usize] = to);
    inverse
}

/// A memref with the elements and space of `like`, and a strided layout.
pub fn strided_type(like: Type, shape: &[i64], strides: &[i64], offset: i64) -> Type {
    Type::memref_in(shape, like.element(), Some(Attr::strided(strides, offset)), like.space())
}

/// The type of a subview that drops no dimension, if `source` is strided.
pub fn subview_type(
    source: Type,
    offsets: &[Mixed],
    sizes: &[Mixed],
    steps: &[Mixed],
) -> Option<Type> {
    let (strides, base) = source.strides_and_offset()?;
    let scaled = |list| {
        static_shape(list).into_iter().zip(&strides).map(|(by, &stride)| extent_product(by, stride))
    };
    let offset = scaled(offsets).fold(base, extent_sum);
    Some(strided_type(source, &static_shape(sizes), &scaled(steps).collect::<Vec<_>>(), offset))
}

/// A tensor, or a memref with a strided layout, without the marked dimensions.
pub fn without_dims(ty: Type, dropped: &[bool]) -> Type {
    let kept = |all: &[i64]| {
        all.iter()
            .zip(dropped)
            .filter(|(_, dropped)| !**dropped)
            .map(|(&one, _)| one)
            .collect::<Vec<_>>()
    };
    match ty.strides_and_offset() {
        Some((strides, offset)) => strided_type(ty, &kept(ty.shape()), &kept(&strides), offset),
        None => ty.with_shape(&kept(ty.shape())),
    }
}

pub fn collapsed_shape(shape: &[i64], groups: &[Vec<usize>]) -> Vec<i64> {
    let product = |group: &Vec<usize>| {
        group.iter().fold(1, |all, &dim| known(all, shape[dim], i64::checked_mul))
    };
    groups.iter().map(product).collect()
}

/// The result type of a `collapse_shape`. `None` for a memref with a group that is known not to be contiguous.
pub fn collapsed_type(source: Type, groups: &[Vec<usize>]) -> Option<Type> {
    let (shape, collapsed) = (source.shape(), collapsed_shape(source.shape(), groups));
    if source.layout().is_none() {
        return Some(source.with_shape(&collapsed));
    }
    let (strides, offset) = source.strides_and_offset()?;
    let stride_of = |group: &Vec<usize>| {
        // The stride of a unit dimension means nothing.
        let length = group.iter().rposition(|&dim| shape[dim] != 1).map_or(1, |last| last + 1);
        let innermost = group[length - 1];
        let stride =
            if shape[innermost] == DYNAMIC && length > 1 { DYNAMIC } else { strides[innermost] };
        let mut span = stride;
        for pair in group.windows(2).rev() {
            span = extent_product(span, shape[pair[1]]);
            if shape[pair[0]] != 1 && !extents_agree(span, strides[pair[0]]) {
                return None;
            }
        }
        Some(stride)
    };
    Some(strided_type(
        source,
        &collapsed,
        &groups.iter().map(stride_of).collect::<Option<Vec<_>>>()?,
        offset,
    ))
}

/// The result type of an `expand_shape` to `shape`.
pub fn expanded_type(source: Type, shape: &[i64], groups: &[Vec<usize>]) -> Option<Type> {
    if source.layout().is_none() {
        return Some(source.with_shape(shape));
    }
    let (source_strides, offset) = source.strides_and_offset()?;
    let mut strides = vec![1; shape.len()];
    for (group, mut stride) in groups.iter().zip(source_strides) {
        for &dim in group.iter().rev() {
            strides[dim] = stride;
            stride = extent_product(stride, shape[dim]);
        }
    }
    Some(strided_type(source, shape, &strides, offset))
}

pub fn padded_shape(shape: &[i64], low: &[i64], high: &[i64]) -> Vec<i64> {
    shape
        .iter()
        .zip(low)
        .zip(high)
        .map(|((&extent, &low), &high)| extent_sum(extent_sum(extent, low), high))
        .collect()
}

/// The shape that `linalg.pack` gives: the counts of tiles in `outer_order`, then the tiles.
pub fn packed_shape(
    plain: &[i64],
    tiled_dims: &[i64],
    tiles: &[i64],
    outer_order: &[i64],
) -> Vec<i64> {
    let mut outer = plain.to_vec();
    for (&dim, &tile) in tiled_dims.iter().zip(tiles) {
        outer[dim as usize] =
            known(outer[dim as usize], tile, |a, b| crate::affine::BinaryOp::CeilDiv.apply(a, b));
    }
    [permuted(&outer, outer_order), tiles.to_vec()].concat()
}

/// The layout that a `linalg.pack` makes or a `linalg.unpack` undoes.
#[derive(Clone, Debug)]
pub struct Packing {
    pub plain: Value,
    pub packed: Value,
    pub tiled_dims: &'static [i64],
    pub tiles: Vec<Mixed>,
    /// Empty for the identity.
    pub outer_order: &'static [i64],
    pub padding: Option<Value>,
}

impl Packing {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        match_op!(ir, op, {
            linalg::Pack(op) => Some(Self {
                plain: op.source(ir),
                packed: op.dest(ir),
                tiled_dims: op.inner_dims_pos(ir),
                tiles: Mixed::join(op.static_inner_tiles(ir), op.inner_tiles(ir)),
                outer_order: op.outer_dims_perm(ir),
                padding: op.padding_value(ir),
            }),
            linalg::Unpack(op) => Some(Self {
                plain: op.dest(ir),
                packed: op.source(ir),
                tiled_dims: op.inner_dims_pos(ir),
                tiles: Mixed::join(op.static_inner_tiles(ir), op.inner_tiles(ir)),
                outer_order: op.outer_dims_perm(ir),
                padding: None,
            }),
            _ => None,
        })
    }
}

/// The mask of a vector transfer: the vector's shape in the order of the source, without broadcast dimensions.
pub fn transfer_mask_type(vector: Type, permutation: AffineMap) -> Type {
    let lanes = (0..permutation.dims())
        .filter_map(|dim| permutation.position_of_dim(dim))
        .filter(|&at| at < vector.rank());
    let (shape, scalable): (Vec<_>, Vec<_>) =
        lanes.map(|at| (vector.shape()[at], vector.scalable()[at])).unzip();
    if shape.is_empty() {
        Type::vector(&[1], Type::bool())
    } else {
        Type::scalable_vector(&shape, &scalable, Type::bool())
    }
}
