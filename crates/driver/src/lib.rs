//! The pipeline from text to a callable kernel.
//!
//!     text -> parse, verify -> schedule -> lower -> LLVM IR -> machine code
//!                                  `-> the interpreter
//!
//! Start at [`compile`]. A kernel's signature is that of the program before its schedule.

mod borrowed;
mod cache;
mod donation;
mod error;
mod externals;
mod gpu;
mod input;
mod kernel;
mod library;
mod mapped;
mod native;
mod options;
mod pipeline;
mod profile;
mod replay;
mod scripts;
mod signature;
mod weights;
mod work;

pub use borrowed::{Borrowed, Results};
pub use cache::{Cache, Usage};
pub use error::Error;
pub use input::Input;
pub use kernel::Kernel;
pub use library::{Library, Name, Packaging, build_library, link_shared};
pub use options::{Built, Emit, Engine, LikelyShape, Options, Schedule, Text};
pub use pipeline::{build, compile, script_writer};
pub use profile::{Part, SourceOp};
pub use replay::{Replay, Stage};
pub use scripts::ScriptWriter;
pub use signature::Signature;
pub use tilewright_autoschedule::{Choices, Decision, Machine};
pub use tilewright_import::onnx::FixedSize;
pub use tilewright_runtime::external::Libraries;
pub use tilewright_schedule::{Entity, Step};
