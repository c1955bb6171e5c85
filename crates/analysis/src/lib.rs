//! Questions about a program. Every answer is sound: what is not known is not claimed.
//!
//! | Module | Question |
//! |---|---|
//! | [`bounds`] | What is known about an index value: its range, its remainder, how it compares? |
//! | [`sizes`] | Which dynamic sizes of a function's arguments must be equal? |
//! | [`memory`] | What does an op read and write, and may two buffers overlap? |
//! | [`dependence`] | Which iterations of a structured op depend on each other? |
//! | [`contraction`] | What does an op sum, and which loops move which operand? |
//! | [`calls`] | Which function calls which? |

pub mod bounds;
pub mod calls;
pub mod contraction;
pub mod dependence;
pub mod memory;
pub mod sizes;
