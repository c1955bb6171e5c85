//! The steps of `transform.tw`, which only Tilewright has.

use crate::failure::Outcome;
use crate::interpreter::Interpreter;
use tilewright_analysis::bounds;
use tilewright_extensions::{composites, graph, group, numerics, reindex, winograd};
use tilewright_ir::dialects::transform::tw as ops;
use tilewright_ir::{Diagnostic, Op, Rewriter, Severity};
use tilewright_transforms::refusal::{Refusable, Safety, refuse};
use tilewright_transforms::structured::{self, Loops, Tiling};
use tilewright_transforms::vectorize;

steps! {
    ops::Expand => |cx, step| cx.each(step.0, |cx, target| {
        if !composites::expand_composites(&mut cx.rw, target) {
            cx.no_effect(target, "it holds no composite op");
        }
        Ok(Vec::new())
    }),
    ops::WidenSums => |cx, step| cx.each(step.0, |cx, target| {
        if !numerics::widen_narrow_sums(&mut cx.rw, target) {
            cx.no_effect(target, "it holds no sum of 16-bit floats");
        }
        Ok(Vec::new())
    }),
    ops::Winograd => |cx, step| cx.each(step.0, |cx, target| {
        let max_ratio = step.max_ratio(cx);
        if max_ratio.is_some_and(|ratio| ratio < 1 || ratio.count_ones() != 1 || ratio > 1 << 24) {
            let reason = "`max_ratio` is not a power of two up to 2^24";
            return Ok(refuse(cx, "transform", target, reason, "give 32")?);
        }
        let plans = winograd::WinogradPlan::all_within(cx, target);
        if plans.is_empty() {
            cx.no_effect(target, "it holds no large 3x3 convolution with unit strides");
        }
        plans.iter().for_each(|plan| plan.apply(&mut cx.rw, max_ratio));
        Ok(Vec::new())
    }),
    ops::Arrange => |cx, step| cx.each(step.0, |cx, target| {
        let panel_bytes = step.panel_bytes(cx);
        if !(8..=4096).contains(&panel_bytes) || panel_bytes.count_ones() != 1 {
            let reason = format!("{panel_bytes} is not a power of two from 8 to 4096");
            return Ok(refuse(cx, "arrange", target, reason, "give the bytes of two or four vectors")?);
        }
        if !graph::arrange(&mut cx.rw, target, panel_bytes) {
            cx.no_effect(target, "it holds no copy to save, no layout to improve and no weights to pack");
        }
        Ok(Vec::new())
    }),
    ops::Tile => tile,
    ops::Pack => |cx, step| {
        let (position, order) = (step.operand(cx), step.order(cx));
        cx.each(step.0, |cx, target| Ok(reindex::pack_input(&mut cx.rw, target, position, order)?.map(|op| vec![op]).into()))
    },
    ops::Vectorize => vectorize,
}

fn tile(cx: &mut Interpreter, step: ops::Tile) -> Outcome {
    let tiling = Tiling {
        sizes: cx.sizes(step.static_sizes(cx), step.sizes(cx))?,
        interchange: step.interchange(cx).to_vec(),
        loops: if step.forall(cx) { Loops::Forall } else { Loops::For },
        ..Tiling::default()
    };
    let listed: Vec<_> = step.producers(cx).iter().map(|&handle| cx.payload(handle)).collect();
    cx.each(step.0, |cx, root| {
        let root = super::tiling::ready_to_cut(cx, root, |dim| tiling.cuts(dim));
        let (tile, tiles) =
            group::tile_group(&mut cx.rw, root, &listed.concat(), &tiling, cx.safety)?;
        let mut tiles = tiles.into_iter();
        let of_handles =
            listed.iter().map(|ops| tiles.by_ref().take(ops.len()).flatten().collect());
        Ok([vec![tile]].into_iter().chain(of_handles).collect())
    })
}

fn vectorize(cx: &mut Interpreter, step: ops::Vectorize) -> Outcome {
    let targets: Vec<_> = step.targets(cx).iter().flat_map(|&handle| cx.payload(handle)).collect();
    for target in targets {
        if !cx.is_erased(target)
            && let Err(refusal) = vectorize_tile(&mut cx.rw, target, cx.safety)
        {
            cx.warn(Diagnostic { severity: Severity::Warning, ..refusal });
        }
    }
    Ok(())
}

fn vectorize_tile(rw: &mut Rewriter, op: Op, safety: Safety) -> Refusable {
    let target = structured::expect_structured(rw, "vectorize", op)?;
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
        sizes.push(vectorize::VectorSize { lanes, scalable: false });
    }
    let op = reindex::resolve_windows(rw, target).unwrap_or(op);
    vectorize::vectorize(
        rw,
        op,
        &vectorize::Options {
            sizes,
            nd_extract: true,
            steady_inputs: true,
            safety,
            ..Default::default()
        },
    )
}
