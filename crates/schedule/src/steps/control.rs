//! Steps that run other steps.

use crate::failure::{Failure, Outcome};
use crate::handles::{self, Entity};
use crate::interpreter::Interpreter;
use tilewright_ir::dialects::transform::targets::{TuneAlternatives, TuneKnob};
use tilewright_ir::dialects::transform::{self, Failures};
use tilewright_ir::{Block, Op, Severity, Trait, Value};

steps! {
    transform::Sequence => sequence,
    transform::Include => include,
    transform::Alternatives => alternatives,
    TuneAlternatives => chosen_alternative,
    TuneKnob => knob,
    transform::Foreach => foreach,
    transform::ForeachMatch => foreach_match,
    transform::CollectMatching => collect_matching,
}

fn lists(cx: &Interpreter, handles: &[Value]) -> Vec<Vec<Entity>> {
    handles.iter().map(|&handle| cx.entities(handle).to_vec()).collect()
}

/// What the first argument of a region stands for: the step's operand, or at top level the
/// payload's root. An argument for one kind of op gets those within the root.
fn scope(cx: &Interpreter, operand: Option<Value>, body: Block) -> Vec<Entity> {
    if let Some(handle) = operand {
        return cx.entities(handle).to_vec();
    }
    match cx.arguments(body).first().and_then(|&argument| handles::required_name(cx.ty(argument))) {
        Some(name) if name != cx.name(cx.root) => {
            let ops = cx.postorder(cx.root).into_iter();
            ops.filter(|&op| cx.name(op) == name).map(Entity::Op).collect()
        }
        _ => vec![cx.root.into()],
    }
}

fn call(
    cx: &mut Interpreter,
    body: Block,
    arguments: Vec<Vec<Entity>>,
    mode: Failures,
) -> Outcome<Vec<Vec<Entity>>> {
    let (taken, given) = (cx.arguments(body).len(), arguments.len());
    if taken != given {
        let message = format!("the sequence takes {taken} arguments, but is given {given}");
        return Err(Failure::definite(message));
    }
    cx.run_block(body, arguments, mode)
}

fn sequence(cx: &mut Interpreter, step: transform::Sequence) -> Outcome {
    let body = cx.body(step.0);
    let mut arguments = vec![scope(cx, step.root(cx), body)];
    arguments.extend(lists(cx, step.extra_bindings(cx)));
    let yielded = call(cx, body, arguments, step.failure_propagation_mode(cx))?;
    cx.bind_all(step.0, yielded);
    Ok(())
}

fn include(cx: &mut Interpreter, step: transform::Include) -> Outcome {
    let body = cx.sequence(step.0, step.target(cx))?;
    let arguments = lists(cx, cx.operands(step.0));
    let yielded = call(cx, body, arguments, step.failure_propagation_mode(cx))?;
    cx.bind_all(step.0, yielded);
    Ok(())
}

fn alternatives(cx: &mut Interpreter, step: transform::Alternatives) -> Outcome {
    let mut failed = Failure::silenceable("all alternatives failed");
    for region in step.alternatives(cx).to_vec() {
        let Some(body) = cx.entry_block(region) else { continue };
        let scope = scope(cx, step.scope(cx), body);
        for op in scope.iter().filter_map(|entity| entity.as_op()) {
            if cx.contains(op, step.0) {
                return Err(Failure::definite(
                    "scope must not contain the transforms being applied",
                )
                .note(cx.loc(op), "scope")
                .help("make a function the scope, or put the script in a file of its own"));
            }
            if !cx.has_trait(op, Trait::IsolatedFromAbove) {
                return Err(Failure::definite(
                    "only isolated-from-above ops can be alternative scopes",
                )
                .note(cx.loc(op), "scope")
                .help("take `transform.get_parent_op {isolated_from_above}` as the scope"));
            }
        }
        let (ir, handles, messages) =
            (cx.rw.ir_mut().clone(), cx.handles.clone(), cx.messages.len());
        match call(cx, body, vec![scope], Failures::Propagate) {
            Ok(yielded) => {
                cx.bind_all(step.0, yielded);
                return Ok(());
            }
            Err(failure) if failure.is_definite => return Err(failure),
            Err(failure) => {
                failed = failed.note(failure.diagnostic.loc, failure.diagnostic.message)
            }
        }
        (*cx.rw.ir_mut(), cx.handles) = (ir, handles);
        cx.rw.before(step.0);
        let later = cx.messages.split_off(messages).into_iter();
        cx.messages.extend(later.filter(|message| message.severity == Severity::Remark));
    }
    Err(failed)
}

fn undecided(name: &str, how: &str) -> Failure {
    Failure::definite(format!("the choice \"{name}\" has not been made"))
        .help(format!("run `tilewright tune`, or write {how}"))
}

fn knob(cx: &mut Interpreter, step: TuneKnob) -> Outcome {
    let selected = step
        .selected(cx)
        .ok_or_else(|| undecided(step.name(cx), "`= VALUE from` before `options`"))?;
    cx.bind(step.result(cx), [selected]);
    Ok(())
}

fn chosen_alternative(cx: &mut Interpreter, step: TuneAlternatives) -> Outcome {
    let given = step.selected_region_param(cx).map(|param| cx.params(param));
    let selected = given.or(step.selected_region_attr(cx).map(|attr| vec![attr]));
    let selected =
        selected.ok_or_else(|| undecided(step.name(cx), "`selected_region = NUMBER`"))?;
    let regions = step.alternatives(cx);
    let region = match selected[..] {
        [number] => number.as_int().and_then(|number| regions.get(usize::try_from(number).ok()?)),
        _ => None,
    };
    let Some(body) = region.and_then(|&region| cx.entry_block(region)) else {
        return Err(Failure::definite(format!(
            "the selected region must be one number below {}",
            regions.len()
        )));
    };
    let yielded = call(cx, body, Vec::new(), Failures::Propagate)?;
    cx.bind_all(step.0, yielded);
    Ok(())
}

fn foreach(cx: &mut Interpreter, step: transform::Foreach) -> Outcome {
    let targets = lists(cx, step.targets(cx));
    let lengths = || targets.iter().map(Vec::len);
    let (shortest, longest) = (lengths().min().unwrap_or(0), lengths().max().unwrap_or(0));
    if shortest != longest && !step.with_zip_shortest(cx) {
        let message = format!("the targets have different lengths, from {shortest} to {longest}");
        return Err(
            Failure::silenceable(message).help("add `with_zip_shortest` to stop at the shortest")
        );
    }
    let body = cx.body(step.0);
    for position in 0..shortest {
        let arguments =
            targets.iter().map(|list| handles::follow(cx, list[position]).into_iter().collect());
        let yielded = call(cx, body, arguments.collect(), Failures::Propagate)?;
        cx.bind_all(step.0, yielded);
    }
    Ok(())
}

/// What the matcher yields for `op`, if it accepts it.
fn try_matcher(
    cx: &mut Interpreter,
    matcher: Block,
    op: Op,
    forwarded: &[Vec<Entity>],
) -> Outcome<Option<Vec<Vec<Entity>>>> {
    let outer = std::mem::replace(&mut cx.is_matching, true);
    let outcome = call(cx, matcher, [&[vec![op.into()]], forwarded].concat(), Failures::Propagate);
    cx.is_matching = outer;
    match outcome {
        Err(failure) if failure.is_definite => Err(failure),
        outcome => Ok(outcome.ok()),
    }
}

fn check_single(yielded: &[Vec<Entity>]) -> Outcome {
    match yielded.iter().position(|list| list.len() != 1) {
        Some(at) => Err(Failure::definite(format!(
            "result #{at} of the sequence lists {} entities, but must list exactly one",
            yielded[at].len()
        ))),
        None => Ok(()),
    }
}

fn foreach_match(cx: &mut Interpreter, step: transform::ForeachMatch) -> Outcome {
    let mut pairs = Vec::new();
    for (matcher, action) in step.matchers(cx).into_iter().zip(step.actions(cx)) {
        pairs.push((cx.sequence(step.0, matcher)?, cx.sequence(step.0, action)?));
    }
    let (roots, forwarded) = (cx.payload(step.root(cx)), lists(cx, step.forwarded_inputs(cx)));
    let (mut outcome, mut matched) = (Ok(()), false);
    for &root in &roots {
        for op in cx.postorder(root) {
            if cx.is_erased(op) || (op == root && !step.restrict_root(cx)) {
                continue;
            }
            for &(matcher, action) in &pairs {
                let Some(captured) = try_matcher(cx, matcher, op, &forwarded)? else { continue };
                matched = true;
                match call(cx, action, captured, Failures::Propagate) {
                    Ok(yielded) => {
                        if !step.flatten_results(cx) {
                            check_single(&yielded).map_err(|f| f.help("add `flatten_results`"))?;
                        }
                        cx.bind_all(step.0, [vec![Vec::new()], yielded].concat());
                    }
                    Err(failure) if failure.is_definite => return Err(failure),
                    Err(failure) => {
                        outcome =
                            outcome
                                .and(Err(failure
                                    .note(cx.loc(op), "when applied to this matching payload")))
                    }
                }
                break;
            }
        }
    }
    if let (false, Some(&root)) = (matched, roots.first()) {
        cx.no_effect(root, "no matcher accepts any op");
    }
    cx.bind(step.updated(cx), roots);
    outcome
}

fn collect_matching(cx: &mut Interpreter, step: transform::CollectMatching) -> Outcome {
    let matcher = cx.sequence(step.0, step.matcher(cx))?;
    for root in cx.payload(step.root(cx)) {
        for op in cx.postorder(root) {
            let Some(yielded) = try_matcher(cx, matcher, op, &[])? else { continue };
            check_single(&yielded)?;
            cx.bind_all(step.0, yielded);
        }
    }
    Ok(())
}
