//! What is to be compiled, and how.

use crate::guard::{error, on_deep_stack, rendered, without_gil};
use crate::op::Op;
use crate::store::Store;
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyBytes;
use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;
use tilewright_driver::{Engine, FixedSize, Input, Libraries, Options, Schedule, Text};
use tilewright_ir::{Bytes, Diagnostic, Source, Sources};

/// Text, or what a file holds: bytecode, a model, or text in any encoding that the command line reads.
#[derive(FromPyObject)]
pub enum Given {
    Text(String),
    Bytes(PyBackedBytes),
}

impl Given {
    pub fn named(self, name: String) -> PyResult<Input> {
        match self {
            Self::Text(text) => Ok(Input::Text(Source::new(name, text))),
            Self::Bytes(bytes) => Input::from_bytes(name, bytes.to_vec()).map_err(unreadable),
        }
    }
}

fn unreadable(fault: Diagnostic) -> PyErr {
    crate::guard::rendered(&fault, &Sources::default())
}

/// A program or a script.
#[pyclass(frozen, from_py_object, module = "tilewright._core")]
#[derive(Clone)]
pub struct Program(pub Text);

#[pymethods]
impl Program {
    /// `data` has the files of a model's external data.
    #[new]
    #[pyo3(signature = (name, given, data=BTreeMap::new()))]
    fn new(name: String, given: Given, data: BTreeMap<String, PyBackedBytes>) -> PyResult<Self> {
        let mut input = given.named(name)?;
        if let Input::Onnx(model) = &mut input {
            model.data.extend(
                data.into_iter().map(|(file, bytes)| (file, Bytes::copy_from_slice(&bytes))),
            );
        }
        Ok(Self(input.into()))
    }

    /// A file that is mapped only while it is compiled.
    #[staticmethod]
    fn at(path: PathBuf) -> Self {
        Self(Text::File(path))
    }

    /// What makes it again in any later release: its name, and its text or its bytecode.
    fn stored(&self, py: Python) -> PyResult<Py<PyAny>> {
        match &self.0 {
            Text::Given { name, text } => (name, text).into_py_any(py),
            Text::Bytecode(given) => (&given.name, PyBytes::new(py, &given.bytes)).into_py_any(py),
            Text::Built(built) => {
                // Weights would be twice as large as text.
                let (ir, version) = (&built.ir, tilewright_bytecode::NEWEST_VERSION);
                let options = tilewright_bytecode::WriteOptions { version, for_newer_mlir: false };
                let written =
                    on_deep_stack(|| tilewright_bytecode::write(ir, built.module, &options));
                let written = written.map_err(|fault| rendered(&fault, &ir.sources))?;
                ("<module>", PyBytes::new(py, &written.to_vec())).into_py_any(py)
            }
            Text::Onnx(model) => {
                let data = model.data.iter().map(|(file, bytes)| (file, PyBytes::new(py, bytes)));
                (&model.name, PyBytes::new(py, &model.bytes), BTreeMap::from_iter(data))
                    .into_py_any(py)
            }
            Text::File(path) => Self(Input::read(path).map_err(unreadable)?.into()).stored(py),
        }
    }
}

#[derive(FromPyObject)]
enum GivenSchedule {
    Script(Program),
    Word(String),
}

#[pyclass(frozen, module = "tilewright._core")]
pub struct Request {
    pub program: Text,
    pub options: Options,
}

#[pymethods]
impl Request {
    #[new]
    #[pyo3(signature = (
        program, schedule, *, entry=None, engine="jit", threads=None, unchecked=false,
        strict_float=false, cpu=None, libraries=None, likely=Vec::new(), sizes=BTreeMap::new(),
        donate=None, reserve=None, cache=false
    ))]
    #[expect(clippy::type_complexity)]
    fn new(
        program: Program,
        schedule: Option<GivenSchedule>,
        entry: Option<&str>,
        engine: &str,
        threads: Option<i64>,
        unchecked: bool,
        strict_float: bool,
        cpu: Option<String>,
        libraries: Option<(Vec<PathBuf>, Vec<(String, usize)>)>,
        likely: Vec<Vec<Option<usize>>>,
        sizes: BTreeMap<String, i64>,
        donate: Option<Vec<String>>,
        reserve: Option<NonZeroU32>,
        cache: bool,
    ) -> PyResult<Self> {
        let schedule = match schedule {
            None => Schedule::Default,
            Some(GivenSchedule::Script(script)) => Schedule::Script(script.0),
            Some(GivenSchedule::Word(word)) if word == "none" => Schedule::None,
            Some(GivenSchedule::Word(_)) => Schedule::Auto,
        };
        let engine = match engine {
            "jit" => Engine::Jit,
            "interp" => Engine::Interp,
            "cuda" => Engine::Cuda,
            other => {
                return Err(error(format!(
                    "the engine is 'jit', 'interp' or 'cuda', not '{other}'"
                )));
            }
        };
        let most = tilewright_runtime::pool::MAX_THREADS as i64;
        if let Some(count) = threads.filter(|count| !(1..=most).contains(count)) {
            return Err(error(format!("threads must be from 1 to {most}, not {count}")));
        }
        let fixed = |(name, size): (String, i64)| match size.try_into() {
            Ok(size) => Ok(FixedSize { name, size }),
            Err(_) => Err(error(format!("the size '{name}' cannot be {size}"))),
        };
        let program = match program.0 {
            // The interpreter keeps its constants where they are, and the file may change later.
            Text::File(path) if engine == Engine::Interp => {
                Input::read(&path).and_then(Input::in_memory).map_err(unreadable)?.into()
            }
            other => other,
        };
        let options = Options {
            sizes: sizes.into_iter().map(fixed).collect::<PyResult<_>>()?,
            schedule,
            entry: entry.map(|name| name.trim_start_matches('@').to_owned()),
            engine,
            threads: threads.map(|count| count as usize),
            unchecked,
            strict_float,
            likely: likely
                .into_iter()
                .map(|sizes| tilewright_driver::LikelyShape { name: None, sizes })
                .collect(),
            donated: donate,
            reserved: reserve,
            cached: cache,
            cpu,
            libraries: libraries.map(|(paths, symbols)| Libraries { paths, symbols }),
            ..Options::default()
        };
        Ok(Self { program, options })
    }

    /// A copy of the program, in a store of its own.
    fn module(&self, py: Python) -> PyResult<(Store, Op)> {
        let (store, program) = (Store::default(), self.program.clone());
        let module = without_gil(py, || {
            let ir = &mut store.lock().ir;
            let loaded = on_deep_stack(|| program.load(ir, &self.options.sizes));
            loaded.map_err(|fault| rendered(&fault, &ir.sources))
        })?;
        Ok((store.clone(), Op(store, module)))
    }
}
