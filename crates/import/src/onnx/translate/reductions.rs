//! Reductions, running results and softmax.

use super::prelude::*;
use crate::ops::PadMode;

pub const OPS: Table = &[
    ("ArgMax", One(|b, node| search(b, node, Reduction::Max))),
    ("ArgMin", One(|b, node| search(b, node, Reduction::Min))),
    ("CumProd", One(|b, node| cumulate(b, node, Reduction::Product))),
    ("CumSum", One(|b, node| cumulate(b, node, Reduction::Sum))),
    ("Hardmax", One(|b, node| along_rows(b, node, hardmax))),
    ("LogCumSumExp", One(log_cumulative_sum)),
    ("LogSoftmax", One(|b, node| along_rows(b, node, Builder::log_softmax))),
    (
        "ReduceL1",
        One(|b, node| reduce(b, node, |b, x, axes| sum_of(b, x, axes, Expr::abs, Expr::clone))),
    ),
    (
        "ReduceL2",
        One(|b, node| {
            reduce(b, node, |b, x, axes| sum_of(b, x, axes, |x| x * x, |sum| real(sum).sqrt()))
        }),
    ),
    (
        "ReduceLogSum",
        One(|b, node| {
            reduce(b, node, |b, x, axes| sum_of(b, x, axes, Expr::clone, |sum| real(sum).log()))
        }),
    ),
    ("ReduceLogSumExp", One(|b, node| reduce(b, node, log_sum_exp))),
    ("ReduceMax", One(|b, node| reduce(b, node, |b, x, axes| b.reduce(x, axes, Reduction::Max)))),
    ("ReduceMean", One(|b, node| reduce(b, node, Builder::mean))),
    ("ReduceMin", One(|b, node| reduce(b, node, |b, x, axes| b.reduce(x, axes, Reduction::Min)))),
    (
        "ReduceProd",
        One(|b, node| reduce(b, node, |b, x, axes| b.reduce(x, axes, Reduction::Product))),
    ),
    ("ReduceSum", One(|b, node| reduce(b, node, |b, x, axes| b.reduce(x, axes, Reduction::Sum)))),
    (
        "ReduceSumSquare",
        One(|b, node| reduce(b, node, |b, x, axes| sum_of(b, x, axes, |x| x * x, Expr::clone))),
    ),
    ("Softmax", One(|b, node| along_rows(b, node, Builder::softmax))),
];

/// In a float type that holds it well.
fn real(x: &Expr) -> Expr {
    x.cast(if x.dtype().is_float() { x.dtype().widened() } else { DType::F64 })
}

fn reduce(
    b: &mut Builder,
    node: &Node,
    reduced: fn(&mut Builder, &Tensor, &[usize]) -> Result<Tensor>,
) -> Result<Tensor> {
    let x = node.input(0)?;
    let mut axes = node.axes(b, 1, x.rank())?.unwrap_or_default();
    if axes.is_empty() && !node.flag("noop_with_empty_axes") {
        axes.extend(0..x.rank());
    }
    let result = reduced(b, x, &axes)?;
    if node.int("keepdims", 1) != 0 { b.keep_dims(&result, x.shape(), &axes) } else { Ok(result) }
}

/// `finish` of the sum of `term` of each element.
pub fn sum_of(
    b: &mut Builder,
    x: &Tensor,
    axes: &[usize],
    term: impl Fn(&Expr) -> Expr,
    finish: impl Fn(&Expr) -> Expr,
) -> Result<Tensor> {
    let sum = b.reduce_formula(x.shape(), axes, Reduction::Sum, |index| {
        term(&x.at(index).cast(x.dtype().widened()))
    })?;
    b.map([&sum], |[sum]| finish(&sum).cast(x.dtype()))
}

fn log_sum_exp(b: &mut Builder, x: &Tensor, axes: &[usize]) -> Result<Tensor> {
    let greatest = b.reduce_formula(x.shape(), axes, Reduction::Max, |index| real(&x.at(index)))?;
    let shift = b.map([&greatest], |[greatest]| (!greatest.is_infinite()).select(&greatest, 0))?;
    let spread = b.keep_dims(&shift, x.shape(), axes)?;
    let sums = b.reduce_formula(x.shape(), axes, Reduction::Sum, |index| {
        (real(&x.at(index)) - spread.broadcast_at(index)).exp()
    })?;
    b.map([&sums, &shift], |[sum, shift]| (sum.log() + shift).cast(x.dtype()))
}

fn search(b: &mut Builder, node: &Node, reduction: Reduction) -> Result<Tensor> {
    let x = node.input(0)?;
    let axis = node.axis(x, 0)?;
    let places = b.arg_reduce(x, axis, reduction, node.flag("select_last_index"))?;
    if node.int("keepdims", 1) != 0 { b.unsqueeze(&places, axis) } else { Ok(places) }
}

/// Before opset 13, a row is everything from the axis on.
fn along_rows(
    b: &mut Builder,
    node: &Node,
    of_rows: fn(&mut Builder, &Tensor, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    let x = node.input(0)?;
    if node.version >= 13 {
        return of_rows(b, x, node.axis(x, -1)?);
    }
    let axis = node.axis(x, 1)?;
    let rows = b.merge_axes(x, axis..x.rank())?;
    let result = of_rows(b, &rows, axis)?;
    b.reshape(&result, x.shape())
}

fn hardmax(b: &mut Builder, x: &Tensor, axis: usize) -> Result<Tensor> {
    let places = b.arg_reduce(x, axis, Reduction::Max, false)?;
    b.compute(x.shape(), |index| {
        index[axis].eq(places.at(spliced(index, axis, &[]))).cast(x.dtype())
    })
}

fn cumulate(b: &mut Builder, node: &Node, reduction: Reduction) -> Result<Tensor> {
    let [x, axis] = node.first()?;
    let (axis, rank) = (axis.item().cast(DType::I64), x.rank() as i64);
    b.require(&(axis.ge(-rank) & axis.lt(rank)), "the axis is out of range")?;
    on_axis(b, &axis.wrapped_index(&rank.into()), x.axis(-1)?, &|b, axis| {
        let mut terms = if node.flag("reverse") { b.flip(x, axis)? } else { x.clone() };
        if node.flag("exclusive") {
            let amounts =
                |amount: i64| replaced(&vec![Size::from(0); x.rank()], axis, amount.into());
            let start = PadMode::Constant(Expr::number(reduction.neutral(x.dtype()), x.dtype()));
            terms = b.pad(&terms, &amounts(1), &amounts(-1), &start)?;
        }
        let results = b.scan(&terms, axis, reduction)?;
        if node.flag("reverse") { b.flip(&results, axis) } else { Ok(results) }
    })
}

/// `build` for an axis up to `last`, which may be known only at run time.
fn on_axis(
    b: &mut Builder,
    axis: &Expr,
    last: usize,
    build: &dyn Fn(&mut Builder, usize) -> Result<Tensor>,
) -> Result<Tensor> {
    if last == 0 {
        return build(b, 0);
    }
    let mut results = b.branch(&axis.eq(last as i64), |b, is_last| {
        Ok(vec![if is_last { build(b, last)? } else { on_axis(b, axis, last - 1, build)? }])
    })?;
    Ok(results.remove(0))
}

fn log_cumulative_sum(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let wide = b.cast(x, DType::F64)?;
    let sums = b.scan_with(&wide, node.axis(x, 0)?, |first, second| {
        let greater = first.max(second);
        greater
            .is_infinite()
            .select(&greater, &greater + (first.min(second) - &greater).exp().log1p())
    })?;
    b.cast(&sums, x.dtype())
}
