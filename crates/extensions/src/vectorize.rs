//! Vectorizes a tile by the bounds of its extents, so that the caller needs to give no sizes.

use crate::reindex::resolve_windows;
use tilewright_analysis::bounds;
use tilewright_analysis::dependence::looks_up;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{scf, tensor, vector};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, Ir, Mixed, Op, Rewriter, Value};
use tilewright_transforms::loops::unroll;
use tilewright_transforms::refusal::{Refusable, Safety, refuse};
use tilewright_transforms::simplify::hoist_invariants_if;
use tilewright_transforms::structured::{self, Tiling};
use tilewright_transforms::vectorize::{Options, VectorSize, vectorize};

/// The longest window that is spelled out.
pub const MAX_TAPS: i64 = 11;

pub fn vectorize_tile(rw: &mut Rewriter, op: Op, safety: Safety) -> Refusable {
    let target = structured::expect_structured(rw, "vectorize", op)?;
    if let Some(taps) = sliding_loop(rw, target) {
        return tap_by_tap(rw, target, taps, safety);
    }
    let mut sizes = Vec::new();
    for (dim, (shaped, at)) in target.extent_sources(rw).into_iter().enumerate() {
        let fixed = Some(target.static_extents(rw)[dim]).filter(|&extent| extent >= 0);
        let Some(lanes) = fixed.or_else(|| bounds::dim_upper(rw, shaped, at)) else {
            return refuse(
                rw,
                "vectorize",
                op,
                format!("the extent of loop d{dim} has no constant bound"),
                "tile that loop first",
            );
        };
        sizes.push(VectorSize { lanes, scalable: false });
    }
    let op = resolve_windows(rw, target).unwrap_or(op);
    let around = rw
        .parent_op(op)
        .filter(|&parent| rw.is::<scf::For>(parent) && looks_up(rw, Structured(op)));
    vectorize(
        rw,
        op,
        &Options { sizes, nd_extract: true, steady_inputs: true, safety, ..Default::default() },
    )?;
    // LLVM would leave the loads of indices in the loop, since it cannot tell them from the output.
    if let Some(looped) = around {
        hoist_invariants_if(rw, looped, is_never_written);
    }
    Ok(())
}

/// A tensor that each iteration writes would be copied for each, if it were made before the loop.
fn is_never_written(ir: &Ir, op: Op) -> bool {
    let only_reads = |user: Op| ir.is::<vector::TransferRead>(user);
    let is_read_slice =
        |result: Value| ir.is::<tensor::ExtractSlice>(op) && ir.users(result).all(only_reads);
    ir.results(op).iter().all(|&result| !ir.ty(result).is_tensor() || is_read_slice(result))
}

/// A short loop of the sum that varies in one index together with another loop.
fn sliding_loop(ir: &Ir, op: Structured) -> Option<usize> {
    let (extents, maps) = (op.static_extents(ir), op.maps(ir));
    let varying = |index: &AffineExpr| {
        (0..extents.len()).filter(|&dim| extents[dim] != 1 && index.uses_dim(dim)).count()
    };
    let slides = |dim: usize| {
        maps.iter()
            .flat_map(|map| map.results())
            .any(|index| index.uses_dim(dim) && varying(index) > 1)
    };
    let mut summed = op.loops_of_type(ir, IteratorType::Reduction).into_iter();
    summed.find(|&dim| (2..=MAX_TAPS).contains(&extents[dim]) && slides(dim))
}

/// One vector op for each tap, side by side, so that neighbouring windows share their loads.
fn tap_by_tap(rw: &mut Rewriter, op: Structured, taps: usize, safety: Safety) -> Refusable {
    let extents = op.static_extents(rw);
    let sizes = (0..extents.len()).map(|dim| Mixed::Const((dim == taps).into())).collect();
    let tiled = structured::tile(rw, op.0, &Tiling { sizes, ..Tiling::default() }, safety)?;
    vectorize_tile(rw.before(tiled.op), tiled.op, safety)?;
    unroll(rw.before(tiled.loops[0]), tiled.loops[0], extents[taps]).map(drop)
}
