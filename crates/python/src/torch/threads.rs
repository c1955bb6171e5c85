//! PyTorch's threads as the team that runs a kernel's parallel loops.

#![allow(unsafe_code)]

use std::ffi::c_void;
use std::sync::OnceLock;
use tilewright_runtime::pool::Team;

type Member<'a> = &'a (dyn Fn(usize) + Sync);
type Body = extern "C" fn(begin: i64, end: i64, context: &Member);
/// `torch_parallel_for` of PyTorch's stable C interface. It gives 0 if all went well.
type ParallelFor =
    unsafe extern "C" fn(begin: i64, end: i64, grain: i64, body: Body, context: &Member) -> i32;

static PARALLEL_FOR: OnceLock<ParallelFor> = OnceLock::new();

/// `None` if the PyTorch in this process does not lend its threads.
pub fn team() -> Option<Team> {
    // SAFETY: this loads nothing, and the symbol has the type that PyTorch's header declares.
    let found = unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let library = std::ptr::NonNull::new(libc::dlopen(c"libtorch_cpu.so".as_ptr(), flags))?;
        let symbol = libc::dlsym(library.as_ptr(), c"torch_parallel_for".as_ptr());
        std::mem::transmute::<*mut c_void, Option<ParallelFor>>(symbol)?
    };
    PARALLEL_FOR.get_or_init(|| found);
    Some(run)
}

fn run(threads: usize, member: Member) {
    extern "C" fn body(begin: i64, end: i64, member: &Member) {
        (begin as usize..end as usize).for_each(member);
    }
    let parallel_for = PARALLEL_FOR.get().expect("`team` has found it");
    // SAFETY: it returns only when every call of the body has.
    let status = unsafe { parallel_for(0, threads as i64, 1, body, &member) };
    if status != 0 {
        // One member takes over the shares of all that did not come.
        member(0);
    }
}
