//! The ops that hold graphs: `If`, `Loop`, `Scan` and `SequenceMap`.

use super::file::proto::GraphProto;
use super::graph::Reader;
use super::node::{Item, Node};
use crate::builder::Builder;
use crate::error::Result;
use crate::values::{DType, Expr, Number, Size, Tensor};

fn graph_of<'a>(node: &Node<'a>, name: &str) -> Result<&'a GraphProto> {
    node.attribute(name)
        .and_then(|it| it.g.as_deref())
        .ok_or_else(|| error!("it needs a graph `{name}`"))
}

fn tensors(items: &[Item]) -> Result<Vec<Tensor>> {
    items.iter().map(|item| item.tensor().cloned()).collect()
}

fn items(tensors: &[Tensor]) -> Vec<Item> {
    tensors.iter().cloned().map(Item::Tensor).collect()
}

fn known_truth(condition: &Tensor) -> Option<bool> {
    Some(condition.as_uniform().and_then(Number::as_int)? != 0)
}

impl<'a> Reader<'a> {
    pub fn control(&mut self, b: &mut Builder, node: &Node<'a>) -> Result<Vec<Item>> {
        match node.proto.op_type.as_str() {
            "If" => self.choose(b, node),
            "Loop" => self.iterate(b, node),
            "Scan" if node.version < 9 => Ok(items(&self.scan_batches(b, node)?)),
            "Scan" => Ok(items(&self.scan(b, node, &node.all_inputs()?)?)),
            _ => self.map_sequences(b, node),
        }
    }

    fn choose(&mut self, b: &mut Builder, node: &Node<'a>) -> Result<Vec<Item>> {
        let (arms, condition) =
            ([graph_of(node, "else_branch")?, graph_of(node, "then_branch")?], node.input(0)?);
        if let Some(holds) = known_truth(condition) {
            return self.graph(b, arms[usize::from(holds)], Vec::new());
        }
        let results = b.branch(&condition.item(), |b, holds| {
            tensors(&self.graph(b, arms[usize::from(holds)], Vec::new())?)
        })?;
        Ok(items(&results))
    }

    /// One trip of a `Loop`: its condition as a scalar, then its other outputs.
    fn trip(
        &mut self,
        b: &mut Builder,
        body: &'a GraphProto,
        trip: &Size,
        carried: Vec<Item>,
    ) -> Result<(Tensor, Vec<Item>)> {
        let (count, leading) = (
            carried.len(),
            [Tensor::scalar(trip.clone(), DType::I64), Tensor::scalar(1, DType::Bool)],
        );
        let mut outputs = self.graph(b, body, [items(&leading), carried].concat())?;
        ensure!(outputs.len() > count, "its body must give a condition, and all that it carries");
        Ok((b.reshape(outputs.remove(0).tensor()?, &[])?, outputs))
    }

    fn iterate(&mut self, b: &mut Builder, node: &Node<'a>) -> Result<Vec<Item>> {
        let (body, carried) = (graph_of(node, "body")?, node.inputs.get(2..).unwrap_or_default());
        let limit = node.optional(0).map(|limit| b.size_of(&limit.item())).transpose()?;
        let begins =
            node.optional(1).map_or(Ok(Tensor::scalar(1, DType::Bool)), |it| b.reshape(it, &[]))?;
        let Ok(starts) = tensors(carried) else {
            return self.unroll(b, body, limit, begins, carried.to_vec());
        };

        let mut may_break = known_truth(&begins) != Some(true);
        b.probe_loop(&starts, |b, trip, carried| {
            let (goes_on, outputs) = self.trip(b, body, trip, items(carried))?;
            may_break |= known_truth(&goes_on) != Some(true);
            tensors(&outputs)
        })?;
        if let Some(count) = limit.as_ref().filter(|_| !may_break) {
            let results = b.repeat_stacking(count, &starts, |b, trip, carried| {
                tensors(&self.trip(b, body, trip, items(carried))?.1)
            })?;
            return Ok(items(&results));
        }
        let allows = |b: &mut Builder, condition: &Tensor, trip: Size| match &limit {
            Some(limit) => b.map([condition], |[goes_on]| goes_on & Expr::index(trip).lt(limit)),
            None => Ok(condition.clone()),
        };
        let starts = [vec![allows(b, &begins, 0.into())?], starts].concat();
        let results = b.repeat_while_stacking(&starts, |b, trip, carried| {
            let (goes_on, outputs) = self.trip(b, body, trip, items(&carried[1..]))?;
            Ok([vec![allows(b, &goes_on, trip + 1)?], tensors(&outputs)?].concat())
        })?;
        Ok(items(&results[1..]))
    }

    /// A loop that carries a sequence is written out, since a sequence has a fixed length.
    fn unroll(
        &mut self,
        b: &mut Builder,
        body: &'a GraphProto,
        limit: Option<Size>,
        mut goes_on: Tensor,
        mut carried: Vec<Item>,
    ) -> Result<Vec<Item>> {
        let unknown = || {
            error!(
                "a loop that carries a sequence needs a number of trips that is known before the model runs"
            )
        };
        let limit = limit.map_or(Some(i64::MAX), |limit| limit.as_const()).ok_or_else(unknown)?;
        let mut stacks = vec![Vec::new(); body.output.len().saturating_sub(1 + carried.len())];
        for trip in 0..limit {
            if !known_truth(&goes_on).ok_or_else(unknown)? {
                break;
            }
            let count = carried.len();
            (goes_on, carried) = self.trip(b, body, &trip.into(), carried)?;
            stacks
                .iter_mut()
                .zip(tensors(&carried.split_off(count))?)
                .for_each(|(stack, entry)| stack.push(entry));
        }
        for stack in stacks {
            carried.push(Item::Tensor(b.stack(&stack, 0)?));
        }
        Ok(carried)
    }

    fn scan(&mut self, b: &mut Builder, node: &Node<'a>, inputs: &[Tensor]) -> Result<Vec<Tensor>> {
        let (body, scanned) = (graph_of(node, "body")?, node.count("num_scan_inputs")? as usize);
        ensure!(scanned <= inputs.len(), "it has fewer inputs than `num_scan_inputs`");
        let (states, sources) = inputs.split_at(inputs.len() - scanned);
        let directions = if node.version < 9 { "directions" } else { "scan_input_directions" };
        let (axes, backward) =
            (node.ints_or("scan_input_axes", scanned, 0)?, node.ints_or(directions, scanned, 0)?);
        let axes: Vec<_> = sources
            .iter()
            .zip(axes)
            .map(|(source, axis)| source.axis(axis))
            .collect::<Result<_>>()?;
        let count = sources[0].size(axes[0]).clone();
        for (source, &axis) in sources.iter().zip(&axes) {
            b.require_equal(source.size(axis), &count, "the length of a scanned input")?;
        }
        let mut results = b.repeat_stacking(&count, states, |b, trip, states| {
            let mut inputs = states.to_vec();
            for (at, source) in sources.iter().enumerate() {
                inputs.push(b.pick(
                    source,
                    axes[at],
                    if backward[at] == 0 { trip.clone() } else { &count - 1 - trip },
                )?);
            }
            tensors(&self.graph(b, body, items(&inputs))?)
        })?;
        let stacks = &mut results[states.len()..];
        let (axes, backward) = (
            node.ints_or("scan_output_axes", stacks.len(), 0)?,
            node.ints_or("scan_output_directions", stacks.len(), 0)?,
        );
        for (at, stack) in stacks.iter_mut().enumerate() {
            let ordered = if backward[at] == 0 { stack.clone() } else { b.flip(stack, 0)? };
            *stack = b.move_axis(&ordered, 0, ordered.axis(axes[at])?)?;
        }
        Ok(results)
    }

    /// In opset 8, each operand has a batch as its first axis.
    fn scan_batches(&mut self, b: &mut Builder, node: &Node<'a>) -> Result<Vec<Tensor>> {
        ensure!(node.optional(0).is_none(), "`sequence_lens` is not supported");
        let (first, inputs) = (node.input(1)?, tensors(&node.inputs[1..])?);
        b.repeat_stacking(first.size(first.axis(0)?), &[], |b, entry, _| {
            let own: Vec<_> =
                inputs.iter().map(|input| b.pick(input, 0, entry)).collect::<Result<_>>()?;
            self.scan(b, node, &own)
        })
    }

    fn map_sequences(&mut self, b: &mut Builder, node: &Node<'a>) -> Result<Vec<Item>> {
        let Some(Item::Sequence(first)) = node.inputs.first() else { bail!("it needs a sequence") };
        let body = graph_of(node, "body")?;
        let mut results = vec![Vec::new(); body.output.len()];
        for position in 0..first.len() {
            let entry = |input: &Item| match input {
                Item::Sequence(all) => {
                    all.get(position).cloned().map_or(Item::Absent, Item::Tensor)
                }
                other => other.clone(),
            };
            let outputs =
                tensors(&self.graph(b, body, node.inputs.iter().map(entry).collect())?)?;
            results.iter_mut().zip(outputs).for_each(|(all, output)| all.push(output));
        }
        Ok(results.into_iter().map(Item::Sequence).collect())
    }
}
