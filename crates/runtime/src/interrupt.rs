//! Stopping a call that is under way, as Ctrl-C does.
//!
//! It takes two steps. A signal handler can only set a flag, which long loops look at. The thread
//! that made the call then asks its owner whether to stop, since Python's handlers, for one, must
//! run on that thread and may decide to go on.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub const MESSAGE: &str = "the call was interrupted";

pub struct Interrupt<'a> {
    requested: &'a AtomicBool,
    confirm: &'a (dyn Fn() -> bool + Sync),
    is_confirmed: AtomicBool,
}

impl<'a> Interrupt<'a> {
    /// Whenever `requested` has been set, `confirm` says whether to stop.
    pub fn new(requested: &'a AtomicBool, confirm: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self { requested, confirm, is_confirmed: AtomicBool::new(false) }
    }

    /// For a call that nothing stops.
    pub fn never() -> Self {
        static UNSET: AtomicBool = AtomicBool::new(false);
        Self::new(&UNSET, &|| false)
    }

    /// While this is clear, there is nothing to attend to and no reason to stop.
    pub fn flag(&self) -> &'a AtomicBool {
        self.requested
    }

    /// Deals with a request, if there is one. Only the thread that made the call may do so.
    pub fn attend(&self) {
        let is_new = self.requested.load(SeqCst) && !self.is_confirmed();
        if is_new && self.requested.swap(false, SeqCst) && (self.confirm)() {
            self.is_confirmed.store(true, SeqCst);
            // The other threads look no further than the flag.
            self.requested.store(true, SeqCst);
        }
    }

    /// Whether every thread of the call should stop.
    pub fn is_confirmed(&self) -> bool {
        self.is_confirmed.load(SeqCst)
    }
}
