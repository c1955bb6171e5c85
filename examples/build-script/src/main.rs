use std::array::from_fn;
use std::ffi::{CStr, c_char, c_int};

type Matrix<const ROWS: usize, const COLUMNS: usize> = [[f32; COLUMNS]; ROWS];

// As the object's header declares them. References have the sizes and rule out overlaps.
unsafe extern "C" {
    safe fn dense(x: &Matrix<64, 96>, weights: &Matrix<96, 80>, y: &mut Matrix<64, 80>) -> c_int;
    safe fn dense_error() -> *const c_char;
}

fn main() {
    let x = from_fn(|row| from_fn(|k| ((row + k) % 7) as f32));
    let weights = from_fn(|k| from_fn(|column| ((k * column) % 5) as f32));
    let mut y = [[0.0; 80]; 64];
    if dense(&x, &weights, &mut y) != 0 {
        // SAFETY: the message ends in a zero, and stays until this thread's next call.
        panic!("{:?}", unsafe { CStr::from_ptr(dense_error()) });
    }
    let product = |row: usize, column: usize| (0..96).map(|k| x[row][k] * weights[k][column]).sum();
    assert_eq!(y, from_fn(|row| from_fn(|column| product(row, column))));
    println!("y[63][79] = {}", y[63][79]);
}
