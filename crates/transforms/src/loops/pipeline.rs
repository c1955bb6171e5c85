//! Software pipelining: starts the reads of later iterations while earlier ones still compute.
//!
//! Each op gets a cycle: that at which its operands are ready, where a read takes `read_latency`
//! cycles and any other op one. Its stage is that cycle divided by the interval. In round `t` an op
//! of stage `s` runs for iteration `t - s`; the rounds in which all stages run stay a loop.

use super::counted::Counted;
use super::dependence::shared_buffer;
use super::jam::known_touches;
use crate::emit::{self, Range};
use crate::refusal::{Refusable, Safety, refuse};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{memref, vector};
use tilewright_ir::{Ir, Mapping, Mixed, Op, Rewriter, Value};

/// How many ops the rounds before and after the loop may hold.
const MAX_PEELED_OPS: i64 = 1_000_000;

/// An op of the body, and the values of the body that it uses.
struct Staged {
    op: Op,
    cycle: i64,
    stage: i64,
    needs: Vec<Value>,
}

fn stages(ir: &Ir, looped: Op, interval: i64, read_latency: i64) -> Vec<Staged> {
    let (mut ready, mut staged) = (FxHashMap::<Value, i64>::default(), Vec::new());
    for op in ir.ops(ir.body(looped)).filter(|&op| ir.next_op(op).is_some()) {
        let mut needs = [ir.operands(op), &ir.captured_values(op)].concat();
        // An op before the loop counts as one in cycle zero.
        let outside = |need: Value| i64::from(ir.defining_op(need).is_some());
        let cycle = needs
            .iter()
            .map(|&need| ready.get(&need).copied().unwrap_or(outside(need)))
            .max()
            .unwrap_or(0);
        needs.retain(|need| ready.contains_key(need));
        let latency = if ir.is::<vector::TransferRead>(op) || ir.is::<memref::Load>(op) {
            read_latency
        } else {
            1
        };
        ready.extend(ir.results(op).iter().map(|&result| (result, cycle.saturating_add(latency))));
        staged.push(Staged { op, cycle, stage: cycle / interval, needs });
    }
    staged.sort_by_key(|entry| entry.cycle % interval);
    staged
}

/// The copies made so far, by original and iteration.
type Versions = FxHashMap<(Value, i64), Value>;

/// Returns the loop over the full rounds.
pub fn pipeline(
    rw: &mut Rewriter,
    op: Op,
    interval: i64,
    read_latency: i64,
    safety: Safety,
) -> Refusable<Op> {
    let looped = Counted::expect(rw, "pipeline", op)?;
    if interval < 1 || read_latency < 1 {
        return refuse(
            rw,
            "pipeline",
            op,
            format!("the interval {interval} or the latency {read_latency} is not positive"),
            "give both at least 1",
        );
    }
    let staged = stages(rw, op, interval, read_latency);
    let last = staged.iter().map(|entry| entry.stage).max().unwrap_or(0);
    let is_plain = rw.results(op).is_empty() && rw.ty(looped.variable(rw)).is_index();
    let size = last.saturating_mul(rw.preorder(op).len() as i64);
    let Some(trips) =
        looped.trip_count(rw).filter(|&trips| is_plain && trips > last && size <= MAX_PEELED_OPS)
    else {
        let reason = format!(
            "that needs an index loop that carries nothing, with a constant number of iterations above {last}"
        );
        return refuse(rw, "pipeline", op, reason, "bufferize first, or raise the interval");
    };
    let (range, variable) = (looped.range(rw), looped.variable(rw));
    safety.require(|| {
        let touches = known_touches(rw, "pipeline", op, op)?;
        let cycle_of = |inner: Op| {
            staged.iter().find(|entry| rw.contains(entry.op, inner)).map(|entry| entry.cycle)
        };
        let overtakes = touches.iter().enumerate().any(|(at, a)| {
            touches[at + 1..].iter().any(|b| a.clashes(rw, b) && cycle_of(a.op) > cycle_of(b.op))
        });
        match overtakes
            || shared_buffer(rw, op, range.step.as_const().unwrap_or(1), &touches).is_some()
        {
            true => refuse(
                rw,
                "pipeline",
                op,
                "a read could overtake the write that it should see",
                "write to a buffer that the loop does not read",
            ),
            false => Ok(()),
        }
    })?;

    // `now` is the induction variable of the iteration that starts in this round.
    let round = |rw: &mut Rewriter,
                 versions: &mut Versions,
                 time: i64,
                 now: Mixed,
                 stages: std::ops::RangeInclusive<i64>| {
        for entry in staged.iter().filter(|entry| stages.contains(&entry.stage)) {
            let (iteration, [at, step]) = (time - entry.stage, emit::variables());
            let own = emit::apply(rw, at - step * entry.stage, &[now, range.step]);
            let mut mapping = Mapping::of(&[variable], &[emit::value(rw, own)]);
            entry.needs.iter().for_each(|&need| mapping.insert(need, versions[&(need, iteration)]));
            rw.clone_op(entry.op, &mut mapping);
            versions.extend(
                rw.results(entry.op)
                    .iter()
                    .map(|&result| ((result, iteration), mapping.get(result))),
            );
        }
    };
    let at_time = |rw: &mut Rewriter, time: i64| {
        let [lower, step] = emit::variables();
        emit::apply(rw, lower + step * time, &[range.lower, range.step])
    };
    // What a round takes over from earlier ones, each with how many iterations back it belongs.
    let stage_of = |value: Value| {
        staged
            .iter()
            .find(|entry| Some(entry.op) == rw.defining_op(value))
            .map_or(0, |entry| entry.stage)
    };
    let uses =
        staged.iter().flat_map(|entry| entry.needs.iter().map(move |&need| (need, entry.stage)));
    let mut live: Vec<_> = uses
        .flat_map(|(need, stage)| (stage_of(need) + 1..=stage).map(move |age| (need, age)))
        .collect();
    live.sort();
    live.dedup();
    let keys = |time: i64| live.iter().map(move |&(value, age)| (value, time - age));

    let mut versions = Versions::default();
    for time in 0..last {
        let now = at_time(rw.before(op), time);
        round(rw, &mut versions, time, now, 0..=time);
    }
    let (inits, lower) =
        (keys(last).map(|key| versions[&key]).collect::<Vec<_>>(), at_time(rw.before(op), last));
    let kernel = emit::for_loop(rw, Range { lower, ..range }, &inits, |rw, now, carried| {
        let mut versions = keys(0).zip(carried.iter().copied()).collect();
        round(rw, &mut versions, 0, now.into(), 0..=last);
        keys(1).map(|key| versions[&key]).collect()
    });
    let mut versions = keys(trips).zip(kernel.results(rw).iter().copied()).collect();
    for late in 0..last {
        let now = at_time(rw, trips + late);
        round(rw, &mut versions, trips + late, now, late + 1..=last);
    }
    rw.replace_op_with(op, kernel.0);
    Ok(kernel.0)
}
