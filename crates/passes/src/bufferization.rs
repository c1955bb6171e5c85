//! The passes of `opt` that are about bufferization.

use tilewright_ir::dialects::tensor;
use tilewright_ir::{Op, Rewriter};

use crate::{Outcome, Pass, PassOptions};
use tilewright_bufferize::{self as bufferize, Heuristic, Layout, Options};
use tilewright_transforms::simplify;

/// MLIR's default.
const MAX_STACK_BYTES: i64 = 1024;

pub static PASSES: &[Pass] = &[
    Pass {
        name: "one-shot-bufferize",
        summary: "Replace tensors by buffers, in place wherever that keeps their values",
        options: &[
            "allow-return-allocs-from-loops",
            "allow-unknown-ops",
            "analysis-heuristic",
            "buffer-alignment",
            "bufferize-function-boundaries",
            "check-parallel-regions",
            "copy-before-write",
            "dialect-filter",
            "function-boundary-type-conversion",
            "no-analysis-func-filter",
            "print-conflicts",
            "test-analysis-only",
            "unknown-type-conversion",
            "use-encoding-for-memory-space",
        ],
        run: |rw, root, options| bufferize::bufferize(rw, root, &read_options(options)?).map(drop),
    },
    Pass {
        name: "eliminate-empty-tensors",
        summary: "Compute what is inserted into a tensor in its destination",
        options: &[],
        run: |rw, root, _| done(bufferize::eliminate_empty_tensors(rw, root)),
    },
    Pass {
        name: "empty-tensor-to-alloc-tensor",
        summary: "Replace tensor.empty by bufferization.alloc_tensor",
        options: &[],
        run: |rw, root, _| {
            each(rw, root, |rw, op| {
                rw.view::<tensor::Empty>(op)
                    .map(|empty| bufferize::empty_to_alloc_tensor(rw, empty))
            })
        },
    },
    Pass {
        name: "convert-elementwise-to-linalg",
        summary: "Replace arith and math ops on tensors by linalg.generic",
        options: &[],
        run: |rw, root, _| {
            each(rw, root, |rw, op| {
                tilewright_transforms::convert::elementwise_to_linalg(rw.before(op), op)
            })
        },
    },
    Pass {
        name: "buffer-loop-hoisting",
        summary: "Move allocations out of sequential loops",
        options: &[],
        run: |rw, root, _| done(bufferize::hoist_from_loops(rw, root)),
    },
    Pass {
        name: "promote-buffers-to-stack",
        summary: "Put small buffers that nothing frees on the stack",
        options: &["max-alloc-size-in-bytes", "max-rank-of-allocated-memref"],
        run: |rw, root, options| {
            let max_bytes = options.integer("max-alloc-size-in-bytes")?.unwrap_or(MAX_STACK_BYTES);
            let max_rank = options.integer("max-rank-of-allocated-memref")?.unwrap_or(1);
            bufferize::promote_to_stack(rw, root, max_bytes, max_rank.max(0) as usize);
            Ok(())
        },
    },
    Pass {
        name: "ownership-based-buffer-deallocation",
        summary: "Free every buffer, and simplify nothing afterwards",
        options: &[],
        run: |rw, root, _| bufferize::deallocate(rw, root).map(drop),
    },
    Pass {
        name: "buffer-deallocation-pipeline",
        summary: "Free every buffer at the end of the block that owns it",
        options: &[],
        run: |rw, root, _| {
            bufferize::deallocate(rw, root)?;
            simplify::canonicalize(rw, root);
            done(simplify::cse(rw, root))
        },
    },
];

fn done<T>(_: T) -> Outcome {
    Ok(())
}

fn each<T>(rw: &mut Rewriter, root: Op, rewrite: fn(&mut Rewriter, Op) -> Option<T>) -> Outcome {
    for op in rw.postorder(root) {
        rewrite(rw, op);
    }
    Ok(())
}

/// The options of `--one-shot-bufferize`.
pub fn read_options(given: &PassOptions) -> Result<Options, tilewright_ir::Diagnostic> {
    let layouts = [
        ("infer-layout-map", Layout::Infer),
        ("identity-layout-map", Layout::Identity),
        ("fully-dynamic-layout-map", Layout::FullyDynamic),
    ];
    let heuristics = [("bottom-up", Heuristic::BottomUp), ("top-down", Heuristic::TopDown)];
    let (defaults, list) =
        (Options::default(), |name| given.list(name).into_iter().map(str::to_owned).collect());
    let is_on = |name| given.flag(name).map(|flag| flag == Some(true));
    Ok(Options {
        function_boundaries: is_on("bufferize-function-boundaries")?,
        boundary_layout: given
            .choice("function-boundary-type-conversion", &layouts)?
            .unwrap_or(defaults.boundary_layout),
        unknown_layout: given
            .choice("unknown-type-conversion", &layouts[1..])?
            .unwrap_or(defaults.unknown_layout),
        allow_return_allocs_from_loops: is_on("allow-return-allocs-from-loops")?,
        allow_unknown_ops: is_on("allow-unknown-ops")?,
        check_parallel_regions: given.flag("check-parallel-regions")?.unwrap_or(true),
        copy_before_write: is_on("copy-before-write")?,
        unanalyzed_functions: list("no-analysis-func-filter"),
        dialects: list("dialect-filter"),
        heuristic: given.choice("analysis-heuristic", &heuristics)?.unwrap_or(defaults.heuristic),
        alignment: given.integer("buffer-alignment")?.unwrap_or(defaults.alignment),
        encoding_is_memory_space: is_on("use-encoding-for-memory-space")?,
        analysis_only: is_on("test-analysis-only")?,
        print_conflicts: is_on("print-conflicts")?,
        ..defaults
    })
}
