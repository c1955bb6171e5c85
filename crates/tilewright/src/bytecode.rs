//! Converts programs between MLIR's text and its bytecode.
//!
//! ```
//! let bytes = tilewright::bytecode::from_text("func.func @main() { return }")?;
//! assert!(tilewright::bytecode::to_text(&bytes)?.contains("func.func @main()"));
//! tilewright::Compiler::new().compile_bytecode(&bytes)?.call(&mut [])?;
//! # Ok::<(), tilewright::Error>(())
//! ```

use crate::Error;
use crate::layout::Module;

/// Like `tilewright opt --emit-bytecode`.
pub fn from_text(text: &str) -> Result<Vec<u8>, Error> {
    Module::parse(text)?.to_bytecode()
}

/// Like `tilewright opt` on a file of bytecode.
pub fn to_text(bytes: &[u8]) -> Result<String, Error> {
    Ok(Module::from_bytecode(bytes)?.to_string())
}
