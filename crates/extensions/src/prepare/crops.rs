//! Takes the cropping out of pads, so that every rewrite of a pad may assume that it only adds.
//!
//!     pad x low[-1] high[2]   =>   pad x[1..] low[0] high[2]

use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::tensor;
use tilewright_ir::{Attr, Ir, Mixed, Op, Rewriter};
use tilewright_transforms::emit::{self, Window};

pub fn separate(rw: &mut Rewriter, ops: &[Op]) {
    let mut bounds = Bounds::new(rw);
    let mut may_crop = |amount: Mixed| {
        let amount = bounds.of(amount);
        !bounds.proves_le(&0.into(), &amount)
    };
    let mut cropping = Vec::new();
    for pad in ops.iter().filter_map(|&op| rw.view::<tensor::Pad>(op)) {
        let [low, high] = amounts(rw, pad);
        let dims: Vec<_> =
            (0..low.len()).filter(|&dim| may_crop(low[dim]) || may_crop(high[dim])).collect();
        cropping.extend((!dims.is_empty()).then_some((pad, dims)));
    }
    for (pad, dims) in cropping {
        crop_first(rw.before(pad.0), pad, &dims);
    }
}

fn amounts(ir: &Ir, pad: tensor::Pad) -> [Vec<Mixed>; 2] {
    [Mixed::join(pad.static_low(ir), pad.low(ir)), Mixed::join(pad.static_high(ir), pad.high(ir))]
}

fn crop_first(rw: &mut Rewriter, pad: tensor::Pad, dims: &[usize]) {
    let (source, [mut low, mut high]) = (pad.source(rw), amounts(rw, pad));
    let mut kept = Window::leading(emit::dims_as_typed(rw, source));
    let [a, b, c, d] = emit::variables();
    for &dim in dims {
        let size = kept.sizes[dim];
        let total = emit::apply(rw, a + b + c, &[size, low[dim], high[dim]]);
        // One side may crop more than the source has, and so eat into what the other adds.
        if low[dim] != Mixed::Const(0) {
            let cut = emit::max(rw, &[a * -1, 0.into()], &[low[dim]]);
            let added = emit::max_of(rw, low[dim], 0);
            kept.offsets[dim] = emit::min_of(rw, cut, size);
            low[dim] =
                if added == Mixed::Const(0) { added } else { emit::min_of(rw, added, total) };
        }
        let length = emit::min(rw, &[a - b, c - d], &[size, kept.offsets[dim], total, low[dim]]);
        high[dim] = emit::apply(rw, a - b - c, &[total, low[dim], length]);
        // The op wants a dynamic size where its result has one.
        kept.sizes[dim] = match rw.ty(pad.result(rw)).shape()[dim] {
            tilewright_ir::DYNAMIC => emit::value(rw, length).into(),
            _ => length,
        };
    }
    let cropped = emit::slice(rw, source, &kept);
    rw.set_operand(pad.0, 0, cropped);
    for (group, name, list) in [(1, "static_low", low), (2, "static_high", high)] {
        let (statics, values) = Mixed::split(&list);
        rw.set_operand_group(pad.0, group, &values);
        rw.set_attr(pad.0, name, Some(Attr::i64_array(&statics)));
    }
}
