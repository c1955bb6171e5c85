//! The ops that one kernel computes, and how their loops relate.

use std::collections::BTreeMap;
use tilewright_ir::dialects::gpu::Launch;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineExpr, Ir, Op, Value};
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::structured::{check_in_place, expect_structured};

/// A chain of members is followed by recursion.
const MAX_MEMBERS: usize = 256;
/// Keeps products of extents far from overflow.
const MAX_POINTS: i64 = 1 << 50;

pub struct Group {
    pub root: Structured,
    /// From the last in the program to the first.
    pub producers: Vec<Structured>,
}

/// Checks that each element of the op's results can be computed by itself.
pub fn check_member(ir: &Ir, op: Op) -> Refusable<Structured> {
    let member = expect_structured(ir, "launch", op)?;
    let cannot = |reason: &str, fix: &str| refuse(ir, "launch", op, reason, fix);
    let (extents, iterators) = (member.static_extents(ir), member.iterators(ir));
    let is_plain = |&operand: &Value| {
        let ty = ir.ty(operand);
        ty.element().is_scalar() && !ty.is_vector() && (!ty.is_shaped() || ty.is_static())
    };
    let points = extents.iter().fold(1, |all: i64, &extent| all.saturating_mul(extent.max(0)));
    if !ir.operands(op).iter().all(is_plain) || !(1..=MAX_POINTS).contains(&points) {
        return cannot(
            "its operands must have static sizes above zero, and hold numbers",
            "give the program static sizes",
        );
    }
    if member.inits(ir).is_empty() || member.is_on_tensors(ir) == member.is_on_buffers(ir) {
        return cannot(
            "it must write either tensors or buffers, and read only the same",
            "bufferize all of it, or none",
        );
    }
    for map in &member.maps(ir)[member.inputs(ir).len()..] {
        let fits = |dim: usize| {
            extents[dim] == 1 || map.uses_dim(dim) == (iterators[dim] == IteratorType::Parallel)
        };
        let picked = map.with_results(
            map.results().iter().copied().filter(|index| index.as_const() != Some(0)),
        );
        let init_fits = picked.is_projected_permutation() && (0..extents.len()).all(fits);
        if !init_fits {
            return cannot(
                "an output is not indexed by exactly its parallel loops",
                "use `tile_using_forall`",
            );
        }
    }
    let covers = |(map, &init): (&tilewright_ir::AffineMap, &Value)| {
        map.results()
            .iter()
            .zip(ir.ty(init).shape())
            .all(|(index, &size)| index.as_const().is_none() || size == 1)
    };
    let is_simple = |inner: Op| {
        let takes_shaped = ir.operands(inner).iter().any(|&value| ir.ty(value).is_shaped());
        ir.is::<tensor::Extract>(inner) && !ir.is_defined_inside(ir.operand(inner, 0), op)
            || is_pure(ir, inner) && !takes_shaped
    };
    if !member.maps(ir)[member.inputs(ir).len()..].iter().zip(member.inits(ir)).all(covers) {
        return cannot("it writes only a part of an output", "take a slice of that output");
    }
    if !ir.preorder(op)[1..].iter().copied().all(is_simple) {
        return cannot("its body has effects, or uses whole tensors", "use `tile_using_forall`");
    }
    if Launch::around(ir, op).is_some() {
        return cannot("it is within a launch already", "apply this step first");
    }
    check_in_place(ir, "launch", member).map(|()| member)
}

impl Group {
    pub fn new(ir: &Ir, root: Op, producers: &[Op]) -> Refusable<Self> {
        let mut members = Vec::new();
        for &op in producers {
            let precedes = ir.parent_block(op) == ir.parent_block(root) && ir.is_before(op, root);
            if !precedes || ir.results(op).is_empty() || producers.len() > MAX_MEMBERS {
                let reason = format!(
                    "a producer must give tensors, stand before the target in its block, and be one of at most {MAX_MEMBERS}"
                );
                return refuse(ir, "fuse", op, reason, "leave it out of the list");
            }
            members.push(check_member(ir, op)?);
        }
        members.sort_by(|a, b| ir.is_before(a.0, b.0).cmp(&ir.is_before(b.0, a.0)));
        members.dedup_by_key(|member| member.0);
        Ok(Self { root: check_member(ir, root)?, producers: members })
    }

    pub fn members(&self) -> impl Iterator<Item = Structured> + '_ {
        [self.root].into_iter().chain(self.producers.iter().copied())
    }

    /// The member that gives `value`, and the point of its loops at which it gives this element.
    /// The loops that it sums over are at zero.
    pub fn producer(
        &self,
        ir: &Ir,
        value: Value,
        index: &[AffineExpr],
    ) -> Option<(Structured, usize, Vec<AffineExpr>)> {
        let member =
            *self.producers.iter().find(|member| ir.defining_op(value) == Some(member.0))?;
        let result = ir.results(member.0).iter().position(|&result| result == value)?;
        let (map, extents) =
            (member.maps(ir)[member.inputs(ir).len() + result], member.static_extents(ir));
        let at = |dim: usize| {
            map.position_of_dim(dim)
                .filter(|_| extents[dim] > 1)
                .map_or(0.into(), |position| index[position])
        };
        Some((member, result, (0..extents.len()).map(at).collect()))
    }

    /// For each member, the root's loop that each of its own runs with. It is `None` for a loop
    /// that follows no single one, or that is summed over.
    pub fn loops(&self, ir: &Ir) -> BTreeMap<Op, Vec<Option<usize>>> {
        let own = |member: Structured, found: Vec<Option<usize>>| -> Vec<_> {
            let kinds = member.iterators(ir).into_iter().zip(member.static_extents(ir));
            found
                .into_iter()
                .zip(kinds)
                .map(|(dim, (kind, extent))| {
                    dim.filter(|_| kind == IteratorType::Parallel && extent > 1)
                })
                .collect()
        };
        let mut loops = BTreeMap::from([(
            self.root.0,
            own(self.root, (0..self.root.loop_count(ir)).map(Some).collect()),
        )]);
        for user in self.members() {
            let Some(outer) = loops.get(&user.0).cloned() else { continue };
            for (map, &operand) in user.maps(ir).into_iter().zip(ir.operands(user.0)) {
                let Some((member, _, point)) = self.producer(ir, operand, map.results()) else {
                    continue;
                };
                let found = own(member, point.iter().map(|index| outer[index.as_dim()?]).collect());
                let known = loops.entry(member.0).or_insert(found.clone());
                known
                    .iter_mut()
                    .zip(found)
                    .for_each(|(known, found)| *known = known.filter(|&dim| Some(dim) == found));
            }
        }
        loops
    }

    /// The loop of `op` that walks along the memory behind its operand at `position`, if one does.
    pub fn contiguous_loop(&self, ir: &Ir, op: Structured, position: usize) -> Option<usize> {
        let (mut value, mut index) =
            (ir.operand(op.0, position), op.maps(ir)[position].results().to_vec());
        while let Some((member, _, point)) = self.producer(ir, value, &index) {
            let inputs = member.inputs(ir).iter().zip(member.maps(ir));
            let (&input, map) = inputs.rev().max_by_key(|input| {
                Structured::shape_of(ir.ty(*input.0)).iter().product::<i64>()
            })?;
            (value, index) =
                (input, map.results().iter().map(|result| result.replace(&point, &[])).collect());
        }
        let last = Structured::shape_of(ir.ty(value)).iter().rposition(|&size| size > 1)?;
        let sum = tilewright_ir::affine::Linear::of(index[last])?;
        let (extents, walks) = (op.static_extents(ir), sum.terms.iter().filter(|term| term.1 == 1));
        walks.filter_map(|term| term.0.as_dim()).max_by_key(|&dim| extents[dim])
    }
}

/// The parallel loops of `op` that run more than once, in the order of its first output.
pub fn result_loops(ir: &Ir, op: Structured) -> Vec<usize> {
    let (extents, map) = (op.static_extents(ir), op.maps(ir)[op.inputs(ir).len()]);
    map.results()
        .iter()
        .filter_map(|index| index.as_dim())
        .filter(|&dim| extents[dim] > 1)
        .collect()
}

/// The loops that `op` sums over, ordered so that the last walks along its largest input.
pub(super) fn summed_loops(ir: &Ir, op: Structured) -> Vec<usize> {
    let (extents, mut loops) =
        (op.static_extents(ir), op.loops_of_type(ir, IteratorType::Reduction));
    loops.retain(|&dim| extents[dim] > 1);
    let inputs = op.inputs(ir).iter().zip(op.maps(ir));
    if let Some((_, map)) = inputs.max_by_key(|input| ir.ty(*input.0).element_count()) {
        loops.sort_by_key(|&dim| map.results().iter().rposition(|index| index.uses_dim(dim)));
    }
    loops
}
