//! Splits one loop of a sum into several, and with it the operands that it indexes.

use crate::regular::Draft;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Mixed, Rewriter, Value};
use tilewright_transforms::emit;

/// An input that is at hand with the split dimensions already.
pub struct Ready {
    pub input: usize,
    pub value: Value,
}

/// `op` with loops of these `sizes` in the place of `dim`. `None` unless that is a loop of the sum
/// that no index computes with.
pub fn split_sum(
    rw: &mut Rewriter,
    op: Structured,
    dim: usize,
    sizes: &[i64],
    ready: Option<Ready>,
) -> Option<Draft> {
    let (mut draft, index) = (Draft::of(rw, op), AffineExpr::dim(dim));
    let mut indices = draft.inputs.iter().flat_map(|input| input.map.results());
    let is_plain = draft.iterators[dim] == IteratorType::Reduction
        && indices.all(|&other| other == index || !other.uses_dim(dim))
        && !draft.outputs.iter().any(|output| output.map.uses_dim(dim))
        && op.index_ops(rw).is_empty();
    if !is_plain || sizes.iter().any(|&size| size < 1) {
        return None;
    }

    let (extra, loops) = (sizes.len() - 1, draft.iterators.len());
    let moved: Vec<_> = (0..loops)
        .map(|other| AffineExpr::dim(if other > dim { other + extra } else { other }))
        .collect();
    let split = |&other: &AffineExpr| match other == index {
        true => (dim..=dim + extra).map(AffineExpr::dim).collect(),
        false => vec![other.replace(&moved, &[])],
    };
    draft.iterators.splice(dim..dim, vec![IteratorType::Reduction; extra]);
    for (position, operand) in draft.inputs.iter_mut().chain(&mut draft.outputs).enumerate() {
        let old = operand.map.results();
        if let Some(ready) = ready.as_ref().filter(|ready| ready.input == position) {
            operand.value = ready.value;
        } else if operand.map.uses_dim(dim) {
            let whole = emit::dims_as_typed(rw, operand.value).into_iter().zip(old);
            let parts = whole.flat_map(|(size, &other)| match other == index {
                true => sizes.iter().copied().map(Mixed::Const).collect(),
                false => vec![size],
            });
            let groups = emit::groups_of(old.iter().map(|other| split(other).len()));
            operand.value = emit::expand(rw, operand.value, &groups, &parts.collect::<Vec<_>>());
        }
        operand.map = AffineMap::of(loops + extra, 0, old.iter().flat_map(split));
    }
    Some(draft)
}
