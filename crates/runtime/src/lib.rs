//! What a program needs while it runs, in either engine: arrays and their files, printed text,
//! threads and scratch memory. Nothing here knows the IR.

mod affinity;
mod array;
mod compare;
pub mod cuda;
mod element;
mod error;
pub mod external;
mod files;
pub mod interrupt;
pub mod jobs;
pub mod pool;
pub mod print;
pub mod scratch;

pub use array::{Array, MAX_ARRAY_BYTES, element_count, row_major_strides};
pub use compare::{Difference, Tolerance};
pub use element::Element;
pub use error::Error;
pub use files::{Stored, read_arrays, read_named_arrays, write_array, write_pieces, write_whole};
pub use tilewright_floats::SmallFloat;
