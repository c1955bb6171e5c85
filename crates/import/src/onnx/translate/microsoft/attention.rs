//! The attention ops of exported transformers.

use super::layers::plus;
use crate::onnx::node::Quantized;
use crate::onnx::translate::attention::{
    after_past, angles_at, capped, masked, rotate, scale_of, with_heads, without_heads,
};
use crate::onnx::translate::prelude::*;
use crate::onnx::translate::quantized::scaled_product;
use crate::onnx::translate::shapes::{split_into, with_length};

pub const OPS: Table = &[
    ("Attention", Many(projected_attention)),
    ("GroupQueryAttention", Many(grouped_attention)),
    ("MultiHeadAttention", Many(multi_head_attention)),
    ("QAttention", Many(quantized_attention)),
    ("RotaryEmbedding", One(rotary_embedding)),
];

const COMMON_ATTRIBUTES: [&str; 5] =
    ["num_heads", "scale", "unidirectional", "mask_filter_value", "qkv_hidden_sizes"];

/// What hides keys from queries, beside `unidirectional`.
struct Masks<'a> {
    /// Lengths, ends and then starts, or ones and zeros for each key or each pair.
    padding: Option<&'a Tensor>,
    bias: Option<&'a Tensor>,
}

/// Gives the result, and the keys and values with their past.
fn attend(
    b: &mut Builder,
    node: &Node,
    operands: &[Tensor],
    past: [Option<&Tensor>; 2],
    masks: Masks,
) -> Result<Vec<Tensor>> {
    let heads = node.count("num_heads")?;
    let [query, new_key, value] = [
        with_heads(b, &operands[0], heads)?,
        with_heads(b, &operands[1], heads)?,
        with_heads(b, &operands[2], heads)?,
    ];
    let (key, value) = (after_past(b, past[0], new_key.clone())?, after_past(b, past[1], value)?);
    let (batch, scores) = (query.size(0), replaced(query.shape(), 3, key.size(2).clone()));
    let bias = masks.bias.map(|bias| b.aligned(bias, &scores)).transpose()?;
    let mut has_starts = false;
    let padding = match masks.padding {
        Some(ends) if ends.rank() == 1 => {
            has_starts = b.same(ends.size(0), &(batch * 2));
            Some(b.with_shape(ends, &[batch * (1 + i64::from(has_starts))])?)
        }
        Some(marks) => {
            ensure!([2, 3].contains(&marks.rank()), "the mask {marks} is not supported");
            let spread = b.reshape(
                marks,
                &[&marks.shape()[..1], &vec![1.into(); 4 - marks.rank()], &marks.shape()[1..]]
                    .concat(),
            )?;
            Some(b.aligned(&spread, &scores)?)
        }
        None => None,
    };
    let mixed = b.attention(&query, &key, &value, |product, index| {
        let wide = product.dtype();
        let mut score =
            bias.iter().fold(product * scale_of(node, query.size(3), wide), |score, bias| {
                score + bias.broadcast_at(index).cast(wide)
            });
        if let Some(padding) = &padding {
            let is_kept = match padding.rank() {
                1 if has_starts => {
                    index[3].lt(padding.at(&index[..1]))
                        & index[3].ge(padding.at([&index[0] + batch]))
                }
                1 => index[3].lt(padding.at(&index[..1])),
                _ => padding.broadcast_at(index).gt(0),
            };
            score = is_kept.select(&score, &score + node.float("mask_filter_value", -10000.0));
        }
        if node.flag("unidirectional") && !query.size(2).is(1) {
            let is_seen = index[3].le(&index[2] + (key.size(2) - new_key.size(2)));
            score = masked(score, is_seen | Expr::index(query.size(2)).eq(1));
        }
        score
    })?;
    Ok(vec![without_heads(b, &mixed)?, key, value])
}

/// The queries, keys and values lie side by side in `projected`, and their past in one tensor.
fn attend_packed(
    b: &mut Builder,
    node: &Node,
    projected: &Tensor,
    past: Option<&Tensor>,
    masks: Masks,
) -> Result<Vec<Tensor>> {
    let third = b.size_div(&projected.sizes::<3>()?[2], 3);
    let widths = node
        .ints("qkv_hidden_sizes")
        .filter(|it| it.len() == 3)
        .map_or(vec![third; 3], |it| Size::list(&it));
    let operands = split_into(b, projected, 2, &widths)?;
    let [keys, values] = [0, 1].map(|part: i64| past.map(|past| b.pick(past, 0, part)).transpose());
    let mut results = attend(b, node, &operands, [keys?.as_ref(), values?.as_ref()], masks)?;
    let present = results.split_off(1);
    results.extend(node.has_output(1).then(|| b.stack(&present, 0)).transpose()?);
    Ok(results)
}

fn projected_attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    node.knows_only(6, &COMMON_ATTRIBUTES)?;
    let product = b.matmul(node.input(0)?, node.input(1)?)?;
    let projected = plus(b, product, node.optional(2))?;
    attend_packed(
        b,
        node,
        &projected,
        node.optional(4),
        Masks { padding: node.optional(3), bias: node.optional(5) },
    )
}

fn quantized_attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    node.knows_only(9, &COMMON_ATTRIBUTES)?;
    let [x, weights, bias, scale, weight_scale] = node.first()?;
    let (x, weights) = (
        Quantized::new(b, x, scale, node.optional(6))?,
        Quantized::new(b, weights, weight_scale, node.optional(7))?,
    );
    let product = scaled_product(b, x, &weights, None)?;
    let product = b.cast(&product, bias.dtype())?;
    let projected = plus(b, product, Some(bias))?;
    attend_packed(
        b,
        node,
        &projected,
        node.optional(8),
        Masks { padding: node.optional(5), bias: None },
    )
}

fn multi_head_attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    node.knows_only(8, &COMMON_ATTRIBUTES)?;
    let mut operands = Vec::new();
    for given in (0..3).filter_map(|position| node.optional(position)) {
        // Several operands may be packed as `[batch, length, heads, count, depth]`.
        let Ok([.., count, _]) = given.sizes::<5>() else {
            operands.push(given.clone());
            continue;
        };
        for part in 0..count.as_const().unwrap_or(0).min(4) {
            let own = b.pick(given, 3, part)?;
            operands.push(b.merge_axes(&own, 2..4)?);
        }
    }
    ensure!(operands.len() == 3, "it needs queries, keys and values");
    if let Some(bias) = node.optional(3) {
        let mut start = Size::from(0);
        // Keys and values that come with their heads have their bias already.
        for operand in operands.iter_mut().take_while(|operand| operand.rank() == 3) {
            let own = b.narrow(bias, 0, Span::new(&start, operand.size(2)))?;
            start = start + operand.size(2);
            *operand = plus(b, operand.clone(), Some(&own))?;
        }
    }
    attend(
        b,
        node,
        &operands,
        [node.optional(6), node.optional(7)],
        Masks { padding: node.optional(4), bias: node.optional(5) },
    )
}

/// `[batch, length]` positions that count on from each sequence's start.
fn positions_from(
    b: &mut Builder,
    x: &Tensor,
    start: impl FnOnce(&Expr) -> Expr,
) -> Result<Tensor> {
    b.compute(&[x.size(0).clone(), x.size(2).clone()], |index| {
        (&index[1] + start(&index[0])).cast(DType::I64)
    })
}

fn rotary_embedding(b: &mut Builder, node: &Node) -> Result<Tensor> {
    node.knows_only(4, &["num_heads", "rotary_embedding_dim", "interleaved", "scale"])?;
    let [x, positions, cosines, sines] = node.first()?;
    let heads = match node.int("num_heads", 0) {
        0 => b.size_div(x.size(x.axis(-1)?), &cosines.sizes::<2>()?[1] * 2),
        given => given.into(),
    };
    let heads = with_heads(b, x, heads)?;
    let positions = if positions.rank() == 2 {
        positions.clone()
    } else {
        positions_from(b, &heads, |_| positions.item())?
    };
    let angles = angles_at(b, node, [cosines, sines], Some(&positions))?;
    let rotated = rotate(b, &heads, angles.each_ref(), node.flag("interleaved"))?;
    if x.rank() == 3 { without_heads(b, &rotated) } else { Ok(rotated) }
}

/// Each sequence has a length of its own, and its new keys follow its old ones in the cache.
fn grouped_attention(b: &mut Builder, node: &Node) -> Result<Vec<Tensor>> {
    let known = [
        "num_heads",
        "kv_num_heads",
        "scale",
        "softcap",
        "do_rotary",
        "rotary_interleaved",
        "local_window_size",
        "causal",
        "smooth_softmax",
        "q_norm_epsilon",
        "k_norm_epsilon",
        "qk_norm_epsilon",
    ];
    node.knows_only(11, &known)?;
    ensure!(node.int("smooth_softmax", 0) <= 0, "the attribute `smooth_softmax` is not supported");
    let counts =
        [node.count("num_heads")?, node.count("kv_num_heads")?, node.count("kv_num_heads")?];
    let mut operands = match node.optional(1) {
        Some(_) => (0..3)
            .map(|at| with_heads(b, node.input(at)?, counts[at]))
            .collect::<Result<Vec<_>>>()?,
        None => {
            let packed = with_heads(b, node.input(0)?, counts.iter().sum::<i64>())?;
            split_into(b, &packed, 1, &Size::list(&counts))?
        }
    };
    let (length, total) = (operands[0].size(2).clone(), b.count_in(node.input(6)?)?);
    let lasts = b.reshape(node.input(5)?, &operands[0].shape()[..1])?;
    // In the first call, shorter sequences are padded at their ends.
    let past_length = |sequence: &Expr| {
        Expr::index(&total)
            .ne(&length)
            .select(lasts.at([sequence]).cast(DType::Index) + 1 - &length, 0)
    };
    if node.flag("do_rotary") {
        let positions = node
            .optional(9)
            .map_or(positions_from(b, &operands[0], past_length), |given| Ok(given.clone()))?;
        let angles = angles_at(b, node, [node.input(7)?, node.input(8)?], Some(&positions))?;
        for operand in &mut operands[..2] {
            *operand = rotate(b, operand, angles.each_ref(), node.flag("rotary_interleaved"))?;
        }
    }
    for (new, past) in operands[1..].iter_mut().zip([node.optional(3), node.optional(4)]) {
        let past = past
            .map_or(b.full(&replaced(new.shape(), 2, 0.into()), 0, new.dtype()), |past| {
                Ok(past.clone())
            })?;
        let capacity = b.size_max(&total, &past.sizes::<4>()?[2]);
        let past = with_length(b, &past, 2, &capacity)?;
        let past = b.with_shape(&past, &replaced(new.shape(), 2, capacity))?;
        *new = b.compute(past.shape(), |index| {
            let offset = &index[2] - past_length(&index[0]);
            let fresh = new.at(replaced(index, 2, offset.clamp(0, new.size(2) - 1)));
            offset.lt(0).select(past.at(index), offset.lt(new.size(2)).select(fresh, 0))
        })?;
    }
    let (query, window) = (&operands[0], node.int("local_window_size", -1));
    let [key, value] = [
        b.narrow(&operands[1], 2, Span::new(0, &total))?,
        b.narrow(&operands[2], 2, Span::new(0, &total))?,
    ];
    let bias = node
        .optional(10)
        .map(|bias| b.aligned(bias, &replaced(query.shape(), 3, total.clone())))
        .transpose()?;
    let mixed = b.attention(query, &key, &value, |product, index| {
        let (wide, behind) = (product.dtype(), &index[2] + past_length(&index[0]) - &index[3]);
        let score = capped(node, product * scale_of(node, query.size(3), wide));
        let score =
            bias.iter().fold(score, |score, bias| score + bias.broadcast_at(index).cast(wide));
        let conditions = [
            Some(index[3].le(lasts.at(&index[..1]))),
            (node.int("causal", 1) != 0).then(|| behind.ge(0)),
            (window >= 0).then(|| behind.lt(window)),
        ];
        conditions.into_iter().flatten().fold(score, masked)
    })?;
    operands[0] = without_heads(b, &mixed)?;
    Ok(operands)
}
