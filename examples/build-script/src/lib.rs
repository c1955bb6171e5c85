//! A safe function around the kernel that `build.rs` compiles.

use std::ffi::{CStr, c_char, c_int};

pub type Matrix<const ROWS: usize, const COLUMNS: usize> = [[f32; COLUMNS]; ROWS];

// As the object's header declares them. References have the sizes and rule out overlaps.
unsafe extern "C" {
    safe fn dense(x: &Matrix<64, 96>, weights: &Matrix<96, 80>, y: &mut Matrix<64, 80>) -> c_int;
    safe fn dense_error() -> *const c_char;
}

pub fn multiply(x: &Matrix<64, 96>, weights: &Matrix<96, 80>) -> Result<Matrix<64, 80>, String> {
    let mut y = [[0.0; 80]; 64];
    match dense(x, weights, &mut y) {
        0 => Ok(y),
        // SAFETY: the message ends in a zero, and stays until this thread's next call.
        _ => Err(unsafe { CStr::from_ptr(dense_error()) }.to_string_lossy().into_owned()),
    }
}

#[test]
fn it_multiplies() {
    use std::array::from_fn;
    let x = from_fn(|row| from_fn(|k| ((row + k) % 7) as f32));
    let weights = from_fn(|k| from_fn(|column| ((k * column) % 5) as f32));
    let product = |row: usize, column: usize| (0..96).map(|k| x[row][k] * weights[k][column]).sum();
    assert_eq!(multiply(&x, &weights), Ok(from_fn(|row| from_fn(|column| product(row, column)))));
}
