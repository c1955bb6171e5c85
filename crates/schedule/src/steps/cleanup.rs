//! Steps that rewrite everything within an op: patterns, passes and the classic clean-ups.

use super::patterns_of;
use crate::failure::{Failure, Outcome};
use crate::interpreter::Interpreter;
use tilewright_ir::dialects::transform::{self, patterns::Canonicalization};
use tilewright_ir::interfaces::Loop;
use tilewright_ir::{Attr, AttrKind, Diagnostic, Op, Rewriter, Unfinished};
use tilewright_passes as passes;
use tilewright_transforms::simplify;

/// How often patterns and CSE take turns before the step gives up.
const MAX_ROUNDS: usize = 50;

steps! {
    transform::ApplyPatterns => apply_patterns,
    transform::ApplyCse => |cx, step| within_each(cx, step.0, simplify::cse),
    transform::ApplyDce => |cx, step| within_each(cx, step.0, simplify::dce),
    transform::ApplyLicm => apply_licm,
    transform::ApplyRegisteredPass => apply_pass,
}

fn within_each(cx: &mut Interpreter, step: Op, rewrite: fn(&mut Rewriter, Op) -> bool) -> Outcome {
    cx.each(step, |cx, target| {
        cx.check_outside_script(target)?;
        rewrite(&mut cx.rw, target);
        Ok(Vec::new())
    })
}

fn apply_patterns(cx: &mut Interpreter, step: transform::ApplyPatterns) -> Outcome {
    let sets: Vec<_> = cx.children(step.0).collect();
    let mut patterns = Vec::new();
    for &set in &sets {
        patterns.extend(patterns_of(cx, set)?);
    }
    // Ops fold under any patterns.
    patterns.extend(simplify::fold_patterns());
    let mut changed = false;
    cx.each(step.0, |cx, target| {
        cx.check_outside_script(target)?;
        for _ in 0..MAX_ROUNDS {
            let rewritten = tilewright_ir::apply_patterns(&mut cx.rw, target, &patterns);
            changed |= rewritten.changed;
            if let Some(why) = rewritten.unfinished {
                return Err(why.error(cx.loc(target)).into());
            }
            if !step.apply_cse(cx) || !simplify::cse(&mut cx.rw, target) {
                return Ok(Vec::new());
            }
        }
        Err(Unfinished::Circling.error(cx.loc(target)).into())
    })?;
    // Canonicalizing just in case is good practice, and no mistake.
    let has_purpose = sets.iter().any(|&set| !cx.is::<Canonicalization>(set));
    if let Some(&target) = cx.payload(step.target(cx)).first().filter(|_| has_purpose && !changed) {
        cx.no_effect(target, "none of its patterns matches");
    }
    Ok(())
}

fn apply_licm(cx: &mut Interpreter, step: transform::ApplyLicm) -> Outcome {
    cx.each(step.0, |cx, target| {
        if Loop::of(cx, target).is_none() {
            let message = format!(
                "transform applied to the wrong op kind: `{}` is not a loop",
                cx.name(target)
            );
            return Err(Diagnostic::error(cx.loc(target), message)
                .help("match `interface{LoopLikeInterface}`")
                .into());
        }
        simplify::hoist_invariants(&mut cx.rw, target);
        Ok(Vec::new())
    })
}

/// An option's value as the command line spells it.
fn spell(cx: &Interpreter, step: transform::ApplyRegisteredPass, value: Attr) -> String {
    let joined =
        |values: &[Attr]| values.iter().map(|&v| spell(cx, step, v)).collect::<Vec<_>>().join(",");
    match value.kind() {
        AttrKind::String(text) => text.clone(),
        AttrKind::Array(values) => joined(values),
        AttrKind::Int { value, ty } if !ty.is_bool() => value.to_string(),
        AttrKind::Dialect { name: "transform.param_operand", parameters } => {
            let position = parameters.first().and_then(|at| at.as_int());
            let param = position.and_then(|at| step.dynamic_options(cx).get(at as usize));
            let values = param.map(|&param| cx.params(param)).unwrap_or_default();
            let plain =
                values.into_iter().filter(|v| !matches!(v.kind(), AttrKind::Dialect { .. }));
            joined(&plain.collect::<Vec<_>>())
        }
        _ => value.to_string(),
    }
}

fn apply_pass(cx: &mut Interpreter, step: transform::ApplyRegisteredPass) -> Outcome {
    let options =
        step.options(cx).iter().map(|&(name, value)| format!("{name}={}", spell(cx, step, value)));
    let (name, options) = (step.pass_name(cx), options.collect::<Vec<_>>().join(" "));
    cx.each(step.0, |cx, target| {
        cx.check_outside_script(target)?;
        passes::run(&mut cx.rw, target, name, &options)
            .map_err(|error| Failure::from(error).made_definite())?;
        Ok(vec![vec![target]])
    })
}
