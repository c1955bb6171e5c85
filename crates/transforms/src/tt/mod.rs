//! Rewrites of Tenstorrent's layout ops.
//!
//! `lower` and `prepare` are the steps of Tenstorrent's own compiler, which `opt` offers.
//! `materialize` is what `run` does: it leaves plain types and one kind of op.

mod lower;
mod materialize;
mod patterns;
mod prepare;

pub use lower::lower_to_layout;
pub(crate) use materialize::make_operands_dense;
pub use materialize::materialize;
pub use patterns::folded;
pub(crate) use patterns::{CANONICAL, FOLDS};
pub use prepare::prepare_for_bufferization;

use crate::bufferize::{self, Layout, Options};
use crate::passes::Pass;
use tilewright_ir::dialects::tt;
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Type, Value};

const REGISTER_DEVICE: Pass = Pass {
    name: "tt-register-device",
    summary: "Accepted and ignored: no pass here depends on the device",
    options: &["system-desc-path", "mock-system-desc-arch", "mesh-shape"],
    run: |_, _, _| Ok(()),
};

pub static PASSES: &[Pass] = &[
    REGISTER_DEVICE,
    Pass { name: "ttcore-register-device", ..REGISTER_DEVICE },
    Pass {
        name: "ttir-lower-to-layout",
        summary: "Split each ttir.to_layout into host transfers, moves and changes of format",
        options: &[],
        run: |rw, root, _| lower_to_layout(rw, root),
    },
    Pass {
        name: "ttir-prepare-tensors-for-bufferization",
        summary: "Give tensors with a layout the shape of their grid and shards",
        options: &[],
        run: |rw, root, _| prepare_for_bufferization(rw, root),
    },
    Pass {
        name: "ttir-bufferization-pipeline",
        summary: "The same, then bufferize across function boundaries",
        options: &[],
        run: |rw, root, _| {
            let options = Options {
                function_boundaries: true,
                boundary_layout: Layout::Identity,
                unknown_layout: Layout::Identity,
                ..Options::default()
            };
            bufferize::bufferize(rw, root, &options).map(drop)
        },
    },
];

/// A `ttir.to_layout` of `input` into a new tensor of type `ty`.
fn convert(rw: &mut Rewriter, input: Value, ty: Type) -> tt::ToLayout {
    let output = tt::Empty::build(rw, ty).result(rw);
    tt::ToLayout::build(rw, &[ty], input, output)
}

fn is_empty(ir: &Ir, value: Value) -> bool {
    ir.defined_by::<tt::Empty>(value).is_some() || ir.defined_by::<tt::D2mEmpty>(value).is_some()
}

/// The results of `op`, and the arguments of its blocks.
fn defined_by(ir: &Ir, op: Op) -> Vec<Value> {
    let blocks = ir.regions(op).iter().flat_map(|&region| ir.blocks(region));
    blocks.flat_map(|&block| ir.arguments(block)).chain(ir.results(op)).copied().collect()
}

fn refusal(ir: &Ir, op: Op, cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(ir.loc(op), format!("cannot place the data of `{}`: {cause}", ir.name(op)))
}
