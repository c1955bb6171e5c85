//! Matrix products and their kin.

use super::prelude::*;
use super::quantized;
use crate::builder::Loop;

pub const OPS: Table = &[
    ("Det", One(determinant)),
    ("Einsum", One(einsum)),
    ("Gemm", One(gemm)),
    ("GroupedMatMul", One(grouped_matmul)),
    ("MatMul", One(|b, node| product(b, node, [false; 2], node.input(0)?.dtype()))),
];

pub fn transposed_if(b: &mut Builder, x: &Tensor, is_transposed: bool) -> Result<Tensor> {
    if is_transposed && x.rank() > 1 { b.transpose_matrices(x) } else { Ok(x.clone()) }
}

/// The product of the first two inputs, as `dtype`.
pub fn product(
    b: &mut Builder,
    node: &Node,
    transposed: [bool; 2],
    dtype: DType,
) -> Result<Tensor> {
    let [left, right] = node.first()?;
    ensure!(left.dtype() == right.dtype(), "cannot multiply {left} by {right}");
    if let Some(product) = quantized::product_of_codes(b, node, transposed)? {
        return b.cast(&product, dtype);
    }
    let (left, right) =
        (transposed_if(b, left, transposed[0])?, transposed_if(b, right, transposed[1])?);
    b.matmul_as((&left).into(), (&right).into(), dtype)
}

pub fn scaled(x: Expr, factor: f64) -> Expr {
    match x.dtype() {
        _ if factor == 1.0 => x,
        dtype if dtype.is_float() => x * factor,
        dtype => (x.cast(DType::F64) * factor).cast(dtype),
    }
}

fn gemm(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (dtype, alpha, beta) =
        (node.input(0)?.dtype(), node.float("alpha", 1.0), node.float("beta", 1.0));
    let sums = product(b, node, [node.flag("transA"), node.flag("transB")], dtype.widened())?;
    match node.optional(2).filter(|_| beta != 0.0) {
        Some(bias) => {
            let bias = b.aligned(bias, sums.shape())?;
            b.map([&sums, &bias], |[sum, bias]| {
                (scaled(sum, alpha) + scaled(bias.cast(dtype.widened()), beta)).cast(dtype)
            })
        }
        None if alpha == 1.0 => b.cast(&sums, dtype),
        None => b.map([&sums], |[sum]| scaled(sum, alpha).cast(dtype)),
    }
}

fn grouped_matmul(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, weights, groups] = node.first()?;
    let (weights, wide) = (transposed_if(b, weights, node.flag("transB"))?, x.dtype().widened());
    let ([rows, choices], [_, depth, columns]) = (groups.sizes()?, weights.sizes()?);
    let x = b.with_shape(x, &[rows.clone(), depth.clone()])?;
    let sums = b.accumulate(
        &[rows.clone(), choices.clone(), columns.clone()],
        std::slice::from_ref(depth),
        Reduction::Sum,
        |index, k| {
            x.at([&index[0], &k[0]]).cast(wide)
                * weights.at([&groups.at(&index[..2]), &k[0], &index[2]]).cast(wide)
        },
    )?;
    b.compute(sums.shape(), |index| {
        let bias =
            node.optional(3).map(|bias| bias.at([&groups.at(&index[..2]), &index[2]]).cast(wide));
        bias.into_iter().fold(sums.at(index), |sum, bias| sum + bias).cast(x.dtype())
    })
}

/// A letter of an equation, or one of the axes that `...` stands for, counted from the last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Label {
    Ellipsis(std::cmp::Reverse<usize>),
    Letter(char),
}

struct Labelled {
    tensor: Tensor,
    labels: Vec<Label>,
}

fn labels_of(term: &str, ellipsis_rank: impl Fn(usize) -> usize) -> Result<Vec<Label>> {
    let (before, after) = term.split_once("...").unwrap_or((term, ""));
    ensure!(
        before.chars().chain(after.chars()).all(|c| c.is_ascii_alphabetic()),
        "`{}` is no term of an equation",
        term.escape_debug()
    );
    let hidden = if term.contains("...") { ellipsis_rank(before.len() + after.len()) } else { 0 };
    let middle = (0..hidden).rev().map(|at| Label::Ellipsis(std::cmp::Reverse(at)));
    Ok(before
        .chars()
        .map(Label::Letter)
        .chain(middle)
        .chain(after.chars().map(Label::Letter))
        .collect())
}

fn einsum(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let equation = node
        .attribute("equation")
        .map(|it| String::from_utf8_lossy(&it.s).replace(' ', ""))
        .unwrap_or_default();
    let (terms, result) = equation
        .split_once("->")
        .map_or((&*equation, None), |(terms, result)| (terms, Some(result)));
    let (inputs, mut operands) = (node.all_inputs()?, Vec::new());
    ensure!(terms.split(',').count() == inputs.len(), "its equation needs a term for each input");
    for (term, tensor) in terms.split(',').zip(inputs) {
        let labels = labels_of(term, |letters| tensor.rank().saturating_sub(letters))?;
        ensure!(labels.len() == tensor.rank(), "the term `{term}` does not fit {tensor}");
        operands.push(Labelled { tensor, labels });
    }
    let mut all: Vec<_> = operands.iter().flat_map(|operand| operand.labels.clone()).collect();
    all.sort_unstable();
    let is_hidden = |label: &Label| matches!(label, Label::Ellipsis(_));
    let runs = || all.chunk_by(|a, b| a == b);
    let wanted = match result {
        Some(result) => labels_of(result, |_| runs().filter(|run| is_hidden(&run[0])).count())?,
        None => {
            runs().filter(|run| run.len() == 1 || is_hidden(&run[0])).map(|run| run[0]).collect()
        }
    };
    let is_valid = |at: usize| all.contains(&wanted[at]) && !wanted[..at].contains(&wanted[at]);
    ensure!(
        (0..wanted.len()).all(is_valid),
        "the result of its equation has a letter twice, or one that no input has"
    );
    // Two at a time, so that the work is a sum of products' costs, and not their product.
    while operands.len() > 2 {
        let pair = operands.split_off(operands.len() - 2);
        let is_needed = |label: &Label| {
            wanted.contains(label) || operands.iter().any(|other| other.labels.contains(label))
        };
        let labels: Vec<_> = runs()
            .map(|run| run[0])
            .filter(|label| is_needed(label) && pair.iter().any(|it| it.labels.contains(label)))
            .collect();
        operands.push(Labelled { tensor: contract(b, &pair, &labels)?, labels });
    }
    contract(b, &operands, &wanted)
}

fn contract(b: &mut Builder, operands: &[Labelled], kept: &[Label]) -> Result<Tensor> {
    let (mut labels, mut sizes) = (kept.to_vec(), vec![Size::from(1); kept.len()]);
    let mut loops_of = Vec::new();
    for operand in operands {
        let mut place = |(label, size): (&Label, &Size)| {
            let at = labels.iter().position(|other| other == label).unwrap_or_else(|| {
                labels.push(*label);
                sizes.push(1.into());
                labels.len() - 1
            });
            sizes[at] = b.broadcast_size(&sizes[at], size);
            at
        };
        loops_of.push(Vec::from_iter(
            operand.labels.iter().zip(operand.tensor.shape()).map(&mut place),
        ));
    }
    let loops = Loop::over(&sizes[..kept.len()], &sizes[kept.len()..]);
    let (index, mut factors) = (Loop::indices(&loops), Vec::new());
    for (operand, own) in operands.iter().zip(loops_of) {
        let aligned =
            b.aligned(&operand.tensor, &Vec::from_iter(own.iter().map(|&at| sizes[at].clone())))?;
        factors
            .push(aligned.broadcast_at(&Vec::from_iter(own.iter().map(|&at| index[at].clone()))));
    }
    b.reduce_loops(
        &loops,
        Reduction::Sum,
        &factors.into_iter().reduce(|x, y| x * y).expect("an operand"),
    )
}

/// By Gaussian elimination with partial pivoting.
fn determinant(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let x = node.input(0)?;
    let (batch, side) = (&x.shape()[..x.axis(-2)?], x.size(x.rank() - 1));
    let wide = b.cast(x, DType::F64)?;
    let shape = [Size::product(batch), side.clone(), side.clone()];
    let starts = [b.reshape(&wide, &shape)?, b.full(&shape[..1], 1, DType::F64)?];
    let results = b.repeat(side, &starts, |b, step, carried| {
        let (matrix, step) = (&carried[0], Expr::index(step));
        let candidates = b.compute(&shape[..2], |index| {
            index[1].ge(&step).select(matrix.at([&index[0], &index[1], &step]).abs(), -1)
        })?;
        let chosen = b.arg_reduce(&candidates, 1, Reduction::Max, false)?;
        let pivot_row =
            |index: &[Expr], column: &Expr| matrix.at([&index[0], &chosen.at(&index[..1]), column]);
        let product = b.compute(&shape[..1], |index| {
            let pivot = pivot_row(index, &step);
            carried[1].at(index) * step.eq(chosen.at(index)).select(&pivot, -&pivot)
        })?;
        let reduced = b.compute(&shape, |index| {
            let (row, pivot) = (
                index[1].eq(chosen.at(&index[..1])).select(&step, &index[1]),
                pivot_row(index, &step),
            );
            let factor = pivot.ne(0).select(matrix.at([&index[0], &row, &step]) / &pivot, 0);
            matrix.at([&index[0], &row, &index[2]]) - factor * pivot_row(index, &index[2])
        })?;
        Ok(vec![reduced, product])
    })?;
    let narrow = b.cast(&results[1], x.dtype())?;
    b.reshape(&narrow, batch)
}
