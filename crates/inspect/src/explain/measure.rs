//! Times stages of a schedule, and the machine's own peaks.

use super::nest::Nest;
use crate::Runner;
use std::time::{Duration, Instant};
use tilewright_driver::{self as driver, Error, Machine, Options, Replay, Schedule, Stage, Text};
use tilewright_runtime::{Array, Element, pool};

/// No stage is started once all together have taken this long.
const BUDGET: Duration = Duration::from_secs(20);
/// A call cannot be stopped, so one that the model expects to be longer is not made.
const MAX_CYCLES: f64 = 2e10;
/// A stage is called again until it has had this long, for its fastest call.
const SAMPLE: Duration = Duration::from_millis(100);
const PEAK_ROUNDS: usize = 3;
/// Far more than any cache holds.
const STREAMED_BYTES: usize = 128 << 20;

/// The seconds of a call, or why there are none.
pub type Timing = Result<f64, String>;

pub struct Stopwatch<'a> {
    pub replay: &'a Replay,
    pub options: &'a Options,
    pub machine: &'a Machine,
    pub arguments: &'a [Array],
    pub started: Instant,
}

impl Stopwatch<'_> {
    /// An inner error says why it was not run.
    pub fn try_time(&self, stage: &Stage) -> Result<Timing, Error> {
        if self.started.elapsed() > BUDGET {
            return Ok(Err(format!("the {} s for measuring were spent", BUDGET.as_secs())));
        }
        if let Err(invalid) = self.replay.entry(stage) {
            return Ok(Err(invalid.message));
        }
        let work = super::as_it_runs(stage, self.replay, self.options);
        if Nest::of(&work, self.machine).leaves(work.module).iter().map(|leaf| leaf.1).sum::<f64>()
            > MAX_CYCLES
        {
            return Ok(Err("one call would take too long".to_owned()));
        }
        match self.replay.compile(stage, self.options) {
            Ok(kernel) => fastest(&mut Runner::new(kernel, self.arguments.to_vec())).map(Ok),
            Err(error) => Ok(Err(first_line(&error))),
        }
    }

    /// A stage in the middle of a schedule need not be able to run.
    pub fn time(&self, stage: &Stage) -> Timing {
        self.try_time(stage).map_err(|error| first_line(&error))?
    }
}

fn first_line(error: &Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

fn fastest_of(mut call: impl FnMut() -> Result<Duration, Error>) -> Result<f64, Error> {
    let (start, mut best) = (Instant::now(), call()?);
    // The first call also pays for fresh memory.
    if best < 10 * SAMPLE {
        best = best.min(call()?);
    }
    while start.elapsed() < SAMPLE {
        best = best.min(call()?);
    }
    Ok(best.as_secs_f64().max(1e-9))
}

fn fastest(runner: &mut Runner) -> Result<f64, Error> {
    fastest_of(|| runner.call())
}

/// For all threads together.
pub struct Peaks {
    /// Of f32 multiplications and additions, each second.
    pub flops: f64,
    /// Read plus written, each second.
    pub bytes: f64,
}

/// A busy machine only ever lowers a measurement, so this takes the best of several.
pub fn peaks(options: &Options, machine: &Machine) -> Result<Peaks, Error> {
    (0..PEAK_ROUNDS).try_fold(Peaks { flops: 0.0, bytes: 0.0 }, |best, _| {
        let (flops, bytes) = (peak_flops(options, machine)?, peak_bytes(machine.threads)?);
        Ok(Peaks { flops: flops.max(best.flops), bytes: bytes.max(best.bytes) })
    })
}

/// Independent multiply-adds that fill most registers, compiled like any program.
fn peak_flops(options: &Options, machine: &Machine) -> Result<f64, Error> {
    const STEPS: usize = 1 << 15;
    // The shape of a product's tile, which lowering leaves whole.
    let (rows, lanes) = (machine.vector_registers * 3 / 8, machine.vector_bytes / 2);
    let tasks = 4 * machine.threads;
    let text = format!(
        "!v = vector<{rows}x{lanes}xf32>
         func.func @main(%data: memref<{tasks}x{rows}x{lanes}xf32>, %factor: f32) {{
           %first = arith.constant 0 : index
           %one = arith.constant 1 : index
           %steps = arith.constant {STEPS} : index
           %factors = vector.broadcast %factor : f32 to !v
           scf.forall (%task) in ({tasks}) {{
             %start = vector.load %data[%task, %first, %first] : memref<{tasks}x{rows}x{lanes}xf32>, !v
             %end = scf.for %step = %first to %steps step %one iter_args(%sums = %start) -> !v {{
               %product = arith.mulf %sums, %factors : !v
               %next = arith.addf %product, %factors : !v
               scf.yield %next : !v
             }}
             vector.store %end, %data[%task, %first, %first] : memref<{tasks}x{rows}x{lanes}xf32>, !v
           }}
           return
         }}"
    );
    let options = Options { schedule: Schedule::None, entry: None, ..options.clone() };
    let kernel =
        driver::compile(Text::Given { name: "<peak>".into(), text }, &options, &mut |_| ())?;
    let arguments = vec![
        Array::zeros(Element::F32, &[tasks, rows, lanes])?,
        Array::from_literal(Element::F32, "0.5")?,
    ];
    Ok((2 * STEPS * rows * lanes * tasks) as f64 / fastest(&mut Runner::new(kernel, arguments))?)
}

fn peak_bytes(threads: usize) -> Result<f64, Error> {
    let mut memory = Array::zeros(Element::Int(8), &[STREAMED_BYTES])?;
    let shares: Vec<_> = memory
        .bytes_mut()
        .chunks_exact_mut(STREAMED_BYTES / threads)
        .map(std::sync::Mutex::new)
        .collect();
    let seconds = fastest_of(|| {
        let start = Instant::now();
        pool::for_each_chunk(threads, shares.len(), &|_, chunk| {
            for mut share in shares[chunk].iter().filter_map(|share| share.lock().ok()) {
                let half = share.len() / 2;
                std::hint::black_box(&mut **share).copy_within(..half, half);
            }
        });
        Ok(start.elapsed())
    })?;
    Ok(STREAMED_BYTES as f64 / seconds)
}
