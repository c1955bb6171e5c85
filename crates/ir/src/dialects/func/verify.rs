//! What functions, calls and returns must satisfy beyond their rows.

use super::{Func, signature};
use crate::dialects::bufferization;
use crate::interfaces::SymbolTables;
use crate::verify::Verdict;
use crate::verify::checks::same_types;
use crate::{Attr, AttrKind, Diagnostic, Ir, Op};

/// What `transform.named_sequence` must satisfy too.
pub(crate) fn function_like(ir: &Ir, op: Op) -> Verdict {
    let (inputs, results) = signature(ir, op);
    for (name, what, count) in
        [("arg_attrs", "argument", inputs.len()), ("res_attrs", "result", results.len())]
    {
        let Some(lists) = ir.attr(op, name).and_then(Attr::as_array) else { continue };
        ensure!(
            lists.len() == count,
            "expects {what} attribute array to have the same number of elements as the number of function {what}s, got {}, but expected {count}",
            lists.len()
        );
        let plain = lists
            .iter()
            .flat_map(|list| list.as_dict().unwrap_or_default())
            .find(|entry| !entry.0.contains('.'));
        ensure!(
            plain.is_none(),
            "{what}s may only have dialect attributes, but one has '{}'",
            plain.map_or("", |entry| entry.0)
        );
    }
    ir.entry_block(ir.regions(op)[0]).map_or(Ok(()), |entry| {
        same_types(ir, "the arguments of the entry block", ir.arguments(entry), inputs)
    })
}

pub(super) fn func(ir: &Ir, op: Op) -> Verdict {
    let is_public = Func(op).sym_visibility(ir).is_none_or(|visibility| visibility == "public");
    ensure!(
        !is_public || ir.entry_block(Func(op).body(ir)).is_some(),
        "symbol declaration cannot have public visibility"
    );
    let lists = ir.attr(op, "arg_attrs").and_then(Attr::as_array).unwrap_or_default();
    for &(name, value) in lists.iter().flat_map(|list| list.as_dict().unwrap_or_default()) {
        if name.starts_with("bufferization.") {
            bufferization::argument_attribute(ir, op, name, value)?;
        }
    }
    function_like(ir, op)
}

pub(super) fn returned(ir: &Ir, op: Op) -> Verdict {
    let expected = ir.parent_op(op).map(|function| signature(ir, function).1).unwrap_or_default();
    ensure!(
        ir.operands(op).len() == expected.len(),
        "has {} operands, but enclosing function returns {}",
        ir.operands(op).len(),
        expected.len()
    );
    same_types(ir, "the returned values and the function's results", ir.operands(op), expected)
}

fn referenced(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Result<Op, Diagnostic> {
    let reference = ir.properties(op)[0].unwrap_or_else(Attr::unit);
    let is_flat = matches!(reference.kind(), AttrKind::Symbol(path) if path.len() == 1);
    let function =
        symbols.resolve(ir, op, reference).filter(|&function| is_flat && ir.is::<Func>(function));
    function.ok_or_else(|| {
        fault!(
            "'{}' does not reference a valid function",
            reference.as_symbol().unwrap_or_default()
        )
    })
}

pub(super) fn call(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    let (inputs, results) = signature(ir, referenced(ir, op, symbols)?);
    ensure!(ir.operands(op).len() == inputs.len(), "incorrect number of operands for callee");
    ensure!(ir.results(op).len() == results.len(), "incorrect number of results for callee");
    same_types(ir, "the operands of the callee", ir.operands(op), inputs)?;
    same_types(ir, "the results of the callee", ir.results(op), results)
}

pub(super) fn constant(ir: &Ir, op: Op, symbols: &mut SymbolTables) -> Verdict {
    same_types(
        ir,
        "the referenced function",
        ir.results(op),
        &[Func(referenced(ir, op, symbols)?).function_type(ir)],
    )
}

pub(super) fn call_indirect(ir: &Ir, op: Op) -> Verdict {
    let (inputs, results) = ir.ty(ir.operand(op, 0)).signature().unwrap_or_default();
    same_types(ir, "the operands of the callee", &ir.operands(op)[1..], inputs)?;
    same_types(ir, "the results of the callee", ir.results(op), results)
}
