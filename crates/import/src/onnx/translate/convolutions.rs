//! Convolutions and poolings.

use super::prelude::*;
use super::{quantized, reductions};
use crate::ops::{Convolution, Pooling, Slide};

pub const OPS: Table = &[
    ("AveragePool", One(|b, node| average_pool(b, node, node.input(0)?))),
    ("CausalConvWithState", Many(causal_convolution)),
    ("Col2Im", One(columns_to_image)),
    ("Conv", One(convolve)),
    ("ConvTranspose", One(convolve_transposed)),
    ("GlobalAveragePool", One(|b, node| globally(b, node.input(0)?, Builder::mean))),
    ("GlobalLpPool", One(global_norm)),
    (
        "GlobalMaxPool",
        One(|b, node| globally(b, node.input(0)?, |b, x, axes| b.reduce(x, axes, Reduction::Max))),
    ),
    ("LpPool", One(norm_pool)),
    ("MaxPool", Many(max_pool)),
    ("MaxUnpool", One(max_unpool)),
];

/// The sizes after the batch and the channels.
pub fn spatial(x: &Tensor) -> Result<&[Size]> {
    x.shape()
        .get(2..)
        .ok_or_else(|| error!("expected an image with a batch and channels, but found {x}"))
}

/// With the padding that `pads` lists.
pub fn listed_slides(node: &Node, count: usize) -> Result<Vec<Slide>> {
    let (strides, dilations) =
        (node.ints_or("strides", count, 1)?, node.ints_or("dilations", count, 1)?);
    ensure!(
        strides.iter().chain(&dilations).all(|&step| step > 0),
        "strides and dilations must be positive"
    );
    let pads = node.ints_or("pads", 2 * count, 0)?;
    let slide = |at: usize| Slide {
        stride: strides[at],
        dilation: dilations[at],
        before: pads[at].into(),
        after: pads[count + at].into(),
    };
    Ok((0..count).map(slide).collect())
}

fn padding_rule(node: &Node) -> Result<&'static str> {
    node.word("auto_pad", &["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"])
}

/// Shares `total` between the ends. An odd element goes last for `SAME_UPPER`, and else first.
fn share(b: &mut Builder, slide: &mut Slide, total: Size, rule: &str) {
    let half = b.size_div(&total, 2);
    (slide.before, slide.after) =
        if rule == "SAME_UPPER" { (half.clone(), total - half) } else { (total - &half, half) };
}

fn slides(b: &mut Builder, node: &Node, image: &Tensor, taps: &[Size]) -> Result<Vec<Slide>> {
    let (sizes, rule) = (spatial(image)?, padding_rule(node)?);
    ensure!(
        sizes.len() == taps.len(),
        "a window of {} dimensions does not fit {image}",
        taps.len()
    );
    let mut slides = listed_slides(node, taps.len())?;
    for ((slide, size), taps) in slides.iter_mut().zip(sizes).zip(taps).filter(|_| rule != "NOTSET")
    {
        let needed =
            (b.size_ceil_div(size, slide.stride) - 1) * slide.stride + slide.reach(taps) - size;
        let total = if rule == "VALID" { 0.into() } else { b.size_max(needed, 0) };
        share(b, slide, total, rule);
    }
    Ok(slides)
}

/// Without a bias.
pub fn convolution(
    b: &mut Builder,
    node: &Node,
    image: &Tensor,
    filter: &Tensor,
) -> Result<Convolution> {
    Ok(Convolution {
        slides: slides(b, node, image, spatial(filter)?)?,
        groups: node.int("group", 1),
        bias: None,
    })
}

pub fn convolve(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [image, filter] = node.first()?;
    let how =
        Convolution { bias: node.optional(2).cloned(), ..convolution(b, node, image, filter)? };
    match quantized::convolution_of_codes(b, node, &how)? {
        Some(result) => Ok(result),
        None => b.convolve(image, filter, &how),
    }
}

fn convolve_transposed(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [image, filter] = node.first()?;
    let (sizes, taps, rule) = (spatial(image)?, spatial(filter)?, padding_rule(node)?);
    ensure!(sizes.len() == taps.len(), "the filter {filter} does not fit the image {image}");
    let (mut slides, extra) =
        (listed_slides(node, taps.len())?, node.ints_or("output_padding", taps.len(), 0)?);
    let wanted = node.ints("output_shape").filter(|shape| !shape.is_empty());
    let wanted = wanted.map(|shape| shape[shape.len().saturating_sub(taps.len())..].to_vec());
    ensure!(
        wanted.as_ref().is_none_or(|shape| shape.len() == taps.len()),
        "`output_shape` does not fit {image}"
    );
    for (at, slide) in slides.iter_mut().enumerate() {
        let whole = (&sizes[at] - 1) * slide.stride + slide.reach(&taps[at]) + extra[at];
        if let Some(wanted) = &wanted {
            let total = b.size_max(&whole - wanted[at], 0);
            share(b, slide, total, rule);
            slide.after = whole - wanted[at] - &slide.before;
        } else if rule.starts_with("SAME") {
            let total = b.size_max(whole - &sizes[at] * slide.stride, 0);
            share(b, slide, total, rule);
        }
        slide.after = &slide.after - extra[at];
    }
    b.convolve_transposed(
        image,
        filter,
        &Convolution { slides, groups: node.int("group", 1), bias: node.optional(2).cloned() },
    )
}

fn causal_convolution(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let [x, filter] = node.first()?;
    let ([batch, channels, length], [_, _, taps]) = (x.sizes()?, filter.sizes()?);
    let slide = Slide { dilation: node.int("dilation", 1), ..Slide::default() };
    let history = [batch.clone(), channels.clone(), slide.reach(taps) - 1];
    let past =
        node.optional(3).map_or_else(|| b.full(&history, 0, x.dtype()), |past| Ok(past.clone()))?;
    let (past, has_activation) = (
        b.with_shape(&past, &history)?,
        node.word("activation", &["none", "silu", "swish"])? != "none",
    );
    let (joined, wide) = (b.concat(&[past, x.clone()], 2)?, x.dtype().widened());
    let sums =
        b.accumulate(x.shape(), std::slice::from_ref(taps), Reduction::Sum, |index, tap| {
            let weight = filter.at([&index[1], &Expr::index(0), &tap[0]]);
            joined.at([&index[0], &index[1], &slide.position(&index[2], &tap[0])]).cast(wide)
                * weight.cast(wide)
        })?;
    let output = b.compute(x.shape(), |index| {
        let sum = node
            .optional(2)
            .into_iter()
            .fold(sums.at(index), |sum, bias| sum + bias.at([&index[1]]).cast(wide));
        (if has_activation { sum.sigmoid() * sum } else { sum }).cast(x.dtype())
    })?;
    Ok(vec![output, b.narrow(&joined, 2, Span::new(length, &history[2]))?])
}

pub fn pooling(b: &mut Builder, node: &Node) -> Result<Pooling> {
    let taps = Size::list(&node.ints("kernel_shape").unwrap_or_default());
    Ok(Pooling {
        slides: slides(b, node, node.input(0)?, &taps)?,
        taps,
        rounds_up: node.flag("ceil_mode"),
    })
}

pub fn average_pool(b: &mut Builder, node: &Node, x: &Tensor) -> Result<Tensor> {
    let (how, counts_padding) = (pooling(b, node)?, node.flag("count_include_pad"));
    // The standard's own test counts the taps that hang over the end, and ONNX Runtime does not.
    let is_disputed =
        counts_padding && how.rounds_up && how.slides.iter().any(|slide| slide.dilation > 1);
    ensure!(
        !is_disputed,
        "`dilations` with both `ceil_mode` and `count_include_pad` are not supported"
    );
    b.average_pool(x, &how, counts_padding)
}

fn max_pool(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let (x, how) = (node.input(0)?, pooling(b, node)?);
    let maxima = b.pool(x, &how, Reduction::Max)?;
    if !node.has_output(1) {
        return Ok(vec![maxima]);
    }
    let (positions, sizes) = (b.pool_positions(x, &how, &maxima)?, spatial(x)?);
    let flat = b.compute(maxima.shape(), |index| {
        let mut within = positions.at(index);
        if node.flag("storage_order") {
            let pairs = within.unflatten(sizes).into_iter().zip(sizes).rev();
            within =
                pairs.fold(Expr::index(0), |before, (position, size)| before * size + position);
        }
        (Expr::flat_index(&index[..2], x.shape()) * Size::product(sizes) + within).cast(DType::I64)
    })?;
    Ok(vec![maxima, flat])
}

fn max_unpool(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, positions] = node.first()?;
    let (sizes, mut implied) = (spatial(x)?, x.shape().to_vec());
    let taps = node.ints_or("kernel_shape", sizes.len(), 1)?;
    for (at, slide) in listed_slides(node, sizes.len())?.into_iter().enumerate() {
        implied[at + 2] = (&sizes[at] - 1) * slide.stride + taps[at] - slide.before - slide.after;
    }
    let shape = node.sizes(b, 2, "output_shape")?.unwrap_or(implied);
    let zeros = b.full(&shape, 0, x.dtype())?;
    b.scatter(&zeros, x.shape(), |index, _| (positions.at(index).unflatten(&shape), x.at(index)))
}

pub fn root(sum: &Expr, p: i64) -> Expr {
    match p {
        1 => sum.clone(),
        2 => sum.sqrt(),
        _ => sum.pow(1.0 / p as f64),
    }
}

fn norm_pool(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, how, p) = (node.input(0)?, pooling(b, node)?, node.int("p", 2));
    let powers = b.map([x], |[x]| x.cast(x.dtype().widened()).abs().pow(p))?;
    let sums = b.pool(&powers, &how, Reduction::Sum)?;
    b.map([&sums], |[sum]| root(&sum, p).cast(x.dtype()))
}

pub fn globally(
    b: &mut Builder,
    x: &Tensor,
    reduce: impl FnOnce(&mut Builder, &Tensor, &[usize]) -> Result<Tensor>,
) -> Result<Tensor> {
    let axes: Vec<_> = (2..x.rank()).collect();
    let reduced = reduce(b, x, &axes)?;
    b.keep_dims(&reduced, x.shape(), &axes)
}

fn global_norm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let p = node.int("p", 2);
    globally(b, node.input(0)?, |b, x, axes| {
        reductions::sum_of(b, x, axes, |x| x.abs().pow(p), |sum| root(sum, p))
    })
}

/// Each element of the image sums the taps that cover it.
fn columns_to_image(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, sizes, taps) =
        (node.input(0)?, b.sizes_in(node.input(1)?)?, b.sizes_in(node.input(2)?)?);
    let ([batch, depth, _], slides) = (x.sizes()?, listed_slides(node, sizes.len())?);
    ensure!(taps.len() == sizes.len(), "its image and its block differ in rank");
    let channels = b.size_div(depth, Size::product(&taps));
    let count = |at: usize| {
        let slide = &slides[at];
        b.size_div(&sizes[at] + &slide.before + &slide.after - slide.reach(&taps[at]), slide.stride)
            + 1
    };
    let (counts, outer): (Vec<_>, _) =
        ((0..sizes.len()).map(count).collect(), [batch.clone(), channels]);
    let blocks = b.reshape(x, &[&outer[..], &taps, &counts].concat())?;
    b.accumulate(&[&outer[..], &sizes].concat(), &taps, Reduction::Sum, |index, tap| {
        let window = |(at, slide): (usize, &Slide)| {
            let start = &index[at + 2] + &slide.before - &tap[at] * slide.dilation;
            (&start % slide.stride).eq(0).select(&start / slide.stride, -1)
        };
        let windows = slides.iter().enumerate().map(window);
        blocks.at_or(
            index[..2].iter().chain(tap).cloned().chain(windows),
            &Expr::number(0, x.dtype()),
        )
    })
}
