//! The threads of one GPU block.
//!
//! Threads meet at barriers and shuffles. Between two meetings each runs alone, one after another.
//! A loop or a branch that holds a meeting is followed for all its threads at once, so nothing has
//! to be suspended: a thread is only the values that it has defined in such blocks.

use rustc_hash::{FxHashMap, FxHashSet};
use tilewright_ir::dialects::gpu::{self, Launch, ShuffleMode, WARP_SIZE};
use tilewright_ir::dialects::scf;
use tilewright_ir::{Block, Ir, Op, Value, match_op};

use crate::data::{Data, element, static_sizes};
use crate::fault::{Result, fault};
use crate::machine::Machine;
use crate::ops::{Steps, new_buffer};
use crate::tracking::{Task, Tracker, Workers};
use crate::view::{Owner, View};

/// What ops see of the launch that they run in.
#[derive(Default)]
pub(crate) struct Context {
    /// The twelve index arguments of the running thread.
    pub indices: Option<[i64; 12]>,
    /// The one buffer that each allocation in workgroup memory gives to all threads of the block.
    pub shared: FxHashMap<Op, View>,
}

struct Thread {
    indices: [i64; 12],
    /// What it holds for each of [`Team::names`], while another thread runs.
    values: Vec<Data>,
    task: Task,
}

pub(crate) struct Team {
    launch: Launch,
    threads: Vec<Thread>,
    /// The barriers and shuffles, and the loops and branches around them.
    meetings: FxHashSet<Op>,
    /// The values that can live across a meeting.
    names: Vec<Value>,
    /// The tracker's fork for the time since the last barrier.
    phase: Option<(Tracker, usize)>,
}

/// The values of `block` that a thread still needs after others have had their turn.
fn lasting(ir: &Ir, block: Block, meetings: &FxHashSet<Op>) -> Vec<Value> {
    // Each meeting and the terminator count as a stretch of their own.
    let (mut stretches, mut stretch) = (FxHashMap::default(), 0);
    for op in ir.ops(block) {
        let stands_alone = usize::from(meetings.contains(&op) || ir.next_op(op).is_none());
        stretches.insert(op, stretch + stands_alone);
        stretch += 2 * stands_alone;
    }
    let lasts = |op: Op, value: Value| {
        let is_elsewhere = |user| {
            ir.ancestor_in(user, block).is_none_or(|user| stretches[&user] != stretches[&op])
        };
        meetings.contains(&op) || ir.users(value).any(is_elsewhere)
    };
    let results =
        ir.ops(block).flat_map(|op| ir.results(op).iter().filter(move |&&value| lasts(op, value)));
    ir.arguments(block).iter().chain(results).copied().collect()
}

impl Team {
    pub fn new(ir: &Ir, launch: Launch, grid: [i64; 3], block: [i64; 3]) -> Self {
        let mut meetings = FxHashSet::default();
        let has_one_block = ir.blocks(launch.body(ir)).len() == 1;
        for op in ir.preorder(launch.0).into_iter().filter(|_| has_one_block) {
            let outer = || ir.ancestors(op).take_while(|&outer| outer != launch.0);
            let can_follow = |outer: Op| ir.is::<scf::For>(outer) || ir.is::<scf::If>(outer);
            if (ir.is::<gpu::Barrier>(op) || ir.is::<gpu::Shuffle>(op))
                && outer().skip(1).all(can_follow)
            {
                meetings.extend(outer());
            }
        }
        let holders =
            ir.preorder(launch.0).into_iter().filter(|op| *op == launch.0 || meetings.contains(op));
        let blocks = holders.flat_map(|op| ir.regions(op)).flat_map(|&region| ir.blocks(region));
        let blocks = blocks.filter(|_| !meetings.is_empty());
        let names: Vec<_> = blocks.flat_map(|&block| lasting(ir, block, &meetings)).collect();
        let thread = |number: i64| {
            let position =
                [number % block[0], number / block[0] % block[1], number / block[0] / block[1]];
            let indices = [[0; 3], position, grid, block];
            Thread {
                indices: std::array::from_fn(|at| indices[at / 3][at % 3]),
                values: vec![Data::Absent; names.len()],
                task: 0,
            }
        };
        let threads = (0..block.iter().product()).map(thread).collect();
        Self { launch, threads, meetings, names, phase: None }
    }

    pub fn run_block(&mut self, m: &mut Machine, position: [i64; 3]) -> Result<()> {
        let (ir, body) = (m.ir, m.ir.body(self.launch.0));
        let [_, shared, private] = self.launch.arguments(ir);
        let buffer = |&name: &Value| {
            Ok(new_buffer(ir.ty(name), &static_sizes(ir.ty(name))?, Owner::Host)?.into())
        };
        let shared = shared.iter().map(buffer).collect::<Result<Vec<Data>>>()?;
        shared.iter().for_each(|buffer| m.watch(buffer));
        m.gpu.shared.clear();
        self.threads.iter_mut().for_each(|thread| thread.indices[..3].copy_from_slice(&position));
        self.next_phase(m);

        let (all, region): (Vec<_>, _) = ((0..self.threads.len()).collect(), self.launch.body(ir));
        let never_meet = self.meetings.is_empty();
        self.each(m, &all, |m| {
            let indices = m.gpu.indices.into_iter().flatten().map(|index| Ok(Data::index(index)));
            let buffers = shared.iter().cloned().map(Ok).chain(private.iter().map(buffer));
            let arguments = indices.chain(buffers).collect::<Result<Vec<_>>>()?;
            match never_meet {
                true => m.run_region(region, arguments).map(drop),
                false => {
                    m.set_all(ir.arguments(body), arguments);
                    Ok(())
                }
            }
        })?;
        if !never_meet {
            self.run_together(m, body, &all)?;
        }
        self.end_phase();
        Ok(())
    }

    fn end_phase(&mut self) {
        if let Some((tracker, fork)) = self.phase.take() {
            tracker.join(fork);
        }
    }

    fn next_phase(&mut self, m: &mut Machine) {
        self.end_phase();
        self.phase = m.fork(self.launch.0, Workers::Threads);
        if let Some((tracker, fork)) = &self.phase {
            for thread in &mut self.threads {
                thread.task = tracker.spawn(*fork, &thread.indices[3..6]);
            }
        }
    }

    /// Runs `work` as each of the `active` threads.
    fn each<T>(
        &mut self,
        m: &mut Machine,
        active: &[usize],
        mut work: impl FnMut(&mut Machine) -> Result<T>,
    ) -> Result<Vec<T>> {
        let run = |&number: &usize| {
            let thread = &mut self.threads[number];
            self.phase.iter().for_each(|(tracker, _)| tracker.resume(thread.task));
            m.gpu.indices = Some(thread.indices);
            m.exchange(&self.names, &mut thread.values);
            let outcome = work(m);
            m.exchange(&self.names, &mut thread.values);
            outcome
        };
        active.iter().map(run).collect()
    }

    /// Runs the ops of `block`, but for its terminator.
    fn run_together(&mut self, m: &mut Machine, block: Block, active: &[usize]) -> Result<()> {
        let steps = m.steps(block);
        let mut rest = &steps[..];
        loop {
            let count =
                rest.iter().position(|step| self.meetings.contains(&step.op)).unwrap_or(rest.len());
            if count > 0 {
                self.each(m, active, |m| {
                    rest[..count].iter().try_for_each(|step| m.run_step(step))
                })?;
            }
            let Some(meeting) = rest.get(count).map(|step| step.op) else { return Ok(()) };
            self.meet(m, meeting, active).map_err(|fault| fault.at(meeting))?;
            rest = &rest[count + 1..];
        }
    }

    fn meet(&mut self, m: &mut Machine, op: Op, active: &[usize]) -> Result<()> {
        match_op!(m.ir, op, {
                    scf::For(looped) => self.repeat(m, looped, active),
                    scf::If(choice) => self.choose(m, choice, active),
                    gpu::Shuffle(shuffle) => self.shuffle(m, shuffle, active),
                    _ => match (active.len(), self.threads.len()) {
                        (here, all) if here < all => Err(fault!("only {here} of the block's {all} threads reach this barrier")),
                        _ => {
        self.next_phase(m);
        Ok(())
        }
                    },
                })
    }

    /// Runs `block` for the `active` threads, and hands what it yields to `targets`.
    fn run_and_yield(
        &mut self,
        m: &mut Machine,
        block: Block,
        active: &[usize],
        targets: &[Value],
    ) -> Result<()> {
        self.run_together(m, block, active)?;
        let yielded = m.ir.yielded(block);
        self.each(m, if yielded.is_empty() { &[] } else { active }, |m| {
            m.copy_all(yielded, targets);
            Ok(())
        })
        .map(drop)
    }

    fn choose(&mut self, m: &mut Machine, op: scf::If, active: &[usize]) -> Result<()> {
        let ir = m.ir;
        let conditions = self.each(m, active, |m| m.bits(op.condition(ir)))?;
        for (region, wanted) in [(op.then_region(ir), 1), (op.else_region(ir), 0)] {
            let taken = active.iter().zip(&conditions).filter(|entry| *entry.1 == wanted);
            let taken: Vec<_> = taken.map(|entry| *entry.0).collect();
            if let Some(block) = ir.entry_block(region).filter(|_| !taken.is_empty()) {
                self.run_and_yield(m, block, &taken, ir.results(op.0))?;
            }
        }
        Ok(())
    }

    fn repeat(&mut self, m: &mut Machine, op: scf::For, active: &[usize]) -> Result<()> {
        let (ir, body, results) = (m.ir, m.ir.body(op.0), m.ir.results(op.0));
        let (variable, carried) = (ir.arguments(body)[0], &ir.arguments(body)[1..]);
        let ranges = self.each(m, active, |m| {
            m.copy_all(op.init_args(ir), results);
            Steps::of_for(m, op)
        })?;
        let longest = ranges.iter().map(|range| range.count).max().unwrap_or(0);
        for iteration in m.iterations(longest, op.init_args(ir)) {
            let going =
                active.iter().zip(&ranges).filter(|entry| (iteration as usize) < entry.1.count);
            let (going, ranges): (Vec<usize>, Vec<Steps>) =
                going.map(|(&thread, &range)| (thread, range)).unzip();
            let (counter, mut ranges) = (element(ir.ty(variable))?, ranges.into_iter());
            self.each(m, &going, |m| {
                m.set(
                    variable,
                    counter.wrap(ranges.next().map_or(0, |range| range.nth(iteration))).into(),
                );
                m.copy_all(results, carried);
                Ok(())
            })?;
            self.run_and_yield(m, body, &going, results)?;
        }
        Ok(())
    }

    fn shuffle(&mut self, m: &mut Machine, op: gpu::Shuffle, active: &[usize]) -> Result<()> {
        let ir = m.ir;
        let offered = self.each(m, active, |m| {
            Ok((m.get(op.value(ir)).clone(), m.int(op.offset(ir))?, m.int(op.width(ir))?))
        })?;
        let take = |(&thread, (own, offset, width)): (&usize, &(Data, i64, i64))| {
            let lane = thread as i64 % WARP_SIZE;
            if !(lane + 1..=WARP_SIZE).contains(width) {
                return Err(fault!("lane {lane} takes part in a shuffle of width {width}"));
            }
            let source = match op.mode(ir) {
                ShuffleMode::Xor => lane ^ offset,
                ShuffleMode::Up => lane - offset,
                ShuffleMode::Down => lane + offset,
                ShuffleMode::Idx => *offset,
            };
            if !(0..*width).contains(&source) {
                return Ok(vec![own.clone(), Data::Scalar(0)]);
            }
            match active.binary_search(&(thread - lane as usize + source as usize)) {
                Ok(at) => Ok(vec![offered[at].0.clone(), Data::Scalar(1)]),
                Err(_) => {
                    Err(fault!("lane {lane} shuffles with lane {source}, which does not come here"))
                }
            }
        };
        let mut taken =
            active.iter().zip(&offered).map(take).collect::<Result<Vec<_>>>()?.into_iter();
        self.each(m, active, |m| {
            m.set_all(ir.results(op.0), taken.next().unwrap_or_default());
            Ok(())
        })
        .map(drop)
    }
}
