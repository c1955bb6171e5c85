//! Rewrites that move or reshape the allocations of a program that is on buffers already.

use tilewright_ir::conventions::UNWRITTEN;
use tilewright_ir::dialects::{affine, builtin, func, memref, scf};
use tilewright_ir::interfaces::{Loop, Slice, find_symbol, only_reads, subview_type, without_dims};
use tilewright_ir::{Attr, Ir, Mixed, NewOp, Op, Rewriter, Trait, Value};

use super::buffers::{aliases_of, bytes_of};
use tilewright_analysis::memory::{self, is_allocation};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::refusal::{Refusable, check_sizes, refuse};
use tilewright_transforms::vector::Transfer;

/// The users of `buffer` and of all its views, but for the ops that make those.
fn accesses(ir: &Ir, buffer: Value) -> Vec<Op> {
    let users = aliases_of(ir, buffer).into_iter().flat_map(|alias| ir.users(alias));
    users
        .filter(|&user| {
            ir.results(user).first().is_none_or(|&result| {
                !ir.ty(result).is_memref() || memory::root(ir, result) == result
            })
        })
        .collect()
}

/// Moves each allocation out of the sequential loops that it neither depends on nor outlives an
/// iteration of. Says how many moved.
pub fn hoist_from_loops(rw: &mut Rewriter, root: Op) -> usize {
    let mut count = 0;
    for op in rw.preorder(root).into_iter().filter(|&op| is_allocation(rw, op)).collect::<Vec<_>>()
    {
        let users = accesses(rw, rw.result(op, 0));
        let is_sequential = |&outer: &Op| {
            [scf::For::KIND, scf::While::KIND, affine::For::KIND].contains(&rw.kind(outer))
        };
        let can_leave = |outer: &Op| {
            is_sequential(outer)
                && !rw.operands(op).iter().any(|&size| rw.is_defined_inside(size, *outer))
        };
        let outermost = rw
            .ancestors(op)
            .skip(1)
            .take_while(|&outer| outer != root)
            .take_while(can_leave)
            .last();
        let frees: Vec<Op> =
            users.iter().copied().filter(|&user| rw.is::<memref::Dealloc>(user)).collect();
        // Each iteration must find its zeros.
        let is_local = rw.attr(op, UNWRITTEN).is_none()
            && !users.iter().any(|&user| rw.has_trait(user, Trait::Terminator))
            && frees.len() < 2;
        if let Some(outermost) = outermost.filter(|_| is_local) {
            rw.before(outermost).move_here(op);
            for free in frees {
                rw.after(outermost).move_here(free);
                rw.set_operand(free, 0, rw.result(op, 0));
            }
            count += 1;
        }
    }
    count
}

/// The pattern that puts a static buffer on the stack, if its own block frees it and it is smaller
/// than `limit` bytes. Zero is no limit.
pub fn move_to_stack(rw: &mut Rewriter, op: Op, limit: i64) -> Option<()> {
    let buffer = rw.result(op, 0);
    bytes_of(rw.ty(buffer)).filter(|&bytes| limit == 0 || bytes < limit)?;
    let free = rw.users(buffer).find(|&user| {
        rw.is::<memref::Dealloc>(user) && rw.parent_block(user) == rw.parent_block(op)
    })?;
    let on_stack = rw.create(NewOp { kind: memref::Alloca::KIND, ..NewOp::like(rw, op) });
    rw.erase(free);
    rw.replace_op_with(op, on_stack);
    Some(())
}

/// Replaces a `memref.alloca` by a global. Gives the `memref.get_global`, and the global.
pub fn alloca_to_global(rw: &mut Rewriter, op: Op) -> Refusable<[Op; 2]> {
    let ty = rw.ty(rw.result(op, 0));
    let module = rw.ancestors(op).find(|&outer| rw.is::<builtin::Module>(outer));
    let Some(module) = module.filter(|_| ty.is_static()) else {
        return refuse(
            rw,
            "make a global of",
            op,
            format!("`{ty}` is not a static type in a module"),
            "give it constant sizes first",
        );
    };
    let names =
        std::iter::once("alloca".to_owned()).chain((0..).map(|number| format!("alloca_{number}")));
    let name =
        names.into_iter().find(|name| find_symbol(rw, module, name).is_none()).unwrap_or_default();
    let body = rw.body(module);
    let global = memref::Global::build(rw.at_start(body), &name, ty);
    global.set_sym_visibility(rw, Some("private")).set_initial_value(rw, Some(Attr::unit()));
    let access = memref::GetGlobal::build(rw.before(op), ty, &name);
    rw.replace_op_with(op, access.0);
    Ok([access.0, global.0])
}

/// Checks that every user of `buffer` takes any strided layout.
fn check_takes_views(ir: &Ir, verb: &str, op: Op, buffer: Value) -> Refusable {
    for user in ir.users(buffer) {
        let passes_on = ir.results(user).iter().any(|&result| ir.ty(result).is_memref());
        if ir.is::<memref::Subview>(user) {
            check_takes_views(ir, verb, op, ir.result(user, 0))?;
        } else if passes_on || ir.has_trait(user, Trait::Terminator) || ir.is::<func::Call>(user) {
            let refusal = refuse(
                ir,
                verb,
                op,
                format!("`{}` depends on the buffer's layout", ir.name(user)),
                "apply this step before that op is made",
            );
            return refusal.map_err(|refusal| refusal.note(ir.loc(user), "it is used here"));
        }
    }
    Ok(())
}

/// Gives the uses of `old` to `view`, which has another layout, and retypes the subviews of it.
fn replace_by_view(rw: &mut Rewriter, old: Value, view: Value) {
    let subviews = rw.users(old).filter(|&user| rw.is::<memref::Subview>(user));
    let slices: Vec<(Slice, Vec<bool>)> = subviews
        .filter_map(|user| Slice::of(rw, user))
        .map(|slice| (slice.clone(), slice.dropped_dims(rw)))
        .collect();
    for (slice, dropped) in slices {
        let (Some(op), Some(full)) = (
            rw.defining_op(slice.part),
            subview_type(rw.ty(view), &slice.offsets, &slice.sizes, &slice.strides),
        ) else {
            continue;
        };
        let lists = [&slice.offsets[..], &slice.sizes, &slice.strides];
        let new = Slice::create(
            rw.before(op),
            memref::Subview::KIND,
            &[view],
            Some(without_dims(full, &dropped)),
            lists,
        );
        replace_by_view(rw, slice.part, rw.result(new, 0));
        rw.erase(op);
    }
    rw.replace_uses(old, view);
}

/// Gives a buffer that a loop overwrites `factor` copies, which its iterations take in turn.
/// With `trusted`, that nothing is carried from one to the next is not checked.
pub fn multibuffer(rw: &mut Rewriter, op: Op, factor: i64, trusted: bool) -> Refusable<Op> {
    const VERB: &str = "multibuffer";
    let (buffer, ty) = (rw.result(op, 0), rw.ty(rw.result(op, 0)));
    check_sizes(rw, VERB, op, &[factor.into()], 1)?;
    let (frees, users): (Vec<Op>, Vec<Op>) =
        rw.users(buffer).partition(|&user| rw.is::<memref::Dealloc>(user));
    let loop_around = |user: Op| rw.ancestors(user).skip(1).find_map(|outer| Loop::of(rw, outer));
    let is_first_write = |&user: &Op| {
        let precedes = |&other: &Op| {
            rw.parent_block(user)
                .and_then(|block| rw.ancestor_in(other, block))
                .is_some_and(|other| !rw.is_before(other, user))
        };
        rw.view::<memref::Copy>(user).is_some_and(|copy| copy.source(rw) != buffer)
            && users.iter().all(precedes)
    };
    let looped = users
        .iter()
        .filter(|user| trusted || is_first_write(user))
        .filter_map(|&user| loop_around(user))
        .find(|looped| {
            users.iter().all(|&user| rw.contains(looped.0, user)) && !rw.contains(looped.0, op)
        });
    let range = looped
        .and_then(|looped| looped.ranges(rw))
        .filter(|ranges| ranges.len() == 1 && ty.layout().is_none());
    let (Some(looped), Some(range)) = (looped, range) else {
        let reason = "op failed to multibuffer, since no loop with one variable overwrites it with a `memref.copy` before all its other uses";
        return refuse(
            rw,
            VERB,
            op,
            reason,
            "set `skip_analysis` if each iteration writes all that it reads",
        );
    };
    check_takes_views(rw, VERB, op, buffer)?;

    let mut new = NewOp::like(rw, op);
    new.result_types[0] = ty.with_shape(&[&[factor], ty.shape()].concat());
    let all = rw.before(op).create(new);
    let copies = rw.result(all, 0);
    frees.into_iter().for_each(|free| rw.set_operand(free, 0, copies));
    let ([lower, _, step], variable, body) =
        (range[0], looped.induction_variables(rw)[0], looped.body(rw));
    let [at, first, by] = emit::variables();
    let turn = emit::apply(
        rw.at_start(body),
        (at - first).floor_div(by) % factor,
        &[variable.into(), lower, step],
    );
    let mut window = Window::leading(
        [vec![1.into()], Mixed::join(ty.shape(), rw.operand_group(op, 0))].concat(),
    );
    window.offsets[0] = turn;
    let dropped: Vec<bool> = (0..=ty.rank()).map(|dim| dim == 0).collect();
    let view = emit::slice_dropping(rw, copies, &window, &dropped);
    replace_by_view(rw, buffer, view);
    rw.erase(op);
    Ok(all)
}

/// Gives a `memref.alloca` sizes that do not change in the `loops` loops around it, and a view of
/// the old size. Gives that view, or the op itself if nothing had to change.
pub fn make_loop_independent(rw: &mut Rewriter, op: Op, loops: usize) -> Refusable<Op> {
    const VERB: &str = "make loop-independent";
    let around: Vec<Op> =
        rw.ancestors(op).filter(|&outer| rw.is::<scf::For>(outer)).take(loops).collect();
    if !rw.is::<memref::Alloca>(op) || around.len() < loops {
        let reason = format!("it is not a `memref.alloca` within {loops} `scf.for` loops");
        return refuse(
            rw,
            VERB,
            op,
            reason,
            "match the allocation, and count only the loops around it",
        );
    }
    let (buffer, ty) = (rw.result(op, 0), rw.ty(rw.result(op, 0)));
    let sizes = Mixed::join(ty.shape(), rw.operand_group(op, 0));
    let varies = |size: Mixed| {
        size.as_value()
            .zip(around.last())
            .is_some_and(|(size, &outer)| rw.is_defined_inside(size, outer))
    };
    let bound = |&size: &Mixed| {
        if varies(size) {
            tilewright_analysis::bounds::upper(rw, size).map(Mixed::Const)
        } else {
            Some(size)
        }
    };
    let Some(bounds) = sizes.iter().map(bound).collect::<Option<Vec<Mixed>>>() else {
        return refuse(
            rw,
            VERB,
            op,
            "a size has no constant upper bound",
            "bound it with `affine.min`, as tiling does",
        );
    };
    if bounds == sizes {
        return Ok(op);
    }
    check_takes_views(rw, VERB, op, buffer)?;
    let ((shape, dynamic), alignment) = (Mixed::split(&bounds), memref::Alloca(op).alignment(rw));
    let larger = memref::Alloca::build(rw.before(op), ty.with_shape(&shape), &dynamic, &[])
        .set_alignment(rw, alignment)
        .memref(rw);
    let view = emit::slice(rw, larger, &Window::leading(sizes));
    replace_by_view(rw, buffer, view);
    rw.erase(op);
    Ok(rw.defining_op(view).unwrap_or(op))
}

/// Forwards vectors from writes to reads within each block, then erases the writes that are
/// overwritten unread, and the buffers that nothing reads. Says whether anything changed.
pub fn erase_dead_stores(rw: &mut Rewriter, root: Op) -> bool {
    let ops = rw.preorder(root);
    let blocks: Vec<_> = ops
        .iter()
        .flat_map(|&op| rw.regions(op))
        .flat_map(|&region| rw.blocks(region))
        .copied()
        .collect();
    for block in blocks {
        // The writes whose elements are still in memory, and whether anything may have read them.
        let mut fresh: Vec<(Op, Transfer, bool)> = Vec::new();
        for op in rw.ops(block).collect::<Vec<_>>() {
            forward_or_record(rw, op, &mut fresh);
        }
    }
    for &op in
        ops.iter().filter(|&&op| !rw.is_erased(op) && is_allocation(rw, op)).collect::<Vec<_>>()
    {
        let buffer = rw.result(op, 0);
        let only_writes = |&user: &Op| {
            let is_store = rw.is::<memref::Store>(user)
                || Transfer::unwrapped(rw, user).is_some_and(|it| it.is_write);
            is_store
                || rw.is::<memref::Dealloc>(user)
                || (rw.is::<memref::Copy>(user) && memory::root(rw, rw.operand(user, 0)) != buffer)
        };
        let users = accesses(rw, buffer);
        if users.iter().all(only_writes) {
            let views =
                aliases_of(rw, buffer).into_iter().rev().filter_map(|alias| rw.defining_op(alias));
            users
                .into_iter()
                .chain(views)
                .collect::<Vec<_>>()
                .into_iter()
                .for_each(|dead| rw.erase(dead));
        }
    }
    ops.into_iter().any(|op| rw.is_erased(op))
}

fn forward_or_record(rw: &mut Rewriter, op: Op, fresh: &mut Vec<(Op, Transfer, bool)>) {
    /// Keeps the work for each op bounded.
    const REMEMBERED: usize = 256;
    let Some(transfer) = Transfer::whole(rw, op).filter(|it| rw.ty(it.base).is_memref()) else {
        match only_reads(rw, op) || is_allocation(rw, op) {
            true if tilewright_ir::interfaces::is_pure(rw, op) => {}
            true => fresh.iter_mut().for_each(|write| write.2 = true),
            false => fresh.clear(),
        }
        return;
    };
    let same = fresh
        .iter()
        .position(|write| write.1.base == transfer.base && write.1.moves_same_lanes(rw, &transfer));
    let is_apart = |ir: &Ir, other: &Transfer| {
        let sources = [other.base, transfer.base].map(|base| memory::root(ir, base));
        let is_new =
            |source: &Value| ir.defining_op(*source).is_some_and(|op| is_allocation(ir, op));
        let is_known = |source: &Value| {
            is_new(source)
                || ir.defining_block(*source).and_then(|block| ir.block_owner(block)).is_some_and(
                    |owner| ir.is::<func::Func>(owner) && ir.defining_op(*source).is_none(),
                )
        };
        (other.base == transfer.base && other.is_disjoint_from(ir, &transfer))
            || (sources[0] != sources[1]
                && sources.iter().any(is_new)
                && sources.iter().all(is_known))
    };
    match (transfer.is_write, same) {
        (false, Some(at)) => rw.replace_op(op, &[fresh[at].1.value]),
        (false, None) => fresh.iter_mut().for_each(|write| write.2 |= !is_apart(rw, &write.1)),
        (true, _) => {
            same.filter(|&at| !fresh[at].2).inspect(|&at| rw.erase(fresh[at].0));
            fresh.retain(|write| is_apart(rw, &write.1));
            fresh.drain(..fresh.len().saturating_sub(REMEMBERED));
            fresh.push((op, transfer, false));
        }
    }
}
