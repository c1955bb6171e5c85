//! Which iterations of a structured op depend on each other, and whether their order matters.
//!
//! This is read from the maps and the body. An iterator's label is a claim, and is not trusted.

use rustc_hash::FxHashMap;
use std::collections::BTreeSet;
use tilewright_ir::affine::Linear;
use tilewright_ir::dialects::arith::{self, FastMath};
use tilewright_ir::dialects::{cf, func, linalg, math, tensor};
use tilewright_ir::interfaces::{self, Structured};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Op, OpKind, Trait, Type, Value};

/// Whether iterations that differ in loop `dim` may index the same element.
pub fn accumulates(map: AffineMap, dim: usize) -> bool {
    let alone = |&index: &AffineExpr| {
        Linear::of(index)
            .is_some_and(|sum| matches!(sum.terms[..], [(term, _)] if term.as_dim() == Some(dim)))
    };
    !map.results().iter().any(alone)
}

/// Whether the iterations of `op` index every element of its operand at `position`.
pub fn reaches_all(ir: &Ir, op: Structured, position: usize) -> bool {
    let (map, shape) = (op.maps(ir)[position], ir.ty(ir.operand(op.0, position)).shape());
    let long =
        map.results().iter().zip(shape).filter(|entry| *entry.1 != 1 || entry.0.as_dim().is_some());
    let runs = |(dim, &extent): (usize, &i64)| extent > 0 || map.uses_dim(dim);
    map.with_results(long.map(|entry| *entry.0)).is_projected_permutation()
        && (map.is_permutation() || op.static_extents(ir).iter().enumerate().all(runs))
}

/// For each value of a structured op's body, the loops along which it may change.
pub type LoopsBehind = FxHashMap<Value, BTreeSet<usize>>;

pub fn loops_behind(ir: &Ir, op: Structured) -> LoopsBehind {
    let moving = |map: AffineMap| (0..op.loop_count(ir)).filter(|&dim| map.uses_dim(dim)).collect();
    let elements = ir.arguments(op.body(ir)).iter().copied();
    let mut behind: LoopsBehind = elements.zip(op.maps(ir).into_iter().map(moving)).collect();
    for inner in ir.children(op.0) {
        let nested = ir.preorder(inner);
        let used =
            nested.iter().flat_map(|&op| ir.operands(op)).filter_map(|used| behind.get(used));
        let indices = nested.iter().filter_map(|&op| ir.view::<linalg::Index>(op));
        let loops: BTreeSet<_> =
            used.flatten().copied().chain(indices.map(|index| index.dim(ir) as usize)).collect();
        behind.extend(ir.results(inner).iter().map(|&result| (result, loops.clone())));
    }
    behind
}

/// Whether the body of `op` reads a tensor at indices that it works out.
pub fn looks_up(ir: &Ir, op: Structured) -> bool {
    ir.children(op.0).any(|inner| ir.is::<tensor::Extract>(inner))
}

/// How many calls deep the search for effects goes.
const CALL_DEPTH: usize = 4;

/// Whether the body of `op` may write memory or print.
pub fn body_has_effects(ir: &Ir, op: Structured) -> bool {
    has_effects(ir, op.0, CALL_DEPTH)
}

fn has_effects(ir: &Ir, root: Op, depth: usize) -> bool {
    ir.children(root).any(|op| match ir.view::<func::Call>(op) {
        Some(_) => {
            let callee =
                ir.attr(op, "callee").and_then(|name| interfaces::resolve_symbol(ir, op, name));
            callee.is_none_or(|callee| {
                depth == 0
                    || ir.children(callee).next().is_none()
                    || has_effects(ir, callee, depth - 1)
            })
        }
        None if ir.has_trait(op, Trait::RecursiveEffects) => has_effects(ir, op, depth),
        None => {
            !ir.has_trait(op, Trait::Terminator)
                && !ir.is::<cf::Assert>(op)
                && !interfaces::only_reads(ir, op)
        }
    })
}

/// The loops along which iterations update the same element of an output. For a body with effects
/// that is all of them.
pub fn accumulating_loops(ir: &Ir, op: Structured) -> Vec<usize> {
    let maps = op.maps(ir).split_off(op.inputs(ir).len());
    let all = body_has_effects(ir, op);
    (0..op.loop_count(ir))
        .filter(|&dim| all || maps.iter().any(|&map| accumulates(map, dim)))
        .collect()
}

/// The commutative and associative ops, each with the value that leaves its other operand as it is.
const COMBINERS: [(OpKind, Identity); 15] = [
    (arith::AddF::KIND, Identity::Number(0.0)),
    (arith::MulF::KIND, Identity::Number(1.0)),
    (arith::MaximumF::KIND, Identity::Number(f64::NEG_INFINITY)),
    (arith::MinimumF::KIND, Identity::Number(f64::INFINITY)),
    (arith::MaxNumF::KIND, Identity::NanOr(f64::NEG_INFINITY)),
    (arith::MinNumF::KIND, Identity::NanOr(f64::INFINITY)),
    (arith::AddI::KIND, Identity::Number(0.0)),
    (arith::MulI::KIND, Identity::Number(1.0)),
    (arith::AndI::KIND, Identity::Number(-1.0)),
    (arith::OrI::KIND, Identity::Number(0.0)),
    (arith::XOrI::KIND, Identity::Number(0.0)),
    (arith::MaxUI::KIND, Identity::Number(0.0)),
    (arith::MinUI::KIND, Identity::Number(-1.0)),
    (arith::MaxSI::KIND, Identity::LeastSigned),
    (arith::MinSI::KIND, Identity::GreatestSigned),
];

#[derive(Clone, Copy)]
enum Identity {
    Number(f64),
    /// NaN, or this number for an op that promises to see none.
    NanOr(f64),
    LeastSigned,
    GreatestSigned,
}

/// Whether the `fastmath` flags of `op` include `flags`.
pub fn has_fastmath(ir: &Ir, op: Op, flags: FastMath) -> bool {
    let given = ir.attr(op, "fastmath").and_then(|attr| FastMath::DEF.value_of(attr));
    given.is_some_and(|given| FastMath(given).contains(flags))
}

pub fn least_signed(ty: Type) -> i64 {
    -1 << (ty.bits().unwrap_or(64).clamp(1, 64) - 1)
}

/// The neutral element of a commutative and associative scalar op.
pub fn neutral_element(ir: &Ir, op: Op) -> Option<Attr> {
    let (_, identity) = COMBINERS.iter().find(|row| row.0 == ir.kind(op))?;
    let ty = Some(ir.ty(ir.result(op, 0))).filter(|ty| ty.is_scalar() && ty.bits() <= Some(64))?;
    Some(match *identity {
        Identity::NanOr(_) if !has_fastmath(ir, op, FastMath::NNAN) => Attr::float(f64::NAN, ty),
        Identity::Number(number) | Identity::NanOr(number) => {
            let is_finite = number.is_finite() || !has_fastmath(ir, op, FastMath::NINF);
            let unbounded = Attr::number(number, ty);
            // The pattern below an infinity's is the largest finite number of that sign.
            if is_finite { unbounded } else { Attr::from_bits(unbounded.as_bits()? - 1, ty) }
        }
        Identity::LeastSigned => Attr::int(least_signed(ty), ty),
        Identity::GreatestSigned => Attr::int(!least_signed(ty), ty),
    })
}

/// The body's argument for init number `init`, and the value that it yields for it.
pub fn accumulator(ir: &Ir, op: Structured, init: usize) -> (Value, Value) {
    let body = op.body(ir);
    (ir.arguments(body)[op.inputs(ir).len() + init], ir.yielded(body)[init])
}

/// The one op that folds a term into an init, where nothing else sees the running value.
pub fn combiner(ir: &Ir, op: Structured, init: usize) -> Option<Op> {
    let (old, new) = accumulator(ir, op, init);
    let combiner = ir.only_use(old)?.op;
    (ir.results(combiner) == [new] && ir.only_use(new).is_some()).then_some(combiner)
}

/// Whether an init ends up the same, up to rounding, in whichever order its terms come.
pub fn is_order_free(ir: &Ir, op: Structured, init: usize) -> bool {
    let (mut running, new) = accumulator(ir, op, init);
    let mut family = None;
    while running != new {
        let Some(next) = ir.only_use(running) else { return false };
        let kind = match ir.kind(next.op) {
            kind if COMBINERS.iter().any(|row| row.0 == kind) => Some(kind),
            kind if kind == arith::SubF::KIND && next.operand == 0 => Some(arith::AddF::KIND),
            kind if kind == arith::SubI::KIND && next.operand == 0 => Some(arith::AddI::KIND),
            kind if kind == math::Fma::KIND && next.operand == 2 => Some(arith::AddF::KIND),
            kind if kind == arith::ExtF::KIND || kind == arith::TruncF::KIND => family,
            _ => return false,
        };
        if family.is_some() && family != kind {
            return false;
        }
        (family, running) = (kind, ir.result(next.op, 0));
    }
    ir.only_use(new).is_some()
}
