//! The bufferization that `run` does by itself, and the calling convention that it leaves.
//!
//! The entry's tensor arguments become dense buffers that are written only if they are marked as
//! writable. Each static tensor
//! result becomes one more argument, in which the result is computed wherever that is possible.

use super::buffers::before_reshapes;
use super::decompose::{Style, into_destination_style};
use super::ops::{ACCESS, LAYOUT};
use super::report::{Reason, Report};
use super::{Layout, Options, destinations, empties};
use tilewright_analysis::calls::Calls;
use tilewright_ir::conventions::WRITABLE;
use tilewright_ir::dialects::{arith, bufferization, func, memref, tensor};
use tilewright_ir::interfaces::{inits, only_reads, symbol_name};
use tilewright_ir::{Attr, Diagnostic, Ir, Mapping, Mixed, Op, Rewriter, Type, Use, Value};
use tilewright_transforms::emit::{self, standing_place};

/// Where the caller finds one of the results that the entry had on tensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResultPlace {
    /// In the dense buffer that it passes as this argument.
    OutParameter(usize),
    /// In this result. A buffer is dense, and may be an argument, a global or another result.
    Returned(usize),
}

#[derive(Debug)]
pub struct Bufferized {
    /// One entry for each result that the entry had.
    pub results: Vec<ResultPlace>,
    pub report: Report,
}

/// Leaves no tensor in `module`, and no function that `entry` cannot reach. Nothing is freed.
pub fn bufferize_for_run(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
) -> Result<Bufferized, Diagnostic> {
    let options = Options {
        function_boundaries: true,
        boundary_layout: Layout::Identity,
        unknown_layout: Layout::Identity,
        allow_return_allocs_from_loops: true,
        copies_yields_back: true,
        pairs_slices_by_place: true,
        may_copy_destinations: true,
        entry: Some(entry),
        ..Options::default()
    };
    let donated = donated_arguments(rw, entry);
    let result_types = func::Func(entry).function_type(rw).signature().unwrap_or_default().1;
    isolate(rw, module, entry);
    for op in rw.postorder(module) {
        if !rw.is_erased(op) {
            prepare(rw, op);
        }
    }
    empties::localize(rw, module);
    destinations::compute_in_place(rw, module);
    let mut report = super::bufferize(rw, module, &options)?;
    let results = add_out_parameters(rw, entry, result_types, &donated, &mut report);
    tilewright_transforms::tt::make_operands_dense(rw, module);
    Ok(Bufferized { results, report })
}

fn donated_arguments(ir: &Ir, entry: Op) -> Vec<usize> {
    let attrs = ir.attr(entry, "arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    let is_marked =
        |&position: &usize| attrs[position].get(WRITABLE).and_then(Attr::as_bool) == Some(true);
    (0..attrs.len()).filter(is_marked).collect()
}

/// Erases the functions that `entry` cannot reach, and lets those that call it call a twin.
fn isolate(rw: &mut Rewriter, module: Op, entry: Op) {
    let calls = Calls::within(rw, module);
    let reached = tilewright_analysis::calls::reachable_functions(rw, module, entry);
    for op in rw.preorder(module) {
        if rw.is::<func::Func>(op) && !reached.contains(&op) {
            rw.erase(op);
        }
    }
    let callers: Vec<Op> = rw
        .preorder(module)
        .into_iter()
        .filter(|op| calls.callees.get(op) == Some(&entry))
        .collect();
    if callers.is_empty() {
        return;
    }
    let mut name = func::Func(entry).sym_name(rw).to_owned();
    while rw.children(module).any(|op| symbol_name(rw, op) == Some(&name)) {
        name.push_str("_inner");
    }
    for caller in callers {
        let attr = if rw.is::<func::Call>(caller) { "callee" } else { "value" };
        rw.set_attr(caller, attr, Some(Attr::symbol(&name)));
    }
    let twin = rw.after(entry).clone_op(entry, &mut Mapping::new());
    func::Func(twin).set_sym_name(rw, &name).set_sym_visibility(rw, Some("private"));
}

/// Rewrites one op into ops that have a rule, and whose destinations can be chosen.
fn prepare(rw: &mut Rewriter, op: Op) {
    if let Some(constant) = rw.view::<arith::Constant>(op) {
        fill_instead_of_copy(rw, constant);
    } else if let Some(wrapper) = rw.view::<bufferization::ToTensor>(op) {
        take_snapshot(rw, wrapper);
    } else if let Some(clone) = rw.view::<bufferization::Clone>(op) {
        let (source, ty) = (clone.input(rw), rw.ty(clone.output(rw)));
        let sizes = emit::dims_as_typed(rw.before(op), source);
        let dense = rw.ty(source).with_shape(rw.ty(source).shape());
        let copy = memref::Alloc::build(rw, dense, &Mixed::split(&sizes).1, &[]).memref(rw);
        memref::Copy::build(rw, source, copy);
        let copy = emit::cast(rw, copy, ty);
        rw.replace_op(op, &[copy]);
    } else if let Some(function) = rw.view::<func::Func>(op) {
        state_convention(rw, function);
    } else if rw.is::<bufferization::DeallocTensor>(op) {
        rw.erase(op);
    } else if let Some(dealloc) = rw.view::<bufferization::Dealloc>(op) {
        // `run` frees all memory itself, so the program owns none.
        let no = emit::constant(rw.before(op), Attr::bool(false));
        rw.replace_op(op, &vec![no; dealloc.retained(rw).len()]);
    } else {
        into_destination_style(rw, op, Style::Lean);
    }
}

/// Every tensor is passed dense, and the routines that print only read.
fn state_convention(rw: &mut Rewriter, function: func::Func) {
    let inputs = function.function_type(rw).signature().unwrap_or_default().0;
    let is_declaration = rw.entry_block(function.body(rw)).is_none();
    let given = rw.attr(function.0, "arg_attrs").and_then(Attr::as_array);
    if given.is_none() && !(is_declaration && inputs.iter().any(|ty| ty.is_tensor())) {
        return;
    }
    let only_prints = is_declaration && function.sym_name(rw).contains("printMemref");
    let restated = |position: usize| {
        let own = given.and_then(|all| all.get(position)?.as_dict());
        let mut entries = own.unwrap_or_default().to_vec();
        entries.retain(|entry| entry.0 != LAYOUT);
        if only_prints && entries.iter().all(|entry| entry.0 != ACCESS) {
            entries.push((ACCESS, Attr::string("read")));
        }
        Attr::dict(entries)
    };
    rw.set_attr(function.0, "arg_attrs", Some(Attr::array((0..inputs.len()).map(restated))));
}

/// A splat that is written to would be copied from a global, where a fill will do.
fn fill_instead_of_copy(rw: &mut Rewriter, constant: arith::Constant) {
    let (value, ty) = (constant.result(rw), rw.ty(constant.result(rw)));
    let Some(scalar) = constant.value(rw).as_uniform().filter(|_| ty.is_tensor()) else { return };
    let is_written = |at: &Use| {
        inits(rw, at.op).contains(&at.operand) || rw.is::<tilewright_ir::dialects::scf::For>(at.op)
    };
    for at in rw.uses(value).filter(is_written).collect::<Vec<_>>() {
        let place = standing_place(rw, at.op);
        let (scalar, empty) =
            (emit::constant(rw.before(place), scalar), tensor::Empty::build(rw, ty, &[]));
        let filled = emit::fill(rw, scalar, empty.result(rw));
        rw.set_operand(at.op, at.operand, rw.result(filled, 0));
    }
    if !rw.is_used(value) {
        rw.erase(constant.0);
    }
}

/// Without `restrict`, the buffer may change while the tensor lives, which must not show.
fn take_snapshot(rw: &mut Rewriter, wrapper: bufferization::ToTensor) {
    let tensor = wrapper.result(rw);
    if wrapper.restrict(rw) || rw.ty(tensor).is_unranked() || !may_be_overwritten(rw, wrapper) {
        return;
    }
    let ty = rw.ty(tensor);
    let copy = bufferization::AllocTensor::build(rw.after(wrapper.0), ty, &[], Some(tensor), None);
    rw.replace_uses_if(tensor, copy.result(rw), |_, at| at.op != copy.0);
}

fn may_be_overwritten(ir: &Ir, wrapper: bufferization::ToTensor) -> bool {
    let is_global_constant =
        ir.defined_by::<memref::GetGlobal>(wrapper.buffer(ir)).is_some_and(|global| {
            let symbol = tilewright_ir::interfaces::resolve_symbol(
                ir,
                global.0,
                Attr::symbol(global.name(ir)),
            );
            symbol
                .and_then(|op| ir.view::<memref::Global>(op))
                .is_some_and(|global| global.constant(ir))
        });
    let mut later = std::iter::successors(ir.next_op(wrapper.0), |&op| ir.next_op(op));
    !is_global_constant && later.any(|op| !only_reads(ir, op) && !ir.is::<func::Return>(op))
}

fn add_out_parameters(
    rw: &mut Rewriter,
    entry: Op,
    before: &[Type],
    donated: &[usize],
    report: &mut Report,
) -> Vec<ResultPlace> {
    let function = func::Func(entry);
    let (inputs, results) = function.function_type(rw).signature().unwrap_or_default();
    let Some(body) = rw.entry_block(function.body(rw)) else {
        return (0..before.len()).map(ResultPlace::Returned).collect();
    };
    let returns: Vec<Op> = rw.children(entry).filter(|&op| rw.is::<func::Return>(op)).collect();
    let (mut inputs, mut kept, mut places) = (inputs.to_vec(), Vec::new(), Vec::new());
    for (position, (&old, &ty)) in before.iter().zip(results).enumerate() {
        let is_donated = |exit: &Op| {
            let buffer = before_reshapes(rw, rw.operand(*exit, position));
            donated
                .iter()
                .any(|&argument| before_reshapes(rw, rw.arguments(body)[argument]) == buffer)
        };
        if !(old.is_tensor() && old.is_static()) || returns.iter().any(is_donated) {
            places.push(ResultPlace::Returned(kept.len()));
            kept.push(position);
            continue;
        }
        places.push(ResultPlace::OutParameter(inputs.len()));
        inputs.push(ty);
        let out = rw.add_argument(body, ty);
        for &exit in &returns {
            let buffer = rw.operand(exit, position);
            if returns.len() > 1 || compute_in(rw, buffer, out).is_none() {
                let copy = memref::Copy::build(rw.before(exit), buffer, out);
                report
                    .reasons
                    .insert(copy.0, Reason::Stated("the result is not a whole buffer of its own"));
            }
        }
    }
    for exit in returns {
        let operands: Vec<Value> =
            kept.iter().map(|&position| rw.operand(exit, position)).collect();
        rw.set_operands(exit, &operands);
    }
    let results: Vec<Type> = kept.iter().map(|&position| results[position]).collect();
    function
        .set_function_type(rw, Type::function(&inputs, &results))
        .set_res_attrs(rw, None)
        .set_arg_attrs(rw, None);
    places
}

/// Replaces the allocation behind `buffer`, if it has one of its own that is made once, by `out`.
fn compute_in(rw: &mut Rewriter, buffer: Value, out: Value) -> Option<()> {
    let alloc = rw.defined_by::<memref::Alloc>(before_reshapes(rw, buffer))?;
    let (memory, ty) = (alloc.memref(rw), rw.ty(alloc.memref(rw)));
    let is_plain = ty.is_static() && ty.layout().is_none() && ty.space().is_none();
    let is_freed = rw.users(memory).any(|user| rw.is::<memref::Dealloc>(user));
    (is_plain && !is_freed && rw.parent_block(alloc.0) == rw.defining_block(out)).then_some(())?;
    let mut view = out;
    if ty != rw.ty(out) {
        rw.before(alloc.0);
        let flatten = |rank: usize| if rank == 0 { Vec::new() } else { vec![(0..rank).collect()] };
        let (from, sizes): (usize, Vec<Mixed>) =
            (rw.ty(out).rank(), ty.shape().iter().map(|&size| size.into()).collect());
        // Through one dimension, or through none if either side has none.
        let groups =
            |rank: usize| if from == 0 || ty.rank() == 0 { Vec::new() } else { flatten(rank) };
        if from > groups(from).len() {
            view = emit::collapse(rw, view, &groups(from));
        }
        if ty.rank() > groups(from).len() {
            view = emit::expand(rw, view, &groups(ty.rank()), &sizes);
        }
    }
    rw.replace_op(alloc.0, &[view]);
    Some(())
}
