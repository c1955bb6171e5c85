//! The ops of `ttnn` that only store a tensor another way, restated as `ttir.to_layout`.
//!
//! Their operands and attributes differ between releases, so they have no rows. In all of them the
//! result's type says what is wanted.

use super::convert;
use tilewright_ir::dialects::tt::{Fields, Transfer};
use tilewright_ir::{Attr, Diagnostic, Ir, Op, Rewriter};
use tilewright_layout::{DataType, Element};

const CONVERSIONS: [&str; 7] = [
    "ttnn.to_layout",
    "ttnn.to_device",
    "ttnn.from_device",
    "ttnn.to_memory_config",
    "ttnn.to_tensor_spec",
    "ttnn.to_dtype",
    "ttnn.typecast",
];

/// They manage the device, and have no meaning without one.
const BOOKKEEPING: [&str; 4] = ["ttnn.deallocate", "ttnn.get_device", "tt.device", "ttcore.device"];

pub(super) fn restate_conversions(rw: &mut Rewriter, root: Op) -> Result<(), Diagnostic> {
    let ops = rw.preorder(root);
    for &op in &ops {
        let (true, &[input, ..], &[result]) =
            (CONVERSIONS.contains(&rw.name(op)), rw.operands(op), rw.results(op))
        else {
            continue;
        };
        check(rw, op).map_err(|reason| {
            Diagnostic::error(rw.loc(op), format!("cannot run `{}`: {reason}", rw.name(op)))
        })?;
        let ty = rw.ty(result);
        let new = convert(rw.before(op), input, ty);
        rw.replace_op_with(op, new.0);
    }
    for op in ops {
        if BOOKKEEPING.contains(&rw.name(op))
            && !rw.results(op).iter().any(|&result| rw.is_used(result))
        {
            rw.erase(op);
        }
    }
    Ok(())
}

fn check(ir: &Ir, op: Op) -> Result<(), String> {
    let types = [ir.operand(op, 0), ir.result(op, 0)].map(|value| ir.ty(value));
    if !types.iter().all(|ty| ty.is_tensor() && ty.is_static()) {
        return Err("it must take and give a tensor of static shape".to_owned());
    }
    let [_, to] = Transfer::between(types).placements().map_err(|cause| cause.message)?;
    if !matches!(types[1].encoding().and_then(Fields::of), Some(Fields::Ttnn(_))) {
        return Ok(());
    }
    let Element { data, tile } = to.element();
    let wanted_data = case_of(ir, op, "dtype").and_then(|name| DataType::named(&name).ok());
    // A type without a sign is as good as either.
    let is_other = |wanted: DataType| match (wanted, data) {
        (DataType::Int { bytes, .. }, DataType::Int { bytes: own, .. }) => bytes != own,
        _ => wanted != data,
    };
    if let Some(wanted) = wanted_data.filter(|&wanted| is_other(wanted)) {
        return Err(format!("its `dtype` is {wanted}, but its result is stored as {data}"));
    }
    let (stored, other) =
        if tile.is_some() { ("tile", "row_major") } else { ("row_major", "tile") };
    if case_of(ir, op, "layout").as_deref() == Some(other) {
        return Err(format!("its `layout` is {other}, but that of its result is {stored}"));
    }
    Ok(())
}

/// The `tile` of `layout = #ttnn.layout<tile>`, as a property or as an attribute.
fn case_of(ir: &Ir, op: Op, name: &str) -> Option<String> {
    let property = ir.properties(op).first().copied().flatten().and_then(|all| all.get(name));
    let text = property.or(ir.attr(op, name)).as_ref().map(Attr::to_string)?;
    Some(text.split(['<', '>']).nth(1)?.to_owned())
}
