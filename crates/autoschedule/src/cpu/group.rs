//! Ops that share the loops of the last of them, and how their own loops run with those.

use super::regular::is_fusable;
use crate::gather::gather;
use crate::scope::{Id, Scope, User};
use tilewright_ir::Ir;

#[derive(Clone, Debug)]
pub struct Member {
    pub id: Id,
    pub is_cheap: bool,
    /// For each loop of the group's root, the member's loop that runs with it.
    pub loops: Vec<Option<usize>>,
}

#[derive(Clone, Debug)]
pub struct Group {
    /// The root, then its producers from the last to the first.
    pub members: Vec<Member>,
    /// The root's loops that can be tiled with no member computing anything twice.
    pub shared: Vec<bool>,
}

/// A producer that could join a group.
pub struct Candidate<'a> {
    pub group: &'a Group,
    pub id: Id,
    pub users: &'a [User],
    /// As [`Member::loops`].
    pub loops: &'a [Option<usize>],
    /// What `group.shared` would become.
    pub shared: &'a [bool],
}

impl Group {
    pub fn alone(scope: &Scope, root: Id) -> Self {
        let node = &scope[root];
        let shared = node.loops().map(|dim| !node.reduces[dim] && node.extents[dim] != 1).collect();
        let member = Member { id: root, is_cheap: false, loops: node.loops().map(Some).collect() };
        Self { members: vec![member], shared }
    }

    /// Takes in each producer that only members use and that `admit` likes, and all cheap ones.
    pub fn grow(ir: &Ir, scope: &Scope, root: Id, admit: impl Fn(&Candidate) -> bool) -> Self {
        let mut group = Self::alone(scope, root);
        gather(ir, scope, root, |members, id| {
            if !is_fusable(ir, &scope[id]) {
                return false;
            }
            let users = scope.users(ir, id, members.iter().copied());
            let loops: Vec<_> =
                (0..group.shared.len()).map(|dim| group.follower(scope, id, &users, dim)).collect();
            let is_cheap = scope.is_cheap(id);
            if !is_cheap {
                let both = group.shared.iter().zip(&loops);
                let shared: Vec<_> = both.map(|(&shared, own)| shared && own.is_some()).collect();
                if !admit(&Candidate {
                    group: &group,
                    id,
                    users: &users,
                    loops: &loops,
                    shared: &shared,
                }) {
                    return false;
                }
                group.shared = shared;
            }
            group.members.push(Member { id, is_cheap, loops });
            true
        });
        group
    }

    /// The loop of `producer` that runs with the root's loop `dim`, if all its users agree on one.
    fn follower(&self, scope: &Scope, producer: Id, users: &[User], dim: usize) -> Option<usize> {
        let mut each = users.iter().map(|user| {
            let map = scope[user.id].operands[user.operand].map;
            let position = map.position_of_dim(self.loop_of(user.id, dim)?)?;
            scope[producer].output().map.results()[position].as_dim()
        });
        let first = each.next()?;
        first.filter(|_| each.all(|other| other == first))
    }

    pub fn root(&self) -> Id {
        self.members[0].id
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> + '_ {
        self.members.iter().map(|member| member.id)
    }

    /// The members that do real work.
    pub fn workers(&self) -> impl Iterator<Item = Id> + '_ {
        self.members.iter().filter(|member| !member.is_cheap).map(|member| member.id)
    }

    /// The loop of a member that runs with the root's loop `dim`.
    pub fn loop_of(&self, member: Id, dim: usize) -> Option<usize> {
        self.members.iter().find(|other| other.id == member)?.loops[dim]
    }

    /// The root's loop that runs with a member's loop `own`, if it is shared.
    pub fn root_loop(&self, member: Id, own: usize) -> Option<usize> {
        (0..self.shared.len())
            .find(|&dim| self.loop_of(member, dim) == Some(own))
            .filter(|&dim| self.shared[dim])
    }

    /// What a member's extents would be in a tile of the root. A size of zero leaves a loop whole.
    pub fn extents_within(&self, scope: &Scope, member: Id, sizes: &[i64]) -> Vec<i64> {
        let mut extents = scope[member].typical_extents();
        for (dim, &size) in sizes.iter().enumerate().filter(|entry| *entry.1 > 0) {
            self.loop_of(member, dim).into_iter().for_each(|own| extents[own] = size);
        }
        extents
    }
}
