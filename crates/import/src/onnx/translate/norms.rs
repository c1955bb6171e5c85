//! Normalizations.

use super::convolutions::{root, spatial};
use super::prelude::*;
use super::reductions::sum_of;
use crate::onnx::node::distinct_axes;
use crate::ops::{Normalized, PadMode};

pub const OPS: Table = &[
    ("BatchNormalization", Many(batch_norm)),
    ("GroupNormalization", One(group_norm)),
    ("InstanceNormalization", One(instance_norm)),
    ("LRN", One(local_response_norm)),
    ("LayerNormalization", Many(layer_norm)),
    ("LpNormalization", One(unit_norm)),
    ("MeanVarianceNormalization", One(mean_variance_norm)),
    ("RMSNormalization", Many(rms_norm)),
    // ONNX Runtime writes this op of its own into the standard's domain.
    ("SimplifiedLayerNormalization", Many(rms_norm)),
];

fn epsilon(node: &Node) -> f64 {
    node.float("epsilon", 1e-5)
}

/// `values * scale + bias`, as `dtype`.
pub fn rescaled(
    b: &mut Builder,
    values: &Tensor,
    scale: &Tensor,
    bias: Option<&Tensor>,
    dtype: DType,
) -> Result<Tensor> {
    let (scale, wide) = (b.aligned(scale, values.shape())?, values.dtype());
    let bias = bias.map(|bias| b.aligned(bias, values.shape())).transpose()?;
    b.compute(values.shape(), |index| {
        let scaled = values.at(index) * scale.broadcast_at(index).cast(wide);
        bias.iter().fold(scaled, |sum, bias| sum + bias.broadcast_at(index).cast(wide)).cast(dtype)
    })
}

/// A vector, so that it broadcasts along the channels of `image`.
pub fn by_channel(b: &mut Builder, vector: &Tensor, image: &Tensor) -> Result<Tensor> {
    let ones = vec![Size::from(1); image.rank().saturating_sub(1 + vector.rank())];
    b.reshape(vector, &[vector.shape(), &ones].concat())
}

fn rescaled_channels(b: &mut Builder, node: &Node, values: &Tensor) -> Result<Tensor> {
    let (scale, bias) =
        (by_channel(b, node.input(1)?, values)?, by_channel(b, node.input(2)?, values)?);
    rescaled(b, values, &scale, Some(&bias), node.input(0)?.dtype())
}

fn batch_norm(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let [x, scale, bias, mean, variance] = node.first()?;
    let wide = x.dtype().widened();
    if !node.flag("training_mode") {
        let factor = b.map([scale, variance], |[scale, variance]| {
            scale.cast(wide) / (variance.cast(wide) + epsilon(node)).sqrt()
        })?;
        let [factor, mean, bias] =
            [by_channel(b, &factor, x)?, by_channel(b, mean, x)?, by_channel(b, bias, x)?];
        let result = b.map([x, &mean, &factor, &bias], |[value, mean, factor, bias]| {
            ((value.cast(wide) - mean.cast(wide)) * factor + bias.cast(wide)).cast(x.dtype())
        })?;
        return Ok(vec![result]);
    }
    let own =
        b.normalize(x, &Vec::from_iter((0..x.rank()).filter(|&axis| axis != 1)), epsilon(node))?;
    let (momentum, mut results) =
        (node.float("momentum", 0.9), vec![rescaled_channels(b, node, &own.values)?]);
    for pair in [[mean, &own.mean], [variance, &own.variance]] {
        results.push(b.map(pair, |[old, new]| {
            (old.cast(wide) * momentum + new * (1.0 - momentum)).cast(old.dtype())
        })?);
    }
    Ok(results)
}

fn instance_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let values = b.normalize(x, &Vec::from_iter(2..x.rank()), epsilon(node))?.values;
    rescaled_channels(b, node, &values)
}

fn group_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, groups) = (node.input(0)?, node.count("num_groups")?);
    let sizes = [groups.into(), b.size_div(x.size(x.axis(1)?), groups)];
    let grouped = b.split_axis(x, 1, &sizes)?;
    let values = b.normalize(&grouped, &Vec::from_iter(2..grouped.rank()), epsilon(node))?.values;
    // Before opset 21, the scale and the bias belong to groups.
    let values = if node.version < 21 { values } else { b.reshape(&values, x.shape())? };
    let result = rescaled_channels(b, node, &values)?;
    b.reshape(&result, x.shape())
}

fn trailing_axes(node: &Node, x: &Tensor) -> Result<Vec<usize>> {
    Ok((node.axis(x, -1)?..x.rank()).collect())
}

/// The mean and the reciprocal deviation, as the extra outputs of a norm have them.
pub fn statistics(b: &mut Builder, normalized: &Normalized, axes: &[usize]) -> Result<Vec<Tensor>> {
    let mut output = |statistic: &Tensor| {
        let single = b.cast(statistic, DType::F32)?;
        b.keep_dims(&single, normalized.values.shape(), axes)
    };
    Ok(vec![output(&normalized.mean)?, output(&normalized.scale)?])
}

fn layer_norm(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let [x, scale] = node.first()?;
    let axes = trailing_axes(node, x)?;
    let normalized = b.normalize(x, &axes, epsilon(node))?;
    let result = rescaled(b, &normalized.values, scale, node.optional(2), x.dtype())?;
    Ok([vec![result], statistics(b, &normalized, &axes)?].concat())
}

fn rms_norm(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let [x, scale] = node.first()?;
    let axes = trailing_axes(node, x)?;
    let normalized = b.normalize_rms(x, &axes, epsilon(node))?;
    Ok(vec![
        rescaled(b, &normalized.values, scale, None, scale.dtype())?,
        statistics(b, &normalized, &axes)?.remove(1),
    ])
}

fn mean_variance_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let mut axes = distinct_axes(&node.ints("axes").unwrap_or(vec![0, 2, 3]), x.rank())?;
    if axes.is_empty() {
        axes.extend(0..x.rank());
    }
    let Normalized { mean, variance, .. } = b.normalize(x, &axes, 0.0)?;
    let [mean, variance] =
        [b.keep_dims(&mean, x.shape(), &axes)?, b.keep_dims(&variance, x.shape(), &axes)?];
    b.map([x, &mean, &variance], |[x, mean, variance]| {
        x.widely(|x| (x - mean) / (variance.sqrt() + node.float("epsilon", 1e-9)))
    })
}

fn unit_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, p) = (node.input(0)?, node.int("p", 2));
    let (axis, wide) = (node.axis(x, -1)?, b.cast(x, x.dtype().widened())?);
    let norms = sum_of(b, &wide, &[axis], |x| x.abs().pow(p), |sum| root(sum, p))?;
    let norms = b.unsqueeze(&norms, axis)?;
    b.map([x, &norms], |[x, norm]| x.widely(|x| norm.ne(0).select(x / &norm, 0)))
}

fn local_response_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, size) = (node.input(0)?, node.count("size")?);
    let (wide, none) = (x.dtype().widened(), vec![Size::from(0); spatial(x)?.len() + 2]);
    let squares = b.map([x], |[x]| x.cast(wide).pow(2))?;
    let [before, after] =
        [(size - 1) / 2, size / 2].map(|amount| replaced(&none, 1, amount.into()));
    let padded = b.pad(&squares, &before, &after, &PadMode::Constant(Expr::number(0, wide)))?;
    let sums = b.accumulate(x.shape(), &[size.into()], Reduction::Sum, |index, tap| {
        padded.at(replaced(index, 1, &index[1] + &tap[0]))
    })?;
    let (alpha, beta, bias) =
        (node.float("alpha", 1e-4), node.float("beta", 0.75), node.float("bias", 1.0));
    b.map([x, &sums], |[x, sum]| x.widely(|x| x / (sum * (alpha / size as f64) + bias).pow(beta)))
}
