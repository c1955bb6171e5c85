//! Branches whose way is known, structured or between blocks.

use super::arith::negated;
use super::loops::{remaining, without_results};
use super::{Applied, erase, require};
use crate::emit;
use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{arith, cf, scf};
use tilewright_ir::interfaces::constant_int;
use tilewright_ir::{Block, Op, Pattern, Region, Rewriter, Value, wrap_int};

pub(super) static CANONICAL: &[Pattern] = &[
    Pattern::on(scf::If::KIND, |rw, op| {
        keep_region(rw, op, (constant_int(rw, rw.operand(op, 0))? == 0).into())
    }),
    Pattern::on(scf::If::KIND, choose_results_outside),
    Pattern::on(scf::If::KIND, tidy_else),
    Pattern::on(scf::IndexSwitch::KIND, |rw, op| {
        let chosen = constant_int(rw, rw.operand(op, 0))?;
        keep_region(
            rw,
            op,
            scf::IndexSwitch(op)
                .cases(rw)
                .iter()
                .position(|&case| case == chosen)
                .map_or(0, |at| at + 1),
        )
    }),
    Pattern::on(scf::ExecuteRegion::KIND, |rw, op| {
        require(!scf::ExecuteRegion(op).no_inline(rw)).and_then(|()| keep_region(rw, op, 0))
    }),
    Pattern::on(scf::While::KIND, inline_false_while),
    Pattern::on(cf::Assert::KIND, |rw, op| {
        require(constant_int(rw, rw.operand(op, 0))? != 0).and_then(|()| erase(rw, op))
    }),
    Pattern::on(cf::CondBr::KIND, decide_branch),
    Pattern::on(cf::Switch::KIND, decide_switch),
];

/// Replaces `op` by the contents of one of its regions.
pub(super) fn keep_region(rw: &mut Rewriter, op: Op, number: usize) -> Applied {
    let results = match *rw.blocks(rw.regions(op)[number]) {
        [] => Vec::new(),
        [block] if rw.yielded(block).len() == rw.results(op).len() => rw.inline_block(block, &[]),
        _ => return None,
    };
    rw.replace_op(op, &results);
    Some(())
}

/// Drops the results of an `scf.if` that are unused, and selects those that neither branch computes.
fn choose_results_outside(rw: &mut Rewriter, op: Op) -> Applied {
    let count = rw.results(op).len();
    let (condition, blocks) =
        (rw.operand(op, 0), [rw.body(op), rw.entry_block(rw.regions(op)[1])?]);
    let stand_in = |at: usize| {
        let [yes, no] = blocks.map(|block| rw.yielded(block)[at]);
        match rw.is_used(rw.result(op, at)) {
            false => Some(rw.result(op, at)),
            true if rw.is_defined_inside(yes, op) || rw.is_defined_inside(no, op) => None,
            true => Some(emit::arithmetic(rw, arith::Select::KIND, &[condition, yes, no])),
        }
    };
    let stand_ins: Vec<_> = (0..count).map(stand_in).collect();
    require(stand_ins.iter().any(Option::is_some))?;
    for block in blocks {
        rw.set_operands(rw.last_op(block)?, &remaining(rw.yielded(block), &stand_ins));
    }
    without_results(rw, op, &stand_ins);
    Some(())
}

/// Drops an `else` that does nothing, and swaps the branches under a negated condition.
fn tidy_else(rw: &mut Rewriter, op: Op) -> Applied {
    let &[then, otherwise] = rw.regions(op) else { return None };
    let (first, second) = (rw.entry_block(then)?, rw.entry_block(otherwise)?);
    if rw.results(op).is_empty() && rw.first_op(second) == rw.last_op(second) {
        rw.erase(rw.last_op(second)?);
        rw.set_blocks(otherwise, &[]);
        return Some(());
    }
    rw.set_operand(op, 0, negated(rw, rw.operand(op, 0))?);
    rw.set_blocks(then, &[second]);
    rw.set_blocks(otherwise, &[first]);
    Some(())
}

fn inline_false_while(rw: &mut Rewriter, op: Op) -> Applied {
    let (before, inits) = (rw.body(op), rw.operands(op).to_vec());
    require(constant_int(rw, rw.yielded(before)[0])? == 0)?;
    let passed = rw.inline_block(before, &inits);
    rw.replace_op(op, &passed[1..]);
    Some(())
}

fn jump(rw: &mut Rewriter, op: Op, target: Block, passed: Vec<Value>) -> Applied {
    cf::Br::build(rw, &passed, target);
    erase(rw, op)
}

fn decide_branch(rw: &mut Rewriter, op: Op) -> Applied {
    let ways = [0, 1].map(|at| (rw.successors(op)[at], rw.operand_group(op, at + 1).to_vec()));
    let is_false = ways[0] != ways[1] && constant_int(rw, rw.operand(op, 0))? == 0;
    let (target, passed) = ways[usize::from(is_false)].clone();
    jump(rw, op, target, passed)
}

fn decide_switch(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, bits) = (cf::Switch(op), rw.ty(rw.operand(op, 0)).bits()?);
    let cases = this.cases(rw);
    let flag = if cases.is_empty() { 0 } else { constant_int(rw, this.flag(rw))? };
    let taken = cases.iter().find(|case| wrap_int(case.0, bits) == wrap_int(flag, bits));
    let (target, passed) = taken
        .map_or((this.default_destination(rw), this.default_operands(rw)), |case| (case.1, case.2));
    jump(rw, op, target, passed.to_vec())
}

/// In all regions of several blocks: erases those that nothing reaches, and joins each with a sole
/// successor that has no other predecessor. Says whether anything changed.
pub(super) fn tidy_blocks(rw: &mut Rewriter, root: Op) -> bool {
    let regions: Vec<_> = rw
        .postorder(root)
        .into_iter()
        .flat_map(|op| rw.regions(op).to_vec())
        .filter(|&region| rw.blocks(region).len() > 1)
        .collect();
    regions.into_iter().filter(|&region| tidy_region(rw, region)).count() > 0
}

fn tidy_region(rw: &mut Rewriter, region: Region) -> bool {
    let all = rw.blocks(region).to_vec();
    let (mut entries, mut pending) = (FxHashMap::from_iter([(all[0], 1)]), vec![all[0]]);
    while let Some(block) = pending.pop() {
        for &target in rw.last_op(block).map_or(&[][..], |last| rw.successors(last)) {
            let count = entries.entry(target).or_insert(0);
            *count += 1;
            pending.extend((*count == 1).then_some(target));
        }
    }
    let mut gone: FxHashSet<_> =
        all.iter().copied().filter(|block| !entries.contains_key(block)).collect();
    for &block in &all {
        if !entries.contains_key(&block) {
            rw.ops(block).collect::<Vec<_>>().into_iter().for_each(|op| rw.erase(op));
        }
        while let Some(jump) = rw.last_op(block).and_then(|last| rw.view::<cf::Br>(last))
            && let next = jump.dest(rw)
            && entries[&next] == 1
            && next != block
        {
            let pairs: Vec<_> =
                rw.arguments(next).iter().copied().zip(jump.dest_operands(rw).to_vec()).collect();
            pairs.into_iter().for_each(|(argument, passed)| rw.replace_uses(argument, passed));
            rw.erase(jump.0);
            rw.ops(next)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|op| rw.at_end(block).move_here(op));
            gone.insert(next);
        }
    }
    rw.set_blocks(
        region,
        &all.into_iter().filter(|block| !gone.contains(block)).collect::<Vec<_>>(),
    );
    !gone.is_empty()
}
