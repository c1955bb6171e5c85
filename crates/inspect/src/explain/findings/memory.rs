//! Findings about data: copies and allocations in loops, and working sets beyond the cache.

use super::{Finding, Kind, Study, list};
use crate::explain::bytes_text;
use crate::explain::nest::{self, Access, BYTES_PER_CYCLE, Level, Nest};
use crate::explain::outline::variable;
use crate::explain::sources::buffer_name;
use std::collections::BTreeMap;
use tilewright_bufferize::{Report, bufferize_for_run};
use tilewright_driver::{Replay, Stage};
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::dialects::{linalg, memref, scf};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Op, Rewriter, Value};

/// Lowering keeps a smaller temporary in registers.
const LEAST_COPIED_BYTES: f64 = 4096.0;
/// A copy reads and writes.
const COPIED_BYTES_PER_CYCLE: f64 = BYTES_PER_CYCLE / 2.0;
const CYCLES_PER_ALLOCATION: f64 = 100.0;

impl Study<'_> {
    pub fn copies(&mut self, replay: &Replay, scheduled: &Stage) -> Vec<Finding> {
        let mut stage = scheduled.clone();
        let Ok(entry) = replay.entry(&stage) else { return Vec::new() };
        let rw = &mut Rewriter::new(&mut stage.ir);
        let Ok(bufferized) = bufferize_for_run(rw, stage.module, entry) else { return Vec::new() };
        let (ir, mut nest) = (&stage.ir, Nest::of(&stage, self.machine));
        let copies = ir
            .preorder(stage.module)
            .into_iter()
            .filter(|&op| ir.is::<memref::Copy>(op) || ir.is::<linalg::Copy>(op));
        copies.filter_map(|op| self.repeated_copy(&mut nest, &bufferized.report, op)).collect()
    }

    /// A copy that moves each byte once, such as the packing of a panel, is no finding.
    fn repeated_copy(&self, nest: &mut Nest, report: &Report, op: Op) -> Option<Finding> {
        let (ir, source, target) = (nest.ir, nest.ir.operand(op, 0), nest.ir.operand(op, 1));
        let (bytes, runs) = (nest.bytes(source), nest.points(ir.parent_op(op)?));
        let whole = nest.bytes(nest::root(ir, source)).max(nest.bytes(nest::root(ir, target)));
        if bytes < LEAST_COPIED_BYTES || runs * bytes < 2.0 * whole {
            return None;
        }
        let (varies, root) = (nest.varies(source), nest::root(ir, source));
        let mut leaves_alone = |&outer: &Op| {
            let writes = |op: Op| {
                (ir.is::<memref::Copy>(op) && nest::root(ir, ir.operand(op, 1)) == root)
                    || nest.accesses(op).iter().any(|access| access.is_write && access.root == root)
            };
            ir.is::<scf::For>(outer)
                && !varies.contains(&Level(outer, 0))
                && !ir.is_defined_inside(root, outer)
                && !ir.preorder(outer).into_iter().any(writes)
        };
        let around = std::iter::successors(ir.parent_op(op), |&inner| ir.parent_op(inner));
        let invariant = around.take_while(&mut leaves_alone).count();
        let remark = report.remarks(ir, op).pop().filter(|remark| !remark.notes.is_empty());
        let (why, fix) = match remark.as_ref().and_then(|remark| remark.message.split_once(", because ")) {
            Some((_, reason)) => (
                format!("because {reason}"),
                "let the op update the tensor that the loop carries, or `fuse` its destination's producer into the loop; \
                 `--remarks memory` shows both ends of the conflict".to_owned(),
            ),
            None if invariant > 0 => (
                format!("though its source stays the same in the {invariant} loop(s) around it"),
                format!("`hoist_pad by {invariant} loops`, or `pad` or `promote` before those loops are tiled"),
            ),
            None => (
                "so the same elements move in several trips".to_owned(),
                "`pad` or `promote` before the loop that repeats it is tiled, or `hoist_pad` out of that loop; \
                 give a result its destination directly, with `eliminate_empty_tensors`".to_owned(),
            ),
        };
        let message = format!(
            "{} of `{}` are copied {runs:.0} times, {} in all, {why}.",
            bytes_text(bytes),
            buffer_name(ir, self.origins, source),
            bytes_text(bytes * runs)
        );
        Some(Finding::new(
            Kind::Copy,
            ir,
            op,
            (runs * bytes - whole) / COPIED_BYTES_PER_CYCLE,
            message,
            fix,
        ))
    }

    /// Lowering has placed all temporaries of bounded size, so these are the others.
    pub fn allocations(&mut self) -> Vec<Finding> {
        let ir = self.lowered.ir;
        let is_repeated =
            |&op: &Op| ir.is::<memref::Alloc>(op) && !ir.ty(ir.result(op, 0)).is_static();
        let mut found = Vec::new();
        for op in ir.preorder(self.lowered.module).into_iter().filter(is_repeated) {
            let runs = self.lowered.points(op);
            let message = format!(
                "a temporary of `{}` is allocated and freed in each trip of a loop, because its size has no constant bound.",
                self.origins.name(ir, op)
            );
            let fix = "tile each of its dynamic dimensions by a constant, so that it gets a place in scratch memory";
            found.extend((runs >= 2.0).then(|| {
                Finding::new(Kind::Allocation, ir, op, runs * CYCLES_PER_ALLOCATION, message, fix)
            }));
        }
        found
    }

    /// The loop of a nest that reads the most again, after touching so much that it has left the cache.
    pub fn working_set(&mut self, leaves: &[(Op, f64)]) -> Option<Finding> {
        let nest = &mut self.scheduled;
        // For each level and buffer: the bytes that one trip touches, and an op that reads them again in the next.
        let mut touched = BTreeMap::<Level, BTreeMap<Value, (f64, Option<(Op, Value)>)>>::new();
        for &(op, _) in leaves {
            let levels = nest.levels(op);
            for Access { operand, root, mut bytes, varies, .. } in nest.accesses(op) {
                let whole = nest.bytes(root);
                for &level in levels.iter().rev() {
                    let entry = touched.entry(level).or_default().entry(root).or_default();
                    let is_reused =
                        !varies.contains(&level) && !nest.ir.is_defined_inside(root, level.0);
                    *entry = (
                        entry.0.max(bytes.min(whole)),
                        entry.1.or(is_reused.then_some((op, operand))),
                    );
                    bytes *= if varies.contains(&level) { nest.estimate(level) } else { 1.0 };
                }
            }
        }
        let cache = self.machine.l2 as f64;
        let candidates = touched.iter().filter_map(|(&level, buffers)| {
            let total = Some(buffers.values().map(|entry| entry.0).sum::<f64>())
                .filter(|&total| total > cache)?;
            let reused =
                buffers.iter().filter_map(|(&root, &(bytes, op))| Some((root, bytes, op?)));
            let (root, bytes, op) = reused.max_by(|a, b| a.1.total_cmp(&b.1))?;
            let outer = nest.levels(level.0).into_iter().take_while(|&other| other != level);
            let again = outer.map(|other| nest.estimate(other)).product::<f64>()
                * (nest.estimate(level) - 1.0);
            Some((again * bytes / BYTES_PER_CYCLE, level, root, bytes, total, op))
        });
        let (cycles, level, root, bytes, total, (op, operand)) =
            candidates.max_by(|a, b| a.0.total_cmp(&b.0))?;
        let name = buffer_name(nest.ir, self.origins, operand);
        let message = format!(
            "each trip of loop {} of `{}` comes back to the same {} of `{name}`, but touches {} in all, and L2 holds {}{}.",
            variable(nest, level),
            self.origins.name(nest.ir, op),
            bytes_text(bytes),
            bytes_text(total),
            bytes_text(cache),
            if nest.ir.ty(root).is_static() {
                String::new()
            } else {
                format!(", if each dynamic size is {}", nest::TYPICAL_EXTENT)
            }
        );
        let fix = match self.panel_sizes(op, root) {
            Some(sizes) => format!(
                "tile by `tile_sizes {}` first, so that the loop works on a panel of `{name}` that stays in L2",
                list(&sizes)
            ),
            None => format!(
                "tile a loop that moves through `{name}` outside this one, so that a trip touches under {}",
                bytes_text(cache / 2.0)
            ),
        };
        Some(Finding::new(Kind::WorkingSet, self.scheduled.ir, op, cycles, message, fix))
    }

    /// Cuts the last parallel loop that indexes `root`, so that a panel takes half the cache.
    fn panel_sizes(&self, op: Op, root: Value) -> Option<Vec<i64>> {
        let ir = &self.origins.start.ir;
        let origin = Structured::of(ir, self.origins.op(self.scheduled.ir.loc(op))?)?;
        let position =
            ir.operands(origin.0).iter().position(|&value| nest::root(ir, value) == root)?;
        let (map, ty) = (origin.maps(ir)[position], ir.ty(ir.operand(origin.0, position)));
        let dim = origin
            .loops_of_type(ir, IteratorType::Parallel)
            .into_iter()
            .rfind(|&dim| map.uses_dim(dim))?;
        let each = ty.element_count()? as f64 * nest::element_bytes(ty)
            / origin.static_extents(ir)[dim] as f64;
        let size = 1 << ((self.machine.l2 as f64 / 2.0 / each) as i64).checked_ilog2()?;
        Some((0..=dim).map(|at| if at == dim { size } else { 0 }).collect())
    }
}
