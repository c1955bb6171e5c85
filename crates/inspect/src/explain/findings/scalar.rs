//! Findings about ops that are not vectorized. Sizes that are offered have been applied and lowered.

use super::compute::TILE_ROWS;
use super::{Finding, Kind, MAX_FINDINGS, Study, list};
use crate::explain::cost::Costs;
use crate::explain::nest::{self, Nest};
use crate::explain::sources::is_restated;
use tilewright_driver::Stage;
use tilewright_extensions::vectorize::vectorize_tile;
use tilewright_ir::dialects::linalg::IteratorType;
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Diagnostic, Op, Rewriter, Type};
use tilewright_transforms::refusal::Safety;
use tilewright_transforms::structured::{self, Tiling};
use tilewright_transforms::vectorize::{self, VectorSize};

/// Sizes are offered only if they save this share of the op's cycles.
const LEAST_GAIN: f64 = 0.3;

/// MLIR's step, or ours, which takes windows and lookups too.
#[derive(Clone, Copy)]
enum Step {
    Vectorize,
    TwVectorize,
}

impl Study<'_> {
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
        let is_scalar = |op: Op| is_scalar(op) && !is_restated(ir, op);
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
            Some(structured) => self.reason_and_fix(structured, ty),
        };
        let message = format!(
            "`{name}` computes one element at a time, where a vector holds {lanes}, because {why}."
        );
        Finding::new(Kind::Scalar, ir, op, cycles * (1.0 - 0.5 / lanes as f64), message, fix)
    }

    fn reason_and_fix(&mut self, op: Structured, ty: Type) -> (String, String) {
        let (counts, lanes) = (self.scheduled.counts(op.0), self.scheduled.lanes(ty));
        let usual = self.vector_sizes(op, ty);
        let (why, step) = match vectorized(self.stage, op.0, &usual, Step::Vectorize) {
            Ok(_) => ("no step vectorizes it".to_owned(), Step::Vectorize),
            Err(Diagnostic { message, .. }) => {
                let reason = message.split_once(": ").map_or(&*message, |parts| parts.1);
                (format!("`vectorize` would refuse it: {reason}"), Step::TwVectorize)
            }
        };
        let along =
            |dim: usize| (0..counts.len()).map(|at| if at == dim { lanes } else { 1 }).collect();
        let others =
            (0..counts.len()).rev().filter(|&dim| counts[dim].estimate() >= lanes).map(along);
        for sizes in std::iter::once(usual).chain(others) {
            let Some(left) = self.trials_left.checked_sub(1) else {
                return (why, "none was tried: mend the findings above, and ask again".to_owned());
            };
            self.trials_left = left;
            if self.gains_by(op.0, &sizes, step) == Some(true) {
                let sizes = list(&sizes);
                let second = match step {
                    Step::Vectorize => format!("vectorize vector_sizes {sizes}"),
                    Step::TwVectorize => "transform.tw.vectorize".to_owned(),
                };
                return (why, format!("`tile_using_for tile_sizes {sizes}`, then `{second}`"));
            }
        }
        let fix = "none is known: vectors along each of its loops were tried, and are refused or no faster";
        (why, fix.to_owned())
    }

    fn gains_by(&self, op: Op, sizes: &[i64], step: Step) -> Option<bool> {
        let lowered =
            self.replay.lower(&vectorized(self.stage, op, sizes, step).ok()?, self.options).ok()?;
        let after = Costs::of(&mut Nest::of(&lowered, self.machine), self.origins).total();
        let own = self.costs.of_origin(self.origins.op(self.stage.ir.loc(op)));
        Some(after <= self.costs.total() - LEAST_GAIN * own)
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
}

fn vectorized(stage: &Stage, op: Op, sizes: &[i64], step: Step) -> Result<Stage, Diagnostic> {
    let mut copy = stage.clone();
    let rw = &mut Rewriter::new(&mut copy.ir);
    let tiling =
        Tiling { sizes: sizes.iter().map(|&size| size.into()).collect(), ..Tiling::default() };
    let tile = structured::tile(rw, op, &tiling, Safety::Checked)?.op;
    let sizes = sizes.iter().map(|&lanes| VectorSize { lanes, scalable: false }).collect();
    match step {
        Step::Vectorize => {
            vectorize::vectorize(rw, tile, &vectorize::Options { sizes, ..Default::default() })?
        }
        Step::TwVectorize => vectorize_tile(rw.before(tile), tile, Safety::Checked)?,
    }
    Ok(copy)
}
