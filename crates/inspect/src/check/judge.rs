//! Holds the expected outputs, and tries stages of the schedule against them.

use super::data::{self, Kind, Recipe};
use super::engines::{Engines, Failure, Outputs, Program};
use super::sizes::{Loops, Shapes};
use super::traits::{Arithmetic, Script};
use super::{Status, tolerance, undefined};
use std::cell::{Cell, OnceCell};
use tilewright_driver::{Borrowed, Error, Options, Replay, Stage};
use tilewright_ir::{Diagnostic, Loc, Op};
use tilewright_runtime::Array;

/// Plain loops with more points take seconds, so they run on two sets of data only.
const MANY_POINTS: f64 = (1 << 28) as f64;
/// How many times the inputs are nudged to learn how much the outputs move with them.
const NUDGES: u64 = 3;
/// How much larger than that movement an error may be.
const SENSITIVITY_MARGIN: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct Trial {
    case: usize,
    /// What undefined memory holds. Without one it is left to the engine.
    filling: Option<f64>,
}

pub enum Symptom {
    /// With the change in a result, if the race shows in one.
    Race(Diagnostic, Option<String>),
    Fault(Diagnostic),
    CompiledFault(Error),
    Change(String),
}

impl Symptom {
    fn of(failure: Failure) -> Option<Self> {
        match failure {
            Failure::Interpreted(fault) => Some(Self::Fault(fault)),
            Failure::Compiled(fault) => Some(Self::CompiledFault(fault)),
            Failure::TooLarge => None,
        }
    }
}

/// One set of arguments, and what the program made of it before its schedule.
struct Case {
    kind: Kind,
    arguments: Vec<Array>,
    expected: Vec<Array>,
    allowed: Vec<f64>,
    /// How far each output moves when the inputs move by a rounding error. Found only when needed.
    sensitivity: OnceCell<Vec<f64>>,
}

pub struct Judge<'a> {
    pub replay: &'a Replay,
    pub start: Stage,
    /// Where the function is.
    pub loc: Loc,
    engines: Engines<'a>,
    arithmetic: Arithmetic,
    recipe: Recipe<'a>,
    inputs: Option<Vec<Array>>,
    points: f64,
    sum_length: f64,
    cases: Vec<Case>,
    /// The iterations of parallel loops that the last sample ran and passed, and if it ran to its end.
    pub sampled: Cell<Option<((u64, u64), bool)>>,
    /// Whether the last stage that was tried takes a GPU to compute its values.
    pub is_beyond_reach: Cell<bool>,
}

impl<'a> Judge<'a> {
    pub fn new(
        replay: &'a Replay,
        options: &Options,
        script: &Script,
        end: &Stage,
        mut inputs: Option<Vec<Array>>,
    ) -> Result<Self, Error> {
        let (start, signature) = (replay.start(), &replay.signature);
        let render = |failure: Diagnostic| Error::render(&failure, &start.ir.sources);
        let entry = replay.entry(&start).map_err(render)?;
        let (loops, engines) =
            (Loops::of(&start.ir, entry, signature), Engines::new(replay, options));
        let shapes = match &mut inputs {
            Some(inputs) => {
                signature
                    .check(&inputs.iter_mut().map(Borrowed::of).collect::<Vec<_>>())
                    .map_err(render)?;
                inputs.iter().map(|array| array.shape().to_vec()).collect()
            }
            None => {
                accepted(&engines.reference(&start), replay, loops.candidates(script.largest_tile))?
            }
        };
        let functions = [
            (&start.ir, entry),
            (
                &end.ir,
                replay.entry(end).map_err(|failure| Error::render(&failure, &end.ir.sources))?,
            ),
        ];
        let (arithmetic, sum_length) =
            (Arithmetic::of(functions, script), loops.sum_length(&shapes));
        // A sum of n random signs stays within 8 sqrt(n), which must be exact with room to spare.
        let density = 4_f64.powi(arithmetic.precision as i32 - 5) / sum_length;
        Ok(Self {
            replay,
            loc: start.ir.loc(entry),
            start,
            engines,
            arithmetic,
            points: loops.points(&shapes),
            recipe: Recipe { signature, shapes, density },
            inputs,
            sum_length,
            cases: Vec::new(),
            sampled: Cell::new(None),
            is_beyond_reach: Cell::new(false),
        })
    }

    fn kinds(&self) -> Vec<Kind> {
        let special = self.arithmetic.needs_finite.is_none().then_some(Kind::Special);
        if self.inputs.is_some() {
            vec![Kind::Given]
        } else if self.recipe.shapes.is_empty() {
            vec![Kind::Mixed]
        } else if self.points > MANY_POINTS {
            let is_coarse = self.arithmetic.precision < f32::MANTISSA_DIGITS;
            vec![
                Kind::Negative,
                if is_coarse { Kind::Whole } else { special.unwrap_or(Kind::Mixed) },
            ]
        } else {
            [Kind::Mixed, Kind::Negative, Kind::Whole].into_iter().chain(special).collect()
        }
    }

    /// Runs the program before its schedule on each set of data. A set on which it fails is not
    /// meant for it, unless that is so for all.
    pub fn expect(&mut self) -> Result<Option<(Trial, Symptom)>, Error> {
        let (program, recipe, inputs) =
            (self.engines.reference(&self.start), &self.recipe, &self.inputs);
        let has_integers =
            recipe.signature.parameters.iter().any(|ty| ty.is_shaped() && ty.element().is_int());
        let runs = in_parallel(self.kinds(), |kind| {
            let mut tame_integers = false;
            loop {
                let arguments =
                    inputs.clone().map_or_else(|| recipe.arguments(kind, tame_integers), Ok)?;
                let outputs = program.run(&arguments, false)?.0;
                if outputs.is_ok() || tame_integers || !has_integers || inputs.is_some() {
                    return Ok((kind, arguments, outputs));
                }
                tame_integers = true;
            }
        })?;
        let mut first_failure = None;
        for (kind, arguments, outputs) in runs {
            match outputs {
                Ok(expected) => {
                    let allowed =
                        tolerance::allowed(&expected, kind, &self.arithmetic, self.sum_length);
                    self.cases.push(Case {
                        kind,
                        arguments,
                        expected,
                        allowed,
                        sensitivity: OnceCell::new(),
                    });
                }
                Err(failure) => first_failure = first_failure.or(Some(failure)),
            }
        }
        let Some(failure) = first_failure.filter(|_| self.cases.is_empty()) else {
            return Ok(None);
        };
        let too_large = || {
            Error::new(
                "this launch is too large for the interpreter; use smaller sizes, or `--engine cuda`",
            )
        };
        Ok(Some((Trial { case: 0, filling: None }, Symptom::of(failure).ok_or_else(too_large)?)))
    }

    /// Tries `stage` on each set of data, and then with each filling of its undefined memory.
    pub fn first_failure(&self, stage: &Stage) -> Result<Option<(Trial, Symptom)>, Error> {
        let program = self.engines.program(stage);
        for case in 0..self.cases.len() {
            if let Some(symptom) = self.try_program(&program, case, case == 0)? {
                return Ok(Some((Trial { case, filling: None }, symptom)));
            }
        }
        self.is_beyond_reach.set(program.is_large() && !program.can_compile());
        let has_sources = !undefined::sources(stage).is_empty() && !self.is_beyond_reach.get();
        // The interpreter's own filling is NaN.
        let fillings = undefined::FILLINGS
            .into_iter()
            .filter(|number| self.engines.is_large() || !number.is_nan());
        for filling in fillings.filter(|_| has_sources) {
            let trial = Trial { case: 0, filling: Some(filling) };
            if let Some(symptom) = self.try_stage(stage, trial)? {
                return Ok(Some((trial, symptom)));
            }
        }
        Ok(None)
    }

    pub fn try_stage(&self, stage: &Stage, trial: Trial) -> Result<Option<Symptom>, Error> {
        let sources = undefined::sources(stage).into_iter();
        let filled = undefined::filled(stage, sources.filter_map(|op| Some((op, trial.filling?))));
        self.try_program(&self.engines.program(&filled), trial.case, trial.filling.is_none())
    }

    fn try_program(
        &self,
        program: &Program,
        case: usize,
        finds_races: bool,
    ) -> Result<Option<Symptom>, Error> {
        let case = &self.cases[case];
        let (outputs, mut race) = program.run(&case.arguments, finds_races)?;
        if finds_races && program.is_large() {
            let sample = program.sample(&case.arguments, true)?;
            self.sampled.set(Some((sample.iterations, sample.outcome.is_ok())));
            // An index that a skipped iteration should have computed is no evidence.
            if !self.arithmetic.has_computed_indices {
                race = sample.race;
                if let (None, false, Err(fault)) = (&race, sample.is_exhausted, sample.outcome) {
                    return Ok(Some(Symptom::Fault(fault)));
                }
            } else if sample.outcome.is_ok() {
                race = sample.race;
            }
        }
        Ok(match (race, outputs) {
            (Some(race), Ok(found)) => {
                Some(Symptom::Race(race, self.change(case, &case.expected, &found)?))
            }
            (Some(race), Err(_)) => Some(Symptom::Race(race, None)),
            (None, Ok(found)) => self.change(case, &case.expected, &found)?.map(Symptom::Change),
            (None, Err(failure)) => Symptom::of(failure),
        })
    }

    /// The first output that differs by more than rounding can explain.
    fn change(
        &self,
        case: &Case,
        expected: &[Array],
        found: &[Array],
    ) -> Result<Option<String>, Error> {
        for (position, (expected, found)) in expected.iter().zip(found).enumerate() {
            let mut allowed = case.allowed[position];
            if tolerance::difference(expected, found, allowed).is_none() {
                continue;
            }
            if case.kind != Kind::Whole || !self.arithmetic.is_exact {
                allowed = allowed.max(SENSITIVITY_MARGIN * self.sensitivity(case)?[position]);
            }
            if let Some(difference) = tolerance::difference(expected, found, allowed) {
                let (data, output) = (case.kind.name(), self.output_name(position));
                return Ok(Some(format!("on {data}, {output} {difference}")));
            }
        }
        Ok(None)
    }

    /// A result that cancels or is badly conditioned magnifies rounding errors. So it does those of
    /// its inputs, and that can be measured.
    fn sensitivity<'c>(&self, case: &'c Case) -> Result<&'c [f64], Error> {
        if let Some(known) = case.sensitivity.get() {
            return Ok(known);
        }
        let (program, arguments) = (self.engines.reference(&self.start), &case.arguments);
        let runs = in_parallel(0..NUDGES, |seed| {
            Ok(program.run(&data::nudged(arguments, seed), false)?.0)
        })?;
        let moved = |(position, expected): (usize, &Array)| {
            let outputs = runs.iter().flatten().map(|outputs| &outputs[position]);
            outputs
                .map(|found| tolerance::largest_finite_error(expected, found))
                .fold(0.0, f64::max)
        };
        Ok(case.sensitivity.get_or_init(|| case.expected.iter().enumerate().map(moved).collect()))
    }

    fn output_name(&self, position: usize) -> String {
        let signature = &self.replay.signature;
        let mut buffers =
            signature.parameters.iter().enumerate().filter(|entry| entry.1.is_memref());
        match position.checked_sub(signature.results.len()).and_then(|at| buffers.nth(at)) {
            Some((argument, _)) => format!("argument {}", argument + 1),
            None => format!("result {}", position + 1),
        }
    }

    /// The op whose undefined contents the outputs of `stage` depend on, if there is one.
    pub fn undefined_source(&self, stage: &Stage, trial: Trial) -> Result<Option<Op>, Error> {
        let (sources, case) = (undefined::sources(stage), &self.cases[trial.case]);
        let with_first = |count: usize| -> Result<Outputs, Error> {
            let number =
                |at: usize| if at < count { trial.filling.unwrap_or(f64::NAN) } else { 0.0 };
            let filled = undefined::filled(
                stage,
                sources.iter().enumerate().map(|(at, &op)| (op, number(at))),
            );
            Ok(self.engines.program(&filled).run(&case.arguments, false)?.0)
        };
        let Ok(zeroed) = with_first(0)? else { return Ok(None) };
        let shows = |count: usize| match with_first(count)? {
            Ok(found) => self.change(case, &zeroed, &found).map(|change| change.is_some()),
            Err(_) => Ok(true),
        };
        let (mut harmless, mut harmful) = (0, sources.len());
        if sources.is_empty() || !shows(harmful)? {
            return Ok(None);
        }
        while harmless + 1 < harmful {
            let middle = harmless.midpoint(harmful);
            *if shows(middle)? { &mut harmful } else { &mut harmless } = middle;
        }
        Ok(Some(sources[harmless]))
    }

    /// Describes how compiled code disagrees with the interpreter, which found `stage` right.
    pub fn compare_engines(&self, stage: &Stage) -> Result<Option<String>, Error> {
        let program = self.engines.program(stage);
        if program.is_large() || !program.can_compile() {
            return Ok(None);
        }
        for case in &self.cases {
            let difference = match program.run_compiled(&case.arguments)? {
                Ok(found) => self.change(case, &case.expected, &found)?,
                Err(Failure::Compiled(fault)) => Some(format!("it fails with\n{fault}")),
                Err(Failure::Interpreted(fault)) => Some(fault.message),
                Err(Failure::TooLarge) => None,
            };
            if let Some(difference) = difference {
                let error = Diagnostic::error(
                    self.loc,
                    "the schedule is right, but compiled code differs from the interpreter",
                )
                .note(Loc::UNKNOWN, difference)
                .help("this is a bug in Tilewright; `--engine interp` runs without it");
                return Ok(Some(error.render(&stage.ir.sources)));
            }
        }
        Ok(None)
    }

    /// What a check has covered that found nothing, and compared values through this many `steps`.
    pub fn summary(&self, status: Status, steps: usize, end: &Stage) -> String {
        let is_partial = status == Status::Partial;
        let (name, plural) = (self.replay.signature.name, if steps == 1 { "" } else { "s" });
        let listed =
            |names: Vec<String>| if names.is_empty() { "none".into() } else { names.join(", ") };
        let arguments = self.cases.iter().take(1).flat_map(|case| &case.arguments);
        let mut data = listed(self.cases.iter().map(|case| case.kind.name().to_owned()).collect());
        if let (Some(reason), None) = (self.arithmetic.needs_finite, &self.inputs) {
            data += &format!(" (no NaN or infinity: {reason})");
        }
        let partly = format!(
            "compared through step {steps} only: the launches are too large for the interpreter, so use smaller sizes or `--engine cuda`"
        );
        let values = match (self.engines.is_large(), self.engines.program(end).can_compile()) {
            _ if self.cases.iter().all(|case| case.expected.is_empty()) => {
                "none to compare: the function has no result and no memref argument"
            }
            _ if is_partial => &partly,
            (true, false) => "compiled plain loops against the interpreted schedule",
            (true, _) => "compiled plain loops against the compiled schedule",
            (_, true) => "interpreted before and after the schedule, and compiled",
            _ => "interpreted before and after the schedule",
        };
        let headline = match is_partial {
            true => format!(
                "partly checked: nothing was found in `@{name}`, but the values of its launches were not compared"
            ),
            false => format!("ok: `@{name}` keeps its results through {steps} step{plural}"),
        };
        let accesses = match self.sampled.get() {
            None => "all tracked".to_owned(),
            Some(((_, 0), true)) if !is_partial => {
                "bounds checked everywhere; no parallel loop was reached".to_owned()
            }
            Some(((run, all), is_whole)) => format!(
                "{}races on a sample, the first two and the last iteration of \
                 each loop ({run} of {all} parallel iterations reached{})",
                if is_partial { "bounds and " } else { "bounds checked everywhere; " },
                if is_whole { "" } else { ", and the sample stopped early" }
            ),
        };
        format!(
            "{headline}\n  arguments: {}\n  data: {data}\n  \
             values: {values}\n  accesses: {accesses}",
            listed(arguments.map(Array::type_name).collect())
        )
    }
}

/// The first of `candidates` on which `program` runs. If there is none, the first will show why.
fn accepted(
    program: &Program,
    replay: &Replay,
    mut candidates: Vec<Shapes>,
) -> Result<Shapes, Error> {
    for shapes in candidates.iter().filter(|_| candidates.len() > 1) {
        let recipe = Recipe { signature: &replay.signature, shapes: shapes.clone(), density: 1.0 };
        let sample = program.sample(&recipe.arguments(Kind::Mixed, true)?, false)?;
        if sample.outcome.is_ok() || sample.is_exhausted {
            return Ok(recipe.shapes);
        }
    }
    Ok(candidates.swap_remove(0))
}

/// Runs `work` on each item in a thread of its own, since plain loops use one core.
fn in_parallel<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> Result<T, Error> + Sync,
) -> Result<Vec<T>, Error> {
    std::thread::scope(|scope| {
        let spawn = |item| {
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || work(item))
        };
        let threads: Vec<_> = items.into_iter().map(spawn).collect();
        let join = |thread: std::io::Result<std::thread::ScopedJoinHandle<_>>| {
            let thread =
                thread.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        threads.into_iter().map(join).collect()
    })
}

/// Walks over the IR recurse, up to the documented limits. Only what is used is ever mapped.
const STACK_BYTES: usize = 256 << 20;
