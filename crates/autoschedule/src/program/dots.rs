//! Which products of narrow elements gain by the CPU's dot-product instructions.

use crate::Machine;
use crate::node::Node;
use tilewright_extensions::dots::NarrowProduct;
use tilewright_ir::dialects::tw::DotKind;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{Ir, Op, Value};

/// To copy an input into words repays itself if each element is read this many times.
const LEAST_REUSE: i64 = 8;
/// How many ops may lie between a constant and the weights that are made of it.
const MAX_CONSTANT_DEPTH: usize = 8;

pub fn best_kind(ir: &Ir, op: Op, product: &NarrowProduct, machine: &Machine) -> Option<DotKind> {
    let node = Node::of(ir, Structured(op), ir.op_count());
    let pays = |input: usize| {
        node.reuse(&node.operands[input]) >= LEAST_REUSE
            || is_constant(ir, ir.operand(op, input), MAX_CONSTANT_DEPTH)
    };
    if !product.inputs().into_iter().all(pays) {
        return None;
    }
    let instructions = machine.instructions;
    let offered = [
        (DotKind::S8S8, instructions.signed_byte_dot),
        (DotKind::U8S8, instructions.mixed_byte_dot),
        (DotKind::S16, instructions.short_dot),
        (DotKind::BF16, instructions.bf16_dot),
    ];
    let present = offered.into_iter().filter_map(|(kind, is_present)| is_present.then_some(kind));
    let usable = present
        .filter(|&kind| product.suits(kind) && product.terms >= kind.elements_per_word().into());
    usable.min_by_key(|&kind| (kind.bits(), product.flips(kind)))
}

fn is_constant(ir: &Ir, value: Value, depth: usize) -> bool {
    let Some(op) = ir.defining_op(value).filter(|&op| depth > 0 && is_pure(ir, op)) else {
        return false;
    };
    // The sizes of a broadcast may be open.
    let data = Structured::of(ir, op).map_or(ir.operands(op), |op| op.inputs(ir));
    data.iter().all(|&operand| is_constant(ir, operand, depth - 1))
}
