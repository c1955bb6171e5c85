//! Forms `vector.contract` from a sum of products, and lets its maps do the work of its neighbours.

use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::vector::{self, CombiningKind};
use tilewright_ir::{AffineMap, Ir, Op, Rewriter, Type, Value};

use crate::vector::build;

/// A `vector.contract` as a plain record.
#[derive(Clone)]
pub(in crate::vector) struct Contract {
    /// The two factors, then the accumulator.
    pub operands: [Value; 3],
    /// The loop along each dimension of each operand.
    pub loops: [Vec<usize>; 3],
    pub loop_count: usize,
    pub kind: CombiningKind,
}

impl Contract {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let contract = ir.view::<vector::Contraction>(op)?;
        let maps = contract.indexing_maps(ir);
        let loops: Vec<Vec<usize>> =
            maps.iter().map(|map| map.as_projected_permutation()).collect::<Option<_>>()?;
        let operands = [contract.lhs(ir), contract.rhs(ir), contract.acc(ir)];
        Some(Self {
            operands,
            loops: loops.try_into().ok()?,
            loop_count: maps[0].dims(),
            kind: contract.kind(ir),
        })
    }

    pub fn is_reduced(&self, dim: usize) -> bool {
        !self.loops[2].contains(&dim)
    }

    /// A vector of `i1` with one dimension for each loop.
    pub fn space(&self, ir: &Ir) -> Type {
        let extent = |dim: usize| {
            let mut places = self.operands.iter().zip(&self.loops);
            let found = places.find_map(|(&operand, loops)| {
                Some((ir.ty(operand), loops.iter().position(|&own| own == dim)?))
            });
            found.map_or((1, false), |(ty, at)| (ty.shape()[at], ty.scalable()[at]))
        };
        let (shape, scalable): (Vec<i64>, Vec<bool>) = (0..self.loop_count).map(extent).unzip();
        Type::scalable_vector(&shape, &scalable, Type::bool())
    }

    /// Renumbers the loops after `dim`, which no operand has any more.
    pub fn forget_loop(&mut self, dim: usize) {
        self.loops.iter_mut().flatten().filter(|own| **own > dim).for_each(|own| *own -= 1);
        self.loop_count -= 1;
    }

    pub fn emit(&self, rw: &mut Rewriter, mask: Option<Value>) -> Value {
        let maps = self.loops.clone().map(|loops| AffineMap::picking(self.loop_count, loops));
        let iterator = |dim| {
            if self.is_reduced(dim) { IteratorType::Reduction } else { IteratorType::Parallel }
        };
        let iterators: Vec<IteratorType> = (0..self.loop_count).map(iterator).collect();
        let ([lhs, rhs, acc], ty) = (self.operands, rw.ty(self.operands[2]));
        let op = vector::Contraction::build(rw, ty, lhs, rhs, acc, &maps, &iterators)
            .set_kind(rw, self.kind);
        build::masked_value(rw, op.0, mask)
    }

    fn replace(&self, rw: &mut Rewriter, op: Op) -> Option<()> {
        let (root, mask) = build::step_outside(rw, op)?;
        let mask = mask.map(|mask| build::shape_cast(rw, mask, self.space(rw)));
        let result = self.emit(rw, mask);
        rw.replace_op(root, &[result]);
        Some(())
    }

    /// Uses what a `vector.transpose` made an operand from.
    fn look_through_transpose(&mut self, ir: &Ir, operand: usize) -> bool {
        let Some(transpose) = ir.defined_by::<vector::Transpose>(self.operands[operand]) else {
            return false;
        };
        let order = build::inverse(&build::order_of(ir, transpose));
        self.loops[operand] = order.iter().map(|&dim| self.loops[operand][dim]).collect();
        self.operands[operand] = transpose.vector(ir);
        true
    }
}

pub(super) fn from_reduction(rw: &mut Rewriter, op: Op) -> Option<()> {
    let reduction = vector::MultiDimReduction(op);
    let product = rw.defining_op(reduction.source(rw))?;
    let (kind, reduced) = (reduction.kind(rw), reduction.reduction_dims(rw));
    (kind == CombiningKind::Add
        && !reduced.is_empty()
        && build::combining_kind(rw, product) == Some(CombiningKind::Mul))
    .then_some(())?;
    let all: Vec<usize> = (0..rw.ty(reduction.source(rw)).rank()).collect();
    let kept = all.iter().copied().filter(|&dim| !reduced.contains(&(dim as i64))).collect();
    let operands = [rw.operand(product, 0), rw.operand(product, 1), reduction.acc(rw)];
    Contract { operands, loop_count: all.len(), loops: [all.clone(), all, kept], kind }
        .replace(rw, op)
}

pub(super) fn absorb_transposes(rw: &mut Rewriter, op: Op) -> Option<()> {
    let mut contract = Contract::of(rw, op)?;
    [0, 1]
        .map(|factor| contract.look_through_transpose(rw, factor))
        .contains(&true)
        .then_some(())?;
    contract.replace(rw, op)
}

/// `transpose(contract(a, b, transpose(c)))`, where the two undo each other.
pub(super) fn absorb_result_transpose(rw: &mut Rewriter, op: Op) -> Option<()> {
    let result = rw.operand(op, 0);
    let mut contract =
        Contract::of(rw, rw.defining_op(result).filter(|_| rw.only_use(result).is_some())?)?;
    let wanted: Vec<usize> = build::order_of(rw, vector::Transpose(op))
        .iter()
        .map(|&dim| contract.loops[2][dim])
        .collect();
    (contract.look_through_transpose(rw, 2) && contract.loops[2] == wanted).then_some(())?;
    contract.replace(rw, op)
}

pub(super) fn absorb_broadcasts(rw: &mut Rewriter, op: Op) -> Option<()> {
    let contract = Contract::of(rw, op)?;
    let mut choices = [&[0, 1][..], &[1], &[0]].into_iter();
    choices.find_map(|factors| without_broadcasts(rw, &contract, factors))?.replace(rw, op)
}

/// `old` on what some `factors` were broadcast from, if that is still a contraction.
fn without_broadcasts(ir: &Ir, old: &Contract, factors: &[usize]) -> Option<Contract> {
    let (mut new, space) = (old.clone(), old.space(ir));
    for &factor in factors {
        let Some(broadcast) = ir.defined_by::<vector::Broadcast>(old.operands[factor]) else {
            continue;
        };
        let (small, large) = (ir.ty(broadcast.source(ir)), ir.ty(old.operands[factor]));
        let added = large.rank() - small.rank();
        let only_adds_dims =
            added > 0 && small.is_vector() && small == build::pick_dims(large, added..large.rank());
        // Each lane of a sum counts, even if all are the same.
        let repeats_terms = old.loops[factor][..added]
            .iter()
            .any(|&dim| old.is_reduced(dim) && !build::is_unit(space, dim));
        if only_adds_dims && !repeats_terms {
            new.operands[factor] = broadcast.source(ir);
            new.loops[factor].drain(..added);
        }
    }
    for dim in (0..old.loop_count).rev() {
        match [0, 1].map(|factor| new.loops[factor].contains(&dim)) {
            [false, false] if new.is_reduced(dim) => new.forget_loop(dim),
            [false, false] => return None,
            _ => {}
        }
    }
    let sums_both =
        new.loops[0].iter().any(|&dim| new.is_reduced(dim) && new.loops[1].contains(&dim));
    (new.operands != old.operands && sums_both).then_some(new)
}

/// A contraction widens its factors by itself: floats exactly, and integers as signed.
pub(super) fn absorb_extensions(rw: &mut Rewriter, op: Op) -> Option<()> {
    let mut contract = Contract::of(rw, op)?;
    let narrow = |factor: Value| {
        let extension = rw
            .defining_op(factor)
            .filter(|&op| rw.is::<arith::ExtF>(op) || rw.is::<arith::ExtSI>(op))?;
        Some(rw.operand(extension, 0))
    };
    let (lhs, rhs) = (narrow(contract.operands[0])?, narrow(contract.operands[1])?);
    (rw.ty(lhs).element() == rw.ty(rhs).element()).then_some(())?;
    contract.operands[..2].copy_from_slice(&[lhs, rhs]);
    contract.replace(rw, op)
}
