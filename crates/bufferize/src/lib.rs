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
mod decisions;
mod decompose;
mod destinations;
mod empties;
mod indexed;
mod interface;
mod ops;
mod options;
mod report;
mod results;
mod run;
mod stack;
mod to_allocation;

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{builtin, func};
use tilewright_ir::{Attr, Diagnostic, Op, Rewriter, Use};

pub use self::allocations::{
    alloca_to_global, erase_dead_stores, hoist_from_loops, make_loop_independent, move_to_stack,
    multibuffer,
};
use self::convert::Converter;
pub use self::deallocate::deallocate;
use self::decisions::Decisions;
pub use self::empties::eliminate_empty_tensors;
use self::interface::Summary;
pub use self::options::{CopyOp, Heuristic, Layout, Options};
pub use self::report::Report;
pub use self::results::{OutParameters, drop_equivalent_results, results_to_out_parameters};
pub use self::run::{Bufferized, ResultPlace, bufferize_for_run};
pub use self::stack::promote_to_stack;
pub use self::to_allocation::{
    AllocationOptions, CopyInto, bufferize_to_allocation, empty_to_alloc_tensor, promote_tensor,
};
use tilewright_analysis::calls::Calls;

/// Replaces the tensors in `root`, a module or a function, by buffers.
pub fn bufferize(rw: &mut Rewriter, root: Op, options: &Options) -> Result<Report, Diagnostic> {
    if options.function_boundaries && !rw.is::<builtin::Module>(root) {
        let message = "function boundaries can only be bufferized in a whole module";
        return Err(Diagnostic::error(rw.loc(root), message).help("give the module as the target"));
    }
    tilewright_transforms::tt::prepare_for_bufferization(rw, root)?;
    let calls = Calls::within(rw, root);
    let mut scopes = calls.callees_first(rw, root);
    scopes.extend(Some(root).filter(|&root| !rw.is::<func::Func>(root)));

    let mut decisions = Decisions::default();
    let mut summaries: FxHashMap<Op, Summary> = FxHashMap::default();
    for &scope in &scopes {
        let summary = match ops::summary_of_declaration(rw, scope) {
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
