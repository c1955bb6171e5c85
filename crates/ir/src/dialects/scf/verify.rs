//! What the `scf` ops must satisfy beyond their rows: mostly that types agree along each edge.

use super::{Condition, For, Forall, IndexSwitch, Parallel, While, Yield};
use crate::dialects::{gpu, tensor};
use crate::interfaces::constant_int;
use crate::verify::checks::{loop_body, mixed_list, same_types, yields_results};
use crate::verify::{Verdict, blame};
use crate::{Ir, Op, Type};

pub(super) fn counted(ir: &Ir, op: Op) -> Verdict {
    loop_body(ir, op, &[ir.ty(For(op).step(ir))], For(op).init_args(ir))?;
    yields_results(ir, op)
}

pub(super) fn forall(ir: &Ir, op: Op) -> Verdict {
    let (this, rank) = (Forall(op), Forall(op).static_lower_bound(ir).len());
    for (group, name) in
        ["staticLowerBound", "staticUpperBound", "staticStep"].into_iter().enumerate()
    {
        mixed_list(ir, op, name, group, Some(rank))?;
    }
    loop_body(ir, op, &vec![Type::index(); rank], this.outputs(ir))?;
    if let Some(mapping) = this.mapping(ir).filter(|mapping| !mapping.is_empty()) {
        let masks = mapping.iter().filter(|&&attr| gpu::is_mask(attr)).count();
        ensure!(mapping.len() - masks == rank, "mapping attribute size must match op rank");
        ensure!(masks <= 1, "supports at most one device masking attribute");
    }
    let shared = &ir.arguments(ir.body(op))[rank..];
    for write in ir.last_op(ir.body(op)).into_iter().flat_map(|terminator| ir.children(terminator))
    {
        let fault = match ir.view::<tensor::ParallelInsertSlice>(write) {
            Some(insertion) if shared.contains(&insertion.dest(ir)) => continue,
            Some(_) => fault!("may only insert into an output block argument"),
            None => fault!(
                "stands in 'scf.forall.in_parallel', which expected only tensor.parallel_insert_slice ops"
            ),
        };
        return Err(blame(ir, write, fault));
    }
    Ok(())
}

/// `affine.if` too.
pub(crate) fn branches(ir: &Ir, op: Op) -> Verdict {
    ensure!(ir.entry_block(ir.regions(op)[0]).is_some(), "expects region #0 to have 1 block");
    ensure!(
        ir.results(op).is_empty() || ir.entry_block(ir.regions(op)[1]).is_some(),
        "must have an else block if defining values"
    );
    yields_results(ir, op)
}

pub(super) fn execute_region(ir: &Ir, op: Op) -> Verdict {
    let entry = ir.entry_block(ir.regions(op)[0]);
    ensure!(entry.is_some(), "region needs to have at least one block");
    ensure!(
        entry.is_some_and(|entry| ir.arguments(entry).is_empty()),
        "region cannot have any arguments"
    );
    yields_results(ir, op)
}

pub(super) fn index_switch(ir: &Ir, op: Op) -> Verdict {
    let (mut cases, regions) = (IndexSwitch(op).cases(ir).to_vec(), ir.regions(op).len() - 1);
    ensure!(cases.len() == regions, "has {regions} case regions but {} case values", cases.len());
    cases.sort_unstable();
    let repeated = cases.windows(2).find(|pair| pair[0] == pair[1]);
    ensure!(repeated.is_none(), "has duplicate case value: {}", repeated.map_or(0, |pair| pair[0]));
    ensure!(
        ir.regions(op).iter().all(|&region| ir.arguments(ir.blocks(region)[0]).is_empty()),
        "regions should have no arguments"
    );
    yields_results(ir, op)
}

pub(super) fn parallel(ir: &Ir, op: Op) -> Verdict {
    let (this, rank) = (Parallel(op), Parallel(op).step(ir).len());
    ensure!(rank > 0, "needs at least one tuple element for lowerBound, upperBound and step");
    ensure!(
        this.lower_bound(ir).len() == rank && this.upper_bound(ir).len() == rank,
        "expects as many lower and upper bounds as steps"
    );
    ensure!(
        this.step(ir).iter().all(|&step| constant_int(ir, step).is_none_or(|step| step > 0)),
        "constant step operand must be positive"
    );
    same_types(
        ir,
        "the arguments of the body",
        ir.arguments(ir.body(op)),
        &vec![Type::index(); rank],
    )?;
    same_types(
        ir,
        "the results and the initial values",
        ir.results(op),
        &ir.types(this.init_vals(ir)),
    )?;
    yields_results(ir, op)
}

pub(super) fn reduce(ir: &Ir, op: Op) -> Verdict {
    let (regions, operands) = (ir.regions(op), ir.operands(op));
    ensure!(
        regions.len() == operands.len(),
        "expects number of reduction regions: {} to be the same as number of operands: {}",
        regions.len(),
        operands.len()
    );
    for (&region, &operand) in regions.iter().zip(operands) {
        let (block, ty) = (ir.blocks(region)[0], ir.ty(operand));
        same_types(ir, "the two arguments of a reduction", ir.arguments(block), &[ty, ty])?;
        ensure!(
            ir.last_op(block).is_some_and(|last| ir.is::<super::ReduceReturn>(last)),
            "reduction bodies must be terminated with an 'scf.reduce.return' op"
        );
        same_types(ir, "the result of a reduction", ir.yielded(block), &[ty])?;
    }
    Ok(())
}

pub(super) fn conditional_loop(ir: &Ir, op: Op) -> Verdict {
    let [before, after] =
        [While(op).before(ir), While(op).after(ir)].map(|region| ir.blocks(region)[0]);
    let (carried, passed) = (ir.types(ir.operands(op)), ir.types(ir.results(op)));
    ensure!(
        ir.last_op(before).is_some_and(|last| ir.is::<Condition>(last)),
        "expects the 'before' region to terminate with 'scf.condition'"
    );
    ensure!(
        ir.last_op(after).is_some_and(|last| ir.is::<Yield>(last)),
        "expects the 'after' region to terminate with 'scf.yield'"
    );
    same_types(ir, "the arguments of the 'before' region", ir.arguments(before), &carried)?;
    same_types(ir, "the values that 'scf.condition' passes", &ir.yielded(before)[1..], &passed)?;
    same_types(ir, "the arguments of the 'after' region", ir.arguments(after), &passed)?;
    same_types(ir, "the yielded values", ir.yielded(after), &carried)
}
