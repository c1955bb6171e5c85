//! Buffers that nothing reads, copies that move nothing, and round trips between tensors and buffers.

use super::casts::knows_all_of;
use super::{Applied, erase, replace, replace_cast, require};
use crate::emit;
use tilewright_ir::dialects::{bufferization, memref};
use tilewright_ir::{DYNAMIC, Op, Pattern, Rewriter, Use};

pub(super) static FOLDS: &[Pattern] = &[
    Pattern::on(bufferization::ToTensor::KIND, |rw, op| {
        // Anything between the two might write to the buffer.
        let view = rw
            .defined_by::<bufferization::ToBuffer>(rw.operand(op, 0))
            .filter(|view| rw.next_op(view.0) == Some(op))?;
        replace(rw, op, view.tensor(rw))
    }),
    Pattern::on(bufferization::ToBuffer::KIND, |rw, op| {
        let buffer = rw.defined_by::<bufferization::ToTensor>(rw.operand(op, 0))?.buffer(rw);
        require(
            rw.ty(buffer) == rw.ty(rw.result(op, 0))
                || knows_all_of(rw.ty(buffer), rw.ty(rw.result(op, 0))),
        )?;
        replace_cast(rw, op, buffer)
    }),
    Pattern::on(memref::ExtractStridedMetadata::KIND, fold_metadata),
];

pub(super) static CANONICAL: &[Pattern] = &[
    Pattern::on(memref::Alloc::KIND, erase_unread),
    Pattern::on(memref::Alloca::KIND, erase_unread),
    Pattern::on(memref::Copy::KIND, |rw, op| {
        let is_empty = rw.types(rw.operands(op)).iter().any(|ty| ty.shape().contains(&0));
        require(is_empty || rw.operand(op, 0) == rw.operand(op, 1)).and_then(|()| erase(rw, op))
    }),
];

/// The offset, sizes and strides that the type knows.
fn fold_metadata(rw: &mut Rewriter, op: Op) -> Applied {
    let ty = rw.ty(rw.operand(op, 0));
    let (strides, offset) = ty.strides_and_offset()?;
    let known =
        [&[offset], ty.shape(), &strides].concat().into_iter().zip(rw.results(op)[1..].to_vec());
    let known: Vec<_> =
        known.filter(|&(number, result)| number != DYNAMIC && rw.is_used(result)).collect();
    for &(number, result) in &known {
        let constant = emit::index(rw, number);
        rw.replace_uses(result, constant);
    }
    require(!known.is_empty())
}

fn erase_unread(rw: &mut Rewriter, op: Op) -> Applied {
    let only_writes = |used: Use| {
        rw.is::<memref::Dealloc>(used.op) || (rw.is::<memref::Store>(used.op) && used.operand == 1)
    };
    require(rw.uses(rw.result(op, 0)).all(only_writes))?;
    rw.users(rw.result(op, 0)).collect::<Vec<_>>().into_iter().for_each(|user| rw.erase(user));
    erase(rw, op)
}
