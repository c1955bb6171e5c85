//! Sequences and optionals. They exist only while reading, so lengths and positions must be known then.

use super::prelude::*;
use super::shapes::split_into;

pub const OPS: Table = &[
    ("ConcatFromSequence", One(concat)),
    ("Optional", Any(|_, node| Ok(first(node).clone()))),
    (
        "OptionalGetElement",
        Any(|_, node| {
            Some(first(node).clone())
                .filter(|it| *it != Item::Absent)
                .ok_or_else(|| error!("the optional is empty"))
        }),
    ),
    (
        "OptionalHasElement",
        One(|_, node| Ok(Tensor::scalar(i64::from(*first(node) != Item::Absent), DType::Bool))),
    ),
    ("SequenceAt", One(|_, node| Ok(sequence(node)?[position(node, 1, 0)?].clone()))),
    ("SequenceConstruct", Any(|_, node| node.all_inputs().map(Item::Sequence))),
    ("SequenceEmpty", Any(|_, _| Ok(Item::Sequence(Vec::new())))),
    (
        "SequenceErase",
        Any(|_, node| Ok(Item::Sequence(spliced(sequence(node)?, position(node, 1, 0)?, &[])))),
    ),
    ("SequenceInsert", Any(insert)),
    ("SequenceLength", One(|_, node| Ok(Tensor::scalar(sequence(node)?.len() as i64, DType::I64)))),
    ("SplitToSequence", Any(split)),
];

const MAX_LENGTH: usize = 1 << 12;

fn first<'n>(node: &'n Node) -> &'n Item {
    node.inputs.first().unwrap_or(&Item::Absent)
}

fn sequence<'n>(node: &'n Node) -> Result<&'n [Tensor]> {
    if let Item::Sequence(all) = first(node) { Ok(all) } else { bail!("it needs a sequence") }
}

/// One of the sequence's positions and `beyond` more, which is the last by default.
fn position(node: &Node, input: usize, beyond: i64) -> Result<usize> {
    let length = sequence(node)?.len() as i64;
    let given =
        node.optional(input).map_or(Some(length + beyond - 1), |it| it.as_uniform()?.as_int());
    let Some(given) = given else { bail!("the position must be known before the model runs") };
    ensure!(
        (-length..length + beyond).contains(&given),
        "the position {given} is out of range for {length} tensors"
    );
    Ok(if given < 0 { given + length } else { given } as usize)
}

fn insert(_: &mut Builder, node: &Node) -> Result<Item> {
    let mut all = sequence(node)?.to_vec();
    ensure!(all.len() < MAX_LENGTH, "a sequence can have at most {MAX_LENGTH} tensors");
    all.insert(position(node, 2, 1)?, node.input(1)?.clone());
    Ok(Item::Sequence(all))
}

fn concat(b: &mut Builder, node: &Node) -> Result<Tensor> {
    let (all, is_new) = (sequence(node)?, node.flag("new_axis"));
    let axis = crate::ops::axis_among(
        node.int("axis", 0),
        all.first().map_or(0, Tensor::rank) + usize::from(is_new),
    )?;
    if is_new { b.stack(all, axis) } else { b.concat(all, axis) }
}

fn split(b: &mut Builder, node: &Node) -> Result<Item> {
    let (x, given) = (node.input(0)?, node.optional(1));
    let (axis, mut lengths) =
        (node.axis(x, 0)?, given.map_or(Ok(vec![1.into()]), |it| b.sizes_in(it))?);
    if given.is_none_or(|it| it.rank() == 0) {
        let (length, size) = (lengths[0].clone(), x.size(axis));
        let count = b
            .size_ceil_div(size, &length)
            .as_const()
            .filter(|count| (0..=MAX_LENGTH as i64).contains(count));
        let Some(count) = count else {
            bail!(
                "the number of parts must be known before the model runs, and at most {MAX_LENGTH}"
            )
        };
        lengths = (0..count).map(|part| b.size_min(&length, size - &length * part)).collect();
    }
    let mut parts = split_into(b, x, axis, &lengths)?;
    if given.is_none() && node.int("keepdims", 1) == 0 {
        parts = parts.iter().map(|part| b.squeeze(part, axis)).collect::<Result<_>>()?;
    }
    Ok(Item::Sequence(parts))
}
