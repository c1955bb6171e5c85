//! Which ops the scheduler may tile, fuse and repeat.

use crate::Machine;
use crate::node::{Node, Operand};
use tilewright_analysis::dependence::is_order_free;
use tilewright_analysis::memory;
use tilewright_extensions::regular::rises_linearly;
use tilewright_ir::dialects::tensor;
use tilewright_ir::interfaces::{Structured, constant_uniform, is_pure};
use tilewright_ir::{Ir, Op, Value};

/// In all the bodies that lead to a pattern, with their terminators.
const MOST_PATTERN_OPS: usize = 20;

/// Whether the op may be tiled in any order.
pub fn is_regular(ir: &Ir, node: &Node) -> bool {
    let (op, outputs) = (node.op.0, &node.operands[node.input_count..]);
    let holds_scalars =
        |&value: &Value| ir.ty(value).element().is_scalar() && !ir.ty(value).is_vector();
    let mut indices = node.operands.iter().flat_map(|operand| operand.map.results());
    !outputs.is_empty()
        && outputs.iter().all(|output| is_plain_output(node, output))
        && !node.extents.is_empty()
        && !node.extents.contains(&0)
        && indices.all(|&index| rises_linearly(index))
        && ir.operands(op).iter().all(holds_scalars)
        && ir.children(op).all(|inner| is_pure(ir, inner))
        && !ir.ancestors(op).skip(1).any(|outer| Structured::of(ir, outer).is_some())
        && !writes_what_it_reads(ir, node)
        && keeps_its_order(ir, node)
}

/// Whether tiles leave each result as it was. They do not reorder the updates along a single loop.
fn keeps_its_order(ir: &Ir, node: &Node) -> bool {
    let sums = node.loops().filter(|&dim| node.reduces[dim] && node.extents[dim] != 1).count();
    sums < 2 || (0..node.op.inits(ir).len()).all(|init| is_order_free(ir, node.op, init))
}

/// Whether a regular op can be computed slice by slice within another op's loops.
pub fn is_fusable(ir: &Ir, node: &Node) -> bool {
    ir.results(node.op.0).len() == 1 && node.output().map.is_projected_permutation()
}

/// Whether the op only spreads out data that no op beside it makes, as a fill or a broadcast does.
pub fn only_spreads(ir: &Ir, node: &Node) -> bool {
    let op = node.op.0;
    let is_smaller = |input: &Operand| input.map.results().len() < node.extents.len();
    let is_made_here = |&value: &Value| {
        Structured::defining(ir, value)
            .is_some_and(|other| ir.parent_block(other.0) == ir.parent_block(op))
    };
    is_fusable(ir, node)
        && node.inputs().iter().all(is_smaller)
        && !ir.operands(op).iter().any(is_made_here)
        && !node.reduces.contains(&true)
        && ir.children(op).count() <= 2
}

/// Whether the op makes a tensor that would not fit the cache from its indices alone, in a few
/// instructions, as a causal mask is made.
pub fn is_large_pattern(ir: &Ir, node: &Node, machine: &Machine) -> bool {
    let result = ir.results(node.op.0).first().map(|&result| ir.ty(result).element().bytes());
    let bytes = node.points().saturating_mul(result.flatten().unwrap_or(0) as i64);
    let mut budget = MOST_PATTERN_OPS;
    is_fusable(ir, node)
        && node.is_bounded()
        && bytes > machine.l2
        && is_pattern(ir, node.op, &mut budget)
}

/// `budget` is how many more ops it may take.
fn is_pattern(ir: &Ir, op: Structured, budget: &mut usize) -> bool {
    let is_light = |inner: Op| {
        let name = ir.name(inner);
        !name.starts_with("math.")
            && !name.contains("div")
            && !name.contains("rem")
            && !ir.is::<tensor::Extract>(inner)
    };
    let Some(left) = budget.checked_sub(ir.children(op.0).count()) else { return false };
    *budget = left;
    let is_plain = op.is_all_parallel(ir)
        && ir.children(op.0).all(is_light)
        && !op.reads_operand(ir, op.inputs(ir).len());
    is_plain
        && op.inputs(ir).iter().all(|&input| match Structured::defining(ir, input) {
            Some(producer) => is_pattern(ir, producer, budget),
            None => !ir.ty(input).is_shaped() || constant_uniform(ir, input).is_some(),
        })
}

/// Whether exactly the parallel loops index the output.
fn is_plain_output(node: &Node, output: &Operand) -> bool {
    let covers =
        |dim: usize| node.reduces[dim] != output.map.uses_dim(dim) || node.extents[dim] == 1;
    let picks = output.map.results().iter().filter(|index| index.as_const().is_none());
    output.map.with_results(picks.copied()).is_projected_permutation() && node.loops().all(covers)
}

/// Whether one iteration on buffers may see what another one wrote.
fn writes_what_it_reads(ir: &Ir, node: &Node) -> bool {
    let values = ir.operands(node.op.0);
    let buffers = || (0..values.len()).filter(|&at| ir.ty(values[at]).is_memref());
    buffers().filter(|&at| at >= node.input_count).any(|output| {
        let is_in_place = |other: usize| {
            let is_same = values[other] == values[output]
                && node.operands[other].map == node.operands[output].map;
            other == output || is_same && node.op.is_all_parallel(ir)
        };
        buffers().any(|other| {
            !is_in_place(other) && memory::may_alias(ir, values[other], values[output])
        })
    })
}
