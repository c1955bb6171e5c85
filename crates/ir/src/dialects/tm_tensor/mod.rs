//! torch-mlir's `tm_tensor` dialect: what its front end cannot say in `linalg`.

mod verify;

use super::arith;
use crate::define::fields::*;
use crate::{Ir, Op};

ops! {
    /// `softmax(scale * query * key^T + mask) * value`, for each batch. The mask is optional.
    Attention = "tm_tensor.attention" {
        operands { inputs: Many(TENSOR), outputs: Many(TENSOR) }
        options { scale: F64 }
        results { result: Many(TENSOR) }
        traits [Pure, MayTrap]
        with {
            format: "attr-dict `ins` `(` $inputs `:` type($inputs) `)` \
                     `outs` `(` $outputs `:` type($outputs) `)` (`->` type($result)^)?",
            verify: verify::attention,
        }
    }

    /// The running results of a function along one dimension, and the last of them.
    Scan = "tm_tensor.scan" {
        operands { inputs: Many(TENSOR), outputs: Many(TENSOR) }
        attrs { dimension: I64, inclusive: Bool }
        results { results: Many(TENSOR) }
        regions { region: One }
        traits [Pure, MayTrap, OneBlock, EndsWith("tm_tensor.yield")]
        with {
            format: "`dimension` `(` $dimension `)` `inclusive` `(` $inclusive `)` attr-dict \
                     `ins` `(` $inputs `:` type($inputs) `)` \
                     `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?",
            verify: verify::scan,
        }
    }

    /// Combines updates, in their order, with the slices of a tensor at the given indices.
    Scatter = "tm_tensor.scatter" {
        operands { inputs: Many(TENSOR), outputs: Many(TENSOR) }
        attrs { dimension_map: I64Array }
        defaults { unique_indices: Stored<Bool> = true }
        results { results: Many(TENSOR) }
        regions { region: One }
        traits [Pure, MayTrap, OneBlock, EndsWith("tm_tensor.yield")]
        with {
            format: "attr-dict `unique_indices` `(` $unique_indices `)` \
                     `ins` `(` $inputs `:` type($inputs) `)` \
                     `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?",
            verify: verify::scatter,
        }
    }

    /// Sorts tensors together along one dimension. Equal elements keep their order.
    Sort = "tm_tensor.sort" {
        operands { inputs: Many(ANY), outputs: Many(TENSOR) }
        attrs { dimension: I64 }
        results { results: Many(TENSOR) }
        regions { region: One }
        traits [Pure, MayTrap, OneBlock, EndsWith("tm_tensor.yield")]
        with {
            format: "attr-dict `dimension` `(` $dimension `)` \
                     (`ins` `(` $inputs^ `:` type($inputs) `)`)? \
                     `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?",
            verify: verify::sort,
        }
    }

    /// The first values in an order, among those of the input and the output, with their indices.
    Topk = "tm_tensor.topk" {
        operands { inputs: Many(TENSOR), outputs: Many(TENSOR) }
        attrs { dimension: I64 }
        results { results: Many(TENSOR) }
        regions { region: One }
        traits [Pure, MayTrap, OneBlock, EndsWith("tm_tensor.yield")]
        with {
            format: "attr-dict `dimension` `(` $dimension `)` \
                     `ins` `(` $inputs `:` type($inputs) `)` \
                     `outs` `(` $outputs `:` type($outputs) `)` $region (`->` type($results)^)?",
            verify: verify::topk,
        }
    }

    /// Ends the body of a `tm_tensor` op.
    Yield = "tm_tensor.yield" {
        operands { operands: Many(ANY) }
        traits [Pure, Terminator]
        with { format: "attr-dict ($operands^ `:` type($operands))?" }
    }
}

/// The op that is the whole body of `op`, if it takes a pair of neighbouring arguments.
pub fn only_op(ir: &Ir, op: Op) -> Option<Op> {
    let body = ir.body(op);
    let only = ir.defining_op(ir.yielded(body)[0])?;
    let &[a, b] = ir.operands(only) else { return None };
    let takes_pair = ir.arguments(body).chunks(2).any(|pair| pair == [a, b] || pair == [b, a]);
    (takes_pair && ir.children(op).count() == 2).then_some(only)
}

/// The order of a sort or top-k whose body only compares the elements of one operand. No
/// comparison can place a NaN, so it counts as greater than all numbers, as it does in PyTorch.
#[derive(Clone, Copy, Debug)]
pub struct KeyOrder {
    pub operand: usize,
    pub is_descending: bool,
    pub is_unsigned: bool,
}

impl KeyOrder {
    pub fn of(ir: &Ir, op: Op) -> Option<Self> {
        let comparison = only_op(ir, op)?;
        let predicate = match_op!(ir, comparison, {
            arith::CmpF(floats) => floats.predicate(ir).name(),
            arith::CmpI(integers) => integers.predicate(ir).name(),
            _ => return None
        });
        let is_greater = match &predicate[1..] {
            "lt" | "le" => false,
            "gt" | "ge" => true,
            _ => return None,
        };
        let left = ir.operand(comparison, 0);
        let position = ir.arguments(ir.body(op)).iter().position(|&argument| argument == left)?;
        Some(Self {
            operand: position / 2,
            is_descending: is_greater == (position % 2 == 0),
            is_unsigned: ir.is::<arith::CmpI>(comparison) && predicate.starts_with('u'),
        })
    }
}
