//! Runs one stage of a program: in the interpreter while that is quick, and else compiled.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use tilewright_driver::{Engine, Error, Kernel, Options, Replay, Stage};
use tilewright_extensions::numerics;
use tilewright_interp::{Watch, Watched, call_and_watch};
use tilewright_ir::dialects::{func, vector};
use tilewright_ir::{Diagnostic, Rewriter};
use tilewright_runtime::Array;

/// The interpreter's work for one run, which takes it a few tenths of a second.
const BUDGET: u64 = 1 << 23;
/// The same for a program that only a GPU could run otherwise: a few seconds.
const GPU_BUDGET: u64 = 1 << 30;
/// The same for the one run that samples a larger program.
const SAMPLE_BUDGET: u64 = 1 << 26;
/// Arguments with more elements take that long just to be moved about.
const MAX_ELEMENTS: usize = 1 << 18;

pub enum Failure {
    Interpreted(Diagnostic),
    Compiled(Error),
    /// It takes a GPU, and there is none.
    TooLarge,
}

/// The results and then the final contents of the memref arguments, or why the program stopped.
pub type Outputs = Result<Vec<Array>, Failure>;

pub struct Engines<'a> {
    replay: &'a Replay,
    options: Options,
    /// Set once any run has been too long for the interpreter.
    is_large: AtomicBool,
}

/// A stage that is ready for several runs, perhaps at the same time.
pub struct Program<'a> {
    engines: &'a Engines<'a>,
    stage: Stage,
    /// The same with its sums as wide as compiling would make them, for the interpreter.
    widened: OnceLock<Stage>,
    /// How it is compiled, if it can be.
    options: Option<Options>,
    is_too_large: AtomicBool,
    kernel: OnceLock<Result<Kernel, Error>>,
}

impl<'a> Engines<'a> {
    pub fn new(replay: &'a Replay, options: &Options) -> Self {
        // A wrong step may have been let through, so the indices are checked all the more.
        let options = Options { unchecked: false, memory_remarks: false, ..options.clone() };
        Self { replay, options, is_large: AtomicBool::new(false) }
    }

    pub fn may_compile(&self) -> bool {
        self.options.engine != Engine::Interp
    }

    pub fn is_large(&self) -> bool {
        self.is_large.load(Ordering::Relaxed)
    }

    /// The program before its schedule, which never runs on a GPU unless it is written for one.
    pub fn reference(&self, stage: &Stage) -> Program<'_> {
        self.prepare(stage, needs_gpu(stage))
    }

    pub fn program(&self, stage: &Stage) -> Program<'_> {
        self.prepare(stage, needs_gpu(stage) || self.options.engine == Engine::Cuda)
    }

    fn prepare(&self, stage: &Stage, on_gpu: bool) -> Program<'_> {
        let options = match (self.options.engine, on_gpu) {
            (Engine::Interp, _) | (Engine::Jit, true) => None,
            (_, false) if self.options.is_for_gpu() => Some(Options {
                engine: Engine::Jit,
                target: None,
                cpu: None,
                ..self.options.clone()
            }),
            _ => Some(self.options.clone()),
        };
        Program {
            engines: self,
            stage: silenced(stage),
            widened: OnceLock::new(),
            options,
            is_too_large: AtomicBool::new(false),
            kernel: OnceLock::new(),
        }
    }
}

pub fn needs_gpu(stage: &Stage) -> bool {
    stage.ir.preorder(stage.module).into_iter().any(|op| stage.ir.kind(op).dialect() == "gpu")
}

impl Program<'_> {
    pub fn can_compile(&self) -> bool {
        self.options.is_some()
    }

    /// Whether its runs have been too long to be interpreted whole.
    pub fn is_large(&self) -> bool {
        self.largeness().load(Ordering::Relaxed)
    }

    fn largeness(&self) -> &AtomicBool {
        if self.can_compile() { &self.engines.is_large } else { &self.is_too_large }
    }

    /// The outputs, and the first race if the whole run was interpreted and `finds_races`.
    pub fn run(
        &self,
        arguments: &[Array],
        finds_races: bool,
    ) -> Result<(Outputs, Option<Diagnostic>), Error> {
        if self.engines.may_compile()
            && arguments.iter().map(Array::len).sum::<usize>() > MAX_ELEMENTS
        {
            self.largeness().store(true, Ordering::Relaxed);
        }
        if !self.is_large() {
            let budget = self.engines.may_compile().then_some(if self.can_compile() {
                BUDGET
            } else {
                GPU_BUDGET
            });
            let (outputs, watched) =
                self.interpret(arguments, Watch { finds_races, budget, samples: false })?;
            if !watched.is_exhausted {
                return Ok((outputs, watched.race));
            }
            self.largeness().store(true, Ordering::Relaxed);
        }
        Ok((self.run_compiled(arguments)?, None))
    }

    /// Interprets the first two and the last iteration of each loop.
    pub fn sample(&self, arguments: &[Array], finds_races: bool) -> Result<Watched, Error> {
        Ok(self
            .interpret(
                arguments,
                Watch { finds_races, budget: Some(SAMPLE_BUDGET), samples: true },
            )?
            .1)
    }

    pub fn run_compiled(&self, arguments: &[Array]) -> Result<Outputs, Error> {
        let Some(options) = &self.options else { return Ok(Err(Failure::TooLarge)) };
        let kernel = self.kernel.get_or_init(|| self.engines.replay.compile(&self.stage, options));
        let (mut arguments, mut results) = (arguments.to_vec(), Vec::new());
        let called = kernel.as_ref().map_err(Error::clone)?.call(&mut arguments, &mut results);
        Ok(called.map(|()| self.outputs(results, arguments)).map_err(Failure::Compiled))
    }

    fn interpret(&self, arguments: &[Array], watch: Watch) -> Result<(Outputs, Watched), Error> {
        let entry = self.engines.replay.entry(&self.stage);
        let entry = entry.map_err(|failure| Error::render(&failure, &self.stage.ir.sources))?;
        let ir = &self.widened.get_or_init(|| with_wide_sums(&self.stage)).ir;
        let mut arguments = arguments.to_vec();
        let mut watched = call_and_watch(ir, entry, &mut arguments, watch);
        let outputs = match &mut watched.outcome {
            Ok(outcome) => Ok(self.outputs(std::mem::take(&mut outcome.results), arguments)),
            Err(fault) => Err(Failure::Interpreted(fault.clone())),
        };
        Ok((outputs, watched))
    }

    fn outputs(&self, mut results: Vec<Array>, arguments: Vec<Array>) -> Vec<Array> {
        let typed = arguments.into_iter().zip(self.engines.replay.signature.parameters);
        results.extend(typed.filter(|entry| entry.1.is_memref()).map(|entry| entry.0));
        results
    }
}

fn with_wide_sums(stage: &Stage) -> Stage {
    let mut stage = stage.clone();
    let rw = &mut Rewriter::new(&mut stage.ir);
    numerics::widen_narrow_sums(rw, stage.module);
    numerics::widen_long_sums(rw, stage.module);
    stage
}

/// `stage` without the ops that print, since it will run many times.
fn silenced(stage: &Stage) -> Stage {
    let mut stage = stage.clone();
    let rw = &mut Rewriter::new(&mut stage.ir);
    for op in rw.preorder(stage.module) {
        let calls_runtime = |call: func::Call| {
            let routine = tilewright_runtime::print::Routine::named(call.callee(rw));
            let callee = rw
                .attr(op, "callee")
                .and_then(|name| tilewright_ir::interfaces::resolve_symbol(rw, op, name));
            routine.is_some() && callee.is_some_and(|callee| rw.children(callee).next().is_none())
        };
        if rw.results(op).is_empty()
            && (rw.is::<vector::Print>(op) || rw.view(op).is_some_and(calls_runtime))
        {
            rw.erase(op);
        }
    }
    stage
}
