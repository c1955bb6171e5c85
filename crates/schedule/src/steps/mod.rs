//! The table from each op of the transform dialect to the function that runs it.
//!
//! A function reads its op's fields, calls a rewrite of `tilewright_transforms` and binds the
//! results. Which operands a step consumes is part of its definition in `tilewright_ir`.

/// Declares the module's `STEPS`: `View => fn(&mut Interpreter, View) -> Outcome`.
macro_rules! steps {
    ($($view:ty => $run:expr),* $(,)?) => {
        pub static STEPS: &[$crate::steps::Step] = &[$($crate::steps::Step {
            kind: <$view as tilewright_ir::View>::KIND,
            run: |cx, op| {
                let run: fn(&mut $crate::interpreter::Interpreter, $view) -> $crate::failure::Outcome = $run;
                run(cx, <$view as tilewright_ir::View>::wrap(op))
            },
        }),*];
    };
}

/// Declares the module's `PATTERN_SETS`: `View => fn(&Ir, View) -> Vec<Pattern>`.
macro_rules! pattern_sets {
    ($($view:ty => $patterns:expr),* $(,)?) => {
        pub static PATTERN_SETS: &[$crate::steps::PatternSet] = &[$($crate::steps::PatternSet {
            kind: <$view as tilewright_ir::View>::KIND,
            patterns: |ir, op| {
                let patterns: fn(&tilewright_ir::Ir, $view) -> Vec<tilewright_ir::Pattern> = $patterns;
                patterns(ir, <$view as tilewright_ir::View>::wrap(op))
            },
        }),*];
    };
}

mod bufferization;
mod cleanup;
mod control;
mod debug;
mod forms;
mod gpu;
mod labels;
mod layout;
mod lists;
mod loops;
mod matching;
mod navigation;
mod pattern_sets;
mod tiling;
mod tw;
mod vector;

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use rustc_hash::FxHashMap;
use std::sync::LazyLock;
use tilewright_ir::dialects::transform;
use tilewright_ir::{Ir, Op, OpKind, Pattern};

type Run = fn(&mut Interpreter, Op) -> Outcome;

pub struct Step {
    pub kind: OpKind,
    pub run: Run,
}

/// An op in the region of `transform.apply_patterns`.
pub struct PatternSet {
    pub kind: OpKind,
    pub patterns: fn(&Ir, Op) -> Vec<Pattern>,
}

pub fn find(kind: OpKind) -> Option<Run> {
    static BY_KIND: LazyLock<FxHashMap<OpKind, Run>> = LazyLock::new(|| {
        let tables = [
            bufferization::STEPS,
            cleanup::STEPS,
            control::STEPS,
            debug::STEPS,
            forms::STEPS,
            gpu::STEPS,
            labels::STEPS,
            layout::STEPS,
            lists::STEPS,
            loops::STEPS,
            matching::STEPS,
            navigation::STEPS,
            tiling::STEPS,
            tw::STEPS,
            vector::STEPS,
        ];
        tables.into_iter().flatten().map(|step| (step.kind, step.run)).collect()
    });
    BY_KIND.get(&kind).copied()
}

fn patterns_of(ir: &Ir, op: Op) -> Outcome<Vec<Pattern>> {
    let tables = [pattern_sets::PATTERN_SETS, vector::PATTERN_SETS, bufferization::PATTERN_SETS];
    let set = tables.into_iter().flatten().find(|set| set.kind == ir.kind(op));
    Ok((set.ok_or_else(|| unsupported(ir, op).at_step(ir, op))?.patterns)(ir, op))
}

pub fn unsupported(ir: &Ir, op: Op) -> Failure {
    Failure::definite(format!("`{}` is not supported", ir.name(op)))
        .help("remove it; `tilewright run` lowers to machine code by itself, and docs/transforms.md lists the steps")
}

/// Whether a handle that this kind of step consumes may list an op twice.
pub fn allows_repeats(kind: OpKind) -> bool {
    [transform::structured::FuseIntoContainingOp::KIND, transform::ForeachMatch::KIND]
        .contains(&kind)
}
