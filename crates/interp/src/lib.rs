//! The reference interpreter: what every op means.
//!
//! It shares no code with `transforms`, so it can judge them, and it runs a program at any stage.
//! Start at `machine`, which runs blocks; each dialect's ops are rows of a table in `ops`.
//! What a compiled program may get wrong in silence is an error here, and undefined data is NaN.

mod boundary;
mod data;
mod fault;
mod machine;
mod nest;
mod ops;
mod scalar;
mod view;

use tilewright_ir::{Diagnostic, Ir, Op};
use tilewright_runtime::Array;

pub use data::element_of;

/// How many elements each unit of a scalable vector dimension stands for.
pub const VSCALE: usize = 2;

/// How deeply calls and regions may nest, together, while a program runs.
pub const MAX_DEPTH: usize = 10_000;

/// Room for [`MAX_DEPTH`] levels in a debug build. Only what is used is ever mapped.
const STACK_BYTES: usize = 256 << 20;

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
    let run = || boundary::call(ir, function, arguments).map_err(|f| f.at(function).describe(ir));
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run);
        let thread = thread.map_err(|error| {
            Diagnostic::error(ir.loc(function), format!("cannot start the interpreter: {error}"))
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
