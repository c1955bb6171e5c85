//! `Resize` and `Upsample`, one axis at a time. Positions and weights are worked out once for an
//! axis, in `f32` as other runtimes do, and not for each element.

use super::prelude::*;
use crate::onnx::node::distinct_axes;

pub const OPS: Table = &[("Resize", One(resize)), ("Upsample", One(resize))];

/// So many taps are written out. More are a loop.
const MAX_UNROLLED_TAPS: i64 = 4;

const TRANSFORMS: [&str; 7] = [
    "half_pixel",
    "asymmetric",
    "align_corners",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
];

struct Axis {
    position: usize,
    from: Size,
    to: Size,
    scale: Expr,
    /// `from * scale`, of which `to` is the rounded value.
    exact_length: Expr,
    /// The part that `tf_crop_and_resize` takes, from 0 to 1.
    crop: [Expr; 2],
}

fn real(size: &Size) -> Expr {
    Expr::number(size.clone(), DType::F32)
}

impl Axis {
    /// Where in the input an output lies.
    fn source(&self, transform: &str, output: &Expr) -> Expr {
        let (x, last) = (output.cast(DType::F32), real(&(&self.from - 1)));
        let (centred, is_long) = ((&x + 0.5) / &self.scale, Expr::index(&self.to).gt(1));
        let [start, end] = &self.crop;
        match transform {
            "asymmetric" => x / &self.scale,
            "align_corners" => is_long.select(x * last / (&self.to - 1), 0),
            "pytorch_half_pixel" => is_long.select(centred - 0.5, 0),
            "half_pixel_symmetric" => {
                real(&self.from) / 2 * (1.0 - real(&self.to) / &self.exact_length) + centred - 0.5
            }
            "tf_half_pixel_for_nn" => centred,
            "tf_crop_and_resize" => is_long.select(
                start * &last + x * (end - start) * &last / (&self.to - 1),
                (start + end) * 0.5 * &last,
            ),
            _ => centred - 0.5,
        }
    }

    /// The scale, if it is known to be a whole number.
    fn whole_scale(&self, b: &mut Builder) -> Option<i64> {
        let scale = b.evaluate_scalar(&self.scale)?.as_float()?;
        (scale.fract() == 0.0 && (1.0..1e9).contains(&scale)).then_some(scale as i64)
    }
}

fn axes_of(b: &mut Builder, node: &Node, x: &Tensor) -> Result<Vec<Axis>> {
    let positions = distinct_axes(
        &node.ints("axes").unwrap_or_else(|| (0..x.rank() as i64).collect()),
        x.rank(),
    )?;
    let (given, count) = (
        |input: usize| node.optional(input).filter(|list| !list.count().is(0)),
        positions.len() as i64,
    );
    let is_old = node.version < 11 || node.proto.op_type == "Upsample";
    let listed = node
        .attribute("scales")
        .map(|it| Tensor::list(it.floats.iter().map(|&scale| f64::from(scale)), DType::F32));
    let scales = listed
        .as_ref()
        .or(given(if is_old { 1 } else { 2 }))
        .map(|scales| b.with_shape(scales, &[count.into()]))
        .transpose()?;
    let sizes = given(3)
        .map(|sizes| b.sizes_in(sizes))
        .transpose()?
        .filter(|sizes| sizes.len() == positions.len());
    let crops = given(1).filter(|_| !is_old);
    let mut axes = Vec::new();
    for (at, &position) in (0i64..).zip(&positions) {
        let from = x.size(position).clone();
        let crop = [0, 1].map(|end: i64| {
            crops.map_or(Expr::number(end, DType::F32), |it| {
                it.at([at + end * count]).cast(DType::F32)
            })
        });
        let mut axis = Axis {
            position,
            to: from.clone(),
            scale: Expr::number(1, DType::F32),
            exact_length: real(&from),
            from,
            crop,
        };
        match (&sizes, &scales) {
            (Some(sizes), _) => {
                axis.to = sizes[at as usize].clone();
                let ratio =
                    axis.to.divided_by(&axis.from).filter(|ratio| ratio.as_const().is_some());
                axis.scale = ratio.map_or(real(&axis.to) / real(&axis.from), |ratio| real(&ratio));
                axis.exact_length = real(&axis.to);
            }
            (None, Some(scales)) => rescale(b, &mut axis, scales.at([at]), 0.0)?,
            (None, None) => bail!("it needs a scale or a size for each axis"),
        }
        axes.push(axis);
    }
    let policy =
        node.word("keep_aspect_ratio_policy", &["stretch", "not_larger", "not_smaller"])?;
    let scales = axes
        .iter()
        .map(|axis| axis.scale.clone())
        .filter(|_| policy != "stretch" && sizes.is_some());
    if let Some(common) =
        scales.reduce(|a, b| if policy == "not_larger" { a.min(b) } else { a.max(b) })
    {
        axes.iter_mut().try_for_each(|axis| rescale(b, axis, common.clone(), 0.5))?;
    }
    Ok(axes)
}

/// The new length is rounded down after adding `bias`.
fn rescale(b: &mut Builder, axis: &mut Axis, scale: Expr, bias: f64) -> Result {
    (axis.exact_length, axis.scale) = (real(&axis.from) * &scale, scale);
    axis.to = match axis.whole_scale(b) {
        Some(whole) => &axis.from * whole,
        None => b.size_of(&(&axis.exact_length + bias).floor().cast(DType::I64))?,
    };
    Ok(())
}

fn resize(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let is_old = node.version < 11 || node.proto.op_type == "Upsample";
    let transform = if is_old {
        "asymmetric"
    } else {
        node.word("coordinate_transformation_mode", &TRANSFORMS)?
    };
    let (mode, crops) = (
        node.word("mode", &["nearest", "linear", "cubic", "bilinear"])?,
        transform == "tf_crop_and_resize",
    );
    let mut axes = axes_of(b, node, x)?;
    axes.retain(|axis| crops || axis.whole_scale(b) != Some(1));
    // Lookups along memory cost most, so they come while the tensor is smallest, if it grows.
    axes.sort_by_key(|axis| std::cmp::Reverse(axis.position));
    let is_real = x.dtype().is_float();
    let mut result = if mode == "nearest" {
        x.clone()
    } else {
        b.cast(x, if is_real { x.dtype().widened() } else { DType::F32 })?
    };
    for axis in &axes {
        result = match mode {
            "nearest" => nearest(b, node, &result, axis, transform, is_old)?,
            _ => interpolate(b, node, &result, axis, transform, mode == "cubic")?,
        };
    }
    if result.dtype() != x.dtype() && !is_real {
        let (least, greatest) = x.dtype().integer_range();
        result =
            b.map([&result], |[value]| value.round_even().clamp(least as f64, greatest as f64))?;
    }
    let result = b.cast(&result, x.dtype())?;
    if !crops {
        return Ok(result);
    }
    b.compute(result.shape(), |index| {
        axes.iter().fold(result.at(index), |value, axis| {
            let source = axis.source(transform, &index[axis.position]);
            (source.ge(0) & source.le(&axis.from - 1))
                .select(value, node.float("extrapolation_value", 0.0))
        })
    })
}

fn nearest(
    b: &mut Builder,
    node: &Node,
    x: &Tensor,
    axis: &Axis,
    transform: &str,
    is_old: bool,
) -> Result<Tensor> {
    let rounding = if is_old {
        "old"
    } else {
        node.word("nearest_mode", &["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"])?
    };
    let repeats = matches!(
        (transform, rounding),
        ("asymmetric", "floor" | "old")
            | ("tf_half_pixel_for_nn", "floor")
            | ("half_pixel" | "pytorch_half_pixel", "round_prefer_floor" | "round_prefer_ceil")
    );
    if let Some(whole) = axis.whole_scale(b).filter(|_| repeats) {
        let (column, shape) = (
            b.unsqueeze(x, axis.position + 1)?,
            spliced(x.shape(), axis.position, &[axis.from.clone(), whole.into()]),
        );
        let copies = b.broadcast_to(&column, &shape)?;
        return b.merge_axes(&copies, axis.position..axis.position + 2);
    }
    let sources = b.compute(std::slice::from_ref(&axis.to), |index| {
        let source = axis.source(transform, &index[0]);
        let rounded = match rounding {
            "round_prefer_floor" => (source - 0.5).ceil(),
            "round_prefer_ceil" => (source + 0.5).floor(),
            "floor" => source.floor(),
            "ceil" => source.ceil(),
            _ => axis.scale.lt(1).select(source.ceil(), source.floor()),
        };
        rounded.cast(DType::I64).clamp(0, &axis.from - 1)
    })?;
    b.compute(&replaced(x.shape(), axis.position, axis.to.clone()), |index| {
        x.at(replaced(index, axis.position, sources.at([&index[axis.position]])))
    })
}

/// The weight of a tap at `distance` in Keys' cubic convolution.
pub fn cubic_weight(distance: &Expr, a: f64) -> Expr {
    let d = distance.abs();
    let (near, far) =
        ((&d * (a + 2.0) - (a + 3.0)) * &d * &d + 1, (((&d - 5) * &d + 8) * &d - 4) * a);
    d.le(1).select(near, d.lt(2).select(far, 0))
}

fn interpolate(
    b: &mut Builder,
    node: &Node,
    x: &Tensor,
    axis: &Axis,
    transform: &str,
    is_cubic: bool,
) -> Result<Tensor> {
    let (antialiases, excludes) = (node.flag("antialias"), node.flag("exclude_outside"));
    let squeeze = if antialiases { axis.scale.min(1) } else { Expr::number(1, DType::F32) };
    let radius =
        b.size_of(&(if is_cubic { 2.0 } else { 1.0 } / &squeeze).ceil().cast(DType::I64))?;
    let table = [&radius * 2, axis.to.clone()];
    let tap = |index: &[Expr]| {
        axis.source(transform, &index[1]).floor() + (&index[0] + 1 - &radius).cast(DType::F32)
    };
    let sources =
        b.compute(&table, |index| tap(index).cast(DType::I64).clamp(0, &axis.from - 1))?;
    let mut weights = b.compute(&table, |index| {
        let distance = (tap(index) - axis.source(transform, &index[1])) * &squeeze;
        let weight = if is_cubic {
            cubic_weight(&distance, node.float("cubic_coeff_a", -0.75))
        } else {
            (1.0 - distance.abs()).relu()
        };
        let weight = if excludes {
            (tap(index).ge(0) & tap(index).lt(&axis.from)).select(weight, 0)
        } else {
            weight
        };
        weight.cast(x.dtype())
    })?;
    if antialiases || excludes {
        let totals = b.reduce(&weights, &[0], Reduction::Sum)?;
        weights = b.map([&weights, &totals], |[weight, total]| weight / total)?;
    }
    let (at, shape) = (axis.position, replaced(x.shape(), axis.position, axis.to.clone()));
    let Some(count) = table[0].as_const().filter(|count| (1..=MAX_UNROLLED_TAPS).contains(count))
    else {
        return b.accumulate(&shape, &table[..1], Reduction::Sum, |index, tap| {
            x.at(replaced(index, at, sources.at([&tap[0], &index[at]])))
                * weights.at([&tap[0], &index[at]])
        });
    };
    let taps = (0..count)
        .map(|tap| Ok([b.pick(&sources, 0, tap)?, b.pick(&weights, 0, tap)?]))
        .collect::<Result<Vec<_>>>()?;
    b.compute(&shape, |index| {
        let terms = taps.iter().map(|[source, weight]| {
            x.at(replaced(index, at, source.at([&index[at]]))) * weight.at([&index[at]])
        });
        terms.reduce(|sum, term| sum + term).expect("a tap")
    })
}
