//! Finds large structured ops that no step has vectorized, and that so become plain loops.

use tilewright_analysis::bounds::Bounds;
use tilewright_ir::dialects::linalg;
use tilewright_ir::interfaces::{Loop, Structured};
use tilewright_ir::{Diagnostic, Ir, Mixed, Op};

/// Fewer runs of a body take well under a millisecond.
const LEAST_POINTS: f64 = 5e5;

/// On the largest of them. A size that is open counts as one.
pub fn remark(ir: &Ir, module: Op) -> Option<Diagnostic> {
    let mut bounds = Bounds::new(ir);
    // Lowering vectorizes fills and copies by itself.
    let computes = |&op: &Op| !ir.is::<linalg::Fill>(op) && !ir.is::<linalg::Copy>(op);
    let ops =
        ir.preorder(module).into_iter().filter(computes).filter_map(|op| Structured::of(ir, op));
    let sized = ops.map(|op| (op, points(ir, &mut bounds, op)));
    let large: Vec<_> = sized.filter(|entry| entry.1 >= LEAST_POINTS).collect();
    let &(op, points) = large.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let others = match large.len() - 1 {
        0 => String::new(),
        count => format!(", as do {count} more large op(s)"),
    };
    let message =
        format!("this op computes one element at a time, about {points:.0} times{others}");
    Some(Diagnostic::remark(ir.loc(op.0), message).help("`tilewright explain` says why"))
}

fn points(ir: &Ir, bounds: &mut Bounds, op: Structured) -> f64 {
    let mut points = 1.0;
    for (operand, dim) in op.extent_sources(ir) {
        let extent = bounds.of_dim(operand, dim);
        points *= bounds.upper(&extent).unwrap_or(1) as f64;
    }
    let ranges = ir.ancestors(op.0).filter_map(|outer| Loop::of(ir, outer)?.ranges(ir));
    ranges.flatten().fold(points, |points, range| points * trips(bounds, range).unwrap_or(1.0))
}

fn trips(bounds: &mut Bounds, range: [Mixed; 3]) -> Option<f64> {
    let [lower, upper, step] = range.map(|index| bounds.of(index));
    Some((bounds.upper(&upper.minus(&lower)?)? as f64 / step.as_const()?.max(1) as f64).ceil())
}
