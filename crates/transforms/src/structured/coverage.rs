//! Proves that the slices which a loop nest takes of a tensor visit each element exactly once.
//!
//! That is what lets the op that initializes the tensor move into the nest. The proof knows the
//! windows that tiling builds: in each dimension `offset = i * c`, and the size is the distance to
//! the next offset, perhaps cut off at an extent.

use crate::emit::{self, Terms, Window};
use crate::refusal::Safety;
use tilewright_analysis::bounds::Bounds;
use tilewright_ir::affine::{BinaryOp, ExprKind};
use tilewright_ir::dialects::{affine, scf};
use tilewright_ir::interfaces::{Loop, trip_count};
use tilewright_ir::{AffineExpr, DYNAMIC, Ir, Mixed, Op, Rewriter, Value};

/// How far the windows reach in each dimension whose extent is known only at run time.
pub struct Coverage {
    terms: Terms,
    reach: Vec<(usize, AffineExpr)>,
}

impl Coverage {
    /// Proves it for `window` of `whole`, as taken at `site` in each iteration of the loops up to
    /// `outer`. An error says what is in the way.
    pub fn prove(
        ir: &Ir,
        whole: Value,
        window: &Window,
        site: Op,
        outer: Op,
    ) -> Result<Self, String> {
        let mut variables = Vec::new();
        for op in ir.ancestors(site).skip(1).take_while(|&op| ir.contains(outer, op)) {
            let is_counted = ir.is::<scf::For>(op) || ir.is::<scf::Forall>(op);
            let Some(ranges) = Loop(op).ranges(ir).filter(|_| is_counted) else {
                return Err(format!("the slice is taken inside a `{}`", ir.name(op)));
            };
            variables.extend(Loop(op).induction_variables(ir).iter().copied().zip(ranges));
        }
        let mut coverage = Self { terms: Terms::for_analysis(), reach: Vec::new() };
        for dim in 0..window.sizes.len() {
            let (terms, offset) = (&mut coverage.terms, window.offsets[dim]);
            let offset = terms.expr(ir, offset);
            let driver =
                variables.iter().position(|entry| terms.used(offset).any(|used| used == entry.0));
            let reach = match driver.map(|at| variables.remove(at)) {
                Some((variable, range)) => {
                    tiled_reach(ir, terms, offset, window.sizes[dim], variable, range)
                }
                None => (offset.as_const() == Some(0)).then(|| terms.expr(ir, window.sizes[dim])),
            };
            let is_invariant = |reach: &AffineExpr| {
                terms.used(*reach).all(|value| !ir.is_defined_inside(value, outer))
            };
            let Some(reach) =
                reach.filter(is_invariant).filter(|_| window.strides[dim] == Mixed::Const(1))
            else {
                return Err(format!(
                    "the slices are not known to follow each other without gap or overlap in dimension {dim}"
                ));
            };
            match (reach.as_const(), ir.ty(whole).shape()[dim]) {
                (None, _) | (_, DYNAMIC) => coverage.reach.push((dim, reach)),
                (Some(reach), extent) if reach < extent => {
                    return Err(format!(
                        "the slices cover only {reach} of the {extent} elements of dimension {dim}"
                    ));
                }
                _ => {}
            }
        }
        match variables.iter().map(|entry| trip_count(entry.1)).find(|&count| count != Some(1)) {
            Some(Some(count)) => {
                Err(format!("a loop takes the same slice in each of its {count} iterations"))
            }
            Some(None) => Err("a loop takes the same slice in each of its iterations".into()),
            None => Ok(coverage),
        }
    }

    /// Whether the proof leaves nothing to run time.
    pub fn is_complete(&self, bounds: &mut Bounds, whole: Value) -> bool {
        let terms: Vec<_> = self.terms.values.iter().map(|&value| bounds.of(value)).collect();
        self.reach.iter().all(|&(dim, reach)| {
            let (extent, reach) = (bounds.of_dim(whole, dim), bounds.of_expr(reach, &terms, &[]));
            bounds.proves_le(&extent, &reach)
        })
    }

    /// Builds the checks that the proof leaves to run time.
    pub fn check_at_run_time(&self, rw: &mut Rewriter, whole: Value, safety: Safety) {
        for &(dim, reach) in self.reach.iter().filter(|_| safety == Safety::Checked) {
            let (extent, reach) = (emit::dim(rw, whole, dim), self.terms.apply(rw, reach));
            safety.assume_at_most(
                rw,
                extent,
                reach,
                "a producer was fused into a loop that does not cover its whole result",
            );
        }
    }
}

/// Whether `expr` is `a * dim + b` for some `a` and `b` that are free of `dim`.
fn is_linear(expr: AffineExpr, dim: usize) -> bool {
    match *expr.kind() {
        ExprKind::Binary(BinaryOp::Add, a, b) => is_linear(a, dim) && is_linear(b, dim),
        ExprKind::Binary(BinaryOp::Mul, a, b) => {
            (is_linear(a, dim) && !b.uses_dim(dim)) || (is_linear(b, dim) && !a.uses_dim(dim))
        }
        ExprKind::Binary(..) => !expr.uses_dim(dim),
        _ => true,
    }
}

/// The expressions that `size` is the least of, where that is positive.
fn size_limits(ir: &Ir, terms: &mut Terms, size: Mixed) -> Vec<AffineExpr> {
    let mut expr = terms.expr(ir, size);
    let leaf = |terms: &Terms, expr: AffineExpr| Some(terms.values[expr.as_dim()?]);
    if let Some(max) = leaf(terms, expr).and_then(|value| ir.defined_by::<affine::Max>(value)) {
        let mut results = terms.results(ir, max.map(ir), ir.operands(max.0));
        results.retain(|result| result.as_const() != Some(0));
        expr = if let [only] = results[..] { only } else { expr };
    }
    match leaf(terms, expr).and_then(|value| ir.defined_by::<affine::Min>(value)) {
        Some(min) => terms.results(ir, min.map(ir), ir.operands(min.0)),
        None => vec![expr],
    }
}

/// Where the last of the adjacent windows of one loop ends.
fn tiled_reach(
    ir: &Ir,
    terms: &mut Terms,
    offset: AffineExpr,
    size: Mixed,
    variable: Value,
    range: [Mixed; 3],
) -> Option<AffineExpr> {
    let [lower, upper, step] = range.map(|bound| terms.expr(ir, bound));
    let (counter, limits) = (terms.leaf(variable), size_limits(ir, terms, size));
    // From here on the variable counts iterations.
    let counted = |expr: AffineExpr| terms.substitute(expr, variable, counter * step);
    let (offset, limits): (_, Vec<_>) =
        (counted(offset), limits.into_iter().map(counted).collect());
    let (dim, upper) = (counter.as_dim()?, upper.ceil_div(step));
    let at = |expr: AffineExpr, point: i64| terms.substitute(expr, variable, point.into());
    let same = |a: AffineExpr, b: AffineExpr| (a - b).simplify().as_const() == Some(0);
    let all_linear = limits.iter().chain([&offset]).all(|&expr| is_linear(expr, dim));
    (all_linear && lower.as_const() == Some(0) && at(offset, 0).as_const() == Some(0))
        .then_some(())?;
    let scale = at(offset, 1);
    let (full, cut): (Vec<_>, Vec<_>) = limits.iter().partition(|&&limit| same(limit, scale));
    let end_of_loop = (upper * scale).simplify();
    match (&full[..], &cut[..]) {
        ([_], []) => Some(end_of_loop),
        ([_], &[rest]) if same(at(rest, 0), at(rest, 1) + scale) => {
            let extent = at(rest, 0);
            let arrives =
                (end_of_loop - extent).simplify().as_const().is_some_and(|spare| spare >= 0)
                    || same(upper, extent.ceil_div(scale))
                    || same(scale, extent.ceil_div(upper));
            arrives.then_some(extent)
        }
        _ => None,
    }
}
