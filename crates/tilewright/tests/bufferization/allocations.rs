//! What calls of a compiled kernel allocate, counted in the allocator.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tilewright::{Array, Compiler, Kernel, Schedule};

#[derive(Clone, Copy, Default)]
struct Usage {
    /// All the bytes that were ever asked for.
    requested: usize,
    live: isize,
}

thread_local!(static USAGE: Cell<Usage> = const { Cell::new(Usage { requested: 0, live: 0 }) });

struct Counting;

// SAFETY: it only counts, and leaves the work to the system's allocator.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Usage { requested, live } = USAGE.get();
        USAGE.set(Usage {
            requested: requested + layout.size(),
            live: live + layout.size() as isize,
        });
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        USAGE.set(Usage { live: USAGE.get().live - layout.size() as isize, ..USAGE.get() });
        // SAFETY: as above.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `transpose(exp(x)) + exp(x)`, which needs two temporaries.
fn kernel(shape: &str) -> Kernel {
    let (ty, sizes) =
        (format!("tensor<{shape}xf32>"), if shape.contains('?') { "%n, %n" } else { "" });
    let text = format!(
        "func.func @main(%x: {ty}) -> {ty} {{
            %c0 = arith.constant 0 : index
            %n = tensor.dim %x, %c0 : {ty}
            %empty = tensor.empty({sizes}) : {ty}
            %a = linalg.exp ins(%x : {ty}) outs(%empty : {ty}) -> {ty}
            %b = linalg.transpose ins(%a : {ty}) outs(%empty : {ty}) permutation = [1, 0]
            %c = linalg.add ins(%a, %b : {ty}, {ty}) outs(%empty : {ty}) -> {ty}
            return %c : {ty}
        }}"
    );
    Compiler::new().schedule(Schedule::None).threads(1).compile(&text).unwrap()
}

/// How many bytes one call on a square of this size asks for.
fn requested_by_call(kernel: &Kernel, size: usize) -> usize {
    let mut arguments = [Array::new(&[size, size], &vec![0.0_f32; size * size]).unwrap()];
    let before = USAGE.get().requested;
    let results = kernel.call(&mut arguments).unwrap();
    assert_eq!(results[0].values::<f32>().unwrap()[0], 2.0);
    USAGE.get().requested - before
}

#[test]
fn a_second_call_allocates_only_its_result() {
    /// The lists of arguments and results, and their shapes.
    const BOOKKEEPING: usize = 2048;
    let (kernel, bytes) = (kernel("100x100"), 100 * 100 * 4);
    assert!(
        requested_by_call(&kernel, 100) >= 2 * bytes,
        "the first call makes the scratch memory"
    );
    assert!((bytes..bytes + BOOKKEEPING).contains(&requested_by_call(&kernel, 100)));
}

#[test]
fn a_thousand_calls_with_dynamic_sizes_leak_nothing() {
    let kernel = kernel("?x?");
    let live_after = |calls: usize| {
        (0..calls).for_each(|call| _ = requested_by_call(&kernel, 1 + call % 20));
        USAGE.get().live
    };
    assert_eq!(live_after(100), live_after(1000));
}
