//! Ctrl-C while a kernel runs.
//!
//! Python's own handler only notes the signal, for when the main thread next runs Python code. We
//! put a handler in front of it, which also tells the kernel. The kernel then has Python run what
//! the user has registered, and stops if that raises.

#![allow(unsafe_code)]

use crate::guard::with_gil;
use pyo3::prelude::*;
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use tilewright_runtime::interrupt::Interrupt;

static REQUESTED: AtomicBool = AtomicBool::new(false);
/// The one thread on which Python handles signals.
static MAIN_THREAD: AtomicUsize = AtomicUsize::new(0);
/// The handler that ours stands in front of.
static NEXT_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// Takes `threading.main_thread().ident`.
#[pyfunction]
pub fn set_main_thread(ident: usize) {
    MAIN_THREAD.store(ident, SeqCst);
}

extern "C" fn on_interrupt(signal: c_int) {
    let next = std::ptr::with_exposed_provenance::<c_void>(NEXT_HANDLER.load(SeqCst));
    // SAFETY: `listen` stored a handler of this type before it installed this one.
    unsafe { std::mem::transmute::<*const c_void, extern "C" fn(c_int)>(next)(signal) };
    REQUESTED.store(true, SeqCst);
}

/// Puts our handler in front, unless it is there. Any `signal.signal` takes it away again, and
/// notebooks call that for each cell.
fn listen() {
    let ours = on_interrupt as *const () as usize;
    // SAFETY: zeros are a valid `sigaction`, and the new one differs from the old in its handler only.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGINT, std::ptr::null(), &mut action);
        let present = action.sa_sigaction;
        let is_plain = action.sa_flags & libc::SA_SIGINFO == 0;
        if !is_plain || [libc::SIG_DFL, libc::SIG_IGN, ours].contains(&present) {
            return;
        }
        // Python has one handler for all its callables. A later stranger may itself call ours.
        let _ = NEXT_HANDLER.compare_exchange(0, present, SeqCst, SeqCst);
        if NEXT_HANDLER.load(SeqCst) == present {
            action.sa_sigaction = ours;
            libc::sigaction(libc::SIGINT, &action, std::ptr::null_mut());
        }
    }
}

/// Runs `call`, which has let go of the GIL. If a handler raises meanwhile, that is the error.
pub fn interruptibly<T>(call: impl FnOnce(&Interrupt) -> T) -> PyResult<T> {
    // SAFETY: it takes nothing, and cannot fail.
    if unsafe { libc::pthread_self() } as usize != MAIN_THREAD.load(SeqCst) {
        return Ok(call(&Interrupt::never()));
    }
    listen();
    let raised = OnceLock::new();
    let confirm = || with_gil(|py| py.check_signals()).map_err(|error| raised.set(error)).is_err();
    let outcome = call(&Interrupt::new(&REQUESTED, &confirm));
    raised.into_inner().map_or(Ok(outcome), Err)
}
