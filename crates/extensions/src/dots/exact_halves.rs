//! Stores `f32` weights in `bf16` where that loses nothing, as in a model that was trained so.
//!
//!     c += a * w   =>   h = truncf(w); c += a * extf(h)
//!
//! `h` is computed ahead of the calls, and `keep_narrow` moves the widening into the product.

use crate::labels::Heirs;
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Structured, constant_attr};
use tilewright_ir::{AffineMap, FloatKind, Ir, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

/// Whether `value` has the elements of a constant of `f32`, each of which is a `bf16` too.
pub fn is_exact_in_halves(ir: &Ir, value: Value) -> bool {
    let Some(op) = ir.defining_op(value).filter(|_| ir.ty(value).element() == Type::f32()) else {
        return false;
    };
    let only_moves = ir.is::<linalg::Transpose>(op)
        || ir.is::<tensor::CollapseShape>(op)
        || ir.is::<tensor::ExpandShape>(op);
    if only_moves {
        return is_exact_in_halves(ir, ir.operand(op, 0));
    }
    let dense = constant_attr(ir, value).and_then(|constant| constant.as_dense());
    dense.filter(|dense| !dense.is_splat() && dense.ty().is_tensor()).is_some_and(|dense| {
        let bytes = dense.bytes();
        let words = bytes.as_chunks().0;
        !words.is_empty() && words.iter().all(|&word| u32::from_le_bytes(word) as u16 == 0)
    })
}

/// Says whether this input of `op` was such a constant.
pub fn store_in_halves(rw: &mut Rewriter, op: Op, input: usize) -> bool {
    let weights = Structured::of(rw, op).and_then(|op| op.inputs(rw).get(input).copied());
    let Some(weights) = weights.filter(|&weights| is_exact_in_halves(rw, weights)) else {
        return false;
    };
    let heirs = Heirs::of(rw, op);
    let (sizes, maps) =
        (emit::dims_as_typed(rw.before(op), weights), [AffineMap::identity(rw.ty(weights).rank())]);
    let widened =
        [Type::float(FloatKind::BF16), Type::f32()].into_iter().fold(weights, |source, element| {
            let blank = emit::empty(rw, &sizes, element);
            let converted = emit::pointwise(rw, &[source], &maps, blank, |rw, x| {
                emit::resize_float(rw, x[0], element)
            });
            rw.result(converted, 0)
        });
    rw.set_operand(op, input, widened);
    heirs.label(rw, None, &format!("halves{input}"));
    true
}
