//! Sums that start from a tensor without contents, a common slip in written programs.

use crate::labels::Heirs;
use tilewright_ir::conventions::UNWRITTEN;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Loop, Structured, inits};
use tilewright_ir::{Ir, Op, Rewriter, Type, Use, Value, ValueDef};
use tilewright_transforms::emit;

/// The outputs of structured ops within `root` that are read, but are a `tensor.empty` or a part
/// of one.
pub fn undefined_starts(ir: &Ir, root: Op) -> Vec<Use> {
    let starts_empty = |at: &Use| {
        let start = ir.operand(at.op, at.operand);
        std::iter::successors(Some(start), |&value| shown_by(ir, value)).any(|v| is_empty(ir, v))
    };
    read_outputs(ir, root).filter(starts_empty).collect()
}

/// Gives those that are a whole empty tensor a fill with zeros, which a schedule can fuse. Says
/// whether it did.
pub fn start_from_zeros(rw: &mut Rewriter, root: Op) -> bool {
    let can_fill = |at: &Use| {
        let start = rw.operand(at.op, at.operand);
        let element = rw.ty(start).element();
        is_empty(rw, start)
            && (element.is_float() || element.bits().map(Type::int) == Some(element))
    };
    let starts: Vec<_> = read_outputs(rw, root).filter(can_fill).collect();
    for &Use { op, operand } in &starts {
        let heirs = Heirs::of(rw, op);
        let mut empty = rw.before(op).operand(op, operand);
        if let Some(zeros) = rw.defined_by::<tensor::Splat>(empty) {
            let (ty, sizes) = (rw.ty(empty), zeros.dynamic_sizes(rw).to_vec());
            empty = tensor::Empty::build(rw, ty, &sizes).result(rw);
        }
        let zero = emit::zero(rw, rw.ty(empty).element());
        let fill = emit::fill(rw, zero, empty);
        rw.set_operand(op, operand, rw.result(fill, 0));
        heirs.label(rw, None, &format!("start{operand}_"));
    }
    !starts.is_empty()
}

fn read_outputs(ir: &Ir, root: Op) -> impl Iterator<Item = Use> + '_ {
    let ops = ir.preorder(root).into_iter().filter(|&op| Structured::of(ir, op).is_some());
    let outputs = ops.flat_map(|op| inits(ir, op).map(move |operand| Use { op, operand }));
    outputs.filter(|at| Structured(at.op).reads_operand(ir, at.operand))
}

/// A `tensor.empty`, or the zeros that stand for one.
fn is_empty(ir: &Ir, value: Value) -> bool {
    ir.defined_by::<tensor::Empty>(value).is_some()
        || ir
            .defined_by::<tensor::Splat>(value)
            .is_some_and(|op| ir.attr(op.0, UNWRITTEN).is_some())
}

/// The tensor that `value` is a view of, or that a loop starts it from.
fn shown_by(ir: &Ir, value: Value) -> Option<Value> {
    let views = [
        tensor::ExtractSlice::KIND,
        tensor::Cast::KIND,
        tensor::ExpandShape::KIND,
        tensor::CollapseShape::KIND,
        tensor::Reshape::KIND,
    ];
    match ir.def(value) {
        ValueDef::Result(op, _) => views.contains(&ir.kind(op)).then(|| ir.operand(op, 0)),
        ValueDef::Argument(block, _) => {
            let looped = Loop::of(ir, ir.block_owner(block)?)?;
            let position = looped.carried(ir).iter().position(|&carried| carried == value)?;
            Some(looped.inits(ir)[position])
        }
    }
}
