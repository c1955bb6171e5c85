//! Loops that run once or never, and carried values that never change or are never needed.

use super::casts::uncast;
use super::{Applied, require, retype, set_list};
use crate::emit;
use tilewright_ir::dialects::{arith, scf, tensor};
use tilewright_ir::interfaces::{Loop, Slice, constant_int, fold_mixed, trip_count};
use tilewright_ir::{Ir, Mixed, NewOp, Op, Pattern, Rewriter, Value, ValueDef};

pub(crate) static CANONICAL: &[Pattern] = &[
    Pattern::on(scf::For::KIND, inline_short_for),
    Pattern::on(scf::For::KIND, drop_idle_carried),
    Pattern::on(scf::For::KIND, absorb_casts),
    Pattern::on(scf::Forall::KIND, fold_forall_bounds),
    Pattern::on(scf::Forall::KIND, drop_single_iterations),
    Pattern::on(scf::Forall::KIND, drop_idle_outputs),
    Pattern::on(scf::Forall::KIND, absorb_casts),
    Pattern::on(scf::Parallel::KIND, drop_single_iterations),
];

const FORALL_BOUNDS: [&str; 3] = ["staticLowerBound", "staticUpperBound", "staticStep"];

/// The number of iterations, also where the bounds are values a constant apart.
pub(crate) fn iterations(ir: &Ir, [lower, upper, step]: [Mixed; 3]) -> Option<i64> {
    let added = || {
        let sum = ir
            .defined_by::<arith::AddI>(upper.as_value()?)
            .filter(|sum| Mixed::Value(sum.lhs(ir)) == lower)?;
        constant_int(ir, sum.rhs(ir)).filter(|_| ir.ty(sum.lhs(ir)).is_index())
    };
    trip_count([lower, upper, step]).or_else(|| trip_count([0.into(), added()?.into(), step]))
}

/// The iterations of an `scf.for`. Those of an unsigned one count only where signs cannot matter.
pub(crate) fn for_iterations(ir: &Ir, op: Op) -> Option<i64> {
    let range = Loop(op).ranges(ir)?[0];
    let is_plain = ir.attr(op, "unsignedCmp").is_none()
        || range.iter().all(|bound| bound.as_const() >= Some(0));
    iterations(ir, range)
        .filter(|_| is_plain && !ir.ty(Loop(op).induction_variables(ir)[0]).is_bool())
}

fn inline_short_for(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, body) = (scf::For(op), rw.body(op));
    let only_yields_outside = || {
        rw.first_op(body) == rw.last_op(body)
            && !rw.yielded(body).iter().any(|&value| rw.is_defined_inside(value, op))
    };
    let results = match for_iterations(rw, op)? {
        0 => this.init_args(rw).to_vec(),
        count if count == 1 || only_yields_outside() => {
            let arguments = [&[this.lower_bound(rw)], this.init_args(rw)].concat();
            rw.inline_block(body, &arguments)
        }
        _ => return None,
    };
    rw.replace_op(op, &results);
    Some(())
}

/// Replaces `op` by a copy that takes over its regions, and
/// lacks each result that has a stand-in.
pub(crate) fn without_results(rw: &mut Rewriter, op: Op, stand_ins: &[Option<Value>]) -> Op {
    let mut new = NewOp::like(rw, op);
    new.result_types = new
        .result_types
        .iter()
        .zip(stand_ins)
        .filter(|entry| entry.1.is_none())
        .map(|entry| *entry.0)
        .collect();
    for old in rw.regions(op).to_vec() {
        new.regions.push(rw.new_region());
        rw.move_region(old, new.regions[new.regions.len() - 1]);
    }
    let new = rw.before(op).create(new);
    let mut kept = rw.results(new).iter().copied();
    let results: Vec<_> =
        stand_ins.iter().filter_map(|stand_in| stand_in.or_else(|| kept.next())).collect();
    rw.replace_op_by(op, new, &results);
    new
}

/// `values` without those that have a stand-in.
pub(crate) fn remaining(values: &[Value], stand_ins: &[Option<Value>]) -> Vec<Value> {
    values.iter().zip(stand_ins).filter(|entry| entry.1.is_none()).map(|entry| *entry.0).collect()
}

/// Drops the carried values or shared outputs that `is_idle` picks. Their inits stand in for them.
fn drop_carried(rw: &mut Rewriter, op: Op, is_idle: impl Fn(&Ir, usize) -> bool) -> Applied {
    let (inits, carried, body) =
        (Loop(op).inits(rw).to_vec(), Loop(op).carried(rw).to_vec(), rw.body(op));
    let stand_ins: Vec<_> =
        inits.iter().enumerate().map(|(at, &init)| is_idle(rw, at).then_some(init)).collect();
    require(stand_ins.iter().any(Option::is_some))?;
    let (first, terminator) = (Loop(op).induction_variables(rw).len(), rw.last_op(body)?);
    for (&argument, init) in
        carried.iter().zip(&stand_ins).filter_map(|(argument, init)| Some((argument, (*init)?)))
    {
        writes_into(rw, terminator, argument).into_iter().for_each(|write| rw.erase(write));
        rw.replace_uses(argument, init);
    }
    rw.set_operands(terminator, &remaining(rw.operands(terminator), &stand_ins));
    rw.erase_arguments(body, |at| at >= first && stand_ins[at - first].is_some());
    rw.set_operand_group(op, 3, &remaining(&inits, &stand_ins));
    without_results(rw, op, &stand_ins);
    Some(())
}

fn drop_idle_carried(rw: &mut Rewriter, op: Op) -> Applied {
    drop_carried(rw, op, |ir, at| {
        let (argument, next) = (Loop(op).carried(ir)[at], ir.yielded(ir.body(op))[at]);
        next == argument
            || next == Loop(op).inits(ir)[at]
            || !(ir.is_used(argument) || ir.is_used(ir.result(op, at)))
    })
}

/// The parallel insertions in `terminator` that write to the shared output `argument`.
fn writes_into(ir: &Ir, terminator: Op, argument: Value) -> Vec<Op> {
    ir.children(terminator).filter(|&write| ir.operands(write).get(1) == Some(&argument)).collect()
}

fn drop_idle_outputs(rw: &mut Rewriter, op: Op) -> Applied {
    let terminator = rw.last_op(rw.body(op))?;
    drop_carried(rw, op, |ir, at| {
        !ir.is_used(ir.result(op, at))
            || writes_into(ir, terminator, Loop(op).carried(ir)[at]).is_empty()
    })
}

/// A loop whose init has lost sizes to a cast carries the sharper type.
fn absorb_casts(rw: &mut Rewriter, op: Op) -> Applied {
    let sharper = |(at, &init): (usize, &Value)| {
        Some((
            at,
            uncast(rw, init)
                .filter(|&source| rw.ty(source).is_tensor() && rw.only_use(init).is_some())?,
        ))
    };
    let (at, source) = Loop(op).inits(rw).iter().enumerate().find_map(sharper)?;
    let (argument, ty, terminator) =
        (Loop(op).carried(rw)[at], rw.ty(source), rw.last_op(rw.body(op))?);
    // What a `scf.for` yields may be of another size than what it started with.
    require(rw.is::<scf::Forall>(op) || keeps_shape(rw, op, at))?;
    let writes = writes_into(rw, terminator, argument);
    rw.set_operand(op, rw.operand_group_range(op, 3).start + at, source);
    retype(rw, argument, ty);
    writes.into_iter().for_each(|write| rw.set_operand(write, 1, argument));
    if let Some(&next) = rw.operands(terminator).get(at) {
        let next = emit::cast(rw.before(terminator), next, ty);
        rw.set_operand(terminator, at, next);
    }
    retype(rw, rw.result(op, at), ty);
    Some(())
}

/// The init of a tensor that an `scf.for` carries or returns, if each iteration only updates it.
pub fn init_of_same_shape(ir: &Ir, value: Value) -> Option<Value> {
    let (op, at) = match ir.def(value) {
        ValueDef::Result(op, number) => (op, number as usize),
        ValueDef::Argument(block, number) => {
            (ir.block_owner(block)?, (number as usize).checked_sub(1)?)
        }
    };
    (ir.is::<scf::For>(op) && keeps_shape(ir, op, at)).then(|| Loop(op).inits(ir)[at])
}

/// Whether an `scf.for` yields an update of the tensor that it carries at this position.
pub(crate) fn keeps_shape(ir: &Ir, op: Op, at: usize) -> bool {
    let (argument, mut value) = (Loop(op).carried(ir)[at], ir.yielded(ir.body(op))[at]);
    while value != argument {
        let ValueDef::Result(producer, number) = ir.def(value) else { return false };
        value = match tilewright_ir::interfaces::tied_init(ir, value) {
            Some(init) => ir.operand(producer, init),
            None if ir.is::<tensor::Cast>(producer) => ir.operand(producer, 0),
            None if ir.is::<scf::For>(producer) && keeps_shape(ir, producer, number as usize) => {
                Loop(producer).inits(ir)[number as usize]
            }
            None => return false,
        };
    }
    true
}

fn fold_forall_bounds(rw: &mut Rewriter, op: Op) -> Applied {
    let ranges = Loop(op).ranges(rw)?;
    let mut bounds = (0..3).flat_map(|group| rw.operand_group(op, group));
    require(
        bounds.any(|&bound| fold_mixed(rw, bound.into()).as_const().is_some())
            && ranges.iter().all(|range| range[2].as_const().is_none_or(|step| step > 0)),
    )?;
    set_ranges(rw, op, &ranges);
    Some(())
}

fn set_ranges(rw: &mut Rewriter, op: Op, ranges: &[[Mixed; 3]]) {
    for (group, name) in FORALL_BOUNDS.into_iter().enumerate() {
        let list: Vec<_> = ranges.iter().map(|range| range[group]).collect();
        if rw.is::<scf::Forall>(op) {
            set_list(rw, op, group, name, &list);
        } else {
            let values = emit::values(rw, &list);
            rw.set_operand_group(op, group, &values);
        }
    }
}

/// Drops the dimensions of an `scf.forall` or `scf.parallel` that run once, and a loop that never runs.
/// One that is mapped to a device keeps its dimensions.
fn drop_single_iterations(rw: &mut Rewriter, op: Op) -> Applied {
    let (ranges, variables) = (Loop(op).ranges(rw)?, Loop(op).induction_variables(rw).to_vec());
    let counts: Vec<_> = ranges.iter().map(|&range| iterations(rw, range)).collect();
    let is_mapped = rw
        .view::<scf::Forall>(op)
        .and_then(|forall| forall.mapping(rw))
        .is_some_and(|mapping| !mapping.is_empty());
    let inits = rw.operand_group(op, 3).to_vec();
    if counts.contains(&Some(0)) && !is_mapped {
        rw.replace_op(op, &inits);
        return Some(());
    }
    let singles: Vec<_> = (0..ranges.len())
        .filter(|&at| counts[at] == Some(1) && (!is_mapped || rw.is_used(variables[at])))
        .collect();
    require(!singles.is_empty() || (ranges.is_empty() && !is_mapped))?;
    for &at in &singles {
        let first = emit::value(rw, ranges[at][0]);
        rw.replace_uses(variables[at], first);
    }
    if is_mapped {
        return Some(());
    }
    rw.erase_arguments(rw.body(op), |at| singles.contains(&at));
    if singles.len() == ranges.len() {
        return inline_only_iteration(rw, op, inits);
    }
    let kept: Vec<_> =
        (0..ranges.len()).filter(|at| !singles.contains(at)).map(|at| ranges[at]).collect();
    set_ranges(rw, op, &kept);
    Some(())
}

/// Replaces a parallel loop that has no induction variables left by its body.
fn inline_only_iteration(rw: &mut Rewriter, op: Op, mut results: Vec<Value>) -> Applied {
    let body = rw.body(op);
    let (terminator, shared, inits) =
        (rw.last_op(body)?, rw.arguments(body).to_vec(), results.clone());
    rw.before(terminator);
    if rw.is::<scf::Reduce>(terminator) {
        for (at, result) in results.iter_mut().enumerate() {
            let (combiner, own) =
                (rw.entry_block(rw.regions(terminator)[at])?, rw.operand(terminator, at));
            *result = rw.inline_block(combiner, &[*result, own])[0];
        }
    }
    for write in
        rw.children(terminator).filter_map(|write| Slice::of(rw, write)).collect::<Vec<_>>()
    {
        let at = shared.iter().position(|&argument| argument == write.whole)?;
        let insertion = Slice { whole: results[at], ..write }.build(rw, tensor::InsertSlice::KIND);
        results[at] = rw.result(insertion, 0);
    }
    rw.before(op).inline_block(body, &inits);
    rw.replace_op(op, &results);
    Some(())
}
