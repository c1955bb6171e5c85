//! The steps of `transform.tw`, which only Tilewright has. Those that name ops are in `labels`.

use crate::failure::Outcome;
use crate::interpreter::Interpreter;
use tilewright_autoschedule::{usual_layout, usual_winograd_tile};
use tilewright_extensions::dots::{NarrowProduct, keep_narrow, store_in_halves, widen};
use tilewright_extensions::graph::{self, Layout, Reach, Site};
use tilewright_extensions::masked::MaskedAttention;
use tilewright_extensions::vectorize::vectorize_tile;
use tilewright_extensions::versions::specialize;
use tilewright_extensions::winograd::WinogradPlan;
use tilewright_extensions::{composites, group, numerics, open_sizes, padding, regular, reindex};
use tilewright_ir::dialects::transform::tw as ops;
use tilewright_ir::{Diagnostic, Op, Severity};
use tilewright_transforms::refusal::{MAX_SIZE, refuse};
use tilewright_transforms::structured::{self, Loops, Tiling};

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
    ops::Regularize => |cx, step| cx.each(step.0, |cx, target| {
        if !regular::regularize(&mut cx.rw, target) {
            cx.no_effect(target, "its ops are regular already");
        }
        Ok(Vec::new())
    }),
    ops::FoldSizes => |cx, step| cx.each(step.0, |cx, target| {
        if !open_sizes::fold(&mut cx.rw, target) {
            cx.no_effect(target, "it holds no tensor with an open size");
        }
        Ok(Vec::new())
    }),
    ops::FusePad => |cx, step| {
        let position = step.operand(cx);
        cx.each(step.0, |cx, target| Ok(padding::fuse_pad(&mut cx.rw, target, position).map(|()| Vec::new())?))
    },
    ops::StoreHalves => |cx, step| cx.each(step.0, |cx, target| {
        let input = usize::try_from(step.input(cx));
        if !input.is_ok_and(|input| store_in_halves(&mut cx.rw, target, input)) {
            cx.no_effect(target, "this input is no constant of `f32` that `bf16` holds exactly");
        }
        Ok(Vec::new())
    }),
    ops::KeepNarrow => |cx, step| cx.each(step.0, |cx, target| {
        let inputs: Vec<_> = step.inputs(cx).iter().filter_map(|&input| usize::try_from(input).ok()).collect();
        if !keep_narrow(&mut cx.rw, target, &inputs) {
            cx.no_effect(target, "no cheap op makes these inputs of narrower data");
        }
        Ok(Vec::new())
    }),
    ops::Specialize => |cx, step| {
        let group = cx.operands(step.0).iter().map(|&handle| cx.only_op(handle, "specialized")).collect::<Outcome<Vec<_>>>()?;
        let (member, dim, bound) = (step.member(cx), step.dim(cx), step.bound(cx));
        let versions = specialize(&mut cx.rw, &group, member, dim, bound)?;
        cx.bind_all(step.0, [versions.bounded, versions.general].concat().into_iter().map(|op| vec![op]).collect());
        Ok(())
    },
    ops::DotProducts => |cx, step| cx.each(step.0, |cx, target| {
        let (kind, mut found) = (step.kind(cx), false);
        for op in cx.postorder(target) {
            if let Some(product) = NarrowProduct::of(cx, op).filter(|product| product.suits(kind)) {
                product.apply(&mut cx.rw, kind);
                found = true;
            }
        }
        if !found {
            cx.no_effect(target, "it holds no product of such elements, summed in 32 bits along a fixed extent");
        }
        Ok(Vec::new())
    }),
    ops::Winograd => winograd,
    ops::SkipMasked => skip_masked,
    ops::Layout => layout,
    ops::Arrange => arrange,
    ops::Tile => tile,
    ops::Pack => |cx, step| {
        let (position, order) = (step.operand(cx), step.order(cx));
        cx.each(step.0, |cx, target| Ok(reindex::pack_input(&mut cx.rw, target, position, order)?.map(|op| vec![op]).into()))
    },
    ops::Widen => |cx, step| {
        let (input, last) = (step.operand(cx), step.last(cx));
        cx.each(step.0, |cx, target| Ok(widen(&mut cx.rw, target, input, last)?.map(|op| vec![op]).into()))
    },
    ops::Vectorize => vectorize,
}

fn winograd(cx: &mut Interpreter, step: ops::Winograd) -> Outcome {
    let (tile, max_ratio) = (step.tile(cx), step.max_ratio(cx));
    cx.each(step.0, |cx, target| {
        if max_ratio.is_some_and(|ratio| ratio < 1 || ratio.count_ones() != 1 || ratio > 1 << 24) {
            let reason = "`max_ratio` is not a power of two up to 2^24";
            return Ok(refuse(cx, "transform", target, reason, "give 32")?);
        }
        if tile.is_some_and(|tile| !WinogradPlan::TILES.contains(&tile)) {
            return Ok(refuse(cx, "transform", target, "there is no such `tile`", "give 4 or 2")?);
        }
        let with_tile = |op: Op| {
            let plan = WinogradPlan::of(cx, op)?;
            Some((tile.or_else(|| usual_winograd_tile(cx, op, &plan))?, plan))
        };
        let plans: Vec<_> = cx.postorder(target).into_iter().filter_map(with_tile).collect();
        if plans.is_empty() {
            cx.no_effect(target, "it holds no large 3x3 convolution with unit strides");
        }
        plans.iter().for_each(|(tile, plan)| plan.apply(&mut cx.rw, *tile, max_ratio));
        Ok(Vec::new())
    })
}

fn skip_masked(cx: &mut Interpreter, step: ops::SkipMasked) -> Outcome {
    let rows = step.rows(cx);
    cx.each(step.0, |cx, target| {
        if !(1..=MAX_SIZE).contains(&rows) {
            let reason = format!("{rows} is no number of rows");
            return Ok(refuse(cx, "transform", target, reason, "give one such as 256")?);
        }
        let mut found = false;
        for op in cx.postorder(target) {
            if let Some(attention) =
                (!cx.is_erased(op)).then(|| MaskedAttention::of(cx, op)).flatten()
            {
                attention.skip_shut_columns(&mut cx.rw, rows);
                found = true;
            }
        }
        if !found {
            cx.no_effect(
                target,
                "it holds no `f32` product that leads through a masked softmax to another",
            );
        }
        Ok(Vec::new())
    })
}

fn layout(cx: &mut Interpreter, step: ops::Layout) -> Outcome {
    cx.each(step.0, |cx, target| {
        let op = structured::expect_structured(cx, "lay out", target)?;
        let layout = Layout::checked(cx, op, step.split(cx), step.order(cx), step.weights(cx))?;
        cx.layouts.insert(target, layout);
        Ok(Vec::new())
    })
}

fn arrange(cx: &mut Interpreter, step: ops::Arrange) -> Outcome {
    let (panel_bytes, given) = (step.panel_bytes(cx), std::mem::take(&mut cx.layouts));
    let reach = if step.throughout(cx) { Reach::Throughout } else { Reach::Fixed };
    let mut choose = |site: &Site| match (given.get(&site.op.0), panel_bytes) {
        (Some(layout), _) => layout.clone(),
        (None, Some(panel_bytes)) => usual_layout(site, panel_bytes),
        (None, None) => site.plain_layout(),
    };
    cx.each(step.0, |cx, target| {
        if let Some(bytes) =
            panel_bytes.filter(|bytes| !(8..=4096).contains(bytes) || bytes.count_ones() != 1)
        {
            let reason = format!("{bytes} is not a power of two from 8 to 4096");
            return Ok(refuse(
                cx,
                "arrange",
                target,
                reason,
                "give the bytes of two or four vectors",
            )?);
        }
        if !graph::arrange(&mut cx.rw, target, reach, &mut choose) {
            cx.no_effect(
                target,
                "it holds no copy to save, no layout to improve and no weights to pack",
            );
        }
        Ok(Vec::new())
    })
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
