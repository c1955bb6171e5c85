//! Findings about arithmetic: scalar ops, masks, spills and idle threads.

use super::{Finding, Kind, MAX_FINDINGS, Study, list};
use crate::explain::assembly::hot_loop;
use crate::explain::nest::{self, Count, Level};
use crate::explain::shape_text;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{scf, vector};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Type};
use tilewright_transforms::refusal::Safety;
use tilewright_transforms::structured::{self, Tiling};
use tilewright_transforms::vector::Transfer;
use tilewright_transforms::vectorize::{self, VectorSize};

/// The rows of a tile of sums that leaves registers for its operands.
const TILE_ROWS: i64 = 6;
/// Less work than this is not worth waking threads for.
const LEAST_PARALLEL_CYCLES: f64 = 2e5;
/// Threads that are busy for this share of the time or more are not called idle.
const BUSY: f64 = 0.8;
const CYCLES_PER_MASK: f64 = 2.0;

impl Study<'_> {
    /// The columns of a tile of sums with [`TILE_ROWS`] rows.
    fn tile_columns(&self, ty: Type) -> i64 {
        self.scheduled.lanes(ty) * self.machine.panel_bytes() / self.machine.vector_bytes as i64
    }

    pub fn scalar_ops(&mut self, leaves: &[(Op, f64)]) -> Vec<Finding> {
        let ir = self.scheduled.ir;
        let is_scalar = |op: Op| match Structured::of(ir, op) {
            Some(_) => !nest::is_move(ir, op),
            None => {
                nest::computes(ir, op)
                    && ir.results(op).iter().all(|&value| !ir.ty(value).is_shaped())
                    && !ir.ty(ir.operand(op, 0)).is_shaped()
            }
        };
        let mut costly: Vec<_> = leaves
            .iter()
            .copied()
            .filter(|&(op, cycles)| cycles >= self.least && is_scalar(op))
            .collect();
        costly.sort_by(|a, b| b.1.total_cmp(&a.1));
        costly.retain(|leaf| self.scheduled.points(leaf.0) > 1.0);
        // The ops of one loop's body are one finding.
        costly.dedup_by_key(|leaf| {
            if Structured::of(ir, leaf.0).is_some() { Some(leaf.0) } else { ir.parent_op(leaf.0) }
        });
        costly
            .into_iter()
            .take(MAX_FINDINGS)
            .map(|(op, cycles)| self.scalar_op(op, cycles))
            .collect()
    }

    fn scalar_op(&mut self, op: Op, cycles: f64) -> Finding {
        let (ir, name) = (self.scheduled.ir, self.origins.name(self.scheduled.ir, op));
        let ty = ir.operands(op).last().map_or(Type::f32(), |&value| ir.ty(value));
        let lanes = self.scheduled.lanes(ty);
        let (why, fix) = match Structured::of(ir, op) {
            None => (
                "it stands in plain loops, and only structured ops are vectorized".to_owned(),
                "write the loops as a `linalg` op, or leave it one until `vectorize` has run"
                    .to_owned(),
            ),
            Some(structured) => {
                let sizes = self.vector_sizes(structured, ty);
                match try_vectorizing(ir, op, &sizes) {
                    Ok(()) => (
                        "no step vectorizes it".to_owned(),
                        format!(
                            "`tile_using_for tile_sizes {0}`, then `vectorize vector_sizes {0}`",
                            list(&sizes)
                        ),
                    ),
                    Err(refusal) => {
                        let reason = refusal
                            .message
                            .split_once(": ")
                            .map_or(&*refusal.message, |parts| parts.1);
                        (
                            format!("`vectorize` would refuse it: {reason}"),
                            refusal.help.unwrap_or_default(),
                        )
                    }
                }
            }
        };
        let message = format!(
            "`{name}` computes one element at a time, where a vector holds {lanes}, because {why}."
        );
        Finding::new(Kind::Scalar, ir, op, cycles * (1.0 - 0.5 / lanes as f64), message, fix)
    }

    /// Lanes along the output's rows, and for a sum several rows. A sum without such a loop runs along the lanes itself.
    fn vector_sizes(&mut self, op: Structured, ty: Type) -> Vec<i64> {
        let (ir, counts) = (self.scheduled.ir, self.scheduled.counts(op.0));
        let long = |dim: &usize| counts[*dim].estimate() > 1;
        let output = op.maps(ir).last().map_or(&[][..], |map| map.results());
        let mut dims: Vec<usize> =
            output.iter().rev().filter_map(|index| index.as_dim()).filter(long).collect();
        let sums: Vec<usize> =
            op.loops_of_type(ir, IteratorType::Reduction).into_iter().filter(long).collect();
        if dims.len() < 2 {
            dims = sums.last().map_or(dims, |&sum| vec![sum]);
        }
        let mut sizes = vec![1; counts.len()];
        for (dim, size) in dims
            .into_iter()
            .zip([self.tile_columns(ty), if sums.is_empty() { 1 } else { TILE_ROWS }])
        {
            sizes[dim] = size.min(counts[dim].estimate());
        }
        sizes
    }

    pub fn masks(&mut self) -> Option<Finding> {
        let (ir, hot) = (self.lowered.ir, hot_loop(&mut self.lowered)?);
        let is_masked =
            |&op: &Op| ir.is::<vector::MaskedLoad>(op) || ir.is::<vector::MaskedStore>(op);
        let masked: Vec<Op> = ir.preorder(hot).into_iter().filter(is_masked).collect();
        let runs: f64 = masked.iter().map(|&op| self.lowered.points(op)).sum();
        let first = *masked.first()?;
        let lanes = self.lowered.lanes(ir.ty(ir.operand(first, 0)));
        let message = format!(
            "{} load(s) and store(s) of `{}` are masked in each trip of the hot loop, not only at an edge.",
            masked.len(),
            self.origins.name(ir, first)
        );
        let fix = format!(
            "tile its last dimension by a constant multiple of {lanes}, and give `vectorize` that same size, so that \
             tiles are full; or `pad` the operands to that size first"
        );
        Some(Finding::new(Kind::Mask, ir, first, runs * CYCLES_PER_MASK, message, fix))
    }

    /// An accumulator is a vector that a loop writes to one place again and again.
    pub fn spills(&mut self, leaves: &[(Op, f64)]) -> Vec<Finding> {
        let (ir, available) = (self.scheduled.ir, self.machine.vector_registers);
        let mut found = Vec::new();
        for &(op, _) in leaves {
            let Some(looped) = ir.ancestors(op).find(|&outer| ir.is::<scf::For>(outer)) else {
                continue;
            };
            let stays = self
                .scheduled
                .accesses(op)
                .iter()
                .all(|access| !access.varies.contains(&Level(looped, 0)));
            let written = Transfer::of(ir, op)
                .filter(|transfer| transfer.is_write && stays)
                .map(|transfer| transfer.vector);
            let carried = ir
                .types(ir.results(looped))
                .into_iter()
                .filter(|ty| ty.is_vector())
                .max_by_key(|ty| ty.element_count());
            let Some(tile) = written.or(carried) else { continue };
            let needed = self.scheduled.registers(tile);
            let lanes = self.scheduled.lanes(tile);
            let vectors = (tile.shape().last().unwrap_or(&1) + lanes - 1) / lanes;
            let rows = (needed / vectors as f64).ceil() as i64;
            if self.machine.spare_registers(rows, vectors).is_some()
                || self.scheduled.estimate(Level(looped, 0)) < 2.0
                || self.is_split(looped)
            {
                continue;
            }
            let message = format!(
                "the tile of {}x{} sums of `{}` needs {needed} vector registers besides those for its operands, and there are {available}, so each step goes through memory.",
                shape_text(tile.shape()),
                tile.element(),
                self.origins.name(ir, op)
            );
            let fix = format!(
                "tile it by at most {TILE_ROWS} rows and {} columns before `vectorize`",
                self.tile_columns(tile)
            );
            found.push(Finding::new(
                Kind::Spill,
                ir,
                op,
                needed * self.scheduled.points(looped),
                message,
                fix,
            ));
        }
        found
    }

    /// Whether lowering has made of `looped` only loops whose sums fit the registers.
    fn is_split(&self, looped: Op) -> bool {
        let (ir, position) = (self.lowered.ir, self.scheduled.ir.loc(looped).position);
        let twins = ir
            .preorder(self.lowered.module)
            .into_iter()
            .filter(|&op| ir.is::<scf::For>(op) && ir.loc(op).position == position);
        let carried = twins
            .map(|op| ir.results(op).iter().filter(|&&value| ir.ty(value).is_vector()).count());
        carried
            .max()
            .is_some_and(|most| most > 1 && self.machine.spare_registers(most as i64, 1).is_some())
    }

    /// `leaves` are those of one loop nest.
    pub fn idle_threads(&mut self, leaves: &[(Op, f64)]) -> Option<Finding> {
        let (ir, threads) = (self.scheduled.ir, self.machine.threads as f64);
        let &(op, _) = leaves.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let cycles: f64 = leaves.iter().map(|leaf| leaf.1).sum();
        let mut loops: Vec<Op> =
            self.scheduled.levels(op).into_iter().map(|level| level.0).collect();
        loops.retain(|&outer| {
            nest::is_parallel(ir, outer)
                && self.scheduled.counts(outer).iter().any(|&count| count != Count::Exactly(1))
        });
        let levels = loops.first().map_or(Vec::new(), |&outer| self.scheduled.own_levels(outer));
        let trips: f64 = levels.into_iter().map(|level| self.scheduled.estimate(level)).product();
        let busy = trips / (threads * (trips / threads).ceil());
        if cycles < LEAST_PARALLEL_CYCLES || busy >= BUSY {
            return None;
        }
        let name = self.origins.name(ir, op);
        let message = match loops.first() {
            None => format!(
                "`{name}` runs on 1 of {threads} threads, because no parallel loop is around it."
            ),
            Some(_) => format!(
                "the parallel loop around `{name}` has {trips} trips, which keep {threads} threads only {:.0}% busy.",
                100.0 * busy
            ),
        };
        let fix = match self.thread_sizes(op) {
            Some(sizes) => format!("make the first tiling `tile_using_forall tile_sizes {}`, or `fuse` with those sizes and `{{use_forall}}`", list(&sizes)),
            None => "it has no parallel loop that is long enough: `tile_reduction_using_forall` gives each thread a part of a sum".to_owned(),
        };
        Some(Finding::new(Kind::IdleThreads, ir, op, cycles * (1.0 - busy), message, fix))
    }

    /// Cuts the first parallel loop that is long enough into a few pieces for each thread.
    fn thread_sizes(&self, op: Op) -> Option<Vec<i64>> {
        let ir = &self.origins.start.ir;
        let origin = Structured::of(ir, self.origins.op(self.scheduled.ir.loc(op))?)?;
        let extents = origin
            .static_extents(ir)
            .into_iter()
            .map(|extent| if extent < 0 { nest::TYPICAL_EXTENT } else { extent });
        let (extents, threads) = (extents.collect::<Vec<_>>(), self.machine.threads as i64);
        let dim = origin
            .loops_of_type(ir, IteratorType::Parallel)
            .into_iter()
            .find(|&dim| extents[dim] >= threads)?;
        Some(
            (0..=dim)
                .map(|at| if at == dim { (extents[dim] / (4 * threads)).max(1) } else { 0 })
                .collect(),
        )
    }
}

/// On a copy of the program, so that the fix that is offered is known to apply.
fn try_vectorizing(ir: &Ir, op: Op, sizes: &[i64]) -> Result<(), Diagnostic> {
    let mut copy = ir.clone();
    let rw = &mut Rewriter::new(&mut copy);
    let tiling =
        Tiling { sizes: sizes.iter().map(|&size| size.into()).collect(), ..Tiling::default() };
    let tile = structured::tile(rw, op, &tiling, Safety::Checked)?.op;
    let sizes = sizes.iter().map(|&lanes| VectorSize { lanes, scalable: false }).collect();
    vectorize::vectorize(rw, tile, &vectorize::Options { sizes, ..Default::default() })
}
