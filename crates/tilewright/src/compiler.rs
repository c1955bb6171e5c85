//! From text to a kernel.

use crate::{Array, Error};
use std::fmt;
use std::path::{Path, PathBuf};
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
pub struct Compiler {
    options: driver::Options,
    weights_file: Option<PathBuf>,
}

impl Default for Compiler {
    fn default() -> Self {
        let options =
            driver::Options { donated: Some(Vec::new()), cached: true, ..Default::default() };
        Self { options, weights_file: None }
    }
}

impl Compiler {
    /// A compiler with the default choices.
    pub fn new() -> Self {
        Self::default()
    }

    /// Like `--schedule`.
    pub fn schedule(mut self, schedule: Schedule) -> Self {
        self.options.schedule = match schedule {
            Schedule::Auto => driver::Schedule::Auto,
            Schedule::None => driver::Schedule::None,
            Schedule::Script(text) => {
                driver::Schedule::Script(Text::Given { name: "<schedule>".into(), text })
            }
        };
        self
    }

    /// Like `--entry`. For [`build_file`](Self::build_file) it may list several functions, as in
    /// `"encode,decode"`, which then share one library and its weights.
    pub fn entry(mut self, name: &str) -> Self {
        self.options.entry = Some(name.to_owned());
        self
    }

    /// Like `--engine`.
    pub fn engine(mut self, engine: Engine) -> Self {
        self.options.engine = match engine {
            Engine::Jit => driver::Engine::Jit,
            Engine::Interp => driver::Engine::Interp,
            Engine::Cuda => driver::Engine::Cuda,
        };
        self
    }

    /// Like `--threads`.
    pub fn threads(mut self, count: usize) -> Self {
        self.options.threads = Some(count);
        self
    }

    /// Like `--size`: fixes an open size of an ONNX model.
    pub fn size(mut self, name: &str, size: usize) -> Self {
        self.options.sizes.push(driver::FixedSize { name: name.to_owned(), size });
        self
    }

    /// Like `--likely`: the shape that the next argument is likely to have.
    pub fn likely(mut self, shape: &[usize]) -> Self {
        let sizes = shape.iter().copied().map(Some).collect();
        self.options.likely.push(tilewright_driver::LikelyShape { name: None, sizes });
        self
    }

    /// Like `--donate`: calls may overwrite the tensor parameter of this name, or position from 0.
    pub fn donate(mut self, parameter: impl ToString) -> Self {
        self.options.donated.get_or_insert_default().push(parameter.to_string());
        self
    }

    /// Like `--reserve`: each cache that grows by concatenation has this many places, and is updated
    /// in place. With 0, none is.
    pub fn reserve(mut self, places: u32) -> Self {
        self.options.reserved = places.try_into().ok();
        self
    }

    /// Whether to use the cache of compiled kernels on disk, as it does by default.
    pub fn cache(mut self, cached: bool) -> Self {
        self.options.cached = cached;
        self
    }

    /// The choices for tools that call a kernel several times on the same arguments.
    pub(crate) fn for_tools(&self) -> driver::Options {
        driver::Options { donated: None, cached: false, ..self.options.clone() }
    }

    /// Like `--unchecked`.
    pub fn unchecked(mut self, unchecked: bool) -> Self {
        self.options.unchecked = unchecked;
        self
    }

    /// Like `--strict-float`.
    pub fn strict_float(mut self, strict: bool) -> Self {
        self.options.strict_float = strict;
        self
    }

    /// Like `--weights`: [`build_file`](Self::build_file) writes the weights to this file, which
    /// the library maps, and leaves them out of the object.
    pub fn weights_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.weights_file = Some(path.into());
        self
    }

    /// Like `--target`.
    pub fn target(mut self, triple: &str) -> Self {
        self.options.target = Some(triple.to_owned());
        self
    }

    /// Like `--cpu`.
    pub fn cpu(mut self, name: &str) -> Self {
        self.options.cpu = Some(name.to_owned());
        self
    }

    /// Like `tilewright build --emit obj --name NAME`, for the program in a file. With several
    /// entries, `name` is the start of their names.
    pub fn build_file(&self, path: impl AsRef<Path>, name: &str) -> Result<Object, Error> {
        let (program, mut warnings) = (Text::File(path.as_ref().to_owned()), Vec::new());
        let report = &mut |warning: &str| warnings.push(warning.to_owned());
        let (name, has_weights_file) = (driver::Name::Chosen(name), self.weights_file.is_some());
        let built = build_listed(program, &self.options, name, has_weights_file, report);
        let driver::Library { code, header, weights } = built.map_err(Error)?;
        if let Some((path, pieces)) = self.weights_file.as_ref().zip(weights) {
            tilewright_runtime::write_pieces(path, &pieces).map_err(Error::of)?;
        }
        Ok(Object { code, header, warnings })
    }

    /// Like `--emit shared`: the contents of a shared library that holds `object`, and whose file
    /// is to be called `soname`. It runs the C compiler for the target.
    pub fn link_shared(&self, object: Object, soname: &str) -> Result<Vec<u8>, Error> {
        driver::link_shared(object.code, soname, self.options.target.as_deref()).map_err(Error)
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
            driver::compile(text, &self.options, &mut |warning| warnings.push(warning.to_owned()));
        Ok(Kernel { inner: inner.map_err(Error)?, warnings })
    }
}

/// A library of the functions that the options' entry lists, with commas between them.
pub(crate) fn build_listed(
    program: Text,
    options: &driver::Options,
    name: driver::Name,
    has_weights_file: bool,
    report: &mut dyn FnMut(&str),
) -> Result<driver::Library, driver::Error> {
    let listed = options.entry.iter().flat_map(|list| list.split(','));
    let entries: Vec<_> = listed.map(|name| name.trim_start_matches('@').to_owned()).collect();
    let options = driver::Options { entry: entries.first().cloned(), ..options.clone() };
    let more_entries = entries.get(1..).unwrap_or_default();
    let packaging = driver::Packaging { name, more_entries, has_weights_file };
    driver::build_library(program, &options, packaging, report)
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
