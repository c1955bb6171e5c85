//! The thresholds that several kinds of kernel share, and what each may take of the caches.

use crate::Machine;

/// Waking the threads repays itself from about this many vector instructions on.
pub const LEAST_THREADED_WORK: i64 = 20_000;

/// An operand that is used fewer times than this is not worth a tile of registers, or a copy.
pub const LEAST_REUSE: i64 = 4;

/// The bytes of an input that is read again and again. What streams past it needs the other half.
pub fn resident_bytes(machine: &Machine) -> i64 {
    machine.l2 / 2
}

/// The bytes of one intermediate within a block. Two are live at once, beside the resident input.
pub fn intermediate_bytes(machine: &Machine) -> i64 {
    machine.l2 / 4
}
