//! The bounds on input. They keep recursion within the stack and work near linear, and
//! docs/limits.md lists them.

/// How deep regions, types, attributes, locations and parentheses may nest, all counted together.
pub const MAX_NESTING: usize = 500;

/// The most dimensions of a shape, and the most dimensions, symbols or results of an affine map.
pub const MAX_RANK: usize = 1024;

/// The most operators in one affine expression.
pub const MAX_AFFINE_OPERATORS: usize = 1000;

/// How many bytes of text the uses of aliases may stand for in all, beyond [`ALIAS_GROWTH`] times
/// the file's size.
pub const MAX_ALIAS_BYTES: usize = 256 << 20;
pub const ALIAS_GROWTH: usize = 4;

/// The most bytes of text that one location may stand for.
pub const MAX_LOCATION_BYTES: usize = 1 << 20;

/// The widest integer type, and the widest whose constants can be written.
pub const MAX_INTEGER_BITS: u32 = (1 << 24) - 1;
pub const MAX_CONSTANT_BITS: u32 = 128;
