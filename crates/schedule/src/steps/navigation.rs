//! Steps that find ops and values in the payload.

use super::lists::deduplicate;
use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_ir::conventions::IMPLICIT;
use tilewright_ir::dialects::transform::structured::{Match, MatchInterface};
use tilewright_ir::dialects::{self, transform};
use tilewright_ir::interfaces::{Loop, Structured};
use tilewright_ir::{Attr, Diagnostic, Ir, Loc, Op, Trait, Value, nearest_name};
use tilewright_transforms::structured;

steps! {
    Match => match_ops,
    transform::Select => select,
    transform::GetParentOp => get_parent,
    transform::GetProducerOfOperand => get_producer,
    transform::GetConsumersOfResult => get_consumers,
    transform::GetDefiningOp => get_defining_op,
    transform::GetOperand => |cx, step| {
        let positions = Positions::new(step.raw_position_list(cx), step.is_inverted(cx), step.is_all(cx));
        get_values(cx, step.0, positions, Ir::operands)
    },
    transform::GetResult => |cx, step| {
        let positions = Positions::new(step.raw_position_list(cx), step.is_inverted(cx), step.is_all(cx));
        get_values(cx, step.0, positions, Ir::results)
    },
    transform::GetType => get_type,
    transform::MatchOperationName => match_name,
    transform::MatchOperationEmpty => match_empty,
}

fn match_ops(cx: &mut Interpreter, step: Match) -> Outcome {
    let root = cx.only_op(step.target(cx), "target").map_err(Failure::made_definite)?;
    let (names, operand_types) = (step.ops(cx), step.filter_operand_types(cx));
    let mut found = cx.postorder(root);
    found.retain(|&op| {
        names.as_ref().is_none_or(|names| names.contains(&cx.name(op)))
            && cx.ancestors(op).all(|outer| cx.attr(outer, IMPLICIT).is_none())
            && step.interface(cx).is_none_or(|interface| implements(cx, op, interface))
            && step
                .op_attrs(cx)
                .unwrap_or_default()
                .iter()
                .all(|&(name, wanted)| cx.attr(op, name) == Some(wanted))
            && step.filter_result_type(cx).is_none_or(|ty| cx.types(cx.results(op)) == [ty])
    });
    if let Some(wanted) = operand_types {
        let fits = |op: Op| wanted.len() == 1 || wanted.len() == cx.operands(op).len();
        if let Some(&op) = found.iter().find(|&&op| !fits(op)) {
            return Err(Failure::definite(format!(
                "`filter_operand_types` has {} types, but this op has {} operands",
                wanted.len(),
                cx.operands(op).len()
            ))
            .note(cx.loc(op), "the op")
            .help("give one type for all operands, or one for each"));
        }
        found.retain(|&op| {
            cx.types(cx.operands(op)).iter().zip(wanted.iter().cycle()).all(|(a, b)| a == b)
        });
    }
    if found.is_empty() && !cx.is_matching {
        let warning = Diagnostic::warning(
            Loc::UNKNOWN,
            "this matches no op, so the steps on its result do nothing",
        );
        cx.warn(warning.help(why_empty(cx, root, &names.unwrap_or_default())));
    }
    cx.bind(step.results(cx), found);
    Ok(())
}

fn implements(ir: &Ir, op: Op, interface: MatchInterface) -> bool {
    match interface {
        MatchInterface::LinalgOp => Structured::of(ir, op).is_some(),
        MatchInterface::TilingInterface => structured::is_tileable(ir, op),
        MatchInterface::LoopLikeInterface => Loop::of(ir, op).is_some(),
    }
}

fn why_empty(ir: &Ir, root: Op, names: &[&str]) -> String {
    let mut present: Vec<_> = ir.postorder(root).into_iter().map(|op| ir.name(op)).collect();
    deduplicate(&mut present);
    if let Some(name) = names.iter().find(|name| present.contains(name)) {
        return format!("there is a `{name}`, but it fails the other conditions");
    }
    if let Some(unknown) = names.iter().find(|name| dialects::op_named(name).is_none()) {
        let nearest = nearest_name(unknown, present.iter().copied())
            .or_else(|| nearest_name(unknown, dialects::all_ops().map(|kind| kind.0.name)));
        if let Some(nearest) = nearest {
            return format!("there is no op named `{unknown}`; did you mean `{nearest}`?");
        }
    }
    let dialect = names.first().and_then(|name| name.split('.').next()).unwrap_or("linalg");
    present.retain(|name| name.split('.').next() == Some(dialect) && !name.ends_with("yield"));
    if present.is_empty() {
        format!("the target holds no {dialect} ops at this point of the script")
    } else {
        format!("at this point of the script the target holds {}", present.join(", "))
    }
}

fn select(cx: &mut Interpreter, step: transform::Select) -> Outcome {
    let mut ops = cx.payload(step.target(cx));
    ops.retain(|&op| cx.name(op) == step.op_name(cx));
    cx.bind(step.result(cx), ops);
    Ok(())
}

fn get_parent(cx: &mut Interpreter, step: transform::GetParentOp) -> Outcome {
    let mut parents = Vec::new();
    for target in cx.payload(step.target(cx)) {
        let mut candidates = cx.ancestors(target).skip(1).filter(|&op| {
            (!step.isolated_from_above(cx) || cx.has_trait(op, Trait::IsolatedFromAbove))
                && step.op_name(cx).is_none_or(|name| name == cx.name(op))
        });
        match candidates.nth(step.nth_parent(cx) as usize - 1) {
            Some(parent) => parents.push(parent),
            None if step.allow_empty_results(cx) => return Ok(()),
            None => {
                let around: Vec<_> = cx.ancestors(target).skip(1).map(|op| cx.name(op)).collect();
                return Err(Failure::silenceable(
                    "could not find a parent op that matches all requirements",
                )
                .note(cx.loc(target), "target op")
                .help(format!(
                    "from the inside out, the ops around it are [{}]",
                    around.join(", ")
                )));
            }
        }
    }
    if step.deduplicate(cx) {
        deduplicate(&mut parents);
    }
    cx.bind(step.parent(cx), parents);
    Ok(())
}

fn get_producer(cx: &mut Interpreter, step: transform::GetProducerOfOperand) -> Outcome {
    let number = step.operand_number(cx);
    let producer = |target: Op| {
        let operand = usize::try_from(number).ok().and_then(|at| cx.operands(target).get(at));
        operand.and_then(|&operand| cx.defining_op(operand)).ok_or_else(|| {
            let why = match operand {
                Some(_) => "it is a block argument".to_owned(),
                None => format!("the op has {} operands", cx.operands(target).len()),
            };
            Failure::silenceable(format!(
                "could not find a producer for operand number {number}: {why}"
            ))
            .note(cx.loc(target), "target op")
        })
    };
    let producers: Outcome<Vec<_>> =
        cx.payload(step.target(cx)).into_iter().map(producer).collect();
    cx.bind(step.producer(cx), producers?);
    Ok(())
}

fn get_consumers(cx: &mut Interpreter, step: transform::GetConsumersOfResult) -> Outcome {
    if cx.entities(step.target(cx)).is_empty() {
        return Ok(());
    }
    let target = cx.only_op(step.target(cx), "target").map_err(Failure::made_definite)?;
    let (number, results) = (step.result_number(cx), cx.results(target));
    let Some(&result) = usize::try_from(number).ok().and_then(|at| results.get(at)) else {
        let message =
            format!("result number overflow: {number}, but the op has {} results", results.len());
        return Err(Failure::definite(message).note(cx.loc(target), "target op"));
    };
    cx.bind(step.consumers(cx), cx.users(result).collect::<Vec<_>>());
    Ok(())
}

fn get_defining_op(cx: &mut Interpreter, step: transform::GetDefiningOp) -> Outcome {
    let definer = |value: Value| {
        cx.defining_op(value).ok_or_else(|| {
            Failure::silenceable("cannot get defining op of block argument")
                .note(cx.value_loc(value), "target value")
        })
    };
    let ops: Outcome<Vec<_>> =
        cx.payload_values(step.target(cx)).into_iter().map(definer).collect();
    cx.bind(step.result(cx), ops?);
    Ok(())
}

/// A choice of positions: a list, all but a list, or all. Negative ones count from the end.
#[derive(Clone, Copy)]
pub struct Positions {
    listed: &'static [i64],
    is_inverted: bool,
}

impl Positions {
    pub fn new(listed: &'static [i64], is_inverted: bool, is_all: bool) -> Self {
        Self { listed: if is_all { &[] } else { listed }, is_inverted: is_inverted || is_all }
    }

    pub fn among(self, count: usize) -> Outcome<Vec<usize>> {
        let mut chosen = Vec::new();
        for &raw in self.listed {
            let position = if raw < 0 { raw.saturating_add(count as i64) } else { raw };
            let problem = match usize::try_from(position) {
                Err(_) => "position underflow",
                Ok(at) if at >= count => "position overflow",
                Ok(at) if chosen.contains(&at) => "repeated position",
                Ok(at) => {
                    chosen.push(at);
                    continue;
                }
            };
            return Err(Failure::silenceable(format!(
                "{problem} {position} (updated from {raw}) for maximum {count}"
            )));
        }
        Ok(if self.is_inverted {
            (0..count).filter(|at| !chosen.contains(at)).collect()
        } else {
            chosen
        })
    }
}

fn get_values(
    cx: &mut Interpreter,
    step: Op,
    positions: Positions,
    of: fn(&Ir, Op) -> &[Value],
) -> Outcome {
    let mut found = Vec::new();
    for target in cx.payload(cx.operand(step, 0)) {
        let values = of(cx, target);
        let chosen =
            positions.among(values.len()).map_err(|f| f.note(cx.loc(target), "target op"))?;
        found.extend(chosen.into_iter().map(|at| values[at]));
    }
    cx.bind(cx.result(step, 0), found);
    Ok(())
}

fn get_type(cx: &mut Interpreter, step: transform::GetType) -> Outcome {
    let types = cx.types(&cx.payload_values(step.value(cx)));
    let elemental = step.elemental(cx);
    cx.bind(
        step.type_param(cx),
        types.into_iter().map(|ty| Attr::of_type(if elemental { ty.element() } else { ty })),
    );
    Ok(())
}

fn match_name(cx: &mut Interpreter, step: transform::MatchOperationName) -> Outcome {
    let op = cx.only_op(step.operand_handle(cx), "operand").map_err(Failure::made_definite)?;
    if step.op_names(cx).contains(&cx.name(op)) {
        return Ok(());
    }
    Err(Diagnostic::error(cx.loc(op), format!("wrong operation name: `{}`", cx.name(op))).into())
}

fn match_empty(cx: &mut Interpreter, step: transform::MatchOperationEmpty) -> Outcome {
    match cx.payload(step.operand_handle(cx))[..] {
        [] => Ok(()),
        [op] => Err(Diagnostic::error(cx.loc(op), "operation is not empty").into()),
        ref all => Err(Failure::definite(format!("expected at most one op, got {}", all.len()))),
    }
}
