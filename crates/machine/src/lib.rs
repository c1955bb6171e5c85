//! One model of the CPU that code is made for.
//!
//! A [`Target`] names the CPU, as LLVM does. A [`Machine`] is what the scheduler, `lower` and
//! `explain` need to know about it. The facts about each CPU are in `cpus`.

mod caches;
mod cpus;
mod target;

pub use cpus::{Narrow, known_cpus};
pub use target::{Host, Target, architecture_of};

pub const CACHE_LINE_BYTES: i64 = 64;

/// A core can count on about this many times its second level in the cache that all cores share.
const SHARED_CACHE_FACTOR: i64 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Machine {
    pub vector_bytes: usize,
    pub vector_registers: usize,
    /// The sizes in bytes of one core's first and second level of data cache.
    pub l1: i64,
    pub l2: i64,
    pub threads: usize,
    /// Whether a core has vector units beside those that multiply, so that conversions cost little.
    pub has_spare_units: bool,
    pub instructions: Instructions,
    /// Whether the user forbids algorithms that round differently from the program as written.
    pub strict_float: bool,
}

/// What the vector unit can do beyond the arithmetic that all have.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instructions {
    pub fused_multiply_add: bool,
    /// Between `f16` and `f32`.
    pub converts_f16: bool,
    /// Multiplies by a power of two whose exponent is a float, as `vscalef` does.
    pub scales: bool,
    /// Adds two products of `bf16` to each `f32` lane.
    pub bf16_dot: bool,
    /// Adds four products of a signed and an unsigned byte to each `i32` lane, as VNNI does.
    pub mixed_byte_dot: bool,
    /// The same for two signed bytes.
    pub signed_byte_dot: bool,
    /// The same for two unsigned bytes.
    pub unsigned_byte_dot: bool,
    /// Gives the sum of two products of signed 16-bit integers in each `i32` lane.
    pub short_dot: bool,
}

/// How many elements go into one vector. Narrow ones count as four bytes, since arithmetic on
/// them mostly widens to that.
pub fn lanes(vector_bytes: usize, element_bytes: usize) -> i64 {
    (vector_bytes / element_bytes.max(4)).max(1) as i64
}

impl Machine {
    pub fn lanes(&self, element_bytes: i64) -> i64 {
        lanes(self.vector_bytes, element_bytes as usize)
    }

    /// The registers that a tile of `rows` x `vectors` accumulators leaves free while it sums a
    /// product, or `None` if it spills. Each step also holds one operand for each column and one
    /// for the row that it is at. A single row needs each column's operand only once.
    pub fn spare_registers(&self, rows: i64, vectors: i64) -> Option<i64> {
        let operands = if rows == 1 { 2 } else { vectors + 1 };
        let spare = self.vector_registers as i64 - rows * vectors - operands;
        (spare >= 0).then_some(spare)
    }

    /// Whether such a tile is one to choose: it leaves a register for a mask or a conversion.
    pub fn holds_tile(&self, rows: i64, vectors: i64) -> bool {
        self.spare_registers(rows, vectors) > Some(0)
    }

    /// The width of the best tile of registers for a product with many rows.
    pub fn panel_bytes(&self) -> i64 {
        (self.vector_bytes * self.vector_registers / 8) as i64
    }

    /// This machine with no more vectors than AVX2 has. Tiles for it take about half the code of
    /// those for AVX-512, and so half the time to compile.
    pub fn for_short_code(self) -> Self {
        let (bytes, registers) = (self.vector_bytes.min(32), self.vector_registers.min(16));
        Self { vector_bytes: bytes, vector_registers: registers, ..self }
    }

    /// How much data may still be in some cache when the next loop nest reads it.
    pub fn cached_bytes(&self) -> i64 {
        SHARED_CACHE_FACTOR * self.l2
    }
}
