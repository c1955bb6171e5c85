//! Restates a program with layouts in plain types, before any schedule sees it.
//!
//! Afterwards each value that had a layout is a plain array of its stored bytes, and each op that
//! moved data is a `ttir.to_layout` that carries the old types. That is the one op which the
//! engines must know. Functions take and give logical tensors as their plain values.

use super::prepare::{ignores_shapes, isolate, mentions_layouts, restate_constant, retype};
use super::{defined_by, refusal, ttnn};
use tilewright_analysis::calls::reachable_functions;
use tilewright_ir::dialects::tt::{self, Fields, LOGICAL_TYPES, ToLayout, Transfer};
use tilewright_ir::dialects::{func, memref, tensor};
use tilewright_ir::interfaces::{inits, only_reads};
use tilewright_ir::{Diagnostic, Ir, Op, Rewriter, Trait, Type, Use, Value};

/// Erases the functions with layouts that `entry` cannot reach, since they need not be able to run.
pub fn materialize(rw: &mut Rewriter, module: Op, entry: Op) -> Result<(), Diagnostic> {
    let has_layouts =
        |ir: &Ir, root: Op| ir.preorder(root).into_iter().any(|op| mentions_layouts(ir, op));
    if !has_layouts(rw, module) {
        return Ok(());
    }
    let reached = reachable_functions(rw, module, entry);
    for op in rw.postorder(module) {
        if rw.is::<func::Func>(op) && !reached.contains(&op) {
            rw.erase(op);
        }
    }
    ttnn::restate_conversions(rw, module)?;
    isolate(rw, module, |ir, op| ignores_shapes(ir, op) && ir.kind(op).dialect() != "func");
    let mut views = Vec::new();
    for op in rw.preorder(module) {
        if !rw.is_erased(op) {
            views.extend(restate(rw, op)?);
        }
    }
    views.into_iter().rev().for_each(|(view, transfer)| copy_at_each_use(rw, view, transfer));
    retype(rw, module, |ty| tt::storage_type(tt::device_shaped(ty)?))?;
    tilewright_ir::verify(rw, module)
}

/// A view of a buffer is left for later, and returned.
fn restate(rw: &mut Rewriter, op: Op) -> Result<Option<(Op, Transfer)>, Diagnostic> {
    rw.before(op);
    if let Some(mut transfer) = Transfer::of(rw, op) {
        let [from, _] = transfer.placements().map_err(|cause| refusal(rw, op, cause))?;
        if transfer.reinterprets {
            transfer = Transfer::between([Type::tensor(&[from.bytes() as i64], Type::int(8)); 2]);
        }
        let output = match *rw.results(op) {
            [result] if tt::is_view(rw, op) && rw.ty(result).is_memref() => {
                return check_map(rw, op, &transfer).map(|()| Some((op, transfer)));
            }
            [result] if tt::is_view(rw, op) || rw.is::<tt::Remap>(op) => {
                tensor::Empty::build(rw, rw.ty(result), &[]).result(rw)
            }
            _ => rw.operand(op, 1),
        };
        let new = build(rw, &transfer, rw.operand(op, 0), output);
        rw.replace_op_with(op, new);
    } else if rw.is::<tt::Empty>(op) || rw.is::<tt::D2mEmpty>(op) {
        let empty = tensor::Empty::build(rw, rw.ty(rw.result(op, 0)), &[]);
        rw.replace_op_with(op, empty.0);
    } else if let Some(constant) = rw.view::<tt::Constant>(op) {
        restate_constant(rw, constant);
    } else if let Some(function) = rw.view::<func::Func>(op) {
        let plain = |types: &[Type]| -> Vec<Type> {
            types
                .iter()
                .map(|&ty| if tt::is_logical(ty) { tt::plain_type(ty) } else { ty })
                .collect()
        };
        let (inputs, results) = function.function_type(rw).signature().unwrap_or_default();
        function.set_function_type(rw, Type::function(&plain(inputs), &plain(results)));
    } else if tt::is_dialect(rw.kind(op).dialect()) || computes_on_tiles(rw, op) {
        let on_tiles = if computes_on_tiles(rw, op) { " on tiles" } else { "" };
        let message =
            format!("`{}`{on_tiles} is not supported when running a program", rw.name(op));
        return Err(Diagnostic::error(rw.loc, message)
            .help("only changes of layout run: compute with `linalg` ops on tensors of scalars"));
    }
    Ok(None)
}

fn computes_on_tiles(ir: &Ir, op: Op) -> bool {
    let holders =
        [memref::Alloc::KIND, memref::Alloca::KIND, memref::Dealloc::KIND, memref::Copy::KIND];
    let values = [ir.operands(op), &defined_by(ir, op)].concat();
    let has = |test: fn(Type) -> bool| values.iter().any(|&value| test(ir.ty(value)));
    let holds = ignores_shapes(ir, op) || holders.contains(&ir.kind(op));
    has(tt::is_tile) || (!holds && has(|ty| tt::is_tile(ty.element())))
}

fn build(rw: &mut Rewriter, transfer: &Transfer, input: Value, output: Value) -> Op {
    let result = Some(rw.ty(output)).filter(|ty| ty.is_tensor());
    let op = ToLayout::build(rw, result.as_slice(), input, output).set_layout(rw, transfer.hint).0;
    rw.set_attr(op, LOGICAL_TYPES, Some(transfer.types_attr()));
    op
}

/// A view moves data as its two shapes say, so its map must not say otherwise.
fn check_map(ir: &Ir, view: Op, transfer: &Transfer) -> Result<(), Diagnostic> {
    let [source, ty] = [ir.operand(view, 0), ir.result(view, 0)].map(|value| ir.ty(value));
    match ty.layout().and_then(Fields::of) {
        Some(&Fields::View(map)) if !map.is_identity() && map != transfer.view_map(source, ty) => {
            Err(refusal(ir, view, format!("the view's map {map} does more than change the grid")))
        }
        _ => Ok(()),
    }
}

/// A view holds no data. Each use gets a buffer with what it shows then, and writes go back.
fn copy_at_each_use(rw: &mut Rewriter, view: Op, transfer: Transfer) {
    let (source, result) = (rw.operand(view, 0), rw.result(view, 0));
    let ty = tt::buffer_type(rw.ty(result)).unwrap_or(rw.ty(result));
    let back = Transfer { types: [transfer.types[1], transfer.types[0]], ..transfer };
    let mut copies: Vec<(Op, Value)> = Vec::new();
    for at in rw.uses(result).collect::<Vec<_>>() {
        let known = copies.last().filter(|copy| copy.0 == at.op).map(|copy| copy.1);
        let copy = known.unwrap_or_else(|| {
            let copy = memref::Alloc::build(rw.before(at.op), ty, &[], &[]).memref(rw);
            build(rw, &transfer, source, copy);
            copies.push((at.op, copy));
            copy
        });
        if writes(rw, at) {
            build(rw.after(at.op), &back, copy, source);
        }
        rw.set_operand(at.op, at.operand, copy);
    }
    rw.erase(view);
}

fn writes(ir: &Ir, Use { op, operand }: Use) -> bool {
    match inits(ir, op) {
        _ if ir.is::<memref::Copy>(op) => operand == 1,
        outputs if outputs.is_empty() => {
            !only_reads(ir, op) && !ir.has_trait(op, Trait::Terminator)
        }
        outputs => outputs.contains(&operand),
    }
}

/// Compiled code converts whole buffers, so a strided operand goes through a dense copy.
pub fn make_operands_dense(rw: &mut Rewriter, root: Op) {
    for op in rw.preorder(root) {
        for position in (0..2).filter(|_| rw.is::<ToLayout>(op)).collect::<Vec<_>>() {
            let (buffer, ty) = (rw.operand(op, position), rw.ty(rw.operand(op, position)));
            if ty.layout().is_none() || !ty.is_static() {
                continue;
            }
            let dense =
                memref::Alloc::build(rw.before(op), ty.with_shape(ty.shape()), &[], &[]).memref(rw);
            match position {
                0 => memref::Copy::build(rw, buffer, dense),
                _ => memref::Copy::build(rw.after(op), dense, buffer),
            };
            rw.set_operand(op, position, dense);
        }
    }
}
