//! What the control flow of a script must satisfy: sequences, calls and the use of handles.

use super::{HandleType, NamedSequence, Sequence, Yield, is_op_handle, is_param, is_value_handle};
use crate::dialects::func::{self, signature};
use crate::interfaces::{SymbolTables, consumes, is_consumed};
use crate::verify::checks::{same_types, yields_results};
use crate::verify::{Verdict, blame};
use crate::{Attr, Diagnostic, Ir, Op, Trait, Type, Value};
use rustc_hash::FxHashMap;

/// Whether both are handles to ops, handles to values, or parameters.
pub(super) fn same_family(a: Type, b: Type) -> bool {
    [is_op_handle, is_value_handle, is_param].iter().any(|is| is(a) && is(b))
}

fn same_families(what: &str, found: &[Type], expected: &[Type]) -> Verdict {
    ensure!(
        found.len() == expected.len(),
        "mismatching number of {what}: {} and {}",
        found.len(),
        expected.len()
    );
    let other = found.iter().zip(expected).position(|(&a, &b)| !same_family(a, b));
    ensure!(
        other.is_none(),
        "{what} must implement the same transform dialect interface, but differ at #{}",
        other.unwrap_or(0)
    );
    Ok(())
}

/// All ops within `op` but its terminators must have the trait `wanted`.
pub(super) fn holds_only(ir: &Ir, op: Op, wanted: Trait, what: &str) -> Verdict {
    match ir
        .children(op)
        .find(|&inner| !ir.has_trait(inner, wanted) && !ir.has_trait(inner, Trait::Terminator))
    {
        Some(other) => Err(fault!("expected children ops to implement {what}")
            .note(ir.loc(other), "op without interface")),
        None => Ok(()),
    }
}

/// Without operands the op binds the payload's root, and with them it is nested.
pub(super) fn top_level(ir: &Ir, op: Op) -> Verdict {
    ensure!(!ir.regions(op).is_empty(), "expects at least one region");
    let outer = ir.ancestors(op).skip(1).find(|&outer| ir.has_trait(outer, Trait::MayBeTopLevel));
    for &region in ir.regions(op) {
        let (arguments, operands) =
            (ir.types(ir.arguments(ir.blocks(region)[0])), ir.types(ir.operands(op)));
        ensure!(!arguments.is_empty(), "expects the entry block to have at least one argument");
        ensure!(
            is_op_handle(arguments[0]),
            "expects the first entry block argument to be of type implementing TransformHandleTypeInterface"
        );
        ensure!(
            operands.first().is_none_or(|&root| root == arguments[0]),
            "expects the type of the block argument to match the type of the operand"
        );
        if let Some(number) = arguments.iter().position(|&ty| HandleType::of(ty).is_none()) {
            let fault = fault!(
                "expects trailing entry block arguments to be of type implementing TransformHandleTypeInterface, TransformValueHandleTypeInterface or TransformParamTypeInterface"
            );
            return Err(fault.note(ir.loc(op), format!("argument #{number} does not")));
        }
        if let Some(outer) = outer.filter(|_| operands.len() != arguments.len()) {
            return Err(fault!("expects operands to be provided for a nested op")
                .note(ir.loc(outer), "nested in another possible top-level op"));
        }
        if !operands.is_empty() {
            same_families("operands and block arguments", &operands, &arguments)?;
        }
    }
    Ok(())
}

fn consumed_once(ir: &Ir, handles: &[Value], what: &str) -> Verdict {
    for (number, &handle) in handles.iter().enumerate() {
        let mut consumers = ir.uses(handle).filter(|used| consumes(ir, used.op, used.operand));
        if let (Some(a), Some(b)) = (consumers.next(), consumers.next()) {
            let fault = fault!("{what} #{number} has more than one potential consumer");
            return Err([b, a].into_iter().fold(fault, |fault, used| {
                fault.note(ir.loc(used.op), format!("used here as operand #{}", used.operand))
            }));
        }
    }
    Ok(())
}

pub(super) fn sequence(ir: &Ir, op: Op) -> Verdict {
    ensure!(
        Sequence(op).root(ir).is_some() || ir.operands(op).is_empty(),
        "does not expect extra operands when used as top-level"
    );
    top_level(ir, op)?;
    holds_only(ir, op, Trait::Step, "TransformOpInterface")?;
    consumed_once(ir, ir.arguments(ir.body(op)), "block argument")?;
    ir.children(op).try_for_each(|step| {
        consumed_once(ir, ir.results(step), "result").map_err(|fault| blame(ir, step, fault))
    })?;
    yields_results(ir, op).map_err(|fault| Diagnostic {
        message: "expects the types of the terminator operands to match the types of the result"
            .into(),
        ..fault
    })
}

pub(super) fn alternatives(ir: &Ir, op: Op) -> Verdict {
    top_level(ir, op)?;
    yields_results(ir, op).map_err(|fault| Diagnostic {
        message: "expects terminator operands to have the same type as results of the operation"
            .into(),
        ..fault
    })
}

pub(super) fn foreach(ir: &Ir, op: Op) -> Verdict {
    same_types(
        ir,
        "the targets and the block arguments",
        ir.arguments(ir.body(op)),
        &ir.types(ir.operands(op)),
    )?;
    same_families(
        "results and yielded values",
        &ir.types(ir.results(op)),
        &ir.types(ir.yielded(ir.body(op))),
    )
}

fn is_marked(ir: &Ir, sequence: Op, argument: usize, mark: &str) -> bool {
    ir.attr(sequence, "arg_attrs")
        .and_then(|all| all.as_array()?.get(argument)?.get(mark))
        .is_some()
}

fn marks_arguments(ir: &Ir, sequence: Op, must: bool) -> Verdict {
    let body = ir.entry_block(ir.regions(sequence)[0]);
    for number in 0..signature(ir, sequence).0.len() {
        let [consumed, readonly] = ["transform.consumed", "transform.readonly"]
            .map(|mark| is_marked(ir, sequence, number, mark));
        ensure!(!(consumed && readonly), "argument #{number} cannot be both readonly and consumed");
        ensure!(
            consumed || readonly || !(must || body.is_none()),
            "must provide consumed/readonly status for arguments of external or called ops"
        );
        let is_lost =
            readonly && body.is_some_and(|body| is_consumed(ir, ir.arguments(body)[number]));
        ensure!(!is_lost, "argument #{number} is consumed in the body but is not marked as such");
    }
    Ok(())
}

pub(super) fn named_sequence(ir: &Ir, op: Op) -> Verdict {
    func::verify::function_like(ir, op)?;
    if let Some(table) = ir
        .ancestors(op)
        .find(|&outer| ir.has_trait(outer, Trait::SymbolTable))
        .filter(|&table| ir.attr(table, "transform.with_named_sequence").is_none())
    {
        return Err(fault!(
            "expects the parent symbol table to have the 'transform.with_named_sequence' attribute"
        )
        .note(ir.loc(table), "symbol table operation"));
    }
    ensure!(
        !ir.ancestors(op).skip(1).any(|outer| ir.has_trait(outer, Trait::Step)),
        "cannot be defined inside another transform op"
    );
    if let Some(last) = ir.entry_block(ir.regions(op)[0]).and_then(|body| ir.last_op(body)) {
        if !ir.is::<Yield>(last) {
            return Err(
                fault!("expected 'transform.yield' as terminator").note(ir.loc(last), "terminator")
            );
        }
        let (found, expected) = (ir.types(ir.operands(last)), signature(ir, op).1);
        let fault = match found.iter().zip(expected).position(|(a, b)| a != b) {
            _ if found.len() != expected.len() => Some(fault!("expected terminator to have as many operands as the parent op has results")),
            other => other.map(|at| fault!("the type of the terminator operand #{at} must match the type of the corresponding parent op result ({} vs {})", found[at], expected[at])),
        };
        fault.map_or(Ok(()), |fault| Err(blame(ir, last, fault)))?;
    }
    marks_arguments(ir, op, false)
}

/// The named sequence that `reference` means, with the marks that a called one needs.
fn callee(
    ir: &Ir,
    op: Op,
    reference: Option<Attr>,
    symbols: &mut SymbolTables,
) -> Result<Op, Diagnostic> {
    let found = reference
        .and_then(|reference| symbols.resolve(ir, op, reference))
        .filter(|&found| ir.is::<NamedSequence>(found));
    found.ok_or_else(|| {
        fault!(
            "does not reference a named transform sequence: unresolved symbol {}",
            reference.unwrap_or_else(Attr::unit)
        )
    })
}

pub(super) fn include(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    let target = callee(ir, op, ir.attr(op, "target"), symbols)?;
    let (inputs, results) = signature(ir, target);
    ensure!(ir.operands(op).len() == inputs.len(), "incorrect number of operands for callee");
    for (number, (found, expected)) in ir.types(ir.operands(op)).iter().zip(inputs).enumerate() {
        ensure!(
            found == expected,
            "operand type mismatch: expected operand type '{expected}', but provided '{found}' for operand number {number}"
        );
    }
    ensure!(ir.results(op).len() == results.len(), "incorrect number of results for callee");
    for (number, (found, &expected)) in
        ir.types(ir.results(op)).into_iter().zip(results).enumerate()
    {
        ensure!(
            same_family(found, expected),
            "type of result #{number} must implement the same transform dialect interface as the corresponding callee result"
        );
    }
    marks_arguments(ir, target, true).map_err(|fault| {
        fault.help("mark each argument `{transform.readonly}` or `{transform.consumed}`")
    })
}

/// A matcher takes the operands of `op`, and only reads them. Gives its results.
fn matcher(
    ir: &Ir,
    op: Op,
    reference: Option<Attr>,
    symbols: &mut SymbolTables,
) -> Result<&'static [Type], Diagnostic> {
    let target = callee(ir, op, reference, symbols)?;
    let (inputs, results) = signature(ir, target);
    same_families("operands and matcher arguments", &ir.types(ir.operands(op)), inputs)?;
    ensure!(
        (0..inputs.len()).all(|at| is_marked(ir, target, at, "transform.readonly")),
        "expected each matcher argument to be marked readonly"
    );
    Ok(results)
}

pub(super) fn collect_matching(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    same_families(
        "results and matcher results",
        &ir.types(ir.results(op)),
        matcher(ir, op, ir.attr(op, "matcher"), symbols)?,
    )
}

pub(super) fn foreach_match(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    let [matchers, actions] = ["matchers", "actions"]
        .map(|name| ir.attr(op, name).and_then(Attr::as_array).unwrap_or_default());
    ensure!(matchers.len() == actions.len(), "expected the same number of matchers and actions");
    ensure!(!matchers.is_empty(), "expected at least one match/action pair");
    for (&first, &second) in matchers.iter().zip(actions) {
        let (matched, action) =
            (matcher(ir, op, Some(first), symbols)?, callee(ir, op, Some(second), symbols)?);
        marks_arguments(ir, action, true)?;
        same_families("matcher results and action arguments", matched, signature(ir, action).0)?;
        same_families(
            "action results and forwarded results",
            signature(ir, action).1,
            &ir.types(&ir.results(op)[1..]),
        )?;
    }
    Ok(())
}

/// An attribute with the `transform.` prefix, on any op.
pub(crate) fn dialect_attribute(
    ir: &Ir,
    op: Op,
    name: &str,
    value: Attr,
    symbols: &mut SymbolTables,
) -> Verdict {
    match name {
        "transform.with_named_sequence" => {
            ensure!(
                ir.has_trait(op, Trait::SymbolTable),
                "'{name}' attribute can only be attached to operations with symbol tables"
            );
            return no_recursion(ir, op, symbols);
        }
        "transform.target_tag" => {
            ensure!(value.as_str().is_some(), "'{name}' attribute must be a string");
        }
        "transform.consumed" | "transform.readonly" | "transform.silence_tracking_failures" => {
            ensure!(value == Attr::unit(), "'{name}' must be a unit attribute");
        }
        _ => return Err(fault!("unknown attribute: \"{name}\"")),
    }
    Ok(())
}

fn no_recursion(ir: &Ir, table: Op, symbols: &mut SymbolTables) -> Verdict {
    let mut callees = |sequence| -> Vec<Op> {
        let calls =
            ir.preorder(sequence).into_iter().filter(|&inner| ir.is::<super::Include>(inner));
        calls.filter_map(|call| symbols.resolve(ir, call, ir.attr(call, "target")?)).collect()
    };
    // For each sequence that has been reached: whether it is still on the path.
    let mut is_open = FxHashMap::default();
    let mut path = vec![(
        table,
        ir.children(table).filter(|&op| ir.is::<NamedSequence>(op)).collect::<Vec<_>>(),
    )];
    while let Some((current, rest)) = path.last_mut() {
        match rest.pop().map(|next| (next, is_open.get(&next))) {
            Some((next, Some(true))) => {
                let fault = blame(ir, next, fault!("recursion not allowed in named sequences"));
                return Err(if *current == next {
                    fault
                } else {
                    fault.note(ir.loc(*current), "operation on recursion stack")
                });
            }
            Some((next, None)) => {
                is_open.insert(next, true);
                path.push((next, callees(next)));
            }
            Some(_) => {}
            None => {
                is_open.insert(*current, false);
                path.pop();
            }
        }
    }
    Ok(())
}
