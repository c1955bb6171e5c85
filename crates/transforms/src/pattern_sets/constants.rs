//! Tensors that are computed from constants alone become constants.

use crate::simplify::tensor::pad_amounts;
use crate::simplify::{Applied, replace_constant, require};
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{constant_attr, constant_uniform, fold_mixed};
use tilewright_ir::{Attr, Op, Pattern, Rewriter};

/// A pad that would make a constant of more elements than this stays an op.
const MAX_ELEMENTS: i64 = 1 << 20;

/// Unless it is `aggressive`, a constant is only replaced by a padded one where nothing else uses it.
pub fn rewrite_as_constant(aggressive: bool) -> Vec<Pattern> {
    vec![
        Pattern::on(tensor::Generate::KIND, generate_splat),
        Pattern::with(tensor::Pad::KIND, pad_constant, aggressive.into()),
    ]
}

fn generate_splat(rw: &mut Rewriter, op: Op) -> Applied {
    let (ty, element) =
        (rw.ty(rw.result(op, 0)), constant_uniform(rw, rw.yielded(rw.body(op))[0])?);
    require(
        ty.is_static() && ty.element().is_scalar() && tilewright_ir::interfaces::is_pure(rw, op),
    )?;
    replace_constant(rw, op, Attr::splat(element, ty))
}

fn pad_constant(rw: &mut Rewriter, op: Op, aggressive: i64) -> Applied {
    let (source, ty) = (rw.operand(op, 0), rw.ty(rw.result(op, 0)));
    let (dense, padding) =
        (constant_attr(rw, source)?.as_dense()?, constant_uniform(rw, rw.yielded(rw.body(op))[0])?);
    require(!tensor::Pad(op).nofold(rw) && (aggressive != 0 || rw.only_use(source).is_some()))?;
    let low: Vec<_> = pad_amounts(rw, op)[0]
        .iter()
        .map(|&amount| fold_mixed(rw, amount).as_const())
        .collect::<Option<_>>()?;
    let element = |mut rest: i64| {
        let (mut position, mut stride) = (0, 1);
        for dim in (0..ty.rank()).rev() {
            let (index, extent) =
                ((rest % ty.shape()[dim]).checked_sub(low[dim])?, dense.ty().shape()[dim]);
            if !(0..extent).contains(&index) {
                return Some(padding);
            }
            (position, stride, rest) =
                (position + index * stride, stride * extent, rest / ty.shape()[dim]);
        }
        dense.get(position as usize)
    };
    let elements: Vec<_> =
        (0..ty.element_count().filter(|count| (1..=MAX_ELEMENTS).contains(count))?)
            .map(element)
            .collect::<Option<_>>()?;
    replace_constant(rw, op, Attr::dense(&elements, ty))
}
