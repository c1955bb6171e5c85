//! `check`: whether a schedule keeps a program's results, and if not, which step is to blame.
//!
//! The program before its schedule gives the expected outputs for each set of `data`. A *trial*
//! runs a later stage on one set, with one filling of `undefined` memory, and yields at most one
//! symptom. When a trial fails at the end, the same trial is bisected over the steps.

mod data;
mod engines;
mod judge;
mod sizes;
mod tolerance;
mod traits;
mod undefined;

use judge::{Judge, Symptom, Trial};
use std::fmt;
use tilewright_driver::{Error, Options, Replay, Stage, Step, Text};
use tilewright_ir::{Diagnostic, Loc};
use tilewright_runtime::Array;
use traits::Script;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Passed,
    /// Nothing was found, but the values of the scheduled program could not be computed.
    Partial,
    Failed,
}

/// What `check` found. It prints as the evidence: a diagnostic, or what was compared.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub status: Status,
    text: String,
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text.trim_end())
    }
}

/// Checks a program under the schedule that `options` choose. `inputs` may give the arguments in
/// place of seeded data, and `report` is given each warning. A schedule that is refused is an error.
pub fn check(
    program: Text,
    options: &Options,
    inputs: impl FnOnce(&tilewright_driver::Signature) -> Result<Option<Vec<Array>>, Error>,
    report: &mut dyn FnMut(&str),
) -> Result<Verdict, Error> {
    let replay = Replay::new(program, options)?;
    let (inputs, mut script) = (inputs(&replay.signature)?, Script::default());
    let end = replay.run(&mut |step| script.record(step), report)?;
    let mut judge = Judge::new(&replay, options, &script, &end, inputs)?;
    let failed = |text| Verdict { status: Status::Failed, text };
    if let Some((trial, symptom)) = judge.expect()? {
        return blame(&judge, &judge.start, None, trial, symptom).map(failed);
    }
    let steps = script.steps.len();
    if let Some(failure) = judge.first_failure(&end)? {
        return bisect(&judge, &script, (steps, end), failure).map(failed);
    }
    if judge.is_beyond_reach.get() {
        // What the steps before the first launch have made can still run on the CPU.
        let (compared, sampled) = (script.steps_without_gpu, judge.sampled.get());
        let stage = stage_after(&replay, compared)?.filter(|stage| !engines::needs_gpu(stage));
        let failure = stage.as_ref().map_or(Ok(None), |stage| judge.first_failure(stage))?;
        judge.sampled.set(sampled);
        if let Some((stage, failure)) = stage.zip(failure) {
            return bisect(&judge, &script, (compared, stage), failure).map(failed);
        }
        let text = judge.summary(Status::Partial, compared, &end);
        return Ok(Verdict { status: Status::Partial, text });
    }
    if let Some(difference) = judge.compare_engines(&end)? {
        return Ok(failed(difference));
    }
    Ok(Verdict { status: Status::Passed, text: judge.summary(Status::Passed, steps, &end) })
}

/// The program after `count` steps. Between two steps a program need not be callable.
fn stage_after(replay: &Replay, count: usize) -> Result<Option<Stage>, Error> {
    let (mut seen, mut stage) = (0, None);
    let observer = &mut |step: &Step| {
        seen += 1;
        if seen == count {
            stage = Some(Stage::after(step));
        }
    };
    replay.run(observer, &mut |_| ())?;
    Ok(stage.filter(|stage| replay.entry(stage).is_ok()))
}

/// Finds a step before which `trial` passes and after which it fails, and describes it. It fails
/// on `end`, which is the program after `count` steps.
fn bisect(
    judge: &Judge,
    script: &Script,
    (count, end): (usize, Stage),
    (trial, symptom): (Trial, Symptom),
) -> Result<String, Error> {
    if let Some(symptom) = judge.try_stage(&judge.start, trial)? {
        return blame(judge, &judge.start, None, trial, symptom);
    }
    let (mut good, mut bad, mut failure) = (0, count, (end, symptom));
    while good + 1 < bad {
        let middle = good.midpoint(bad);
        let stage = stage_after(judge.replay, middle)?;
        let symptom = stage.as_ref().map_or(Ok(None), |stage| judge.try_stage(stage, trial))?;
        match stage.zip(symptom) {
            Some(found) => (bad, failure) = (middle, found),
            None => good = middle,
        }
    }
    let step = bad.checked_sub(1).map(|at| {
        let (name, loc) = script.steps[at];
        (loc, format!("step {bad} of {}, `{name}`,", script.steps.len()))
    });
    blame(judge, &failure.0, step, trial, failure.1)
}

/// Describes a symptom of `stage`, which `step` has made. Without one, it is the program's own.
fn blame(
    judge: &Judge,
    stage: &Stage,
    step: Option<(Loc, String)>,
    trial: Trial,
    symptom: Symptom,
) -> Result<String, Error> {
    let own = || (judge.loc, format!("before any step, `@{}`", judge.replay.signature.name));
    let (loc, culprit) = step.unwrap_or_else(own);
    let headline = |what: &str| Diagnostic::error(loc, format!("{culprit} {what}"));
    let detailed = |what: &str, cause: Diagnostic| {
        let mut error = headline(what).note(cause.loc, cause.message);
        // One excerpt serves all notes about one place.
        let place = |loc: Loc| if loc == cause.loc { Loc::UNKNOWN } else { loc };
        error.notes.extend(cause.notes.into_iter().map(|(loc, note)| (place(loc), note)));
        Diagnostic { help: cause.help, ..error }
    };
    let (error, rest) = match symptom {
        Symptom::Race(race, None) => (detailed("has a race", race), None),
        Symptom::Race(race, Some(change)) => {
            (detailed("has a race", race).note(Loc::UNKNOWN, change), None)
        }
        Symptom::Fault(fault) => (detailed("makes the run fail", fault), None),
        Symptom::CompiledFault(fault) => (headline("makes the run fail"), Some(fault)),
        Symptom::Change(change) => match judge.undefined_source(stage, trial)? {
            Some(source) => {
                let name = undefined::written_as(&stage.ir, source);
                let error = headline("lets undefined data reach a result")
                    .note(stage.ir.loc(source), format!("a `{name}` is read before it is written"))
                    .note(Loc::UNKNOWN, change);
                (error.help("fill it first, or give the step a padding value"), None)
            }
            None => (headline("changes a result").note(Loc::UNKNOWN, change), None),
        },
    };
    Ok(error.render(&stage.ir.sources) + &rest.map(|rest| rest.to_string()).unwrap_or_default())
}
