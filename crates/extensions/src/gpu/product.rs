//! A kernel for contractions and convolutions: `C[batch, m, n] = sum over k of f(A[m, k], B[k, n])`.
//!
//!     stage step 0;  load step 1;  barrier
//!     for s:  sum step s;  stage step s + 1;  load step s + 2;  barrier
//!     sum the last step;  epilogue;  store
//!
//! Each of the four axes may be several loops, so a convolution needs no copy of its windows. With
//! two stages in shared memory, one barrier a step is enough. A load is under way for a whole step,
//! and only the loop's edge keeps ptxas from moving it next to its use. A thread's tile is runs of
//! four, spread evenly over the block's tile, so that a warp reads shared memory without bank conflicts.

use super::group::{Group, result_loops, summed_loops};
use super::kernel::{Axis, Kernel, Place, Point, check_grid, digits};
use super::{MAX_THREAD_TILE, RUN};
use tilewright_analysis::contraction::{Contraction, Role};
use tilewright_ir::dialects::gpu::{self, Launch};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{AffineExpr, Attr, Ir, Rewriter, Value};
use tilewright_transforms::emit::{self, Range};
use tilewright_transforms::gpu::{all_of, when};
use tilewright_transforms::refusal::{Refusable, refuse};

/// The threads of a warp along m and n. It then reads 16 and 32 different elements for each k.
const WARP_SHAPE: [i64; 2] = [4, 8];
/// The most multiplications that one step may spell out for a thread.
const MAX_STEP_TERMS: i64 = 8192;

/// The loops of a product, gathered into the four axes of its kernel.
pub struct Axes {
    op: Structured,
    batch: Axis,
    /// The axes m and n. The latter holds the result's last dimension.
    sides: [Axis; 2],
    /// The input that each of those indexes.
    inputs: [usize; 2],
    depth: Axis,
}

impl Axes {
    pub fn of(ir: &Ir, op: Structured) -> Option<Self> {
        let product = Contraction::product(ir, op).filter(|product| product.combiner.is_some())?;
        // Only the inputs themselves pass through shared memory.
        if (op.inputs(ir).len(), op.inits(ir).len()) != (2, 1) || !op.index_ops(ir).is_empty() {
            return None;
        }
        let (extents, loops) = (op.static_extents(ir), result_loops(ir, op));
        let Role::Only(last) = product.roles[*loops.last()?] else { return None };
        let inputs = [1 - last, last];
        let axis = |role: Role| {
            let own = loops.iter().copied().filter(|&dim| product.roles[dim] == role);
            Axis::new(own.collect(), &extents)
        };
        let sides = inputs.map(|input| axis(Role::Only(input)));
        let (batch, depth) = (axis(Role::Batch), Axis::new(summed_loops(ir, op), &extents));
        (!depth.loops.is_empty() && !sides[0].loops.is_empty()).then_some(Self {
            op,
            batch,
            sides,
            inputs,
            depth,
        })
    }

    /// The lengths of the batch, m, n and k.
    pub fn sizes(&self) -> [i64; 4] {
        [&self.batch, &self.sides[0], &self.sides[1], &self.depth].map(Axis::len)
    }

    /// The one member of `group` that is a contraction, if each element of it gives one of the root.
    pub fn within(ir: &Ir, group: &Group) -> Option<(Self, Vec<Option<usize>>)> {
        let (loops, wanted) = (group.loops(ir), result_loops(ir, group.root));
        group.members().find_map(|member| {
            let (found, loops) = (Self::of(ir, member)?, loops.get(&member.0)?);
            let (own, extents) =
                (result_loops(ir, member), [member, group.root].map(|op| op.static_extents(ir)));
            let follows = |dim: usize| {
                own.iter().any(|&own| loops[own] == Some(dim) && extents[0][own] == extents[1][dim])
            };
            (own.len() == wanted.len() && wanted.iter().copied().all(follows))
                .then(|| (found, loops.clone()))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Product {
    /// Along m, n and k.
    pub block_tile: [i64; 3],
    /// Along m and n.
    pub thread_tile: [i64; 2],
}

/// One input's way through shared memory.
struct Stage {
    side: usize,
    /// Two stages, each indexed by k and then by m or n.
    buffer: Value,
    /// Whether the input lies along k in memory, and so is transposed on the way.
    is_along_depth: bool,
}

/// A run of elements between memory and its place in a stage.
struct Loaded {
    values: Vec<(Value, [AffineExpr; 2])>,
    is_needed: Option<Value>,
}

fn values(loaded: &mut [Vec<Loaded>; 2]) -> impl Iterator<Item = &mut Value> {
    loaded.iter_mut().flatten().flat_map(|run| &mut run.values).map(|entry| &mut entry.0)
}

struct Builder<'a> {
    sizes: Product,
    found: &'a Axes,
    kernel: Kernel<'a>,
    /// The contraction's point with the batch's indices, and the number of this block along m and n.
    origin: Point,
    block: [AffineExpr; 2],
    /// The position of this thread along m and n.
    thread: [AffineExpr; 2],
}

impl Product {
    pub fn threads(&self) -> [i64; 2] {
        [0, 1].map(|side| self.block_tile[side] / self.thread_tile[side])
    }

    /// The most shared memory that inputs with elements of this size take.
    pub fn shared_bytes(&self, element_bytes: i64) -> i64 {
        let [m, n, k] = self.block_tile;
        2 * k * (m + n + 2 * RUN) * element_bytes
    }

    fn check(&self, ir: &Ir, found: &Axes) -> Refusable {
        let ([m, n, k], [tm, tn]) = (self.block_tile, self.thread_tile);
        let is_run = |size: i64| {
            (1..=MAX_THREAD_TILE).contains(&size) && (size % RUN == 0 || RUN % size == 0)
        };
        let is_block = |size: i64| (1..=1 << 12).contains(&size) && size % RUN == 0;
        let is_sound = is_run(tm)
            && is_run(tn)
            && [m, n, k].into_iter().all(is_block)
            && m % tm == 0
            && n % tn == 0;
        if !is_sound || tm * tn > MAX_THREAD_TILE || tm * tn * k > MAX_STEP_TERMS {
            let reason = format!(
                "a block's tile of {:?} cannot be made of threads' tiles of {:?}",
                self.block_tile, self.thread_tile
            );
            let fix = format!(
                "give the block multiples of {RUN}, and a thread 1, 2 or multiples of {RUN} that divide those, with at \
                 most {MAX_THREAD_TILE} sums and {MAX_STEP_TERMS} terms a step"
            );
            return refuse(ir, "launch", found.op.0, reason, fix);
        }
        let widest =
            found.op.inputs(ir).iter().filter_map(|&input| ir.ty(input).element().bytes()).max();
        let bytes = self.shared_bytes(widest.unwrap_or(8) as i64);
        if bytes > gpu::MAX_SHARED_BYTES {
            let reason = format!(
                "its stages take {bytes} bytes of shared memory, but a block has {}",
                gpu::MAX_SHARED_BYTES
            );
            return refuse(ir, "launch", found.op.0, reason, "use a smaller tile along k");
        }
        Ok(())
    }

    pub fn apply(&self, rw: &mut Rewriter, group: &Group) -> Refusable<Launch> {
        let Some((found, root_loops)) = Axes::within(rw, group) else {
            let reason = "neither it nor a listed producer sums over two inputs that each have parallel loops of their own";
            return refuse(
                rw,
                "launch",
                group.root.0,
                reason,
                "use `transform.tw.gpu.elements` or `rows`",
            );
        };
        self.check(rw, &found)?;
        let [rows, columns] =
            [0, 1].map(|side| (found.sides[side].len() - 1) / self.block_tile[side] + 1);
        let (blocks, threads) = (found.batch.len() * rows * columns, self.threads());
        check_grid(rw, group, blocks, threads[0] * threads[1])?;

        let mut kernel = Kernel::new(rw, group, blocks, threads[0] * threads[1]);
        let position = digits(kernel.block, &[found.batch.len(), rows, columns]);
        let (mut origin, batch) = (vec![0.into(); found.op.loop_count(rw)], &found.batch);
        batch.set(&mut origin, &kernel.place(rw, &batch.extents, position[0], batch.len()));
        let [m, n] = if threads[0] % WARP_SHAPE[0] == 0 && threads[1] % WARP_SHAPE[1] == 0 {
            WARP_SHAPE
        } else {
            [1, 1]
        };
        let own = digits(kernel.thread, &[threads[0] / m, threads[1] / n, m, n]);
        let thread = [own[0] * m + own[2], own[1] * n + own[3]].map(|index| kernel.pin(rw, index));
        let block = [position[1], position[2]].map(|index| kernel.pin(rw, index));
        let mut builder = Builder { sizes: *self, found: &found, kernel, origin, block, thread };

        let (tile, mut sums) = (builder.tile(rw), Vec::new());
        let on_buffers = found.op.is_on_buffers(rw);
        for (point, conditions) in &tile {
            builder.kernel.is_owner =
                all_of(rw, conditions.map(|condition| condition.filter(|_| on_buffers)));
            sums.extend(builder.kernel.inits(rw, found.op, point));
        }
        let sums = builder.sum(rw, sums);
        let bytes = rw.ty(sums[0]).bytes().unwrap_or(8).max(4) as i64;
        let (mut kernel, mut points) = (builder.kernel, Vec::new());
        for ((point, conditions), sum) in tile.into_iter().zip(sums) {
            let point: Point = point.into_iter().map(AffineExpr::simplify).collect();
            let of_root = |dim: usize| {
                root_loops
                    .iter()
                    .position(|&own| own == Some(dim))
                    .map_or(0.into(), |own| point[own])
            };
            points.push(((0..group.root.loop_count(rw)).map(of_root).collect(), conditions));
            kernel.known.computed.insert((found.op.0, point), vec![sum]);
        }
        // Row by row, so that an epilogue does not hold a second whole tile in registers.
        points
            .chunks(self.thread_tile[1] as usize)
            .for_each(|row| kernel.produce(rw, row.to_vec()));
        let launch = kernel.finish(rw);
        // A second block works while the first waits at its barrier. With ragged edges or windows, the
        // addresses would no longer fit beside the sums.
        let mut axes =
            [&found.sides[0], &found.sides[1], &found.depth].into_iter().zip(self.block_tile);
        if axes.all(|(axis, size)| axis.loops.len() == 1 && axis.len() % size == 0)
            && threads[0] * threads[1] <= 256
            && self.thread_tile[0] * self.thread_tile[1] * bytes <= 256
            && self.block_tile[2] <= 2 * RUN
        {
            rw.set_attr(launch.0, gpu::RESIDENT_BLOCKS, Some(Attr::i64(2)));
        }
        Ok(launch)
    }
}

impl Builder<'_> {
    /// The length of this thread's runs along one side, and their numbers within the block's tile.
    fn runs(&self, side: usize) -> (i64, Vec<AffineExpr>) {
        let (size, threads) = (self.sizes.thread_tile[side], self.sizes.threads()[side]);
        let length = size.min(RUN);
        (length, (0..size / length).map(|run| self.thread[side] + run * threads).collect())
    }

    /// The places of a run along one side, given its number within the block's tile.
    fn along_side(
        &mut self,
        rw: &mut Rewriter,
        side: usize,
        number: AffineExpr,
        length: i64,
    ) -> Vec<Place> {
        let (axis, size) = (&self.found.sides[side], self.sizes.block_tile[side]);
        let reach = ((axis.len() - 1) / size + 1) * (size / length);
        self.kernel.run(rw, axis, (self.block[side] * (size / length) + number, reach), length)
    }

    /// The points of this thread's tile, row by row, each with whether it lies within the result.
    fn tile(&mut self, rw: &mut Rewriter) -> Vec<(Point, [Option<Value>; 2])> {
        let [rows, columns] = [0, 1].map(|side| {
            let (length, runs) = self.runs(side);
            runs.into_iter()
                .flat_map(|run| self.along_side(rw, side, run, length))
                .collect::<Vec<_>>()
        });
        let point = |row: &Place, column: &Place| {
            let mut point = self.origin.clone();
            self.found.sides[0].set(&mut point, row);
            self.found.sides[1].set(&mut point, column);
            (point, [row.is_inside, column.is_inside])
        };
        rows.iter().flat_map(|row| columns.iter().map(|column| point(row, column))).collect()
    }

    fn sum(&mut self, rw: &mut Rewriter, mut sums: Vec<Value>) -> Vec<Value> {
        let (found, depth) = (self.found, self.sizes.block_tile[2]);
        let stages = [0, 1].map(|side| {
            let along = self.kernel.group.contiguous_loop(rw, found.op, found.inputs[side]);
            let is_along_depth = along != found.sides[side].loops.last().copied();
            // The extra run spreads the transposed stores over the banks.
            let shape =
                [2, depth, self.sizes.block_tile[side] + if is_along_depth { RUN } else { 0 }];
            let buffer = self.kernel.shared(
                rw,
                &shape,
                rw.ty(rw.operand(found.op.0, found.inputs[side])).element(),
            );
            Stage { side, buffer, is_along_depth }
        });
        let last = (found.depth.len() - 1) / depth;
        let first = stages.each_ref().map(|stage| self.load(rw, stage, 0.into(), 1));
        self.stage(rw, &stages, first, 0.into());
        if last > 0 {
            let mut next = stages.each_ref().map(|stage| self.load(rw, stage, 1.into(), 2));
            gpu::Barrier::build(rw);
            let (count, carried) =
                (sums.len(), [sums, values(&mut next).map(|value| *value).collect()].concat());
            let looped = emit::for_loop(rw, Range::up_to(last), &carried, |rw, step, carried| {
                let (step, outer) = (self.kernel.terms.leaf(step), self.kernel.known.clone());
                let mut sums =
                    self.multiply(rw, &stages, step % 2, depth, carried[..count].to_vec());
                values(&mut next)
                    .zip(&carried[count..])
                    .for_each(|(value, &arrived)| *value = arrived);
                self.stage(rw, &stages, next, (step + 1) % 2);
                let ahead = self.kernel.terms.min(rw, &[step + 2, last.into()]);
                let ahead = self.kernel.terms.expr(rw, ahead);
                let mut later =
                    stages.each_ref().map(|stage| self.load(rw, stage, ahead, last + 1));
                gpu::Barrier::build(rw);
                self.kernel.known = outer;
                sums.extend(values(&mut later).map(|value| *value));
                sums
            });
            sums = rw.results(looped.0)[..count].to_vec();
        } else {
            gpu::Barrier::build(rw);
        }
        self.multiply(rw, &stages, (last % 2).into(), found.depth.len() - last * depth, sums)
    }

    /// This thread's share of an input's tile for one step, which is below `steps`.
    fn load(
        &mut self,
        rw: &mut Rewriter,
        stage: &Stage,
        step: AffineExpr,
        steps: i64,
    ) -> Vec<Loaded> {
        let (found, [m, n]) = (self.found, self.sizes.threads());
        let (width, depth) = (self.sizes.block_tile[stage.side], self.sizes.block_tile[2]);
        let [across, along] = if stage.is_along_depth { [1, RUN] } else { [RUN, 1] };
        let (count, mut loaded) = (width * depth / RUN, Vec::new());
        for first in (0..count).step_by((m * n) as usize) {
            let run = self.kernel.place(rw, &[count], self.kernel.thread + first, first + m * n);
            let (number, k) = match stage.is_along_depth {
                true => (run.indices[0].floor_div(depth / RUN), run.indices[0] % (depth / RUN)),
                false => (run.indices[0] % (width / RUN), run.indices[0].floor_div(width / RUN)),
            };
            let places = self.along_side(rw, stage.side, number, across);
            let depths = self.kernel.run(
                rw,
                &found.depth,
                (step * (depth / along) + k, steps * (depth / along)),
                along,
            );
            let value = |lane: i64| {
                let (mut point, [i, j]) = (self.origin.clone(), [lane % across, lane % along]);
                found.sides[stage.side].set(&mut point, &places[i as usize]);
                found.depth.set(&mut point, &depths[j as usize]);
                let value = self.kernel.operand(rw, found.op, found.inputs[stage.side], &point);
                (value, [k * along + j, number * across + i])
            };
            loaded.push(Loaded { values: (0..RUN).map(value).collect(), is_needed: run.is_inside });
        }
        loaded
    }

    fn stage(
        &self,
        rw: &mut Rewriter,
        stages: &[Stage; 2],
        loaded: [Vec<Loaded>; 2],
        which: AffineExpr,
    ) {
        for (stage, runs) in stages.iter().zip(loaded) {
            for Loaded { values, is_needed } in runs {
                when(rw, is_needed, |rw| {
                    values.iter().for_each(|&(value, [k, at])| {
                        self.kernel.store(rw, value, stage.buffer, &[which, k, at])
                    });
                });
            }
        }
    }

    /// Adds the first `terms` terms of a stage to each sum.
    fn multiply(
        &mut self,
        rw: &mut Rewriter,
        stages: &[Stage; 2],
        which: AffineExpr,
        terms: i64,
        mut sums: Vec<Value>,
    ) -> Vec<Value> {
        let which = self.kernel.pin(rw, which);
        for k in 0..terms {
            let [rows, columns] = stages.each_ref().map(|stage| {
                let (length, runs) = self.runs(stage.side);
                let indices = runs
                    .into_iter()
                    .flat_map(|run| (0..length).map(move |lane| run * length + lane));
                indices
                    .map(|at| self.kernel.load(rw, stage.buffer, &[which, k.into(), at]))
                    .collect::<Vec<_>>()
            });
            for (position, sum) in sums.iter_mut().enumerate() {
                let pair = [rows[position / columns.len()], columns[position % columns.len()]];
                let [first, second] = self.found.inputs.map(|input| pair[input]);
                *sum =
                    self.kernel.apply_body(rw, self.found.op, &[first, second, *sum], &self.origin)
                        [0];
            }
        }
        sums
    }
}
