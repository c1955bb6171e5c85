//! Sees any sum as `C[rows, columns] += A[rows, depth] * B[depth, columns]`.

use super::registers::MAX_ROWS;
use crate::node::Node;
use tilewright_analysis::contraction::Contraction;
use tilewright_extensions::dots::ComputedFactor;
use tilewright_extensions::vectorize::MAX_TAPS;
use tilewright_ir::affine::Linear;
use tilewright_ir::{AffineExpr, Ir};

/// The most terms that one element may hold.
const MAX_FIELDS: i64 = 8;

#[derive(Clone, Copy)]
pub struct Roles {
    /// The loop that walks along the result, and so along the lanes.
    pub columns: usize,
    /// The loop along which a tile of registers has several rows.
    pub rows: Option<usize>,
    /// The longest loop of the sum.
    pub depth: usize,
    /// The input behind the one operand that follows the columns, if the rows do not move it.
    pub b: Option<usize>,
    /// Whether the factor is computed from `b`, as by a conversion or a scale.
    pub computes_b: bool,
    /// A short loop of the sum whose terms all come from one element of `b`.
    pub within_word: Option<usize>,
    pub sharing: Sharing,
}

/// Which loads the rows of a tile have in common.
#[derive(Clone, Copy)]
pub enum Sharing {
    /// All rows use the same vectors of some input.
    Columns,
    Sliding(Slide),
    /// Each vector is used once, as where one row meets a matrix.
    Nothing,
}

/// A window that slides along the rows, over an input that is loaded as vectors. Neighbouring rows
/// then load the same ones.
#[derive(Clone, Copy)]
pub struct Slide {
    /// The loop of the sum that walks through the window, and its extent.
    pub dim: usize,
    pub taps: i64,
    /// How far the window moves from one row to the next.
    pub stride: i64,
}

impl Slide {
    fn of(node: &Node, index: AffineExpr, rows: usize) -> Option<Self> {
        let index = Linear::of(index)?;
        let stride = index.coefficient(AffineExpr::dim(rows));
        let is_window =
            |&dim: &usize| node.reduces[dim] && index.coefficient(AffineExpr::dim(dim)) == 1;
        let dim = node.loops().find(is_window)?;
        let taps = node.extents[dim];
        (stride > 0 && (stride + 1..=MAX_TAPS).contains(&taps)).then_some(Self {
            dim,
            taps,
            stride,
        })
    }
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
        let source = match following[..] {
            [only] => Some(only),
            _ => operand.map(|operand| operand.source).filter(|source| following.contains(source)),
        };
        let b = source.filter(|&b| rows.is_none_or(|rows| !moves(b, rows)));
        let mut indices = following.iter().flat_map(|&input| node.operands[input].map.results());
        let slide = rows.and_then(|rows| indices.find_map(|&index| Slide::of(node, index, rows)));
        let sharing = match slide {
            Some(slide) => Sharing::Sliding(slide),
            None if rows.is_none_or(reuses_loads) => Sharing::Columns,
            None => Sharing::Nothing,
        };
        let factor = source.and_then(|b| ComputedFactor::of(ir, node.op, b));
        let is_unpacked = |&dim: &usize| {
            node.reduces[dim]
                && (2..=MAX_FIELDS).contains(&node.extents[dim])
                && source.is_some_and(|b| !moves(b, dim))
        };
        let within_word =
            factor.as_ref().and_then(|factor| factor.loops.iter().copied().find(is_unpacked));
        let computes_b = b.is_some()
            && factor.is_some_and(|factor| rows.is_none_or(|rows| !factor.loops.contains(&rows)));
        Some(Self { columns, rows, depth, b, computes_b, within_word, sharing })
    }
}
