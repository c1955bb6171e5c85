//! What the stages of the compiler agree on beyond MLIR's own rules.

/// The run-time factor of a scalable vector's size, on every machine.
pub const VSCALE: usize = 2;

/// Marks a `memref.view` that is known to lie within its source.
pub const FITS: &str = "tw.fits";

/// Marks a `cf.assert` whose message has `{0}` and `{1}` for the operands of its comparison.
pub const SHOWS_OPERANDS: &str = "tw.shows_operands";
