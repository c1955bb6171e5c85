//! The steps that name ops, and find them by name.

use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_extensions::labels::{self, Fingerprint};
use tilewright_ir::Op;
use tilewright_ir::dialects::transform::Failures;
use tilewright_ir::dialects::transform::tw as ops;

steps! {
    ops::Label => |cx, step| cx.each(step.0, |cx, target| {
        labels::assign(&mut cx.rw, target);
        cx.labelled.clear();
        match step.made_for(cx) {
            Some(wanted) if wanted != Fingerprint::of_program(cx, target).to_string() => {
                Err(made_for_another("this script was made for another program"))
            }
            _ => Ok(Vec::new()),
        }
    }),
    ops::Find => |cx, step| cx.each(step.0, |cx, target| Ok(vec![find(cx, target, &step.labels(cx))?])),
    ops::Kernel => kernel,
}

fn made_for_another(message: &str) -> Failure {
    let help = "write a new one with `tilewright tune`, or remove `made_for` to try it anyway";
    Failure::definite(message).help(help)
}

fn kernel(cx: &mut Interpreter, step: ops::Kernel) -> Outcome {
    let root = cx.only_op(step.target(cx), "target")?;
    for labels in step.labels(cx) {
        let ops = find(cx, root, &labels)?;
        if step.made_for(cx).is_some_and(|wanted| wanted != Fingerprint::of(cx, &ops).to_string()) {
            let failure = made_for_another("these steps were made for another kernel");
            return Err(ops.first().into_iter().fold(failure, |failure, &op| {
                failure.note(cx.loc(op), format!("this is `{}` now", labels[0]))
            }));
        }
        let arguments = ops.into_iter().map(|op| vec![op.into()]).collect();
        cx.run_block(cx.body(step.0), arguments, Failures::Propagate)?;
    }
    Ok(())
}

fn find(cx: &mut Interpreter, root: Op, wanted: &[&str]) -> Outcome<Vec<Op>> {
    let known = |cx: &Interpreter, label: &str| {
        cx.labelled.get(label).copied().filter(|&op| !cx.is_erased(op) && cx.contains(root, op))
    };
    if wanted.iter().any(|label| known(cx, label).is_none()) {
        cx.labelled = labels::index(cx, root);
    }
    let missing = |label: &str| {
        Failure::definite(format!("no op has the label `{label}`"))
            .help("`transform.tw.label` names the ops, and `tilewright opt` shows each one's label")
    };
    wanted.iter().map(|label| known(cx, label).ok_or_else(|| missing(label))).collect()
}
