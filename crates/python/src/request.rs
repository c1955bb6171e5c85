//! What is to be compiled, and how.

use crate::guard::{error, rendered};
use pyo3::prelude::*;
use std::path::PathBuf;
use tilewright_driver::{Engine, Options, Schedule, Text};
use tilewright_ir::{Source, Sources};

/// A program or a script.
#[pyclass(frozen, from_py_object, module = "tilewright._core")]
#[derive(Clone)]
pub struct Program(pub Text);

#[pymethods]
impl Program {
    #[new]
    fn new(name: String, text: String) -> Self {
        Self(Text::Given { name, text })
    }

    /// What makes it again in any later release: its name and its text.
    fn stored(&self) -> (&str, &str) {
        match &self.0 {
            Text::Given { name, text } => (name, text),
            Text::Built(built) => ("<module>", &built.text),
            Text::File(_) => unreachable!("Python reads files itself"),
        }
    }
}

/// A file's text, in any encoding that the command line reads.
#[pyfunction]
pub fn read_text(path: PathBuf) -> PyResult<String> {
    let source = Source::from_bytes(path.display().to_string(), std::fs::read(&path)?);
    source.map(|source| source.text).map_err(|fault| rendered(&fault, &Sources::default()))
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
        strict_float=false, cpu=None
    ))]
    fn new(
        program: Program,
        schedule: Option<GivenSchedule>,
        entry: Option<&str>,
        engine: &str,
        threads: Option<i64>,
        unchecked: bool,
        strict_float: bool,
        cpu: Option<String>,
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
        let options = Options {
            schedule,
            entry: entry.map(|name| name.trim_start_matches('@').to_owned()),
            engine,
            threads: threads.map(|count| count as usize),
            unchecked,
            strict_float,
            cpu,
            ..Options::default()
        };
        Ok(Self { program: program.0, options })
    }
}
