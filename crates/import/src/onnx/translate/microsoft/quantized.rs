//! Weights of 2 to 8 bits in blocks, and more ops on quantized bytes.

use super::layers::plus;
use crate::onnx::file::unpack;
use crate::onnx::node::Quantized;
use crate::onnx::translate::convolutions::{self, globally};
use crate::onnx::translate::prelude::*;
use crate::onnx::translate::products::{scaled, transposed_if};
use crate::onnx::translate::quantized::{self, quantize_dynamically, requantize, scaled_product};

pub const OPS: Table = &[
    ("DequantizeLinear", Any(quantized::dequantize_linear)),
    ("DynamicQuantizeMatMul", One(dynamic_matmul)),
    ("GatherBlockQuantized", One(gather_blocks)),
    ("MatMulIntegerToFloat", One(matmul_to_float)),
    ("MatMulNBits", One(matmul_blocks)),
    ("QGemm", One(gemm)),
    ("QLinearAdd", One(|b, node| binary(b, node, |[x, y]| x + y))),
    ("QLinearAveragePool", One(average_pool)),
    ("QLinearConcat", One(concat)),
    (
        "QLinearGlobalAveragePool",
        One(|b, node| {
            node.knows_only(5, &[])
                .and_then(|()| unary(b, node, |b, x| globally(b, x, Builder::mean)))
        }),
    ),
    (
        "QLinearLeakyRelu",
        One(|b, node| {
            unary(b, node, |b, x| b.map([x], |[x]| x.leaky_relu(node.float("alpha", 0.01))))
        }),
    ),
    ("QLinearMul", One(|b, node| binary(b, node, |[x, y]| x * y))),
    ("QLinearSigmoid", One(|b, node| unary(b, node, |b, x| b.map([x], |[x]| x.sigmoid())))),
    ("QuantizeLinear", One(quantized::quantize_linear)),
];

fn values(b: &mut Builder, node: &Node, first: usize) -> Result<Tensor> {
    Quantized::of_inputs(b, node, first)?.values(b, DType::F32)
}

fn unary(
    b: &mut Builder,
    node: &Node,
    compute: impl FnOnce(&mut Builder, &Tensor) -> Result<Tensor>,
) -> Result<Tensor> {
    let x = values(b, node, 0)?;
    let result = compute(b, &x)?;
    requantize(b, node, &result, 3, node.input(0)?.dtype())
}

fn binary(b: &mut Builder, node: &Node, formula: fn([Expr; 2]) -> Expr) -> Result<Tensor> {
    let (x, y) = (values(b, node, 0)?, values(b, node, 3)?);
    let result = b.map([&x, &y], formula)?;
    requantize(b, node, &result, 6, node.input(0)?.dtype())
}

fn average_pool(b: &mut Builder, node: &Node) -> Result<Tensor> {
    ensure!(!node.flag("channels_last"), "the attribute `channels_last` is not supported");
    unary(b, node, |b, x| convolutions::average_pool(b, node, x))
}

fn concat(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let parts: Vec<_> = (2..node.inputs.len())
        .step_by(3)
        .map(|first| values(b, node, first))
        .collect::<Result<_>>()?;
    let joined = b.concat(&parts, node.axis(node.input(2)?, 0)?)?;
    requantize(b, node, &joined, 0, node.input(2)?.dtype())
}

fn gemm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (mut left, mut right) =
        (Quantized::of_inputs(b, node, 0)?, Quantized::of_inputs(b, node, 3)?);
    left.codes = transposed_if(b, &left.codes, node.flag("transA"))?;
    right.codes = transposed_if(b, &right.codes, node.flag("transB"))?;
    let product = scaled_product(b, left, &right, node.optional(6))?;
    let product = b.map([&product], |[x]| scaled(x, node.float("alpha", 1.0)))?;
    if node.optional(7).is_some() {
        requantize(b, node, &product, 7, DType::U8)
    } else {
        Ok(product)
    }
}

fn dynamic_matmul(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (left, right) =
        (quantize_dynamically(b, node.input(0)?)?, Quantized::of_inputs(b, node, 1)?);
    let product = scaled_product(b, left, &right, None)?;
    plus(b, product, node.optional(4))
}

fn matmul_to_float(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [left, right, left_scale, right_scale] = node.first()?;
    let (left, right) = (
        Quantized::new(b, left, left_scale, node.optional(4))?,
        Quantized::new(b, right, right_scale, node.optional(5))?,
    );
    let product = scaled_product(b, left, &right, None)?;
    let sum = plus(b, product, node.optional(6))?;
    b.cast(&sum, left_scale.dtype())
}

fn bits_of(node: &Node) -> Result<i64> {
    let bits = node.int("bits", 4);
    ensure!([2, 4, 8].contains(&bits), "weights of {bits} bits are not supported");
    Ok(bits)
}

/// The codes that constant bytes hold, in this shape. Without a zero point, the middle code is
/// zero: flipping the top bit makes that a signed number.
fn unpacked(
    b: &mut Builder,
    packed: &Tensor,
    bits: i64,
    shape: &[Size],
    is_signed: bool,
) -> Result<Tensor> {
    let (Some(bytes), Some(shape)) = (b.constant_bytes(packed), Size::constants(shape)) else {
        bail!("its packed tensors must be constant bytes");
    };
    let dtype = [[DType::U4, DType::I4], [DType::U8, DType::I8]][usize::from(bits == 8)]
        [usize::from(is_signed)];
    b.constant(
        dtype,
        &shape,
        unpack(&bytes, bits as usize, u8::from(is_signed) << (bits - 1)).into(),
    )
}

/// Codes of `[rows, blocks, block]`, from the bytes of whole blocks. Each row of zero points ends with a byte.
fn rows_of_blocks(
    b: &mut Builder,
    [packed, scales]: [&Tensor; 2],
    zeros: Option<&Tensor>,
    bits: i64,
    shape: [Size; 3],
) -> Result<Quantized> {
    let [rows, blocks, _] = &shape;
    let (by_block, is_signed) =
        ([rows.clone(), blocks.clone(), 1.into()], zeros.is_none() && bits > 2);
    let zero_point = match zeros {
        None => (!is_signed).then(|| Tensor::scalar(1 << (bits - 1), DType::U4)),
        Some(zeros) if zeros.dtype().is_float() => Some(b.reshape(zeros, &by_block)?),
        Some(zeros) => {
            let padded = b.size_ceil_div(blocks, 8 / bits) * (8 / bits);
            let all = unpacked(b, zeros, bits, &replaced(&by_block, 1, padded), false)?;
            Some(b.narrow(&all, 1, Span::new(0, blocks))?)
        }
    };
    Ok(Quantized {
        codes: unpacked(b, packed, bits, &shape, is_signed)?,
        scale: b.reshape(scales, &by_block)?,
        zero_point,
    })
}

/// The compiler keeps the codes narrow, and dequantizes them within the product.
fn matmul_blocks(b: &mut Builder, node: &Node) -> Result<Tensor> {
    node.knows_only(6, &["K", "N", "bits", "block_size", "accuracy_level"])?;
    ensure!(node.optional(4).is_none(), "`g_idx` is not supported");
    let ([x, packed, scales], depth, block) =
        (node.first()?, node.count("K")?, node.count("block_size")?);
    let shape = Size::list(&[node.count("N")?, (depth + block - 1) / block, block])
        .try_into()
        .expect("three sizes");
    let weights = rows_of_blocks(b, [packed, scales], node.optional(3), bits_of(node)?, shape)?
        .values(b, x.dtype().widened())?;
    let rows = b.merge_axes(&weights, 1..3)?;
    let rows = b.narrow(&rows, 1, Span::new(0, depth))?;
    let columns = b.transpose_matrices(&rows)?;
    let product = b.matmul_as(x.into(), (&columns).into(), columns.dtype())?;
    let sum = plus(b, product, node.optional(5))?;
    b.cast(&sum, x.dtype())
}

/// Rows of a matrix that is quantized in blocks along them. Only the chosen rows are dequantized.
fn gather_blocks(b: &mut Builder, node: &Node) -> Result<Tensor> {
    node.knows_only(4, &["bits", "block_size", "gather_axis", "quantize_axis"])?;
    let ([data, indices, scales], block) = (node.first()?, node.int("block_size", 128).max(1));
    let axes = [data.axis(node.int("gather_axis", 0))?, data.axis(node.int("quantize_axis", 1))?];
    ensure!(
        data.rank() == 2 && axes == [0, 1],
        "only rows of a matrix with blocks along them are supported"
    );
    let [rows, blocks] = scales.sizes()?.clone();
    let (mut table, width) = if data.dtype() == DType::U8 {
        let bits = bits_of(node)?;
        (
            rows_of_blocks(
                b,
                [data, scales],
                node.optional(3),
                bits,
                [rows, blocks, block.into()],
            )?,
            data.size(1) * (8 / bits),
        )
    } else {
        let whole = crate::onnx::translate::shapes::with_length(b, data, 1, &(&blocks * block))?;
        let zero_point = node.optional(3).map(|zeros| b.unsqueeze(zeros, 2)).transpose()?;
        (
            Quantized {
                codes: b.split_axis(&whole, 1, &[blocks, block.into()])?,
                scale: b.unsqueeze(scales, 2)?,
                zero_point,
            },
            data.size(1).clone(),
        )
    };
    table.codes = b.gather(&table.codes, indices, 0)?;
    for parameter in table.parameters().filter(|parameter| parameter.rank() > 0) {
        *parameter = b.gather(parameter, indices, 0)?;
    }
    let (values, last) = (table.values(b, scales.dtype())?, indices.rank());
    let merged = b.merge_axes(&values, last..last + 2)?;
    b.narrow(&merged, last, Span::new(0, width))
}
