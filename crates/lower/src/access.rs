//! One form for every load and store: a box of a buffer, with an optional mask.
//!
//!     %v = transfer_read %tile[0, 0] {permutation_map = (d0, d1) -> (d1, 0, d0)}
//!       =>  %box = transfer_read %whole[%i, %j], %mask;  %v = broadcast and transpose of %box
//!
//! After `normalize`, a transfer has the identity map and the rank of its buffer, is in bounds
//! wherever its mask is set, and names no subview that it could do without. Equal accesses then
//! look equal, whichever op of the schedule they came from.

use super::masks::{self, TRANSFER_MASK};
use super::rearrange;
use tilewright_analysis::{bounds, memory};
use tilewright_ir::dialects::{arith, memref, vector};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Type, Value, match_op};
use tilewright_transforms::emit;
use tilewright_transforms::vector::build;

#[derive(Clone, Debug)]
pub struct Access {
    pub buffer: Value,
    pub offsets: Vec<Mixed>,
    /// A scalar, or a vector with one dimension for each of the buffer.
    pub ty: Type,
    pub mask: Option<Value>,
}

impl Access {
    /// The box of a scalar access or of a transfer. Only for a normalized transfer is `ty` the box.
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let (buffer, indices, value, mask) = match_op!(ir, op, {
            memref::Load(load) => (load.memref(ir), load.indices(ir), load.result(ir), None),
            memref::Store(store) => (store.memref(ir), store.indices(ir), store.value(ir), None),
            vector::TransferRead(read) => (read.base(ir), read.indices(ir), read.vector(ir), read.mask(ir)),
            vector::TransferWrite(write) => (write.base(ir), write.indices(ir), write.value_to_store(ir), write.mask(ir)),
            _ => return None
        });
        Some(Self { buffer, offsets: emit::fold_all(ir, indices), ty: ir.ty(value), mask })
    }

    pub fn extent(&self, dim: usize) -> i64 {
        self.ty.shape().get(dim).copied().unwrap_or(1)
    }

    /// Whether both are known to touch the same elements.
    pub fn is_same(&self, ir: &Ir, other: &Self) -> bool {
        let sizes = |access: &Self| masks::sizes(ir, access.mask?);
        let same_sizes =
            || sizes(self).zip(sizes(other)).is_some_and(|(a, b)| emit::all_same(ir, &a, &b));
        (self.buffer, self.ty) == (other.buffer, other.ty)
            && (self.mask == other.mask || same_sizes())
            && emit::all_same(ir, &self.offsets, &other.offsets)
    }

    pub fn may_overlap(&self, ir: &Ir, other: &Self) -> bool {
        if self.buffer != other.buffer {
            return memory::may_alias(ir, self.buffer, other.buffer);
        }
        let apart = |dim: usize| {
            let ahead = emit::difference(ir, self.offsets[dim], other.offsets[dim]);
            ahead.is_some_and(|ahead| ahead >= other.extent(dim) || ahead <= -self.extent(dim))
        };
        !(0..self.offsets.len()).any(apart)
    }

    /// Masked lanes get `padding`, or any value without one.
    pub fn read(&self, rw: &mut Rewriter, padding: Option<Value>) -> Value {
        let indices = emit::values(rw, &self.offsets);
        if !self.ty.is_vector() {
            return memref::Load::build(rw, self.ty, self.buffer, &indices).result(rw);
        }
        let padding = padding.unwrap_or_else(|| build::poison(rw, self.ty.element()));
        let (map, in_bounds) = (AffineMap::identity(indices.len()), vec![true; indices.len()]);
        vector::TransferRead::build(
            rw,
            self.ty,
            self.buffer,
            &indices,
            padding,
            self.mask,
            map,
            &in_bounds,
        )
        .vector(rw)
    }

    pub fn write(&self, rw: &mut Rewriter, value: Value) -> Op {
        let indices = emit::values(rw, &self.offsets);
        if !self.ty.is_vector() {
            return memref::Store::build(rw, value, self.buffer, &indices).0;
        }
        let (map, in_bounds) = (AffineMap::identity(indices.len()), vec![true; indices.len()]);
        vector::TransferWrite::build(
            rw,
            None,
            value,
            self.buffer,
            &indices,
            self.mask,
            map,
            &in_bounds,
        )
        .0
    }
}

/// What a transfer says about each dimension of its buffer, before it is normalized.
pub struct Footprint {
    /// For each dimension of the vector, that of the buffer. `None` is a broadcast.
    pub dims: Vec<Option<usize>>,
    pub shape: Vec<i64>,
    /// How much of `shape` the mask leaves, if it is a box.
    pub sizes: Vec<Mixed>,
    /// A mask that is no box.
    pub lanes: Option<Value>,
    /// Whether lanes past the end of the buffer count as masked.
    pub clipped: Vec<bool>,
}

impl Footprint {
    pub fn of(ir: &Ir, op: Op, access: &Access) -> Self {
        let rank = access.offsets.len();
        let map = ir.attr(op, "permutation_map").and_then(|map| map.as_map());
        let dims: Vec<_> =
            map.map_or(&[][..], AffineMap::results).iter().map(|e| e.as_dim()).collect();
        let in_bounds =
            ir.attr(op, "in_bounds").and_then(|list| list.as_array()).unwrap_or_default();
        let boxed = access
            .mask
            .and_then(|mask| masks::sizes(ir, mask))
            .filter(|_| dims.iter().any(Option::is_some));
        let lanes = access.mask.filter(|_| boxed.is_none());
        let mut boxed = boxed.into_iter().flatten();
        let (mut shape, mut sizes, mut clipped) =
            (vec![1; rank], vec![Mixed::Const(1); rank], vec![false; rank]);
        for dim in 0..rank {
            let Some(position) = dims.iter().position(|&mapped| mapped == Some(dim)) else {
                continue;
            };
            shape[dim] = access.extent(position);
            sizes[dim] = boxed.next().unwrap_or(Mixed::Const(shape[dim]));
            clipped[dim] = lanes.is_some()
                || in_bounds.get(position).and_then(|flag| flag.as_bool()) != Some(true);
        }
        Self { dims, shape, sizes, lanes, clipped }
    }
}

pub fn normalize(rw: &mut Rewriter, function: Op) {
    for op in rw.preorder(function) {
        let Some(access) = Access::of(rw, op) else { continue };
        let footprint = Footprint::of(rw, op, &access);
        let (vector_type, mut sorted) =
            (access.ty, footprint.dims.iter().flatten().copied().collect::<Vec<_>>());
        sorted.sort_unstable();
        let compact: Vec<_> = sorted.iter().map(|&dim| footprint.shape[dim]).collect();
        let rank_of = |dim: &Option<usize>| sorted.iter().position(|&mapped| Some(mapped) == *dim);
        let order: Vec<_> = footprint.dims.iter().map(rank_of).collect();
        let access = plain_box(rw.before(op), access, footprint);
        if let Some(&result) = rw.results(op).first() {
            let padding = rw.view::<vector::TransferRead>(op).map(|read| read.padding(rw));
            let mut value = access.read(rw, padding);
            if rw.ty(result).is_vector() {
                value = rearrange::reshape(rw, value, &compact);
                value = rearrange::spread(rw, value, &order, vector_type.shape());
            }
            rw.replace_op(op, &[value]);
        } else {
            let mut value = rw.operand(op, 0);
            if vector_type.is_vector() {
                let back = (0..order.len()).map(|dim| order.iter().position(|&to| to == Some(dim)));
                value = rearrange::spread(rw, value, &back.collect::<Vec<_>>(), &compact);
                value = rearrange::reshape_to(rw, value, access.ty);
            }
            access.write(rw, value);
            rw.erase(op);
        }
    }
}

fn plain_box(rw: &mut Rewriter, mut access: Access, footprint: Footprint) -> Access {
    let Footprint { mut shape, mut sizes, lanes, clipped, .. } = footprint;
    for dim in (0..shape.len()).filter(|&dim| clipped[dim]) {
        let extent = emit::dim(rw, access.buffer, dim);
        let room = emit::sub(rw, extent, access.offsets[dim]);
        if sizes[dim].as_const() >= Some(shape[dim]) {
            sizes[dim] = room;
        } else if !bounds::proves_le(rw, sizes[dim], room) {
            sizes[dim] = emit::min_of(rw, sizes[dim], room);
        }
    }
    while let Some(view) = rw.defining_op(access.buffer) {
        if rw.is::<memref::Cast>(view)
            && knows_as_much(rw.ty(rw.operand(view, 0)), rw.ty(access.buffer))
        {
            access.buffer = rw.operand(view, 0);
            continue;
        }
        let Some(slice) = Slice::of(rw, view) else { break };
        let kept: Vec<_> = slice.dropped_dims(rw).into_iter().map(|dropped| !dropped).collect();
        let (wide_shape, inner) =
            (widen(&shape, &kept, 1), widen(&access.offsets, &kept, Mixed::Const(0)));
        let strides = emit::fold_all(rw, &slice.strides);
        if strides
            .iter()
            .zip(&wide_shape)
            .any(|(&stride, &extent)| extent > 1 && stride != Mixed::Const(1))
        {
            break;
        }
        let [offset, index, stride] = emit::variables();
        let compose = |dim| {
            emit::apply(
                rw,
                offset + index * stride,
                &[slice.offsets[dim], inner[dim], strides[dim]],
            )
        };
        access.offsets = (0..kept.len()).map(compose).collect();
        (access.buffer, shape, sizes) =
            (slice.whole, wide_shape, widen(&sizes, &kept, Mixed::Const(1)));
    }
    access.mask = masks::create(rw, &sizes, &shape);
    if let Some(lanes) = lanes {
        let lanes = rearrange::reshape(rw, lanes, &shape);
        access.mask = Some(
            access
                .mask
                .map_or(lanes, |inside| emit::arithmetic(rw, arith::AndI::KIND, &[inside, lanes])),
        );
    }
    let is_scalar = access.mask.is_none() && shape.iter().all(|&extent| extent == 1);
    access.ty =
        if is_scalar { access.ty.element() } else { Type::vector(&shape, access.ty.element()) };
    access
}

/// Whether `source` has a unit stride at the end wherever `cast` has one.
fn knows_as_much(source: Type, cast: Type) -> bool {
    let last_stride = |ty: Type| ty.strides_and_offset()?.0.last().copied();
    !source.is_unranked() && (last_stride(cast) != Some(1) || last_stride(source) == Some(1))
}

/// `items` at the positions that are `kept`, and `filler` at the others.
fn widen<T: Copy>(items: &[T], kept: &[bool], filler: T) -> Vec<T> {
    let mut items = items.iter().copied();
    kept.iter().map(|&kept| kept.then(|| items.next()).flatten().unwrap_or(filler)).collect()
}

/// Moves the mask of a `vector.mask` onto the transfer that it holds.
pub fn set_mask(rw: &mut Rewriter, transfer: Op, mask: Value) {
    rw.set_operand_group(transfer, TRANSFER_MASK, &[mask]);
}
