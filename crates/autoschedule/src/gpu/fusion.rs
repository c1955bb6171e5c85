//! Decides which ops share a kernel.
//!
//! A producer joins where its elements are then computed about once. One that only moves or spreads
//! data costs nothing to repeat, so it joins every kernel that uses it. A kernel has one kind of sum:
//! a single product with its epilogue, or the sums of whole rows.

use std::collections::BTreeSet;
use tilewright_extensions::gpu::{Axes, Group};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Op};

/// A product with a shorter side reuses too little to repay shared memory.
const LEAST_SIDE: i64 = 4;
/// A sum of fewer terms is left to one thread.
const LEAST_ROW: i64 = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Pointwise,
    Product,
    /// A long sum along memory.
    AlongRows,
    /// Any other sum, such as that over a small window.
    OwnSum,
}

pub fn volume(ir: &Ir, op: Structured, kind: IteratorType) -> i64 {
    let extents = op.static_extents(ir);
    op.loops_of_type(ir, kind).into_iter().map(|dim| extents[dim]).product()
}

pub fn form(ir: &Ir, op: Structured) -> Form {
    let (terms, alone) =
        (volume(ir, op, IteratorType::Reduction), Group { root: op, producers: Vec::new() });
    let is_reused = |found: Axes| found.sizes()[1..].iter().all(|&size| size >= LEAST_SIDE);
    let largest =
        (0..op.inputs(ir).len()).max_by_key(|&at| ir.ty(op.inputs(ir)[at]).element_count());
    let along = largest.and_then(|input| alone.contiguous_loop(ir, op, input));
    if terms == 1 {
        Form::Pointwise
    } else if Axes::of(ir, op).is_some_and(is_reused) {
        Form::Product
    } else if terms >= LEAST_ROW
        && along.is_some_and(|dim| op.iterators(ir)[dim] == IteratorType::Reduction)
    {
        Form::AlongRows
    } else {
        Form::OwnSum
    }
}

pub fn only_moves(ir: &Ir, op: Structured) -> bool {
    op.is_all_parallel(ir) && ir.children(op.0).count() == 1 && op.inputs(ir).len() <= 1
}

/// The root's loops that count the rows of every sum along rows in `group`, if those agree.
pub fn row_loops(ir: &Ir, group: &Group) -> Option<BTreeSet<usize>> {
    let loops = group.loops(ir);
    let mut each =
        group.members().filter(|&member| form(ir, member) == Form::AlongRows).map(|member| {
            let (extents, own) =
                (member.static_extents(ir), member.loops_of_type(ir, IteratorType::Parallel));
            own.into_iter()
                .filter(|&dim| extents[dim] > 1)
                .map(|dim| loops.get(&member.0)?[dim])
                .collect::<Option<BTreeSet<_>>>()
        });
    let first = each.next()??;
    each.all(|other| other.as_ref() == Some(&first)).then_some(first)
}

fn users(ir: &Ir, op: Op) -> impl Iterator<Item = Op> + '_ {
    ir.results(op).iter().flat_map(|&result| ir.users(result))
}

/// Whether `new`, which has just joined `group` and has no user outside it, should stay.
pub fn is_sound(ir: &Ir, group: &Group, new: Structured) -> bool {
    let forms: Vec<_> = group.members().map(|member| form(ir, member)).collect();
    let count = |wanted: Form| forms.iter().filter(|&&form| form == wanted).count();
    // The points that ask for it, through any ops that spread it.
    let size = volume(ir, new, IteratorType::Parallel);
    let is_once = demand(ir, group, new) <= size;
    match form(ir, new) {
        _ if count(Form::AlongRows) > 0 && count(Form::Product) + count(Form::OwnSum) > 0 => false,
        Form::Pointwise => {
            is_once
                || count(Form::AlongRows) > 0
                    && row_loops(ir, group).is_some_and(|rows| {
                        let extents = group.root.static_extents(ir);
                        size <= rows.iter().map(|&dim| extents[dim]).product()
                    })
        }
        Form::Product => {
            count(Form::Product) + count(Form::OwnSum) == 1 && Axes::within(ir, group).is_some()
        }
        Form::OwnSum => count(Form::Product) + count(Form::OwnSum) == 1 && is_once,
        Form::AlongRows => row_loops(ir, group).is_some(),
    }
}

/// About how many times a kernel asks for an element of `member`, with a use within a row's sum
/// counted once.
fn demand(ir: &Ir, group: &Group, member: Structured) -> i64 {
    let users = group.members().filter(|user| users(ir, member.0).any(|op| op == user.0));
    let asks = |user: Structured| {
        let uses = ir
            .operands(user.0)
            .iter()
            .enumerate()
            .filter(|operand| ir.defining_op(*operand.1) == Some(member.0));
        let is_input = uses.into_iter().any(|operand| operand.0 < user.inputs(ir).len());
        let terms = if is_input { volume(ir, user, IteratorType::Reduction) } else { 1 };
        let own = volume(ir, user, IteratorType::Parallel);
        let points = if user.0 != group.root.0 && only_moves(ir, user) {
            demand(ir, group, user).max(own)
        } else {
            own
        };
        points.saturating_mul(terms)
    };
    users.map(asks).max().unwrap_or(0)
}
