//! Functions and calls. A function is converted before its callers, which then know its type.

use tilewright_ir::conventions::WRITABLE;
use tilewright_ir::dialects::func;
use tilewright_ir::{Attr, Ir, Op, Type, Use, Value, ValueDef};

use super::control::{common_type_of, hand_over};
use crate::Layout;
use crate::buffers::before_reshapes;
use crate::convert::{Converted, Converter};
use crate::interface::{Access, ArgumentUse, Contents, Query, Relation, Rule, Summary};

pub const LAYOUT: &str = "bufferization.buffer_layout";
pub const ACCESS: &str = "bufferization.access";

pub(super) const FUNCTION: Rule =
    Rule { contents: argument_contents, converts_regions: true, ..Rule::reading(convert_function) };

pub(super) const CALL: Rule = Rule { contents: result_contents, ..Rule::new(passed, convert_call) };

fn argument_attr(ir: &Ir, function: Op, position: usize, name: &str) -> Option<Attr> {
    ir.attr(function, "arg_attrs")?.as_array()?.get(position)?.get(name)
}

fn signature(ir: &Ir, function: Op) -> (&'static [Type], &'static [Type]) {
    func::Func(function).function_type(ir).signature().unwrap_or_default()
}

/// What a function without a body may do.
pub(crate) fn summary_of_declaration(ir: &Ir, op: Op) -> Option<Summary> {
    let function =
        ir.view::<func::Func>(op).filter(|function| ir.blocks(function.body(ir)).is_empty())?;
    let (inputs, results) = signature(ir, function.0);
    let argument = |position: usize| {
        let access =
            argument_attr(ir, op, position, ACCESS).and_then(Attr::as_str).unwrap_or("read-write");
        let results = (0..results.len())
            .filter(|&at| results[at].is_tensor())
            .map(|at| (at, false))
            .collect();
        (
            position,
            ArgumentUse {
                reads: access.contains("read"),
                writes: access.contains("write"),
                results,
            },
        )
    };
    Some(Summary {
        arguments: (0..inputs.len()).map(argument).collect(),
        read_only_results: Vec::new(),
    })
}

fn argument_contents(query: &Query, argument: Value) -> Contents {
    let ir = query.ir;
    let ValueDef::Argument(block, position) = ir.def(argument) else { return Contents::Defined };
    let function = ir.block_owner(block).filter(|&function| ir.body(function) == block);
    let is_read_only = function.is_some_and(|function| {
        let mark = argument_attr(ir, function, position as usize, WRITABLE).and_then(Attr::as_bool);
        !mark.unwrap_or(query.options.entry != Some(function))
    });
    if is_read_only { Contents::ReadOnly } else { Contents::Defined }
}

fn result_contents(query: &Query, result: Value) -> Contents {
    let ValueDef::Result(call, position) = query.ir.def(result) else { return Contents::Defined };
    match (query.callees)(call) {
        Some(summary) if !summary.read_only_results.contains(&(position as usize)) => {
            Contents::Defined
        }
        _ => Contents::ReadOnly,
    }
}

fn passed(query: &Query, at: Use) -> Access {
    let results = query.ir.results(at.op);
    let Some(used) = (query.callees)(at.op).and_then(|summary| summary.arguments.get(&at.operand))
    else {
        let tensors = results.iter().filter(|&&result| query.ir.ty(result).is_tensor());
        let aliases = tensors.map(|&result| (result, Relation::Unknown)).collect();
        return Access { aliases, writes: true, ..Access::read() };
    };
    let alias = |&(position, is_whole): &(usize, bool)| {
        (results[position], if is_whole { Relation::Reshaped } else { Relation::Unknown })
    };
    // A call is never a mere view: it may copy an argument that it hands back.
    let reads = used.reads || (!used.writes && !used.results.is_empty());
    Access {
        reads,
        writes: used.writes,
        aliases: used.results.iter().map(alias).collect(),
        ..Access::default()
    }
}

/// The type of a function before its body has been seen.
fn declared_type(cx: &Converter, function: Op) -> Type {
    let (inputs, results) = signature(cx.rw, function);
    let convert =
        |ty: Type| if ty.is_tensor() { cx.type_for(ty, cx.options.boundary_layout) } else { ty };
    let input =
        |(position, &ty): (usize, &Type)| match argument_attr(cx.rw, function, position, LAYOUT) {
            Some(layout) if ty.is_tensor() && !ty.is_unranked() => {
                Type::memref_in(ty.shape(), ty.element(), Some(layout), cx.space_for(ty))
            }
            _ => convert(ty),
        };
    let inputs: Vec<Type> = inputs.iter().enumerate().map(input).collect();
    Type::function(&inputs, &results.iter().copied().map(convert).collect::<Vec<_>>())
}

fn convert_function(cx: &mut Converter, op: Op) -> Converted {
    let (declared, body) = (declared_type(cx, op), func::Func(op).body(cx.rw));
    let (inputs, results) = declared.signature().unwrap_or_default();
    let arguments =
        cx.rw.entry_block(body).map(|entry| cx.rw.arguments(entry).to_vec()).unwrap_or_default();
    for (argument, &ty) in arguments.into_iter().zip(inputs).rev() {
        if cx.rw.ty(argument).is_tensor() {
            cx.retype(argument, ty);
        }
    }
    cx.convert_region(body)?;

    let terminators = cx.rw.blocks(body).iter().filter_map(|&block| cx.rw.last_op(block));
    let returns: Vec<Op> = terminators.filter(|&last| cx.rw.is::<func::Return>(last)).collect();
    let may_infer = cx.options.boundary_layout == Layout::Infer && !cx.signatures.contains_key(&op);
    let mut results = results.to_vec();
    for (position, ty) in results.iter_mut().enumerate() {
        if may_infer && !returns.is_empty() {
            let buffers: Vec<Value> =
                returns.iter().map(|&exit| cx.operand(exit, position)).collect();
            *ty = common_type_of(cx, &buffers)?;
        }
        returns.iter().try_for_each(|&exit| hand_over(cx, exit, position, *ty))?;
    }
    let ty = Type::function(inputs, &results);
    cx.signatures.insert(op, ty);
    func::Func(op).set_function_type(cx.rw, ty);

    if let Some(all) = cx.rw.attr(op, "arg_attrs").and_then(Attr::as_array) {
        let remaining = |attrs: &Attr| {
            let entries = attrs.as_dict().unwrap_or_default().iter().copied();
            Attr::dict(entries.filter(|entry| ![WRITABLE, LAYOUT].contains(&entry.0)).collect())
        };
        let all: Vec<Attr> = all.iter().map(remaining).collect();
        let any_left =
            all.iter().any(|attrs| attrs.as_dict().is_some_and(|entries| !entries.is_empty()));
        cx.rw.set_attr(op, "arg_attrs", any_left.then(|| Attr::array(all)));
    }
    Ok(())
}

fn convert_call(cx: &mut Converter, op: Op) -> Converted {
    let Some(&callee) = cx.callees.get(&op) else {
        return Err(tilewright_ir::Diagnostic::error(
            cx.rw.loc,
            "the called function is not in this module",
        ));
    };
    let declared = declared_type(cx, callee);
    let (inputs, results) =
        cx.signatures.entry(callee).or_insert(declared).signature().unwrap_or_default();
    let given = cx.operands(op);
    let passed = given
        .iter()
        .zip(inputs)
        .map(|(&buffer, &ty)| cx.coerce(buffer, ty))
        .collect::<Converted<Vec<_>>>()?;
    let twin = cx
        .rebuild(op, |new| (new.operands, new.result_types) = (passed[..].into(), results.into()));

    // A result that is an argument's buffer is better known under that name.
    let mut buffers = cx.rw.results(twin).to_vec();
    for (position, &buffer) in given.iter().enumerate() {
        let used = cx.summaries.get(&callee).and_then(|summary| summary.arguments.get(&position));
        for &(result, _) in used.into_iter().flat_map(|used| &used.results).filter(|entry| entry.1)
        {
            if before_reshapes(cx.rw, passed[position]) == before_reshapes(cx.rw, buffer)
                && returns_argument(cx.rw, callee, result, position)
            {
                buffers[result] = buffer;
            }
        }
    }
    cx.replace(op, &buffers)
}

/// Whether a converted function's only return gives that very argument, with no copy on the way.
fn returns_argument(ir: &Ir, function: Op, result: usize, position: usize) -> bool {
    let &[block] = ir.blocks(func::Func(function).body(ir)) else { return false };
    let (argument, returned) = (ir.arguments(block)[position], ir.yielded(block).get(result));
    returned.is_some_and(|&returned| {
        let same_shape =
            ir.ty(argument).is_static() && ir.ty(argument).shape() == ir.ty(returned).shape();
        returned == argument || (same_shape && before_reshapes(ir, returned) == argument)
    })
}
