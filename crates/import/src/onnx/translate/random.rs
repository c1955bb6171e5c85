//! Random ops. A node's `seed` decides its numbers, or else its place in the model does.

use super::prelude::*;

pub const OPS: Table = &[
    ("Bernoulli", One(bernoulli)),
    ("Dropout", Many(dropout)),
    ("Multinomial", One(multinomial)),
    ("RandomNormal", One(|b, node| normal(b, node, &listed_shape(node), DType::F32))),
    (
        "RandomNormalLike",
        One(|b, node| normal(b, node, node.input(0)?.shape(), node.input(0)?.dtype())),
    ),
    ("RandomUniform", One(|b, node| uniform(b, node, &listed_shape(node), DType::F32))),
    (
        "RandomUniformLike",
        One(|b, node| uniform(b, node, node.input(0)?.shape(), node.input(0)?.dtype())),
    ),
];

pub fn is_random(op: &str) -> bool {
    OPS.iter().any(|entry| entry.0 == op)
}

fn listed_shape(node: &Node) -> Vec<Size> {
    Size::list(&node.ints("shape").unwrap_or_default())
}

/// Each trip of a loop draws other numbers.
fn seed(b: &Builder, node: &Node) -> Expr {
    // A seed is a float, but for `Dropout`.
    let given = node.attribute("seed").map(|seed| seed.i ^ i64::from(seed.f.to_bits()));
    let own = Expr::number(given.unwrap_or(!(node.number as i64)), DType::I64);
    b.trips().iter().fold(own, |seed, trip| (seed + trip) * 0x5851_F42D_4C95_7F2D)
}

fn uniform(b: &mut Builder, node: &Node, shape: &[Size], dtype: DType) -> Result<Tensor> {
    let (dtype, low, high) =
        (node.dtype("dtype", dtype)?, node.float("low", 0.0), node.float("high", 1.0));
    let numbers = b.random_uniform(shape, &seed(b, node))?;
    b.map([&numbers], |[x]| (x * (high - low) + low).cast(dtype))
}

fn normal(b: &mut Builder, node: &Node, shape: &[Size], dtype: DType) -> Result<Tensor> {
    let (dtype, numbers) = (node.dtype("dtype", dtype)?, b.random_normal(shape, &seed(b, node))?);
    b.map([&numbers], |[x]| (x * node.float("scale", 1.0) + node.float("mean", 0.0)).cast(dtype))
}

fn bernoulli(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let chances = node.input(0)?;
    let (dtype, numbers) =
        (node.dtype("dtype", chances.dtype())?, b.random_uniform(chances.shape(), &seed(b, node))?);
    b.map([&numbers, chances], |[x, chance]| x.lt(chance.cast(DType::F32)).cast(dtype))
}

fn dropout(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let x = node.input(0)?;
    let Some(trains) = node.optional(2).map(Tensor::item).filter(|trains| !trains.is_int(0)) else {
        return Ok(vec![
            x.clone(),
            b.full(x.shape(), 1, if node.version < 10 { x.dtype() } else { DType::Bool })?,
        ]);
    };
    let ratio = trains.select(
        node.optional(1).map_or(Expr::number(0.5, DType::F32), |it| it.item().cast(DType::F32)),
        0,
    );
    let numbers = b.random_uniform(x.shape(), &seed(b, node))?;
    let kept = b.map([&numbers], |[number]| number.ge(&ratio))?;
    let result = b.map([x, &kept], |[x, is_kept]| {
        x.widely(|x| is_kept.select(&x / (1.0 - &ratio).cast(x.dtype()), 0))
    })?;
    Ok(vec![result, kept])
}

/// A sample is the number of classes whose running chance it passes.
fn multinomial(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (logs, dtype) = (node.input(0)?, node.dtype("dtype", DType::I32)?);
    let ([batch, classes], wide) = (logs.sizes()?, b.cast(logs, DType::F64)?);
    let (chances, shape) =
        (b.softmax(&wide, 1)?, [batch.clone(), node.int("sample_size", 1).into()]);
    let (running, numbers) =
        (b.scan(&chances, 1, Reduction::Sum)?, b.random_uniform(&shape, &seed(b, node))?);
    let passed =
        b.accumulate(&shape, std::slice::from_ref(classes), Reduction::Sum, |index, class| {
            running
                .at([&index[0], &class[0]])
                .le(numbers.at(index).cast(DType::F64))
                .cast(DType::I64)
        })?;
    b.map([&passed], |[class]| class.min(classes - 1).cast(dtype))
}
