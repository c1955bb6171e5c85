//! Linked code, with the data that it keeps between calls.

#![allow(unsafe_code)]

use crate::emit::ENTRY;
use crate::host::{self, Call, Context, Function, Placer, Sites};
use crate::llvm::{self, Jit};
use crate::{Global, GlobalMemory, Program, error};
use std::sync::{Mutex, OnceLock, PoisonError};
use tilewright_ir::Diagnostic;
use tilewright_machine::Target;
use tilewright_runtime::interrupt::Interrupt;
use tilewright_runtime::scratch::Scratch;
use tilewright_runtime::{jobs, pool};

pub struct Executable {
    entry: Function,
    sites: Sites,
    stack_bytes: usize,
    /// Whether the code ever looks for an interrupt.
    pub is_interruptible: bool,
    /// One set of scratch memory for each call that has run at the same time as others.
    idle_scratch: Mutex<Vec<Vec<Mutex<Scratch>>>>,
    _code: Jit,
    _globals: Vec<GlobalMemory>,
}

/// A program's machine code and data, not yet linked.
#[derive(Default)]
pub struct Image {
    pub objects: Vec<Vec<u8>>,
    pub globals: Vec<Global>,
    pub sites: Sites,
    pub stack_bytes: usize,
    pub is_interruptible: bool,
}

impl Image {
    pub fn compile(program: Program, target: &Target) -> Result<Self, Diagnostic> {
        let texts = program.linked_texts(target, pool::available_threads());
        let host = target.runnable_on(llvm::host()?)?;
        let objects = jobs::map(&texts, |text| llvm::object(text, &host));
        Ok(Self {
            objects: objects.into_iter().collect::<Result<_, _>>()?,
            globals: program.globals,
            sites: program.sites,
            stack_bytes: program.frames.deepest_chain(),
            is_interruptible: program.is_interruptible,
        })
    }
}

impl Executable {
    /// `globals` are the memory for those of the image, each aligned to a cache line.
    pub fn link(image: Image, mut globals: Vec<GlobalMemory>) -> Result<Self, Diagnostic> {
        let mut symbols = host::symbols();
        for (number, global) in globals.iter_mut().enumerate() {
            symbols.push((format!("tw_global{number}"), (**global).as_mut().as_mut_ptr() as usize));
        }
        let code = Jit::link(&image.objects, &symbols)?;
        let address = std::ptr::NonNull::new(code.address_of(ENTRY)? as *mut ());
        let address = address.ok_or_else(|| error("the entry point was not linked"))?;
        Ok(Self {
            // SAFETY: `emit` gives every function this signature.
            entry: unsafe { std::mem::transmute::<*mut (), Function>(address.as_ptr()) },
            sites: image.sites,
            stack_bytes: image.stack_bytes,
            is_interruptible: image.is_interruptible,
            idle_scratch: Mutex::default(),
            _code: code,
            _globals: globals,
        })
    }

    /// Calls the entry function. Its results overwrite the start of `slots`, and `read_results`
    /// sees them while the memory that they point to is still theirs.
    ///
    /// A scalar takes one slot. A memref takes its address, the size of its allocation in bytes,
    /// its offset, its sizes and its strides.
    ///
    /// # Safety
    /// `slots` holds the arguments and has room for the results. Each memref fits its type and
    /// lies in live memory, which nothing else uses meanwhile if the function writes to it. The same
    /// holds for each place that `placer` gives.
    pub unsafe fn call<T>(
        &self,
        slots: &mut [u64],
        threads: usize,
        interrupt: &Interrupt,
        placer: Placer,
        read_results: impl FnOnce(&[u64]) -> T,
    ) -> Result<T, Diagnostic> {
        let idle = || self.idle_scratch.lock().unwrap_or_else(PoisonError::into_inner);
        let mut scratch = idle().pop().unwrap_or_default();
        scratch.resize_with(threads.max(1), Mutex::default);
        let _caller = (threads > 1).then(pool::Caller::enter);
        let call = Call {
            sites: &self.sites,
            scratch: &scratch,
            failure: OnceLock::new(),
            interrupt,
            stack_bytes: self.stack_bytes,
        };
        let context = Context {
            interrupt_flag: interrupt.flag(),
            call: &call,
            thread: 0,
            in_parallel_loop: false,
            placer: Some(placer),
        };
        // SAFETY: as the caller promises.
        call.with_enough_stack(|| unsafe { (self.entry)(&context, slots.as_mut_ptr(), 0) });
        let outcome = call.failure.into_inner().map_or_else(|| Ok(read_results(slots)), Err);
        for scratch in &mut scratch {
            scratch.get_mut().unwrap_or_else(PoisonError::into_inner).reset();
        }
        idle().push(scratch);
        outcome
    }
}
