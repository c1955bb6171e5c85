//! Windows and Fourier transforms. A transform is a product with a matrix, in `f64`.

use super::prelude::*;
use super::shapes::with_length;
use std::f64::consts::TAU;

pub const OPS: Table = &[
    ("BlackmanWindow", One(|b, node| window(b, node, &[0.42, -0.5, 0.08]))),
    ("DFT", One(transform)),
    ("HammingWindow", One(hamming)),
    ("HannWindow", One(|b, node| window(b, node, &[0.5, -0.5]))),
    ("MelWeightMatrix", One(mel_weights)),
    ("STFT", One(short_time_transform)),
];

/// A sum of cosines with these weights.
fn window(b: &mut Builder, node: &Node, weights: &[f64]) -> Result<Tensor> {
    let (size, dtype) =
        (b.size_of(&node.input(0)?.item())?, node.dtype("output_datatype", DType::F32)?);
    let period = &size - i64::from(node.int("periodic", 1) == 0);
    b.compute(&[size], |index| {
        let angle = index[0].cast(DType::F64) * TAU / period;
        let terms =
            (0i64..).zip(weights).map(|(multiple, &weight)| (&angle * multiple).cos() * weight);
        terms.reduce(|sum, term| sum + term).expect("a weight").cast(dtype)
    })
}

fn hamming(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (alpha, beta) = if node.version < 29 { (25.0 / 46.0, 21.0 / 46.0) } else { (0.54, 0.46) };
    window(b, node, &[node.float("alpha", alpha), -node.float("beta", beta)])
}

/// `[..., inputs, 1 or 2]` to `[..., outputs, 2]`, by the powers of `e^(turn * 2 pi i / period)`.
fn rotate_and_sum(
    b: &mut Builder,
    x: &Tensor,
    outputs: &Size,
    period: &Size,
    turn: f64,
) -> Result<Tensor> {
    let axis = x.axis(-2)?;
    let parts = x.size(axis + 1);
    ensure!(parts.is(1) || parts.is(2), "the last size of a signal must be 1 or 2, but it is {x}");
    let matrix =
        b.compute(&[x.size(axis).clone(), parts.clone(), outputs.clone(), 2.into()], |index| {
            // In quarters of a step, a sine is a cosine too. Its zeros come out exact.
            let phase = (&index[0] * &index[2] * (4 * turn as i64)
                + (&index[1] - &index[3]) * period)
                .modulo(period * 4);
            let cosine = (phase.cast(DType::F64) * (TAU / 4.0) / period).cos();
            (phase % (period * 2)).ne(period).select(cosine, 0)
        })?;
    let (matrix, rows) = (
        b.reshape(&matrix, &[x.size(axis) * parts, outputs * 2])?,
        b.merge_axes(x, axis..axis + 2)?,
    );
    let sums = b.matmul(&rows, &matrix)?;
    b.split_axis(&sums, axis, &[outputs.clone(), 2.into()])
}

fn transform(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, is_inverse, is_onesided) =
        (node.input(0)?, node.flag("inverse"), node.flag("onesided"));
    let given = node.constants(b, 2, "axes")?.and_then(|axis| axis.first().copied());
    let (last, axis) = (
        x.axis(-2)?,
        x.axis(given.unwrap_or(if node.version < 20 { node.int("axis", 1) } else { -2 }))?,
    );
    let is_to_real = is_inverse && is_onesided;
    let implied = if is_to_real { x.size(axis) * 2 - 2 } else { x.size(axis).clone() };
    let period = node.optional(1).map_or(Ok(implied), |length| b.count_in(length))?;
    let (half, moved) = (b.size_div(&period, 2) + 1, b.move_axis(x, axis, last)?);
    let signal = with_length(b, &moved, last, if is_to_real { &half } else { &period })?;
    let signal = b.compute(signal.shape(), |index| {
        let has_mirror = index[last].ne(0) & (&index[last] * 2).ne(&period);
        let value = signal.at(index).cast(DType::F64);
        if is_to_real { has_mirror.select(&value * 2, value) } else { value }
    })?;
    let outputs = if is_onesided && !is_inverse { &half } else { &period };
    let mut sums =
        rotate_and_sum(b, &signal, outputs, &period, if is_inverse { 1.0 } else { -1.0 })?;
    if is_to_real {
        sums = b.narrow(&sums, last + 1, Span::new(0, 1))?;
    }
    let result =
        b.map([&sums], |[sum]| (if is_inverse { sum / period } else { sum }).cast(x.dtype()))?;
    b.move_axis(&result, last, axis)
}

fn short_time_transform(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, window) = (node.input(0)?, node.optional(2));
    let x = if x.rank() == 2 { b.unsqueeze(x, 2)? } else { x.clone() };
    let ([batch, samples, parts], step) = (x.sizes()?, b.count_in(node.input(1)?)?);
    let length = node
        .optional(3)
        .map_or(Ok(window.map_or(samples.clone(), Tensor::count)), |it| b.count_in(it))?;
    b.require_at_least(&step, 1, "the step")?;
    b.require_at_least(samples, &length, "the length of the signal")?;
    let count = b.size_div(samples - &length, &step) + 1;
    let frames = b.compute(&[batch.clone(), count, length.clone(), parts.clone()], |index| {
        let sample = x.at([&index[0], &(&index[1] * step + &index[2]), &index[3]]).cast(DType::F64);
        window
            .into_iter()
            .fold(sample, |sample, window| sample * window.at([&index[2]]).cast(DType::F64))
    })?;
    let outputs =
        if node.int("onesided", 1) != 0 { b.size_div(&length, 2) + 1 } else { length.clone() };
    let sums = rotate_and_sum(b, &frames, &outputs, &length, -1.0)?;
    b.cast(&sums, x.dtype())
}

/// Triangles whose corners are evenly spaced on the mel scale.
fn mel_weights(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [bands, length, rate, low, high] = node.first()?;
    let (bands, length, dtype) =
        (b.count_in(bands)?, b.count_in(length)?, node.dtype("output_datatype", DType::F32)?);
    let [low, high] = [low, high].map(|hertz| (hertz.item().cast(DType::F64) / 700.0 + 1.0).log());
    let corners = b.compute(&[&bands + 2], |index| {
        let hertz =
            (index[0].cast(DType::F64) * (high - &low) / (&bands + 2) + low).expm1() * 700.0;
        (hertz * (&length + 1) / rate.item().cast(DType::F64)).floor()
    })?;
    let bins = b.size_div(&length, 2) + 1;
    b.compute(&[bins, bands], |index| {
        let (bin, [left, top, right]) =
            (index[0].cast(DType::F64), [0, 1, 2].map(|at: i64| corners.at([&index[1] + at])));
        let side =
            bin.lt(&top).select((&bin - &left) / (&top - &left), (&right - &bin) / (&right - &top));
        bin.eq(&top).select(Expr::number(1, DType::F64), side.max_number(0)).cast(dtype)
    })
}
