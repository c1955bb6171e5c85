//! Reads and writes of a window of a tensor or buffer: slices and vector transfers.

use crate::emit::{self, Window};
use tilewright_ir::dialects::{scf, tensor, vector};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineMap, Ir, Op, Trait, Use, Value, match_op};

pub struct Access {
    pub op: Op,
    pub is_write: bool,
    pub whole: Value,
    /// What is read or written.
    pub part: Value,
    pub window: Window,
    /// The permutation and mask of a transfer.
    lanes: Option<(AffineMap, Option<Value>)>,
}

impl Access {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let transfer = |is_write,
                        whole: Value,
                        part: Value,
                        indices: &[Value],
                        map: AffineMap,
                        mask| {
            let mut window =
                Window::new(emit::fold_all(ir, indices), vec![1.into(); indices.len()]);
            for (index, &lanes) in map.results().iter().zip(ir.ty(part).shape()) {
                if let Some(dim) = index.as_dim() {
                    window.sizes[dim] = lanes.into();
                }
            }
            let is_plain =
                !ir.ty(part).scalable().contains(&true) && !ir.ty(whole).element().is_vector();
            is_plain.then_some(Self { op, is_write, whole, part, window, lanes: Some((map, mask)) })
        };
        match_op!(ir, op, {
            vector::TransferRead(read) => transfer(false, read.base(ir), read.vector(ir), read.indices(ir), read.permutation_map(ir), read.mask(ir)),
            vector::TransferWrite(write) => transfer(true, write.base(ir), write.value_to_store(ir), write.indices(ir), write.permutation_map(ir), write.mask(ir)),
            _ => {
                let is_write = ir.is::<tensor::InsertSlice>(op);
                let slice = Slice::of(ir, op).filter(|_| is_write || ir.is::<tensor::ExtractSlice>(op))?;
                Some(Self { op, is_write, whole: slice.whole, part: slice.part, window: Window::of(ir, &slice), lanes: None })
            },
        })
    }

    /// The position of `whole` among the operands.
    pub fn whole_position(&self) -> usize {
        usize::from(self.is_write)
    }

    /// Whether a read gives just what a write of the other stored.
    pub fn matches(&self, ir: &Ir, other: &Self) -> bool {
        self.lanes == other.lanes
            && ir.ty(self.part) == ir.ty(other.part)
            && self.window.is_same(ir, &other.window)
    }

    pub fn is_disjoint(&self, ir: &Ir, other: &Self) -> bool {
        self.window.is_disjoint(ir, &other.window)
    }

    /// Whether it stands directly in `looped`, at a window that is the same in each iteration.
    pub fn is_invariant(&self, ir: &Ir, looped: Op) -> bool {
        let indices = &ir.operands(self.op)[self.whole_position() + 1..];
        ir.parent_op(self.op) == Some(looped)
            && indices.iter().all(|&value| !ir.is_defined_inside(value, looped))
    }

    /// Whether a read can be replaced with what was last written. Lanes that are masked off or
    /// out of bounds then hold something other than the padding, which must not spread.
    pub fn may_forward(&self, ir: &Ir) -> bool {
        let Some(read) = ir.view::<vector::TransferRead>(self.op) else { return true };
        if read.mask(ir).is_none() && !read.in_bounds(ir).contains(&false) {
            return true;
        }
        let (mut pending, mut seen) = (vec![self.part], rustc_hash::FxHashSet::default());
        while let Some(value) = pending.pop() {
            for found in ir.uses(value) {
                if !keeps_lanes_apart(ir, found) {
                    return false;
                }
                let results =
                    ir.results(found.op).iter().copied().chain(super::carried_for(ir, found));
                pending
                    .extend(results.filter(|&next| ir.ty(next).is_vector() && seen.insert(next)));
            }
        }
        true
    }
}

fn keeps_lanes_apart(ir: &Ir, found: Use) -> bool {
    let moves = [
        vector::Transpose::KIND,
        vector::ShapeCast::KIND,
        vector::TransferWrite::KIND,
        scf::For::KIND,
        scf::Yield::KIND,
    ];
    let is_accumulator =
        ir.kind(found.op).operands.get(found.operand).is_some_and(|field| field.name == "acc");
    is_accumulator
        || ir.has_trait(found.op, Trait::Elementwise)
        || moves.contains(&ir.kind(found.op))
}
