//! What the stages of the compiler agree on beyond MLIR's own rules.

/// The run-time factor of a scalable vector's size, on every machine.
pub const VSCALE: usize = 2;

/// Marks a `memref.view` that is known to lie within its source.
pub const FITS: &str = "tw.fits";

/// On a `memref.alloc` of the entry: which of the returned values it is to become.
pub const RESULT: &str = "tw.result";

/// Marks a `cf.assert` whose message has `{0}` and `{1}` for the operands of its comparison.
pub const SHOWS_OPERANDS: &str = "tw.shows_operands";

/// Marks a `memref.extract_aligned_pointer_as_index` whose result only serves a test for overlap.
pub const TESTS_OVERLAP: &str = "tw.tests_overlap";

/// Marks an op that the compiler added to the user's program before its schedule. No step matches
/// it, or an op within it.
pub const IMPLICIT: &str = "tw.implicit";

/// Marks the zeros that stand for a tensor, or are to fill an allocation, which the program may
/// read before it writes. On the former it names the op that made the tensor.
pub const UNWRITTEN: &str = "tw.unwritten";

/// On a parameter or result of a function: the name by which callers know it.
pub const NAME: &str = "tw.name";

/// On a tensor parameter: whether the function may overwrite it.
pub const WRITABLE: &str = "bufferization.writable";
