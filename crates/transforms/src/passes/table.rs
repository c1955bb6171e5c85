//! The rows of the table of passes.

use super::{Outcome, Pass};
use crate::convert::{self, LoopKind};
use crate::simplify;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Op, Rewriter, Rewritten};

/// A row for a pass without options that cannot fail.
macro_rules! plain {
    ($name:literal, $summary:literal, $run:expr) => {
        Pass {
            name: $name,
            summary: $summary,
            options: &[],
            run: |rw, root, _| {
                $run(rw, root);
                Ok(())
            },
        }
    };
}

pub(super) static PASSES: &[Pass] = &[
    Pass {
        name: "canonicalize",
        summary: "Fold constants and bring ops to their simplest form",
        // These steer how MLIR searches, not what it finds.
        options: &[
            "top-down",
            "max-iterations",
            "max-num-rewrites",
            "region-simplify",
            "test-convergence",
        ],
        run: |rw, root, _| converged(simplify::canonicalize(rw, root), rw, root),
    },
    plain!("cse", "Merge ops that compute the same", simplify::cse),
    plain!("loop-invariant-code-motion", "Move invariant ops out of loops", simplify::licm),
    Pass {
        name: "convert-linalg-to-loops",
        summary: "Turn structured ops on buffers into scf.for loops",
        options: &[],
        run: |rw, root, _| to_loops(rw, root, LoopKind::For),
    },
    Pass {
        name: "convert-linalg-to-affine-loops",
        summary: "Turn structured ops on buffers into affine.for loops",
        options: &[],
        run: |rw, root, _| to_loops(rw, root, LoopKind::Affine),
    },
    Pass {
        name: "convert-linalg-to-parallel-loops",
        summary: "Turn structured ops on buffers into scf.parallel and scf.for loops",
        options: &[],
        run: |rw, root, _| to_loops(rw, root, LoopKind::Parallel),
    },
    plain!("lower-affine", "Turn affine ops into scf, memref and arith ops", lower_affine),
];

fn converged(outcome: Rewritten, rw: &Rewriter, root: Op) -> Outcome {
    let error =
        || Diagnostic::error(rw.loc(root), "the rewrites did not settle within their budget");
    outcome.converged.then_some(()).ok_or_else(error)
}

fn to_loops(rw: &mut Rewriter, root: Op, kind: LoopKind) -> Outcome {
    for op in rw.postorder(root) {
        if op != root
            && Structured::of(rw, op).is_some_and(|structured| structured.is_on_buffers(rw))
        {
            convert::linalg_to_loops_of(rw, op, kind)?;
        }
    }
    converged(tilewright_ir::apply_patterns(rw, root, &simplify::fold_patterns()), rw, root)
}

fn lower_affine(rw: &mut Rewriter, root: Op) {
    for op in rw.preorder(root).into_iter().skip(1) {
        if !rw.is_erased(op) {
            convert::lower_affine(rw, op);
        }
    }
}
