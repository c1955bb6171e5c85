//! Brings the maps of `affine` ops to one form: constants and `affine.apply` operands composed in,
//! like terms collected, and each remaining operand listed once.

use super::{Applied, branches, replace_index};
use crate::emit::{self, Terms};
use tilewright_ir::affine::{ExprKind, IntegerSet};
use tilewright_ir::dialects::affine;
use tilewright_ir::interfaces::{Loop, constant_int, fold_mixed, trip_count};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Mixed, Op, Pattern, Rewriter, Value};

/// Composition stops where an expression would have more parts than this.
const MAX_PARTS: usize = 200;

pub(super) static FOLDS: &[Pattern] = &[
    Pattern::on(affine::Apply::KIND, fold_evident),
    Pattern::on(affine::Min::KIND, fold_evident),
    Pattern::on(affine::Max::KIND, fold_evident),
    Pattern::on(affine::For::KIND, fold_loop),
    Pattern::on(affine::DelinearizeIndex::KIND, fold_digits),
    Pattern::on(affine::LinearizeIndex::KIND, fold_number),
];

pub(super) static CANONICAL: &[Pattern] = &[
    Pattern::on(affine::Apply::KIND, compose_operands),
    Pattern::on(affine::Min::KIND, simplify_extreme),
    Pattern::on(affine::Max::KIND, simplify_extreme),
    Pattern::on(affine::Load::KIND, compose_operands),
    Pattern::on(affine::Store::KIND, compose_operands),
    Pattern::on(affine::VectorLoad::KIND, compose_operands),
    Pattern::on(affine::VectorStore::KIND, compose_operands),
    Pattern::on(affine::Prefetch::KIND, compose_operands),
    Pattern::on(affine::If::KIND, simplify_condition),
];

fn parts(expr: AffineExpr) -> usize {
    let mut count = 0;
    expr.any(&mut |_| {
        count += 1;
        count > MAX_PARTS
    });
    count
}

/// The results of `map` over `terms`, looking through `levels` of `affine.apply`.
fn composed(
    ir: &Ir,
    terms: &mut Terms,
    map: AffineMap,
    operands: &[Value],
    levels: usize,
) -> Vec<AffineExpr> {
    let size = map.results().iter().map(|&result| parts(result)).max().unwrap_or(1);
    let mut expr = |&operand: &Value| match (
        constant_int(ir, operand),
        ir.defined_by::<affine::Apply>(operand),
    ) {
        (Some(constant), _) => constant.into(),
        (_, Some(apply))
            if levels > 0
                && size * parts(apply.map(ir).results()[0]) <= 8 * MAX_PARTS
                && parts(apply.map(ir).results()[0]) < MAX_PARTS =>
        {
            composed(ir, terms, apply.map(ir), ir.operands(apply.0), levels - 1)[0]
        }
        _ => terms.leaf(operand),
    };
    let exprs: Vec<_> = operands.iter().map(&mut expr).collect();
    let (dims, symbols) = exprs.split_at(map.dims());
    map.results().iter().map(|result| result.replace(dims, symbols).simplify()).collect()
}

/// The canonical map and operands, if they differ from the given ones.
fn canonical(ir: &Ir, map: AffineMap, operands: &[Value]) -> Option<(AffineMap, Vec<Value>)> {
    let once = |map, operands: &[Value]| {
        let mut terms = Terms::default();
        let results = composed(ir, &mut terms, map, operands, 1);
        terms.to_map(ir, &results)
    };
    let new = once(map, operands);
    // A mere change of spelling counts only if it is final.
    (new.1 != operands || (new.0 != map && once(new.0, &new.1) == new)).then_some(new)
}

fn map_of(ir: &Ir, op: Op) -> Option<AffineMap> {
    ir.attr(op, "map")?.as_map()
}

fn compose_operands(rw: &mut Rewriter, op: Op) -> Applied {
    let last = rw.kind(op).operands.len() - 1;
    let (map, operands) = canonical(rw, map_of(rw, op)?, rw.operand_group(op, last))?;
    rw.set_operand_group(op, last, &operands);
    rw.set_attr(op, "map", Some(Attr::map(map)));
    Some(())
}

/// A result that is a constant, or one of the operands.
fn fold_evident(rw: &mut Rewriter, op: Op) -> Applied {
    let mut terms = Terms::default();
    let results = composed(rw, &mut terms, map_of(rw, op)?, rw.operands(op), 0);
    if let [only] = results[..]
        && let ExprKind::Dim(at) = *only.kind()
    {
        return replace_index(rw, op, terms.values[at]);
    }
    let constants =
        results.iter().map(|result| result.as_const()).collect::<Option<Vec<_>>>()?.into_iter();
    replace_index(rw, op, if rw.is::<affine::Max>(op) { constants.max() } else { constants.min() }?)
}

/// Takes in the terms of operands of the same kind, and drops those that a constant separates from a better one.
fn simplify_extreme(rw: &mut Rewriter, op: Op) -> Applied {
    let (mut terms, is_max) = (Terms::default(), rw.is::<affine::Max>(op));
    let (own, mut results) =
        (composed(rw, &mut terms, map_of(rw, op)?, rw.operands(op), 1), Vec::new());
    for &result in &own {
        let inner = result
            .as_dim()
            .and_then(|at| rw.defining_op(terms.values[at]))
            .filter(|&inner| rw.kind(inner) == rw.kind(op));
        match inner
            .and_then(|inner| Some((inner, map_of(rw, inner)?)))
            .filter(|(_, map)| map.results().len() + own.len() <= MAX_PARTS)
        {
            Some((inner, map)) => {
                results.extend(composed(rw, &mut terms, map, rw.operands(inner), 1))
            }
            None => results.push(result),
        }
    }
    let is_redundant = |at: usize| {
        results[..at].iter().any(|&earlier| (results[at] - earlier).simplify().as_const().is_some())
    };
    if results == own && results.len() > 1 && !(0..results.len()).any(is_redundant) {
        return compose_operands(rw, op);
    }
    let simpler = if is_max { terms.max(rw, &results) } else { terms.min(rw, &results) };
    replace_index(rw, op, simpler)
}

fn fold_loop(rw: &mut Rewriter, op: Op) -> Applied {
    if Loop(op).ranges(rw).is_some_and(|ranges| trip_count(ranges[0]) == Some(0))
        && !rw.results(op).is_empty()
    {
        let inits = Loop(op).inits(rw).to_vec();
        rw.replace_op(op, &inits);
        return Some(());
    }
    [(0, "lowerBoundMap"), (1, "upperBoundMap")].into_iter().find_map(|(group, name)| {
        let (given, operands) = (rw.attr(op, name)?.as_map()?, rw.operand_group(op, group));
        let constants =
            given.evaluate(&[]).filter(|constants| constants.len() > 1 && operands.is_empty());
        let tightest = constants
            .and_then(|all| if group == 0 { all.into_iter().max() } else { all.into_iter().min() });
        let (map, operands) = tightest
            .map(|bound| (given.with_results([bound.into()]), Vec::new()))
            .or_else(|| canonical(rw, given, operands))?;
        rw.set_operand_group(op, group, &operands);
        rw.set_attr(op, name, Some(Attr::map(map)));
        Some(())
    })
}

fn simplify_condition(rw: &mut Rewriter, op: Op) -> Applied {
    let set = affine::If(op).condition(rw);
    let holds = |(expr, &is_equality): (&AffineExpr, &bool)| {
        expr.as_const().map(|value| value == 0 || (value > 0 && !is_equality))
    };
    let verdicts: Vec<_> =
        set.constraints.results().iter().zip(&set.is_equality).map(holds).collect();
    if verdicts.contains(&Some(false)) || !verdicts.contains(&None) {
        return branches::keep_region(rw, op, verdicts.contains(&Some(false)).into());
    }
    let (constraints, operands) = canonical(rw, set.constraints, rw.operands(op))?;
    affine::If(op)
        .set_operands(rw, &operands)
        .set_condition(rw, IntegerSet { constraints, is_equality: set.is_equality.clone() });
    Some(())
}

/// The constant radices of the digits after the first.
fn inner_radices(ir: &Ir, statics: &[i64], values: &[Value], digits: usize) -> Option<Vec<i64>> {
    let basis = Mixed::join(statics, values);
    basis[basis.len() + 1 - digits..]
        .iter()
        .map(|&radix| fold_mixed(ir, radix).as_const().filter(|&radix| radix > 0))
        .collect()
}

fn fold_digits(rw: &mut Rewriter, op: Op) -> Applied {
    let (this, count) = (affine::DelinearizeIndex(op), rw.results(op).len());
    if count == 1 {
        return replace_index(rw, op, this.linear_index(rw));
    }
    let (mut rest, mut digits) = (constant_int(rw, this.linear_index(rw))?, Vec::new());
    for radix in
        inner_radices(rw, this.static_basis(rw), this.dynamic_basis(rw), count)?.into_iter().rev()
    {
        digits.insert(0, Mixed::Const(rest.rem_euclid(radix)));
        rest = rest.div_euclid(radix);
    }
    digits.insert(0, rest.into());
    let values = emit::values(rw, &digits);
    rw.replace_op(op, &values);
    Some(())
}

fn fold_number(rw: &mut Rewriter, op: Op) -> Applied {
    let this = affine::LinearizeIndex(op);
    let (&first, rest) = this.multi_index(rw).split_first()?;
    if rest.is_empty() {
        return replace_index(rw, op, first);
    }
    let radices = inner_radices(rw, this.static_basis(rw), this.dynamic_basis(rw), rest.len() + 1)?;
    let step = |number: i64, (&digit, radix): (&Value, i64)| {
        number.checked_mul(radix)?.checked_add(constant_int(rw, digit)?)
    };
    let number = rest.iter().zip(radices).try_fold(constant_int(rw, first)?, step)?;
    replace_index(rw, op, number)
}
