//! Gives each tensor with a layout the shape of its grid and shards.
//!
//! Ops that index a tensor, such as those of `linalg`, cannot follow that. They get plain tensors,
//! between conversions. An op that would lose what its types said keeps them as an attribute.

use super::{convert, defined_by, is_empty, refusal};
use rustc_hash::FxHashMap;
use tilewright_ir::dialects::tt::{self, LOGICAL_TYPES, Transfer};
use tilewright_ir::dialects::{arith, func, scf, tensor};
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Rewriter, Trait, Type, Value};
use tilewright_layout::Error;

pub fn prepare_for_bufferization(rw: &mut Rewriter, root: Op) -> Result<(), Diagnostic> {
    if !rw.preorder(root).into_iter().any(|op| mentions_layouts(rw, op)) {
        return Ok(());
    }
    isolate(rw, root, ignores_shapes);
    for op in rw.preorder(root) {
        let Some(transfer) = Transfer::of(rw, op) else { continue };
        let buffer = |ty| tt::device_shaped(ty).ok().and_then(tt::buffer_type).unwrap_or(ty);
        if transfer.placements()
            != (Transfer { types: transfer.types.map(buffer), ..transfer }).placements()
        {
            rw.set_attr(op, LOGICAL_TYPES, Some(transfer.types_attr()));
        }
    }
    retype(rw, root, tt::device_shaped)
}

/// Whether `op` is one of Tenstorrent's, or defines or declares a type of theirs.
pub(super) fn mentions_layouts(ir: &Ir, op: Op) -> bool {
    let signature =
        ir.view::<func::Func>(op).and_then(|function| function.function_type(ir).signature());
    let (inputs, results) = signature.unwrap_or_default();
    tt::is_dialect(ir.kind(op).dialect())
        || inputs
            .iter()
            .chain(results)
            .chain(&ir.types(&defined_by(ir, op)))
            .any(|&ty| tt::mentions(ty))
}

/// Whether `op` only hands tensors on, or knows about layouts itself.
pub(super) fn ignores_shapes(ir: &Ir, op: Op) -> bool {
    let dialect = ir.kind(op).dialect();
    let chooses =
        ir.view::<arith::Select>(op).is_some_and(|select| !ir.ty(select.condition(ir)).is_shaped());
    (["func", "scf", "cf", "builtin"].contains(&dialect) && !ir.is::<scf::Forall>(op))
        || tt::is_dialect(dialect)
        || ir.has_trait(op, Trait::Unregistered)
        || (ir.is::<tensor::Empty>(op) && ir.operands(op).is_empty())
        || chooses
}

/// Gives plain tensors to all ops but those that `keeps_layouts`.
pub(super) fn isolate(rw: &mut Rewriter, root: Op, keeps_layouts: fn(&Ir, Op) -> bool) {
    // For each conversion that is made here and loses nothing, its input.
    let (mut originals, mut made) = (FxHashMap::<Value, Value>::default(), Vec::new());
    for mut op in rw.preorder(root) {
        if let Some(constant) = rw
            .view::<tt::Constant>(op)
            .filter(|&tt::Constant(op)| tt::mentions(rw.ty(rw.result(op, 0))))
        {
            op = restate_constant(rw, constant);
        }
        if keeps_layouts(rw, op) {
            continue;
        }
        for (position, value) in rw.operands(op).to_vec().into_iter().enumerate() {
            let plain = tt::plain_type(rw.ty(value));
            if !tt::is_logical(rw.ty(value)) || !plain.is_static() {
                continue;
            }
            rw.before(crate::emit::standing_place(rw, op));
            let unpacked = match originals.get(&value) {
                Some(&original) => original,
                None if is_empty(rw, value) => tensor::Empty::build(rw, plain, &[]).result(rw),
                None => convert(rw, value, plain).results(rw)[0],
            };
            rw.set_operand(op, position, unpacked);
        }
        let entries = rw.regions(op).iter().filter_map(|&region| rw.entry_block(region));
        let values: Vec<Value> =
            entries.flat_map(|block| rw.arguments(block)).chain(rw.results(op)).copied().collect();
        for value in values {
            let ty = rw.ty(value);
            if !tt::is_logical(ty) {
                continue;
            }
            rw.set_type(value, tt::plain_type(ty));
            retype_constant(rw, op);
            // A slice has the layout of its whole, which may not suit its own shape.
            let Ok(spec) = tt::spec_of(ty) else { continue };
            if rw.is::<tensor::ExtractSlice>(op) && spec.place().is_err() {
                continue;
            }
            rw.after_value(value).loc = rw.loc(op);
            let packed = convert(rw, value, ty);
            let result = packed.results(rw)[0];
            rw.replace_uses_if(value, result, |_, at| at.op != packed.0);
            if tt::element_of(rw.ty(value).element())
                .is_ok_and(|own| spec.element.data.holds(own.data))
            {
                originals.insert(result, value);
            }
            made.push(packed);
        }
    }
    for packed in made {
        if let Some(empty) =
            rw.defining_op(packed.output(rw)).filter(|_| !rw.is_used(packed.results(rw)[0]))
        {
            rw.erase(packed.0);
            rw.erase(empty);
        }
    }
}

/// As an `arith.constant`.
pub(super) fn restate_constant(rw: &mut Rewriter, constant: tt::Constant) -> Op {
    let (value, ty) = (constant.value(rw), rw.ty(constant.result(rw)));
    let value = value.as_dense().map_or(value, |dense| dense.reshaped(ty));
    let result = crate::emit::constant(rw.before(constant.0), value);
    rw.replace_op(constant.0, &[result]);
    rw.defining_op(result).unwrap_or(constant.0)
}

fn retype_constant(rw: &mut Rewriter, op: Op) {
    if let Some(dense) =
        rw.view::<arith::Constant>(op).and_then(|constant| constant.value(rw).as_dense())
    {
        let value = dense.reshaped(rw.ty(rw.result(op, 0)));
        rw.set_attr(op, "value", Some(value));
    }
}

/// Changes the type of every value, function and global.
pub(super) fn retype(
    rw: &mut Rewriter,
    root: Op,
    change: fn(Type) -> Result<Type, Error>,
) -> Result<(), Diagnostic> {
    let mut known = FxHashMap::default();
    for op in rw.preorder(root) {
        let mut changed = |rw: &Rewriter, ty: Type| {
            let new = known.entry(ty).or_insert_with(|| change(ty));
            new.clone().map_err(|cause| refusal(rw, op, cause))
        };
        for value in defined_by(rw, op) {
            let new = changed(rw, rw.ty(value))?;
            rw.set_type(value, new);
        }
        for name in ["function_type", "type"] {
            let Some(ty) = rw.attr(op, name).and_then(Attr::as_type) else { continue };
            let mut all = |types: &[Type]| {
                types.iter().map(|&ty| changed(rw, ty)).collect::<Result<Vec<_>, _>>()
            };
            let new = match ty.signature() {
                Some((inputs, results)) => Type::function(&all(inputs)?, &all(results)?),
                None => changed(rw, ty)?,
            };
            rw.set_attr(op, name, Some(Attr::of_type(new)));
        }
    }
    Ok(())
}
