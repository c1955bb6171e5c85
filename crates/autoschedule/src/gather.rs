//! Gathers the producers that are to be computed within an op's loops, for a CPU and a GPU alike.

use crate::scope::{Id, Scope, is_private_to};
use std::collections::BTreeSet;
use tilewright_ir::Ir;

/// A longer chain gains nothing by sharing loops, and only makes one body slow to compile.
const MAX_MEMBERS: usize = 48;

/// `root`, then the producers that join it, from the last to the first.
///
/// `admit` is asked about each producer of a member, once all its users have been decided. Unless a
/// producer is cheap, it must have no other user, since its work would be done twice.
pub fn gather(
    ir: &Ir,
    scope: &Scope,
    root: Id,
    mut admit: impl FnMut(&[Id], Id) -> bool,
) -> Vec<Id> {
    let mut members = vec![root];
    let mut member_ops = vec![scope.op(root)];
    let mut frontier = BTreeSet::from_iter(scope.producers(ir, root));
    while let Some(next) = frontier.pop_last().filter(|_| members.len() < MAX_MEMBERS) {
        let may_move = scope.is_cheap(next) || is_private_to(ir, scope.op(next), &member_ops);
        if may_move && admit(&members, next) {
            members.push(next);
            member_ops.push(scope.op(next));
            frontier.extend(scope.producers(ir, next));
        }
    }
    members
}
