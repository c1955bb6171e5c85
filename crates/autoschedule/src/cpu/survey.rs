//! Looks at an op and its producers, and says what kind of kernel they are to become.

use super::blocks::Blocks;
use super::budgets::{LEAST_REUSE, LEAST_THREADED_WORK};
use super::group::{Candidate, Group};
use super::stencils::Stencil;
use crate::Machine;
use crate::node::Operand;
use crate::scope::{Id, Scope, User};
use tilewright_analysis::dependence::looks_up;
use tilewright_ir::Ir;

/// How one op is vectorized.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Pointwise,
    /// A reduction along memory, whose lanes are summed at the end.
    AlongRows,
    /// A reduction across memory, with one sum in each lane.
    Product,
}

/// Where in the loop nest a scope lies.
#[derive(Clone, Copy, Default)]
pub struct Place {
    /// Within a parallel loop.
    pub is_threaded: bool,
    /// Within loops that take one row at a time.
    pub is_row: bool,
    /// Within the blocks of a stencil.
    pub is_in_stencil: bool,
}

impl Place {
    /// Within new loops.
    pub fn inside(self, is_threaded: bool) -> Self {
        Self { is_threaded: self.is_threaded || is_threaded, ..self }
    }
}

pub enum Plan {
    Blocks(Blocks),
    Rows {
        group: Group,
        sum: Id,
    },
    /// A sum within loops over rows, whose row is too long or too ragged to be one vector.
    OneRow(Group),
    Product {
        group: Group,
        sum: Id,
    },
    Stencil(Stencil),
    Pointwise(Group),
}

impl Plan {
    pub fn group(&self) -> &Group {
        match self {
            Self::Blocks(Blocks { group, .. })
            | Self::Rows { group, .. }
            | Self::OneRow(group)
            | Self::Product { group, .. }
            | Self::Stencil(Stencil { group, .. })
            | Self::Pointwise(group) => group,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub ir: &'a Ir,
    pub scope: &'a Scope,
    pub machine: &'a Machine,
    pub place: Place,
}

impl Survey<'_> {
    pub fn plan(&self, root: Id) -> Plan {
        if let Some(blocks) = self.blocks(root) {
            return Plan::Blocks(blocks);
        }
        if let Some(rows) = self.rows(root) {
            return rows;
        }
        let group = self.register_group(root);
        let sum = self.first_of(&group, Form::Product);
        match sum {
            Some(sum) => Plan::Product { group, sum },
            None if self.place.is_in_stencil => Plan::Pointwise(group),
            None => self.stencil(&group).map_or(Plan::Pointwise(group), Plan::Stencil),
        }
    }

    pub fn form(&self, id: Id) -> Form {
        let node = &self.scope[id];
        if !node.sums() {
            return Form::Pointwise;
        }
        let Some(lane) = node.output().contiguous.filter(|&dim| node.extents[dim] != 1) else {
            return Form::AlongRows;
        };
        let long = self.machine.lanes(node.element_bytes).min(node.extent(lane));
        let streams = |input: &Operand| {
            input.contiguous.is_some_and(|dim| node.reduces[dim] && node.extent(dim) >= long)
                && node.reuse(input) < LEAST_REUSE
        };
        if node.largest_input().is_some_and(streams) { Form::AlongRows } else { Form::Product }
    }

    pub fn first_of(&self, group: &Group, form: Form) -> Option<Id> {
        group.workers().find(|&id| self.form(id) == form)
    }

    /// The elementwise ops that end in `root`, with at most one product and its initializer.
    pub(super) fn register_group(&self, root: Id) -> Group {
        let lane = self.scope[root].output().contiguous;
        Group::grow(self.ir, self.scope, root, |&Candidate { group, id, users, shared, .. }| {
            let feeds_sum = |user: &User| {
                self.form(user.id) != Form::Pointwise
                    && user.operand < self.scope[user.id].input_count
            };
            let keeps_lane = |user: &User| {
                let own = lane.and_then(|lane| group.loop_of(user.id, lane));
                own.is_some() && self.scope[user.id].operands[user.operand].contiguous == own
            };
            if shared != group.shared || users.iter().any(feeds_sum) {
                return false;
            }
            match self.form(id) {
                // Along other lanes, a lookup of a row would be a gather.
                Form::Pointwise => {
                    !looks_up(self.ir, self.scope[id].op) || users.iter().all(keeps_lane)
                }
                Form::AlongRows => false,
                Form::Product => {
                    self.first_of(group, Form::Product).is_none() && users.iter().all(keeps_lane)
                }
            }
        })
    }

    /// The lanes of one vector of a group's widest element.
    pub fn lanes(&self, group: &Group) -> i64 {
        let present = group.ids().filter(|&id| self.scope.contains(id));
        self.machine.lanes(present.map(|id| self.scope[id].element_bytes).max().unwrap_or(4))
    }

    pub fn deserves_threads(&self, group: &Group) -> bool {
        let work = |id: Id| self.scope[id].points().saturating_mul(self.scope[id].cost);
        let total = group.workers().map(work).fold(0, i64::saturating_add);
        !self.place.is_threaded
            && self.machine.threads > 1
            && total / self.lanes(group) >= LEAST_THREADED_WORK
    }
}
