//! Finds the named op that computes what some maps and a body do.
//!
//! Nothing here knows what a named op means. A candidate is built from its row of the op table and
//! kept if its maps, up to the numbering of loops, and its body are the wanted ones.

use super::convolution::windows;
use super::expect_structured;
use crate::emit;
use crate::refusal::{Refusable, refuse};
use tilewright_ir::dialects::all_ops;
use tilewright_ir::dialects::linalg::{self, TypeFn};
use tilewright_ir::interfaces::{self, Indexing, Structured, permuted};
use tilewright_ir::{AffineExpr, AffineMap, Attr, Ir, Op, OpKind, Rewriter, Trait, Type, Value};

/// The maps with their loops numbered in the order in which they first index a dimension alone.
fn canonical(maps: &[AffineMap]) -> Vec<AffineMap> {
    let mut order = Vec::new();
    for dim in maps.iter().rev().flat_map(|map| map.results()).filter_map(|index| index.as_dim()) {
        if !order.contains(&dim) {
            order.push(dim);
        }
    }
    renumbered(maps, &order)
}

/// The maps over the loops `order`. Any other loop is taken to be at zero.
pub(super) fn renumbered(maps: &[AffineMap], order: &[usize]) -> Vec<AffineMap> {
    let place = |dim| order.iter().position(|&kept| kept == dim).map_or(0.into(), AffineExpr::dim);
    let renumber = |map: &AffineMap| {
        map.replace(&(0..map.dims()).map(place).collect::<Vec<_>>(), &[], order.len(), 0)
    };
    maps.iter().map(|map| renumber(map).simplify()).collect()
}

/// Whether `ours` is computed from `arguments` as `theirs` is from the arguments of its own body.
fn same_value(ir: &Ir, ours: Value, theirs: Value, arguments: &[(Value, Value)]) -> bool {
    if let Some(pair) = arguments.iter().find(|pair| pair.1 == theirs) {
        return pair.0 == ours;
    }
    let (Some(a), Some(b)) = (ir.defining_op(ours), ir.defining_op(theirs)) else { return false };
    // Flags only permit things, so an op without them may stand in.
    let same_attr = |name| ir.attr(a, name) == ir.attr(b, name);
    let same_operands = |order: &[i64]| {
        let ours = permuted(ir.operands(a), order);
        ours.iter().zip(ir.operands(b)).all(|(&x, &y)| same_value(ir, x, y, arguments))
    };
    ir.kind(a) == ir.kind(b)
        && ir.ty(ours) == ir.ty(theirs)
        && ["value", "predicate", "roundingmode", "dim"].into_iter().all(same_attr)
        && (same_operands(&[]) || (ir.has_trait(a, Trait::Commutative) && same_operands(&[1, 0])))
}

/// The attributes that would give an op of this kind these maps, unless it cannot have them.
fn attributes(
    ir: &Ir,
    kind: OpKind,
    body_of: Structured,
    maps: &[AffineMap],
) -> Option<Vec<(&'static str, Attr)>> {
    let (def, output) = (kind.hooks.structured?, *maps.last()?);
    let place = |map: AffineMap, index: &AffineExpr| {
        map.position_of_dim(index.as_dim()?).map(|at| at as i64)
    };
    let list = |name, values: Vec<i64>| Some(vec![(name, Attr::i64_array(&values))]);
    match def.indexing {
        Indexing::Identity if kind != linalg::Map::KIND => Some(Vec::new()),
        Indexing::Letters(loops, _) if kind.attr_slot("indexing_maps").is_some() => {
            let dims = body_of.contraction_dims(ir).filter(|_| body_of.maps(ir) == maps)?;
            let is_simple = [&dims.m, &dims.n, &dims.k].iter().all(|dims| dims.len() == 1);
            let order = [dims.batch, dims.m, dims.n, dims.k].concat();
            let maps = Attr::array(renumbered(maps, &order).into_iter().map(Attr::map));
            (is_simple && order.len() == loops.len()).then(|| vec![("indexing_maps", maps)])
        }
        Indexing::Letters(..) => {
            let (strides, dilations): (Vec<_>, Vec<_>) =
                windows(maps[0], output).iter().map(|w| (w.stride, w.dilation)).unzip();
            (canonical(&def.maps_with(&strides, &dilations)) == canonical(maps)).then_some(())?;
            let dense = |values: &[i64]| {
                let ty = Type::tensor(&[values.len() as i64], Type::int(64));
                Attr::dense(&values.iter().map(|&value| Attr::i64(value)).collect::<Vec<_>>(), ty)
            };
            let both = [("strides", &strides), ("dilations", &dilations)].into_iter();
            Some(
                both.filter(|entry| kind.attr_slot(entry.0).is_some())
                    .map(|(name, values)| (name, dense(values)))
                    .collect(),
            )
        }
        _ if kind == linalg::Transpose::KIND => list(
            "permutation",
            output.results().iter().map(|index| place(maps[0], index)).collect::<Option<_>>()?,
        ),
        _ if kind == linalg::Broadcast::KIND => {
            let added = output
                .results()
                .iter()
                .zip(0..)
                .filter(|(index, _)| place(maps[0], index).is_none());
            list("dimensions", added.map(|entry| entry.1).collect())
        }
        _ => None,
    }
}

/// Builds the named op with these `maps` on `operands` that has the body of `body_of`, if there is one.
pub(super) fn build_named_like(
    rw: &mut Rewriter,
    body_of: Structured,
    operands: &[Value],
    maps: &[AffineMap],
) -> Option<Op> {
    let (body, inputs) = (body_of.body(rw), body_of.inputs(rw).len());
    let is_plain = rw.ops(body).all(|op| rw.next_op(op).is_none() || interfaces::is_pure(rw, op));
    (operands.len() == inputs + 1 && is_plain).then_some(())?;
    let orders: &[&[i64]] = if inputs == 2 { &[&[], &[1, 0, 2]] } else { &[&[]] };
    // An op that is both a copy and a transpose, or both a fill and a broadcast, is the former.
    let kinds = [linalg::Fill::KIND, linalg::Copy::KIND].into_iter().chain(all_ops());
    for (kind, &order) in kinds.flat_map(|kind| orders.iter().map(move |order| (kind, order))) {
        let (operands, maps) = (permuted(operands, order), permuted(maps, order));
        let Some(attrs) = attributes(rw, kind, body_of, &maps) else { continue };
        let unsigned = kind
            .attr_slot("cast")
            .map(|_| vec![("cast", TypeFn::DEF.attr(TypeFn::CastUnsigned.number()))]);
        for cast in [Vec::new()].into_iter().chain(unsigned) {
            let built = linalg::build_named(
                rw,
                kind,
                &operands[..inputs],
                &operands[inputs..],
                &[&attrs[..], &cast].concat(),
            );
            let Ok(candidate) = built else { continue };
            let theirs = rw.body(candidate);
            let arguments: Vec<_> = permuted(rw.arguments(body), order)
                .into_iter()
                .zip(rw.arguments(theirs).to_vec())
                .collect();
            if same_value(rw, rw.yielded(body)[0], rw.yielded(theirs)[0], &arguments)
                && is_valid(rw, candidate)
                && canonical(&Structured(candidate).maps(rw)) == canonical(&maps)
            {
                return Some(candidate);
            }
            rw.erase(candidate);
        }
    }
    None
}

fn is_valid(ir: &Ir, op: Op) -> bool {
    tilewright_ir::verify(ir, op).is_ok()
}

/// The named op that does what `op` does, which may be `op` itself.
pub fn specialize(rw: &mut Rewriter, op: Op) -> Refusable<Op> {
    let target = expect_structured(rw, "specialize", op)?;
    if !rw.is::<linalg::Generic>(op) {
        return Ok(op);
    }
    let (operands, maps) = (rw.operands(op).to_vec(), target.maps(rw));
    let named = fill_of_constant(rw.before(op), target)
        .or_else(|| build_named_like(rw, target, &operands, &maps));
    let Some(named) = named else {
        return refuse(
            rw,
            "specialize",
            op,
            "no named op has its indexing maps and its body",
            "leave it generic, which compiles just as well",
        );
    };
    rw.replace_op_with(op, named);
    Ok(named)
}

/// A fill, if the body only yields a value from outside into a whole output.
fn fill_of_constant(rw: &mut Rewriter, op: Structured) -> Option<Op> {
    let (&[init], &[value]) = (rw.operands(op.0), rw.yielded(op.body(rw))) else { return None };
    let only_yields = rw.ops(op.body(rw)).count() == 1 && !rw.is_defined_inside(value, op.0);
    (only_yields && op.maps(rw)[0].is_permutation() && rw.ty(value).is_scalar())
        .then(|| emit::fill(rw, value, init))
}
