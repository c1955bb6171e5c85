//! What a user can choose.

use crate::input::{Input, refuse_sizes};
use std::num::NonZeroU32;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use tilewright_bytecode::Bytecode;
use tilewright_import::onnx::{FixedSize, Model};
use tilewright_ir::{Abridged, Diagnostic, Ir, Loc, Op, ParseOptions, Rewriter};

/// A program or a script.
#[derive(Clone, Debug)]
pub enum Text {
    File(PathBuf),
    /// `name` is what diagnostics call it.
    Given {
        name: String,
        text: String,
    },
    Bytecode(Bytecode),
    Onnx(Model),
    Built(Arc<Built>),
}

/// A copy of a module that was built in memory. It shares the large constants.
pub struct Built {
    pub ir: Ir,
    pub module: Op,
}

impl std::fmt::Debug for Built {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("Built")
    }
}

impl Built {
    /// `module` is a `builtin.module` that is in no block.
    pub fn of(source: &Ir, module: Op) -> Self {
        let mut ir = Ir::new();
        ir.sources = source.sources.clone();
        let module = Rewriter::new(&mut ir).import(source, module);
        Self { ir, module }
    }

    fn copy_into(&self, ir: &mut Ir) -> Op {
        let shift = ir.sources.append(&self.ir.sources);
        let mut rw = Rewriter::new(ir);
        let module = rw.import(&self.ir, self.module);
        for op in rw.preorder(module) {
            let loc = rw.loc(op);
            let position = match shift {
                Some(shift) if loc.position != Loc::UNKNOWN.position => loc.position + shift,
                _ => Loc::UNKNOWN.position,
            };
            rw.set_loc(op, Loc { position, ..loc });
        }
        module
    }
}

impl From<Input> for Text {
    fn from(input: Input) -> Self {
        match input {
            Input::Text(source) => Self::Given { name: source.name, text: source.text },
            Input::Bytecode(bytecode) => Self::Bytecode(bytecode),
            Input::Onnx(model) => Self::Onnx(model),
        }
    }
}

impl Text {
    /// Reads and verifies it.
    pub fn load(self, ir: &mut Ir, sizes: &[FixedSize]) -> Result<Op, Diagnostic> {
        if !matches!(self, Self::File(_) | Self::Onnx(_)) {
            refuse_sizes(sizes)?;
        }
        // An unknown op matters only if it has to run, and is refused by name then.
        let options = &ParseOptions { allow_unregistered: true };
        let parse = |ir: &mut Ir, name: &str, text: &str| {
            let text =
                Abridged::read(name.to_owned(), text.as_bytes()).expect("memory can be read");
            tilewright_ir::parse_abridged(ir, text, options)
        };
        let module = match self {
            Self::File(path) => Input::parse_file(&path, ir, options, sizes)?,
            Self::Onnx(model) => model.import(ir, sizes)?,
            Self::Given { name, text } => parse(ir, &name, &text)?,
            Self::Bytecode(bytecode) => bytecode.parse(ir, options)?,
            Self::Built(built) => built.copy_into(ir),
        };
        tilewright_ir::verify(ir, module)?;
        Ok(module)
    }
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
    Cuda,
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
    /// Keeps the automatic scheduler from Winograd convolutions.
    pub strict_float: bool,
    /// Values for the open sizes of an ONNX model.
    pub sizes: Vec<FixedSize>,
    /// The shapes that arguments with open sizes are likely to have. They bear on speed only.
    pub likely: Vec<LikelyShape>,
    /// The tensor parameters that calls may overwrite, by name or by position from 0, beside those
    /// that the program marks as `bufferization.writable`. With `None`, not even those.
    pub donated: Option<Vec<String>>,
    /// The places of each cache that the entry grows by concatenation. It is then updated in place.
    pub reserved: Option<NonZeroU32>,
    /// Whether native code is taken from the user's cache on disk, and kept there.
    pub cached: bool,
    /// Reports each allocation and copy that remains.
    pub memory_remarks: bool,
    /// Reports a large op that the schedule has not vectorized.
    pub scalar_remarks: bool,
    /// Gives native code one more result: the time in seconds before its first loop nest, and
    /// after each.
    pub profile: bool,
    pub stage: Stage,
    pub target: Option<String>,
    pub cpu: Option<String>,
    /// Where the functions that the program only declares come from. With this, it can run any code.
    pub libraries: Option<crate::Libraries>,
}

/// A shape with a name goes to the parameter of that name, and the others to the rest in order.
#[derive(Clone, Debug, Default)]
pub struct LikelyShape {
    pub name: Option<String>,
    /// `None` where nothing is known. A list that does not fit its parameter counts for nothing.
    pub sizes: Vec<Option<usize>>,
}

/// What a compilation is doing, for another thread to show. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Stage(Arc<Mutex<&'static str>>);

impl Stage {
    pub fn get(&self) -> &'static str {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set(&self, stage: &'static str) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = stage;
    }
}

impl Options {
    /// Whether schedules and code are for a GPU. With another engine, that is asked for by `target`.
    pub fn is_for_gpu(&self) -> bool {
        self.engine == Engine::Cuda
            || self.target.as_ref().is_some_and(|triple| triple.starts_with("nvptx64"))
    }

    pub(crate) fn thread_count(&self) -> usize {
        use tilewright_runtime::pool;
        self.threads.unwrap_or_else(pool::available_threads).clamp(1, pool::MAX_THREADS)
    }
}
