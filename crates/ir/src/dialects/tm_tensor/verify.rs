//! What the rows of `tm_tensor` cannot say.

use super::{Attention, Scan, Scatter, Sort, Topk};
use crate::interfaces::is_pure;
use crate::verify::Verdict;
use crate::{DYNAMIC, Diagnostic, Ir, Op, Type};
use std::ops::RangeInclusive;

/// The types of the inputs and of the outputs, each of which has a result.
fn operand_types(
    ir: &Ir,
    op: Op,
    input_count: RangeInclusive<usize>,
    output_count: RangeInclusive<usize>,
) -> Result<[Vec<Type>; 2], Diagnostic> {
    let [inputs, outputs] = [0, 1].map(|group| ir.types(ir.operand_group(op, group)).to_vec());
    ensure!(input_count.contains(&inputs.len()), "cannot take {} `ins` operand(s)", inputs.len());
    ensure!(
        output_count.contains(&outputs.len()),
        "cannot take {} `outs` operand(s)",
        outputs.len()
    );
    ensure!(ir.types(ir.results(op))[..] == outputs, "must have the types of `outs` as results");
    let is_number = |ty: &Type| ty.element().is_scalar();
    ensure!(
        inputs.iter().chain(&outputs).all(is_number),
        "needs elements that are integers or floats"
    );
    Ok([inputs, outputs])
}

fn agree(a: &[i64], b: &[i64]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| a == b || a == DYNAMIC || b == DYNAMIC)
}

fn dimension_within(dimension: i64, ty: Type) -> Result<usize, Diagnostic> {
    ensure!((0..ty.rank() as i64).contains(&dimension), "'{ty}' has no dimension {dimension}");
    Ok(dimension as usize)
}

fn without(shape: &[i64], dim: usize) -> Vec<i64> {
    [&shape[..dim], &shape[dim + 1..]].concat()
}

/// The body takes two elements of each of `paired`.
fn body(ir: &Ir, op: Op, paired: &[Type], result: Type) -> Verdict {
    let block = ir.body(op);
    let expected: Vec<_> = paired.iter().flat_map(|ty| [ty.element(); 2]).collect();
    let names: Vec<_> = expected.iter().map(ToString::to_string).collect();
    ensure!(
        ir.types(ir.arguments(block))[..] == expected,
        "needs a body that takes ({})",
        names.join(", ")
    );
    let yielded = ir.last_op(block).map(|end| ir.types(ir.operands(end)).to_vec());
    ensure!(yielded == Some(vec![result]), "needs a body that yields one '{result}'");
    ensure!(ir.children(op).all(|inner| is_pure(ir, inner)), "needs a body without side effects");
    Ok(())
}

pub(super) fn scan(ir: &Ir, op: Op) -> Verdict {
    let [inputs, outputs] = operand_types(ir, op, 1..=1, 2..=2)?;
    let (input, output, last) = (inputs[0], outputs[0], outputs[1]);
    let dim = dimension_within(Scan(op).dimension(ir), input)?;
    ensure!(
        outputs.iter().all(|ty| ty.element() == input.element()),
        "needs one element type in all operands"
    );
    ensure!(agree(input.shape(), output.shape()), "cannot scan '{input}' into '{output}'");
    ensure!(
        agree(&without(input.shape(), dim), last.shape()),
        "needs an accumulator like '{input}' without dimension {dim}, but has '{last}'"
    );
    body(ir, op, &inputs, input.element())
}

pub(super) fn scatter(ir: &Ir, op: Op) -> Verdict {
    let [inputs, outputs] = operand_types(ir, op, 2..=2, 1..=1)?;
    let (updates, indices, original) = (inputs[0], inputs[1], outputs[0]);
    let map = Scatter(op).dimension_map(ir);
    ensure!(
        indices.shape().get(1..) == Some(&[map.len() as i64])
            && indices.element().is_signless_int(),
        "needs a matrix of integers with a column for each entry of 'dimension_map', but has '{indices}'"
    );
    for (position, &dim) in map.iter().enumerate() {
        dimension_within(dim, original)?;
        ensure!(!map[..position].contains(&dim), "has dimension {dim} twice in 'dimension_map'");
    }
    ensure!(
        (1..=original.rank() + 1).contains(&updates.rank())
            && updates.element() == original.element(),
        "cannot update '{original}' by slices of '{updates}'"
    );
    ensure!(
        agree(&updates.shape()[..1], &indices.shape()[..1]),
        "needs a row of indices for each update"
    );
    let leading = original.rank() + 1 - updates.rank();
    if let Some(dim) = (0..leading as i64).find(|dim| !map.contains(dim)) {
        return Err(fault!("has neither an index nor a slice for dimension {dim} of '{original}'"));
    }
    let mut sizes = updates.shape()[1..].iter().zip(&original.shape()[leading..]);
    ensure!(
        sizes.all(|(&part, &whole)| whole == DYNAMIC || part <= whole),
        "has slices in '{updates}' that are larger than '{original}'"
    );
    body(ir, op, &outputs, original.element())
}

pub(super) fn sort(ir: &Ir, op: Op) -> Verdict {
    let [_, outputs] = operand_types(ir, op, 0..=0, 1..=usize::MAX)?;
    dimension_within(Sort(op).dimension(ir), outputs[0])?;
    ensure!(
        outputs.iter().all(|ty| ty.shape() == outputs[0].shape()),
        "needs operands of one shape"
    );
    body(ir, op, &outputs, Type::bool())
}

pub(super) fn topk(ir: &Ir, op: Op) -> Verdict {
    let [inputs, outputs] = operand_types(ir, op, 1..=2, 2..=2)?;
    let (values, best) = (inputs[0], outputs[0]);
    let dim = dimension_within(Topk(op).dimension(ir), values)?;
    ensure!(
        (values.element(), values.rank()) == (best.element(), best.rank())
            && agree(&without(values.shape(), dim), &without(best.shape(), dim)),
        "cannot select '{best}' from '{values}' along dimension {dim}"
    );
    for pair in [&inputs, &outputs].into_iter().filter(|operands| operands.len() == 2) {
        ensure!(
            pair[1].element() == Type::int(32) && agree(pair[0].shape(), pair[1].shape()),
            "needs 'i32' indices in the shape of '{}', but has '{}'",
            pair[0],
            pair[1]
        );
    }
    body(ir, op, &[values], Type::bool())
}

pub(super) fn attention(ir: &Ir, op: Op) -> Verdict {
    let [inputs, outputs] = operand_types(ir, op, 3..=4, 1..=1)?;
    let (query, key, value, output) = (inputs[0], inputs[1], inputs[2], outputs[0]);
    let is_like_query = |ty: &Type| ty.rank() == query.rank() && ty.element().is_float();
    ensure!(
        query.rank() >= 2 && [query, key, value, output].iter().all(is_like_query),
        "needs a query, key, value and output of floats, with one rank of 2 or more"
    );
    let (rows, columns) = (query.rank() - 2, query.rank() - 1);
    for (a, b, free) in
        [(query, key, rows), (key, value, columns), (query, output, columns), (value, output, rows)]
    {
        ensure!(
            agree(&without(a.shape(), free), &without(b.shape(), free)),
            "has operands '{a}' and '{b}', which may differ in dimension {free} only"
        );
    }
    let Some(&mask) = Attention(op).inputs(ir).get(3) else { return Ok(()) };
    let (mask, scores) = (ir.ty(mask), [&query.shape()[..columns], &[key.shape()[rows]]].concat());
    let mut sizes = mask.shape().iter().rev().zip(scores.iter().rev());
    ensure!(
        (mask.element().is_float() || mask.element().is_bool())
            && mask.rank() <= scores.len()
            && sizes.all(|(&own, &full)| own == 1 || agree(&[own], &[full])),
        "needs a mask of floats or 'i1' that broadcasts to the scores, but has '{mask}'"
    );
    Ok(())
}
