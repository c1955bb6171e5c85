//! Constants, shapes, and ops that only move elements.

use super::prelude::*;
use crate::onnx::file;
use crate::onnx::node::distinct_axes;
use crate::ops::PadMode;

pub const OPS: Table = &[
    ("CenterCropPad", One(center_crop_pad)),
    ("Concat", One(|b, node| b.concat(&node.all_inputs()?, node.axis(node.input(0)?, 0)?))),
    ("Constant", One(constant)),
    ("ConstantOfShape", One(constant_of_shape)),
    ("DepthToSpace", One(depth_to_space)),
    ("Expand", One(expand)),
    ("EyeLike", One(eye_like)),
    ("Flatten", One(flatten)),
    (
        "Identity",
        Any(|_, node| node.inputs.first().cloned().ok_or_else(|| error!("it needs an input"))),
    ),
    ("Pad", One(pad)),
    ("Range", One(range)),
    ("Reshape", One(reshape)),
    ("Shape", One(shape)),
    ("Size", One(|_, node| Ok(Tensor::scalar(node.input(0)?.count(), DType::I64)))),
    ("Slice", One(slice)),
    ("SpaceToDepth", One(space_to_depth)),
    ("Split", Many(split)),
    ("Squeeze", One(squeeze)),
    (
        "Tile",
        One(|b, node| {
            b.sizes_in(node.input(1)?).and_then(|counts| b.tile(node.input(0)?, &counts))
        }),
    ),
    ("Transpose", One(transpose)),
    ("Trilu", One(triangle)),
    ("Unsqueeze", One(unsqueeze)),
];

fn constant(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let Some(&(name, value)) = node.attributes.first() else { bail!("it needs a value") };
    match (name, &value.t, &value.sparse_tensor) {
        ("value", Some(dense), _) => file::tensor(b, dense, node.files),
        ("sparse_value", _, Some(sparse)) => file::sparse_tensor(b, sparse, node.files),
        ("value_int", ..) => Ok(Tensor::scalar(value.i, DType::I64)),
        ("value_float", ..) => Ok(Tensor::scalar(f64::from(value.f), DType::F32)),
        ("value_ints", ..) => b.constant(
            DType::I64,
            &[value.ints.len() as i64],
            value.ints.iter().flat_map(|it| it.to_le_bytes()).collect(),
        ),
        ("value_floats", ..) => b.constant(
            DType::F32,
            &[value.floats.len() as i64],
            value.floats.iter().flat_map(|it| it.to_le_bytes()).collect(),
        ),
        _ => bail!("`{}` is not supported", name.escape_debug()),
    }
}

fn constant_of_shape(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let value = match node.attribute("value").and_then(|it| it.t.as_deref()) {
        Some(value) => file::tensor(b, value, node.files)?,
        None => Tensor::scalar(0, DType::F32),
    };
    let shape = b.sizes_in(node.input(0)?)?;
    b.compute(&shape, |_| value.item())
}

fn shape(_: &mut Builder, node: &Node) -> Result<Tensor> {
    let shape = node.input(0)?.shape();
    let rank = shape.len() as i64;
    let place = |position: i64| {
        (if position < 0 { position + rank } else { position }).clamp(0, rank) as usize
    };
    let part = shape.get(place(node.int("start", 0))..place(node.int("end", rank)));
    Ok(Tensor::list(part.unwrap_or_default().iter().cloned(), DType::I64))
}

fn range(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [start, limit, step] = node.first()?.map(Tensor::item);
    let dtype = start.dtype();
    b.require(&step.ne(0), "the step of a range cannot be 0")?;
    let count = if dtype.is_float() {
        let [start, limit, step] = [&start, &limit, &step].map(|it| it.cast(DType::F64));
        b.size_of(&((limit - start) / step).ceil().cast(DType::I64))?
    } else {
        let (distance, step) = (b.size_of(&limit)? - b.size_of(&start)?, b.size_of(&step)?);
        if b.is_at_most(1, &step) {
            b.size_ceil_div(distance, step)
        } else {
            -&b.size_div(-&distance, step)
        }
    };
    let (count, wide) = (b.size_max(count, 0), dtype.widened());
    b.compute(&[count], |index| {
        (index[0].cast(wide) * step.cast(wide) + start.cast(wide)).cast(dtype)
    })
}

/// A size of 0 copies that of the input, and -1 takes what the others leave.
fn reshape(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, mut shape) = (node.input(0)?, b.sizes_in(node.input(1)?)?);
    let copied = |axis: usize| x.shape().get(axis).filter(|_| !node.flag("allowzero"));
    // An entry that comes from the sizes of tensors is meant as a size. One from data may be a code.
    let from_data: Vec<_> = (0..shape.len())
        .filter(|&axis| shape[axis].as_const().is_none() && !b.is_made_of_sizes(&shape[axis]))
        .collect();
    let mut entries: Vec<_> = shape.iter().map(Expr::index).collect();
    for (axis, size) in shape.iter_mut().enumerate() {
        let Some(own) = copied(axis) else { continue };
        if size.is(0) {
            (*size, entries[axis]) = (own.clone(), Expr::index(own));
        } else if from_data.contains(&axis) {
            entries[axis] = entries[axis].ne(0).select(&entries[axis], own);
        }
    }
    b.check_shape(&vec![1.into(); shape.len()])?;
    let others = entries.iter().fold(Expr::index(1), |all, entry| all * entry.abs());
    let rest = Expr::index(x.count()) / others.max(1);
    for axis in from_data {
        let size = b.scalar_value(&entries[axis].ne(-1).select(&entries[axis], &rest))?;
        shape[axis] = b.size_of_value(size);
    }
    if let Some(axis) = shape.iter().position(|size| size.is(-1)) {
        let others = spliced(&shape, axis, &[]);
        b.check_shape(&others)?;
        shape[axis] = b.remaining_size(x.shape(), &others)?;
    }
    b.reshape(x, &shape)
}

fn flatten(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let axis = if node.int("axis", 1) == x.rank() as i64 { x.rank() } else { node.axis(x, 1)? };
    b.reshape(x, &[Size::product(&x.shape()[..axis]), Size::product(&x.shape()[axis..])])
}

fn squeeze(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let axes = match node.axes(b, 1, x.rank())?.filter(|axes| !axes.is_empty()) {
        Some(axes) => axes,
        None => {
            for size in x.shape().iter().filter(|size| size.as_const().is_none()) {
                b.require(
                    &Expr::index(size).ne(1),
                    "`Squeeze` without axes cannot remove a size that is open; fix that size",
                )?;
            }
            (0..x.rank()).filter(|&axis| x.size(axis).is(1)).collect()
        }
    };
    let single: Vec<_> = (0..x.rank())
        .map(|axis| if axes.contains(&axis) { 1.into() } else { x.size(axis).clone() })
        .collect();
    let kept: Vec<_> = (0..x.rank())
        .filter(|axis| !axes.contains(axis))
        .map(|axis| x.size(axis).clone())
        .collect();
    let x = b.with_shape(x, &single)?;
    b.reshape(&x, &kept)
}

fn unsqueeze(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, axes) = (node.input(0)?, node.constants(b, 1, "axes")?.unwrap_or_default());
    b.check_shape(&vec![1.into(); x.rank() + axes.len()])?;
    let (mut axes, mut shape) = (distinct_axes(&axes, x.rank() + axes.len())?, x.shape().to_vec());
    axes.sort_unstable();
    axes.into_iter().for_each(|axis| shape.insert(axis, 1.into()));
    b.reshape(x, &shape)
}

fn transpose(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let order = node
        .ints("perm")
        .map_or(Ok((0..x.rank()).rev().collect()), |order| distinct_axes(&order, x.rank()))?;
    b.transpose(x, &order)
}

fn expand(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, wanted) = (node.input(0)?, b.sizes_in(node.input(1)?)?);
    let wanted = b.full(&wanted, 0, x.dtype())?;
    let shape = b.broadcast_shape([x.shape(), wanted.shape()]);
    b.aligned(&wanted, &shape)?;
    b.broadcast_to(x, &shape)
}

fn slice(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let (starts, ends) = (
        node.sizes(b, 1, "starts")?.unwrap_or_default(),
        node.sizes(b, 2, "ends")?.unwrap_or_default(),
    );
    let axes = node.axes(b, 3, x.rank())?.unwrap_or_else(|| (0..starts.len()).collect());
    let steps = node.sizes(b, 4, "steps")?.unwrap_or_else(|| vec![1.into(); starts.len()]);
    let agree =
        [ends.len(), axes.len(), steps.len()] == [starts.len(); 3] && starts.len() <= x.rank();
    ensure!(agree, "its starts, ends, axes and steps do not fit each other and {x}");
    let mut spans = Span::whole(x.shape());
    for (at, axis) in axes.into_iter().enumerate() {
        // Unlike Python's, a slice that goes back from before the start has the first element.
        let goes_forward = b.is_at_most(1, &steps[at]);
        let start =
            if goes_forward { starts[at].clone() } else { b.size_max(&starts[at], -x.size(axis)) };
        spans[axis] = b.python_span(x.size(axis), &start, &ends[at], &steps[at])?;
    }
    b.slice(x, &spans)
}

/// The parts of `x` along `axis` that have these lengths.
pub fn split_into(
    b: &mut Builder,
    x: &Tensor,
    axis: usize,
    lengths: &[Size],
) -> Result<Vec<Tensor>> {
    x.check_axis(axis)?;
    let total = lengths.iter().fold(Size::from(0), |sum, length| sum + length);
    b.require_equal(&total, x.size(axis), "the sum of the parts' lengths")?;
    let mut start = Size::from(0);
    let part = |length: &Size| {
        let span = Span::new(&start, length);
        start = &start + length;
        b.narrow(x, axis, span)
    };
    lengths.iter().map(part).collect()
}

fn split(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let (x, count) = (node.input(0)?, node.proto.output.len().max(1));
    let axis = node.axis(x, 0)?;
    let lengths =
        node.sizes(b, 1, "split")?.filter(|lengths| !lengths.is_empty()).unwrap_or_else(|| {
            let mut lengths = vec![b.size_ceil_div(x.size(axis), count as i64); count];
            lengths[count - 1] = x.size(axis) - &lengths[0] * (count as i64 - 1);
            lengths
        });
    split_into(b, x, axis, &lengths)
}

fn pad(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, amounts) = (node.input(0)?, node.sizes(b, 1, "pads")?.unwrap_or_default());
    let axes = node.axes(b, 3, x.rank())?.unwrap_or_else(|| (0..x.rank()).collect());
    ensure!(
        amounts.len() == 2 * axes.len(),
        "it needs {} amounts, but has {}",
        2 * axes.len(),
        amounts.len()
    );
    let [mut before, mut after] = [(); 2].map(|()| vec![Size::from(0); x.rank()]);
    for (at, &axis) in axes.iter().enumerate() {
        (before[axis], after[axis]) = (amounts[at].clone(), amounts[axes.len() + at].clone());
    }
    let filler = node.optional(2).filter(|it| !it.count().is(0));
    let mode = match node.word("mode", &["constant", "edge", "reflect", "wrap"])? {
        "constant" => PadMode::Constant(
            filler.map_or(Expr::number(node.float("value", 0.0), x.dtype()), Tensor::item),
        ),
        "edge" => PadMode::Edge,
        "reflect" => PadMode::Reflect,
        _ => PadMode::Wrap,
    };
    b.pad(x, &before, &after, &mode)
}

/// With zeros at the end of `axis`, or cut there.
pub fn with_length(b: &mut Builder, x: &Tensor, axis: usize, length: &Size) -> Result<Tensor> {
    let none = vec![Size::from(0); x.rank()];
    b.pad(
        x,
        &none,
        &replaced(&none, axis, length - x.size(axis)),
        &PadMode::Constant(Expr::number(0, x.dtype())),
    )
}

fn center_crop_pad(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, sizes) = (node.input(0)?, b.sizes_in(node.input(1)?)?);
    let axes = distinct_axes(
        &node.ints("axes").unwrap_or_else(|| (0..x.rank() as i64).collect()),
        x.rank(),
    )?;
    ensure!(axes.len() == sizes.len(), "it needs a size for each axis");
    let [mut before, mut after] = [(); 2].map(|()| vec![Size::from(0); x.rank()]);
    for (axis, size) in axes.into_iter().zip(sizes) {
        let growth = size - x.size(axis);
        before[axis] = b.size_of(&(Expr::index(&growth) / 2))?;
        after[axis] = growth - &before[axis];
    }
    b.pad(x, &before, &after, &PadMode::Constant(Expr::number(0, x.dtype())))
}

/// The side of a block, and whether the place within a block varies more slowly than the channel.
fn blocks(node: &Node) -> Result<(Size, bool)> {
    Ok((node.count("blocksize")?.into(), node.word("mode", &["DCR", "CRD"])? == "DCR"))
}

fn depth_to_space(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, (side, places_first)) = (node.input(0)?, blocks(node)?);
    let [batch, depth, height, width] = x.sizes()?;
    let channels = b.size_div(depth, &side * &side);
    let mut parts = vec![side.clone(); 2];
    parts.insert(if places_first { 2 } else { 0 }, channels.clone());
    let parts = b.split_axis(x, 1, &parts)?;
    let moved =
        b.transpose(&parts, if places_first { &[0, 3, 4, 1, 5, 2] } else { &[0, 1, 4, 2, 5, 3] })?;
    b.reshape(&moved, &[batch.clone(), channels, height * &side, width * &side])
}

fn space_to_depth(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (x, (side, places_first)) = (node.input(0)?, blocks(node)?);
    let [batch, channels, height, width] = x.sizes()?.clone();
    let [rows, columns] = [height, width].map(|size| b.size_div(size, &side));
    let parts = b.reshape(x, &[batch, channels, rows, side.clone(), columns, side])?;
    let moved =
        b.transpose(&parts, if places_first { &[0, 3, 5, 1, 2, 4] } else { &[0, 1, 3, 5, 2, 4] })?;
    b.merge_axes(&moved, 1..4)
}

fn eye_like(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let dtype = node.dtype("dtype", x.dtype())?;
    b.compute(x.sizes::<2>()?, |index| (&index[0] + node.int("k", 0)).eq(&index[1]).cast(dtype))
}

fn triangle(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let (rows, offset) = (x.axis(-2)?, node.optional(1).map_or(Expr::index(0), Tensor::item));
    b.compute(x.shape(), |index| {
        let diagonal = &index[rows + 1] - &index[rows];
        let is_kept =
            if node.int("upper", 1) != 0 { diagonal.ge(offset) } else { diagonal.le(offset) };
        is_kept.select(x.at(index), 0)
    })
}
