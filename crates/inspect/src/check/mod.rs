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
use tilewright_driver::{Error, Options, Replay, Stage, Text};
use tilewright_ir::{Diagnostic, Loc};
use tilewright_runtime::Array;
use traits::Script;

/// What `check` found. It prints as the evidence: a diagnostic, or what was compared.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub passed: bool,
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
    let text = match judge.expect()? {
        Some((trial, symptom)) => Some(blame(&judge, &judge.start, None, trial, symptom)?),
        None => match judge.first_failure(&end)? {
            Some((trial, symptom)) => Some(bisect(&judge, &script, end.clone(), trial, symptom)?),
            None => judge.compare_engines(&end)?,
        },
    };
    Ok(match text {
        Some(text) => Verdict { passed: false, text },
        None => Verdict { passed: true, text: judge.summary(script.steps.len()) },
    })
}

/// Finds a step before which `trial` passes and after which it fails, and describes it.
fn bisect(
    judge: &Judge,
    script: &Script,
    end: Stage,
    trial: Trial,
    symptom: Symptom,
) -> Result<String, Error> {
    if let Some(symptom) = judge.try_stage(&judge.start, trial)? {
        return blame(judge, &judge.start, None, trial, symptom);
    }
    let (mut good, mut bad, mut failure) = (0, script.steps.len(), (end, symptom));
    while good + 1 < bad {
        let (middle, mut seen, mut stage) = (good.midpoint(bad), 0, None);
        let observer = &mut |step: &tilewright_driver::Step| {
            seen += 1;
            if seen == middle {
                stage = Some(Stage::after(step));
            }
        };
        judge.replay.run(observer, &mut |_| ())?;
        // Between two steps a program need not be callable. That is no evidence against either.
        let stage = stage.filter(|stage| judge.replay.entry(stage).is_ok());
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
                let name = stage.ir.name(source);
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
