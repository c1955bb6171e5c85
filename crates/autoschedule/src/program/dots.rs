//! Which products keep their inputs narrow, and which gain by the CPU's dot-product instructions.

use crate::Machine;
use crate::node::Node;
use tilewright_analysis::contraction::Contraction;
use tilewright_extensions::dots::{NarrowProduct, is_exact_in_halves, narrow_source};
use tilewright_extensions::winograd::WinogradPlan;
use tilewright_ir::dialects::tw::DotKind;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{DYNAMIC, Ir, Op, Value};

/// To copy an input into words repays itself if each element is read this many times.
const LEAST_REUSE: i64 = 8;
/// How many ops may lie between a constant and the weights that are made of it.
const MAX_CONSTANT_DEPTH: usize = 8;

/// About what one tile of registers uses of a scalar.
const MOST_USES_AS_SCALARS: i64 = 32;

/// Fewer weights than this stay in the last cache from call to call.
const LEAST_STREAMED_WEIGHTS: i64 = 4 << 20;

/// The products within `root` that wait for memory and whose weights fit in half of it, each with
/// that input. Those with an open number of rows may well have few.
pub fn weights_to_halve(ir: &Ir, root: Op) -> Vec<(Op, usize)> {
    let weights_of = |op: Op| {
        let product = Structured::of(ir, op)
            .filter(|&op| op.inputs(ir).len() == 2 && Contraction::product(ir, op).is_some())?;
        let node = Node::of(ir, product, ir.op_count());
        let is_streamed = |&input: &usize| {
            let is_open_row =
                |dim| node.extents[dim] == DYNAMIC && !node.operands[input].map.uses_dim(dim);
            node.operands[1 - input].map.is_projected_permutation()
                && widens_cheaply(&node, input)
                && (node.reuse(&node.operands[input]) < LEAST_REUSE
                    || node.loops().any(is_open_row))
        };
        let input = (0..2)
            .filter(is_streamed)
            .find(|&input| is_exact_in_halves(ir, ir.operand(op, input)))?;
        Some((op, input))
    };
    let found: Vec<_> = ir.postorder(root).into_iter().filter_map(weights_of).collect();
    let counts =
        found.iter().filter_map(|&(op, input)| ir.ty(ir.operand(op, input)).element_count());
    if counts.sum::<i64>() < LEAST_STREAMED_WEIGHTS { Vec::new() } else { found }
}

/// The inputs of a product that are better read as the narrow data that they are made of.
pub fn inputs_to_keep_narrow(ir: &Ir, op: Op, machine: &Machine) -> Option<Vec<usize>> {
    let op = Structured::of(ir, op)
        .filter(|&op| op.inputs(ir).len() == 2 && Contraction::product(ir, op).is_some())?;
    let sources = [0, 1].map(|input| narrow_source(ir, op.inputs(ir)[input]));
    if !ir.ty(op.inits(ir)[0]).element().is_float() {
        let is_narrow = |input: usize| {
            sources[input].is_some() || ir.ty(op.inputs(ir)[input]).element().bits() <= Some(16)
        };
        let has_dots = machine.instructions.short_dot || machine.instructions.signed_byte_dot;
        return (has_dots && is_narrow(0) && is_narrow(1)).then(|| vec![0, 1]);
    }
    // Winograd's weights are sums of the narrow ones.
    if WinogradPlan::of(ir, op.0).is_some() && !machine.strict_float {
        return None;
    }
    let node = Node::of(ir, op, ir.op_count());
    let is_weight = |&input: &usize| {
        widens_cheaply(&node, input)
            && sources[input].is_some_and(|source| is_constant(ir, source, MAX_CONSTANT_DEPTH))
    };
    Some((0..2).filter(is_weight).collect::<Vec<_>>()).filter(|inputs| !inputs.is_empty())
}

/// Weights along the lanes are widened as vectors, and once for many rows. Others are widened one by
/// one for each tile, which only pays if there are few.
fn widens_cheaply(node: &Node, input: usize) -> bool {
    let (map, other) = (node.operands[input].map, node.operands[1 - input].map);
    let is_along_lanes = node.output().contiguous.is_some_and(|lanes| map.uses_dim(lanes));
    let is_filter = !other.is_projected_permutation();
    is_along_lanes || is_filter || node.reuse(&node.operands[input]) <= MOST_USES_AS_SCALARS
}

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
        (DotKind::U8U8, instructions.unsigned_byte_dot),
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
