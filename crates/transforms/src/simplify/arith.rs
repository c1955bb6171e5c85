//! Constant folding, and the algebraic identities that hold for every operand, NaN and -0 included.

use super::evaluate::{fold_elements, fold_scalar};
use super::{Applied, replace, replace_constant, require};
use crate::emit;
use tilewright_ir::dialects::arith::{self, CmpIPredicate};
use tilewright_ir::dialects::{builtin, index, ub};
use tilewright_ir::interfaces::{constant_attr, constant_uniform};
use tilewright_ir::{Attr, Ir, Op, OpKind, Pattern, Rewriter, Trait, Value, wrap_int};

pub(super) static FOLDS: &[Pattern] = &[
    Pattern::on_any(fold_constants),
    Pattern::on_any(move_constant_last),
    Pattern::on_any(apply_identity),
    Pattern::on(arith::AddI::KIND, |rw, op| cancel(rw, op, arith::SubI::KIND)),
    Pattern::on(arith::SubI::KIND, |rw, op| cancel(rw, op, arith::AddI::KIND)),
    Pattern::on(arith::XOrI::KIND, |rw, op| cancel(rw, op, arith::XOrI::KIND)),
    Pattern::on(arith::NegF::KIND, |rw, op| undo(rw, op, &[arith::NegF::KIND])),
    Pattern::on(arith::Bitcast::KIND, |rw, op| undo(rw, op, &[arith::Bitcast::KIND])),
    Pattern::on(arith::TruncF::KIND, |rw, op| undo(rw, op, &[arith::ExtF::KIND])),
    Pattern::on(arith::TruncI::KIND, |rw, op| {
        undo(rw, op, &[arith::ExtSI::KIND, arith::ExtUI::KIND])
    }),
    Pattern::on(arith::IndexCast::KIND, undo_index_cast),
    Pattern::on(arith::IndexCastUI::KIND, undo_index_cast),
    Pattern::on(arith::ExtSI::KIND, skip_same),
    Pattern::on(arith::ExtUI::KIND, skip_same),
    Pattern::on(arith::TruncI::KIND, skip_same),
    Pattern::on(arith::CmpI::KIND, fold_comparison),
    Pattern::on(arith::Select::KIND, fold_select),
    Pattern::on(builtin::UnrealizedConversionCast::KIND, fold_conversion),
];

pub(super) static CANONICAL: &[Pattern] = &[
    Pattern::on(arith::AddI::KIND, merge_constants),
    Pattern::on(arith::MulI::KIND, merge_constants),
    Pattern::on(arith::SubI::KIND, merge_constants),
    Pattern::on(arith::Select::KIND, select_of_not),
];

fn fold_constants(rw: &mut Rewriter, op: Op) -> Applied {
    require(
        rw.has_trait(op, Trait::Elementwise)
            || (rw.kind(op).dialect() == "index" && !rw.operands(op).is_empty()),
    )?;
    let operands: Vec<_> =
        rw.operands(op).iter().map(|&operand| constant_attr(rw, operand)).collect::<Option<_>>()?;
    let folded = fold_elements(rw, op, &operands)?;
    if rw.kind(op).dialect() == "index" && rw.ty(rw.result(op, 0)).is_index() {
        let constant = index::Constant::build(rw, folded.ty()?, folded.as_int()?).result(rw);
        return replace(rw, op, constant);
    }
    replace_constant(rw, op, folded)
}

fn move_constant_last(rw: &mut Rewriter, op: Op) -> Applied {
    let &[a, b] = rw.operands(op) else { return None };
    require(
        rw.has_trait(op, Trait::Commutative)
            && constant_attr(rw, a).is_some()
            && constant_attr(rw, b).is_none(),
    )?;
    rw.set_operands(op, &[b, a]);
    Some(())
}

enum Outcome {
    Left,
    Right,
    Zero,
}

/// What a binary op gives when both operands are one value, or when the right one is a special constant.
fn identity(ir: &Ir, op: Op) -> Option<Outcome> {
    let &[a, b] = ir.operands(op) else { return None };
    let name = ir.name(op).strip_prefix("arith.").or_else(|| ir.name(op).strip_prefix("index."))?;
    if a == b {
        return match name {
            "subi" | "xori" | "sub" | "xor" => Some(Outcome::Zero),
            _ => ["and", "or", "min", "max"]
                .iter()
                .any(|family| name.starts_with(family))
                .then_some(Outcome::Left),
        };
    }
    let constant = constant_uniform(ir, b)?;
    if let Some(value) = constant.as_float() {
        let is_neutral = match name {
            "addf" => value == 0.0 && value.is_sign_negative(),
            "subf" => value == 0.0 && value.is_sign_positive(),
            "mulf" | "divf" => value == 1.0,
            "maximumf" => value == f64::NEG_INFINITY,
            "minimumf" => value == f64::INFINITY,
            "maxnumf" | "minnumf" => value.is_nan(),
            _ => false,
        };
        return is_neutral.then_some(Outcome::Left);
    }
    let bits = constant.ty()?.bits().filter(|bits| (1..=64).contains(bits))?;
    let (value, least) = (wrap_int(constant.as_int()?, bits), i64::MIN >> (64 - bits));
    Some(match (name, value) {
        (
            "addi" | "subi" | "ori" | "xori" | "shli" | "shrsi" | "shrui" | "maxui" | "add" | "sub",
            0,
        ) => Outcome::Left,
        ("muli" | "divsi" | "divui" | "ceildivsi" | "ceildivui" | "floordivsi" | "mul", 1) => {
            Outcome::Left
        }
        ("andi" | "minui", -1) => Outcome::Left,
        ("muli" | "andi" | "minui" | "mul", 0) | ("ori" | "maxui", -1) => Outcome::Right,
        ("remsi" | "remui", 1) => Outcome::Zero,
        ("maxsi" | "minsi", _) if value == least || value == !least => {
            if (name == "maxsi") == (value == least) { Outcome::Left } else { Outcome::Right }
        }
        _ => return None,
    })
}

fn apply_identity(rw: &mut Rewriter, op: Op) -> Applied {
    match identity(rw, op)? {
        Outcome::Left => replace(rw, op, rw.operand(op, 0)),
        Outcome::Right => replace(rw, op, rw.operand(op, 1)),
        Outcome::Zero => replace_number(rw, op, 0.0),
    }
}

fn replace_number(rw: &mut Rewriter, op: Op, number: f64) -> Applied {
    let ty = rw.ty(rw.result(op, 0));
    require(ty.is_static())?;
    replace_constant(rw, op, Attr::number(number, ty))
}

/// The operands of the op of this kind that defines `value`.
fn operands_of(ir: &Ir, value: Value, kind: OpKind) -> Option<&[Value]> {
    ir.defining_op(value).filter(|&op| ir.kind(op) == kind).map(|op| ir.operands(op))
}

/// `op(inverse(a, b), b)` is `a`, in each order that the ops allow.
fn cancel(rw: &mut Rewriter, op: Op, inverse: OpKind) -> Applied {
    let orders = |kind: OpKind, pair: &[Value]| {
        [
            Some((pair[0], pair[1])),
            kind.traits.contains(&Trait::Commutative).then(|| (pair[1], pair[0])),
        ]
    };
    let left =
        orders(rw.kind(op), rw.operands(op)).into_iter().flatten().find_map(|(inner, other)| {
            orders(inverse, operands_of(rw, inner, inverse)?)
                .into_iter()
                .flatten()
                .find(|pair| pair.1 == other)
        })?;
    replace(rw, op, left.0)
}

/// `op` undoes an op of one of these kinds, if it gives the type that that one took.
fn undo(rw: &mut Rewriter, op: Op, kinds: &[OpKind]) -> Applied {
    let input = rw.operand(op, 0);
    replace(rw, op, kinds.iter().find_map(|&kind| operands_of(rw, input, kind))?[0])
}

fn undo_index_cast(rw: &mut Rewriter, op: Op) -> Applied {
    let bits = |value| rw.ty(value).element().bits();
    require(bits(rw.operand(op, 0)) >= bits(rw.result(op, 0)))?;
    undo(rw, op, &[rw.kind(op)])
}

/// Two extensions, or two truncations, are one.
fn skip_same(rw: &mut Rewriter, op: Op) -> Applied {
    let original = operands_of(rw, rw.operand(op, 0), rw.kind(op))?[0];
    rw.set_operand(op, 0, original);
    rw.set_attr(op, "overflowFlags", None);
    Some(())
}

fn fold_comparison(rw: &mut Rewriter, op: Op) -> Applied {
    use CmpIPredicate::*;
    let (compare, a, b) = (arith::CmpI(op), rw.operand(op, 0), rw.operand(op, 1));
    let predicate = compare.predicate(rw);
    if a == b {
        return replace_number(rw, op, matches!(predicate, Eq | Sle | Sge | Ule | Uge).into());
    }
    require(constant_attr(rw, a).is_some() && constant_attr(rw, b).is_none())?;
    let pairs = [(Slt, Sgt), (Sle, Sge), (Ult, Ugt), (Ule, Uge)];
    let mirrored =
        pairs.into_iter().flat_map(|(x, y)| [(x, y), (y, x)]).find(|pair| pair.0 == predicate);
    compare.set_predicate(rw, mirrored.map_or(predicate, |pair| pair.1));
    rw.set_operands(op, &[b, a]);
    Some(())
}

fn fold_select(rw: &mut Rewriter, op: Op) -> Applied {
    let &[condition, yes, no] = rw.operands(op) else { return None };
    let known = |value| constant_uniform(rw, value)?.as_bool();
    let is_poison = |value| rw.defined_by::<ub::Poison>(value).is_some();
    let compares_both = rw
        .defined_by::<arith::CmpI>(condition)
        .filter(|compare| [[yes, no], [no, yes]].iter().any(|pair| rw.operands(compare.0) == pair));
    let chosen = match (known(condition), compares_both.map(|compare| compare.predicate(rw))) {
        (Some(true), _) | (_, Some(CmpIPredicate::Ne)) => yes,
        (Some(false), _) | (_, Some(CmpIPredicate::Eq)) => no,
        _ if yes == no || is_poison(no) => yes,
        _ if is_poison(yes) => no,
        _ if (known(yes), known(no)) == (Some(true), Some(false)) => condition,
        _ => return None,
    };
    replace(rw, op, chosen)
}

/// The `x` of a `value` that is `x xor true`.
pub(super) fn negated(ir: &Ir, value: Value) -> Option<Value> {
    let operands = operands_of(ir, value, arith::XOrI::KIND)?;
    constant_uniform(ir, operands[1])?.as_bool()?.then_some(operands[0])
}

fn select_of_not(rw: &mut Rewriter, op: Op) -> Applied {
    let &[condition, yes, no] = rw.operands(op) else { return None };
    let plain = negated(rw, condition)?;
    rw.set_operands(op, &[plain, no, yes]);
    Some(())
}

/// `(x + a) + b`, `(x + a) - b` and `(x * a) * b` take one constant.
fn merge_constants(rw: &mut Rewriter, op: Op) -> Applied {
    let inner_kind = if rw.is::<arith::SubI>(op) { arith::AddI::KIND } else { rw.kind(op) };
    let &[x, first] = operands_of(rw, rw.operand(op, 0), inner_kind)? else { return None };
    let merged =
        fold_scalar(rw, op, &[constant_attr(rw, first)?, constant_attr(rw, rw.operand(op, 1))?])?;
    let constant = emit::constant(rw, merged);
    let result = emit::arithmetic(rw, inner_kind, &[x, constant]);
    replace(rw, op, result)
}

fn fold_conversion(rw: &mut Rewriter, op: Op) -> Applied {
    let (inputs, wanted) = (rw.operands(op), rw.types(rw.results(op)));
    let earlier = rw
        .defined_by::<builtin::UnrealizedConversionCast>(*inputs.first()?)
        .filter(|earlier| earlier.outputs(rw) == inputs);
    let same = [Some(inputs), earlier.map(|earlier| earlier.inputs(rw))]
        .into_iter()
        .flatten()
        .find(|values| rw.types(values) == wanted)?
        .to_vec();
    rw.replace_op(op, &same);
    Some(())
}
