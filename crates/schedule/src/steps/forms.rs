//! Steps that put one op into another form.

use crate::failure::Outcome;
use crate::interpreter::Interpreter;
use tilewright_extensions::reuse;
use tilewright_ir::dialects::transform::structured::{self as ops, MatmulInput};
use tilewright_ir::{Diagnostic, Mapping, Op, Rewriter, Trait};
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::{convert, structured};

steps! {
    ops::Generalize => |cx, step| map_or_keep(cx, step.0, structured::generalize, "the op is generic already"),
    ops::Specialize => |cx, step| map_or_keep(cx, step.0, structured::specialize, "the op is named already"),
    ops::FlattenElementwise => |cx, step| map_or_keep(cx, step.0, structured::flatten_elementwise, "the op is flat already"),
    ops::Interchange => interchange,
    ops::Decompose => |cx, step| cx.map(step.0, structured::decompose),
    ops::DecomposeInterface => |cx, step| cx.map(step.0, structured::decompose_softmax),
    ops::DecomposeWinogradOp => |cx, step| cx.map(step.0, structured::decompose_winograd),
    ops::WinogradConv2d => |cx, step| {
        let (fmr, safety) = (step.fmr(cx), cx.safety);
        cx.map(step.0, |rw, target| structured::winograd_conv2d(rw, target, fmr, safety))
    },
    ops::ConvertConv2dToImg2col => |cx, step| cx.each(step.0, |cx, target| {
        let (columns, last) = structured::img2col(&mut cx.rw, target)?;
        Ok(vec![vec![columns], vec![last]])
    }),
    ops::TransposeConv2d => |cx, step| cx.map(step.0, structured::transpose_filter),
    ops::TransposeMatmul => |cx, step| {
        let input = usize::from(step.input_to_transpose(cx) == MatmulInput::Rhs);
        cx.map(step.0, |rw, target| structured::transpose_matmul(rw, target, input))
    },
    ops::RewriteInDestinationPassingStyle => |cx, step| cx.map(step.0, structured::into_destination_style),
    ops::InsertSliceToCopy => |cx, step| cx.map(step.0, structured::insert_slice_to_copy),
    ops::LinalgCopyToMemref => |cx, step| cx.map(step.0, structured::copy_to_memref),
    ops::EliminateEmptyTensors => |cx, step| cx.each(step.0, |cx, target| {
        if !reuse::reuse_destinations(&mut cx.rw, target) {
            cx.no_effect(target, "no generic overwrites a tensor that could hold one of its inputs");
        }
        Ok(Vec::new())
    }),
    ops::ConvertToLoops => convert_to_loops,
    ops::Replace => replace,
}

/// For a rewrite that returns its target when there is nothing to do.
fn map_or_keep(
    cx: &mut Interpreter,
    step: Op,
    rewrite: fn(&mut Rewriter, Op) -> Refusable<Op>,
    why_kept: &str,
) -> Outcome {
    let targets = cx.payload(cx.operand(step, 0));
    cx.map(step, rewrite)?;
    if !targets.is_empty() && cx.payload(cx.result(step, 0)) == targets {
        cx.no_effect(targets[0], why_kept);
    }
    Ok(())
}

fn interchange(cx: &mut Interpreter, step: ops::Interchange) -> Outcome {
    let order = step.iterator_interchange(cx);
    cx.each(step.0, |cx, target| {
        structured::interchange(&mut cx.rw, target, order, cx.safety)?;
        if order.is_sorted() {
            cx.no_effect(target, "the loops are in that order already");
        }
        Ok(vec![vec![target]])
    })
}

fn convert_to_loops(cx: &mut Interpreter, step: ops::ConvertToLoops) -> Outcome {
    cx.each(step.0, |cx, target| {
        let op = structured::expect_structured(cx, "make loops of", target)?;
        if op.is_on_tensors(cx) || !cx.results(target).is_empty() {
            refuse(cx, "make loops of", target, "it works on tensors", "bufferize first")?
        }
        Ok(vec![convert::linalg_to_loops(&mut cx.rw, target)?])
    })
}

fn replace(cx: &mut Interpreter, step: ops::Replace) -> Outcome {
    let Some(pattern) = cx.children(step.0).next() else { return Ok(()) };
    cx.each(step.0, |cx, target| {
        cx.check_outside_script(target)?;
        let is_closed = cx.operands(target).is_empty() && (cx.regions(target).is_empty() || cx.has_trait(target, Trait::IsolatedFromAbove));
        if !is_closed || cx.types(cx.results(target)) != cx.types(cx.results(pattern)) {
            let reason = "it has operands, is not isolated from above, or has other result types than its replacement";
            refuse(cx, "replace", target, reason, "target a function or a constant")?
        }
        let unproven = Diagnostic::error(cx.loc(target), "nothing shows that the replacement computes what this op does");
        cx.safety.require(|| Err(unproven.help("edit the program instead")))?;
        let copy = cx.rw.clone_op(pattern, &mut Mapping::new());
        cx.rw.replace_op_with(target, copy);
        Ok(vec![vec![copy]])
    })
}
