//! Sees any sum as `C[rows, columns] += A[rows, depth] * B[depth, columns]`.

use super::registers::MAX_ROWS;
use crate::node::Node;
use tilewright_analysis::contraction::Contraction;
use tilewright_ir::Ir;

pub struct Roles {
    /// The loop that walks along the result, and so along the lanes.
    pub columns: usize,
    /// The loop along which a tile of registers has several rows.
    pub rows: Option<usize>,
    /// The longest loop of the sum.
    pub depth: usize,
    /// The input behind the one operand that follows the columns, if the rows do not move it.
    pub b: Option<usize>,
}

impl Roles {
    pub fn of(ir: &Ir, node: &Node) -> Option<Self> {
        let (sum, columns) = (Contraction::of(ir, node.op)?, node.output().contiguous?);
        let moves = |input: usize, dim: usize| node.operands[input].map.uses_dim(dim);
        let following: Vec<_> =
            (0..node.input_count).filter(|&input| moves(input, columns)).collect();
        // A vector that is loaded for the columns serves every row that does not move it.
        let reuses_loads = |dim: usize| following.iter().any(|&input| !moves(input, dim));

        let is_parallel =
            |&dim: &usize| !node.reduces[dim] && dim != columns && node.extents[dim] != 1;
        let others = node.loop_order().into_iter().filter(is_parallel);
        let rows = others.max_by_key(|&dim| (reuses_loads(dim), node.extent(dim).min(MAX_ROWS)));
        let depth =
            node.loops().filter(|&dim| node.reduces[dim]).max_by_key(|&dim| node.extent(dim))?;

        let holds_all = |inputs: &[usize]| following.iter().all(|input| inputs.contains(input));
        let operand = sum.operands.iter().find(|operand| holds_all(&operand.inputs));
        let b = match following[..] {
            [only] => Some(only),
            _ => operand.map(|operand| operand.source).filter(|source| following.contains(source)),
        };
        Some(Self {
            columns,
            rows,
            depth,
            b: b.filter(|&b| rows.is_none_or(|rows| !moves(b, rows))),
        })
    }
}
