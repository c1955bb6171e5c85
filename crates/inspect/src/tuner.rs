//! Searches for a faster schedule by changing the decisions of the best one so far.
//!
//! Every single change is tried first, then a few at random together. A candidate must give the results of the
//! automatic schedule, beat the best in two separate contests, and at the end beat the first.

use crate::Runner;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;
use tilewright_driver::{Choices, Decision, Error, Options, Schedule, ScriptWriter, Text, compile};
use tilewright_runtime::{Array, Tolerance};

/// A gain smaller than this cannot be told from noise.
const WINNING_RATIO: f64 = 0.985;
const HOPELESS_RATIO: f64 = 1.04;
const ROUNDS: usize = 5;
const CONFIRMING_ROUNDS: usize = 9;
/// The search ends once this many random changes in a row have given no new script.
const PATIENCE: usize = 200;

struct Candidate {
    script: String,
    overrides: BTreeMap<String, i64>,
    decisions: Vec<Decision>,
}

/// What became of one candidate.
pub struct Attempt {
    /// The decisions in which it differs from the best.
    pub changes: Vec<(String, i64)>,
    /// Its time over the best one's, or why it was dropped.
    pub ratio: Result<f64, String>,
    pub is_new_best: bool,
}

pub struct Outcome {
    pub script: String,
    /// Its time over that of the schedule that the search began with.
    pub ratio: f64,
}

pub struct Tuner {
    program: Text,
    options: Options,
    writer: ScriptWriter,
    arguments: Vec<Array>,
    expected: Vec<Array>,
    first: String,
    best: Candidate,
    best_runner: Runner,
    /// The single changes to the best that are still to be tried.
    untried: Vec<(String, i64)>,
    seen: HashSet<String>,
    random: fastrand::Rng,
}

impl Tuner {
    /// `arguments` makes the data for the kernel that it is given.
    pub fn new(
        program: Text,
        options: Options,
        writer: ScriptWriter,
        arguments: impl FnOnce(&tilewright_driver::Signature) -> Result<Vec<Array>, Error>,
    ) -> Result<Self, Error> {
        let automatic = compile(
            program.clone(),
            &Options { schedule: Schedule::Auto, ..options.clone() },
            &mut |_| (),
        )?;
        let arguments = arguments(&automatic.signature)?;
        let mut reference = Runner::new(automatic, arguments.clone());
        reference.call()?;
        let expected = reference.outputs().into_iter().cloned().collect::<Vec<_>>();
        let best = Candidate::new(&writer, BTreeMap::new());
        let best_runner = best.runner(&program, &options, &arguments, &expected)?;
        let (first, random) = (best.script.clone(), fastrand::Rng::with_seed(0));
        let seen = HashSet::from([first.clone()]);
        let mut tuner = Self {
            program,
            options,
            writer,
            arguments,
            expected,
            first,
            best,
            best_runner,
            untried: Vec::new(),
            seen,
            random,
        };
        tuner.list_changes();
        Ok(tuner)
    }

    fn list_changes(&mut self) {
        let of = |decision: &Decision| {
            decision
                .alternatives
                .iter()
                .map(|&value| (decision.name.clone(), value))
                .collect::<Vec<_>>()
        };
        self.untried = self.best.decisions.iter().flat_map(of).collect();
        self.random.shuffle(&mut self.untried);
    }

    /// The time of one call under the best schedule.
    pub fn best_time(&mut self) -> Result<Duration, Error> {
        self.best_runner.turn()
    }

    fn next_changes(&mut self) -> Vec<(String, i64)> {
        if let Some(change) = self.untried.pop() {
            return vec![change];
        }
        let mut change = || {
            let decision = self.random.choice(&self.best.decisions)?;
            Some((decision.name.clone(), *self.random.choice(&decision.alternatives)?))
        };
        (0..3).filter_map(|_| change()).collect()
    }

    /// Tries one more candidate. `None` once no new one can be found.
    pub fn step(&mut self) -> Option<Attempt> {
        let (changes, candidate) = (0..PATIENCE + self.untried.len()).find_map(|_| {
            let (changes, mut overrides) = (self.next_changes(), self.best.overrides.clone());
            overrides.extend(changes.clone());
            let candidate = Candidate::new(&self.writer, overrides);
            self.seen.insert(candidate.script.clone()).then_some((changes, candidate))
        })?;
        let ratio = self.contest(candidate).map_err(|error| error.to_string());
        Some(Attempt {
            changes,
            is_new_best: ratio.as_ref().is_ok_and(|&ratio| ratio < WINNING_RATIO),
            ratio,
        })
    }

    fn contest(&mut self, candidate: Candidate) -> Result<f64, Error> {
        let mut runner =
            candidate.runner(&self.program, &self.options, &self.arguments, &self.expected)?;
        let mut ratio = runner.ratio_to(&mut self.best_runner, ROUNDS, HOPELESS_RATIO)?;
        if ratio < WINNING_RATIO {
            ratio = runner.ratio_to(&mut self.best_runner, CONFIRMING_ROUNDS, HOPELESS_RATIO)?;
        }
        if ratio < WINNING_RATIO {
            (self.best, self.best_runner) = (candidate, runner);
            self.list_changes();
        }
        Ok(ratio)
    }

    pub fn finish(mut self) -> Result<Outcome, Error> {
        if self.best.script != self.first {
            let first = Candidate::new(&self.writer, BTreeMap::new());
            let mut runner =
                first.runner(&self.program, &self.options, &self.arguments, &self.expected)?;
            let ratio =
                self.best_runner.ratio_to(&mut runner, CONFIRMING_ROUNDS, HOPELESS_RATIO)?;
            if ratio < 1.0 {
                return Ok(Outcome { script: self.best.script, ratio });
            }
        }
        Ok(Outcome { script: self.first, ratio: 1.0 })
    }
}

impl Candidate {
    fn new(writer: &ScriptWriter, overrides: BTreeMap<String, i64>) -> Self {
        let mut choices = Choices { overrides, decisions: Vec::new() };
        let script = writer.write(&mut choices);
        Self { script, overrides: choices.overrides, decisions: choices.decisions }
    }

    /// Compiles it, and checks its results.
    fn runner(
        &self,
        program: &Text,
        options: &Options,
        arguments: &[Array],
        expected: &[Array],
    ) -> Result<Runner, Error> {
        let schedule =
            Schedule::Script(Text::Given { name: "<candidate>".into(), text: self.script.clone() });
        let kernel =
            compile(program.clone(), &Options { schedule, ..options.clone() }, &mut |_| ())?;
        let mut runner = Runner::new(kernel, arguments.to_vec());
        runner.call()?;
        for (position, (found, expected)) in runner.outputs().into_iter().zip(expected).enumerate()
        {
            if let Some(difference) = found.difference(expected, Tolerance::of(expected.element()))
            {
                return Err(Error::new(format!(
                    "the schedule changes output {}: {difference}",
                    position + 1
                )));
            }
        }
        Ok(runner)
    }
}
