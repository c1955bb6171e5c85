//! Compiles MLIR's `linalg` programs under a `transform` schedule, and runs them as native code.
//!
//! ```
//! use tilewright::{Array, Compiler};
//!
//! let kernel = Compiler::new().compile(
//!     "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
//!        %y = linalg.square ins(%x : tensor<?xf32>) outs(%x : tensor<?xf32>) -> tensor<?xf32>
//!        return %y : tensor<?xf32>
//!      }",
//! )?;
//! let results = kernel.call(&mut [Array::new(&[3], &[1.0f32, 2.0, 3.0])?])?;
//! assert_eq!(results[0].values::<f32>()?, [1.0, 4.0, 9.0]);
//! # Ok::<(), tilewright::Error>(())
//! ```

#![deny(missing_docs)]

mod array;
pub mod bytecode;
// Shared by the binary and the Python package, and no part of the stable API.
#[doc(hidden)]
pub mod cli;
mod compiler;
mod explanation;
pub mod layout;

pub use array::{Array, Scalar};
pub use compiler::{Compiler, Engine, Kernel, Object, Schedule, Verdict};
pub use explanation::{Explanation, Finding};

use std::fmt;

/// Why a program could not be compiled or run, as the command line would print it.
#[derive(Clone, Debug)]
pub struct Error(tilewright_driver::Error);

impl Error {
    fn of(cause: impl Into<tilewright_driver::Error>) -> Self {
        Self(cause.into())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}
