//! Findings about arithmetic: masks, spills and idle threads.

use super::{Finding, Kind, Study, list};
use crate::explain::assembly::hot_loop;
use crate::explain::nest::{self, Count, Level};
use crate::explain::shape_text;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{scf, vector};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Op, Rewriter, Type};
use tilewright_transforms::refusal::Safety;
use tilewright_transforms::structured::{self, Loops, Tiling};
use tilewright_transforms::vector::Transfer;

/// The rows of a tile of sums that leaves registers for its operands.
pub const TILE_ROWS: i64 = 6;
/// Less work than this is not worth waking threads for.
const LEAST_PARALLEL_CYCLES: f64 = 2e5;
/// Threads that are busy for this share of the time or more are not called idle.
const BUSY: f64 = 0.8;
const CYCLES_PER_MASK: f64 = 2.0;

impl Study<'_> {
    /// The columns of a tile of sums with [`TILE_ROWS`] rows.
    pub fn tile_columns(&self, ty: Type) -> i64 {
        self.scheduled.lanes(ty) * self.machine.panel_bytes() / self.machine.vector_bytes as i64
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
            None if !self.origins.is_sum(ir.loc(op)) => "none is known: it has no loop that `tile_using_forall` can share out".to_owned(),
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
        let size = |at| if at == dim { (extents[dim] / (4 * threads)).max(1) } else { 0 };
        let sizes: Vec<_> = (0..=dim).map(size).collect();
        let tiling = Tiling {
            sizes: sizes.iter().map(|&size| size.into()).collect(),
            loops: Loops::Forall,
            ..Tiling::default()
        };
        let tried = structured::tile(
            &mut Rewriter::new(&mut ir.clone()),
            origin.0,
            &tiling,
            Safety::Checked,
        );
        tried.is_ok().then_some(sizes)
    }
}
