//! A kernel in which a team of threads takes each row, as softmax and normalisations need.
//!
//! The team walks along the row, each thread with its own runs. A sum that belongs to the whole row
//! is split among them, and joined by shuffles within each warp and through shared memory between
//! warps. A short row is spelled out, so it is loaded once and stays in registers.

use super::RUN;
use super::group::{Group, result_loops};
use super::kernel::{Axis, Kernel, Place, Point, check_grid};
use tilewright_analysis::dependence::{combiner, neutral_element};
use tilewright_ir::dialects::arith;
use tilewright_ir::dialects::gpu::{self, Launch, ShuffleMode, WARP_SIZE};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, Mapping, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;
use tilewright_transforms::gpu::when;
use tilewright_transforms::refusal::{Refusable, refuse};

/// A thread spells out up to this many elements of a row.
const MAX_HELD: i64 = 64;

#[derive(Clone, Debug)]
pub struct Rows {
    /// The loops of the root that count rows.
    pub loops: Vec<i64>,
    /// The threads for each row.
    pub team: i64,
    pub threads: i64,
}

#[derive(Clone)]
pub struct Team {
    size: i64,
    /// How many teams a block has.
    count: i64,
    /// The indices of the row. An element that depends on no others is the same for the whole team.
    row: Vec<Value>,
}

impl Rows {
    pub fn apply(&self, rw: &mut Rewriter, group: &Group) -> Refusable<Launch> {
        let (root, extents, &Self { team, threads, .. }) =
            (group.root, group.root.static_extents(rw), self);
        if team < 2 || team.count_ones() != 1 || threads % team.max(WARP_SIZE) != 0 {
            let reason =
                format!("teams of {team} do not fill the warps of a block of {threads} threads");
            return refuse(
                rw,
                "launch",
                root.0,
                reason,
                "give a power of two from 2 on, and a multiple of it and of 32",
            );
        }
        if let Some(dim) = self.loops.iter().find(|&&dim| !(0..extents.len() as i64).contains(&dim))
        {
            return refuse(
                rw,
                "launch",
                root.0,
                format!("it has no loop d{dim}"),
                "list some of its parallel loops",
            );
        }
        let (rows, columns) =
            result_loops(rw, root).into_iter().partition(|&dim| self.loops.contains(&(dim as i64)));
        let [rows, columns] = [rows, columns].map(|loops| Axis::new(loops, &extents));
        let count = (threads / team).max(1);
        let blocks = (rows.len() - 1) / count + 1;
        check_grid(rw, group, blocks, threads)?;

        let mut kernel = Kernel::new(rw, group, blocks, threads);
        let own = if count == 1 { 0.into() } else { kernel.thread.floor_div(team) };
        let row = kernel.place(rw, &rows.extents, kernel.block * count + own, blocks * count);
        let values = row.indices.iter().flat_map(|&index| kernel.terms.used(index)).collect();
        kernel.team = Some(Team { size: team, count, row: values });
        let mut point = vec![AffineExpr::constant(0); extents.len()];
        rows.set(&mut point, &row);
        if columns.loops.is_empty() {
            let is_first = kernel.is_below(rw, kernel.thread % team, 1);
            kernel.produce(rw, vec![(point, [row.is_inside, Some(is_first)])]);
            return Ok(kernel.finish(rw));
        }
        kernel.sweep(rw, &columns, team, Vec::new(), &mut |kernel, rw, places, _| {
            let at = |place: Place| {
                columns.set(&mut point, &place);
                (point.clone(), [row.is_inside, place.is_inside])
            };
            kernel.produce(rw, places.into_iter().map(at).collect());
            Vec::new()
        });
        Ok(kernel.finish(rw))
    }
}

/// Takes some places of a row, and the values that are carried along it.
type Visit<'v, 'a> =
    dyn FnMut(&mut Kernel<'a>, &mut Rewriter, Vec<Place>, Vec<Value>) -> Vec<Value> + 'v;

impl<'a> Kernel<'a> {
    /// Visits this thread's share of `axis`.
    fn sweep(
        &mut self,
        rw: &mut Rewriter,
        axis: &Axis,
        team: i64,
        carried: Vec<Value>,
        visit: &mut Visit<'_, 'a>,
    ) -> Vec<Value> {
        let length = if axis.extents.last().is_some_and(|last| last % RUN == 0) { RUN } else { 1 };
        let (rounds, member) = ((axis.len() / length - 1) / team + 1, self.thread % team);
        let mut places = Vec::new();
        // The first round always stands outside a loop, and with it the sums that all rounds need.
        let spelled_out = if rounds * length <= MAX_HELD { rounds } else { 1 };
        for round in 0..spelled_out {
            places.extend(self.run(rw, axis, (member + round * team, (round + 1) * team), length));
        }
        let carried = visit(self, rw, places, carried);
        if spelled_out == rounds {
            return carried;
        }
        self.repeat(rw, 1..rounds, &carried, |kernel, rw, round, carried| {
            let places = kernel.run(rw, axis, (member + round * team, rounds * team), length);
            visit(kernel, rw, places, carried)
        })
    }

    /// The sum of `op` over `axis`, if the whole team wants it and it can be taken in any order.
    pub(super) fn sum_together(
        &mut self,
        rw: &mut Rewriter,
        op: Structured,
        axis: &Axis,
        point: &Point,
        inits: &[Value],
    ) -> Option<Value> {
        let team = self.team.clone().filter(|_| !axis.loops.is_empty() && self.depth == 0)?;
        let is_common = point
            .iter()
            .flat_map(|&index| self.terms.used(index))
            .all(|value| team.row.contains(&value));
        let &[init] = inits else { return None };
        let combine = combiner(rw, op, 0).filter(|_| is_common && !rw.ty(init).is_index())?;
        let neutral = neutral_element(rw, combine)?;
        let (neutral, mut point) = (emit::constant(rw, neutral), point.clone());
        let partial =
            self.sweep(rw, axis, team.size, vec![neutral], &mut |kernel, rw, places, mut sums| {
                for place in places {
                    axis.set(&mut point, &place);
                    let arguments = [kernel.inputs(rw, op, &point), sums.clone()].concat();
                    let next = kernel.apply_body(rw, op, &arguments, &point)[0];
                    sums[0] = place.is_inside.map_or(next, |is_inside| {
                        emit::arithmetic(rw, arith::Select::KIND, &[is_inside, next, sums[0]])
                    });
                }
                sums
            });
        let total = self.join(rw, &team, combine, partial[0]);
        Some(combined(rw, combine, init, total))
    }

    /// Gives every thread of the team the combination of all their values.
    fn join(&mut self, rw: &mut Rewriter, team: &Team, combine: Op, mut value: Value) -> Value {
        let (ty, width) = (rw.ty(value), emit::number(rw, WARP_SIZE as f64, Type::int(32)));
        for bit in 0..team.size.min(WARP_SIZE).ilog2() {
            let offset = emit::number(rw, f64::from(1 << bit), Type::int(32));
            let other =
                gpu::Shuffle::build(rw, ty, Type::bool(), value, offset, width, ShuffleMode::Xor)
                    .result(rw);
            value = combined(rw, combine, value, other);
        }
        let warps = team.size / WARP_SIZE;
        if warps <= 1 {
            return value;
        }
        let totals = self.shared(rw, &[team.count * warps], ty);
        let is_first = self.is_below(rw, self.thread % WARP_SIZE, 1);
        when(rw, Some(is_first), |rw| {
            self.store(rw, value, totals, &[self.thread.floor_div(WARP_SIZE)])
        });
        gpu::Barrier::build(rw);
        let first = self.thread.floor_div(team.size) * warps;
        let totals: Vec<_> =
            (0..warps).map(|warp| self.load(rw, totals, &[first + warp])).collect();
        totals.into_iter().reduce(|a, b| combined(rw, combine, a, b)).unwrap_or(value)
    }
}

fn combined(rw: &mut Rewriter, combine: Op, a: Value, b: Value) -> Value {
    let copy = rw.clone_op(combine, &mut Mapping::of(rw.operands(combine), &[a, b]));
    rw.result(copy, 0)
}
