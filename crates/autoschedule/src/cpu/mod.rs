//! The automatic schedule for a CPU. From the widest kind of kernel to the narrowest:
//!
//! - `blocks`: products and what lies between them share loops, so that intermediates stay in cache;
//! - `rows`: reductions along memory and the ops around them take one row at a time;
//! - `products`: a sum over tiles in registers, with its initializer and epilogue;
//! - `stencils`: elementwise stages that read each other at shifted places share blocks of rows;
//! - `pointwise`: a chain of elementwise ops, broadcasts and transposes.
//!
//! `survey` decides which of these an op gets, and `nest` builds the loops. The body of new loops
//! is scheduled in the same way, so a block holds rows and products.

mod blocks;
mod budgets;
mod group;
mod nest;
mod pointwise;
mod products;
mod regular;
mod rows;
mod stencils;
mod survey;

use crate::Machine;
use crate::cut::Strategy;
use crate::kernel::Kernel;
use crate::node::Node;
use crate::scope::{Id, Scope};
use nest::Nest;
use survey::{Place, Survey};
use tilewright_extensions::graph::Ahead;
use tilewright_ir::{Ir, Op};
use tilewright_transforms::refusal::Refusable;

pub struct Cpu<'a> {
    machine: &'a Machine,
    /// What is computed from the weights alone, before any call.
    ahead: Ahead,
}

impl<'a> Cpu<'a> {
    pub fn new(ir: &Ir, entry: Op, machine: &'a Machine) -> Self {
        Self { machine, ahead: Ahead::of(ir, entry) }
    }
}

impl Strategy for Cpu<'_> {
    fn takes(&self, ir: &Ir, node: &Node) -> bool {
        !self.ahead.ops.contains(&node.op.0) && regular::is_regular(ir, node)
    }

    fn is_cheap(&self, ir: &Ir, node: &Node) -> bool {
        regular::only_spreads(ir, node) || regular::is_large_pattern(ir, node, self.machine)
    }

    fn members(&self, ir: &Ir, scope: &Scope, root: Id) -> Vec<Id> {
        let survey = Survey { ir, scope, machine: self.machine, place: Place::default() };
        survey.plan(root).group().ids().collect()
    }

    fn schedule(&self, kernel: &mut Kernel, members: Scope) -> Refusable {
        // Cheap members that are still needed get kernels of their own.
        Nest::new(kernel, self.machine).schedule(members, Place::default()).map(drop)
    }
}
