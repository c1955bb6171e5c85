//! Threads for the compiler's own long jobs. Kernels use the `pool` instead.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

/// LLVM recurses on the shape of its input.
pub const STACK_BYTES: usize = 64 << 20;

/// What `job` gives for each item, in their order.
pub fn map<T: Sync, R: Send>(items: &[T], job: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || -> Vec<_> {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        positions.map_while(|at| Some((at, job(items.get(at)?)))).collect()
    };
    let mut done = thread::scope(|scope| {
        // The share of a thread that cannot start falls to the others.
        let start =
            |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok();
        let others: Vec<_> =
            (1..crate::pool::available_threads().min(items.len())).filter_map(start).collect();
        let mut done = work();
        for other in others {
            done.extend(other.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        done
    });
    done.sort_by_key(|entry| entry.0);
    done.into_iter().map(|entry| entry.1).collect()
}

/// Runs `work` on a stack that is deep enough to parse, walk and print any IR within the limits.
/// Only what is used of it is ever mapped.
pub fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, crate::Error> {
    thread::scope(|scope| {
        let started = thread::Builder::new().stack_size(256 << 20).spawn_scoped(scope, work);
        let thread = started
            .map_err(|cause| crate::Error::new(format!("cannot start a thread: {cause}")))?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
