//! Builds the loop nest of one kernel: tiles groups, packs inputs, and vectorizes what is left.

use super::group::Group;
use super::survey::{Place, Plan, Survey};
use crate::Machine;
use crate::kernel::Kernel;
use crate::scope::{Entry, Id, Scope, is_used_by};
use crate::step::{Cut, Handle, Step};
use rustc_hash::FxHashSet;
use tilewright_ir::{Diagnostic, Op};
use tilewright_transforms::refusal::Refusable;

pub struct Nest<'n, 'k, 'ir> {
    pub kernel: &'n mut Kernel<'k, 'ir>,
    pub machine: &'n Machine,
    /// The ops whose work their tiles now do. They stay behind until dead code is removed.
    absorbed: FxHashSet<Op>,
}

impl<'n, 'k, 'ir> Nest<'n, 'k, 'ir> {
    pub fn new(kernel: &'n mut Kernel<'k, 'ir>, machine: &'n Machine) -> Self {
        Self { kernel, machine, absorbed: FxHashSet::default() }
    }

    pub fn survey<'a>(&'a self, scope: &'a Scope, place: Place) -> Survey<'a> {
        Survey { ir: self.kernel, scope, machine: self.machine, place }
    }

    /// Schedules all of `scope` but its cheap ops, which it gives back.
    pub fn schedule(&mut self, mut scope: Scope, place: Place) -> Refusable<Scope> {
        loop {
            let Some(root) = scope.ids().rfind(|&id| !scope.is_cheap(id)) else { return Ok(scope) };
            match self.survey(&scope, place).plan(root) {
                Plan::Blocks(blocks) => self.blocks(&mut scope, blocks, place)?,
                Plan::Rows { group, sum } => self.rows(&mut scope, &group, sum, place)?,
                Plan::OneRow(group) => self.one_row(&mut scope, &group, place)?,
                Plan::Product { group, sum } => self.product(&mut scope, &group, sum, place)?,
                Plan::Stencil(stencil) => self.stencil(&mut scope, stencil, place)?,
                Plan::Pointwise(group) => self.pointwise(&mut scope, &group, place)?,
            }
        }
    }

    /// Schedules the tiles within new loops.
    pub fn schedule_body(&mut self, scope: Scope, place: Place) -> Refusable {
        let cheap = self.schedule(scope, place)?;
        self.vectorize(&cheap)
    }

    /// Takes a group out of `scope`, tiles it, and gives the tiles. Cheap members stay in `scope`
    /// too, for their other users.
    pub fn tile(&mut self, scope: &mut Scope, group: &Group, cut: Cut) -> Refusable<Scope> {
        let Some(cut) = effective(cut, &scope[group.root()].extents) else {
            return Ok(scope.take(group.workers()));
        };
        let members: Vec<_> = group.ids().filter(|&id| scope.contains(id)).collect();
        let ops = members.iter().map(|&id| self.kernel.handle(scope.op(id))).collect();
        let mut tiles = Scope::default();
        for (id, handle) in members.into_iter().zip(self.kernel.run(Step::Tile { ops, cut })?) {
            let (whole, is_cheap) = (scope.op(id), scope.is_cheap(id));
            match *self.kernel.ops(handle) {
                [tile, ..] => tiles
                    .insert(id, Entry { node: self.kernel.successor(tile, &scope[id]), is_cheap }),
                [] if is_cheap => {}
                [] => {
                    return Err(Diagnostic::error(
                        self.kernel.loc(whole),
                        "no tile takes a part of this op",
                    ));
                }
            }
            if !is_cheap {
                self.absorbed.extend(self.kernel.ops(self.kernel.handle(whole)));
                scope.remove(id);
            }
        }
        Ok(tiles)
    }

    /// Tiles a group into blocks, if `cut` makes more than one, and lets `body` go on with those.
    pub fn within(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        cut: Cut,
        body: impl FnOnce(&mut Self, &mut Scope) -> Refusable,
    ) -> Refusable {
        let Some(cut) = effective(cut, &scope[group.root()].extents) else {
            return body(self, scope);
        };
        let mut blocks = self.tile(scope, group, cut)?;
        body(self, &mut blocks)?;
        self.vectorize(&blocks)
    }

    /// Whether [`Self::specialize`] applies.
    pub fn can_specialize(&self, scope: &Scope, group: &Group) -> bool {
        let is_single = |id: Id| self.kernel.ops(self.kernel.handle(scope.op(id))).len() == 1;
        group.ids().all(|id| {
            scope.contains(id) && is_single(id) && scope[id].op.is_on_tensors(self.kernel)
        })
    }

    /// Takes a group out of `scope`, and gives its copies for calls in which loop `dim` of `member`
    /// is at most `bound` long, and those for other calls.
    pub fn specialize(
        &mut self,
        scope: &mut Scope,
        group: &Group,
        member: Id,
        dim: usize,
        bound: i64,
    ) -> Refusable<[Scope; 2]> {
        let members: Vec<_> = group.ids().collect();
        let ops = members.iter().map(|&id| self.kernel.handle(scope.op(id))).collect();
        let member = members.iter().position(|&id| id == member).expect("a member of the group");
        let copies = self.kernel.run(Step::Specialize { ops, member, dim, bound })?;
        let version = |handles: &[Handle]| {
            let entry = |(&id, &handle): (&Id, &Handle)| {
                let node = self.kernel.successor(self.kernel.ops(handle)[0], &scope[id]);
                (id, Entry { node, is_cheap: scope.is_cheap(id) })
            };
            members.iter().zip(handles).map(entry).collect()
        };
        let versions = [version(&copies[..members.len()]), version(&copies[members.len()..])];
        self.absorbed.extend(group.workers().map(|id| scope.op(id)));
        scope.take(group.workers());
        Ok(versions)
    }

    /// Leaves out what nothing needs any more, and a fill of unbounded size, which lowering
    /// vectorizes by itself.
    pub fn vectorize(&mut self, tiles: &Scope) -> Refusable {
        let is_live = |user: Op| !self.absorbed.contains(&user);
        let is_wanted = |id: Id| {
            let ops = self.kernel.ops(self.kernel.handle(tiles.op(id)));
            let is_needed = |&op: &Op| is_used_by(self.kernel, op, &is_live);
            tiles[id].is_bounded() && (!tiles.is_cheap(id) || ops.iter().any(is_needed))
        };
        let wanted = tiles.ids().filter(|&id| is_wanted(id));
        let handles: Vec<Handle> = wanted.map(|id| self.kernel.handle(tiles.op(id))).collect();
        if !handles.is_empty() {
            self.kernel.run(Step::Vectorize(handles))?;
        }
        Ok(())
    }

    /// Gives an op a dense copy of one input, in which its loop `last` walks along memory. An input
    /// with windows is left as it is.
    pub fn pack(
        &mut self,
        scope: &mut Scope,
        id: Id,
        input: usize,
        last: usize,
        place: Place,
    ) -> Refusable {
        let Some(loops) = scope[id].operands[input].map.as_projected_permutation() else {
            return Ok(());
        };
        let mut order: Vec<_> = (0..loops.len() as i64).collect();
        order.sort_by_key(|&position| loops[position as usize] == last);
        let op = self.kernel.handle(scope.op(id));
        self.copy_input(scope, id, Step::Pack { op, input, order }, place)
    }

    /// Runs a step that gives an op a copy to read, and schedules the copying.
    pub fn copy_input(&mut self, scope: &mut Scope, id: Id, step: Step, place: Place) -> Refusable {
        let made = self.kernel.run(step)?;
        let [reader, copy] = [0, 1].map(|result| self.kernel.ops(made[result])[0]);
        scope
            .insert(id, Entry { node: self.kernel.successor(reader, &scope[id]), is_cheap: false });
        let copy =
            Scope::from_iter([(id, Entry { node: self.kernel.node(copy), is_cheap: false })]);
        self.schedule_body(copy, place)
    }
}

/// `cut` without the sizes that take a whole loop, unless all do.
fn effective(mut cut: Cut, extents: &[i64]) -> Option<Cut> {
    for (dim, &extent) in extents.iter().enumerate() {
        if !cut.cuts_loop(dim, extent) {
            cut.sizes[dim] = 0;
        }
    }
    cut.cuts(extents).then_some(cut)
}
