//! Memory that crosses the border, by the buffer protocol in both directions.

#![allow(unsafe_code)]

use crate::guard::error;
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::SmallVec;
use std::alloc::{self, Layout};
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use tilewright_driver::Borrowed;
use tilewright_runtime::{Array, Element, MAX_ARRAY_BYTES, element_count};

pub type Shape = SmallVec<[usize; 6]>;

/// What an exporter says that its elements are, apart from their size.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Bool,
    Integer,
    Float,
    BFloat,
    Other,
}

impl Kind {
    pub fn of(element: Element) -> Self {
        match element {
            Element::Int(1) => Self::Bool,
            Element::Index | Element::Int(8 | 16 | 32 | 64) => Self::Integer,
            Element::BF16 => Self::BFloat,
            Element::F16 | Element::F32 | Element::F64 => Self::Float,
            _ => Self::Other,
        }
    }

    /// Only this machine's byte order has a format of one letter.
    fn of_format(format: &CStr) -> Self {
        match format.to_bytes() {
            b"?" => Self::Bool,
            b"e" | b"f" | b"d" => Self::Float,
            [code] if b"bBhHiIlLqQ".contains(code) => Self::Integer,
            _ => Self::Other,
        }
    }
}

/// A Python object's dense, row-major memory.
pub struct Buffer<'py> {
    address: *mut u8,
    shape: Shape,
    kind: Kind,
    item_size: usize,
    is_writable: bool,
    object: Bound<'py, PyAny>,
    /// A torch tensor has none. It is boxed, since an exporter may point from one field to another.
    export: Option<Box<ffi::Py_buffer>>,
}

impl<'py> Buffer<'py> {
    /// `None` for what exports no such memory, or has elements out of alignment.
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        let mut view = Box::new(MaybeUninit::<ffi::Py_buffer>::uninit());
        let wanted = ffi::PyBUF_C_CONTIGUOUS | ffi::PyBUF_FORMAT;
        // SAFETY: the object is live. A call that succeeds fills the view, with the format and the
        // sizes, which are not negative.
        let buffer = unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), wanted) != 0 {
                ffi::PyErr_Clear();
                return None;
            }
            let view = view.assume_init();
            Self {
                address: view.buf.cast(),
                shape: (0..view.ndim as usize).map(|dim| *view.shape.add(dim) as usize).collect(),
                kind: Kind::of_format(CStr::from_ptr(view.format)),
                item_size: view.itemsize as usize,
                is_writable: view.readonly == 0,
                object: object.clone(),
                export: Some(view),
            }
        };
        buffer.if_aligned()
    }

    /// # Safety
    /// `tensor` owns writable elements of this shape and size at `address`.
    pub unsafe fn of_tensor(
        tensor: Bound<'py, PyAny>,
        address: *mut u8,
        shape: Shape,
        kind: Kind,
        item_size: usize,
    ) -> Self {
        Self { address, shape, kind, item_size, is_writable: true, object: tensor, export: None }
    }

    pub fn if_aligned(self) -> Option<Self> {
        self.address.addr().is_multiple_of(self.item_size).then_some(self)
    }

    pub fn object(&self) -> &Bound<'py, PyAny> {
        &self.object
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn span(&self) -> Range<usize> {
        let length = element_count(&self.shape).unwrap_or(0) * self.item_size;
        self.address.addr()..self.address.addr() + length
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    pub fn has_size_of(&self, element: Element) -> bool {
        self.item_size == element.size()
    }

    /// Whether its elements are of that type.
    pub fn holds(&self, element: Element) -> bool {
        self.has_size_of(element) && self.kind == Kind::of(element) && self.kind != Kind::Other
    }

    /// # Safety
    /// It is aligned, and has the size of `element`. If it is to be written, it is writable and
    /// overlaps no other.
    pub unsafe fn lend(&self, element: Element) -> Borrowed<'_> {
        // SAFETY: as the caller promises, and the object keeps the memory in place.
        unsafe { Borrowed::new(element, &self.shape, self.address) }
    }

    pub fn address(&self) -> *mut u8 {
        self.address
    }

    pub fn bytes(&self) -> &[u8] {
        match self.span().len() {
            0 => &[],
            // SAFETY: the object keeps this many bytes alive.
            length => unsafe { std::slice::from_raw_parts(self.address, length) },
        }
    }

    pub fn to_array(&self, element: Element) -> PyResult<Array> {
        Array::from_bytes(element, &self.shape, self.bytes()).map_err(error)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        if let Some(view) = &mut self.export {
            // SAFETY: the view is a live export, and `'py` says that this thread is attached.
            unsafe { ffi::PyBuffer_Release(&mut **view) }
        }
    }
}

/// The bytes of a result. They start on a cache line, and are not cleared first.
#[pyclass(frozen, module = "tilewright._core")]
pub struct Memory {
    address: NonNull<u8>,
    layout: Layout,
}

// SAFETY: it owns plain bytes, which Rust code never reads.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn new(element: Element, shape: &[usize]) -> Result<Self, String> {
        let bytes = element_count(shape).and_then(|count| count.checked_mul(element.size()));
        let layout = bytes.filter(|&bytes| bytes <= MAX_ARRAY_BYTES);
        let layout = layout.and_then(|bytes| Layout::from_size_align(bytes.max(1), 64).ok());
        // SAFETY: the size is not zero.
        let address = layout.and_then(|layout| NonNull::new(unsafe { alloc::alloc(layout) }));
        let memory = address.zip(layout).map(|(address, layout)| Self { address, layout });
        memory.ok_or_else(|| format!("cannot allocate a result of {shape:?} x {element}"))
    }

    pub fn copy_of(array: &Array) -> Result<Self, String> {
        let (memory, bytes) = (Self::new(array.element(), array.shape())?, array.bytes());
        // SAFETY: the memory is new, and as large as the array.
        unsafe { memory.address().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(memory)
    }

    pub fn address(&self) -> *mut u8 {
        self.address.as_ptr()
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.address(), self.layout) }
    }
}

#[pymethods]
impl Memory {
    unsafe fn __getbuffer__(
        this: &Bound<Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let (address, length) = (this.get().address().cast(), this.get().layout.size() as isize);
        // SAFETY: the view takes a reference to this object, which owns the bytes.
        match unsafe { ffi::PyBuffer_FillInfo(view, this.as_ptr(), address, length, 0, flags) } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
