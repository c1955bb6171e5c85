//! Searches for a faster schedule by changing the decisions of the best one so far.
//!
//! Every single change is tried first, then a few at random together. A candidate must give the results of the
//! automatic schedule, beat the best in two separate contests, and at the end beat the first.
//! A [`Search`] only writes scripts and a [`Judge`] only times them, so they can be on different machines.

use crate::Runner;
use std::collections::{BTreeMap, HashSet};
use std::time::Duration;
use tilewright_driver::{
    Choices, Decision, Error, Options, Schedule, ScriptWriter, Signature, Text, compile,
};
use tilewright_runtime::{Array, Tolerance};

/// A gain smaller than this cannot be told from noise.
const WINNING_RATIO: f64 = 0.985;
const HOPELESS_RATIO: f64 = 1.04;
const ROUNDS: usize = 5;
const CONFIRMING_ROUNDS: usize = 9;
/// The search ends once this many random changes in a row have given no new script.
const PATIENCE: usize = 200;

#[derive(Clone)]
struct Candidate {
    script: String,
    /// The decisions in which it differs from what was the best.
    changes: Vec<(String, i64)>,
    overrides: BTreeMap<String, i64>,
    decisions: Vec<Decision>,
}

/// A candidate that is to be timed against the script that was the best when it was proposed.
#[derive(Clone)]
pub struct Contest {
    challenger: Candidate,
    pub holder: String,
}

impl Contest {
    pub fn challenger(&self) -> &str {
        &self.challenger.script
    }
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

/// Proposes scripts near the best one, and promotes the winners. Contests may run side by side.
pub struct Search {
    writer: ScriptWriter,
    pub first: String,
    best: Candidate,
    /// The candidates that have beaten a script which is no longer the best.
    rematches: Vec<Candidate>,
    /// The single changes to the best that are still to be tried.
    untried: Vec<(String, i64)>,
    seen: HashSet<String>,
    random: fastrand::Rng,
}

impl Search {
    pub fn new(writer: ScriptWriter) -> Result<Self, Error> {
        let best = Candidate::new(&writer, BTreeMap::new(), Vec::new())?;
        let (first, random) = (best.script.clone(), fastrand::Rng::with_seed(0));
        let seen = HashSet::from([first.clone()]);
        let mut search = Self {
            writer,
            first,
            best: best.clone(),
            rematches: Vec::new(),
            untried: Vec::new(),
            seen,
            random,
        };
        search.promote(best);
        Ok(search)
    }

    pub fn best(&self) -> &str {
        &self.best.script
    }

    /// `None` once no new script can be found, until a contest is recorded.
    pub fn propose(&mut self) -> Option<Contest> {
        let challenger = self.rematches.pop().or_else(|| self.new_candidate())?;
        Some(Contest { challenger, holder: self.best.script.clone() })
    }

    /// Takes the challenger's time over the holder's, and says whether that made it the best.
    pub fn record(&mut self, contest: Contest, ratio: f64) -> bool {
        if ratio >= WINNING_RATIO {
            return false;
        }
        if contest.holder != self.best.script {
            self.rematches.push(contest.challenger);
            return false;
        }
        self.promote(contest.challenger);
        true
    }

    fn promote(&mut self, winner: Candidate) {
        let of = |decision: &Decision| {
            decision
                .alternatives
                .iter()
                .map(|&value| (decision.name.clone(), value))
                .collect::<Vec<_>>()
        };
        self.untried = winner.decisions.iter().flat_map(of).collect();
        self.random.shuffle(&mut self.untried);
        self.best = winner;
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

    fn new_candidate(&mut self) -> Option<Candidate> {
        (0..PATIENCE + self.untried.len()).find_map(|_| {
            let changes = self.next_changes();
            let candidate =
                Candidate::new(&self.writer, self.best.overrides.clone(), changes).ok()?;
            self.seen.insert(candidate.script.clone()).then_some(candidate)
        })
    }
}

impl Candidate {
    fn new(
        writer: &ScriptWriter,
        mut overrides: BTreeMap<String, i64>,
        changes: Vec<(String, i64)>,
    ) -> Result<Self, Error> {
        overrides.extend(changes.clone());
        let mut choices = Choices { overrides, decisions: Vec::new() };
        let script = writer.write(&mut choices)?;
        Ok(Self { script, changes, overrides: choices.overrides, decisions: choices.decisions })
    }
}

/// Checks scripts against the automatic schedule's results, and times them against each other.
pub struct Judge {
    program: Text,
    options: Options,
    arguments: Vec<Array>,
    expected: Vec<Array>,
    /// The last contest's winner, with its script.
    holder: Option<(String, Runner)>,
}

impl Judge {
    /// `arguments` makes the data for the kernel that it is given.
    pub fn new(
        program: Text,
        options: Options,
        arguments: impl FnOnce(&Signature) -> Result<Vec<Array>, Error>,
    ) -> Result<Self, Error> {
        let automatic = compile(
            program.clone(),
            &Options { schedule: Schedule::Auto, ..options.clone() },
            &mut |_| (),
        )?;
        let arguments = arguments(&automatic.signature)?;
        let mut reference = Runner::new(automatic, arguments.clone());
        reference.call()?;
        let expected = reference.outputs().into_iter().cloned().collect();
        Ok(Self { program, options, arguments, expected, holder: None })
    }

    /// Compiles a script, and checks its results.
    fn runner(&self, script: &str) -> Result<Runner, Error> {
        let schedule =
            Schedule::Script(Text::Given { name: "<candidate>".into(), text: script.to_owned() });
        let options = Options { schedule, ..self.options.clone() };
        let kernel = compile(self.program.clone(), &options, &mut |_| ())?;
        let mut runner = Runner::new(kernel, self.arguments.clone());
        runner.call()?;
        let pairs = runner.outputs().into_iter().zip(&self.expected);
        for (position, (found, expected)) in pairs.enumerate() {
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

    fn hold(&mut self, script: &str) -> Result<&mut Runner, Error> {
        let holder = match self.holder.take() {
            Some(holder) if holder.0 == script => holder,
            _ => (script.to_owned(), self.runner(script)?),
        };
        Ok(&mut self.holder.insert(holder).1)
    }

    /// The time of one call under `script`.
    pub fn time(&mut self, script: &str) -> Result<Duration, Error> {
        self.hold(script)?.turn()
    }

    /// The time of `challenger` over that of `holder`. One below [`WINNING_RATIO`] was measured twice.
    pub fn contest(&mut self, challenger: &str, holder: &str) -> Result<f64, Error> {
        let (mut runner, rival) = (self.runner(challenger)?, self.hold(holder)?);
        let mut ratio = runner.ratio_to(rival, ROUNDS, HOPELESS_RATIO)?;
        if ratio < WINNING_RATIO {
            ratio = runner.ratio_to(rival, CONFIRMING_ROUNDS, HOPELESS_RATIO)?;
        }
        if ratio < WINNING_RATIO {
            self.holder = Some((challenger.to_owned(), runner));
        }
        Ok(ratio)
    }

    /// The faster of the search's best script and its first.
    pub fn conclude(&mut self, best: &str, first: &str) -> Result<Outcome, Error> {
        if best != first {
            let mut rival = self.runner(first)?;
            let ratio = self.hold(best)?.ratio_to(&mut rival, CONFIRMING_ROUNDS, HOPELESS_RATIO)?;
            if ratio < 1.0 {
                return Ok(Outcome { script: best.to_owned(), ratio });
            }
        }
        Ok(Outcome { script: first.to_owned(), ratio: 1.0 })
    }
}

/// A search and its judge on one machine.
pub struct Tuner {
    search: Search,
    judge: Judge,
}

impl Tuner {
    /// `arguments` makes the data for the kernel that it is given.
    pub fn new(
        program: Text,
        options: Options,
        writer: ScriptWriter,
        arguments: impl FnOnce(&Signature) -> Result<Vec<Array>, Error>,
    ) -> Result<Self, Error> {
        Ok(Self { judge: Judge::new(program, options, arguments)?, search: Search::new(writer)? })
    }

    /// The time of one call under the best schedule.
    pub fn best_time(&mut self) -> Result<Duration, Error> {
        self.judge.time(self.search.best())
    }

    /// Tries one more candidate. `None` once no new one can be found.
    pub fn step(&mut self) -> Option<Attempt> {
        let contest = self.search.propose()?;
        let ratio = self.judge.contest(contest.challenger(), &contest.holder);
        let changes = contest.challenger.changes.clone();
        let is_new_best = ratio.as_ref().is_ok_and(|&ratio| self.search.record(contest, ratio));
        Some(Attempt { changes, is_new_best, ratio: ratio.map_err(|error| error.to_string()) })
    }

    pub fn finish(mut self) -> Result<Outcome, Error> {
        self.judge.conclude(self.search.best(), &self.search.first)
    }
}
