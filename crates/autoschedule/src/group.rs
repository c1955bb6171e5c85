//! Gathers the ops that can share the loops of a later one.

use crate::graph::{Graph, Id};
use std::collections::{BTreeMap, BTreeSet};

/// An op at one level of tiling.
#[derive(Clone, Debug)]
pub struct Tile {
    pub handle: String,
    /// The largest that each loop's extent can be.
    pub extents: Vec<i64>,
    /// How many uses take it as it is, rather than tiles of it.
    pub direct_uses: usize,
}

/// The ops of one loop body that are still to be scheduled.
pub type Scope = BTreeMap<Id, Tile>;

#[derive(Clone, Debug)]
pub struct Member {
    pub id: Id,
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
    /// What `group.shared` would become.
    pub shared: &'a [bool],
}

impl Group {
    pub fn alone(graph: &Graph, scope: &Scope, root: Id) -> Self {
        let extents = &scope[&root].extents;
        let shared = (0..extents.len())
            .map(|dim| !graph.nodes[root].reduces[dim] && extents[dim] != 1)
            .collect();
        Self {
            members: vec![Member { id: root, loops: (0..extents.len()).map(Some).collect() }],
            shared,
        }
    }

    /// Takes in each producer that only members use and that `admit` likes, and all cheap ones.
    pub fn grow(
        graph: &Graph,
        scope: &Scope,
        root: Id,
        admit: impl Fn(&Candidate) -> bool,
    ) -> Self {
        let mut group = Self::alone(graph, scope, root);
        let producers =
            |id: Id| graph.nodes[id].operands.iter().filter_map(|operand| operand.producer);
        let mut frontier: BTreeSet<_> = producers(root).collect();
        while let Some(id) = frontier.pop_last() {
            let node = &graph.nodes[id];
            if !scope.contains_key(&id) || !node.is_fusable || group.members.len() >= MAX_MEMBERS {
                continue;
            }
            let uses: Vec<_> = node
                .users
                .iter()
                .filter_map(|&(user, operand)| Some((group.member(user)?, operand)))
                .collect();
            let follows = |dim: usize| {
                let mut each = uses.iter().map(|&(user, operand)| {
                    let position = graph.nodes[user.id].operands[operand]
                        .map
                        .position_of_dim(user.loops[dim]?)?;
                    node.output().map.results()[position].as_dim()
                });
                let first = each.next()?;
                first.filter(|_| each.all(|other| other == first))
            };
            let loops: Vec<_> = (0..group.shared.len()).map(follows).collect();
            let shared: Vec<_> = group
                .shared
                .iter()
                .zip(&loops)
                .map(|(&shared, own)| shared && own.is_some())
                .collect();
            if !node.is_cheap {
                let is_private = !node.escapes && uses.len() == node.users.len();
                if !is_private || !admit(&Candidate { group: &group, id, shared: &shared }) {
                    continue;
                }
                group.shared = shared;
                frontier.extend(producers(id));
            }
            group.members.push(Member { id, loops });
        }
        group
    }

    pub fn root(&self) -> Id {
        self.members[0].id
    }

    pub fn member(&self, id: Id) -> Option<&Member> {
        self.members.iter().find(|member| member.id == id)
    }

    /// The members that do real work.
    pub fn workers<'a>(&'a self, graph: &'a Graph) -> impl Iterator<Item = Id> + 'a {
        self.members
            .iter()
            .map(|member| member.id)
            .filter(|&id| id == self.root() || !graph.nodes[id].is_cheap)
    }
}

impl Member {
    /// Its extents within a tile of the root with these sizes. Zero leaves a loop whole.
    pub fn extents_within(&self, whole: &[i64], sizes: &[i64]) -> Vec<i64> {
        let mut extents = whole.to_vec();
        for (own, &size) in self.loops.iter().zip(sizes).filter(|entry| *entry.1 > 0) {
            own.iter().for_each(|&dim| extents[dim] = size);
        }
        extents
    }
}

/// A longer chain gains nothing by sharing loops, and only makes one body slow to compile.
const MAX_MEMBERS: usize = 48;
