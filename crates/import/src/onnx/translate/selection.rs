//! Ops that choose among elements. The size of most results depends on data.

use super::prelude::*;

pub const OPS: Table = &[
    ("Compress", One(compress)),
    ("NonMaxSuppression", One(suppress_overlaps)),
    ("NonZero", One(nonzero)),
    ("TopK", Many(top_k)),
    ("Unique", Many(unique)),
];

fn nonzero(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let rows = b.nonzero(node.input(0)?)?;
    b.transpose_matrices(&rows)
}

/// The first input and its `axis`, or without that attribute, the flattened input.
fn along_axis(b: &mut Builder, node: &Node) -> Result<(Tensor, usize)> {
    let x = node.input(0)?;
    match node.optional_int("axis") {
        Some(axis) => Ok((x.clone(), x.axis(axis)?)),
        None => Ok((b.merge_axes(x, 0..x.rank())?, 0)),
    }
}

fn compress(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let ((x, axis), kept) = (along_axis(b, node)?, b.nonzero_positions(node.input(1)?)?);
    b.gather(&x, &kept, axis)
}

fn top_k(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let (x, count) =
        (node.input(0)?, node.optional(1).map_or(Ok(node.int("k", 1).into()), |k| b.count_in(k))?);
    let best = b.top_k(x, node.axis(x, -1)?, &count, node.int("largest", 1) != 0)?;
    Ok(vec![best.values, best.positions])
}

/// The positions of a matrix's rows in lexicographic order, by a stable sort for each column.
fn order_of_rows(b: &mut Builder, rows: &Tensor) -> Result<Tensor> {
    let [count, width] = rows.sizes()?;
    let start = b.iota(count, DType::I64)?;
    let mut results = b.repeat(width, &[start], |b, step, order| {
        let keys = b.compute(order[0].shape(), |index| {
            rows.at([order[0].at(index), Expr::index(width - 1 - step)])
        })?;
        let positions = b.sort(&keys, 0, false)?.positions;
        Ok(vec![b.gather(&order[0], &positions, 0)?])
    })?;
    Ok(results.remove(0))
}

fn unique(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let (x, axis) = along_axis(b, node)?;
    let (count, moved) = (x.size(axis), b.move_axis(&x, axis, 0)?);
    let rows = b.merge_axes(&moved, 1..moved.rank())?;
    let order = order_of_rows(b, &rows)?;
    let differs = b.reduce_formula(rows.shape(), &[1], Reduction::Max, |index| {
        let [own, earlier] = [index[0].clone(), (&index[0] - 1).max(0)]
            .map(|at| rows.at([&order.at([at]), &index[1]]));
        own.ne(&earlier) & !(own.is_nan() & earlier.is_nan())
    })?;
    let is_first =
        b.compute(differs.shape(), |index| (differs.at(index) | index[0].eq(0)).cast(DType::I64))?;
    let (starts, ranks) = (b.nonzero_positions(&is_first)?, b.scan(&is_first, 0, Reduction::Sum)?);
    let mut firsts = b.gather(&order, &starts, 0)?;
    let mut counts = b.compute(starts.shape(), |index| {
        starts.at_or([&index[0] + 1], &Expr::number(count.clone(), DType::I64)) - starts.at(index)
    })?;
    let zeros = b.full(order.shape(), 0, DType::I64)?;
    let mut inverse =
        b.scatter(&zeros, order.shape(), |index, _| (vec![order.at(index)], ranks.at(index) - 1))?;
    if node.int("sorted", 1) == 0 {
        let by_first = b.sort(&firsts, 0, false)?;
        let places = b.sort(&by_first.positions, 0, false)?.positions;
        (firsts, counts, inverse) = (
            by_first.values,
            b.gather(&counts, &by_first.positions, 0)?,
            b.gather(&places, &inverse, 0)?,
        );
    }
    Ok(vec![b.gather(&x, &firsts, axis)?, firsts, inverse, counts])
}

/// The two ends of a box along each of its two axes.
fn extents(boxes: &Tensor, image: &Expr, position: &Expr, is_centred: bool) -> [[Expr; 2]; 2] {
    [0, 1].map(|axis: i64| {
        let [first, second] =
            [axis, axis + 2].map(|at| boxes.at([image, position, &Expr::index(at)]));
        if is_centred {
            [&first - &second / 2, &first + &second / 2]
        } else {
            [first.min(&second), first.max(&second)]
        }
    })
}

/// Whether the intersection of two boxes is more than `threshold` of their union.
fn overlap(first: &[[Expr; 2]; 2], second: &[[Expr; 2]; 2], threshold: &Expr) -> Expr {
    let area =
        |sides: &[[Expr; 2]; 2]| (&sides[0][1] - &sides[0][0]) * (&sides[1][1] - &sides[1][0]);
    let [height, width] = [0, 1].map(|axis| {
        (first[axis][1].min(&second[axis][1]) - first[axis][0].max(&second[axis][0])).relu()
    });
    let shared = height * width;
    (&shared / (area(first) + area(second) - &shared)).gt(threshold)
}

/// For each image and class: takes the best box that is left, and drops those that overlap it.
fn suppress_overlaps(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [boxes, scores] = node.first()?;
    let [images, classes, count] = scores.sizes()?;
    let boxes = b.with_shape(boxes, &[images.clone(), count.clone(), 4.into()])?;
    let most = b.size_of(&node.optional(2).map_or(Expr::index(0), Tensor::item).clamp(0, count))?;
    let threshold = node.optional(3).map_or(Expr::number(0, boxes.dtype()), Tensor::item);
    let least_score =
        node.optional(4).map_or(Expr::number(f64::NEG_INFINITY, scores.dtype()), Tensor::item);
    let (rows, is_centred) = (b.merge_axes(scores, 0..2)?, node.flag("center_point_box"));
    let starts =
        [b.full(&[rows.size(0) * &most, 3.into()], 0, DType::I64)?, Tensor::scalar(0, DType::I64)];
    if starts[0].count().is(0) {
        return b.full(&Size::list(&[0, 3]), 0, DType::I64);
    }
    let results = b.repeat(rows.size(0), &starts, |b, row, carried| {
        let (image, class) = (Expr::index(row) / classes, Expr::index(row) % classes);
        let (own, limit) = (b.pick(&rows, 0, row)?, carried[1].item() + &most);
        let goes_on = |b: &mut Builder, left: &Tensor, taken: &Tensor| {
            let best = b.reduce(left, &[0], Reduction::Max)?;
            b.map([&best, taken], |[best, taken]| best.gt(f64::NEG_INFINITY) & taken.lt(&limit))
        };
        let left =
            b.map([&own], |[score]| score.gt(&least_score).select(score, f64::NEG_INFINITY))?;
        let starts =
            [goes_on(b, &left, &carried[1])?, left, carried[0].clone(), carried[1].clone()];
        let results = b.repeat_while(&starts, |b, carried| {
            let (left, taken) = (&carried[1], b.count_in(&carried[3])?);
            let best = b.arg_reduce(left, 0, Reduction::Max, false)?.item();
            let entry = b.compute(&[3.into()], |at| {
                at[0].eq(0).select(&image, at[0].eq(1).select(&class, &best)).cast(DType::I64)
            })?;
            let left = b.compute(left.shape(), |index| {
                let [own, chosen] =
                    [&index[0], &best].map(|at| extents(&boxes, &image, at, is_centred));
                (index[0].ne(&best) & !overlap(&own, &chosen, &threshold))
                    .select(left.at(index), f64::NEG_INFINITY)
            })?;
            let next = Tensor::scalar(&taken + 1, DType::I64);
            Ok(vec![
                goes_on(b, &left, &next)?,
                left,
                b.with_picked(&carried[2], 0, taken, &entry)?,
                next,
            ])
        })?;
        Ok(results[2..].to_vec())
    })?;
    let taken = b.count_in(&results[1])?;
    b.narrow(&results[0], 0, Span::new(0, taken))
}
