//! The two halves of the tuner. Python decides where each runs.

use crate::arrays::Buffer;
use crate::guard::{error, on_deep_stack, raised, without_gil};
use crate::request::Request;
use pyo3::prelude::*;
use tilewright_driver::{self as driver, Signature};
use tilewright_inspect as inspect;
use tilewright_runtime::{Array, Element};

/// The size of random data along a dynamic dimension: a prime, so that no tile divides it.
const DYNAMIC_EXTENT: usize = 67;

#[pyclass(frozen, module = "tilewright._core")]
pub struct Candidate(inspect::Candidate);

#[pymethods]
impl Candidate {
    #[getter]
    fn script(&self) -> &str {
        &self.0.script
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
            on_deep_stack(|| Ok(Self(inspect::Search::new(writer.map_err(raised)?))))
        })
    }

    #[getter]
    fn best(&self) -> &str {
        &self.0.best.script
    }

    fn propose(&mut self, py: Python) -> Option<Candidate> {
        without_gil(py, || on_deep_stack(|| self.0.propose().map(Candidate)))
    }

    fn promote(&mut self, winner: &Candidate) {
        self.0.promote(winner.0.clone());
    }
}

/// Copies of dense arrays. Each comes with the type of its elements, whose bits it holds.
pub fn owned_arrays(given: &[(Bound<PyAny>, crate::constants::Type)]) -> PyResult<Vec<Array>> {
    let copy = |(object, ty): &(Bound<PyAny>, crate::constants::Type)| {
        let element: Option<Element> = tilewright_codegen::element_of(ty.0.element());
        let (buffer, element) =
            Buffer::of(object).zip(element).ok_or_else(|| error("the array cannot be passed"))?;
        buffer.to_array(element)
    };
    given.iter().map(copy).collect()
}

#[pyclass(module = "tilewright._core")]
pub struct Judge(inspect::Judge);

#[pymethods]
impl Judge {
    #[new]
    fn new(
        py: Python,
        request: &Request,
        inputs: Option<Vec<(Bound<PyAny>, crate::constants::Type)>>,
    ) -> PyResult<Self> {
        let inputs = inputs.as_deref().map(owned_arrays).transpose()?;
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
