//! Steps that label, show and check the payload.

use crate::failure::{Failure, Outcome};
use crate::handles::Entity;
use crate::interpreter::Interpreter;
use std::io::Write;
use tilewright_ir::dialects::transform;
use tilewright_ir::{Attr, Diagnostic, PrintOptions, ValueDef};

steps! {
    transform::Annotate => annotate,
    transform::Print => print,
    transform::Verify => verify,
    transform::EmitRemarkAt => remark_at,
    transform::EmitParamAsRemark => remark_param,
}

fn annotate(cx: &mut Interpreter, step: transform::Annotate) -> Outcome {
    let (targets, name) = (cx.payload(step.target(cx)), step.name(cx));
    let values = step.param(cx).map_or_else(|| vec![Attr::unit()], |param| cx.params(param));
    if values.len() != 1 && values.len() != targets.len() {
        return Err(Failure::silenceable(format!(
            "parameter and target have different payload lengths ({} vs {})",
            values.len(),
            targets.len()
        )));
    }
    for (target, &value) in targets.into_iter().zip(values.iter().cycle()) {
        let (kind, old) = (cx.kind(target), cx.properties(target).to_vec());
        cx.rw.set_attr(target, name, Some(value));
        // Later steps rely on the op's own attributes being valid.
        let Some(slot) = kind.attr_slot(name) else { continue };
        let valid = tilewright_ir::verify(cx, target);
        let refusal = Diagnostic::error(
            cx.loc(target),
            format!("`{name}` is part of what `{}` computes", kind.name),
        );
        if let Err(error) =
            valid.and(cx.safety.require(|| Err(refusal.help("choose another name"))))
        {
            cx.rw.set_property(target, slot, old[slot]);
            return Err(error.into());
        }
    }
    Ok(())
}

fn print(cx: &mut Interpreter, step: transform::Print) -> Outcome {
    let name = step.name(cx).map(|name| format!("{name} ")).unwrap_or_default();
    let (scope, ops) = match step.target(cx) {
        Some(handle) => ("", cx.payload(handle)),
        None => ("top-level ", vec![cx.root]),
    };
    let options = PrintOptions {
        local_scope: step.use_local_scope(cx),
        skip_regions: step.skip_regions(cx),
        ..PrintOptions::default()
    };
    let mut text = format!("[[[ IR printer: {name}{scope}]]]\n");
    for op in ops {
        text += tilewright_ir::print(cx, op, &options).trim_end();
        text.push('\n');
    }
    let written = std::io::stdout().write_all(text.as_bytes());
    written.map_err(|error| Failure::definite(format!("cannot print: {error}")))
}

fn verify(cx: &mut Interpreter, step: transform::Verify) -> Outcome {
    let mut targets = cx.payload(step.target(cx)).into_iter();
    targets
        .try_for_each(|op| tilewright_ir::verify(cx, op))
        .map_err(|error| Failure::from(error).made_definite())
}

fn remark_at(cx: &mut Interpreter, step: transform::EmitRemarkAt) -> Outcome {
    for entity in cx.entities(step.at(cx)).to_vec() {
        let loc = cx.loc(entity.owner(cx).unwrap_or(step.0));
        let mut remark = Diagnostic::remark(loc, step.message(cx));
        if let Entity::Value(value) = entity {
            remark = remark.note(
                loc,
                match cx.def(value) {
                    ValueDef::Result(_, at) => format!("value handle points to an op result #{at}"),
                    ValueDef::Argument(_, at) => {
                        format!("value handle points to a block argument #{at}")
                    }
                },
            );
        }
        cx.messages.push(remark);
    }
    Ok(())
}

fn remark_param(cx: &mut Interpreter, step: transform::EmitParamAsRemark) -> Outcome {
    let params: Vec<_> = cx.params(step.param(cx)).iter().map(Attr::to_string).collect();
    let prefix = step.message(cx).map(|message| format!("{message} ")).unwrap_or_default();
    for anchor in step.anchor(cx).map_or_else(|| vec![step.0], |handle| cx.payload(handle)) {
        cx.messages.push(Diagnostic::remark(cx.loc(anchor), prefix.clone() + &params.join(", ")));
    }
    Ok(())
}
