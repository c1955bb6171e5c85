//! Ops that read an image between its pixels, at places that data decides.

use super::convolutions::{listed_slides, spatial};
use super::prelude::*;
use super::resize::cubic_weight;
use crate::builder::Loop;
use crate::ops::{Convolution, Slide};

pub const OPS: Table = &[
    ("AffineGrid", One(affine_grid)),
    ("DeformConv", One(deformable_convolution)),
    ("GridSample", One(grid_sample)),
    ("RoiAlign", One(align_regions)),
];

/// A sample has up to 4 taps along each axis, which are all written out.
const MAX_SPATIAL_AXES: usize = 3;
/// A coordinate beyond this is outside of any image, and still fits an `i32`.
const FAR: f64 = 1e9;

/// One pixel that a sample reads.
#[derive(Clone)]
struct Tap {
    /// In row-major order. It is always within the image.
    position: Expr,
    weight: Expr,
    is_inside: Expr,
}

/// The pixels around `x` along an axis, each as a position and its weight.
fn neighbours(x: &Expr, mode: &str) -> Vec<[Expr; 2]> {
    let x = x.max_number(-FAR).min_number(FAR);
    let at = |offset: i64| x.floor().cast(DType::I32) + offset;
    let fraction = &x - x.floor();
    match mode {
        "nearest" => vec![[x.round_even().cast(DType::I32), Expr::number(1, x.dtype())]],
        "cubic" | "bicubic" => {
            (-1..3).map(|offset| [at(offset), cubic_weight(&(&fraction - offset), -0.75)]).collect()
        }
        _ => vec![[at(0), 1.0 - &fraction], [at(1), fraction]],
    }
}

/// All combinations of the axes' neighbours. `fold` brings a position toward its axis.
fn taps(
    point: &[Expr],
    sizes: &[Size],
    mode: &str,
    fold: impl Fn(Expr, &Size) -> Expr,
) -> Vec<Tap> {
    let dtype = point.first().map_or(DType::F32, Expr::dtype);
    let mut all = vec![Tap {
        position: Expr::number(0, DType::I32),
        weight: Expr::number(1, dtype),
        is_inside: Expr::number(1, DType::Bool),
    }];
    for (x, size) in point.iter().zip(sizes) {
        let own: Vec<_> = neighbours(x, mode)
            .into_iter()
            .map(|[position, weight]| [fold(position, size), weight])
            .collect();
        let combine = |outer: &Tap, [position, weight]: &[Expr; 2]| Tap {
            position: &outer.position * size + position.clamp(0, size - 1),
            weight: &outer.weight * weight,
            is_inside: &outer.is_inside & position.ge(0) & position.lt(size),
        };
        all = all.iter().flat_map(|outer| own.iter().map(move |own| combine(outer, own))).collect();
    }
    all
}

/// `[N, C, pixels]`.
fn flat_image(b: &mut Builder, x: &Tensor) -> Result<Tensor> {
    ensure!(
        (1..=MAX_SPATIAL_AXES).contains(&spatial(x)?.len()),
        "it takes 1 to {MAX_SPATIAL_AXES} spatial axes, but has {x}"
    );
    let flat = b.merge_axes(x, 2..x.rank())?;
    b.require_at_least(
        &i64::from(i32::MAX).into(),
        flat.size(2),
        "the limit on the pixels of an image",
    )?;
    Ok(flat)
}

impl Tap {
    fn term(&self, flat: &Tensor, image: &Expr, channel: &Expr) -> Expr {
        self.is_inside
            .select(flat.at([image, channel, &self.position]).cast(self.weight.dtype()), 0)
            * &self.weight
    }
}

fn sum(terms: impl Iterator<Item = Expr>) -> Expr {
    terms.reduce(|sum, term| sum + term).expect("a tap")
}

fn grid_sample(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, grid] = node.first()?;
    let (flat, sizes) = (flat_image(b, x)?, spatial(x)?);
    ensure!(grid.rank() == x.rank(), "the grid {grid} does not fit {x}");
    let points = [&x.shape()[..1], &grid.shape()[1..=sizes.len()]].concat();
    let grid = b.with_shape(grid, &[&points[..], &[(sizes.len() as i64).into()]].concat())?;
    let mode = node.word("mode", &["linear", "nearest", "cubic", "bilinear", "bicubic"])?;
    let (padding, aligns) = (
        node.word("padding_mode", &["zeros", "border", "reflection"])?,
        node.flag("align_corners"),
    );
    let fold = |position: Expr, size: &Size| match padding {
        "zeros" => position,
        "border" => position.clamp(0, size - 1),
        _ => {
            let period = Expr::number((size - i64::from(aligns)) * 2, DType::I32).max(1);
            let phase = position.modulo(&period);
            phase.min(period - &phase - i64::from(!aligns))
        }
    };
    // The taps are worked out once, and not for each channel.
    let loops = Loop::over(&points, &[]);
    let (index, wide) = (Loop::indices(&loops), grid.dtype().widened());
    let mut point = Vec::new();
    for (axis, size) in sizes.iter().enumerate() {
        let along =
            b.pick(&grid, points.len(), (sizes.len() - 1 - axis) as i64)?.at(&index).cast(wide) + 1;
        point.push(if aligns { along / 2 * (size - 1) } else { (along * size - 1) / 2 });
    }
    let mut tables = Vec::new();
    for tap in taps(&point, sizes, mode, fold) {
        let position = b.nest(&loops, &[], &[tap.is_inside.select(tap.position, -1)])?.remove(0);
        tables.push([position, b.nest(&loops, &[], &[tap.weight])?.remove(0)]);
    }
    b.compute(&[&x.shape()[..2], &points[1..]].concat(), |index| {
        if mode == "nearest" {
            let position = tables[0][0].at(spliced(index, 1, &[]));
            return position.ge(0).select(flat.at([&index[0], &index[1], &position.max(0)]), 0);
        }
        let term = |table: &[Tensor; 2]| {
            let [position, weight] = table.each_ref().map(|it| it.at(spliced(index, 1, &[])));
            Tap { is_inside: position.ge(0), position: position.max(0), weight }
                .term(&flat, &index[0], &index[1])
        };
        sum(tables.iter().map(term)).cast(x.dtype())
    })
}

fn affine_grid(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (matrices, shape) = (node.input(0)?, b.sizes_in(node.input(1)?)?);
    let (sizes, dtype) = (shape.get(2..).unwrap_or_default(), matrices.dtype());
    ensure!(
        (1..=MAX_SPATIAL_AXES).contains(&sizes.len()),
        "it takes 1 to {MAX_SPATIAL_AXES} spatial axes"
    );
    let count = sizes.len() as i64;
    let matrices = b.with_shape(matrices, &[shape[0].clone(), count.into(), (count + 1).into()])?;
    b.compute(&[&shape[..1], sizes, &[count.into()]].concat(), |index| {
        let entry = |column: i64| {
            matrices.at([&index[0], &index[sizes.len() + 1], &Expr::index(column)]).cast(DType::F64)
        };
        let coordinate = |axis: usize| {
            let (x, size) = (index[axis + 1].cast(DType::F64), &sizes[axis]);
            if node.flag("align_corners") {
                x * 2 / Expr::number(size - 1, DType::F64).max(1) - 1
            } else {
                (x * 2 + 1) / size - 1
            }
        };
        (0..sizes.len())
            .rev()
            .zip(0..)
            .fold(entry(count), |sum, (axis, column)| sum + entry(column) * coordinate(axis))
            .cast(dtype)
    })
}

fn align_regions(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, regions, images] = node.first()?;
    let ([_, channels, ..], [count, _]) = (x.sizes::<4>()?, regions.sizes()?);
    let (flat, sizes, wide) = (flat_image(b, x)?, spatial(x)?, x.dtype().widened());
    let is_shifted = node.version >= 16
        && node.word("coordinate_transformation_mode", &["half_pixel", "output_half_pixel"])?
            == "half_pixel";
    let (bins, ratio) = (
        [node.int("output_height", 1), node.int("output_width", 1)],
        node.int("sampling_ratio", 0),
    );
    // A region is `x1, y1, x2, y2`.
    let corner = |region: &Expr, at: usize| {
        regions.at([region, &Expr::index(at as i64)]).cast(wide) * node.float("spatial_scale", 1.0)
            - if is_shifted { 0.5 } else { 0.0 }
    };
    let bin_size = |region: &Expr, axis: usize| {
        let extent = corner(region, 3 - axis) - corner(region, 1 - axis);
        (if is_shifted { extent } else { extent.max(1) }) / bins[axis]
    };
    let samples = |region: &Expr, axis: usize| {
        if ratio > 0 { Expr::number(ratio, wide) } else { bin_size(region, axis).ceil().relu() }
    };
    let mut most = vec![Size::from(ratio); 2];
    for axis in (0..2).filter(|_| ratio <= 0) {
        let greatest =
            b.accumulate(&[], std::slice::from_ref(count), Reduction::Max, |_, region| {
                samples(&region[0], axis)
            })?;
        most[axis] = b.size_of(&greatest.item().relu().cast(DType::I64))?;
    }
    let reduction =
        if node.word("mode", &["avg", "max"])? == "max" { Reduction::Max } else { Reduction::Sum };
    let shape = [count.clone(), channels.clone(), bins[0].into(), bins[1].into()];
    let totals = b.accumulate(&shape, &most, reduction, |index, sample| {
        let (region, mut counts, mut is_near) =
            (&index[0], Expr::number(1, DType::Bool), Expr::number(1, DType::Bool));
        let point = [0, 1].map(|axis| {
            let (number, size) = (sample[axis].cast(wide), bin_size(region, axis));
            let x = corner(region, 1 - axis)
                + index[axis + 2].cast(wide) * &size
                + (&number + 0.5) * size / samples(region, axis);
            (counts, is_near) = (
                &counts & number.lt(samples(region, axis)),
                &is_near & x.ge(-1) & x.le(&sizes[axis]),
            );
            x.clamp(0, &sizes[axis] - 1)
        });
        let terms = taps(&point, sizes, "linear", |position, _| position)
            .into_iter()
            .map(|tap| tap.term(&flat, &images.at([region]), &index[1]));
        let value = terms.reduce(|all, term| reduction.combine(&all, &term)).expect("a tap");
        counts.select(is_near.select(value, 0), reduction.neutral(wide))
    })?;
    b.compute(&shape, |index| {
        let (total, count) = (totals.at(index), samples(&index[0], 0) * samples(&index[0], 1));
        count
            .gt(0)
            .select(if reduction == Reduction::Sum { total / &count } else { total }, 0)
            .cast(x.dtype())
    })
}

/// Samples each tap of each window, and then multiplies those columns by the filter.
fn deformable_convolution(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, filter, offsets] = node.first()?;
    let (flat, sizes, window, outputs) =
        (flat_image(b, x)?, spatial(x)?, spatial(filter)?, spatial(offsets)?);
    ensure!(
        window.len() == sizes.len() && outputs.len() == sizes.len(),
        "the filter or the offsets do not fit {x}"
    );
    let (slides, tap_count, wide) =
        (listed_slides(node, sizes.len())?, Size::product(window), x.dtype().widened());
    let per_group = b.size_div(x.size(1), node.int("offset_group", 1));
    let columns = b.compute(
        &[&x.shape()[..2], std::slice::from_ref(&tap_count), outputs].concat(),
        |index| {
            let (row, within) =
                (&index[1] / per_group * &tap_count + &index[2], index[2].unflatten(window));
            let of_row = |table: &Tensor, row: Expr| {
                table.at([&[index[0].clone(), row], &index[3..]].concat()).cast(wide)
            };
            let coordinate = |(axis, slide): (usize, &Slide)| {
                (slide.position(&index[axis + 3], &within[axis]) - &slide.before).cast(wide)
                    + of_row(offsets, &row * sizes.len() as i64 + axis as i64)
            };
            let point: Vec<_> = slides.iter().enumerate().map(coordinate).collect();
            let value = sum(taps(&point, sizes, "linear", |position, _| position)
                .iter()
                .map(|tap| tap.term(&flat, &index[0], &index[1])));
            node.optional(4)
                .into_iter()
                .fold(value, |value, mask| value * of_row(mask, row.clone()))
                .cast(x.dtype())
        },
    )?;
    let columns = b.merge_axes(&columns, 1..3)?;
    let filter = b.reshape(
        filter,
        &[vec![filter.size(0).clone(), filter.size(1) * tap_count], vec![1.into(); sizes.len()]]
            .concat(),
    )?;
    let slides = vec![Slide::default(); sizes.len()];
    b.convolve(
        &columns,
        &filter,
        &Convolution { slides, groups: node.int("group", 1), bias: node.optional(3).cloned() },
    )
}
