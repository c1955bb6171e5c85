//! Reads an input whose index no tile can follow by a `tensor.extract`, which vectorizes as a row,
//! a shuffle or a gather.
//!
//!     y[i] = x[9 - i floordiv 2]   =>   y[i] = extract(x, 9 - index(i) floordiv 2)

use super::draft::{Draft, Replica};
use tilewright_ir::affine::Linear;
use tilewright_ir::interfaces::{Structured, is_pure};
use tilewright_ir::{AffineExpr, Op, Rewriter};
use tilewright_transforms::emit;
use tilewright_transforms::structured::loop_index;

/// Whether an index is a sum of loops with positive factors, so that a tile reads a box.
pub fn rises_linearly(index: AffineExpr) -> bool {
    let rises = |sum: Linear| sum.terms.iter().all(|term| term.0.as_dim().is_some() && term.1 > 0);
    Linear::of(index).is_some_and(rises)
}

pub fn as_lookups(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let old = Draft::of(rw, op);
    let is_boxed =
        |input: &usize| old.inputs[*input].map.results().iter().all(|&index| rises_linearly(index));
    let (kept, looked_up): (Vec<_>, Vec<_>) = (0..old.inputs.len()).partition(is_boxed);
    let draft =
        Draft { inputs: kept.iter().map(|&input| old.inputs[input]).collect(), ..old.clone() };
    if looked_up.is_empty() || !draft.gives_all_extents() || !is_pure(rw, op.0) {
        return None;
    }
    let (arguments, yielded) =
        (rw.arguments(op.body(rw)).to_vec(), rw.yielded(op.body(rw)).to_vec());
    let new = draft.build(rw, |rw, inputs, outputs| {
        let mut body = Replica::new(rw, op, &[]);
        kept.iter()
            .zip(inputs)
            .for_each(|(&input, &element)| body.mapping.insert(arguments[input], element));
        body.mapping.insert_all(&arguments[old.inputs.len()..], outputs);
        let point: Vec<_> = (0..old.iterators.len()).map(|dim| loop_index(rw, dim)).collect();
        for &input in &looked_up {
            let indices = emit::apply_map(rw, old.inputs[input].map, &point);
            let element = emit::load(rw, old.inputs[input].value, &indices);
            body.mapping.insert(arguments[input], element);
        }
        yielded.iter().map(|&value| body.get(rw, value)).collect()
    });
    rw.replace_op_with(op.0, new);
    Some(new)
}
