//! The reference interpreter: what every op means.
//!
//! It shares no code with `transforms`, so it can judge them, and it runs a program at any stage.
//! Start at `machine`, which runs blocks; each dialect's ops are rows of a table in `ops`.
//! What a compiled program may get wrong in silence is an error here, and undefined data is NaN.

mod boundary;
mod data;
mod external;
mod fault;
mod machine;
mod nest;
mod ops;
mod scalar;
mod team;
mod tracking;
mod view;
mod watch;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use tilewright_ir::{Diagnostic, Ir, Op};
use tilewright_runtime::Array;
use tilewright_runtime::external::Externals;
use tilewright_runtime::interrupt::Interrupt;

pub use data::element_of;
pub use watch::Watch;

use tilewright_ir::conventions::VSCALE;

/// How deeply calls and regions may nest, together, while a program runs.
pub const MAX_DEPTH: usize = 10_000;

/// Room for [`MAX_DEPTH`] levels in a debug build. Only what is used is ever mapped.
const STACK_BYTES: usize = 256 << 20;

/// How often the caller looks for an interrupt while it waits: too short for a person to notice.
const ATTENTION_PERIOD: Duration = Duration::from_millis(50);

#[derive(Debug)]
pub struct Outcome {
    pub results: Vec<Array>,
    /// One error for each op that allocated a buffer that was neither freed nor returned.
    pub leaks: Vec<Diagnostic>,
}

/// Runs a verified `function`. A scalar is an array of rank 0, and the arrays for memref
/// arguments hold their final contents afterwards.
pub fn call(ir: &Ir, function: Op, arguments: &mut [Array]) -> Result<Vec<Array>, Diagnostic> {
    call_and_find_leaks(ir, function, arguments).map(|outcome| outcome.results)
}

/// As [`call`], and also says what the program failed to free.
pub fn call_and_find_leaks(
    ir: &Ir,
    function: Op,
    arguments: &mut [Array],
) -> Result<Outcome, Diagnostic> {
    call_and_watch(ir, function, arguments, Watch::default()).outcome
}

/// How a watched run went.
#[derive(Debug)]
pub struct Watched {
    pub outcome: Result<Outcome, Diagnostic>,
    /// Whether the error in `outcome` only says that the budget ran out.
    pub is_exhausted: bool,
    /// The first race before the run ended.
    pub race: Option<Diagnostic>,
    /// How many iterations of parallel loops ran, and how many those loops have.
    pub iterations: (u64, u64),
}

/// As [`call`], but may call `externals`, and fails once `interrupt` is confirmed.
pub fn call_until(
    ir: &Ir,
    function: Op,
    arguments: &mut [Array],
    externals: &Externals,
    interrupt: &Interrupt,
) -> Result<Vec<Array>, Diagnostic> {
    let watched = run(ir, function, arguments, Watch::default(), externals, interrupt);
    watched.outcome.map(|outcome| outcome.results)
}

/// As [`call`], and does what `watch` asks for.
pub fn call_and_watch(ir: &Ir, function: Op, arguments: &mut [Array], watch: Watch) -> Watched {
    run(ir, function, arguments, watch, &Externals::default(), &Interrupt::never())
}

fn run(
    ir: &Ir,
    function: Op,
    arguments: &mut [Array],
    watch: Watch,
    externals: &Externals,
    interrupt: &Interrupt,
) -> Watched {
    let (running, ended) = mpsc::channel::<()>();
    let run = || {
        let _running = running;
        let mut machine = machine::Machine::new(ir, watch, externals, interrupt);
        let outcome = boundary::call(&mut machine, function, arguments);
        let watcher = machine.watcher;
        Watched {
            outcome: outcome.map_err(|fault| fault.at(function).describe(ir)),
            is_exhausted: watcher.is_exhausted,
            race: watcher.tracker.and_then(|tracker| tracker.race(ir)),
            iterations: watcher.iterations,
        }
    };
    std::thread::scope(|scope| {
        match std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run) {
            Ok(thread) => {
                while ended.recv_timeout(ATTENTION_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    interrupt.attend();
                }
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
            Err(cause) => {
                let message = format!("cannot start the interpreter: {cause}");
                let outcome = Err(Diagnostic::error(ir.loc(function), message));
                Watched { outcome, is_exhausted: false, race: None, iterations: (0, 0) }
            }
        }
    })
}
