//! Attention, and the rotation of its queries and keys. Within this file a tensor is
//! `[batch, heads, length, depth]`.

use super::prelude::*;
use super::shapes::split_into;
use crate::ops::PadMode;

pub const OPS: Table = &[
    ("Attention", Many(attention)),
    ("LinearAttention", Many(linear_attention)),
    ("RotaryEmbedding", One(rotary_embedding)),
];

/// From `[batch, length, heads * depth]`. A tensor that has its heads stays as it is.
pub fn with_heads(b: &mut Builder, x: &Tensor, heads: impl Into<Size>) -> Result<Tensor> {
    if x.rank() == 4 {
        return Ok(x.clone());
    }
    let ([_, _, width], heads) = (x.sizes()?, heads.into());
    ensure!(!b.is_at_most(&heads, 0), "it needs a positive number of heads");
    let depth = b.size_div(width, &heads);
    let split = b.split_axis(x, 2, &[heads, depth])?;
    b.move_axis(&split, 2, 1)
}

pub fn without_heads(b: &mut Builder, x: &Tensor) -> Result<Tensor> {
    let moved = b.move_axis(x, 1, 2)?;
    b.merge_axes(&moved, 2..4)
}

pub fn after_past(b: &mut Builder, past: Option<&Tensor>, new: Tensor) -> Result<Tensor> {
    past.map_or(Ok(new.clone()), |past| b.concat(&[past.clone(), new], 2))
}

/// The node's `scale`, or `1 / sqrt(depth)`.
pub fn scale_of(node: &Node, depth: &Size, dtype: DType) -> Expr {
    let fixed = depth.as_const().map(|depth| (depth as f64).sqrt().recip());
    let given = Some(node.float("scale", 0.0)).filter(|&scale| scale != 0.0).or(fixed);
    given.map_or(Expr::number(depth.clone(), dtype).rsqrt(), |scale| Expr::number(scale, dtype))
}

pub fn capped(node: &Node, score: Expr) -> Expr {
    match node.float("softcap", 0.0) {
        0.0 => score,
        cap => (score / cap).tanh() * cap,
    }
}

pub fn masked(score: Expr, is_seen: Expr) -> Expr {
    is_seen.select(score, f64::NEG_INFINITY)
}

/// A mask that ends before the keys do hides the rest.
fn full_mask(b: &mut Builder, mask: &Tensor, scores: &[Size]) -> Result<Tensor> {
    let (last, none) = (mask.axis(-1)?, vec![Size::from(0); mask.rank()]);
    let hidden =
        Expr::number(if mask.dtype().is_float() { f64::NEG_INFINITY } else { 0.0 }, mask.dtype());
    b.require_at_least(&scores[3], mask.size(last), "the number of keys")?;
    let padded = b.pad(
        mask,
        &none,
        &replaced(&none, last, &scores[3] - mask.size(last)),
        &PadMode::Constant(hidden),
    )?;
    b.aligned(&padded, scores)
}

fn attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let ([given, key, value], groups) = (node.first()?, node.int("kv_num_heads", 0));
    let query = with_heads(b, given, node.int("q_num_heads", 0))?;
    let (new_key, new_value) = (with_heads(b, key, groups)?, with_heads(b, value, groups)?);
    let (key, value) = (
        after_past(b, node.optional(4), new_key.clone())?,
        after_past(b, node.optional(5), new_value)?,
    );
    let columns = b.transpose_matrices(&key)?;
    let products = b.grouped_matmul(&query, &columns)?;
    let mask = node.optional(3).map(|mask| full_mask(b, mask, products.shape())).transpose()?;

    let (wide, lengths) = (products.dtype(), node.optional(6));
    let hide = |score: Expr, index: &[Expr]| {
        let length = lengths.map(|lengths| lengths.at(&index[..1]).cast(DType::Index));
        let offset = length
            .as_ref()
            .map_or(Expr::index(key.size(2) - new_key.size(2)), |length| length - query.size(2));
        let ahead = &index[3] - &index[2] - offset;
        let reach = |name: &str| node.optional_int(name).filter(|&reach| reach >= 0);
        let conditions = [
            length.map(|length| index[3].lt(length)),
            node.flag("is_causal").then(|| ahead.le(0)),
            reach("left_window_size").map(|reach| ahead.ge(-reach)),
            reach("right_window_size").map(|reach| ahead.le(reach)),
        ];
        let biased = match mask.as_ref().map(|mask| mask.broadcast_at(index)) {
            Some(mask) if mask.dtype() == DType::Bool => masked(score, mask),
            Some(mask) => score + mask.cast(wide),
            None => score,
        };
        conditions.into_iter().flatten().fold(biased, masked)
    };
    // The last output may ask for any of these stages.
    let stage = |number: i64, index: &[Expr]| {
        let score = products.at(index) * scale_of(node, query.size(3), wide);
        let score = if number > 0 { capped(node, score) } else { score };
        if number > 1 { hide(score, index) } else { score }
    };
    let scores = b.compute(products.shape(), |index| stage(2, index))?;
    let weights = b.safe_softmax(&scores, 3)?;
    let shown = match node.int("qk_matmul_output_mode", 0) {
        3 => b.cast(&weights, given.dtype())?,
        number => b.compute(products.shape(), |index| stage(number, index).cast(given.dtype()))?,
    };
    let mixed = b.grouped_matmul(&weights, &value)?;
    let mixed = b.cast(&mixed, given.dtype())?;
    Ok(vec![if given.rank() == 3 { without_heads(b, &mixed)? } else { mixed }, key, value, shown])
}

/// Rotates pairs of the first elements of each head, by angles that are `[batch, length, pairs]`.
pub fn rotate(
    b: &mut Builder,
    x: &Tensor,
    angles: [&Tensor; 2],
    is_interleaved: bool,
) -> Result<Tensor> {
    let ([_, _, pairs], [.., depth]) = (angles[0].sizes()?, x.sizes::<4>()?);
    let (cosines, sines) = (b.unsqueeze(angles[0], 1)?, b.unsqueeze(angles[1], 1)?);
    let parts = split_into(b, x, 3, &[pairs * 2, depth - pairs * 2])?;
    let (axis, sizes) = if is_interleaved {
        (4, [pairs.clone(), 2.into()])
    } else {
        (3, [2.into(), pairs.clone()])
    };
    let paired = b.split_axis(&parts[0], 3, &sizes)?;
    let (first, second, wide) =
        (b.pick(&paired, axis, 0)?, b.pick(&paired, axis, 1)?, x.dtype().widened());
    let mut turned = |formula: fn([Expr; 4]) -> Expr| {
        b.map([&first, &second, &cosines, &sines], |all| {
            formula(all.map(|it| it.cast(wide))).cast(x.dtype())
        })
    };
    let halves = [
        turned(|[x, y, cos, sin]| x * cos - y * sin)?,
        turned(|[x, y, cos, sin]| x * sin + y * cos)?,
    ];
    if !is_interleaved {
        return b.concat(&[&halves[..], &parts[1..]].concat(), 3);
    }
    let stacked = b.stack(&halves, axis)?;
    let merged = b.merge_axes(&stacked, 3..5)?;
    b.concat(&[merged, parts[1].clone()], 3)
}

/// The rows of a table of cosines and of one of sines, cut to the node's `rotary_embedding_dim`.
pub fn angles_at(
    b: &mut Builder,
    node: &Node,
    tables: [&Tensor; 2],
    positions: Option<&Tensor>,
) -> Result<[Tensor; 2]> {
    let mut rows = |table: &Tensor| {
        let rows =
            positions.map_or(Ok(table.clone()), |positions| b.gather(table, positions, 0))?;
        match node.int("rotary_embedding_dim", 0) {
            0 => Ok(rows),
            rotated => b.narrow(&rows, 2, Span::new(0, rotated / 2)),
        }
    };
    Ok([rows(tables[0])?, rows(tables[1])?])
}

fn rotary_embedding(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let [x, cosines, sines] = node.first()?;
    let (heads, angles) = (
        with_heads(b, x, node.int("num_heads", 0))?,
        angles_at(b, node, [cosines, sines], node.optional(3))?,
    );
    let rotated = rotate(b, &heads, angles.each_ref(), node.flag("interleaved"))?;
    if x.rank() == 3 { without_heads(b, &rotated) } else { Ok(rotated) }
}

/// A recurrence on one `[key depth, value depth]` matrix for each head.
fn linear_attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let (queries, keys) = (node.count("q_num_heads")?, node.count("kv_num_heads")?);
    let heads = Some(node.int("v_num_heads", 0)).filter(|&heads| heads > 0).unwrap_or(keys);
    let (given, outputs) = (node.input(0)?, queries.max(heads));
    let ([batch, length, _], rule) =
        (given.sizes()?, node.word("update_rule", &["gated_delta", "linear", "gated", "delta"])?);
    let mut operand = |position: usize, heads: Size| {
        let x = with_heads(b, node.input(position)?, heads)?;
        b.cast(&x, DType::F32)
    };
    let [query, key, value] =
        [operand(0, queries.into())?, operand(1, keys.into())?, operand(2, heads.into())?];
    let decay = rule.contains("gated").then(|| operand(4, heads.into())).transpose()?;
    let rate = rule
        .contains("delta")
        .then(|| operand(5, node.input(5)?.sizes::<3>()?[2].clone()))
        .transpose()?;
    let shape = [batch.clone(), heads.into(), key.size(3).clone(), value.size(3).clone()];
    let past =
        node.optional(3).map_or(b.full(&shape, 0, given.dtype()), |past| Ok(past.clone()))?;
    let start = b.cast(&past, DType::F32)?;
    let start = b.with_shape(&start, &shape)?;
    let results = b.repeat_stacking(length, &[start], |b, time, carried| {
        // Head `head` of `count` reads its share of the operand's heads.
        let read = |x: &Tensor, index: &[Expr], count: i64, element: &Expr| {
            let element = Expr::index(x.size(3)).ne(1).select(element, 0);
            x.at([index[0].clone(), &index[1] * x.size(1) / count, Expr::index(time), element])
        };
        let decayed = b.compute(&shape, |index| {
            decay.iter().fold(carried[0].at(index), |state, decay| {
                state * read(decay, index, heads, &index[2]).exp()
            })
        })?;
        let rows = spliced(&shape, 2, &[]);
        let recalled = b.accumulate(&rows, &shape[2..3], Reduction::Sum, |index, k| {
            decayed.at([&index[0], &index[1], &k[0], &index[2]]) * read(&key, index, heads, &k[0])
        })?;
        let state = b.compute(&shape, |index| {
            let correct = |value: Expr, rate: &Tensor| {
                (value - recalled.at(spliced(index, 2, &[]))) * read(rate, index, heads, &index[3])
            };
            decayed.at(index)
                + read(&key, index, heads, &index[2])
                    * rate.iter().fold(read(&value, index, heads, &index[3]), correct)
        })?;
        let output = b.accumulate(
            &replaced(&rows, 1, outputs.into()),
            &shape[2..3],
            Reduction::Sum,
            |index, k| {
                state.at([&index[0], &(&index[1] * heads / outputs), &k[0], &index[2]])
                    * read(&query, index, outputs, &k[0])
            },
        )?;
        let output = b.map([&output], |[sum]| {
            (sum * scale_of(node, &shape[2], DType::F32)).cast(given.dtype())
        })?;
        let history = node.has_output(2).then(|| b.cast(&state, past.dtype())).transpose()?;
        Ok([state, output].into_iter().chain(history).collect())
    })?;
    let output = b.move_axis(&results[1], 0, 1)?;
    let mut outputs = vec![b.merge_axes(&output, 2..4)?, b.cast(&results[0], past.dtype())?];
    outputs.extend(results.get(2).map(|history| b.move_axis(history, 0, 1)).transpose()?);
    Ok(outputs)
}
