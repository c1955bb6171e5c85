//! Counts a program's floating-point operations, before any schedule adds or hides some.

use tilewright_analysis::sizes::{Extent, Sizes};
use tilewright_ir::interfaces::Structured;
use tilewright_ir::{Ir, Loc, Op, Trait};
use tilewright_runtime::Array;

/// For each structured op, its place, the operations of its body and the extents of its loops.
#[derive(Clone)]
pub struct Work(Vec<(Loc, usize, Vec<Extent>)>);

impl Work {
    /// `None` where loops, branches or calls decide how much is done.
    pub fn of(ir: &Ir, function: Op, sizes: &mut Sizes) -> Option<Self> {
        let computes = |&op: &Op| {
            let on_floats =
                ir.operands(op).iter().chain(ir.results(op)).all(|&value| ir.ty(value).is_float());
            let keeps_type = ir.operands(op).first().map(|&v| ir.ty(v))
                == ir.results(op).first().map(|&v| ir.ty(v));
            ir.has_trait(op, Trait::Elementwise) && on_floats && keeps_type
        };
        let mut ops = Vec::new();
        for op in ir.children(function) {
            if let Some(structured) = Structured::of(ir, op) {
                let extents =
                    sizes.loop_extents(structured).into_iter().map(|known| known.first().copied());
                ops.push((
                    ir.loc(op),
                    ir.children(op).filter(computes).count(),
                    extents.collect::<Option<_>>()?,
                ));
            } else if matches!(ir.kind(op).dialect(), "scf" | "cf")
                || ["func.call", "affine.for"].contains(&ir.name(op))
            {
                return None;
            }
        }
        Some(Self(ops))
    }

    pub fn flops(&self, arguments: &[Array], counts: &dyn Fn(Loc) -> bool) -> Option<f64> {
        let size = |extent: &Extent| match *extent {
            Extent::Fixed(size) => Some(size as f64),
            Extent::Of(of) => Some(*arguments.get(of.argument)?.shape().get(of.dim)? as f64),
        };
        let each = self.0.iter().filter(|op| counts(op.0)).map(|(_, count, extents)| {
            Some(*count as f64 * extents.iter().map(size).product::<Option<f64>>()?)
        });
        each.sum::<Option<f64>>().filter(|&total| total > 0.0)
    }
}
