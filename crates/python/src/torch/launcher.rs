//! Calls a kernel with the values of a graph that `torch.compile` has traced.

#![allow(unsafe_code)]

use super::{ResultPlan, Torch, call_with_fresh_results};
use crate::arrays::Buffer;
use crate::guard::error;
use crate::kernel::Kernel;
use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyTuple};
use smallvec::SmallVec;
use tilewright_driver::Borrowed;
use tilewright_runtime::Element;

/// Where a parameter's value comes from.
#[derive(FromPyObject)]
struct Argument {
    /// Among the values of a call.
    position: usize,
    /// The kernel reads `tensor.permute(order)`. A number has none.
    order: Option<Vec<usize>>,
}

#[derive(FromPyObject)]
struct Result<'py> {
    dtype: Bound<'py, PyAny>,
    order: Vec<usize>,
    strides: Option<Vec<usize>>,
}

enum Passed<'py> {
    Tensor(Buffer<'py>),
    /// Its bytes, aligned for any element.
    Number(u64),
}

#[pyclass(frozen, module = "tilewright._core")]
pub struct Launcher {
    kernel: Py<Kernel>,
    arguments: Vec<Argument>,
    results: Vec<ResultPlan>,
}

#[pymethods]
impl Launcher {
    #[new]
    fn new(
        kernel: Bound<Kernel>,
        arguments: Vec<Argument>,
        results: Vec<Result>,
    ) -> PyResult<Self> {
        let signature = kernel.get().signature();
        let fits = arguments.len() == signature.parameters.len()
            && results.len() == signature.results.len()
            && !signature.updated.contains(&true);
        if !fits {
            return Err(error("the kernel does not have these arguments and results"));
        }
        let plan = |(result, &ty): (Result, _)| {
            ResultPlan::new(ty, result.dtype, result.order, result.strides.map(Into::into))
        };
        let results = results.into_iter().zip(signature.results).map(plan);
        let results = results.collect::<PyResult<_>>()?;
        Ok(Self { kernel: kernel.unbind(), arguments, results })
    }

    /// Gives a tuple of new tensors.
    fn run<'py>(&self, values: &Bound<'py, PyTuple>) -> PyResult<Bound<'py, PyTuple>> {
        let (py, kernel) = (values.py(), self.kernel.get());
        let torch = Torch::required(py)?;
        let mut passed = SmallVec::<[Passed; 8]>::new();
        for (argument, &element) in self.arguments.iter().zip(kernel.elements()) {
            let value = values.get_item(argument.position)?;
            passed.push(match &argument.order {
                Some(order) => Passed::Tensor(dense(torch, &value, order, element)?),
                None => Passed::Number(number(&value, element)?),
            });
        }
        let lent: SmallVec<[_; 8]> =
            passed.iter().zip(kernel.elements()).map(|(value, &as_)| value.lend(as_)).collect();
        PyTuple::new(py, call_with_fresh_results(py, torch, kernel, &lent, &self.results)?)
    }
}

impl Passed<'_> {
    fn lend(&self, element: Element) -> Borrowed<'_> {
        // SAFETY: both hold this element, and the kernel writes to no argument.
        unsafe {
            match self {
                Self::Tensor(buffer) => buffer.lend(element),
                Self::Number(bytes) => {
                    Borrowed::new(element, &[], std::ptr::from_ref(bytes).cast_mut().cast())
                }
            }
        }
    }
}

/// The tensor's own memory, or that of a copy if it has gaps or repeats.
fn dense<'py>(
    torch: &Torch,
    tensor: &Bound<'py, PyAny>,
    order: &[usize],
    element: Element,
) -> PyResult<Buffer<'py>> {
    let buffer = match torch.buffer(tensor, Some(order)) {
        Some(buffer) => Some(buffer),
        None => {
            let contiguous = torch.module.bind(tensor.py()).getattr("contiguous_format")?;
            let format = [("memory_format", contiguous)].into_py_dict(tensor.py())?;
            let permuted = tensor.call_method1("permute", (order,))?;
            torch.buffer(&permuted.call_method("clone", (), Some(&format))?, None)
        }
    };
    let buffer = buffer.filter(|buffer| buffer.holds(element));
    buffer.ok_or_else(|| error(format!("an argument is no tensor of {element} on the CPU")))
}

fn number(value: &Bound<PyAny>, element: Element) -> PyResult<u64> {
    let bits = match element {
        Element::F64 => value.extract::<f64>()?.to_bits(),
        _ => value.extract::<i64>()? as u64,
    };
    let mut bytes = [0; 8];
    element.store(&mut bytes, 0, bits);
    Ok(u64::from_ne_bytes(bytes))
}
