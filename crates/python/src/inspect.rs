//! What studies a kernel by running it: `check`, `explain`, and the two halves of the tuner.

use crate::arrays::Buffer;
use crate::constants::Type;
use crate::guard::{error, on_deep_stack, raised, without_gil};
use crate::request::Request;
use pyo3::prelude::*;
use tilewright_driver::{self as driver, Signature};
use tilewright_inspect as inspect;
use tilewright_runtime::Array;

/// The size of random data along a dynamic dimension: a prime, so that no tile divides it.
const DYNAMIC_EXTENT: usize = 67;

#[pyclass(frozen, module = "tilewright._core")]
pub struct Contest(inspect::Contest);

#[pymethods]
impl Contest {
    #[getter]
    fn challenger(&self) -> &str {
        self.0.challenger()
    }

    #[getter]
    fn holder(&self) -> &str {
        &self.0.holder
    }
}

#[pyclass(module = "tilewright._core")]
pub struct Search(inspect::Search);

#[pymethods]
impl Search {
    #[new]
    fn new(py: Python, request: &Request) -> PyResult<Self> {
        without_gil(py, || {
            let writer =
                driver::script_writer(request.program.clone(), &request.options, &mut |_| ());
            on_deep_stack(|| writer.and_then(inspect::Search::new).map(Self).map_err(raised))
        })
    }

    #[getter]
    fn best(&self) -> &str {
        self.0.best()
    }

    fn propose(&mut self, py: Python) -> Option<Contest> {
        without_gil(py, || on_deep_stack(|| self.0.propose().map(Contest)))
    }

    fn record(&mut self, contest: &Contest, ratio: f64) -> bool {
        self.0.record(contest.0.clone(), ratio)
    }
}

/// A dense array, with the type whose elements' bits it holds.
type Typed<'py> = (Bound<'py, PyAny>, Type);

pub fn owned_array((object, Type(ty)): &Typed) -> PyResult<Array> {
    let parts = Buffer::of(object).zip(tilewright_codegen::element_of(ty.element()));
    let (buffer, element) = parts.ok_or_else(|| error("the array cannot be passed"))?;
    let mut array = buffer.to_array(element)?;
    array.set_unsigned(ty.element().is_unsigned());
    Ok(array)
}

fn owned_arrays(given: Option<Vec<Typed>>) -> PyResult<Option<Vec<Array>>> {
    given.map(|all| all.iter().map(owned_array).collect()).transpose()
}

/// Whether it passed, whether it was partial, the report, and the warnings.
#[pyfunction]
pub fn check(
    py: Python,
    request: &Request,
    inputs: Option<Vec<Typed>>,
) -> PyResult<(bool, bool, String, Vec<String>)> {
    let (inputs, mut messages) = (owned_arrays(inputs)?, Vec::new());
    let verdict = without_gil(py, || {
        let report = &mut |message: &str| messages.push(message.to_owned());
        let (program, options) = (request.program.clone(), &request.options);
        on_deep_stack(|| inspect::check(program, options, |_| Ok(inputs), report))
    });
    let verdict = verdict.map_err(raised)?;
    let is = |status| verdict.status == status;
    Ok((is(inspect::Status::Passed), is(inspect::Status::Partial), verdict.to_string(), messages))
}

#[pyclass(frozen, module = "tilewright._core")]
pub struct Explanation {
    inner: inspect::Explanation,
    #[pyo3(get)]
    messages: Vec<String>,
}

#[pymethods]
impl Explanation {
    #[new]
    fn new(py: Python, request: &Request) -> PyResult<Self> {
        let mut messages = Vec::new();
        let inner = without_gil(py, || {
            let report = &mut |message: &str| messages.push(message.to_owned());
            on_deep_stack(|| inspect::explain(request.program.clone(), &request.options, report))
        });
        Ok(Self { inner: inner.map_err(raised)?, messages })
    }

    fn outline(&self) -> &str {
        &self.inner.outline
    }

    fn findings(&self) -> Vec<[&str; 4]> {
        let all = self.inner.findings.iter();
        all.map(|found| [found.kind.name(), &found.place, &found.message, &found.fix]).collect()
    }

    fn html(&self, py: Python, inputs: Option<Vec<Typed>>) -> PyResult<String> {
        let inputs = owned_arrays(inputs)?;
        without_gil(py, || self.inner.html(inputs)).map_err(raised)
    }

    fn __str__(&self) -> String {
        self.inner.to_string()
    }
}

#[pyclass(module = "tilewright._core")]
pub struct Judge(inspect::Judge);

#[pymethods]
impl Judge {
    #[new]
    fn new(py: Python, request: &Request, inputs: Option<Vec<Typed>>) -> PyResult<Self> {
        let inputs = owned_arrays(inputs)?;
        let arguments = |signature: &Signature| {
            inputs.map_or_else(|| signature.random_arguments(DYNAMIC_EXTENT), Ok)
        };
        let (program, options) = (request.program.clone(), request.options.clone());
        without_gil(py, || inspect::Judge::new(program, options, arguments))
            .map(Self)
            .map_err(raised)
    }

    /// The time of `challenger` over that of `holder`, or `None` if it fails or changes a result.
    fn contest(&mut self, py: Python, challenger: &str, holder: &str) -> PyResult<Option<f64>> {
        without_gil(py, || {
            self.0.time(holder).map_err(raised)?;
            Ok(self.0.contest(challenger, holder).ok())
        })
    }

    fn conclude(&mut self, py: Python, best: &str, first: &str) -> PyResult<String> {
        without_gil(py, || self.0.conclude(best, first))
            .map(|outcome| outcome.script)
            .map_err(raised)
    }
}
