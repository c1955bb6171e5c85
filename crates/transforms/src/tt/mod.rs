//! Rewrites of Tenstorrent's layout ops.
//!
//! `lower`, `lower_d2m` and `prepare` are the steps of Tenstorrent's own compiler, which `opt` offers.
//! `materialize` is what `run` does: it leaves plain types and one kind of op.

mod lower;
mod lower_d2m;
mod materialize;
mod patterns;
mod prepare;
mod ttnn;
mod virtual_grids;

pub use lower::lower_to_layout;
pub use lower_d2m::materialize_returned_views;
pub use materialize::{make_operands_dense, materialize};
pub use patterns::folded;
pub(crate) use patterns::{CANONICAL, FOLDS};
pub use prepare::prepare_for_bufferization;

use tilewright_ir::dialects::tt;
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Type, Value};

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
