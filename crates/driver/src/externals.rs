//! Finds the functions that a program declares in C libraries, and says how each is called.

use std::sync::Arc;
use tilewright_codegen::element_of;
use tilewright_ir::dialects::{func, memref};
use tilewright_ir::{Diagnostic, Ir, Loc, Op, Type, Value};
use tilewright_runtime::Error;
use tilewright_runtime::external::{Convention, Externals, Function, Kind, Libraries, Opened};

/// A function that is missing, or cannot be called, is an error only where it is needed.
pub(crate) fn resolve(
    ir: &Ir,
    module: Op,
    libraries: Option<&Libraries>,
) -> Result<Externals, Diagnostic> {
    let Some(libraries) = libraries else { return Ok(Externals::default()) };
    let opened =
        libraries.open().map_err(|cause| Diagnostic::error(Loc::UNKNOWN, cause.to_string()));
    let (opened, ops) = (Arc::new(opened?), ir.preorder(module));
    let calls: Vec<func::Call> = ops.iter().filter_map(|&op| ir.view(op)).collect();
    let functions = ops.iter().filter_map(|&op| ir.view::<func::Func>(op));
    let declared = functions.filter(|function| ir.blocks(function.body(ir)).is_empty());
    let entry = |function: func::Func| {
        let name = function.sym_name(ir);
        let found = describe(ir, function, &calls, &opened).map(Arc::new);
        (name.to_owned(), found.map_err(|why| Error::new(format!("cannot call `@{name}`: {why}"))))
    };
    Ok(Externals(declared.map(entry).collect()))
}

fn describe(
    ir: &Ir,
    function: func::Func,
    calls: &[func::Call],
    libraries: &Arc<Opened>,
) -> Result<Function, String> {
    let (name, (inputs, outputs)) = (function.sym_name(ir), func::signature(ir, function.0));
    let has = |attribute| ir.attr(function.0, attribute).is_some();
    let (convention, symbol) = match (has("llvm.bareptr"), has("llvm.emit_c_interface")) {
        (true, _) => (Convention::BarePointer, name.to_owned()),
        (_, true) => (Convention::CInterface, format!("_mlir_ciface_{name}")),
        _ => (Convention::Expanded, name.to_owned()),
    };
    let address = libraries.address_of(&symbol).ok_or_else(|| {
        format!("neither the C library nor any of `--shared-libs` defines `{symbol}`")
    })?;
    let kinds = |types: &[Type]| types.iter().map(|&ty| kind(ty)).collect::<Result<Vec<_>, _>>();
    let (parameters, results) = (kinds(inputs)?, kinds(outputs)?);
    if let Some(ty) = outputs.iter().find(|ty| ty.is_tensor() || ty.is_unranked()) {
        return Err(format!("a C function cannot return a `{ty}`"));
    }
    if convention != Convention::CInterface && !matches!(results[..], [] | [Kind::Scalar { .. }]) {
        return Err("a memref or several results need `llvm.emit_c_interface`".to_owned());
    }
    let needs_descriptor =
        |ty: &&Type| ty.is_shaped() && !(ty.is_static() && ty.layout().is_none());
    if let Some(ty) =
        inputs.iter().find(needs_descriptor).filter(|_| convention == Convention::BarePointer)
    {
        return Err(format!("a bare pointer cannot stand for a `{ty}`"));
    }
    let is_freed = |position| {
        let mut own = calls.iter().filter(|call| call.callee(ir) == name);
        own.all(|call| is_deallocated(ir, ir.result(call.0, position)))
    };
    let is_freed = (0..results.len()).map(is_freed).collect();
    Ok(Function {
        address,
        convention,
        parameters,
        results,
        is_freed,
        libraries: libraries.clone(),
    })
}

/// Also through a cast, or through its base, as the deallocation pipeline does.
fn is_deallocated(ir: &Ir, buffer: Value) -> bool {
    ir.users(buffer).any(|user| {
        let passes_on =
            ir.is::<memref::Cast>(user) || ir.is::<memref::ExtractStridedMetadata>(user);
        ir.is::<memref::Dealloc>(user) || (passes_on && is_deallocated(ir, ir.result(user, 0)))
    })
}

fn kind(ty: Type) -> Result<Kind, String> {
    let element = element_of(ty.element()).filter(|_| !ty.is_vector());
    let element =
        element.ok_or_else(|| format!("the type `{ty}` is not supported in a C function"))?;
    Ok(match ty.is_shaped() {
        false => Kind::Scalar { element, is_unsigned: ty.is_unsigned() },
        true if ty.is_unranked() => Kind::Unranked,
        true => Kind::Ranked { element, rank: ty.rank() },
    })
}
