//! PyTorch's threads as the team that runs a kernel's parallel loops.

#![allow(unsafe_code)]

use crate::guard::is_forked;
use std::ffi::{CStr, c_void};
use std::sync::OnceLock;
use tilewright_runtime::pool::Team;

type Member<'a> = &'a (dyn Fn(usize) + Sync);
type Body = extern "C" fn(begin: i64, end: i64, context: &Member);
type ParallelFor =
    unsafe extern "C" fn(begin: i64, end: i64, grain: i64, body: Body, context: &Member) -> i32;
type CountThreads = unsafe extern "C" fn(count: &mut u32) -> i32;

/// Two functions of PyTorch's stable C interface. Each gives 0 if all went well.
struct Functions {
    parallel_for: ParallelFor,
    count_threads: CountThreads,
}

fn functions() -> Option<&'static Functions> {
    static FUNCTIONS: OnceLock<Option<Functions>> = OnceLock::new();
    // SAFETY: this loads nothing, and the symbols have the types that PyTorch's header declares.
    let find = || unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD;
        let library = std::ptr::NonNull::new(libc::dlopen(c"libtorch_cpu.so".as_ptr(), flags))?;
        let symbol = |name: &CStr| libc::dlsym(library.as_ptr(), name.as_ptr());
        let (run, count) = (symbol(c"torch_parallel_for"), symbol(c"torch_get_num_threads"));
        Some(Functions {
            parallel_for: std::mem::transmute::<*mut c_void, Option<ParallelFor>>(run)?,
            count_threads: std::mem::transmute::<*mut c_void, Option<CountThreads>>(count)?,
        })
    };
    FUNCTIONS.get_or_init(find).as_ref()
}

/// `None` unless PyTorch can lend this many threads. After a fork, OpenMP would wait forever for
/// those of the parent.
pub fn team(threads: usize) -> Option<Team> {
    let (functions, mut count) = (functions().filter(|_| !is_forked())?, 0);
    // SAFETY: it only writes the count.
    let is_known = unsafe { (functions.count_threads)(&mut count) } == 0;
    (is_known && count as usize >= threads).then_some(run)
}

fn run(threads: usize, member: Member) {
    extern "C" fn body(begin: i64, end: i64, member: &Member) {
        (begin as usize..end as usize).for_each(member);
    }
    let parallel_for = functions().expect("`team` has found them").parallel_for;
    // SAFETY: it returns only when every call of the body has.
    let status = unsafe { parallel_for(0, threads as i64, 1, body, &member) };
    if status != 0 {
        // One member takes over the shares of all that did not come.
        member(0);
    }
}
