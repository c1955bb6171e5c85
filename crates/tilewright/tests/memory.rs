//! What calls of a compiled kernel allocate, and that they may overlap.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use tilewright::{Array, Compiler, Kernel};

thread_local! {
    /// This thread's allocations, and the bytes that it holds.
    static USE: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: every request goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        USE.set((USE.get().0 + 1, USE.get().1 + layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        USE.set((USE.get().0, USE.get().1 - layout.size() as isize));
        // SAFETY: as the caller promises.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// `(x * x) * x` as matrices, whose first product is a temporary.
fn cube(size: &str, threads: usize) -> Kernel {
    let text = format!(
        "!t = tensor<{size}x{size}xf32>
         func.func @main(%x: !t) -> !t {{
           %zero = arith.constant 0.0 : f32
           %zeros = linalg.fill ins(%zero : f32) outs(%x : !t) -> !t
           %square = linalg.matmul ins(%x, %x : !t, !t) outs(%zeros : !t) -> !t
           %cube = linalg.matmul ins(%square, %x : !t, !t) outs(%zeros : !t) -> !t
           return %cube : !t
         }}"
    );
    Compiler::new().threads(threads).compile(&text).unwrap()
}

fn filled(size: usize, value: f32) -> Array {
    Array::new(&[size, size], &vec![value; size * size]).unwrap()
}

fn allocations_of<T>(work: impl FnOnce() -> T) -> (usize, T) {
    let before = USE.get().0;
    let result = work();
    (USE.get().0 - before, result)
}

#[test]
fn a_second_call_allocates_nothing_but_its_results() {
    let (kernel, mut arguments) = (cube("50", 1), [filled(50, 1.0)]);
    let (first, _) = allocations_of(|| kernel.call(&mut arguments).unwrap());
    let (second, results) = allocations_of(|| kernel.call(&mut arguments).unwrap());
    assert_eq!(second, allocations_of(|| results.clone()).0);
    assert!(first > second, "the first call makes the arena");
}

#[test]
fn calls_with_changing_sizes_leak_nothing() {
    let kernel = cube("?", 1);
    let held_after = |calls: std::ops::Range<usize>| {
        for size in calls.map(|call| 1 + call * 7 % 40) {
            let results = kernel.call(&mut [filled(size, 1.0)]).unwrap();
            assert_eq!(results[0].values::<f32>().unwrap()[0], (size * size) as f32);
        }
        USE.get().1
    };
    assert_eq!(held_after(0..200), held_after(200..1200));
}

#[test]
fn a_result_of_open_size_takes_no_scratch_memory() {
    let text = "func.func @main(%x: tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?x?xf32>) {
          %y = arith.addf %x, %x : tensor<?x?xf32>
          %flat = tensor.collapse_shape %y [[0, 1]] : tensor<?x?xf32> into tensor<?xf32>
          return %flat, %y : tensor<?xf32>, tensor<?x?xf32>
        }";
    let (kernel, mut arguments) =
        (Compiler::new().threads(1).compile(text).unwrap(), [filled(300, 1.0)]);
    let before = USE.get().1;
    for result in kernel.call(&mut arguments).unwrap() {
        assert_eq!(result.values::<f32>().unwrap(), [2.0; 300 * 300]);
    }
    assert!(USE.get().1 - before < 300 * 300);
}

#[test]
fn several_threads_may_call_one_kernel() {
    let kernel = &cube("90", 2);
    std::thread::scope(|scope| {
        for value in [1.0f32, 2.0, 3.0, 4.0] {
            scope.spawn(move || {
                for _ in 0..30 {
                    let results = kernel.call(&mut [filled(90, value)]).unwrap();
                    assert!(
                        results[0]
                            .values::<f32>()
                            .unwrap()
                            .iter()
                            .all(|&found| found == value.powi(3) * 8100.0)
                    );
                }
            });
        }
    });
}
