//! Whether the iterations of a loop over memrefs may influence each other.

use crate::emit::{self, Terms, Window};
use tilewright_analysis::bounds;
use tilewright_analysis::memory::{Touch, is_made_within, may_alias, root, viewed};
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::{affine, memref};
use tilewright_ir::interfaces::Slice;
use tilewright_ir::{AffineExpr, Ir, Op, Value};

/// The last view that is defined outside `looped`, with the start and greatest length of what
/// `touch` covers in each of its dimensions.
fn region(
    touch: &Touch,
    ir: &Ir,
    looped: Op,
    terms: &mut Terms,
) -> Option<(Value, Vec<(AffineExpr, i64)>)> {
    let views = std::iter::successors(Some(touch.view), |&view| viewed(ir, view));
    let (whole, window) = match views.take_while(|&view| ir.is_defined_inside(view, looped)).last()
    {
        Some(view) => Slice::of(ir, ir.defining_op(view)?)
            .map(|slice| (slice.whole, Window::of(ir, &slice)))?,
        None => {
            let after =
                ir.operands(touch.op).iter().position(|&operand| operand == touch.view)? + 1;
            let indices = &ir.operands(touch.op)[after..];
            if ir.is::<affine::Load>(touch.op) || ir.is::<affine::Store>(touch.op) {
                let starts = terms.results(ir, ir.attr(touch.op, "map")?.as_map()?, indices);
                return Some((touch.view, starts.into_iter().map(|start| (start, 1)).collect()));
            }
            let is_scalar = ir.is::<memref::Load>(touch.op) || ir.is::<memref::Store>(touch.op);
            let scalar = is_scalar
                .then(|| Window::new(emit::fold_all(ir, indices), vec![1.into(); indices.len()]));
            (touch.view, scalar.or_else(|| Some(super::access::Access::of(ir, touch.op)?.window))?)
        }
    };
    let span =
        |(&offset, &size)| (terms.expr(ir, offset), bounds::upper(ir, size).unwrap_or(i64::MAX));
    window
        .has_unit_strides()
        .then(|| (whole, window.offsets.iter().zip(&window.sizes).map(span).collect()))
}

/// A buffer through which iterations of the sequential loop `looped`, with this step, may
/// influence each other.
pub fn shared_buffer(ir: &Ir, looped: Op, step: i64, touches: &[Touch]) -> Option<Value> {
    let is_private = |buffer: Value| {
        let mut terms = Terms::for_analysis();
        let variable = terms.leaf(ir.arguments(ir.body(looped))[0]);
        let same = touches.iter().filter(|touch| may_alias(ir, touch.view, buffer));
        let regions: Vec<_> =
            same.map(|touch| region(touch, ir, looped, &mut terms)).collect::<Option<_>>()?;
        let (whole, first) = &regions[0];
        let keeps_apart = |dim: usize| {
            let start = first[dim].0;
            let stride = Linear::of(start).map_or(0, |sum| sum.coefficient(variable));
            let is_steady = terms
                .used((start - variable * stride).simplify())
                .all(|value| !ir.is_defined_inside(value, looped));
            let room = stride.saturating_abs().saturating_mul(step);
            is_steady
                && regions.iter().all(|(view, spans)| {
                    view == whole && spans[dim].0 == start && (1..=room).contains(&spans[dim].1)
                })
        };
        (0..first.len()).any(keeps_apart).then_some(())
    };
    let mut written =
        touches.iter().filter(|touch| touch.writes && !is_of_one_iteration(ir, touch.view, looped));
    written.find(|touch| is_private(touch.view).is_none()).map(|touch| root(ir, touch.view))
}

/// Whether each iteration of `looped` makes `buffer` anew, and hands no buffer to the next.
fn is_of_one_iteration(ir: &Ir, buffer: Value, looped: Op) -> bool {
    let carried = ir.arguments(ir.body(looped)).iter().filter(|&&value| ir.ty(value).is_memref());
    is_made_within(ir, buffer, looped) && { carried }.all(|&other| !may_alias(ir, buffer, other))
}
