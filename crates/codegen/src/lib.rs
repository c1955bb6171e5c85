//! From buffers and 1-D vectors to machine code.
//!
//!     emit: IR -> LLVM IR as text     llvm: text -> assembly or an object     Executable: calls it
//!
//! The input is what `tilewright_lower` leaves: no tensors, no structured ops, no vector of more
//! than one dimension. All decisions about speed have been made by then.

mod emit;
mod executable;
mod external;
mod host;
pub mod library;
mod llvm;

pub use emit::gpu::{GpuProgram, emit_gpu};
pub use emit::{
    Binding, Global, GlobalMemory, MAX_UNRANKED, Program, SizeCheck, element_of, emit,
    required_alignment,
};
pub use executable::{Executable, Image};
pub use llvm::{
    assembly, host as host_cpu, look_first_in as look_for_llvm_in, version as llvm_version,
};

use tilewright_ir::{Diagnostic, Loc};

/// An error that belongs to no place in the program.
fn error(message: impl ToString) -> Diagnostic {
    Diagnostic::error(Loc::UNKNOWN, message.to_string())
}
