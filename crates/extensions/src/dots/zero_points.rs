//! Takes the zero points out of a sum of integer products.
//!
//!     sum((a - p) * (b - q))  =  sum(a * b) - q * sum(a) - p * sum(b) + count * p * q
//!
//! That is exact in integers that wrap around. The sum of constant weights is computed once.

use super::convert;
use super::factors::Factor;
use crate::regular::{Draft, Operand, Replica};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, AffineMap, Attr, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::structured::loop_extents;

/// The result of `op`, given the sum of the products of its elements, each with its flip added.
pub fn correct(
    rw: &mut Rewriter,
    op: Structured,
    factors: &[Factor; 2],
    flips: [i64; 2],
    products: Value,
) -> Value {
    let has_zero_point =
        [0, 1].map(|side| flips[side] != 0 || !factors[side].zero_points.is_empty());
    if has_zero_point == [false; 2] {
        return products;
    }
    let (old, word) = (Draft::of(rw, op), Type::int(32));
    let (output, extents) = (old.outputs[0].map, op.static_extents(rw));
    let summed = op.loops_of_type(rw, IteratorType::Reduction);
    let count = summed.iter().fold(1i64, |count, &dim| count.wrapping_mul(extents[dim]));

    // The correction has a loop for each dimension of the result.
    let places: Vec<_> = (0..extents.len())
        .map(|dim| AffineExpr::dim(output.position_of_dim(dim).unwrap_or(0)))
        .collect();
    let on_result = |Operand { value, map }: Operand| {
        let indices = map.results().iter().map(|index| index.replace(&places, &[]));
        Operand { value, map: AffineMap::of(output.results().len(), 0, indices) }
    };
    let is_steady = |&input: &usize| !summed.iter().any(|&dim| old.inputs[input].map.uses_dim(dim));
    let steady: Vec<_> = (0..old.inputs.len()).filter(is_steady).collect();
    let summed_sides: Vec<_> = (0..2).filter(|&side| has_zero_point[1 - side]).collect();
    let mut inputs = vec![Operand { value: products, map: output }];
    inputs.extend(summed_sides.iter().map(|&side| sum_of_elements(rw, op, &factors[side])));
    inputs.extend(steady.iter().map(|&input| old.inputs[input]));
    let draft = Draft {
        inputs: inputs.into_iter().map(on_result).collect(),
        outputs: vec![on_result(Operand { value: emit::empty_like(rw, products), map: output })],
        iterators: vec![IteratorType::Parallel; output.results().len()],
    };

    let correction = draft.build(rw, |rw, elements, _| {
        let (mut body, arguments) = (Replica::new(rw, op, &[]), rw.arguments(op.body(rw)).to_vec());
        let (sums, of_steady) = elements[1..].split_at(summed_sides.len());
        steady
            .iter()
            .zip(of_steady)
            .for_each(|(&input, &element)| body.mapping.insert(arguments[input], element));
        let number = |rw: &mut Rewriter, number: i64| {
            emit::constant(rw, Attr::int((number as i32).into(), word))
        };
        let add = |rw: &mut Rewriter, a, b| emit::arithmetic(rw, arith::AddI::KIND, &[a, b]);
        let mul = |rw: &mut Rewriter, a, b| emit::arithmetic(rw, arith::MulI::KIND, &[a, b]);

        let zero_points = [0, 1].map(|side| {
            factors[side].zero_points.iter().fold(number(rw, flips[side]), |all, &zero| {
                let zero = body.get(rw, zero);
                let zero = convert(rw, arith::TruncI::KIND, zero, word);
                add(rw, all, zero)
            })
        });
        let (both, terms) = (mul(rw, zero_points[0], zero_points[1]), number(rw, count));
        let constant_part = mul(rw, both, terms);
        let mut total = add(rw, elements[0], constant_part);
        for (&side, &sum) in summed_sides.iter().zip(sums) {
            let flipped = number(rw, count.wrapping_mul(flips[side]));
            let sum = add(rw, sum, flipped);
            let excess = mul(rw, sum, zero_points[1 - side]);
            total = emit::arithmetic(rw, arith::SubI::KIND, &[total, excess]);
        }
        vec![total]
    });
    rw.result(correction, 0)
}

/// The sum of a factor's elements over all terms, with its map in the loops of `op`.
fn sum_of_elements(rw: &mut Rewriter, op: Structured, factor: &Factor) -> Operand {
    let (old, extents, word) = (Draft::of(rw, op), loop_extents(rw, op), Type::int(32));
    let is_summed = |dim: usize| old.iterators[dim] == IteratorType::Reduction;
    let loops: Vec<_> = (0..extents.len())
        .filter(|&dim| is_summed(dim) || old.inputs[factor.input].map.uses_dim(dim))
        .collect();
    let kept: Vec<_> = (0..loops.len()).filter(|&at| !is_summed(loops[at])).collect();

    let mut draft = old.within_loops(rw, &loops, &extents, &[factor.input]);
    let (zero, sizes) =
        (emit::zero(rw, word), kept.iter().map(|&at| extents[loops[at]]).collect::<Vec<_>>());
    draft.outputs.push(Operand {
        value: emit::filled(rw, &sizes, zero),
        map: AffineMap::picking(loops.len(), kept.iter().copied()),
    });
    let sum = draft.build(rw, |rw, elements, total| {
        let term = convert(rw, factor.extension(), elements[0], word);
        vec![emit::arithmetic(rw, arith::AddI::KIND, &[total[0], term])]
    });
    Operand {
        value: rw.result(sum, 0),
        map: AffineMap::picking(extents.len(), kept.iter().map(|&at| loops[at])),
    }
}
