//! The memory of a call, whoever owns it: one of our arrays, or another library's.

#![allow(unsafe_code)]

use std::ops::Range;
use std::ptr::NonNull;
use tilewright_ir::Bytes;
use tilewright_machine::CACHE_LINE_BYTES;
use tilewright_runtime::{Array, Element, Error, MAX_ARRAY_BYTES, element_count};

/// A dense row-major array that is lent for one call.
#[derive(Clone, Copy)]
pub struct Borrowed<'a> {
    pub element: Element,
    pub shape: &'a [usize],
    address: NonNull<u8>,
}

// SAFETY: it stands for a reference to plain bytes.
unsafe impl Send for Borrowed<'_> {}
// SAFETY: as above.
unsafe impl Sync for Borrowed<'_> {}

impl<'a> Borrowed<'a> {
    /// # Safety
    /// For `'a`, `address` holds the elements of `shape`, aligned to their size. If the array is a
    /// result, or an argument that the kernel updates, it is writable and overlaps no other.
    pub unsafe fn new(element: Element, shape: &'a [usize], address: *mut u8) -> Self {
        Self { element, shape, address: NonNull::new(address).unwrap_or(NonNull::dangling()) }
    }

    pub fn of(array: &'a mut Array) -> Self {
        let address = array.bytes_mut().as_mut_ptr();
        // SAFETY: the array is ours alone for `'a`.
        unsafe { Self::new(array.element(), array.shape(), address) }
    }

    /// For a tensor parameter, which no call writes. `None` if `bytes` are not such an array.
    pub(crate) fn for_tensor(
        element: Element,
        shape: &'a [usize],
        bytes: &'a [u8],
    ) -> Option<Self> {
        let is_aligned = bytes.as_ptr().addr().is_multiple_of(element.size());
        let is_whole = element_count(shape)?.checked_mul(element.size())? <= bytes.len();
        // SAFETY: both have just been tested, and the array is only read.
        (is_aligned && is_whole)
            .then(|| unsafe { Self::new(element, shape, bytes.as_ptr().cast_mut()) })
    }

    pub(crate) fn address(self) -> usize {
        self.address.as_ptr().expose_provenance()
    }

    pub(crate) fn len(self) -> usize {
        if self.shape.contains(&0) { 0 } else { self.shape.iter().product() }
    }

    pub(crate) fn byte_count(self) -> usize {
        self.len() * self.element.size()
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: as `new` was promised.
        unsafe { std::slice::from_raw_parts(self.address.as_ptr(), self.byte_count()) }
    }

    /// Only for a result, or an argument that the kernel updates.
    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as `new` was promised.
        unsafe { std::slice::from_raw_parts_mut(self.address.as_ptr(), self.byte_count()) }
    }

    pub(crate) fn to_array(self) -> Result<Array, Error> {
        Array::from_bytes(self.element, self.shape, self.bytes())
    }
}

/// Where a call puts its results. It asks in any order, and again only for a place that it has not used.
///
/// # Safety
/// The address that `place` gives is valid as a result for [`Borrowed::new`] until the call ends.
pub unsafe trait Results {
    fn place(
        &mut self,
        position: usize,
        element: Element,
        shape: &[usize],
    ) -> Result<*mut u8, String>;

    /// Offers a donated argument as the result, which the call has left in it. If this declines,
    /// it is asked for a place to copy that to.
    fn adopt(&mut self, _position: usize, _argument: usize) -> bool {
        false
    }
}

/// Results that note which arguments they are to be.
pub(crate) struct Adopting<'a> {
    pub arrays: &'a mut Vec<Array>,
    /// Each result's position, and its argument's.
    pub adopted: Vec<(usize, usize)>,
}

// SAFETY: as for the vector.
unsafe impl Results for Adopting<'_> {
    fn place(
        &mut self,
        position: usize,
        element: Element,
        shape: &[usize],
    ) -> Result<*mut u8, String> {
        self.arrays.place(position, element, shape)
    }

    fn adopt(&mut self, position: usize, argument: usize) -> bool {
        self.adopted.push((position, argument));
        true
    }
}

/// Reuses those of its arrays that fit.
// SAFETY: an array's bytes stay where they are when the vector grows.
unsafe impl Results for Vec<Array> {
    fn place(
        &mut self,
        position: usize,
        element: Element,
        shape: &[usize],
    ) -> Result<*mut u8, String> {
        let zeros = |shape| Array::zeros(element, shape).map_err(|cause| cause.to_string());
        while self.len() <= position {
            self.push(zeros(if self.len() == position { shape } else { &[0] })?);
        }
        let array = &mut self[position];
        if (array.element(), array.shape()) != (element, shape) {
            *array = zeros(shape)?;
        }
        Ok(array.bytes_mut().as_mut_ptr())
    }
}

/// Plain bytes that start on a cache line. They can take the one result of a call.
#[derive(Default)]
pub(crate) struct AlignedBytes {
    block: Vec<u8>,
    used: Range<usize>,
}

impl AlignedBytes {
    pub fn zeros(length: usize) -> Self {
        let line = CACHE_LINE_BYTES as usize;
        let block = vec![0; length + line];
        let start = block.as_ptr().addr().wrapping_neg() % line;
        Self { block, used: start..start + length }
    }

    pub fn into_bytes(self) -> Bytes {
        Bytes::from(self.block).slice(self.used)
    }
}

impl AsMut<[u8]> for AlignedBytes {
    fn as_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.used.clone()]
    }
}

// SAFETY: the place lies within the block, which nothing replaces during the call.
unsafe impl Results for AlignedBytes {
    fn place(
        &mut self,
        position: usize,
        element: Element,
        shape: &[usize],
    ) -> Result<*mut u8, String> {
        assert_eq!(position, 0, "the kernel has one result");
        let length = element_count(shape).and_then(|count| count.checked_mul(element.size()));
        let length = length.filter(|&length| length <= MAX_ARRAY_BYTES).ok_or("it is too large")?;
        *self = Self::zeros(length);
        Ok(self.as_mut().as_mut_ptr())
    }
}

impl dyn Results + '_ {
    pub(crate) fn borrow<'a>(
        &mut self,
        position: usize,
        element: Element,
        shape: &'a [usize],
    ) -> Result<Borrowed<'a>, String> {
        let address = self.place(position, element, shape)?;
        // SAFETY: as the trait promises.
        Ok(unsafe { Borrowed::new(element, shape, address) })
    }
}
