//! Computes the sizes of results from operands, so that ops are not kept alive for their shapes alone.

use crate::simplify::loops::keeps_shape;
use crate::simplify::reshapes::Reshape;
use crate::simplify::tensor::{asked_dim, pad_amounts};
use crate::simplify::{Applied, replace, replace_cast, replace_index, require};
use crate::{emit, loops, structured};
use tilewright_ir::dialects::{affine, linalg, memref, scf, tensor};
use tilewright_ir::interfaces::{self, Loop, Structured};
use tilewright_ir::{Mixed, Op, Pattern, Rewriter, Value, ValueDef};

pub static RESOLVE_DIMS: &[Pattern] =
    &[Pattern::on(tensor::Dim::KIND, resolve_dim), Pattern::on(memref::Dim::KIND, resolve_dim)];

pub static FOR_LOOP_CANONICALIZATION: &[Pattern] = &[
    Pattern::on(affine::Min::KIND, |rw, op| require(loops::simplify_extreme(rw, op))),
    Pattern::on(affine::Max::KIND, |rw, op| require(loops::simplify_extreme(rw, op))),
    Pattern::on(tensor::Dim::KIND, dim_of_carried),
    Pattern::on(memref::Dim::KIND, dim_of_carried),
];

pub(super) fn padded_size(rw: &mut Rewriter, pad: Op, dim: usize) -> Mixed {
    let ([low, high], [size, before, after]) = (pad_amounts(rw, pad), emit::variables());
    let own = emit::dim(rw, rw.operand(pad, 0), dim);
    emit::apply(rw, size + before + after, &[own, low[dim], high[dim]])
}

/// One size of `result`, from the operands of its op.
fn size_from_operands(rw: &mut Rewriter, result: Value, dim: usize) -> Option<Mixed> {
    let op = rw.defining_op(result)?;
    if let Some(this) = Structured::of(rw, op) {
        let of_loop = this.maps(rw)[interfaces::tied_init(rw, result)?].results()[dim].as_dim()?;
        return Some(structured::loop_extents(rw, this)[of_loop]);
    }
    if let Some(reshape) = Reshape::of(rw, op) {
        return Some(match reshape.sizes {
            Some(sizes) => sizes[dim],
            None => reshape.groups[dim].iter().fold(1.into(), |all, &part| {
                let size = emit::dim(rw, reshape.source, part);
                emit::mul(rw, all, size)
            }),
        });
    }
    if let Some(concat) = rw.view::<tensor::Concat>(op) {
        let inputs = concat.inputs(rw).to_vec();
        let summed = if concat.dim(rw) == dim as i64 { &inputs[..] } else { &inputs[..1] };
        return Some(summed.iter().fold(0.into(), |all, &input| {
            let size = emit::dim(rw, input, dim);
            emit::add(rw, all, size)
        }));
    }
    match rw.is::<tensor::Pad>(op) {
        true => Some(padded_size(rw, op, dim)),
        false => emit::find_dim(rw, result, dim).ok(),
    }
}

fn resolve_dim(rw: &mut Rewriter, op: Op) -> Applied {
    let (shaped, dim) = asked_dim(rw, op)?;
    let size = size_from_operands(rw, shaped, dim)?;
    replace_index(rw, op, size)
}

/// What a loop carries or gives has the sizes of its init, if its body keeps them.
fn dim_of_carried(rw: &mut Rewriter, op: Op) -> Applied {
    let (looped, at) = match rw.def(rw.operand(op, 0)) {
        ValueDef::Result(looped, at) => (looped, at as usize),
        ValueDef::Argument(block, at) => (rw.block_owner(block)?, (at as usize).checked_sub(1)?),
    };
    require(rw.is::<scf::For>(looped) && keeps_shape(rw, looped, at))?;
    rw.set_operand(op, 0, Loop(looped).inits(rw)[at]);
    Some(())
}

fn is_empty(rw: &Rewriter, value: Value, single_use_only: i64) -> bool {
    rw.defined_by::<tensor::Empty>(value).is_some()
        && (single_use_only == 0 || rw.only_use(value).is_some())
}

/// A slice, a reshape or a concatenation of empty tensors is an empty tensor.
pub fn fold_empty(single_use_only: bool) -> Vec<Pattern> {
    let rewrite = |rw: &mut Rewriter, op, single_use_only| {
        let (result, sources) = (
            rw.result(op, 0),
            if rw.is::<tensor::Concat>(op) { rw.operands(op) } else { &rw.operands(op)[..1] },
        );
        require(sources.iter().all(|&source| is_empty(rw, source, single_use_only)))?;
        let ty = rw.ty(result);
        let size = |dim: usize| {
            if ty.shape()[dim] >= 0 {
                Some(ty.shape()[dim].into())
            } else {
                size_from_operands(rw, result, dim)
            }
        };
        let sizes = (0..ty.rank()).map(size).collect::<Option<Vec<_>>>()?;
        let sizes = emit::sizes_for(rw, &sizes, ty.shape());
        let empty = tensor::Empty::build(rw, ty, &Mixed::split(&sizes).1).result(rw);
        replace_cast(rw, op, empty)
    };
    let kinds = [
        tensor::ExtractSlice::KIND,
        tensor::ExpandShape::KIND,
        tensor::CollapseShape::KIND,
        tensor::Concat::KIND,
    ];
    kinds.map(|kind| Pattern::with(kind, rewrite, single_use_only.into())).to_vec()
}

/// Packing or unpacking an empty tensor leaves the destination as it is.
pub fn fold_packs_into_empty(single_use_only: bool) -> Vec<Pattern> {
    let rewrite = |rw: &mut Rewriter, op, single_use_only| {
        require(
            is_empty(rw, rw.operand(op, 0), single_use_only)
                && interfaces::Packing::of(rw, op)?.padding.is_none(),
        )?;
        replace(rw, op, rw.operand(op, 1))
    };
    [linalg::Pack::KIND, linalg::Unpack::KIND]
        .map(|kind| Pattern::with(kind, rewrite, single_use_only.into()))
        .to_vec()
}
