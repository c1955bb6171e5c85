//! Steps on handles and parameters as lists, which never look into the payload.

use crate::failure::{Failure, Outcome};
use crate::handles::Entity;
use crate::interpreter::{Interpreter, MAX_HANDLE_LENGTH, too_long};
use rustc_hash::FxHashSet;
use tilewright_ir::dialects::transform::{self, Comparison};

steps! {
    transform::Cast => cast,
    transform::MergeHandles => merge_handles,
    transform::SplitHandle => split_handle,
    transform::Replicate => replicate,
    transform::NumAssociations => num_associations,
    transform::ParamConstant => param_constant,
    transform::MatchParamCmpi => compare,
}

/// Keeps the first of each entity.
pub fn deduplicate<T: Copy + Eq + std::hash::Hash>(list: &mut Vec<T>) {
    let mut seen = FxHashSet::default();
    list.retain(|&entity| seen.insert(entity));
}

fn cast(cx: &mut Interpreter, step: transform::Cast) -> Outcome {
    cx.bind(step.output(cx), cx.payload(step.input(cx)));
    Ok(())
}

fn merge_handles(cx: &mut Interpreter, step: transform::MergeHandles) -> Outcome {
    let parts = step.handles(cx).iter().flat_map(|&handle| cx.entities(handle));
    let mut merged: Vec<Entity> = parts.copied().take(MAX_HANDLE_LENGTH + 1).collect();
    if step.deduplicate(cx) && merged.len() <= MAX_HANDLE_LENGTH {
        deduplicate(&mut merged);
    }
    cx.bind(step.result(cx), merged);
    Ok(())
}

fn split_handle(cx: &mut Interpreter, step: transform::SplitHandle) -> Outcome {
    let (entities, results) = (cx.entities(step.handle(cx)).to_vec(), step.results(cx).to_vec());
    let overflow = step.overflow_result(cx).and_then(|at| results.get(usize::try_from(at).ok()?));
    let passes_through = entities.is_empty() && step.pass_through_empty_handle(cx);
    let too_few = entities.len() < results.len() && step.fail_on_payload_too_small(cx);
    if (too_few && !passes_through) || (entities.len() > results.len() && overflow.is_none()) {
        return Err(Failure::silenceable(format!(
            "the handle is expected to contain {} payloads but it contains {} payloads",
            results.len(),
            entities.len()
        ))
        .help(format!(
            "give the step {} results, or set `overflow_result` or `fail_on_payload_too_small`",
            entities.len()
        )));
    }
    for (position, entity) in entities.into_iter().enumerate() {
        if let Some(&result) = results.get(position).or(overflow) {
            cx.bind(result, [entity]);
        }
    }
    Ok(())
}

fn replicate(cx: &mut Interpreter, step: transform::Replicate) -> Outcome {
    let times = cx.entities(step.pattern(cx)).len();
    let mut lists = Vec::new();
    for &handle in step.handles(cx) {
        if cx.entities(handle).len().saturating_mul(times) > MAX_HANDLE_LENGTH {
            return Err(too_long());
        }
        lists.push(cx.entities(handle).repeat(times));
    }
    cx.bind_all(step.0, lists);
    Ok(())
}

fn num_associations(cx: &mut Interpreter, step: transform::NumAssociations) -> Outcome {
    cx.bind_ints(step.num(cx), [cx.entities(step.handle(cx)).len() as i64]);
    Ok(())
}

fn param_constant(cx: &mut Interpreter, step: transform::ParamConstant) -> Outcome {
    cx.bind(step.param(cx), [step.value(cx)]);
    Ok(())
}

fn compare(cx: &mut Interpreter, step: transform::MatchParamCmpi) -> Outcome {
    let (params, references) = (cx.params(step.param(cx)), cx.params(step.reference(cx)));
    if params.len() != references.len() {
        return Err(Failure::silenceable(format!(
            "parameters have different payload lengths ({} vs {})",
            params.len(),
            references.len()
        )));
    }
    for (param, reference) in params.into_iter().zip(references) {
        let (Some(a), Some(b), true) =
            (param.as_int(), reference.as_int(), param.ty() == reference.ty())
        else {
            let message = format!("expected two integers of one type, got {param} and {reference}");
            return Err(Failure::definite(message));
        };
        let (holds, relation) = match step.predicate(cx) {
            Comparison::Eq => (a == b, "equal to"),
            Comparison::Ne => (a != b, "not equal to"),
            Comparison::Lt => (a < b, "less than"),
            Comparison::Le => (a <= b, "less than or equal to"),
            Comparison::Gt => (a > b, "greater than"),
            Comparison::Ge => (a >= b, "greater than or equal to"),
        };
        if !holds {
            return Err(Failure::silenceable(format!(
                "expected parameter to be {relation} {b}, got {a}"
            )));
        }
    }
    Ok(())
}
