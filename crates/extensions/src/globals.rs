//! Restates the globals of `ml_program`: as constants where nothing stores to them, and else as
//! those of `memref`.

use rustc_hash::FxHashMap;
use tilewright_ir::dialects::{bufferization, memref, ml_program};
use tilewright_ir::interfaces::SymbolTables;
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Rewriter, Type, Value};
use tilewright_transforms::emit;

pub fn restate(rw: &mut Rewriter, module: Op) -> Result<(), Diagnostic> {
    let mut ops = rw.preorder(module);
    ops.retain(|&op| rw.kind(op).dialect() == "ml_program");
    let (mut symbols, mut accesses) =
        (SymbolTables::default(), FxHashMap::<Op, Vec<Op>>::default());
    for &op in &ops {
        if let Some(global) = rw.attr(op, "global").and_then(|name| symbols.resolve(rw, op, name)) {
            accesses.entry(global).or_default().push(op);
        }
    }
    ops.retain(|&op| rw.is::<ml_program::Global>(op));
    for op in ops {
        if let Some(accesses) = accesses.get(&op) {
            restate_accesses(rw, ml_program::Global(op), accesses)?;
        }
        rw.erase(op);
    }
    Ok(())
}

fn restate_accesses(
    rw: &mut Rewriter,
    global: ml_program::Global,
    accesses: &[Op],
) -> Result<(), Diagnostic> {
    let is_stored = accesses.iter().any(|&op| rw.is::<ml_program::GlobalStore>(op));
    let (start, ty, name) =
        (first_value(rw, global, is_stored)?, global.ty(rw), global.sym_name(rw));
    if !is_stored {
        for &load in accesses {
            let constant = emit::constant(rw.before(load), start);
            let constant = emit::cast(rw, constant, ty);
            rw.replace_op(load, &[constant]);
        }
        return Ok(());
    }
    let buffer_type = Type::memref(ty.shape(), ty.element());
    let contents = if ty.is_tensor() { start } else { Attr::splat(start, Type::tensor(&[], ty)) };
    let buffer = memref::Global::build(rw.before(global.0), name, buffer_type);
    rw.set_attr(buffer.0, "initial_value", Some(contents));
    rw.set_attr(buffer.0, "sym_visibility", Some(Attr::string("private")));
    for &op in accesses {
        let buffer = memref::GetGlobal::build(rw.before(op), buffer_type, name).result(rw);
        let loaded = match rw.operands(op).first().copied() {
            Some(value) => {
                store(rw, value, buffer);
                None
            }
            None => Some(load(rw, buffer, ty)),
        };
        rw.replace_op(op, loaded.as_slice());
    }
    Ok(())
}

/// Zeros, unless the global has a value.
fn first_value(ir: &Ir, global: ml_program::Global, is_stored: bool) -> Result<Attr, Diagnostic> {
    let (ty, value) = (global.ty(ir), global.value(ir));
    let refusal = |reason: &str| {
        let message = format!("the global `@{}` is not supported: {reason}", global.sym_name(ir));
        Err(Diagnostic::error(ir.loc(global.0), message))
    };
    if !ty.element().is_scalar() || ty.is_unranked() || (ty.is_shaped() && !ty.is_tensor()) {
        return refusal("it is neither a number nor a ranked tensor of numbers");
    }
    if ty.is_tensor() && !ty.is_static() && (is_stored || value.is_none()) {
        return refusal("it may change, and its sizes are not fixed");
    }
    let Some(value) = value else { return Ok(Attr::number(0.0, ty)) };
    let fits = |own: Type| {
        let mut sizes = own.shape().iter().zip(ty.shape());
        own.with_shape(ty.shape()) == ty
            && own.rank() == ty.rank()
            && sizes.all(|(a, b)| a == b || *b < 0)
    };
    let has_data = value.as_uniform().is_some() || value.as_dense().is_some();
    match value.ty() {
        Some(own) if has_data && (own == ty || own.is_tensor() && fits(own)) => Ok(value),
        _ => refusal(&format!("the file does not give it a value of type `{ty}`")),
    }
}

/// A copy, which a later store leaves alone.
fn load(rw: &mut Rewriter, buffer: Value, ty: Type) -> Value {
    if !ty.is_tensor() {
        return emit::load(rw, buffer, &[]);
    }
    let shown = bufferization::ToTensor::build(rw, ty, buffer);
    rw.set_attr(shown.0, "restrict", Some(Attr::unit()));
    bufferization::AllocTensor::build(rw, ty, &[], Some(shown.result(rw)), None).result(rw)
}

fn store(rw: &mut Rewriter, value: Value, buffer: Value) {
    if !rw.ty(value).is_tensor() {
        memref::Store::build(rw, value, buffer, &[]);
        return;
    }
    let write = bufferization::MaterializeInDestination::build(rw, None, value, buffer);
    rw.set_attr(write.0, "writable", Some(Attr::unit()));
}
