//! What `run` does to a program before any schedule, so that no rewrite can change its meaning.
//!
//! Rewrites may assume what MLIR assumes: that sizes agree, that pads add, and that nothing reads
//! what was never written. The interpreter assumes none of it. Each step here closes one such gap:
//!
//! | Step | What holds afterwards |
//! |---|---|
//! | `signs` | No cast stands between an unsigned parameter or result and its signless tensor. |
//! | `guards` | Sizes that must agree are proven to, or asserted. |
//! | `unwritten` | What the program may read before it writes is zero. |
//! | `crops` | No pad has a negative amount. |
//! | `tm_tensor` | Scans, scatters and sorts are loops. |
//! | `overlap` | A structured op on buffers that may be one runs as plain loops when they overlap. |
//!
//! The new ops are marked [`IMPLICIT`], so a script matches the same ops as it would without them.

mod crops;
mod guards;
mod overlap;
mod signs;
mod sizes;
mod unwritten;

pub(crate) use sizes::{Formula, Sizes, formula};
pub use unwritten::fill_allocations;

use tilewright_analysis::sizes::SizeRule;
use tilewright_ir::conventions::IMPLICIT;
use tilewright_ir::dialects::func;
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Rewriter};

/// The interpreter needs none of these for a program that is run as it was written.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub checks: bool,
    pub crops: bool,
    pub loops: bool,
    pub overlap_tests: bool,
}

/// The caller must check `rules` before each call of `entry`.
pub fn prepare(
    rw: &mut Rewriter,
    module: Op,
    entry: Op,
    rules: &[SizeRule],
    options: Options,
) -> Result<(), Diagnostic> {
    signs::drop_at_boundary(rw, module, entry);
    let (ops, first_new) = (payload(rw, module), rw.op_count());
    unwritten::zero(rw, module, &ops);
    if options.checks {
        guards::insert(rw, &ops, entry, rules);
    }
    if options.crops {
        crops::separate(rw, &ops);
    }
    if options.loops {
        crate::tm_tensor::make_loops(rw, module);
    }
    hide_since(rw, first_new);
    if options.overlap_tests {
        overlap::version(rw, &ops)?;
    }
    Ok(())
}

/// The ops of all functions, which leaves out those of scripts.
fn payload(ir: &Ir, module: Op) -> Vec<Op> {
    let functions = ir.preorder(module).into_iter().filter(|&op| ir.is::<func::Func>(op));
    functions.flat_map(|function| ir.preorder(function)).collect()
}

/// Hides from scripts the ops that were made since there were `count`.
fn hide_since(rw: &mut Rewriter, count: usize) {
    for op in rw.ops_since(count).collect::<Vec<_>>() {
        if !rw.is_erased(op) {
            rw.set_attr(op, IMPLICIT, Some(Attr::unit()));
        }
    }
}
