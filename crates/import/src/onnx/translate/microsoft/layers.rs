//! Activations, norms and products with something fused in.

use crate::onnx::translate::elementwise::{hard_sigmoid, swish};
use crate::onnx::translate::norms::{rescaled, statistics};
use crate::onnx::translate::prelude::*;
use crate::onnx::translate::{convolutions, products};

pub const OPS: Table = &[
    ("BiasGelu", Binary(|x, bias| (x + bias).gelu())),
    ("EmbedLayerNormalization", Many(embed_and_normalize)),
    ("FastGelu", One(fast_gelu)),
    ("FusedConv", One(fused_convolution)),
    ("FusedMatMul", One(fused_matmul)),
    ("Gelu", Unary(|x, _| x.gelu())),
    ("QuickGelu", Unary(|x, node| swish(&x, node.float("alpha", 1.702)))),
    ("SkipLayerNormalization", Many(|b, node| skip_and_normalize(b, node, true))),
    ("SkipSimplifiedLayerNormalization", Many(|b, node| skip_and_normalize(b, node, false))),
];

const EPSILON: f64 = 1e-12;

pub fn plus(b: &mut Builder, x: Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
    bias.map_or(Ok(x.clone()), |bias| b.map([&x, bias], |[x, bias]| &x + bias.cast(x.dtype())))
}

fn fast_gelu(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = plus(b, node.input(0)?.clone(), node.optional(1))?;
    b.map([&x], |[x]| x.gelu_tanh())
}

fn fused_matmul(b: &mut Builder, node: &Node) -> Result<Tensor> {
    node.knows_only(2, &["alpha", "transA", "transB"])?;
    let dtype = node.input(0)?.dtype();
    let sums =
        products::product(b, node, [node.flag("transA"), node.flag("transB")], dtype.widened())?;
    b.map([&sums], |[sum]| products::scaled(sum, node.float("alpha", 1.0)).cast(dtype))
}

fn fused_convolution(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let activation =
        node.word("activation", &["Relu", "Tanh", "Sigmoid", "LeakyRelu", "Clip", "HardSigmoid"])?;
    let given = node.attribute("activation_params").map_or(&[][..], |it| &it.floats);
    let [first, second] = [0, 1].map(|at| given.get(at).map_or(0.0, |&it| f64::from(it)));
    let sums = convolutions::convolve(b, node)?;
    let sums = plus(b, sums, node.optional(3))?;
    b.map([&sums], |[x]| match activation {
        "Relu" => x.relu(),
        "Tanh" => x.tanh(),
        "Sigmoid" => x.sigmoid(),
        "LeakyRelu" => x.leaky_relu(first),
        "Clip" => x.clamp(first, second),
        _ => hard_sigmoid(&x, first, second),
    })
}

fn skip_and_normalize(b: &mut Builder, node: &Node, is_centred: bool) -> Result<Vec<Tensor>> {
    let bias = if is_centred { 4 } else { 3 };
    node.knows_only(bias + 1, &["epsilon"])?;
    let [x, skip, scale] = node.first()?;
    let (sum, axes, epsilon) =
        (plus(b, x.clone(), Some(skip))?, [x.axis(-1)?], node.float("epsilon", EPSILON));
    let sum = plus(b, sum, node.optional(bias))?;
    let normalized = if is_centred {
        b.normalize(&sum, &axes, epsilon)?
    } else {
        b.normalize_rms(&sum, &axes, epsilon)?
    };
    let result =
        rescaled(b, &normalized.values, scale, node.optional(3).filter(|_| is_centred), x.dtype())?;
    Ok([vec![result], statistics(b, &normalized, &axes)?, vec![sum]].concat())
}

fn embed_and_normalize(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    node.knows_only(9, &["epsilon", "mask_index_type"])?;
    let tokens = node.input(0)?;
    let ([batch, length], words) = (tokens.sizes()?, b.gather(node.input(2)?, tokens, 0)?);
    let positions =
        node.optional(8).map_or(b.iota(length, DType::I64), |given| Ok(given.clone()))?;
    let places = b.gather(node.input(3)?, &positions, 0)?;
    let segments =
        node.optional(1).map(|segments| b.gather(node.input(4)?, segments, 0)).transpose()?;
    let sum = plus(b, words, Some(&places))?;
    let sum = plus(b, sum, segments.as_ref())?;
    let values = b.normalize(&sum, &[2], node.float("epsilon", EPSILON))?.values;
    let lengths = match node.optional(7) {
        Some(mask) => b.reduce_formula(mask.shape(), &[1], Reduction::Sum, |index| {
            mask.at(index).eq(1).cast(DType::I32)
        })?,
        None => b.full(std::slice::from_ref(batch), 0, DType::I32)?,
    };
    Ok(vec![rescaled(b, &values, node.input(5)?, node.optional(6), sum.dtype())?, lengths, sum])
}
