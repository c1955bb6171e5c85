//! The automatic schedule for a GPU.
//!
//! `fusion` says which producers can be computed within an op's kernel, and `shapes` picks the kind
//! of kernel and its sizes from the maps and the extents. Each kernel is one `transform.tw.gpu`
//! step. Ops that no step can take are left to lowering.

mod fusion;
mod shapes;

use crate::cut::Strategy;
use crate::gather::gather;
use crate::kernel::Kernel;
use crate::node::Node;
use crate::scope::{Id, Scope};
use crate::step::Step;
use tilewright_extensions::gpu::{Group, check_member};
use tilewright_ir::{Ir, Op};
use tilewright_transforms::refusal::Refusable;

pub struct Gpu {
    pub entry: Op,
}

impl Strategy for Gpu {
    fn takes(&self, ir: &Ir, node: &Node) -> bool {
        ir.parent_op(node.op.0) == Some(self.entry) && check_member(ir, node.op.0).is_ok()
    }

    fn is_cheap(&self, ir: &Ir, node: &Node) -> bool {
        fusion::only_moves(ir, node.op)
    }

    fn members(&self, ir: &Ir, scope: &Scope, root: Id) -> Vec<Id> {
        gather(ir, scope, root, |members, new| {
            let users = scope.users(ir, new, members.iter().copied());
            let is_read =
                users.iter().any(|user| scope[user.id].op.reads_operand(ir, user.operand));
            let group = group_of(scope, members.iter().copied().chain([new]));
            is_read && (scope.is_cheap(new) || fusion::is_sound(ir, &group, scope[new].op))
        })
    }

    fn schedule(&self, kernel: &mut Kernel, members: Scope) -> Refusable {
        let group = group_of(&members, members.ids().rev());
        let shape = shapes::choose(kernel, &group);
        let ops = group.members().map(|member| kernel.handle(member.0)).collect();
        kernel.run(Step::Launch { ops, shape }).map(drop)
    }
}

fn group_of(scope: &Scope, members: impl Iterator<Item = Id>) -> Group {
    let mut ops = members.map(|id| scope[id].op);
    Group { root: ops.next().expect("a kernel has a root"), producers: ops.collect() }
}
