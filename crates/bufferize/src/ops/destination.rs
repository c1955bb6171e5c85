//! Ops that read elements, or that write them into a destination which becomes their result.

use tilewright_ir::dialects::{bufferization, memref, vector};
use tilewright_ir::interfaces::{Slice, Structured, constant_int, inits, tied_result};
use tilewright_ir::{Ir, Mixed, Op, OpKind, Use};

use super::views::{subview, window_of};
use crate::buffers::{is_contiguous, is_window_of};
use crate::convert::{Converted, Converter};
use crate::interface::{Access, Insertion, Query, Rule};
use crate::report::Reason;
use tilewright_analysis::dependence::reaches_all;
use tilewright_transforms::emit::Window;

pub(super) const STRUCTURED: Rule = Rule { in_step, ..Rule::new(structured, on_buffers) };

pub(super) const SOFTMAX: Rule = Rule::new(|query, at| updates(query.ir, at, false), on_buffers);

pub(super) const TRANSFER_READ: Rule = Rule::reading(on_buffers);

pub(super) const TRANSFER_WRITE: Rule = Rule::new(
    |query, at| updates(query.ir, at, !overwrites_all(query.ir, vector::TransferWrite(at.op))),
    on_buffers,
);

/// Its distances count the elements of the tensor in row-major order, and so must the buffer's.
pub(super) const GATHER: Rule = Rule::reading(|cx, op| {
    make_base_dense(cx, op)?;
    on_buffers(cx, op)
});

pub(super) const SCATTER: Rule = Rule::new(
    |query, at| Access::update(query.ir.result(at.op, 0), true),
    |cx, op| {
        let base = make_base_dense(cx, op)?;
        let operands = cx.operands(op);
        cx.rebuild(op, |new| {
            (new.operands, new.result_types) = (operands.into(), Default::default())
        });
        cx.replace(op, &[base])
    },
);

pub(super) const EXTRACT: Rule = Rule::reading(|cx, op| retarget(cx, op, memref::Load::KIND));

pub(super) const INSERT: Rule = Rule::new(
    |query, at| updates(query.ir, at, true),
    |cx, op| {
        let operands = cx.operands(op);
        cx.rw.create_simple(memref::Store::KIND, &operands, &[]);
        cx.replace(op, &operands[1..2])
    },
);

pub(super) const INSERT_SLICE: Rule = Rule::new(insertion, insert_slice);

pub(super) const MATERIALIZE: Rule = Rule {
    in_step: |_, _, _| true,
    ..Rule::new(
        |query, at| match at.operand {
            0 => Access::read(),
            _ => Access {
                pinned: !query.options.may_copy_destinations,
                insertion: Some(Insertion { source: 0, window: None }),
                ..updates(query.ir, at, false)
            },
        },
        |cx, op| {
            let (source, dest) = (cx.operand(op, 0), cx.operand(op, 1));
            cx.copy(source, dest, Reason::Stated("the value was not computed in its destination"));
            let result = bufferization::MaterializeInDestination(op).result(cx.rw).map(|_| dest);
            cx.replace(op, result.as_slice())
        },
    )
};

/// An input is read. A destination is written, and read too if `keeps_contents`.
pub(super) fn updates(ir: &Ir, at: Use, keeps_contents: bool) -> Access {
    tied_result(ir, at.op, at.operand)
        .map_or_else(Access::read, |result| Access::update(result, keeps_contents))
}

/// The same op on the buffers of its operands. Each destination stands for its result.
pub(super) fn on_buffers(cx: &mut Converter, op: Op) -> Converted {
    let operands = cx.operands(op);
    let tied = inits(cx.rw, op).filter(|&at| cx.rw.ty(cx.rw.operand(op, at)).is_tensor());
    let destinations: Vec<_> = tied.map(|at| operands[at]).collect();
    let twin = cx.rebuild(op, |new| {
        new.operands = operands.into();
        new.result_types.retain(|ty| !ty.is_tensor());
    });
    let results = [&destinations, cx.rw.results(twin)].concat();
    cx.replace(op, &results)
}

/// An op of another kind with the same results, on the buffers of the same operands.
pub(super) fn retarget(cx: &mut Converter, op: Op, kind: OpKind) -> Converted {
    let (operands, types) = (cx.operands(op), cx.rw.types(cx.rw.results(op)));
    let new = cx.rw.create_simple(kind, &operands, &types);
    cx.rw.replace_op_with(op, new);
    Ok(())
}

fn structured(query: &Query, at: Use) -> Access {
    let (ir, op) = (query.ir, Structured(at.op));
    let is_used = op.reads_operand(ir, at.operand);
    if !inits(ir, at.op).contains(&at.operand) {
        return Access { reads: is_used, ..Access::default() };
    }
    // Elements that no iteration reaches keep their old value.
    updates(ir, at, is_used || !reaches_all(ir, op, at.operand))
}

fn in_step(ir: &Ir, read: Use, write: Use) -> bool {
    let maps = Structured(read.op).maps(ir);
    maps[read.operand] == maps[write.operand] && maps[write.operand].is_permutation()
}

fn overwrites_all(ir: &Ir, write: vector::TransferWrite) -> bool {
    let (map, lanes) = (write.permutation_map(ir), ir.ty(write.value_to_store(ir)).shape());
    let covers = |(dim, &size): (usize, &i64)| {
        (0..=map.position_of_dim(dim).map_or(1, |at| lanes[at])).contains(&size)
    };
    write.mask(ir).is_none()
        && !ir.parent_op(write.0).is_some_and(|parent| ir.is::<vector::Mask>(parent))
        && write.indices(ir).iter().all(|&index| constant_int(ir, index) == Some(0))
        && ir.ty(write.base(ir)).shape().iter().enumerate().all(covers)
}

fn make_base_dense(cx: &mut Converter, op: Op) -> Converted<tilewright_ir::Value> {
    let (tensor, buffer) = (cx.rw.ty(cx.rw.operand(op, 0)), cx.operand(op, 0));
    let ty = cx.rw.ty(buffer);
    if is_contiguous(ty, &(0..ty.rank()).collect::<Vec<_>>()) {
        return Ok(buffer);
    }
    cx.before(op);
    let dense = cx.duplicate(buffer, "a gather or scatter needs its elements side by side")?;
    let wrapper = cx.tensor(dense, tensor);
    cx.rw.set_operand(op, 0, wrapper);
    Ok(dense)
}

fn insertion(query: &Query, at: Use) -> Access {
    let ir = query.ir;
    let Some(slice) =
        Slice::of(ir, at.op).filter(|_| at.operand == 1).map(|slice| slice.folded(ir))
    else {
        return Access::read();
    };
    let sizes: Vec<Mixed> = ir.ty(slice.whole).shape().iter().map(|&size| size.into()).collect();
    let replaces_all = Window::of(ir, &slice) == Window::leading(sizes);
    let window = (!replaces_all).then(|| window_of(ir, at.op));
    let insertion = Some(Insertion { source: 0, window });
    match ir.results(at.op) {
        &[result] => Access { insertion, ..Access::update(result, !replaces_all) },
        _ => Access {
            insertion,
            reads: !replaces_all,
            writes: true,
            pinned: true,
            ..Access::default()
        },
    }
}

fn insert_slice(cx: &mut Converter, op: Op) -> Converted {
    let (source, dest) = (cx.operand(op, 0), cx.operand(op, 1));
    let window = Slice::of(cx.rw, op).map(|slice| Window::of(cx.rw, &slice)).unwrap_or_default();
    if !is_window_of(cx.rw, source, dest, &window) {
        cx.before(op);
        let part = subview(cx, op, dest)?;
        cx.copy(
            source,
            part,
            Reason::Stated("the inserted tensor was not computed in its destination"),
        );
    }
    let results = vec![dest; cx.rw.results(op).len()];
    cx.replace(op, &results)
}
