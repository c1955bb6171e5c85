//! Rewrites the ops that make a tensor from nothing as a `tensor.empty` and ops that write to it.

use tilewright_ir::dialects::{tensor, ub};
use tilewright_ir::{Mixed, Op, Rewriter, Value, match_op};

use super::indexed;
use tilewright_transforms::convert::elementwise_to_linalg;
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::pads::{map_each, map_region, padded_layout, uniform_padding};
use tilewright_transforms::structured;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    /// Every element is first written by a `linalg.map`.
    Upstream,
    /// Constants are written by `linalg.fill`, and only where nothing else will be.
    Lean,
}

/// Does nothing, and gives `None`, for an op of another kind.
pub(super) fn into_destination_style(rw: &mut Rewriter, op: Op, style: Style) -> Option<()> {
    let ty = rw.ty(*rw.results(op).first()?);
    if !ty.is_tensor() || ty.is_unranked() {
        return None;
    }
    rw.before(op);
    let empty_with =
        |rw: &mut Rewriter, dynamic: Vec<Value>| tensor::Empty::build(rw, ty, &dynamic).result(rw);
    let result = match_op!(rw, op, {
        tensor::Pad(pad) => padded(rw, pad, style),
        tensor::Concat(concat) => concatenated(rw, concat),
        tensor::Generate(generate) => {
            let empty = empty_with(rw, generate.dynamic_extents(rw).to_vec());
            map_region(rw, rw.body(op), empty)
        },
        tensor::Splat(splat) => {
            let (scalar, empty) = (splat.input(rw), empty_with(rw, splat.dynamic_sizes(rw).to_vec()));
            let written = if style == Style::Lean { emit::fill(rw, scalar, empty) } else { map_each(rw, empty, |_| scalar) };
            rw.result(written, 0)
        },
        tensor::FromElements(_) => return structured::into_destination_style(rw, op).ok().map(drop),
        tensor::Gather(gather) => indexed::gathered(rw, gather),
        tensor::Scatter(scatter) => indexed::scattered(rw, scatter),
        ub::Poison(_) => ty.is_static().then(|| empty_with(rw, Vec::new()))?,
        _ => return elementwise_to_linalg(rw, op),
    });
    let result = emit::cast(rw, result, ty);
    rw.replace_op(op, &[result]);
    Some(())
}

fn padded(rw: &mut Rewriter, pad: tensor::Pad, style: Style) -> Value {
    let (source, ty) = (pad.source(rw), rw.ty(pad.result(rw)));
    let (sizes, inner) = padded_layout(rw, pad);
    let typed = emit::sizes_for(rw, &sizes, ty.shape());
    let empty = tensor::Empty::build(rw, ty, &Mixed::split(&typed).1).result(rw);
    let Some(padding) = (style == Style::Lean).then(|| uniform_padding(rw, pad)).flatten() else {
        let background = map_region(rw, rw.body(pad.0), empty);
        return emit::insert_slice(rw, source, background, &inner);
    };
    // The source goes first, so that its producer can write straight into the padded tensor.
    let mut result = emit::insert_slice(rw, source, empty, &inner);
    let (mut border, [a, b]) = (Window::leading(sizes.clone()), emit::variables());
    for (dim, &size) in sizes.iter().enumerate() {
        let end = emit::apply(rw, a + b, &[inner.offsets[dim], inner.sizes[dim]]);
        for side in [(0.into(), inner.offsets[dim]), (end, emit::apply(rw, a - b, &[size, end]))] {
            (border.offsets[dim], border.sizes[dim]) = side;
            if !border.sizes.contains(&Mixed::Const(0)) {
                let slab = emit::slice(rw, result, &border);
                let filled = emit::fill(rw, padding, slab);
                result = emit::insert_slice(rw, rw.result(filled, 0), result, &border);
            }
        }
        (border.offsets[dim], border.sizes[dim]) = (inner.offsets[dim], inner.sizes[dim]);
    }
    result
}

fn concatenated(rw: &mut Rewriter, concat: tensor::Concat) -> Value {
    let (inputs, axis, ty) =
        (concat.inputs(rw).to_vec(), concat.dim(rw) as usize, rw.ty(concat.result(rw)));
    let ([a, b], mut end) = (emit::variables(), Mixed::Const(0));
    let mut windows = Vec::new();
    for &input in &inputs {
        let mut window = Window::leading(emit::dims_as_typed(rw, input));
        window.offsets[axis] = end;
        end = emit::apply(rw, a + b, &[end, window.sizes[axis]]);
        windows.push(window);
    }
    let mut sizes = windows[0].sizes.clone();
    sizes[axis] = end;
    let sizes = emit::sizes_for(rw, &sizes, ty.shape());
    let empty = tensor::Empty::build(rw, ty, &Mixed::split(&sizes).1).result(rw);
    inputs
        .iter()
        .zip(&windows)
        .fold(empty, |whole, (&input, window)| emit::insert_slice(rw, input, whole, window))
}
