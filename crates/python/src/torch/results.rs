//! Results in tensors that PyTorch allocates, so that they are like any other.

#![allow(unsafe_code)]

use super::{Torch, team};
use crate::arrays::{Kind, Shape};
use crate::guard::{error, with_gil};
use crate::kernel::Kernel;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use smallvec::SmallVec;
use tilewright_codegen::element_of;
use tilewright_driver::{Borrowed, Results};
use tilewright_ir::{DYNAMIC, Type};
use tilewright_runtime::Element;

/// How to make the tensor for one result.
pub struct ResultPlan {
    element: Element,
    dtype: Py<PyAny>,
    /// The kernel writes `tensor.permute(order)`.
    order: Vec<usize>,
    /// The arguments of the allocation, where all sizes are fixed.
    fixed: Option<Py<PyTuple>>,
}

impl ResultPlan {
    /// A contiguous tensor for a result of the type `ty`, if PyTorch has its elements.
    pub fn plain(py: Python, torch: &Torch, ty: Type) -> Option<Self> {
        let element = element_of(ty.element())?;
        let name = match Kind::of(element) {
            _ if !ty.is_shaped() || ty.is_unranked() => return None,
            Kind::Other => return None,
            Kind::Bool => "bool".to_owned(),
            Kind::BFloat => "bfloat16".to_owned(),
            Kind::Float => format!("float{}", 8 * element.size()),
            Kind::Integer if ty.element().is_unsigned() => format!("uint{}", 8 * element.size()),
            Kind::Integer => format!("int{}", 8 * element.size()),
        };
        let dtype = torch.module.bind(py).getattr(name).ok()?;
        Self::new(ty, dtype, (0..ty.rank()).collect(), None).ok()
    }

    /// `strides` matter where `order` leaves a choice, as for a dimension of one element.
    pub fn new(
        ty: Type,
        dtype: Bound<PyAny>,
        order: Vec<usize>,
        strides: Option<Shape>,
    ) -> PyResult<Self> {
        let is_permutation =
            order.len() == ty.rank() && (0..ty.rank()).all(|dim| order.contains(&dim));
        let element = element_of(ty.element()).filter(|_| is_permutation);
        let element = element.ok_or_else(|| error(format!("no tensor holds `{ty}` so")))?;
        let py = dtype.py();
        let mut plan = Self { element, dtype: dtype.unbind(), order, fixed: None };
        if !ty.shape().contains(&DYNAMIC) {
            let shape: Shape = ty.shape().iter().map(|&size| size as usize).collect();
            plan.fixed = Some(plan.allocation(py, &shape, strides)?.unbind());
        }
        Ok(plan)
    }

    fn allocation<'py>(
        &self,
        py: Python<'py>,
        shape: &[usize],
        given_strides: Option<Shape>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let (mut sizes, mut strides, mut count) = (Shape::from(shape), Shape::from(shape), 1usize);
        for (&dim, &size) in self.order.iter().zip(shape).rev() {
            (sizes[dim], strides[dim]) = (size, count);
            count = count.saturating_mul(size.max(1));
        }
        let strides = PyTuple::new(py, given_strides.unwrap_or(strides))?;
        (PyTuple::new(py, sizes)?, strides, &self.dtype).into_pyobject(py)
    }

    fn allocate(&self, torch: &Torch, arguments: &Bound<PyTuple>) -> PyResult<Fresh> {
        let tensor = torch.allocate.bind(arguments.py()).call1(arguments)?;
        let buffer = torch.buffer(&tensor, Some(&self.order));
        let buffer = buffer.filter(|buffer| buffer.holds(self.element));
        let buffer = buffer.ok_or_else(|| error("a result's tensor does not fit the kernel"))?;
        Ok(Fresh { address: buffer.address().expose_provenance(), tensor: tensor.unbind() })
    }
}

struct Fresh {
    tensor: Py<PyAny>,
    address: usize,
}

struct FreshResults<'a> {
    torch: &'a Torch,
    plans: &'a [ResultPlan],
    made: SmallVec<[Option<Fresh>; 4]>,
}

// SAFETY: each tensor is new, is held until the call ends, and is dense with the element and the
// shape of its result, since its plan was made from that result's type.
unsafe impl Results for FreshResults<'_> {
    fn place(&mut self, at: usize, _: Element, shape: &[usize]) -> Result<*mut u8, String> {
        let fresh = match &mut self.made[at] {
            Some(fresh) => fresh,
            open => open.insert(with_gil(|py| {
                let plan = &self.plans[at];
                let arguments = plan.allocation(py, shape, None);
                let fresh = arguments.and_then(|arguments| plan.allocate(self.torch, &arguments));
                fresh.map_err(|cause| cause.to_string())
            })?),
        };
        Ok(std::ptr::with_exposed_provenance_mut(fresh.address))
    }
}

/// `plans` were made from the kernel's results.
pub fn call_with_fresh_results<'py>(
    py: Python<'py>,
    torch: &Torch,
    kernel: &Kernel,
    arguments: &[Borrowed],
    plans: &[ResultPlan],
) -> PyResult<SmallVec<[Bound<'py, PyAny>; 2]>> {
    let ahead = |plan: &ResultPlan| {
        plan.fixed.as_ref().map(|fixed| plan.allocate(torch, fixed.bind(py))).transpose()
    };
    let made = plans.iter().map(ahead).collect::<PyResult<_>>()?;
    let mut results = FreshResults { torch, plans, made };
    kernel.invoke(py, arguments, &mut results, team(kernel.threads()))?;
    Ok(results.made.into_iter().flatten().map(|fresh| fresh.tensor.into_bound(py)).collect())
}
