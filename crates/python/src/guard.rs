//! What stands between Python and the compiler: exceptions, a deep stack, and safety across forks.

use pyo3::prelude::*;
use std::cell::Cell;
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use tilewright_ir::{Diagnostic, Sources};

pyo3::import_exception!(tilewright._errors, Error);
pyo3::import_exception!(tilewright._errors, ArgumentError);

/// Parsing, printing and walks recurse, up to the documented limits.
const STACK_BYTES: usize = 256 << 20;

/// An exception for text that is a diagnostic already.
pub fn raised(diagnostic: impl Display) -> PyErr {
    Error::new_err(diagnostic.to_string())
}

pub fn error(message: impl Display) -> PyErr {
    raised(format_args!("error: {message}"))
}

pub fn rendered(diagnostic: &Diagnostic, sources: &Sources) -> PyErr {
    raised(diagnostic.render(sources).trim_end())
}

pub fn on_deep_stack<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(STACK_BYTES / 2, STACK_BYTES, work)
}

thread_local!(static IS_ATTEMPTING: Cell<bool> = const { Cell::new(false) });

/// Runs code that assumes verified IR around it, where Python may have built anything. `None`, and
/// nothing printed, if an assumption fails.
pub fn attempt<T>(work: impl FnOnce() -> T) -> Option<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let usual = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            if !IS_ATTEMPTING.get() {
                usual(info);
            }
        }));
    });
    let outer = IS_ATTEMPTING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(work));
    IS_ATTEMPTING.set(outer);
    outcome.ok()
}

/// The threads that work without the GIL, and the forks that wait for them.
static WORKING: AtomicUsize = AtomicUsize::new(0);
static FORKING: AtomicUsize = AtomicUsize::new(0);

static IS_FORKED: AtomicBool = AtomicBool::new(false);

struct Working;

impl Working {
    fn start() -> Self {
        loop {
            WORKING.fetch_add(1, SeqCst);
            if FORKING.load(SeqCst) == 0 {
                return Self;
            }
            WORKING.fetch_sub(1, SeqCst);
            wait_for_none(&FORKING);
        }
    }
}

impl Drop for Working {
    fn drop(&mut self) {
        WORKING.fetch_sub(1, SeqCst);
    }
}

fn wait_for_none(count: &AtomicUsize) {
    while count.load(SeqCst) > 0 {
        std::thread::sleep(std::time::Duration::from_micros(200));
    }
}

/// Lets other Python threads run meanwhile. No fork happens until `work` is done, since the child
/// would inherit its locks, ours and LLVM's, without the thread that releases them.
pub fn without_gil<T: Send>(py: Python, work: impl FnOnce() -> T + Send) -> T {
    py.detach(|| {
        let _working = Working::start();
        work()
    })
}

/// Runs Python code from within [`without_gil`]. That code may fork, or wait for a thread that does.
pub fn with_gil<T>(work: impl FnOnce(Python) -> T) -> T {
    WORKING.fetch_sub(1, SeqCst);
    let outcome = Python::attach(work);
    std::mem::forget(Working::start());
    outcome
}

#[pyfunction]
pub fn before_fork(py: Python) {
    FORKING.fetch_add(1, SeqCst);
    py.detach(|| wait_for_none(&WORKING));
}

#[pyfunction]
pub fn after_fork(is_child: bool) {
    if is_child {
        IS_FORKED.store(true, SeqCst);
        FORKING.store(0, SeqCst);
        WORKING.store(0, SeqCst);
        tilewright_runtime::pool::forget_workers();
    } else {
        FORKING.fetch_sub(1, SeqCst);
    }
}

/// Whether this process is the child of a fork.
pub fn is_forked() -> bool {
    IS_FORKED.load(SeqCst)
}
