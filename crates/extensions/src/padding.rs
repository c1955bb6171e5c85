//! Pads only the part of an input that one tile reads, so that the padded copy stays in the cache.
//!
//!     p = pad(x); for c { pool(p[c]) }   =>   for c { pool(pad(x[c])) }

use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Slice, constant_attr};
use tilewright_ir::{Ir, Mixed, Op, Rewriter, Value};
use tilewright_transforms::emit::{self, Window};
use tilewright_transforms::pads::padding_value;
use tilewright_transforms::refusal::{Refusable, refuse};
use tilewright_transforms::structured::expect_structured;

/// For each dimension of `value`, whether it is padded, if `value` is a pad by one number.
pub fn padded_dims(ir: &Ir, value: Value) -> Option<Vec<bool>> {
    let pad = ir.defined_by::<tensor::Pad>(value)?;
    let amounts = pad.static_low(ir).iter().zip(pad.static_high(ir));
    padding_value(ir, pad).map(|_| amounts.map(|(&low, &high)| low != 0 || high != 0).collect())
}

/// Input number `position` of `op` must be a slice of a pad. Its padded dimensions are taken whole.
pub fn fuse_pad(rw: &mut Rewriter, op: Op, position: i64) -> Refusable {
    let inputs = expect_structured(rw, "fuse a pad into", op)?.inputs(rw);
    let input = usize::try_from(position).ok().and_then(|position| inputs.get(position));
    let slice =
        input.and_then(|&input| Slice::of(rw, rw.defined_by::<tensor::ExtractSlice>(input)?.0));
    let slice = slice.filter(|slice| rw.ty(slice.part).rank() == rw.ty(slice.whole).rank());
    let Some((is_padded, slice)) =
        slice.and_then(|slice| Some((padded_dims(rw, slice.whole)?, slice)))
    else {
        let reason = format!("input #{position} is no slice of a `tensor.pad` by one number");
        return refuse(
            rw,
            "fuse a pad into",
            op,
            reason,
            "tile the op first, and name its padded input",
        );
    };
    let pad = rw.defined_by::<tensor::Pad>(slice.whole).expect("it has padded dimensions");
    let (low, high) = (
        Mixed::join(pad.static_low(rw), pad.low(rw)),
        Mixed::join(pad.static_high(rw), pad.high(rw)),
    );

    // The slice is taken before the pad in the other dimensions, and after it in the padded ones.
    let source = pad.source(rw.before(op));
    let (mut before, mut after) = (Window::of(rw, &slice), Window::of(rw, &slice));
    let mut shape = rw.ty(slice.whole).shape().to_vec();
    for dim in 0..shape.len() {
        let (whole, size) = match is_padded[dim] {
            true => (&mut before, emit::dim(rw, source, dim)),
            false => {
                let size = after.sizes[dim];
                shape[dim] = size.as_const().unwrap_or(tilewright_ir::DYNAMIC);
                (&mut after, size)
            }
        };
        (whole.offsets[dim], whole.sizes[dim], whole.strides[dim]) = (0.into(), size, 1.into());
    }
    let mut padding = padding_value(rw, pad).expect("it pads by one number");
    if let Some(constant) = constant_attr(rw, padding) {
        padding = emit::constant(rw, constant);
    }
    let part = emit::slice(rw, source, &before);
    let padded = emit::pad(rw, part, &shape, &low, &high, padding).result(rw);
    let tile = emit::slice(rw, padded, &after);
    let tile = emit::cast(rw, tile, rw.ty(slice.part));
    rw.set_operand(op, position as usize, tile);
    Ok(())
}
