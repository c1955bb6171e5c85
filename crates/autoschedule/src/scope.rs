//! The ops of one level of a loop nest that are still to be scheduled, and which feeds which.

use crate::node::{Node, is_part};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use tilewright_extensions::labels;
use tilewright_ir::dialects::tensor;
use tilewright_ir::{Ir, Op, Use, Value};

/// Orders ops as the program does. A tile has the id of the op that it was cut from.
pub type Id = usize;

#[derive(Clone, Debug)]
pub struct Entry {
    pub node: Node,
    /// Whether it costs so little that each of its users computes it again.
    pub is_cheap: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Scope {
    entries: BTreeMap<Id, Entry>,
    ids: FxHashMap<Op, Id>,
}

/// An operand of an op in the scope.
#[derive(Clone, Copy, Debug)]
pub struct User {
    pub id: Id,
    pub operand: usize,
}

impl std::ops::Index<Id> for Scope {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.entries[&id].node
    }
}

impl FromIterator<(Id, Entry)> for Scope {
    fn from_iter<I: IntoIterator<Item = (Id, Entry)>>(entries: I) -> Self {
        let mut scope = Self::default();
        entries.into_iter().for_each(|(id, entry)| scope.insert(id, entry));
        scope
    }
}

impl Scope {
    pub fn insert(&mut self, id: Id, entry: Entry) {
        self.remove(id);
        self.ids.insert(entry.node.op.0, id);
        self.entries.insert(id, entry);
    }

    pub fn remove(&mut self, id: Id) -> Option<Entry> {
        let entry = self.entries.remove(&id)?;
        self.ids.remove(&entry.node.op.0);
        Some(entry)
    }

    /// Moves these ops to a scope of their own.
    pub fn take(&mut self, ids: impl IntoIterator<Item = Id>) -> Self {
        ids.into_iter().filter_map(|id| Some((id, self.remove(id)?))).collect()
    }

    pub fn entry(&self, id: Id) -> &Entry {
        &self.entries[&id]
    }

    pub fn op(&self, id: Id) -> Op {
        self[id].op.0
    }

    pub fn id_of(&self, op: Op) -> Option<Id> {
        self.ids.get(&op).copied()
    }

    pub fn contains(&self, id: Id) -> bool {
        self.entries.contains_key(&id)
    }

    pub fn is_cheap(&self, id: Id) -> bool {
        self.entries[&id].is_cheap
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + '_ {
        self.entries.keys().copied()
    }

    /// The op that gives this operand, if it is in the scope and in the same block.
    pub fn producer(&self, ir: &Ir, user: User) -> Option<Id> {
        let op = self.op(user.id);
        let mut producer = ir.defining_op(ir.operand(op, user.operand))?;
        while is_retyping(ir, producer) {
            producer = ir.defining_op(ir.operand(producer, 0))?;
        }
        self.id_of(producer).filter(|_| ir.parent_block(producer) == ir.parent_block(op))
    }

    pub fn producers(&self, ir: &Ir, id: Id) -> Vec<Id> {
        let operands = 0..self[id].operands.len();
        operands.filter_map(|operand| self.producer(ir, User { id, operand })).collect()
    }

    /// The operands of `among` that `id` gives.
    pub fn users(&self, ir: &Ir, id: Id, among: impl IntoIterator<Item = Id>) -> Vec<User> {
        let operands =
            |id: Id| (0..self[id].operands.len()).map(move |operand| User { id, operand });
        let all = among.into_iter().filter(|&user| self.contains(user)).flat_map(operands);
        all.filter(|&user| self.producer(ir, user) == Some(id)).collect()
    }
}

/// Whether `op` is a cast that tiling has put between two tiles. One that the program had is
/// labelled, and stays a boundary.
fn is_retyping(ir: &Ir, op: Op) -> bool {
    ir.is::<tensor::Cast>(op) && labels::of(ir, op).is_none()
}

/// Whether only `users` take the results of `op`, and take them whole.
pub fn is_private_to(ir: &Ir, op: Op, users: &[Op]) -> bool {
    let is_ours = |user: Op| {
        users.contains(&user)
            || ir.is::<tensor::Dim>(user)
            || is_retyping(ir, user) && is_private_to(ir, user, users)
    };
    ir.results(op).iter().all(|&result| ir.users(result).all(is_ours))
}

/// Whether the elements of `op`'s results go to any op for which `counts` holds.
pub fn is_used_by(ir: &Ir, op: Op, counts: &dyn Fn(Op) -> bool) -> bool {
    let leads_there = |found: Use| match found.op {
        user if ir.is::<tensor::Dim>(user) => false,
        user if is_part(ir, user) => is_used_by(ir, user, counts),
        user => counts(user),
    };
    ir.results(op).iter().any(|&result: &Value| ir.uses(result).any(leads_there))
}
