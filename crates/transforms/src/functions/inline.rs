//! Inlining: replaces calls by copies of their callees, from the leaves of the call graph up.
//!
//! A call stays if it or its callee has `no_inline`, if the callee calls itself or the caller, or
//! if the callee's ops would not be valid where the call is.

use super::erase_dead_symbols;
use rustc_hash::FxHashMap;
use tilewright_analysis::calls::Calls;
use tilewright_ir::dialects::{cf, func, scf};
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::limits::MAX_NESTING;
use tilewright_ir::{Attr, Diagnostic, Ir, Mapping, Op, Rewriter};

/// Each level of calls may double a program, so inlining gives up after this many ops.
const MAX_COPIED_OPS: usize = 5_000_000;

/// What is known about a function into which nothing more will be inlined.
struct Callee {
    ops: usize,
    /// How many levels of ops it holds.
    height: usize,
    calls: Vec<&'static str>,
    /// Whether it has ops whose operands must come from the top level of a function.
    has_affine_ops: bool,
}

impl Callee {
    fn of(ir: &Ir, function: Op) -> Self {
        let (ops, depth) = (ir.preorder(function), ir.ancestors(function).count());
        let is_restricted = |&op: &Op| {
            ir.kind(op).dialect() == "affine" && !matches!(ir.name(op), "affine.min" | "affine.max")
        };
        Self {
            ops: ops.len(),
            height: ops.iter().map(|&op| ir.ancestors(op).count() - depth).max().unwrap_or(0),
            calls: ops
                .iter()
                .filter_map(|&op| Some(ir.view::<func::Call>(op)?.callee(ir)))
                .collect(),
            has_affine_ops: ops.iter().any(is_restricted),
        }
    }
}

fn is_defined(ir: &Ir, op: Op) -> bool {
    ir.view::<func::Func>(op).is_some_and(|function| ir.entry_block(function.body(ir)).is_some())
}

/// Inlines within `root`, and erases the private functions that are not needed any more.
///
/// `simplify` is given each function before and after. A callee stays a call if its ops number more
/// than `threshold` percent of the caller's.
pub fn inline_calls(
    rw: &mut Rewriter,
    root: Op,
    threshold: Option<usize>,
    simplify: &mut dyn FnMut(&mut Rewriter, Op) -> Result<(), Diagnostic>,
) -> Result<(), Diagnostic> {
    let (mut tables, mut finished, mut copied) = (SymbolTables::default(), FxHashMap::default(), 0);
    for caller in Calls::within(rw, root).callees_first(rw, root) {
        if !is_defined(rw, caller) {
            continue;
        }
        simplify(rw, caller)?;
        let (ops, copied_before) = (rw.preorder(caller), copied);
        for call in ops.iter().filter_map(|&op| rw.view::<func::Call>(op)).collect::<Vec<_>>() {
            let function = tables.resolve(rw, call.0, Attr::symbol(call.callee(rw)));
            let Some((&function, callee)) = function.and_then(|op| finished.get_key_value(&op))
            else {
                continue;
            };
            let callee: &Callee = callee;
            let is_small = threshold.is_none_or(|percent| callee.ops * 100 / ops.len() <= percent);
            if !is_small || !can_inline(rw, call, func::Func(caller), func::Func(function), callee)
            {
                continue;
            }
            copied += callee.ops;
            if copied > MAX_COPIED_OPS {
                let message = format!("inlining passes the limit of {MAX_COPIED_OPS} new ops");
                return Err(
                    Diagnostic::error(rw.loc(call.0), message).help("give the callee `no_inline`")
                );
            }
            inline(rw, call.0, func::Func(function));
        }
        if copied > copied_before {
            simplify(rw, caller)?;
        }
        finished.insert(caller, Callee::of(rw, caller));
    }
    erase_dead_symbols(rw, root, is_defined);
    Ok(())
}

fn can_inline(
    ir: &Ir,
    call: func::Call,
    caller: func::Func,
    function: func::Func,
    callee: &Callee,
) -> bool {
    let is_recursive =
        [caller, function].iter().any(|each| callee.calls.contains(&each.sym_name(ir)));
    let is_at_top = ir.parent_op(call.0) == Some(caller.0);
    let may_branch =
        is_at_top || ir.parent_op(call.0).is_some_and(|op| ir.is::<scf::ExecuteRegion>(op));
    !(call.no_inline(ir) || function.no_inline(ir) || is_recursive)
        && (may_branch || is_straight(ir, function))
        && (is_at_top || !callee.has_affine_ops)
        && ir.ancestors(call.0).count() + callee.height <= MAX_NESTING
}

fn is_straight(ir: &Ir, function: func::Func) -> bool {
    matches!(*ir.blocks(function.body(ir)), [only] if ir.last_op(only).is_some_and(|last| ir.is::<func::Return>(last)))
}

fn inline(rw: &mut Rewriter, call: Op, function: func::Func) {
    let (arguments, entry) = (rw.operands(call).to_vec(), rw.body(function.0));
    if is_straight(rw, function) {
        let mut mapping = Mapping::of(rw.arguments(entry), &arguments);
        let results = rw.before(call).clone_body(entry, &mut mapping);
        return rw.replace_op(call, &results);
    }
    // The call's block is cut in two, with the callee's blocks between the halves.
    let Some(head) = rw.parent_block(call) else { return };
    let Some(region) = rw.parent_region(head) else { return };
    let (copy, tail) = (rw.new_region(), rw.new_block(&rw.types(rw.results(call))));
    rw.clone_region(function.body(rw), copy, &mut Mapping::new());
    let (middle, mut blocks) = (rw.blocks(copy).to_vec(), rw.blocks(region).to_vec());
    let after_head = blocks.iter().position(|&block| block == head).map_or(0, |at| at + 1);
    blocks.splice(after_head..after_head, middle.iter().copied().chain([tail]));
    rw.set_blocks(copy, &[]);
    rw.set_blocks(region, &blocks);
    while let Some(next) = rw.next_op(call) {
        rw.at_end(tail).move_here(next);
    }
    for &block in &middle {
        if let Some(exit) = rw.last_op(block).filter(|&last| rw.is::<func::Return>(last)) {
            let returned = rw.operands(exit).to_vec();
            cf::Br::build(rw.before(exit), &returned, tail);
            rw.erase(exit);
        }
    }
    cf::Br::build(rw.before(call), &arguments, middle[0]);
    let results = rw.arguments(tail).to_vec();
    rw.replace_op(call, &results);
}
