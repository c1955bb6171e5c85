//! Dense row-major arrays: the arguments and results of a call.
//!
//! The bytes are in the host's order and start on a 64-byte boundary. Files are in `files`.

use std::fmt;

use crate::print::general_float;
use crate::{Element, Error};

/// The largest single array or buffer.
pub const MAX_ARRAY_BYTES: usize = 32 << 30;

/// How many entries an abridged dimension shows at each end.
const SHOWN_AT_EACH_END: usize = 3;
/// An array with more elements than this is abridged.
const SHOWN_IN_FULL: usize = 64;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct CacheLine([u8; 64]);

// SAFETY: a `CacheLine` is 64 plain bytes, and its alignment equals its size, so it has no padding.
#[allow(unsafe_code)]
unsafe impl bytemuck::Zeroable for CacheLine {}
// SAFETY: as above.
#[allow(unsafe_code)]
unsafe impl bytemuck::Pod for CacheLine {}

#[derive(Clone)]
pub struct Array {
    element: Element,
    shape: Vec<usize>,
    len: usize,
    unsigned: bool,
    lines: Vec<CacheLine>,
}

/// The product of `shape`, unless it overflows.
pub fn element_count(shape: &[usize]) -> Option<usize> {
    if shape.contains(&0) {
        return Some(0);
    }
    shape.iter().try_fold(1_usize, |count, &size| count.checked_mul(size))
}

/// The distance, in elements, between neighbours along each dimension of a dense array.
pub fn row_major_strides(shape: &[usize]) -> Vec<usize> {
    let mut strides = vec![1_usize; shape.len()];
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = strides[dim].saturating_mul(shape[dim]);
    }
    strides
}

/// A shape and an element as MLIR writes them, such as `2x3xf32`.
fn shaped_name(element: Element, shape: &[usize]) -> String {
    let sizes: String = shape.iter().map(|size| format!("{size}x")).collect();
    format!("{sizes}{element}")
}

/// The first touch of fresh memory costs a fault for each page, which shows in a model's first call.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
pub(crate) fn prefer_huge_pages<T>(memory: &mut [T]) {
    const HUGE_PAGE: usize = 2 << 20;
    let start = memory.as_mut_ptr().cast::<u8>();
    let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
    let length = size_of_val(memory).saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if length > 0 {
        // SAFETY: the range lies within `memory`, and this advice changes none of its bytes.
        unsafe { libc::madvise(start.add(skipped).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn prefer_huge_pages<T>(_: &mut [T]) {}

impl Array {
    /// Fails past [`MAX_ARRAY_BYTES`], or when the system has no memory left.
    pub fn zeros(element: Element, shape: &[usize]) -> Result<Self, Error> {
        let refuse = |why: &str| {
            Error::new(format!("cannot allocate {}: {why}", shaped_name(element, shape)))
        };
        let len = element_count(shape)
            .filter(|&len| len <= MAX_ARRAY_BYTES / element.size())
            .ok_or_else(|| {
                refuse(&format!("the limit for one array is {} GiB", MAX_ARRAY_BYTES >> 30))
            })?;
        let line_count = (len * element.size()).div_ceil(size_of::<CacheLine>());
        let mut lines = Vec::new();
        lines.try_reserve_exact(line_count).map_err(|_| refuse("out of memory"))?;
        prefer_huge_pages(lines.spare_capacity_mut());
        lines.resize(line_count, CacheLine([0; 64]));
        Ok(Self { element, shape: shape.to_vec(), len, unsigned: false, lines })
    }

    /// An array whose element at each row-major position is `bits_at(position)`.
    pub fn from_fn(
        element: Element,
        shape: &[usize],
        mut bits_at: impl FnMut(usize) -> u64,
    ) -> Result<Self, Error> {
        let mut array = Self::zeros(element, shape)?;
        let (len, bytes) = (array.len, array.bytes_mut());
        for position in 0..len {
            element.store(bytes, position, element.wrap(bits_at(position)));
        }
        Ok(array)
    }

    /// Copies dense row-major `bytes`.
    pub fn from_bytes(element: Element, shape: &[usize], bytes: &[u8]) -> Result<Self, Error> {
        if element_count(shape).and_then(|len| len.checked_mul(element.size())) != Some(bytes.len())
        {
            let name = shaped_name(element, shape);
            return Err(Error::new(format!("{} bytes are not one {name}", bytes.len())));
        }
        let mut array = Self::zeros(element, shape)?;
        array.bytes_mut().copy_from_slice(bytes);
        Ok(array)
    }

    /// Floats in [-1, 1), and integers from 1 to 3, which are safe as divisors and indices.
    pub fn random(element: Element, shape: &[usize], seed: u64) -> Result<Self, Error> {
        let mut random = fastrand::Rng::with_seed(seed);
        Self::from_fn(element, shape, |_| match element {
            Element::Int(1) => random.bool().into(),
            Element::Int(_) | Element::Index => random.u64(1..=3),
            _ => element.encode(random.f64() * 2.0 - 1.0),
        })
    }

    /// A rank-0 array from text such as `3`, `-0.5`, `inf` or `true`.
    pub fn from_literal(element: Element, text: &str) -> Result<Self, Error> {
        let bits = match (element, text) {
            (Element::Int(1), "true") => Some(1),
            (Element::Int(1), "false") => Some(0),
            (Element::Int(_) | Element::Index, _) => {
                let fits = -(1_i128 << (element.width() - 1))..1 << element.width();
                text.parse().ok().filter(|value| fits.contains(value)).map(|v: i128| v as u64)
            }
            _ => text.parse().ok().map(|value| element.encode(value)),
        };
        let bits =
            bits.ok_or_else(|| Error::new(format!("`{text}` is not a value of {element}")))?;
        Self::from_fn(element, &[], |_| bits)
    }

    pub fn element(&self) -> Element {
        self.element
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The shape and element as MLIR writes them, such as `2x3xf32`.
    pub fn type_name(&self) -> String {
        shaped_name(self.element, &self.shape)
    }

    #[inline]
    pub fn bytes(&self) -> &[u8] {
        &bytemuck::cast_slice(&self.lines)[..self.len * self.element.size()]
    }

    #[inline]
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut bytemuck::cast_slice_mut(&mut self.lines)[..self.len * self.element.size()]
    }

    /// The bits of the element at a row-major position.
    #[inline]
    pub fn get(&self, position: usize) -> u64 {
        self.element.load(self.bytes(), position)
    }

    #[inline]
    pub fn set(&mut self, position: usize, bits: u64) {
        self.element.store(self.bytes_mut(), position, bits);
    }

    /// Whether integers are shown and saved as unsigned. It has no effect on computation.
    pub fn is_unsigned(&self) -> bool {
        self.unsigned || self.element == Element::Int(1)
    }

    pub fn set_unsigned(&mut self, unsigned: bool) {
        self.unsigned = unsigned;
    }

    /// The same bytes as another integer type of the same storage, such as `i64` as `index`.
    /// Fails for any other pair, and when a value does not fit the narrower type.
    pub fn convert(mut self, wanted: Element) -> Result<Self, Error> {
        let held = self.element;
        if held == wanted {
            return Ok(self);
        }
        if held.is_float() || wanted.is_float() || held.size() != wanted.size() {
            return Err(Error::new(format!("the elements are {held}, not {wanted}")));
        }
        if wanted.width() < held.width() {
            for position in 0..self.len {
                let (bits, narrow) = (self.get(position), wanted.wrap(self.get(position)));
                if narrow != bits && wanted.signed(narrow) != held.signed(bits) {
                    let value = self.element_text(position);
                    return Err(Error::new(format!("the value {value} does not fit {wanted}")));
                }
                self.set(position, narrow);
            }
        }
        self.element = wanted;
        Ok(self)
    }

    pub(crate) fn element_text(&self, position: usize) -> String {
        let bits = self.get(position);
        match self.element {
            element if element.is_float() => general_float(element.decode(bits)),
            _ if self.is_unsigned() => bits.to_string(),
            element => element.signed(bits).to_string(),
        }
    }

    /// Writes the `len` elements from `start` on, which span dimension `dim` and all later ones.
    fn write_block(
        &self,
        f: &mut fmt::Formatter<'_>,
        dim: usize,
        start: usize,
        len: usize,
    ) -> fmt::Result {
        let Some(&size) = self.shape.get(dim) else {
            return f.write_str(&self.element_text(start));
        };
        let separator = match self.shape.len() - dim {
            1 => ", ".to_owned(),
            _ => format!(",\n{:1$}", "", dim + 1),
        };
        let shown = if self.shape.len() - dim > 2 { 1 } else { SHOWN_AT_EACH_END };
        let abridged = self.len > SHOWN_IN_FULL && size > 2 * shown;
        let (head, tail) = if abridged { (shown, size - shown) } else { (size, size) };
        f.write_str("[")?;
        for index in (0..head).chain(tail..size) {
            if index == tail {
                write!(f, "{separator}...")?;
            }
            if index > 0 {
                f.write_str(&separator)?;
            }
            self.write_block(f, dim + 1, start + index * (len / size), len / size)?;
        }
        f.write_str("]")
    }
}

impl AsMut<[u8]> for Array {
    fn as_mut(&mut self) -> &mut [u8] {
        self.bytes_mut()
    }
}

/// The values in nested brackets, abridged when there are many.
impl fmt::Display for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() { f.write_str("[]") } else { self.write_block(f, 0, 0, self.len) }
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {self}", self.type_name())
    }
}

/// Equality of type and bits.
impl PartialEq for Array {
    fn eq(&self, other: &Self) -> bool {
        (self.element, &self.shape) == (other.element, &other.shape)
            && (0..self.len).all(|position| self.get(position) == other.get(position))
    }
}
