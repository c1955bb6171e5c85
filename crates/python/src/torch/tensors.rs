//! The memory of a tensor, through the C functions of DLPack that `torch.Tensor` offers.

#![allow(unsafe_code)]

use crate::arrays::{Buffer, Kind, Shape};
use crate::guard::error;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::{ffi, intern};
use std::ffi::{c_int, c_void};
use std::mem::MaybeUninit;
use std::ops::Range;
use tilewright_ir::Bytes;

const DLPACK_MAJOR_VERSION: u32 = 1;
const DLPACK_CPU: i32 = 1;

/// `DLTensor` of `dlpack.h`.
#[repr(C)]
struct Description {
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    sizes: *const i64,
    strides: *const i64,
    byte_offset: u64,
}

type Describe = unsafe extern "C" fn(*mut ffi::PyObject, *mut Description) -> c_int;

/// The start of `DLPackExchangeAPI`.
#[repr(C)]
struct Exchange {
    major_version: u32,
    minor_version: u32,
    earlier_version: *const c_void,
    owning_functions: [*const c_void; 3],
    describe: Option<Describe>,
}

/// What we use of the PyTorch that the process has imported.
pub struct Torch {
    pub module: Py<PyAny>,
    /// `Tensor` and `Parameter`. A subclass may not hold what its memory says.
    plain_types: [Py<PyAny>; 2],
    describe: Describe,
    /// Takes sizes, strides and a type.
    pub allocate: Py<PyAny>,
}

static TORCH: PyOnceLock<Option<Torch>> = PyOnceLock::new();

impl Torch {
    /// `None` if it is not imported, or too old.
    pub fn imported(py: Python<'_>) -> Option<&Self> {
        if let Some(torch) = TORCH.get(py) {
            return torch.as_ref();
        }
        let module = py.import("sys").ok()?.getattr("modules").ok()?.get_item("torch").ok()?;
        TORCH.get_or_init(py, || Self::of(&module).ok()).as_ref()
    }

    pub fn required(py: Python<'_>) -> PyResult<&Self> {
        let lack = "this PyTorch has no `Tensor.__dlpack_c_exchange_api__`\nhelp: upgrade PyTorch";
        Self::imported(py).ok_or_else(|| error(lack))
    }

    fn of(module: &Bound<PyAny>) -> PyResult<Self> {
        let py = module.py();
        let at = |path: &str| path.split('.').try_fold(module.clone(), |at, name| at.getattr(name));
        let capsule = at("Tensor.__dlpack_c_exchange_api__")?;
        // SAFETY: a capsule of this name holds a table that lives as long as the process.
        let exchange = unsafe {
            let name = c"dlpack_exchange_api".as_ptr();
            ffi::PyCapsule_GetPointer(capsule.as_ptr(), name).cast::<Exchange>().as_ref()
        };
        let exchange = exchange.ok_or_else(|| PyErr::fetch(py))?;
        let describe = exchange.describe.filter(|_| exchange.major_version == DLPACK_MAJOR_VERSION);
        Ok(Self {
            module: module.clone().unbind(),
            plain_types: [at("Tensor")?.unbind(), at("nn.Parameter")?.unbind()],
            describe: describe.ok_or_else(|| error("another version of DLPack"))?,
            // `torch.empty_strided` takes three times as long.
            allocate: at("_C._dynamo.guards._empty_strided_cpu")?.unbind(),
        })
    }

    pub fn is_plain_tensor(&self, object: &Bound<PyAny>) -> bool {
        self.plain_types.iter().any(|plain| plain.as_ptr() == object.get_type_ptr().cast())
    }

    /// The memory of a tensor that a user passes to a kernel, if there is no more to it than that.
    pub fn plain_buffer<'py>(&self, object: &Bound<'py, PyAny>) -> Option<Buffer<'py>> {
        let py = object.py();
        let is_set = |flag: PyResult<Bound<PyAny>>| flag.and_then(|flag| flag.is_truthy()).ok();
        if !self.is_plain_tensor(object) || is_set(object.call_method0(intern!(py, "is_neg")))? {
            return None;
        }
        let needs_gradient = is_set(object.getattr(intern!(py, "requires_grad")))?
            && is_set(self.module.bind(py).call_method0(intern!(py, "is_grad_enabled")))?;
        if needs_gradient { None } else { self.buffer(object, None) }
    }

    /// The memory of a contiguous tensor, which the bytes keep alive. Nothing may change it meanwhile.
    pub fn shared_bytes(&self, tensor: &Bound<PyAny>) -> PyResult<Bytes> {
        let buffer = self.unaligned_buffer(tensor, None);
        let buffer =
            buffer.ok_or_else(|| error("a constant is no contiguous tensor on the CPU"))?;
        buffer.address().expose_provenance();
        Ok(Bytes::from_owner(Shared { span: buffer.span(), _tensor: tensor.clone().unbind() }))
    }

    /// The memory of `tensor.permute(order)`, if a kernel can use it.
    pub fn buffer<'py>(
        &self,
        tensor: &Bound<'py, PyAny>,
        order: Option<&[usize]>,
    ) -> Option<Buffer<'py>> {
        self.unaligned_buffer(tensor, order)?.if_aligned()
    }

    /// The same if it is contiguous and on the CPU. A mapped file may hold weights at any address.
    pub fn unaligned_buffer<'py>(
        &self,
        tensor: &Bound<'py, PyAny>,
        order: Option<&[usize]>,
    ) -> Option<Buffer<'py>> {
        let is_tensor = self.is_plain_tensor(tensor)
            || tensor.get_type().is_subclass(self.plain_types[0].bind(tensor.py())).ok()?;
        if !is_tensor {
            return None;
        }
        let mut found = MaybeUninit::uninit();
        // SAFETY: the object is a tensor, and a call that succeeds fills the description.
        let found = unsafe {
            if (self.describe)(tensor.as_ptr(), found.as_mut_ptr()) != 0 {
                ffi::PyErr_Clear();
                return None;
            }
            found.assume_init()
        };
        if found.device_type != DLPACK_CPU || found.lanes != 1 {
            return None;
        }
        let shape = found.dense_shape(order)?;
        if found.data.is_null() && !shape.contains(&0) {
            return None;
        }
        let address = found.data.wrapping_add(found.byte_offset as usize);
        let item_size = usize::from(found.bits / 8);
        // SAFETY: the description is that of this tensor, and its elements are dense.
        Some(unsafe { Buffer::of_tensor(tensor.clone(), address, shape, found.kind(), item_size) })
    }
}

struct Shared {
    span: Range<usize>,
    _tensor: Py<PyAny>,
}

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        let start = std::ptr::with_exposed_provenance(self.span.start);
        match self.span.len() {
            0 => &[],
            // SAFETY: the tensor keeps these bytes alive.
            length => unsafe { std::slice::from_raw_parts(start, length) },
        }
    }
}

impl Description {
    fn kind(&self) -> Kind {
        match self.code {
            0 | 1 => Kind::Integer,
            2 => Kind::Float,
            4 => Kind::BFloat,
            6 => Kind::Bool,
            _ => Kind::Other,
        }
    }

    /// The sizes in `order`, if the elements lie end to end in that order.
    fn dense_shape(&self, order: Option<&[usize]>) -> Option<Shape> {
        let rank = self.rank as usize;
        if order.is_some_and(|order| order.len() != rank || order.iter().any(|&dim| dim >= rank)) {
            return None;
        }
        let (mut shape, mut count, mut is_dense) = (Shape::from_elem(0, rank), 1i64, true);
        for place in (0..rank).rev() {
            let dim = order.map_or(place, |order| order[place]);
            // SAFETY: both lists have an entry for each dimension.
            let (size, stride) = unsafe { (*self.sizes.add(dim), *self.strides.add(dim)) };
            is_dense &= size == 1 || stride == count;
            shape[place] = size as usize;
            count = count.saturating_mul(size);
        }
        (is_dense || count == 0).then_some(shape)
    }
}
