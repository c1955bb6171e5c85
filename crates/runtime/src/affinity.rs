//! The cores of the process, as opposed to those of a thread that its owner has pinned.

#![allow(unsafe_code)]

/// The cores of the main thread, if this thread has others.
#[cfg(target_os = "linux")]
fn cores_to_adopt() -> Option<libc::cpu_set_t> {
    // SAFETY: zeros are an empty set, and the calls get live sets with their size.
    unsafe {
        let cores_of = |thread| {
            let mut cores = std::mem::zeroed();
            (libc::sched_getaffinity(thread, size_of_val(&cores), &mut cores) == 0).then_some(cores)
        };
        let (own, main) = (cores_of(0)?, cores_of(libc::getpid())?);
        (!libc::CPU_EQUAL(&own, &main)).then_some(main)
    }
}

#[cfg(not(target_os = "linux"))]
fn cores_to_adopt() -> Option<()> {
    None
}

/// Gives this thread the cores of the main thread. A new thread starts with those of its parent.
pub fn unpin() {
    #[cfg(target_os = "linux")]
    if let Some(cores) = cores_to_adopt() {
        // SAFETY: the call gets a live set with its size.
        unsafe { libc::sched_setaffinity(0, size_of_val(&cores), &cores) };
    }
}

/// What `ask` gives on a thread that has the cores of the process.
pub fn unpinned(ask: fn() -> usize) -> usize {
    let on_new_thread = |_| {
        let asker = std::thread::Builder::new().spawn(move || {
            unpin();
            ask()
        });
        asker.ok()?.join().ok()
    };
    cores_to_adopt().and_then(on_new_thread).unwrap_or_else(ask)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use crate::pool::available_threads;

    #[test]
    fn a_pinned_thread_counts_the_cores_of_the_process() {
        let pinned = std::thread::spawn(|| {
            // SAFETY: zeros are an empty set, and the call gets a live set with its size.
            unsafe {
                let mut one = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut one);
                assert_eq!(libc::sched_setaffinity(0, size_of_val(&one), &one), 0);
            }
            available_threads()
        });
        assert_eq!(pinned.join().unwrap(), available_threads());
    }
}
