//! Turns LLVM's fatal errors into ordinary ones.
//!
//! LLVM ends the process once its handler for such errors returns, and cannot be unwound. So it
//! works on a thread of its own, and the handler hands the reason to whoever waits and then sleeps
//! for good. That thread's memory is lost, but the caller's process lives.

use crate::error;
use std::cell::RefCell;
use std::ffi::{CStr, c_char};
use std::sync::mpsc::{Sender, channel};
use std::thread;
use tilewright_ir::Diagnostic;
use tilewright_runtime::jobs::STACK_BYTES;

type Outcome = Result<Vec<u8>, Diagnostic>;

thread_local! {
    static WAITING: RefCell<Option<Sender<Outcome>>> = const { RefCell::new(None) };
}

pub fn contained(work: impl FnOnce() -> Outcome + Send + 'static) -> Outcome {
    let (sender, receiver) = channel();
    let work = move || {
        WAITING.set(Some(sender.clone()));
        let _ = sender.send(work());
    };
    let started = thread::Builder::new().name("llvm".into()).stack_size(STACK_BYTES).spawn(work);
    started.map_err(|cause| error(format!("cannot start a thread: {cause}")))?;
    receiver.recv().unwrap_or_else(|_| Err(our_fault("its thread ended early")))
}

pub fn our_fault(reason: &str) -> Diagnostic {
    error(format!("LLVM cannot generate code, which is our bug: {}", reason.trim()))
        .help("another --cpu may avoid it, and `--engine interp` needs no LLVM")
}

/// For `LLVMInstallFatalErrorHandler`. It serves all users of this libLLVM in the process.
///
/// # Safety
/// `reason` is a C string.
pub unsafe extern "C" fn handler(reason: *const c_char) {
    // SAFETY: as the caller promises.
    let reason = unsafe { CStr::from_ptr(reason) }.to_string_lossy();
    let Some(waiting) = WAITING.take() else {
        // With a handler installed, LLVM no longer says why it ends the process.
        return eprintln!("LLVM ERROR: {reason}");
    };
    let _ = waiting.send(Err(our_fault(&reason)));
    loop {
        thread::park();
    }
}

#[cfg(test)]
mod tests {
    use crate::llvm;
    use tilewright_machine::Target;

    fn compile(body: &str) -> Result<Vec<u8>, String> {
        let target =
            Target::new(llvm::host().unwrap(), Some("x86_64-linux-gnu"), Some("x86-64")).unwrap();
        let text = format!(
            "declare i32 @llvm.x86.sse42.crc32.32.32(i32, i32)
             define i32 @f(i32 %x) {{\n{body}\nret i32 %y\n}}"
        );
        llvm::object(&text, &target).map_err(|failure| failure.message)
    }

    #[test]
    fn the_process_outlives_errors_that_would_end_it() {
        let unselectable = "%y = call i32 @llvm.x86.sse42.crc32.32.32(i32 %x, i32 %x)";
        let reported_to_the_context = "%y = call i32 asm \"no_such_instruction\", \"=r\"()";
        for _ in 0..2 {
            assert!(compile(unselectable).unwrap_err().contains("crc32"));
            assert!(compile(reported_to_the_context).unwrap_err().contains("no_such_instruction"));
            assert!(compile("%y = add i32 %x, 1").is_ok());
        }
    }
}
