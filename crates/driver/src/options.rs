//! What a user can choose.

use std::path::PathBuf;

/// A program or a script.
#[derive(Clone, Debug)]
pub enum Text {
    File(PathBuf),
    /// `name` is what diagnostics call it.
    Given {
        name: String,
        text: String,
    },
}

#[derive(Clone, Debug, Default)]
pub enum Schedule {
    /// The script inside the program if it has one, and else `Auto`.
    #[default]
    Default,
    Auto,
    /// Plain loops.
    None,
    Script(Text),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Engine {
    #[default]
    Jit,
    Interp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Emit {
    Llvm,
    Asm,
    /// The IR that the code generator is given.
    Lowered,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub schedule: Schedule,
    /// By default `main`, or the only public function.
    pub entry: Option<String>,
    pub engine: Engine,
    /// By default all cores.
    pub threads: Option<usize>,
    /// Applies steps that are known to change results, and drops the checks on indices.
    pub unchecked: bool,
    /// Keeps the automatic scheduler from steps that hold for finite inputs only.
    pub strict_float: bool,
    /// Reports each allocation and copy that remains.
    pub memory_remarks: bool,
    pub target: Option<String>,
    pub cpu: Option<String>,
}

impl Options {
    pub(crate) fn thread_count(&self) -> usize {
        use tilewright_runtime::pool;
        self.threads.unwrap_or_else(pool::available_threads).clamp(1, pool::MAX_THREADS)
    }
}
