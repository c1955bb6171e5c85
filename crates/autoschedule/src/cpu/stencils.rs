//! Elementwise stages that read each other at shifted places, as a blur's do, share blocks of rows.
//! Each block computes the few rows of an earlier stage that it has in common with the next again.

use super::budgets::intermediate_bytes;
use super::group::Group;
use super::nest::Nest;
use super::survey::{Form, Place, Survey};
use crate::node::parts;
use crate::scope::{Id, Scope};
use crate::step::Cut;
use tilewright_extensions::halos::Shift;
use tilewright_ir::dialects::tensor;
use tilewright_ir::{Op, Value};
use tilewright_transforms::refusal::Refusable;

/// A block has at least this many times the rows that it computes twice.
const LEAST_ROWS_PER_HALO: i64 = 8;
/// With more ops than this, one body would be slow to compile.
const MAX_MEMBERS: usize = 96;

pub struct Stencil {
    pub group: Group,
    cut: Cut,
}

impl Survey<'_> {
    /// The plan for `last`, if that is a stage after others whose results would leave the cache.
    pub(super) fn stencil(&self, last: &Group) -> Option<Stencil> {
        let root = &self.scope[last.root()];
        let is_large =
            root.is_bounded() && root.points().saturating_mul(root.element_bytes) > self.machine.l2;
        if !is_large || !self.is_stage(last) {
            return None;
        }
        let (mut group, mut halos) = (last.clone(), vec![0; root.extents.len()]);
        while let Some((stage, shifts)) =
            self.earlier_stage(&group).filter(|_| group.members.len() < MAX_MEMBERS)
        {
            for (dim, halo) in halos.iter_mut().enumerate() {
                let along = || shifts.iter().map(|shift| shift.offsets[dim]);
                *halo += along().max().unwrap_or(0) - along().min().unwrap_or(0);
            }
            let known: Vec<_> = group.ids().collect();
            group
                .members
                .extend(stage.members.into_iter().filter(|member| !known.contains(&member.id)));
        }
        if group.members.len() == last.members.len() {
            return None;
        }

        // Outer dimensions go one by one, down to the first that has a halo or makes a block small enough.
        let (mut sizes, mut bytes) = (vec![0; halos.len()], root.points() * root.element_bytes);
        for (dim, &extent) in root.extents.iter().enumerate().take(halos.len() - 1) {
            bytes /= extent;
            sizes[dim] = (intermediate_bytes(self.machine) / bytes)
                .max(LEAST_ROWS_PER_HALO * halos[dim])
                .max(1);
            sizes[dim] = parts(extent, parts(extent, sizes[dim]));
            if sizes[dim] > 1 {
                break;
            }
        }
        let cut =
            Cut::sequential(&sizes, &root.loop_order()).threaded_if(self.deserves_threads(&group));
        cut.cuts(&root.extents).then_some(Stencil { group, cut })
    }

    /// Whether the ops are elementwise, and walk all that they read in the order of its memory.
    fn is_stage(&self, group: &Group) -> bool {
        group.workers().all(|id| {
            let node = &self.scope[id];
            let mut maps =
                node.operands.iter().map(|operand| operand.map.as_projected_permutation());
            self.form(id) == Form::Pointwise
                && node.op.is_on_tensors(self.ir)
                && node.output().map.is_identity()
                && node.extents.len() == self.scope[group.root()].extents.len()
                && maps.all(|loops| loops.is_some_and(|loops| loops.is_sorted()))
        })
    }

    /// A stage of which only `group` reads, and only through shifts.
    fn earlier_stage(&self, group: &Group) -> Option<(Group, Vec<Shift>)> {
        let (ir, members) = (self.ir, Vec::from_iter(group.ids().map(|id| self.scope.op(id))));
        let is_ours = |value: Value| {
            let reads = |user: Op| members.contains(&user) || ir.is::<tensor::Dim>(user);
            ir.users(value).all(reads)
                && ir.ty(value).rank() == self.scope[group.root()].extents.len()
        };
        let stage_behind = |&operand: &Value| {
            let source = Shift::of(ir, operand)?.source;
            let producer: Id = self.scope.id_of(ir.defining_op(source)?)?;
            let is_free = ir.parent_block(self.scope.op(producer)) == ir.parent_block(members[0])
                && !self.scope.is_cheap(producer)
                && ir.results(self.scope.op(producer)).len() == 1
                && !group.ids().any(|id| id == producer);
            let shift =
                |user: Op| Shift::of(ir, *ir.results(user).first().filter(|&&part| is_ours(part))?);
            let shifts =
                ir.users(source).filter(|_| is_free).map(shift).collect::<Option<Vec<_>>>()?;
            let stage = (shifts.len() > 1).then(|| self.register_group(producer))?;
            self.is_stage(&stage).then_some((stage, shifts))
        };
        let inputs = group.workers().flat_map(|id| self.scope[id].op.inputs(ir));
        inputs.into_iter().find_map(stage_behind)
    }
}

impl Nest<'_, '_, '_> {
    pub fn stencil(&mut self, scope: &mut Scope, plan: Stencil, place: Place) -> Refusable {
        let note = "{} and the stages before it share blocks of rows, each with a halo.";
        self.kernel.note(scope.op(plan.group.root()), note);
        let inside = Place { is_in_stencil: true, ..place.inside(plan.cut.is_threaded) };
        let blocks = self.tile(scope, &plan.group, plan.cut)?;
        self.schedule_body(blocks, inside)
    }
}
