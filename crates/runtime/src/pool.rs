//! The threads that run parallel loops.
//!
//! Kernels fork every few microseconds, so a worker spins for a moment after a job before it
//! parks. A job never waits for a worker that has not joined it, so a busy machine cannot stall it.
//!
//! Calls that are under way at the same time get equal shares of the cores. A *crew* is the workers
//! for one such share, and runs one loop at a time.

use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, OnceLock, TryLockError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub const MAX_THREADS: usize = 256;
/// Further loops run on their callers' threads.
const MAX_CREWS: usize = 32;
const SPIN: Duration = Duration::from_micros(300);
const STACK_BYTES: usize = 64 << 20;
/// Each thread takes its share in about this many chunks, so that another can take over the rest.
const CHUNKS_PER_SHARE: usize = 16;

/// A crew's state holds the job's number, whether it may be joined, and how many workers are in it.
const JOINED: u64 = 0xffff;
const OPEN: u64 = 1 << 16;
const NEXT_JOB: u64 = 1 << 17;

/// Alone in its cache line.
#[repr(align(128))]
struct Apart<T>(T);

struct Crew {
    state: Apart<AtomicU64>,
    job: AtomicPtr<Job<'static>>,
    /// The next iteration of each thread's share.
    cursors: [Apart<AtomicUsize>; MAX_THREADS],
    /// How many threads it is for, or zero before its first use. A worker that some loops left out
    /// would spin all the same.
    size: AtomicUsize,
    /// Locked for the length of a job.
    workers: Mutex<Vec<Thread>>,
}

static CREWS: [Crew; MAX_CREWS] = [const {
    Crew {
        state: Apart(AtomicU64::new(0)),
        job: AtomicPtr::new(std::ptr::null_mut()),
        cursors: [const { Apart(AtomicUsize::new(0)) }; MAX_THREADS],
        size: AtomicUsize::new(0),
        workers: Mutex::new(Vec::new()),
    }
}; MAX_CREWS];
static CALLERS: Apart<AtomicUsize> = Apart(AtomicUsize::new(0));

/// Counts a call as under way while it lives.
pub struct Caller(());

impl Caller {
    pub fn enter() -> Self {
        CALLERS.0.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Caller {
    fn drop(&mut self) {
        // A fork within the call has forgotten it.
        let _ = CALLERS.0.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1));
    }
}

/// `threads`, or fewer if other calls need cores too.
fn fair_share(threads: usize) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    match CALLERS.0.load(Relaxed) {
        0 | 1 => threads,
        callers => threads.min(CORES.get_or_init(available_threads) / callers),
    }
}

impl Crew {
    /// A free one of this size, with its workers.
    fn take(size: usize) -> Option<(&'static Self, MutexGuard<'static, Vec<Thread>>)> {
        let fits = |crew: &&Self| match crew.size.load(Relaxed) {
            0 => crew
                .size
                .compare_exchange(0, size, Relaxed, Relaxed)
                .err()
                .is_none_or(|other| other == size),
            known => known == size,
        };
        CREWS.iter().filter(fits).find_map(|crew| match crew.workers.try_lock() {
            Ok(workers) => Some((crew, workers)),
            Err(TryLockError::Poisoned(poisoned)) => Some((crew, poisoned.into_inner())),
            Err(TryLockError::WouldBlock) => None,
        })
    }
}

/// The threads of another library. It calls `member` once with each number below `threads`, with 0
/// on the calling thread, and returns when all are done.
pub type Team = fn(threads: usize, member: &(dyn Fn(usize) + Sync));

thread_local!(static TEAM: Cell<Option<Team>> = const { Cell::new(None) });

/// Gives the loops that `work` starts to `team`. Its threads spin between its own loops, and would
/// take the cores from ours.
pub fn with_team<T>(team: Option<Team>, work: impl FnOnce() -> T) -> T {
    let outer = TEAM.replace(team);
    let outcome = work();
    TEAM.set(outer);
    outcome
}

struct Job<'a> {
    crew: &'static Crew,
    threads: usize,
    count: usize,
    body: &'a (dyn Fn(usize, Range<usize>) + Sync),
}

impl Job<'_> {
    fn share_start(&self, thread: usize) -> usize {
        (self.count as u128 * thread as u128 / self.threads as u128) as usize
    }

    /// A thread starts with the same share each time, and so finds its data in its own cache.
    fn work(&self, thread: usize) {
        let chunk = (self.count / (self.threads * CHUNKS_PER_SHARE)).max(1);
        for share in (thread..self.threads).chain(0..thread) {
            let (cursor, end) = (&self.crew.cursors[share].0, self.share_start(share + 1));
            while let start = cursor.fetch_add(chunk, Relaxed)
                && start < end
            {
                (self.body)(thread, start..end.min(start + chunk));
            }
        }
    }
}

/// The number of cores that this process may use, within its cgroup's quota.
pub fn available_threads() -> usize {
    crate::affinity::unpinned(|| thread::available_parallelism().map_or(1, usize::from))
        .min(MAX_THREADS)
}

/// For the child of a fork, which has none of the workers. The next loop starts new ones.
pub fn forget_workers() {
    CALLERS.0.store(0, Relaxed);
    for mut workers in CREWS.iter().filter_map(|crew| crew.workers.try_lock().ok()) {
        workers.clear();
    }
}

/// Calls `body(thread, chunk)` for chunks that cover `0..count` once. `thread` is below `threads`
/// and belongs to one call at a time.
pub fn for_each_chunk(threads: usize, count: usize, body: &(dyn Fn(usize, Range<usize>) + Sync)) {
    for_each_chunk_and_wait(threads, count, body, &|| ());
}

/// As [`for_each_chunk`]. Once the caller has run out of chunks, it calls `meanwhile` now and then
/// until the others are done too.
pub fn for_each_chunk_and_wait(
    threads: usize,
    count: usize,
    body: &(dyn Fn(usize, Range<usize>) + Sync),
    meanwhile: &dyn Fn(),
) {
    let size = fair_share(threads).min(MAX_THREADS);
    let threads = size.min(count);
    let Some((crew, mut workers)) = (threads > 1).then(|| Crew::take(size)).flatten() else {
        return body(0, 0..count);
    };
    let job = Job { crew, threads, count, body };
    for (thread, cursor) in crew.cursors[..threads].iter().enumerate() {
        cursor.0.store(job.share_start(thread), Relaxed);
    }
    if let Some(team) = TEAM.get() {
        return team(threads, &|thread| job.work(thread));
    }

    while let thread = workers.len() + 1
        && thread < threads
    {
        // The share of a thread that cannot start is taken over by the others.
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let Ok(worker) = builder.spawn(move || serve(crew, thread)) else { break };
        workers.push(worker.thread().clone());
    }

    crew.job.store(std::ptr::from_ref(&job).cast_mut().cast(), Relaxed);
    crew.state.0.fetch_add(NEXT_JOB + OPEN, Release);
    let _closing = Closing { crew, meanwhile };
    workers.iter().take(threads - 1).for_each(Thread::unpark);
    job.work(0);
}

/// Closes the job and waits for those in it, even while unwinding.
struct Closing<'a> {
    crew: &'a Crew,
    meanwhile: &'a dyn Fn(),
}

impl Drop for Closing<'_> {
    fn drop(&mut self) {
        self.crew.state.0.fetch_and(!OPEN, AcqRel);
        let rest = || {
            (self.meanwhile)();
            thread::yield_now();
        };
        spin_until(rest, || self.crew.state.0.load(Acquire) & JOINED == 0);
    }
}

fn spin_until(rest: impl Fn(), mut done: impl FnMut() -> bool) {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if done() {
                return;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            rest();
            start = None;
        }
    }
}

#[allow(unsafe_code)]
fn serve(crew: &Crew, thread: usize) {
    crate::affinity::unpin();
    let mut last_job = 0;
    loop {
        spin_until(thread::park, || {
            let state = crew.state.0.load(Relaxed);
            let joined = state & OPEN != 0
                && state / NEXT_JOB != last_job
                && crew.state.0.compare_exchange(state, state + 1, Acquire, Relaxed).is_ok();
            if joined {
                last_job = state / NEXT_JOB;
            }
            joined
        });
        // SAFETY: this worker joined while the job was open, and `Closing` keeps the job alive
        // until every worker that joined has left.
        let job = unsafe { &*crew.job.load(Relaxed) };
        if thread < job.threads {
            job.work(thread);
        }
        crew.state.0.fetch_sub(1, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_iteration_runs_once_under_concurrent_loops() {
        let check = |threads: usize| {
            let _caller = threads.is_multiple_of(2).then(Caller::enter);
            for count in [0, 1, 2, 7, 1000].repeat(50) {
                let visits: Vec<_> = (0..count).map(|_| AtomicUsize::new(0)).collect();
                for_each_chunk(threads, count, &|thread, chunk| {
                    assert!(thread < threads);
                    for visit in &visits[chunk] {
                        visit.fetch_add(1, Relaxed);
                    }
                });
                assert!(visits.iter().all(|visit| visit.load(Relaxed) == 1));
            }
        };
        thread::scope(|scope| {
            for threads in 1..5 {
                scope.spawn(move || check(threads));
            }
        });
    }
}
