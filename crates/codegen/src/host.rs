//! The few C functions through which generated code reaches the runtime.
//!
//! Each takes the calling thread's [`Context`], of which the code reads only the first field.

#![allow(unsafe_code)]

use crate::external::{self, External};
use std::borrow::Cow;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use tilewright_ir::{Diagnostic, Loc};
use tilewright_layout::{Placement, convert};
use tilewright_runtime::interrupt::{self, Interrupt};
use tilewright_runtime::print::{self, Memref, MemrefStyle};
use tilewright_runtime::scratch::Scratch;
use tilewright_runtime::{Element, pool};

pub const DECLARATIONS: &str = "\
declare noalias align 64 ptr @tw_allocate(ptr, i64, i64) nounwind
declare noalias align 64 ptr @tw_place(ptr, i64, i64, i64, ptr) nounwind
declare void @tw_free(ptr, ptr) nounwind
declare zeroext i1 @tw_parallel(ptr, ptr, ptr, i64) nounwind
declare zeroext i1 @tw_recurse(ptr, ptr, ptr, i64, i64) nounwind
declare zeroext i1 @tw_attend(ptr) cold nounwind
declare void @tw_fail(ptr, i64, i64, i64) cold nounwind
declare void @tw_print(ptr, i64, ptr) nounwind
declare double @tw_clock() nounwind
";

/// Room on the stack for the functions in this file, and for what an interrupt runs.
const HOST_STACK_BYTES: usize = 128 << 10;
/// What a function of a C library may expect: the stack of a main thread.
const C_STACK_BYTES: usize = 8 << 20;
/// A further stack has this much to spare, so that a recursion seldom needs another.
const SPARE_STACK_BYTES: usize = 16 << 20;

pub fn symbols() -> Vec<(String, usize)> {
    let table = [
        ("tw_allocate", allocate as *const ()),
        ("tw_place", place as *const ()),
        ("tw_free", free as *const ()),
        ("tw_parallel", parallel as *const ()),
        ("tw_recurse", recurse as *const ()),
        ("tw_attend", attend as *const ()),
        ("tw_fail", fail as *const ()),
        ("tw_print", print as *const ()),
        ("tw_clock", clock as *const ()),
        ("tw_relayout", relayout as *const ()),
        ("tw_external", external::call as *const ()),
    ];
    table.map(|(name, function)| (name.to_owned(), function as usize)).into()
}

/// What the code prints at one place. The numbers come as 64-bit words.
#[derive(Debug)]
pub enum Printed {
    Text(String),
    Scalar {
        element: Element,
        unsigned: bool,
    },
    /// The words are the rank, then a descriptor padded to that of `padded_rank`.
    Memref {
        element: Element,
        style: MemrefStyle,
        padded_rank: usize,
    },
    Flops,
}

/// A change of layout, from the first placement to the second.
#[derive(Debug)]
pub struct Relayout {
    pub loc: Loc,
    pub sides: [Placement; 2],
}

/// What the code refers to by number, so that no text of the user's passes through LLVM.
#[derive(Debug, Default)]
pub struct Sites {
    /// Each way to fail. Where the flag is set, `{0}` and `{1}` stand for two reported numbers.
    pub failures: Vec<(Loc, String, bool)>,
    pub prints: Vec<Printed>,
    pub first_print: Option<Loc>,
    pub relayouts: Vec<Relayout>,
    pub externals: Vec<External>,
}

impl Sites {
    /// Something that only the JIT's runtime does, and its place.
    pub fn needs_host(&self) -> Option<(Loc, &'static str)> {
        let relayout = self.relayouts.first().map(|relayout| (relayout.loc, "`ttir.to_layout`"));
        let external =
            self.externals.first().map(|call| (call.loc, "a call to an external function"));
        relayout.or(external).or(self.first_print.map(|loc| (loc, "printing")))
    }

    pub fn failure(&self, site: usize, [first, second]: [i64; 2]) -> Diagnostic {
        let (loc, mut message, has_numbers) = self.failures.get(site).cloned().unwrap_or_default();
        if has_numbers {
            message =
                message.replace("{0}", &first.to_string()).replace("{1}", &second.to_string());
        }
        Diagnostic::error(loc, message)
    }
}

/// What the threads of one call share.
pub struct Call<'a> {
    pub sites: &'a Sites,
    /// One for each thread.
    pub scratch: &'a [Mutex<Scratch>],
    pub failure: OnceLock<Diagnostic>,
    pub interrupt: &'a Interrupt<'a>,
    /// The most stack that the code takes before it comes back through one of the functions here.
    pub stack_bytes: usize,
}

impl Call<'_> {
    /// Runs generated code on this thread: on its own stack if that has room, and else on a new one.
    pub fn with_enough_stack<T>(&self, code: impl FnOnce() -> T) -> T {
        let calls_c = !self.sites.externals.is_empty();
        let needed = self.stack_bytes + if calls_c { C_STACK_BYTES } else { HOST_STACK_BYTES };
        stacker::maybe_grow(needed, needed + SPARE_STACK_BYTES, code)
    }
}

/// Is given a returned value's position and the address of its sizes. It may know a place for it,
/// which starts on 64 bytes.
pub type Placer<'a> = &'a dyn Fn(usize, *const usize) -> Option<*mut u8>;

#[repr(C)]
pub struct Context<'a> {
    /// Long loops call [`attend`] while it is set.
    pub interrupt_flag: &'a AtomicBool,
    pub call: &'a Call<'a>,
    pub thread: usize,
    pub in_parallel_loop: bool,
    /// `None` within a parallel loop.
    pub placer: Option<Placer<'a>>,
}

impl Context<'_> {
    pub fn scratch(&self) -> MutexGuard<'_, Scratch> {
        self.call.scratch[self.thread].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Null after recording a failure at `site`.
extern "C" fn allocate(context: &Context, bytes: usize, site: usize) -> *mut u8 {
    context.scratch().allocate(bytes).unwrap_or_else(|_| {
        fail(context, site, bytes as i64, 0);
        std::ptr::null_mut()
    })
}

extern "C" fn place(
    context: &Context,
    bytes: usize,
    site: usize,
    position: usize,
    sizes: *const usize,
) -> *mut u8 {
    let given = context.placer.filter(|_| bytes > 0).and_then(|placer| placer(position, sizes));
    given.unwrap_or_else(|| allocate(context, bytes, site))
}

extern "C" fn free(context: &Context, block: *mut u8) {
    context.scratch().free(block);
}

type LoopBody = unsafe extern "C" fn(&Context, captured: usize, begin: usize, end: usize) -> bool;

/// Runs `body` over `0..count`, and says whether all went well.
extern "C" fn parallel(context: &Context, body: LoopBody, captured: usize, count: usize) -> bool {
    let Context { call, interrupt_flag, thread: first, .. } = *context;
    let threads = if context.in_parallel_loop { 1 } else { call.scratch.len() };
    let run_chunk = |thread, chunk: std::ops::Range<usize>| {
        let context = Context {
            interrupt_flag,
            call,
            thread: first + thread,
            in_parallel_loop: true,
            placer: None,
        };
        // SAFETY: the generated caller passes its own loop body and that body's captures.
        let run = || unsafe { body(&context, captured, chunk.start, chunk.end) };
        if call.failure.get().is_none() {
            // The thread that started the loop has made room for its body already.
            let _ = if thread == 0 { run() } else { call.with_enough_stack(run) };
        }
    };
    pool::for_each_chunk_and_wait(threads, count, &run_chunk, &|| _ = attend(context));
    call.failure.get().is_none()
}

pub type Function = unsafe extern "C" fn(&Context, slots: *mut u64, depth: u64) -> bool;

/// Makes a call that may lead back to its caller. Only a library can fail at `_site`.
extern "C" fn recurse(
    context: &Context,
    callee: Function,
    slots: *mut u64,
    depth: u64,
    _site: usize,
) -> bool {
    // SAFETY: the generated caller passes one of the program's functions, and slots that fit it.
    attend(context) && context.call.with_enough_stack(|| unsafe { callee(context, slots, depth) })
}

/// Whether to go on. If not, the interrupt has been recorded as the call's failure.
extern "C" fn attend(context: &Context) -> bool {
    let call = context.call;
    // Thread 0 is the one that made the call.
    if context.thread == 0 {
        call.interrupt.attend();
    }
    let stops = call.interrupt.is_confirmed();
    if stops {
        call.failure.get_or_init(|| Diagnostic::error(Loc::UNKNOWN, interrupt::MESSAGE));
    }
    !stops
}

extern "C" fn fail(context: &Context, site: usize, first: i64, second: i64) {
    context.call.failure.get_or_init(|| context.call.sites.failure(site, [first, second]));
}

extern "C" fn print(context: &Context, site: usize, words: *const u64) {
    // SAFETY: the code that made this site stored as many words as the site describes.
    let words = |count| unsafe { std::slice::from_raw_parts(words, count) };
    match context.call.sites.prints[site] {
        Printed::Text(ref text) => print::emit(text),
        Printed::Flops => print::print_flops(f64::from_bits(words(1)[0])),
        Printed::Scalar { element, unsigned } => {
            print::emit(print::scalar_text(element, words(1)[0], unsigned));
        }
        Printed::Memref { element, style, padded_rank } => {
            let words: Vec<_> = words(4 + 2 * padded_rank).iter().map(|&w| w as i64).collect();
            let (rank, address, offset) = (words[0] as usize, words[1] as usize, words[3]);
            let (sizes, strides) = (&words[4..][..rank], &words[4 + padded_rank..][..rank]);
            // SAFETY: a descriptor holds the address and the size of a live allocation.
            let bytes =
                unsafe { std::slice::from_raw_parts(address as *const u8, words[2] as usize) };
            let memref = Memref { element, address, offset, sizes, strides };
            print::emit(memref.text(style, &|position| element.load(bytes, position as usize)));
        }
    }
}

extern "C" fn relayout(context: &Context, site: usize, source: *const u8, target: *mut u8) -> bool {
    let Relayout { loc, sides: [from, to] } = &context.call.sites.relayouts[site];
    // SAFETY: both are dense buffers of the sizes that the site was checked against.
    let mut read = Cow::Borrowed(unsafe { std::slice::from_raw_parts(source, from.bytes()) });
    if source.addr() < target.addr() + to.bytes() && target.addr() < source.addr() + from.bytes() {
        read.to_mut();
    }
    // SAFETY: as above, and a source that overlaps the target has been copied.
    let written = unsafe { std::slice::from_raw_parts_mut(target, to.bytes()) };
    let threads = if context.in_parallel_loop { 1 } else { context.call.scratch.len() };
    let fail = |cause: tilewright_layout::Error| {
        context.call.failure.get_or_init(|| Diagnostic::error(*loc, cause.message));
    };
    convert(from, &read, to, written, threads).map_err(fail).is_ok()
}

extern "C" fn clock() -> f64 {
    print::clock()
}
