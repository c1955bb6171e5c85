//! Applies random steps to random structured programs, and demands the same results from the
//! interpreter before, the interpreter after, compiled code, and code under the automatic schedule.
//!
//! `SEEDS=0..10000` picks other seeds. A failure prints the program with the steps that it takes
//! to show it, ready to become a file test.

mod programs;
mod steps;

use programs::Program;
use std::collections::BTreeMap;
use tilewright_driver::{Engine, Options, Schedule, Text, compile};
use tilewright_ir::{Ir, Op, ParseOptions, Source};
use tilewright_runtime::{Array, Tolerance};

const DEFAULT_SEEDS: std::ops::Range<u64> = 0..150;
const TRIES: usize = 8;
/// The messages of the conditions that steps leave to run time.
const CONDITIONS: [&str; 3] = [
    "larger than its vector size",
    "whose first iteration was peeled",
    "divisor of `multitile_sizes`",
];

/// SplitMix64.
pub struct Random(u64);

impl Random {
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) as usize % bound
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    pub fn permutation(&mut self, count: usize) -> Vec<usize> {
        let mut order: Vec<_> = (0..count).collect();
        (1..count).for_each(|at| order.swap(at, self.below(at + 1)));
        order
    }
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Each step is a sequence of its own, so that its names are its own.
fn script(steps: &[String]) -> String {
    let sequence = |step| {
        format!(
            "transform.sequence %root : !transform.any_op failures(propagate) {{\n^bb0(%scope: !transform.any_op):\n{step}}}\n"
        )
    };
    format!(
        "module attributes {{transform.with_named_sequence}} {{\n\
         transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{\n\
         {}transform.yield\n}}\n}}\n",
        steps.iter().map(sequence).collect::<String>()
    )
}

fn parse(ir: &mut Ir, text: &str) -> Op {
    let parsed =
        tilewright_ir::parse(ir, Source::new("random.mlir", text), &ParseOptions::default());
    let verified = parsed.and_then(|op| tilewright_ir::verify(ir, op).map(|()| op));
    verified.unwrap_or_else(|error| panic!("{}\n{text}", error.render(&ir.sources)))
}

fn run(
    program: &Program,
    steps: &[String],
    schedule: Schedule,
    engine: Engine,
) -> Result<Vec<Array>, String> {
    let text =
        Text::Given { name: "random.mlir".into(), text: program.text.clone() + &script(steps) };
    let kernel = compile(
        text,
        &Options { schedule, engine, threads: Some(2), ..Options::default() },
        &mut |_| (),
    );
    let (mut arguments, mut results) = (program.arguments.clone(), Vec::new());
    kernel
        .and_then(|kernel| kernel.call(&mut arguments, &mut results))
        .map_err(|error| error.to_string())?;
    Ok(results)
}

fn mismatch(outcome: Result<Vec<Array>, String>, expected: &[Array]) -> Option<String> {
    let compare = |(found, expected): (&Array, &Array)| {
        found.difference(expected, Tolerance::of(expected.element()))
    };
    match outcome {
        Err(error) if CONDITIONS.iter().any(|condition| error.contains(condition)) => None,
        Err(error) => Some(error),
        Ok(found) => {
            found.iter().zip(expected).find_map(compare).map(|difference| difference.to_string())
        }
    }
}

/// Drops each step without which the same thing goes wrong.
fn reduce(
    mut steps: Vec<String>,
    first: &str,
    fault: impl Fn(&[String]) -> Option<String>,
) -> Vec<String> {
    let kind = |fault: &str| {
        fault.lines().next().unwrap_or_default().replace(|c: char| !c.is_alphabetic(), "")
    };
    for at in (0..steps.len()).rev() {
        let fewer = [&steps[..at], &steps[at + 1..]].concat();
        if fault(&fewer).is_some_and(|other| kind(&other) == kind(first)) {
            steps = fewer;
        }
    }
    steps
}

/// For each kind of step, how often it changed the program and how often it was tried.
type Tally = BTreeMap<&'static str, (usize, usize)>;

/// Tries random steps, and keeps those that are not refused.
fn choose_steps(random: &mut Random, program: &Program, tally: &mut Tally) -> Vec<String> {
    let (mut ir, mut kept) = (Ir::new(), Vec::new());
    let payload = parse(&mut ir, &program.text);
    for _ in 0..TRIES {
        let Some((kind, step)) = steps::random_step(random, &ir, payload) else { continue };
        let mut trial = ir.clone();
        let library = parse(&mut trial, &script(std::slice::from_ref(&step)));
        let outcome = tilewright_schedule::apply(
            &mut trial,
            payload,
            &[library],
            &Default::default(),
            &mut Vec::new(),
        );
        let text = |ir: &Ir| tilewright_ir::print(ir, payload, &Default::default());
        let entry = tally.entry(kind).or_default();
        entry.1 += 1;
        match outcome {
            Ok(()) if text(&trial) == text(&ir) => {}
            Ok(()) => {
                entry.0 += 1;
                kept.push(step);
                ir = trial;
            }
            // An invalid result is no refusal: running the script reports it.
            Err(_) if tilewright_ir::verify(&trial, payload).is_err() => {
                return [kept, vec![step]].concat();
            }
            Err(_) => {}
        }
    }
    kept
}

fn check(seed: u64, tally: &mut Tally) -> Result<(), String> {
    let mut random = Random(seed);
    let program = programs::random_program(&mut random);
    let steps = choose_steps(&mut random, &program, tally);
    let shapes = list(program.arguments.iter().map(Array::type_name));
    let report = |fault: String, steps: &[String]| {
        format!("{fault}\n// Arguments: {shapes}\n{}{}", program.text, script(steps))
    };
    let expected =
        run(&program, &[], Schedule::None, Engine::Interp).map_err(|error| report(error, &[]))?;
    for engine in [Engine::Interp, Engine::Jit] {
        let fault =
            |steps: &[String]| mismatch(run(&program, steps, Schedule::Default, engine), &expected);
        if let Some(found) = fault(&steps) {
            let steps = reduce(steps, &found, fault);
            return Err(report(format!("{engine:?}: {}", fault(&steps).unwrap_or(found)), &steps));
        }
    }
    let automatic = mismatch(run(&program, &[], Schedule::Auto, Engine::Jit), &expected);
    automatic.map_or(Ok(()), |found| Err(report(format!("Auto: {found}"), &[])))
}

#[test]
fn random_schedules_keep_results() {
    let seeds = std::env::var("SEEDS").ok().map_or(DEFAULT_SEEDS, |range| {
        let (first, end) = range.split_once("..").expect("SEEDS=FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let (mut tally, mut failed) = (Tally::new(), Vec::new());
    for seed in seeds.clone() {
        let outcome =
            std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| check(seed, &mut tally)));
        if let Err(report) = outcome.unwrap_or_else(|_| Err("a panic".into())) {
            eprintln!("=== seed {seed}: {report}");
            failed.push(seed);
        }
    }
    let (applied, tried) =
        tally.values().fold((0, 0), |sum, counts| (sum.0 + counts.0, sum.1 + counts.1));
    println!(
        "{applied} of {tried} steps applied: {}",
        list(tally.iter().map(|(kind, (a, t))| format!("{kind} {a}/{t}")))
    );
    assert!(failed.is_empty(), "seeds {failed:?} failed");
    assert!(applied as u64 >= 2 * (seeds.end - seeds.start), "too many steps were refused");
}
