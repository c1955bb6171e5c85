//! Moves what a loop or a branch makes of weights in front of it, where it is computed only once.

use rustc_hash::FxHashSet;
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{constant_attr, constant_uniform, is_speculatable};
use tilewright_ir::{Block, Ir, Mapping, Op, Rewriter, Trait, Value};

/// `constants` are the values from outside `block` that depend on no argument.
pub fn hoist_weights(rw: &mut Rewriter, block: Block, mut constants: FxHashSet<Value>) {
    let owner = rw.block_owner(block).expect("the body of an op");
    for op in rw.ops(block).collect::<Vec<_>>() {
        let used = used_by(rw, op);
        let is_constant = !rw.has_trait(op, Trait::Terminator)
            && is_speculatable(rw, op)
            && used.iter().all(|value| constants.contains(value));
        if !is_constant {
            continue;
        }
        constants.extend(rw.results(op));
        // A fill or a broadcast stays, to be fused with its users.
        let data = used.iter().map(|&value| data_elements(rw, value)).sum::<Option<i64>>();
        let made = rw.results(op).iter().map(|&result| rw.ty(result).element_count());
        let grows = data.zip(made.sum::<Option<i64>>()).is_none_or(|(data, made)| made > data);
        if is_data(rw, op) || !grows {
            let mut mapping = Mapping::new();
            rw.before(owner);
            used.into_iter().for_each(|value| copy_out(rw, value, block, &mut mapping));
            let copy = rw.clone_op(op, &mut mapping);
            constants.extend(rw.results(copy));
            rw.replace_op_with(op, copy);
        }
    }
}

fn used_by(ir: &Ir, op: Op) -> Vec<Value> {
    [ir.operands(op), &ir.captured_values(op)].concat()
}

fn is_data(ir: &Ir, op: Op) -> bool {
    let &[result] = ir.results(op) else { return false };
    constant_attr(ir, result).is_some() && data_elements(ir, result) != Some(0)
}

/// How many elements of `value` may differ from each other.
fn data_elements(ir: &Ir, value: Value) -> Option<i64> {
    let is_blank = !ir.ty(value).is_tensor()
        || constant_uniform(ir, value).is_some()
        || ir.defined_by::<tensor::Empty>(value).is_some()
        || ir.defined_by::<linalg::Fill>(value).is_some();
    if is_blank { Some(0) } else { ir.ty(value).element_count() }
}

/// Copies the ops of `block` that `value` needs to the insertion point.
fn copy_out(rw: &mut Rewriter, value: Value, block: Block, mapping: &mut Mapping) {
    let maker = rw.defining_op(value).filter(|&op| rw.parent_block(op) == Some(block));
    if let Some(op) = maker.filter(|_| mapping.get(value) == value) {
        used_by(rw, op).into_iter().for_each(|used| copy_out(rw, used, block, mapping));
        rw.clone_op(op, mapping);
    }
}
