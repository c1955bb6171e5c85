//! A compiled function, and the short way from a Python call to its code.
//!
//! NumPy arrays and torch tensors that fit as they are never leave Rust. Anything else goes to the
//! subclass's `_call_converted`, which raises or comes back through `_run`.

#![allow(unsafe_code)]

use crate::arrays::{Buffer, Memory, Shape};
use crate::constants::{Type, types};
use crate::guard::{ArgumentError, error, on_deep_stack, raised, without_gil};
use crate::request::Request;
use crate::signals::interruptibly;
use crate::torch::{ResultPlan, Torch, call_with_fresh_results, team};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use tilewright_codegen::element_of;
use tilewright_driver::{self as driver, Borrowed, Engine, Results, Signature};
use tilewright_runtime::Element;
use tilewright_runtime::interrupt::Interrupt;
use tilewright_runtime::pool::{self, Team};

type Objects<'py> = SmallVec<[Bound<'py, PyAny>; 2]>;
type Buffers<'py> = SmallVec<[Buffer<'py>; 6]>;

#[pyclass(frozen, subclass, module = "tilewright._core")]
pub struct Kernel {
    inner: driver::Kernel,
    #[pyo3(get, name = "_messages")]
    messages: Vec<String>,
    is_interpreted: bool,
    /// The elements of the parameters, then those of the results.
    elements: Vec<Element>,
    ndarray: Py<PyAny>,
    /// The NumPy type that stores each result.
    dtypes: Vec<Py<PyAny>>,
    /// Whether those arrays are what the caller gets.
    has_plain_results: bool,
    /// `None` unless a tensor can hold each result.
    tensor_results: PyOnceLock<Option<Vec<ResultPlan>>>,
}

/// Where one result goes.
enum Target {
    Given(usize, Shape),
    Fresh(Option<(Memory, Shape)>),
    /// It is the donated argument at this position.
    Argument(usize),
}

struct Targets {
    all: SmallVec<[Target; 2]>,
    misfit: bool,
}

// SAFETY: a given array is lent for the whole call and has the shape and the element's size that
// are asked for. Fresh memory is held until then.
unsafe impl Results for Targets {
    fn place(&mut self, at: usize, element: Element, shape: &[usize]) -> Result<*mut u8, String> {
        match &mut self.all[at] {
            Target::Given(address, given) if given[..] == *shape => {
                Ok(std::ptr::with_exposed_provenance_mut(*address))
            }
            Target::Given(_, given) => {
                self.misfit = true;
                Err(format!("result {} has the shape {shape:?}, but `out` has {given:?}", at + 1))
            }
            Target::Fresh(slot) => {
                Ok(slot.insert((Memory::new(element, shape)?, shape.into())).0.address())
            }
            Target::Argument(_) => Err(format!("result {} has its place already", at + 1)),
        }
    }

    fn adopt(&mut self, at: usize, argument: usize) -> bool {
        let is_free = matches!(self.all[at], Target::Fresh(_));
        if is_free {
            self.all[at] = Target::Argument(argument);
        }
        is_free
    }
}

/// NumPy's code for the type that holds the bits of `element`.
pub fn storage_code(element: Element, is_unsigned: bool) -> String {
    let kind = match element {
        Element::Int(1) => 'b',
        Element::F16 | Element::F32 | Element::F64 => 'f',
        _ if is_unsigned => 'u',
        _ => 'i',
    };
    format!("{kind}{}", element.size())
}

impl Kernel {
    pub fn signature(&self) -> &Signature {
        &self.inner.signature
    }

    pub fn threads(&self) -> usize {
        self.inner.threads()
    }

    pub fn elements(&self) -> &[Element] {
        &self.elements
    }

    /// Runs it without the GIL, on the threads of `team` or else on our own.
    pub fn invoke(
        &self,
        py: Python,
        arguments: &[Borrowed],
        results: &mut (impl Results + Send),
        team: Option<Team>,
    ) -> PyResult<()> {
        let mut call = |interrupt: &Interrupt| {
            pool::with_team(team, || self.inner.call_borrowed(arguments, results, interrupt))
        };
        let called = without_gil(py, || match self.inner.is_interruptible() {
            true if self.is_interpreted => on_deep_stack(|| interruptibly(call)),
            true => interruptibly(call),
            false => Ok(call(&Interrupt::never())),
        })?;
        called.map_err(|failure| match self.inner.signature.check(arguments) {
            Ok(()) => raised(failure),
            Err(_) => ArgumentError::new_err(failure.to_string()),
        })
    }

    /// The memory of the arguments and then of `out`, if the code can use all of it as it is.
    fn buffers<'py>(
        &self,
        objects: impl Iterator<Item = Bound<'py, PyAny>>,
        memory_of: impl Fn(&Bound<'py, PyAny>) -> Option<Buffer<'py>>,
        fits: fn(&Buffer<'py>, Element) -> bool,
    ) -> Option<Buffers<'py>> {
        let buffer = |(at, object)| {
            let element = *self.elements.get(at)?;
            memory_of(&object).filter(|buffer| fits(buffer, element))
        };
        let buffers: Buffers = objects.enumerate().map(buffer).collect::<Option<_>>()?;
        let is_written = |&at: &usize| self.inner.signature.updated.get(at) != Some(&false);
        let is_alone = |at: usize| {
            let own = buffers[at].span();
            let is_apart = |(other, span): (usize, std::ops::Range<usize>)| {
                other == at || own.end.min(span.end) <= own.start.max(span.start)
            };
            buffers[at].is_writable() && buffers.iter().map(Buffer::span).enumerate().all(is_apart)
        };
        (0..buffers.len()).filter(is_written).all(is_alone).then_some(buffers)
    }

    /// `buffers` come from [`Self::buffers`].
    fn lend<'a>(&self, buffers: &'a [Buffer]) -> SmallVec<[Borrowed<'a>; 6]> {
        // SAFETY: `buffers` has checked the sizes, and what is written.
        let lend = |(buffer, &element)| unsafe { Buffer::lend(buffer, element) };
        buffers.iter().zip(&self.elements).map(lend).collect()
    }

    /// The results that were not given, if NumPy's arrays can be passed as they are.
    fn try_arrays<'py>(
        &self,
        py: Python<'py>,
        objects: impl Iterator<Item = Bound<'py, PyAny>>,
    ) -> Option<PyResult<Objects<'py>>> {
        let memory_of = |object: &Bound<'py, PyAny>| {
            let is_array = object.get_type_ptr().cast() == self.ndarray.as_ptr();
            if is_array { Buffer::of(object) } else { None }
        };
        let buffers = self.buffers(objects, memory_of, Buffer::holds)?;
        self.has_plain_results.then(|| self.run(py, &buffers, None))
    }

    /// The same for PyTorch's tensors.
    fn try_tensors<'py>(
        &self,
        py: Python<'py>,
        objects: impl Iterator<Item = Bound<'py, PyAny>>,
    ) -> Option<PyResult<Objects<'py>>> {
        let (torch, signature) = (Torch::imported(py)?, self.signature());
        let plan = |&ty| ResultPlan::plain(py, torch, ty);
        let plans = || signature.results.iter().map(plan).collect();
        let plans = self.tensor_results.get_or_init(py, plans).as_ref()?;
        let buffers = self.buffers(objects, |object| torch.plain_buffer(object), Buffer::holds)?;
        match buffers.len() {
            _ if signature.parameters.is_empty() => None,
            count if count > signature.parameters.len() => {
                Some(self.run(py, &buffers, team(self.threads())))
            }
            // A result may be a donated argument, which only `run` gives back.
            _ if signature.donated.contains(&true) => None,
            _ => Some(call_with_fresh_results(py, torch, self, &self.lend(&buffers), plans)),
        }
    }

    /// `buffers` come from [`Self::buffers`], with all arguments, and all of `out` or none. Gives
    /// the results that were not given.
    fn run<'py>(
        &self,
        py: Python<'py>,
        buffers: &[Buffer<'py>],
        team: Option<Team>,
    ) -> PyResult<Objects<'py>> {
        let (arguments, out) = buffers.split_at(self.inner.signature.parameters.len());
        let target = |at| match out.get(at) {
            Some(given) => {
                Target::Given(Buffer::address(given).expose_provenance(), given.shape().into())
            }
            None => Target::Fresh(None),
        };
        let mut targets =
            Targets { all: (0..self.dtypes.len()).map(target).collect(), misfit: false };
        match self.invoke(py, &self.lend(arguments), &mut targets, team) {
            Err(failure) if targets.misfit => {
                return Err(ArgumentError::new_err(failure.value(py).to_string()));
            }
            called => called?,
        }
        let array = |(target, dtype): (Target, _)| match target {
            Target::Fresh(Some((memory, shape))) => Some(
                PyTuple::new(py, shape)
                    .and_then(|shape| self.ndarray.bind(py).call1((shape, dtype, memory))),
            ),
            Target::Argument(at) => Some(Ok(buffers[at].object().clone())),
            _ => None,
        };
        targets.all.into_iter().zip(&self.dtypes).filter_map(array).collect()
    }
}

#[pymethods]
impl Kernel {
    #[new]
    fn new(py: Python, request: &Request) -> PyResult<Self> {
        let mut messages = Vec::new();
        let inner = without_gil(py, || {
            let report = &mut |message: &str| messages.push(message.to_owned());
            driver::compile(request.program.clone(), &request.options, report)
        });
        let (inner, numpy) = (inner.map_err(raised)?, py.import("numpy")?);
        let (parameters, results) = (inner.signature.parameters, inner.signature.results);
        let elements = parameters.iter().chain(results).map(|ty| element_of(ty.element()));
        let elements: Vec<_> = elements.flatten().collect();
        let (mut dtypes, mut has_plain_results) = (Vec::new(), true);
        for (ty, &element) in results.iter().zip(&elements[parameters.len()..]) {
            let code = storage_code(element, ty.element().is_unsigned());
            dtypes.push(numpy.call_method1("dtype", (code,))?.unbind());
            let is_whole =
                element == Element::Int(1) || element.width() as usize == 8 * element.size();
            has_plain_results &=
                ty.is_shaped() && is_whole && !matches!(element, Element::BF16 | Element::F8(_));
        }
        let is_interpreted = request.options.engine == Engine::Interp;
        let ndarray = numpy.getattr("ndarray")?.unbind();
        Ok(Self {
            inner,
            messages,
            is_interpreted,
            elements,
            ndarray,
            dtypes,
            has_plain_results,
            tensor_results: PyOnceLock::new(),
        })
    }

    #[pyo3(signature = (*arguments, out=None, **named))]
    fn __call__<'py>(
        this: &Bound<'py, Self>,
        arguments: &Bound<'py, PyTuple>,
        out: Option<Bound<'py, PyAny>>,
        named: Option<&Bound<'py, pyo3::types::PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(named) = named.filter(|named| !named.is_empty()) {
            let ordered = this.call_method1("_in_order", (arguments, named))?;
            return Self::__call__(this, ordered.cast()?, out, None);
        }
        let (py, kernel) = (this.py(), this.get());
        let objects = || arguments.iter().chain(out.clone());
        let has_all = arguments.len() == kernel.inner.signature.parameters.len()
            && (out.is_none() || kernel.dtypes.len() == 1);
        let direct =
            || kernel.try_arrays(py, objects()).or_else(|| kernel.try_tensors(py, objects()));
        let Some(results) = has_all.then(direct).flatten() else {
            return this.call_method1(pyo3::intern!(py, "_call_converted"), (arguments, out));
        };
        let mut results = results?;
        Ok(match (out, results.len()) {
            (Some(out), _) => out,
            (None, 0) => py.None().into_bound(py),
            (None, 1) => results.remove(0),
            (None, _) => PyTuple::new(py, results)?.into_any(),
        })
    }

    /// Takes the arrays' bits as they are. `arrays` are the arguments, then all of `out` or none.
    fn _run<'py>(
        &self,
        py: Python<'py>,
        arrays: Vec<Bound<'py, PyAny>>,
    ) -> PyResult<Vec<Bound<'py, PyAny>>> {
        let counts = [self.inner.signature.parameters.len(), self.elements.len()];
        let buffers = counts
            .contains(&arrays.len())
            .then(|| self.buffers(arrays.into_iter(), Buffer::of, Buffer::has_size_of));
        let buffers = buffers.flatten().ok_or_else(|| error("the arrays cannot be passed"))?;
        self.run(py, &buffers, None).map(SmallVec::into_vec)
    }

    /// What the program calls its parameters, and a model its outputs.
    fn _names(&self) -> (Vec<Option<String>>, Vec<Option<&str>>) {
        (self.inner.signature.parameter_names.clone(), self.inner.signature.output_names.clone())
    }

    /// The name, the parameters, which of them a call may update, and the results.
    fn _signature(&self) -> (&str, Vec<Type>, Vec<bool>, Vec<Type>) {
        let signature = &self.inner.signature;
        let updated = signature.updated.clone();
        (signature.name, types(signature.parameters), updated, types(signature.results))
    }
}
