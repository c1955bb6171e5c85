//! Turns gathers into loads of rows, where all channels look up the same places.
//!
//!     y[c, i] = x[c, at[i]]   =>   t = transpose(x); u[i, c] = t[at[i], c]; y = transpose(u)
//!
//! The two transposes cost less than a load for each lane.

use super::draft::{Draft, Operand, Replica};
use rustc_hash::FxHashMap;
use tilewright_analysis::dependence::{LoopsBehind, loops_behind};
use tilewright_ir::dialects::{linalg, tensor};
use tilewright_ir::interfaces::{Structured, inverse_permutation, is_pure};
use tilewright_ir::{AffineMap, Ir, Op, Rewriter, Value};
use tilewright_transforms::emit;

/// Fewer channels than this do not fill a vector.
const LEAST_CHANNELS: i64 = 8;
/// A table is not worth transposing if it has more times as many places as are looked up.
const MOST_UNREAD: i64 = 4;

/// A lookup, and which of its indices is the channel.
struct Lookup {
    op: Op,
    position: usize,
}

pub fn channels_last(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let old = Draft::of(rw, op);
    let &[output] = &old.outputs[..] else { return None };
    let is_plain = op.is_all_parallel(rw)
        && output.map.is_permutation()
        && !op.reads_operand(rw, old.inputs.len())
        && is_pure(rw, op.0);
    let loops = output.map.as_projected_permutation().filter(|_| is_plain)?;
    let (&lane, outer) = loops.split_last()?;
    let behind = loops_behind(rw, op);
    let (channel, lookups) = outer.iter().rev().find_map(|&channel| {
        Some((channel, lookups_by_channel(rw, op, &behind, channel, lane)?))
    })?;

    let mut tables = FxHashMap::default();
    for lookup in &lookups {
        let table = rw.operand(lookup.op, 0);
        let order = moved_last(rw.ty(table).rank(), lookup.position);
        tables
            .entry((table, lookup.position))
            .or_insert_with(|| emit::transposed(rw, table, &order));
    }
    let order = moved_last(loops.len(), output.map.position_of_dim(channel)?);
    let sizes = emit::dims_as_typed(rw, output.value);
    let sizes: Vec<_> = order.iter().map(|&position| sizes[position as usize]).collect();
    let map =
        AffineMap::picking(loops.len(), order.iter().map(|&position| loops[position as usize]));
    let blank = emit::empty(rw, &sizes, rw.ty(output.value).element());

    let draft = Draft { outputs: vec![Operand { value: blank, map }], ..old };
    let new = draft.build(rw, |rw, inputs, _| {
        let mut body = Replica::new(rw, op, inputs);
        for lookup in &lookups {
            let (table, mut indices) =
                (rw.operand(lookup.op, 0), rw.operands(lookup.op)[1..].to_vec());
            indices[lookup.position..].rotate_left(1);
            let indices: Vec<_> = indices.iter().map(|&index| body.get(rw, index).into()).collect();
            let element = emit::load(rw, tables[&(table, lookup.position)], &indices);
            body.mapping.insert(rw.result(lookup.op, 0), element);
        }
        vec![body.get(rw, rw.yielded(op.body(rw))[0])]
    });
    let back = inverse_permutation(&order);
    let restored = emit::transpose(rw, rw.result(new, 0), output.value, &back);
    rw.replace_op_with(op.0, restored);
    Some(new)
}

fn moved_last(rank: usize, position: usize) -> Vec<i64> {
    let mut order: Vec<_> = (0..rank as i64).collect();
    order[position..].rotate_left(1);
    order
}

/// The lookups of `op` that depend on `channel`, if each would be a gather along `lane` and can be a
/// row along `channel`, and nothing else in the body minds.
fn lookups_by_channel(
    ir: &Ir,
    op: Structured,
    behind: &LoopsBehind,
    channel: usize,
    lane: usize,
) -> Option<Vec<Lookup>> {
    let extents = op.static_extents(ir);
    let reads_channel = |map: &AffineMap| map.uses_dim(channel) && map.uses_dim(lane);
    if extents[channel] < LEAST_CHANNELS
        || op.maps(ir)[..op.inputs(ir).len()].iter().any(reads_channel)
    {
        return None;
    }
    let follows =
        |value: Value, dim: usize| behind.get(&value).is_some_and(|loops| loops.contains(&dim));
    let loop_of = |index: Value| Some(ir.defined_by::<linalg::Index>(index)?.dim(ir) as usize);
    let lookup = |extract: Op| {
        let (table, indices) = (ir.operand(extract, 0), &ir.operands(extract)[1..]);
        let position = indices.iter().position(|&index| loop_of(index) == Some(channel))?;
        let mut places = (0..indices.len()).filter(|&at| loop_of(indices[at]).is_none());
        // Places that depend on the lanes alone mostly lie close together, as those of a resize do.
        let is_scattered = |&index: &Value| {
            follows(index, lane) && loop_of(index).is_none() && behind[&index].len() > 1
        };
        let plane =
            places.try_fold(1i64, |all, at| all.checked_mul(ir.ty(table).shape()[at].max(0)))?;
        let others = (0..extents.len())
            .filter(|&dim| !indices.iter().any(|&index| loop_of(index) == Some(dim)));
        let points = others.map(|dim| extents[dim].max(0)).fold(1, i64::saturating_mul);
        let suits = indices.iter().filter(|&&index| follows(index, channel)).count() == 1
            && indices.iter().any(is_scattered)
            && !ir.is_defined_inside(table, op.0)
            && ir.ty(table).shape()[position] == extents[channel]
            && (1..=points.saturating_mul(MOST_UNREAD)).contains(&plane);
        suits.then_some(Lookup { op: extract, position })
    };
    let extracts = ir.children(op.0).filter(|&inner| ir.is::<tensor::Extract>(inner));
    let by_channel = extracts.filter(|&extract| follows(ir.result(extract, 0), channel));
    by_channel.map(lookup).collect::<Option<Vec<_>>>().filter(|lookups| !lookups.is_empty())
}
