//! Memory that crosses the border, by the buffer protocol in both directions.

#![allow(unsafe_code)]

use crate::guard::error;
use pyo3::ffi;
use pyo3::prelude::*;
use std::alloc::{self, Layout};
use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::NonNull;
use tilewright_driver::Borrowed;
use tilewright_runtime::{Array, Element, MAX_ARRAY_BYTES, element_count};

/// A Python object's dense, row-major memory. Its owner cannot move or free it meanwhile.
pub struct Buffer<'py> {
    /// Boxed, since an exporter may point from one field to another.
    view: Box<ffi::Py_buffer>,
    object: Bound<'py, PyAny>,
}

impl<'py> Buffer<'py> {
    /// `None` for what exports no such memory, or has elements out of alignment.
    pub fn of(object: &Bound<'py, PyAny>) -> Option<Self> {
        let mut view = Box::new(MaybeUninit::<ffi::Py_buffer>::uninit());
        let wanted = ffi::PyBUF_C_CONTIGUOUS | ffi::PyBUF_FORMAT;
        // SAFETY: the object is live, and a call that succeeds fills the view.
        let view = unsafe {
            if ffi::PyObject_GetBuffer(object.as_ptr(), view.as_mut_ptr(), wanted) != 0 {
                ffi::PyErr_Clear();
                return None;
            }
            view.assume_init()
        };
        let buffer = Self { view, object: object.clone() };
        buffer.span().start.is_multiple_of(buffer.view.itemsize as usize).then_some(buffer)
    }

    pub fn object(&self) -> &Bound<'py, PyAny> {
        &self.object
    }

    pub fn shape(&self) -> &[usize] {
        if self.view.ndim == 0 {
            return &[];
        }
        // SAFETY: the request asked for the sizes, which are not negative.
        unsafe { std::slice::from_raw_parts(self.view.shape.cast(), self.view.ndim as usize) }
    }

    pub fn span(&self) -> Range<usize> {
        self.view.buf.addr()..self.view.buf.addr() + self.view.len as usize
    }

    pub fn is_writable(&self) -> bool {
        self.view.readonly == 0
    }

    pub fn has_size_of(&self, element: Element) -> bool {
        self.view.itemsize as usize == element.size()
    }

    /// Whether its elements are of that type, in this machine's byte order.
    pub fn holds(&self, element: Element) -> bool {
        // SAFETY: the request asked for the format.
        let format = unsafe { CStr::from_ptr(self.view.format) };
        self.has_size_of(element)
            && match (format.to_bytes(), element) {
                (b"?", element) => element == Element::Int(1),
                (b"e" | b"f" | b"d", element) => element.is_float() && element != Element::BF16,
                ([code], Element::Index | Element::Int(8 | 16 | 32 | 64)) => {
                    b"bBhHiIlLqQ".contains(code)
                }
                _ => false,
            }
    }

    /// # Safety
    /// It has the size of `element`. If it is to be written, it is writable and overlaps no other.
    pub unsafe fn lend(&self, element: Element) -> Borrowed<'_> {
        // SAFETY: as the caller promises, and the export keeps the memory in place.
        unsafe { Borrowed::new(element, self.shape(), self.address()) }
    }

    pub fn address(&self) -> *mut u8 {
        self.view.buf.cast()
    }

    pub fn to_array(&self, element: Element) -> PyResult<Array> {
        let bytes = match self.span().len() {
            0 => &[],
            // SAFETY: the view describes this many live bytes.
            length => unsafe { std::slice::from_raw_parts(self.address(), length) },
        };
        Array::from_bytes(element, self.shape(), bytes).map_err(error)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        // SAFETY: the view is a live export, and `'py` says that this thread is attached.
        unsafe { ffi::PyBuffer_Release(&mut *self.view) }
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
