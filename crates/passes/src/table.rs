//! The rows of the table of passes.

use super::{Outcome, Pass, PassOptions};
use tilewright_ir::dialects::scf;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Loc, Location, Mixed, Op, Pattern, Rewriter, Rewritten};
use tilewright_transforms::convert::{self, LoopKind};
use tilewright_transforms::structured::{BlockPacking, MatmulPacking, Transposed};
use tilewright_transforms::{loops, pattern_sets as sets, refusal, simplify, structured};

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

/// A row for a pass that applies patterns, along with the folds.
macro_rules! patterns {
    ($name:literal, $summary:literal, $patterns:expr) => {
        Pass {
            name: $name,
            summary: $summary,
            options: &[],
            run: |rw, root, _| apply(rw, root, &$patterns),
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
    plain!("sccp", "Propagate constants through branches and loops", simplify::sccp),
    plain!("linalg-generalize-named-ops", "Rewrite named ops as linalg.generic", |rw, root| {
        each_structured(rw, root, structured::generalize)
    }),
    plain!("linalg-specialize-generic-ops", "Rewrite linalg.generic as named ops", |rw, root| {
        each_structured(rw, root, structured::specialize)
    }),
    patterns!(
        "linalg-fuse-elementwise-ops",
        "Merge elementwise ops into their consumers",
        sets::fuse_elementwise()
    ),
    Pass {
        name: "linalg-fold-unit-extent-dims",
        summary: "Drop loops of one iteration",
        options: &["use-rank-reducing-slices"],
        run: |rw, root, options| {
            apply(
                rw,
                root,
                &sets::drop_unit_extent_dims(
                    options.flag("use-rank-reducing-slices")? == Some(true),
                ),
            )
        },
    },
    patterns!(
        "resolve-shaped-type-result-dims",
        "Compute the sizes of results from operands",
        sets::RESOLVE_DIMS
    ),
    patterns!(
        "resolve-ranked-shaped-type-result-dims",
        "The same as resolve-shaped-type-result-dims",
        sets::RESOLVE_DIMS
    ),
    patterns!(
        "scf-for-loop-canonicalization",
        "Simplify sizes, minima and maxima with loop bounds",
        sets::FOR_LOOP_CANONICALIZATION
    ),
    patterns!(
        "fold-tensor-subset-ops",
        "Fold slices into vector transfers and into each other",
        sets::fold_tensor_subsets()
    ),
    patterns!(
        "fold-memref-alias-ops",
        "Fold views into the accesses through them",
        sets::FOLD_MEMREF_ALIASES
    ),
    patterns!(
        "expand-strided-metadata",
        "Spell out the offset and stride arithmetic of views",
        sets::EXPAND_STRIDED_METADATA
    ),
    plain!("lower-affine", "Turn affine ops into scf, memref and arith ops", lower_affine),
    plain!("scf-forall-to-for", "Turn scf.forall into nests of scf.for", |rw, root| {
        each_forall(rw, root, |rw, op| loops::make_sequential(rw, op).map(drop))
    }),
    plain!("scf-forall-to-parallel", "Turn scf.forall on buffers into scf.parallel", |rw, root| {
        each_forall(rw, root, |rw, op| loops::forall_to_parallel(rw, op).map(drop))
    }),
    plain!("scf-for-loop-peeling", "Split off the partial last iteration of loops", peel_loops),
    plain!(
        "loop-invariant-subset-hoisting",
        "Move matching extractions and insertions out of loops",
        hoist_subsets
    ),
    patterns!(
        "convert-tensor-to-linalg",
        "Turn tensor.pad into a fill and an insertion",
        sets::DECOMPOSE_PAD
    ),
    plain!("strip-debuginfo", "Make all locations unknown", strip_locations),
    patterns!(
        "math-uplift-to-fma",
        "Fuse products and sums that have the flag `contract`",
        sets::UPLIFT_TO_FMA
    ),
    Pass {
        name: "linalg-block-pack-matmul",
        summary: "Pack the operands of matrix products into blocks",
        options: &[
            "block-factors",
            "allow-padding",
            "mnk-padded-multiples",
            "mnk-order",
            "lhs-transpose-outer-blocks",
            "lhs-transpose-inner-blocks",
            "rhs-transpose-outer-blocks",
            "rhs-transpose-inner-blocks",
        ],
        run: block_pack_matmuls,
    },
];

/// As in MLIR, the loops within a partial iteration are not peeled, so that code does not double at each level.
fn peel_loops(rw: &mut Rewriter, root: Op) {
    for op in rw.preorder(root) {
        if op != root && !rw.is_erased(op) && rw.is::<scf::For>(op) {
            loops::peel_last(rw, op).ok();
        }
    }
}

fn hoist_subsets(rw: &mut Rewriter, root: Op) {
    for op in rw.postorder(root) {
        if op != root && !rw.is_erased(op) {
            loops::hoist_subsets(rw, op);
        }
    }
}

/// Diagnostics still find the place in the file.
fn strip_locations(rw: &mut Rewriter, root: Op) {
    let unknown = Location::Unknown.attr();
    for op in rw.preorder(root) {
        rw.set_loc(op, Loc { written: Some(unknown), ..rw.loc(op) });
        let blocks = rw.regions(op).iter().flat_map(|&region| rw.blocks(region));
        for argument in blocks.flat_map(|&block| rw.arguments(block)).copied().collect::<Vec<_>>() {
            rw.ir_mut().set_argument_location(argument, unknown);
        }
    }
}

/// A loop that `rewrite` refuses stays as it is.
fn each_forall(rw: &mut Rewriter, root: Op, rewrite: fn(&mut Rewriter, Op) -> refusal::Refusable) {
    for op in rw.postorder(root) {
        if op != root && rw.is::<scf::Forall>(op) {
            rewrite(rw, op).ok();
        }
    }
}

fn block_pack_matmuls(rw: &mut Rewriter, root: Op, options: &PassOptions) -> Outcome {
    let (factors, mut order) = (options.integers("block-factors")?, options.integers("mnk-order")?);
    if factors.len() != 3 || factors.iter().any(|&factor| factor < 1) {
        let message = "'block-factors' takes three positive sizes, for m, n and k";
        return Err(Diagnostic::error(Loc::UNKNOWN, message));
    }
    if order.is_empty() {
        order = vec![0, 1, 2];
    }
    let transposed = |side: &str, default| -> Result<_, Diagnostic> {
        let flag = |level| options.flag(&format!("{side}-transpose-{level}-blocks"));
        Ok(Transposed {
            outer: flag("outer")?.unwrap_or(default),
            inner: flag("inner")?.unwrap_or(default),
        })
    };
    let (sizes, multiples) =
        (Mixed::join(&factors, &[]), options.integers("mnk-padded-multiples")?);
    let packing = BlockPacking {
        blocks: MatmulPacking { sizes: &sizes, multiples: &multiples, order: &order },
        allows_padding: options.flag("allow-padding")?.unwrap_or(true),
        transposed: [transposed("lhs", false)?, transposed("rhs", true)?],
    };
    for op in rw.postorder(root).into_iter().filter(|&op| op != root) {
        structured::block_pack_matmul(rw, op, &packing)?;
    }
    apply(rw, root, &[])
}

fn converged(outcome: Rewritten, rw: &Rewriter, root: Op) -> Outcome {
    outcome.unfinished.map_or(Ok(()), |why| Err(why.error(rw.loc(root))))
}

fn apply(rw: &mut Rewriter, root: Op, patterns: &[Pattern]) -> Outcome {
    converged(
        tilewright_ir::apply_patterns(rw, root, &[patterns, &simplify::fold_patterns()].concat()),
        rw,
        root,
    )
}

/// An op that `rewrite` refuses stays as it is.
fn each_structured(
    rw: &mut Rewriter,
    root: Op,
    rewrite: fn(&mut Rewriter, Op) -> refusal::Refusable<Op>,
) {
    for op in rw.postorder(root) {
        if op != root && Structured::of(rw, op).is_some() {
            rewrite(rw, op).ok();
        }
    }
    tilewright_ir::apply_patterns(rw, root, &simplify::fold_patterns());
}

fn to_loops(rw: &mut Rewriter, root: Op, kind: LoopKind) -> Outcome {
    for op in rw.postorder(root) {
        if op != root
            && Structured::of(rw, op).is_some_and(|structured| structured.is_on_buffers(rw))
        {
            convert::linalg_to_loops_of(rw, op, kind)?;
        }
    }
    apply(rw, root, &[])
}

fn lower_affine(rw: &mut Rewriter, root: Op) {
    for op in rw.preorder(root).into_iter().skip(1) {
        if !rw.is_erased(op) {
            convert::lower_affine(rw, op);
        }
    }
}
