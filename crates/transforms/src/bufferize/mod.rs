//! Bufferization: from tensors, which are values, to buffers, which are updated in place.
//!
//! [`bufferize`] first decides which operands need a copy (`analysis`), then rewrites each op
//! (`convert`). Both know ops only through `interface`, whose rules are in `ops`. It makes
//! upstream's decisions; [`bufferize_for_run`] prepares the program so that fewer copies are needed.
//! Neither frees anything: `deallocate` does that for `opt`, and `lower` for `run`.

mod allocations;
mod analysis;
mod buffers;
mod convert;
mod deallocate;
pub(crate) mod decompose;
mod empties;
mod indexed;
mod interface;
mod ops;
mod options;
mod passes;
mod report;
mod run;
mod to_allocation;

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::{builtin, func};
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Rewriter, Use};

pub use self::allocations::{
    alloca_to_global, erase_dead_stores, hoist_from_loops, make_loop_independent, move_to_stack,
    multibuffer,
};
use self::analysis::{Decisions, ops_in_scope};
use self::convert::Converter;
pub use self::deallocate::deallocate;
pub use self::empties::eliminate_empty_tensors;
use self::interface::Summary;
pub use self::options::{CopyOp, Heuristic, Layout, Options};
pub use self::passes::{PASSES, read_options};
pub use self::report::Report;
pub use self::run::{Bufferized, ResultPlace, bufferize_for_run};
pub use self::to_allocation::{
    AllocationOptions, CopyInto, bufferize_to_allocation, empty_to_alloc_tensor, promote_tensor,
};

/// Replaces the tensors in `root`, a module or a function, by buffers.
pub fn bufferize(rw: &mut Rewriter, root: Op, options: &Options) -> Result<Report, Diagnostic> {
    if options.function_boundaries && !rw.is::<builtin::Module>(root) {
        let message = "function boundaries can only be bufferized in a whole module";
        return Err(Diagnostic::error(rw.loc(root), message).help("give the module as the target"));
    }
    crate::tt::prepare_for_bufferization(rw, root)?;
    let calls = Calls::within(rw, root);
    let mut scopes = calls.callees_first(rw, root);
    scopes.extend(Some(root).filter(|&root| !rw.is::<func::Func>(root)));

    let mut decisions = Decisions::default();
    let mut summaries: FxHashMap<Op, Summary> = FxHashMap::default();
    for &scope in &scopes {
        let summary = match ops::summary_of_declaration(rw, scope, options) {
            Some(summary) => summary,
            None => {
                let callees = |call| summaries.get(calls.callees.get(&call)?);
                analysis::analyze(rw, scope, options, &callees, &mut decisions)?
            }
        };
        summaries.insert(scope, summary);
    }
    if options.analysis_only {
        annotate(rw, root, &decisions, options);
        return Ok(Report::default());
    }
    let mut converter = Converter::new(rw, options);
    (converter.decisions, converter.summaries, converter.callees) =
        (decisions, summaries, calls.callees);
    for scope in scopes {
        converter.convert(scope)?;
    }
    Ok(converter.finish(root))
}

/// `entry`, and the functions that it may call.
pub(crate) fn reachable_functions(ir: &Ir, module: Op, entry: Op) -> FxHashSet<Op> {
    Calls::within(ir, module).reached_from(ir, [entry].into_iter()).into_iter().collect()
}

/// Which function each call, or reference to a function, means.
struct Calls {
    callees: FxHashMap<Op, Op>,
}

impl Calls {
    fn within(ir: &Ir, root: Op) -> Self {
        let mut symbols = SymbolTables::default();
        let mut resolve = |op: Op| {
            let name = if ir.is::<func::Call>(op) { "callee" } else { "value" };
            let refers = ir.is::<func::Call>(op) || ir.is::<func::Constant>(op);
            Some((op, symbols.resolve(ir, op, refers.then(|| ir.attr(op, name))??)?))
        };
        Self { callees: ir.preorder(root).into_iter().filter_map(&mut resolve).collect() }
    }

    /// The functions that `starts` reach, each after those that it calls, except within a cycle.
    fn reached_from(&self, ir: &Ir, starts: impl DoubleEndedIterator<Item = Op>) -> Vec<Op> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut pending: Vec<(Op, bool)> = starts.rev().map(|function| (function, false)).collect();
        while let Some((function, callees_done)) = pending.pop() {
            if callees_done {
                order.push(function);
            } else if seen.insert(function) {
                pending.push((function, true));
                let callees =
                    ops_in_scope(ir, function).into_iter().filter_map(|op| self.callees.get(&op));
                pending.extend(callees.map(|&callee| (callee, false)));
            }
        }
        order
    }

    fn callees_first(&self, ir: &Ir, root: Op) -> Vec<Op> {
        let functions = ir.preorder(root).into_iter().filter(|&op| ir.is::<func::Func>(op));
        let mut order = self.reached_from(ir, functions);
        order.retain(|&function| ir.contains(root, function));
        order
    }
}

/// Writes the decisions on the ops, in the attributes that upstream's tests look for.
fn annotate(rw: &mut Rewriter, root: Op, decisions: &Decisions, options: &Options) {
    let mut conflicts = 0;
    for op in rw.preorder(root) {
        let is_tensor: Vec<bool> =
            rw.operands(op).iter().map(|&value| rw.ty(value).is_tensor()).collect();
        let copy = |operand| decisions.out_of_place.get(&Use { op, operand });
        let verdict = |(operand, &is_tensor): (usize, &bool)| match (is_tensor, copy(operand)) {
            (false, _) => Attr::string("none"),
            (true, None) => Attr::string("true"),
            (true, Some(_)) => Attr::string("false"),
        };
        if is_tensor.contains(&true) {
            let verdicts = Attr::array(is_tensor.iter().enumerate().map(verdict));
            rw.set_attr(op, "__inplace_operands_attr__", Some(verdicts));
        }
        for copy in (0..is_tensor.len()).filter_map(copy).filter(|_| options.print_conflicts) {
            if let report::Reason::ReadAfterWrite { write, read } = copy.reason {
                for (role, at) in [("CONFL-WRITE", write), ("READ", read)] {
                    rw.set_attr(
                        at.op,
                        &format!("C_{conflicts}[{role}: {}]", at.operand),
                        Some(Attr::unit()),
                    );
                }
                conflicts += 1;
            }
        }
    }
}
