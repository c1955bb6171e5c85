//! The passes by which MLIR lowers a program to the LLVM dialect.
//!
//! `run` does all of that work for any program, so they leave its ops as they are. They are accepted
//! so that pipelines need no change. Only what they say about calling conventions is recorded.

use tilewright_ir::dialects::func;
use tilewright_ir::{Attr, Diagnostic, Loc, Op, Rewriter};

use crate::{Outcome, Pass, PassOptions};

const INDEX_BITS: &str = "index-bitwidth";
const BARE_POINTERS: &str = "use-bare-ptr-memref-call-conv";

const fn accepted(name: &'static str, options: &'static [&'static str]) -> Pass {
    Pass { name, summary: "Left to `run`", options, run: record_conventions }
}

#[rustfmt::skip]
pub static PASSES: &[Pass] = &[
    accepted("affine-expand-index-ops", &[]),
    accepted("arith-expand", &["include-bf16", "include-f4e2m1", "include-f8e8m0"]),
    accepted("buffer-deallocation-simplification", &[]),
    accepted("bufferization-lower-deallocations", &[]),
    accepted("convert-arith-to-llvm", &[INDEX_BITS]),
    accepted("convert-bufferization-to-memref", &[]),
    accepted("convert-cf-to-llvm", &[INDEX_BITS]),
    accepted("convert-complex-to-libm", &[]),
    accepted("convert-complex-to-llvm", &["complex-range"]),
    accepted("convert-complex-to-standard", &["complex-range"]),
    accepted("convert-func-to-llvm", &[INDEX_BITS, BARE_POINTERS]),
    accepted("convert-index-to-llvm", &[INDEX_BITS]),
    accepted("convert-math-to-funcs", &["convert-ctlz", "min-width-of-fpowi-exponent"]),
    accepted("convert-math-to-libm", &[]),
    accepted("convert-math-to-llvm", &["approximate-log1p"]),
    accepted("convert-openmp-to-llvm", &[]),
    accepted("convert-scf-to-cf", &["allow-pattern-rollback"]),
    accepted("convert-scf-to-openmp", &["num-threads"]),
    accepted("convert-to-llvm", &["allow-pattern-rollback", "dynamic", "filter-dialects"]),
    accepted("convert-ub-to-llvm", &[INDEX_BITS]),
    accepted("convert-vector-to-llvm", &[
        "enable-amx", "enable-arm-bf16", "enable-arm-i8mm", "enable-arm-neon", "enable-arm-sve",
        "enable-x86vector", "force-32bit-vector-indices", "reassociate-fp-reductions",
        "use-vector-alignment", "vector-contract-lowering", "vector-transpose-lowering",
    ]),
    accepted("convert-vector-to-scf", &["full-unroll", "lower-scalable", "lower-tensors", "target-rank"]),
    accepted("expand-realloc", &["emit-deallocs"]),
    accepted("finalize-memref-to-llvm", &[INDEX_BITS, "use-aligned-alloc", "use-generic-functions"]),
    accepted("llvm-legalize-for-export", &[]),
    accepted("lower-vector-mask", &[]),
    accepted("lower-vector-multi-reduction", &["lowering-strategy"]),
    accepted("math-expand-ops", &["ops"]),
    accepted("memref-expand", &[]),
    accepted("reconcile-unrealized-casts", &[]),
    accepted("test-lower-to-llvm", &["reassociate-fp-reductions"]),
];

pub static REQUEST_C_WRAPPERS: Pass = Pass {
    name: "llvm-request-c-wrappers",
    summary: "Give all functions the C interface",
    options: &[],
    run: |rw, root, _| {
        mark_functions(rw, root, "llvm.emit_c_interface");
        Ok(())
    },
};

fn record_conventions(rw: &mut Rewriter, root: Op, options: &PassOptions) -> Outcome {
    // Zero asks for the machine's own width.
    if let Some(bits) = options.integer(INDEX_BITS)?.filter(|bits| ![0, 64].contains(bits)) {
        return Err(Diagnostic::error(
            Loc::UNKNOWN,
            format!("an index has 64 bits, and cannot have {bits}"),
        ));
    }
    if options.flag(BARE_POINTERS)? == Some(true) {
        mark_functions(rw, root, "llvm.bareptr");
    }
    Ok(())
}

fn mark_functions(rw: &mut Rewriter, root: Op, attribute: &str) {
    for op in rw.preorder(root) {
        if rw.is::<func::Func>(op) {
            rw.set_attr(op, attribute, Some(Attr::unit()));
        }
    }
}
