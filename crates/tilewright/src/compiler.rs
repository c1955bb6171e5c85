//! From text to a kernel.

use crate::{Array, Error};
use std::fmt;
use std::path::Path;
use tilewright_bytecode::Bytecode;
use tilewright_driver::{self as driver, Text};

/// How a program is scheduled.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Schedule {
    /// By the automatic scheduler, even if the program holds a script.
    Auto,
    /// As plain loops.
    None,
    /// By this transform script.
    Script(String),
}

/// What runs a kernel.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Engine {
    /// Native code, compiled through LLVM.
    Jit,
    /// The reference interpreter, which is slow and needs no LLVM.
    Interp,
    /// An NVIDIA GPU, through its driver.
    Cuda,
}

/// The choices of the command line's flags. By default a program runs as native code on all
/// cores, under the script that it holds, or else under an automatic one.
#[derive(Clone, Debug)]
#[must_use]
pub struct Compiler(pub(crate) driver::Options);

impl Default for Compiler {
    fn default() -> Self {
        Self(driver::Options { donated: Some(Vec::new()), cached: true, ..Default::default() })
    }
}

impl Compiler {
    /// A compiler with the default choices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like `--schedule`.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.0.schedule = match schedule {
            Schedule::Auto => driver::Schedule::Auto,
            Schedule::None => driver::Schedule::None,
            Schedule::Script(text) => {
                driver::Schedule::Script(Text::Given { name: "<schedule>".into(), text })
            }
        };
        self
    }

    /// Like `--entry`.
    pub fn entry(mut self, name: &str) -> Self {
        self.0.entry = Some(name.to_owned());
        self
    }

    /// Like `--engine`.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.0.engine = match engine {
            Engine::Jit => driver::Engine::Jit,
            Engine::Interp => driver::Engine::Interp,
            Engine::Cuda => driver::Engine::Cuda,
        };
        self
    }

    /// Like `--threads`.
    pub fn threads(mut self, count: usize) -> Self {
        self.0.threads = Some(count);
        self
    }

    /// Like `--size`: fixes an open size of an ONNX model.
    pub fn size(mut self, name: &str, size: usize) -> Self {
        self.0.sizes.push(driver::FixedSize { name: name.to_owned(), size });
        self
    }

    /// Like `--likely`: the shape that the next argument is likely to have.
    pub fn likely(mut self, shape: &[usize]) -> Self {
        let sizes = shape.iter().copied().map(Some).collect();
        self.0.likely.push(tilewright_driver::LikelyShape { name: None, sizes });
        self
    }

    /// Like `--donate`: calls may overwrite the tensor parameter of this name, or position from 0.
    pub fn donate(mut self, parameter: impl ToString) -> Self {
        self.0.donated.get_or_insert_default().push(parameter.to_string());
        self
    }

    /// Whether to use the cache of compiled kernels on disk, as it does by default.
    pub fn cache(mut self, cached: bool) -> Self {
        self.0.cached = cached;
        self
    }

    /// The choices for tools that call a kernel several times on the same arguments.
    pub(crate) fn for_tools(&self) -> driver::Options {
        driver::Options { donated: None, cached: false, ..self.0.clone() }
    }

    /// Like `--unchecked`.
    pub fn unchecked(mut self, unchecked: bool) -> Self {
        self.0.unchecked = unchecked;
        self
    }

    /// Like `--target`.
    pub fn target(mut self, triple: &str) -> Self {
        self.0.target = Some(triple.to_owned());
        self
    }

    /// Like `--cpu`.
    pub fn cpu(mut self, name: &str) -> Self {
        self.0.cpu = Some(name.to_owned());
        self
    }

    /// Like `tilewright build --emit obj --name NAME`, for the program in a file.
    pub fn build_file(&self, path: impl AsRef<Path>, name: &str) -> Result<Object, Error> {
        let (program, mut warnings) = (Text::File(path.as_ref().to_owned()), Vec::new());
        let report = &mut |warning: &str| warnings.push(warning.to_owned());
        let built = driver::build_library(program, &self.0, driver::Name::Chosen(name), report);
        let driver::Library { code, header, .. } = built.map_err(Error)?;
        Ok(Object { code, header, warnings })
    }

    /// Like `tilewright check`, for a program that is given as MLIR text. Without `inputs` it uses
    /// seeded data. A program that cannot be read, or whose schedule is refused, is an error.
    pub fn check(&self, text: &str, inputs: Option<&[Array]>) -> Result<Verdict, Error> {
        let program = Text::Given { name: "<program>".into(), text: text.to_owned() };
        let inputs = |signature: &driver::Signature| {
            let Some(mut inputs) = inputs.map(<[Array]>::to_vec) else { return Ok(None) };
            convert_integers(signature, &mut inputs)?;
            Ok(Some(inputs.into_iter().map(|array| array.0).collect()))
        };
        tilewright_inspect::check(program, &self.for_tools(), inputs, &mut |_| ())
            .map(Verdict)
            .map_err(Error)
    }

    /// Compiles a program that is given as MLIR text.
    pub fn compile(&self, text: &str) -> Result<Kernel, Error> {
        self.compile_text(Text::Given { name: "<program>".into(), text: text.to_owned() })
    }

    /// Compiles a program that is given as MLIR bytecode.
    pub fn compile_bytecode(&self, bytes: &[u8]) -> Result<Kernel, Error> {
        self.compile_text(Text::Bytecode(Bytecode::copied("<program>", bytes)))
    }

    /// Compiles the program in a file of text or bytecode, or the model in an ONNX file.
    pub fn compile_file(&self, path: impl AsRef<Path>) -> Result<Kernel, Error> {
        self.compile_text(Text::File(path.as_ref().to_owned()))
    }

    fn compile_text(&self, text: Text) -> Result<Kernel, Error> {
        let mut warnings = Vec::new();
        let inner =
            driver::compile(text, &self.0, &mut |warning| warnings.push(warning.to_owned()));
        Ok(Kernel { inner: inner.map_err(Error)?, warnings })
    }
}

/// Gives each array of integers the integer type of its parameter.
pub(crate) fn convert_integers(
    signature: &driver::Signature,
    arguments: &mut [Array],
) -> Result<(), driver::Error> {
    for (position, Array(array)) in arguments.iter_mut().enumerate() {
        if let Some(wanted) = signature.reads_as(position, array) {
            *array = array.clone().convert(wanted)?;
        }
    }
    Ok(())
}

/// A kernel for another program to link. It needs only the C library.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Object {
    /// The contents of the object file.
    pub code: Vec<u8>,
    /// The text of its C header.
    pub header: String,
    /// The warnings and remarks that compiling gave.
    pub warnings: Vec<String>,
}

/// What [`Compiler::check`] found. It prints as the command's report.
#[derive(Clone, Debug)]
pub struct Verdict(tilewright_inspect::Verdict);

impl Verdict {
    /// Whether the schedule keeps the results, with no race and no invalid access.
    pub fn passed(&self) -> bool {
        self.0.status == tilewright_inspect::Status::Passed
    }

    /// Whether nothing was found, but not all values could be compared. That is not a pass.
    pub fn is_partial(&self) -> bool {
        self.0.status == tilewright_inspect::Status::Partial
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A compiled function. Several threads may call it at the same time.
pub struct Kernel {
    inner: driver::Kernel,
    warnings: Vec<String>,
}

impl Kernel {
    /// Runs the function and returns its results. The arrays for memref parameters are updated;
    /// those for tensors keep their values. A donated one may be overwritten, or moved into the
    /// results and left empty.
    pub fn call(&self, arguments: &mut [Array]) -> Result<Vec<Array>, Error> {
        convert_integers(&self.inner.signature, arguments).map_err(Error)?;
        let mut results = Vec::new();
        self.inner
            .call(arguments.iter_mut().map(|array| &mut array.0), &mut results)
            .map_err(Error)?;
        Ok(results.into_iter().map(Array).collect())
    }

    /// For each argument, the name that an ONNX model has for it.
    pub fn input_names(&self) -> &[Option<&str>] {
        &self.inner.signature.input_names
    }

    /// For each result, the name that an ONNX model has for it.
    pub fn output_names(&self) -> &[Option<&str>] {
        &self.inner.signature.output_names
    }

    /// The warnings and remarks that compiling gave.
    pub fn warnings(&self) -> &[String] {
        &self.warnings
    }
}
