//! `vector.transfer_read` and `vector.transfer_write` as one plain record, to inspect and rebuild.

use tilewright_ir::dialects::vector;
use tilewright_ir::{AffineMap, Ir, Mixed, Op, Rewriter, Type, Value, match_op};

use super::build;
use crate::emit;

#[derive(Clone, Debug)]
pub struct Transfer {
    pub is_write: bool,
    /// The vector that a write stores, or the padding of a read.
    pub value: Value,
    pub vector: Type,
    pub base: Value,
    pub indices: Vec<Value>,
    pub map: AffineMap,
    pub in_bounds: Vec<bool>,
    /// The op's own mask, not that of a `vector.mask` around it.
    pub mask: Option<Value>,
}

impl Transfer {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let (is_write, value, vector, base, indices, map, in_bounds, mask) = match_op!(ir, op, {
            vector::TransferRead(op) => {
                (false, op.padding(ir), op.vector(ir), op.base(ir), op.indices(ir), op.permutation_map(ir), op.in_bounds(ir), op.mask(ir))
            },
            vector::TransferWrite(op) => {
                let value = op.value_to_store(ir);
                (true, value, value, op.base(ir), op.indices(ir), op.permutation_map(ir), op.in_bounds(ir), op.mask(ir))
            },
            _ => return None,
        });
        let transfer = Self {
            is_write,
            value,
            vector: ir.ty(vector),
            base,
            indices: indices.to_vec(),
            map,
            in_bounds,
            mask,
        };
        // No rewrite here knows how to handle elements that are vectors themselves.
        (!ir.ty(base).element().is_vector()).then_some(transfer)
    }

    /// As [`Self::of`], if no `vector.mask` is around it.
    pub fn unwrapped(ir: &Ir, op: Op) -> Option<Self> {
        Self::of(ir, op).filter(|_| build::mask_around(ir, op).is_none())
    }

    /// As [`Self::of`], if every lane is moved.
    pub fn whole(ir: &Ir, op: Op) -> Option<Self> {
        Self::unwrapped(ir, op)
            .filter(|transfer| transfer.mask.is_none() && transfer.is_in_bounds())
    }

    /// A read from the start of `base`, along its last dimensions. Without `padding` that is poison.
    pub fn read(rw: &mut Rewriter, base: Value, like: Type, padding: Option<Value>) -> Self {
        let element = rw.ty(base).element();
        let padding = padding.unwrap_or_else(|| build::poison(rw, element));
        Self::at_start(rw, false, padding, like.with_element(element), base)
    }

    /// A write to the start of `base`, along its last dimensions.
    pub fn write(rw: &mut Rewriter, value: Value, base: Value) -> Self {
        Self::at_start(rw, true, value, rw.ty(value), base)
    }

    fn at_start(
        rw: &mut Rewriter,
        is_write: bool,
        value: Value,
        vector: Type,
        base: Value,
    ) -> Self {
        let rank = rw.ty(base).rank();
        let indices = if rank == 0 { Vec::new() } else { vec![emit::index(rw, 0); rank] };
        let (map, in_bounds) =
            (AffineMap::minor_identity(rank, vector.rank()), vec![true; vector.rank()]);
        Self { is_write, value, vector, base, indices, map, in_bounds, mask: None }
    }

    /// The same write with another vector.
    pub fn storing(self, ir: &Ir, value: Value) -> Self {
        Self { value, vector: ir.ty(value), ..self }
    }

    pub fn build(&self, rw: &mut Rewriter) -> Op {
        let Self { value, base, map, mask, ref indices, ref in_bounds, .. } = *self;
        if !self.is_write {
            return vector::TransferRead::build(
                rw,
                self.vector,
                base,
                indices,
                value,
                mask,
                map,
                in_bounds,
            )
            .0;
        }
        let result = Some(rw.ty(base)).filter(|ty| ty.is_tensor());
        vector::TransferWrite::build(rw, result, value, base, indices, mask, map, in_bounds).0
    }

    /// Builds it, under a `vector.mask` if one is given. Gives the vector or the updated base.
    pub fn emit(&self, rw: &mut Rewriter, mask: Option<Value>) -> Value {
        let op = self.build(rw);
        let outer = build::masked(rw, op, mask);
        rw.results(outer).first().copied().unwrap_or(self.base)
    }

    /// Builds it in the place of `old`.
    pub fn replace(&self, rw: &mut Rewriter, old: Op, mask: Option<Value>) {
        let op = self.build(rw);
        let outer = build::masked(rw, op, mask);
        rw.replace_op_with(old, outer);
    }

    pub fn is_in_bounds(&self) -> bool {
        !self.in_bounds.contains(&false)
    }

    /// The dimension of the base along which each of the vector runs, unless it is broadcast.
    pub fn dims(&self) -> Vec<Option<usize>> {
        self.map.results().iter().map(|result| result.as_dim()).collect()
    }

    /// How many positions of each dimension of the base it spans, and whether that scales.
    pub fn extents(&self) -> Vec<(i64, bool)> {
        let extent = |dim| {
            self.map
                .position_of_dim(dim)
                .map_or((1, false), |at| (self.vector.shape()[at], self.vector.scalable()[at]))
        };
        (0..self.indices.len()).map(extent).collect()
    }

    /// Whether the types and constant indices show that vector dimension `at` stays inside.
    pub fn evidently_fits(&self, ir: &Ir, at: usize) -> bool {
        let Some(dim) = self.dims()[at] else { return true };
        let (start, size) =
            (emit::fold(ir, self.indices[dim]).as_const(), ir.ty(self.base).shape()[dim]);
        !self.vector.scalable()[at]
            && start
                .and_then(|start| start.checked_add(self.vector.shape()[at]))
                .is_some_and(|end| end <= size)
    }

    /// Marks as in bounds exactly the dimensions that evidently are.
    pub fn with_evident_bounds(mut self, ir: &Ir) -> Self {
        self.in_bounds = (0..self.vector.rank()).map(|at| self.evidently_fits(ir, at)).collect();
        self
    }

    pub fn starts_with(&self, ir: &Ir, other: &Self) -> bool {
        self.indices.iter().zip(&other.indices).all(|(&a, &b)| a == b || emit::same(ir, a, b))
    }

    /// Whether both move each lane to or from the same element of their bases.
    pub fn moves_same_lanes(&self, ir: &Ir, other: &Self) -> bool {
        (self.vector, self.map, self.mask) == (other.vector, other.map, other.mask)
            && self.starts_with(ir, other)
    }

    /// Whether it spans the whole of a statically shaped base.
    pub fn covers_base(&self, ir: &Ir) -> bool {
        let sizes = ir.ty(self.base).shape().iter().map(|&size| (size, false));
        sizes.eq(self.extents())
            && self.indices.iter().all(|&index| emit::fold(ir, index) == Mixed::Const(0))
    }

    /// Whether both are known to touch different elements of one base.
    pub fn is_disjoint_from(&self, ir: &Ir, other: &Self) -> bool {
        let (ours, theirs) = (self.extents(), other.extents());
        (0..self.indices.len()).any(|dim| {
            let ends_before =
                |distance: i64, (extent, scales): (i64, bool)| !scales && distance >= extent;
            emit::difference(ir, other.indices[dim], self.indices[dim]).is_some_and(|ahead| {
                ends_before(ahead, ours[dim]) || ends_before(ahead.saturating_neg(), theirs[dim])
            })
        })
    }
}
