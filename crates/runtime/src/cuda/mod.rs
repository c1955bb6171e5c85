//! Runs PTX on an NVIDIA GPU, through the driver that is found at run time.
//!
//! A compiled function is a [`Plan`]: buffers of fixed sizes, and launches that run in order. Each
//! kernel takes the address of a status record and then those of its buffers.

mod device;
mod module;

pub use device::check_driver;
pub use module::Module;

use crate::Array;

/// The words of the status record: one more than the number of the failed check, and its two numbers.
pub const STATUS_WORDS: usize = 3;

pub struct Plan {
    pub ptx: String,
    /// The compute capability that the PTX needs, such as 80.
    pub capability: i32,
    /// The function's parameters come first.
    pub buffers: Vec<Buffer>,
    pub launches: Vec<Launch>,
}

pub struct Buffer {
    pub bytes: usize,
    /// The first contents of a global.
    pub data: Option<Array>,
}

pub struct Launch {
    pub kernel: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: usize,
    pub buffers: Vec<usize>,
}
