//! Quantization, and products of quantized tensors.
//!
//! A product of two dequantized tensors of 8 bits is taken in integers, and scaled afterwards.

use super::convolutions::convolution;
use super::norms::by_channel;
use super::prelude::*;
use super::products::transposed_if;
use crate::builder::Loop;
use crate::onnx::node::Quantized;
use crate::ops::{Convolution, Factor};

pub const OPS: Table = &[
    ("ConvInteger", One(integer_convolution)),
    ("DequantizeLinear", Any(dequantize_linear)),
    (
        "DynamicQuantizeLinear",
        Many(|b, node| {
            quantize_dynamically(b, node.input(0)?)
                .map(|it| [it.codes, it.scale].into_iter().chain(it.zero_point).collect())
        }),
    ),
    ("MatMulInteger", One(integer_matmul)),
    ("QLinearConv", One(quantized_convolution)),
    ("QLinearMatMul", One(quantized_matmul)),
    ("QuantizeLinear", One(quantize_linear)),
];

/// So many products of two differences of bytes fit an `i32`.
const MAX_INTEGER_TERMS: i64 = i32::MAX as i64 / (255 * 255);

/// A scale or zero point without dimensions, if it has one element.
fn plain(b: &mut Builder, parameter: &Tensor) -> Result<Tensor> {
    if parameter.count().is(1) { b.reshape(parameter, &[]) } else { Ok(parameter.clone()) }
}

/// A zero point that is all zeros is none.
fn zero_point(b: &mut Builder, given: Option<&Tensor>) -> Result<Option<Tensor>> {
    given
        .filter(|zero| zero.as_uniform().and_then(|it| it.as_int()) != Some(0))
        .map(|zero| plain(b, zero))
        .transpose()
}

impl Quantized {
    pub fn new(
        b: &mut Builder,
        codes: &Tensor,
        scale: &Tensor,
        zero: Option<&Tensor>,
    ) -> Result<Self> {
        ensure!(
            !codes.dtype().is_float() && scale.dtype().is_float(),
            "{codes} with the scale {scale} is not quantized"
        );
        Ok(Self { codes: codes.clone(), scale: plain(b, scale)?, zero_point: zero_point(b, zero)? })
    }

    /// From three inputs in a row.
    pub fn of_inputs(b: &mut Builder, node: &Node, first: usize) -> Result<Self> {
        Self::new(b, node.input(first)?, node.input(first + 1)?, node.optional(first + 2))
    }

    fn factor(&self) -> Factor {
        Factor { tensor: self.codes.clone(), zero_point: self.zero_point.clone() }
    }

    pub fn parameters(&mut self) -> impl Iterator<Item = &mut Tensor> {
        [&mut self.scale].into_iter().chain(&mut self.zero_point)
    }

    pub fn values(&self, b: &mut Builder, dtype: DType) -> Result<Tensor> {
        let operands: Vec<_> =
            [&self.codes, &self.scale].into_iter().chain(&self.zero_point).collect();
        let wide = dtype.widened();
        b.map_all(&operands, |x| {
            let centred = match x.get(2) {
                Some(zero) if zero.dtype().is_float() => x[0].cast(wide) - zero.cast(wide),
                Some(zero) => x[0].cast(DType::I32) - zero.cast(DType::I32),
                None => x[0].clone(),
            };
            (centred.cast(wide) * x[1].cast(wide)).cast(dtype)
        })
    }

    /// Whether the parameters vary along `axis` at most, which is counted from the end.
    fn varies_only_along(&self, axis: Option<usize>) -> bool {
        let is_steady = |parameter: &Tensor| {
            parameter
                .shape()
                .iter()
                .rev()
                .enumerate()
                .all(|(at, size)| size.is(1) || Some(at) == axis)
        };
        self.codes.dtype().bits() == 8
            && is_steady(&self.scale)
            && self.zero_point.iter().all(is_steady)
    }
}

/// Rounds `x / scale` to even, adds the zero point and saturates.
pub fn quantize(
    b: &mut Builder,
    x: &Tensor,
    scale: &Tensor,
    zero: Option<&Tensor>,
    dtype: DType,
) -> Result<Tensor> {
    ensure!(!dtype.is_float(), "quantizing to {dtype} is not supported");
    let (least, greatest) = dtype.integer_range();
    b.map_all(&Vec::from_iter([x, scale].into_iter().chain(zero)), |x| {
        let rounded = (x[0].cast(x[1].dtype()) / &x[1])
            .cast(if dtype.bits() < 32 { DType::F32 } else { DType::F64 })
            .round_even();
        let shifted =
            x.get(2).map_or(rounded.clone(), |zero| &rounded + zero.cast(rounded.dtype()));
        shifted
            .clamp(least as f64, greatest as f64)
            .cast(if dtype.bits() < 32 { DType::I32 } else { DType::I64 })
            .cast(dtype)
    })
}

/// By the scale and zero point that are the inputs from `first` on.
pub fn requantize(
    b: &mut Builder,
    node: &Node,
    x: &Tensor,
    first: usize,
    default: DType,
) -> Result<Tensor> {
    let (scale, zero) = (plain(b, node.input(first)?)?, node.optional(first + 1));
    let (scale, dtype, zero) =
        (b.cast(&scale, x.dtype())?, zero.map_or(default, Tensor::dtype), zero_point(b, zero)?);
    quantize(b, x, &scale, zero.as_ref(), dtype)
}

/// Shapes the first input and its parameters so that they broadcast. Blocks get an axis of their own.
fn in_blocks(b: &mut Builder, node: &Node) -> Result<Quantized> {
    let (x, block) = (node.input(0)?, node.int("block_size", 0));
    let mut parts = Quantized {
        codes: x.clone(),
        scale: plain(b, node.input(1)?)?,
        zero_point: zero_point(b, node.optional(2))?,
    };
    if parts.parameters().all(|parameter| parameter.rank() == 0) {
        return Ok(parts);
    }
    let axis = node.axis(x, 1)?;
    let blocks = b.size_ceil_div(x.size(axis), block.max(1));
    for parameter in parts.parameters().filter(|parameter| parameter.rank() > 0) {
        *parameter = if block > 0 {
            let shaped = b.with_shape(parameter, &replaced(x.shape(), axis, blocks.clone()))?;
            b.unsqueeze(&shaped, axis + 1)?
        } else {
            b.reshape(
                parameter,
                &replaced(&vec![1.into(); x.rank() - axis], 0, x.size(axis).clone()),
            )?
        };
    }
    if block > 0 {
        let whole = super::shapes::with_length(b, x, axis, &(&blocks * block))?;
        parts.codes = b.split_axis(&whole, axis, &[blocks, block.into()])?;
    }
    Ok(parts)
}

/// Undoes what [`in_blocks`] did to the shape.
fn out_of_blocks(b: &mut Builder, node: &Node, result: Tensor) -> Result<Tensor> {
    let x = node.input(0)?;
    if result.rank() == x.rank() {
        return Ok(result);
    }
    let axis = node.axis(x, 1)?;
    let merged = b.merge_axes(&result, axis..axis + 2)?;
    b.narrow(&merged, axis, Span::new(0, x.size(axis)))
}

pub fn quantize_linear(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let dtype =
        node.optional(2).map_or(node.dtype("output_dtype", DType::U8), |zero| Ok(zero.dtype()))?;
    let Quantized { codes: x, scale, zero_point } = in_blocks(b, node)?;
    let scale = b.cast(&scale, node.dtype("precision", scale.dtype())?)?;
    let codes = quantize(b, &x, &scale, zero_point.as_ref(), dtype)?;
    out_of_blocks(b, node, codes)
}

pub fn dequantize_linear(b: &mut Builder, node: &Node) -> Result<Item> {
    let parts = in_blocks(b, node)?;
    let values = parts.values(b, node.dtype("output_dtype", parts.scale.dtype())?)?;
    let is_plain = values.shape() == node.input(0)?.shape() && !parts.codes.dtype().is_float();
    Ok(if is_plain {
        Item::Dequantized(values, parts)
    } else {
        Item::Tensor(out_of_blocks(b, node, values)?)
    })
}

/// To bytes that span the range of `x` and zero.
pub fn quantize_dynamically(b: &mut Builder, x: &Tensor) -> Result<Quantized> {
    let (loops, zero) = (Loop::over(&[], x.shape()), Tensor::scalar(0, x.dtype()));
    let (element, running) = (x.at(Loop::indices(&loops)), Expr::running(0, x.dtype()));
    let low =
        b.nest(&loops, std::slice::from_ref(&zero), &[running.min_number(&element)])?.remove(0);
    let high = b.nest(&loops, &[zero], &[running.max_number(&element)])?.remove(0);
    let scale =
        b.map([&low, &high], |[low, high]| high.ne(&low).select((&high - &low) / 255, 1))?;
    let zero = b.map([&low, &scale], |[low, scale]| {
        (-low / scale).clamp(0, 255).round_even().cast(DType::U8)
    })?;
    Ok(Quantized {
        codes: quantize(b, x, &scale, Some(&zero), DType::U8)?,
        scale,
        zero_point: Some(zero),
    })
}

/// A vector of parameters of a left factor belongs to its rows.
fn by_row(b: &mut Builder, parameter: &Tensor) -> Result<Tensor> {
    if parameter.rank() == 1 { b.unsqueeze(parameter, 1) } else { Ok(parameter.clone()) }
}

fn integer_matmul(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [left, right] = node.first()?;
    let left_zero = zero_point(b, node.optional(2))?.map(|zero| by_row(b, &zero)).transpose()?;
    let right = Factor { tensor: right.clone(), zero_point: zero_point(b, node.optional(3))? };
    b.matmul_as(Factor { tensor: left.clone(), zero_point: left_zero }, right, DType::I32)
}

/// In `f32`. `bias` is in the units of the integer sums.
pub fn scaled_product(
    b: &mut Builder,
    mut left: Quantized,
    right: &Quantized,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    for parameter in left.parameters() {
        *parameter = by_row(b, parameter)?;
    }
    let sums = b.matmul_as(left.factor(), right.factor(), DType::I32)?;
    let scale = b.map([&left.scale, &right.scale], |[left, right]| {
        left.cast(DType::F32) * right.cast(DType::F32)
    })?;
    rescaled_sums(b, &sums, &scale, bias)
}

fn rescaled_sums(
    b: &mut Builder,
    sums: &Tensor,
    scale: &Tensor,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    let operands: Vec<_> = [sums, scale].into_iter().chain(bias).collect();
    b.map_all(&operands, |x| {
        x[2..].iter().fold(x[0].clone(), |sum, bias| sum + bias).cast(DType::F32) * &x[1]
    })
}

fn quantized_matmul(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (left, right) = (Quantized::of_inputs(b, node, 0)?, Quantized::of_inputs(b, node, 3)?);
    let product = scaled_product(b, left, &right, None)?;
    requantize(b, node, &product, 6, DType::U8)
}

/// The product of a node's first two inputs, if it can be taken in integers.
pub fn product_of_codes(
    b: &mut Builder,
    node: &Node,
    transposed: [bool; 2],
) -> Result<Option<Tensor>> {
    let (Some(left), Some(right)) = (node.quantized(0), node.quantized(1)) else { return Ok(None) };
    let columns = usize::from(transposed[1]);
    let depth =
        right.codes.shape().iter().rev().nth(1 - columns).filter(|_| right.codes.rank() > 1);
    let is_short = depth.is_some_and(|depth| b.is_at_most(depth, MAX_INTEGER_TERMS));
    if !is_short || !left.varies_only_along(None) || !right.varies_only_along(Some(columns)) {
        return Ok(None);
    }
    let left = Quantized { codes: transposed_if(b, &left.codes, transposed[0])?, ..left.clone() };
    let mut right =
        Quantized { codes: transposed_if(b, &right.codes, transposed[1])?, ..right.clone() };
    for parameter in right.parameters().filter(|parameter| parameter.rank() > 0) {
        *parameter = b.merge_axes(parameter, 0..parameter.rank())?;
    }
    scaled_product(b, left, &right, None).map(Some)
}

fn integer_convolution(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [image, filter] = node.first()?;
    let how = convolution(b, node, image, filter)?;
    let image = Factor { tensor: image.clone(), zero_point: zero_point(b, node.optional(2))? };
    let filter = Factor { tensor: filter.clone(), zero_point: zero_point(b, node.optional(3))? };
    b.convolve_as(image, filter, &how, DType::I32)
}

/// In `f32`. The filter's parameters are scalars or vectors.
fn scaled_convolution(
    b: &mut Builder,
    image: &Quantized,
    filter: &Quantized,
    how: &Convolution,
    bias: Option<&Tensor>,
) -> Result<Tensor> {
    let sums = b.convolve_as(
        image.factor(),
        filter.factor(),
        &Convolution { bias: None, ..how.clone() },
        DType::I32,
    )?;
    let scale = b.map([&filter.scale], |[scale]| {
        scale.cast(DType::F32) * image.scale.item().cast(DType::F32)
    })?;
    let (scale, bias) =
        (by_channel(b, &scale, &sums)?, bias.map(|bias| by_channel(b, bias, &sums)).transpose()?);
    rescaled_sums(b, &sums, &scale, bias.as_ref())
}

fn quantized_convolution(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (image, filter) = (Quantized::of_inputs(b, node, 0)?, Quantized::of_inputs(b, node, 3)?);
    let how = convolution(b, node, &image.codes, &filter.codes)?;
    let result = scaled_convolution(b, &image, &filter, &how, node.optional(8))?;
    requantize(b, node, &result, 6, DType::U8)
}

/// The convolution of a node's first two inputs, if it can be taken in integers.
pub fn convolution_of_codes(
    b: &mut Builder,
    node: &Node,
    how: &Convolution,
) -> Result<Option<Tensor>> {
    let (Some(image), Some(filter)) = (node.quantized(0), node.quantized(1)) else {
        return Ok(None);
    };
    let is_short = b.is_at_most(Size::product(&filter.codes.shape()[1..]), MAX_INTEGER_TERMS);
    if !is_short
        || !image.varies_only_along(None)
        || !filter.varies_only_along(Some(filter.codes.rank() - 1))
    {
        return Ok(None);
    }
    let mut filter = filter.clone();
    for parameter in filter.parameters().filter(|parameter| parameter.rank() > 0) {
        *parameter = b.merge_axes(parameter, 0..parameter.rank())?;
    }
    let mut result = scaled_convolution(b, image, &filter, how, None)?;
    if let Some(bias) = &how.bias {
        let bias = by_channel(b, bias, &result)?;
        result = b.map([&result, &bias], |[sum, bias]| sum + bias.cast(DType::F32))?;
    }
    b.cast(&result, node.input(0)?.dtype()).map(Some)
}
