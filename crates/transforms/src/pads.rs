//! What a `tensor.pad` fills in and where, for the rewrites that restate one.

use crate::emit::{self, Window};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::constant_attr;
use tilewright_ir::{Block, Ir, Mixed, Op, Rewriter, Type, Value};

/// The one value that `pad` fills in. A constant may be defined in its region.
pub fn padding_value(ir: &Ir, pad: tensor::Pad) -> Option<Value> {
    let value = ir.yielded(ir.body(pad.0))[0];
    (!ir.is_defined_inside(value, pad.0) || constant_attr(ir, value).is_some()).then_some(value)
}

/// A `linalg.map` without inputs, on a tensor or a buffer.
pub fn map_each(
    rw: &mut Rewriter,
    dest: Value,
    element: impl FnOnce(&mut Rewriter) -> Value,
) -> Op {
    let results: Vec<Type> = Some(rw.ty(dest)).filter(|ty| ty.is_tensor()).into_iter().collect();
    let op = linalg::Map::build(rw, &results, &[], dest).0;
    emit::scalar_body(rw, op, |rw, _| vec![element(rw)]);
    op
}

/// Writes to each element of `dest` what `body` yields for its index, and gives the updated `dest`.
pub fn map_region(rw: &mut Rewriter, body: Block, dest: Value) -> Value {
    let op = map_each(rw, dest, |rw| {
        let index = (0..rw.ty(dest).rank() as i64)
            .map(|dim| linalg::Index::build(rw, Type::index(), dim).result(rw));
        let index: Vec<Value> = index.collect();
        rw.inline_block(body, &index)[0]
    });
    rw.results(op).first().copied().unwrap_or(dest)
}

/// The one value with which `pad` pads, as it can be used at the insertion point.
pub fn uniform_padding(rw: &mut Rewriter, pad: tensor::Pad) -> Option<Value> {
    let value = padding_value(rw, pad)?;
    let Some(constant) = rw.defining_op(value).filter(|&op| rw.contains(pad.0, op)) else {
        return Some(value);
    };
    let copy = rw.clone_op(constant, &mut Default::default());
    Some(rw.result(copy, 0))
}

/// The sizes of the result of `pad`, and where its source lies in that.
pub fn padded_layout(rw: &mut Rewriter, pad: tensor::Pad) -> (Vec<Mixed>, Window) {
    let low = emit::fold_all(rw, &Mixed::join(pad.static_low(rw), pad.low(rw)));
    let high = emit::fold_all(rw, &Mixed::join(pad.static_high(rw), pad.high(rw)));
    let (inner, shape) = (emit::dims_as_typed(rw, pad.source(rw)), rw.ty(pad.result(rw)).shape());
    let [a, b, c] = emit::variables();
    let size = |dim: usize| match shape[dim] {
        fixed @ 0.. => fixed.into(),
        _ => emit::apply(rw, a + b + c, &[inner[dim], low[dim], high[dim]]),
    };
    ((0..shape.len()).map(size).collect(), Window::new(low, inner))
}
