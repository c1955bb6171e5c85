//! The losses that the standard has as ops.

use super::prelude::*;

pub const OPS: Table = &[
    ("NegativeLogLikelihoodLoss", One(|b, node| negative_likelihood(b, node, node.input(0)?))),
    ("SoftmaxCrossEntropyLoss", Many(cross_entropy)),
];

fn cross_entropy(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let logs = b.log_softmax(node.input(0)?, 1)?;
    Ok(vec![negative_likelihood(b, node, &logs)?, logs])
}

fn negative_likelihood(b: &mut Builder, node: &Node, logs: &Tensor) -> Result<Tensor> {
    let (classes, wide) = (logs.size(logs.axis(1)?), logs.dtype().widened());
    let targets = b.with_shape(node.input(1)?, &spliced(logs.shape(), 1, &[]))?;
    let counts = |index: &[Expr]| match node.attribute("ignore_index") {
        Some(ignored) => targets.at(index).cast(DType::I64).ne(ignored.i),
        None => Expr::number(1, DType::Bool),
    };
    let class = |index: &[Expr]| counts(index).select(targets.at(index), 0).wrapped_index(classes);
    let weights = b.compute(targets.shape(), |index| {
        let weight = node
            .optional(2)
            .map_or(Expr::number(1, wide), |weights| weights.at([class(index)]).cast(wide));
        counts(index).select(weight, 0)
    })?;
    let mut losses = b.compute(targets.shape(), |index| {
        let log = logs.at([&index[..1], &[class(index)], &index[1..]].concat()).cast(wide);
        counts(index).select(-log * weights.at(index), 0)
    })?;
    let (reduction, all) =
        (node.word("reduction", &["mean", "sum", "none"])?, Vec::from_iter(0..losses.rank()));
    if reduction != "none" {
        losses = b.reduce(&losses, &all, Reduction::Sum)?;
    }
    if reduction == "mean" {
        let total = b.reduce(&weights, &all, Reduction::Sum)?;
        losses = b.map([&losses, &total], |[sum, total]| sum / total)?;
    }
    b.cast(&losses, logs.dtype())
}
