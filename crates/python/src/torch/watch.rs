//! Notices any change to the weights that a kernel has packed.
//!
//! PyTorch's version counters miss a write through `.data`, NumPy or a pointer, so this looks at the
//! memory. Whole pages are protected, and the bytes around them are compared with a copy:
//!
//!   | copied |  page  |  page  |  page  | copied |

use super::Torch;
use super::pages::{self, Protection};
use crate::arrays::Buffer;
use crate::guard::error;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use std::ops::Range;

/// Fewer are compared sooner than the kernel is asked about them.
const FEWEST_PAGES: usize = 4;

#[derive(FromPyObject)]
struct Weight {
    /// Among the values of a call.
    position: usize,
    /// `tensor.permute(order)` is contiguous.
    order: Vec<usize>,
    /// If not, all of it is compared.
    may_protect: bool,
}

impl Weight {
    fn buffer<'py>(&self, torch: &Torch, values: &Bound<'py, PyTuple>) -> Option<Buffer<'py>> {
        torch.unaligned_buffer(&values.get_item(self.position).ok()?, Some(&self.order))
    }

    fn pages(&self, span: Range<usize>) -> Range<usize> {
        let size = pages::page_size();
        let pages = span.start.next_multiple_of(size)..span.end / size * size;
        if self.may_protect && pages.len() >= FEWEST_PAGES * size { pages } else { 0..0 }
    }
}

struct Snapshot {
    weight: Weight,
    span: Range<usize>,
    head: Vec<u8>,
    tail: Vec<u8>,
}

impl Snapshot {
    fn of(weight: Weight, buffer: &Buffer, protected: Option<Range<usize>>) -> Self {
        let (span, bytes) = (buffer.span(), buffer.bytes());
        let protected = protected.unwrap_or(span.end..span.end);
        let head = bytes[..protected.start - span.start].to_vec();
        let tail = bytes[protected.end - span.start..].to_vec();
        Self { weight, span, head, tail }
    }

    fn matches(&self, buffer: &Buffer) -> bool {
        let bytes = buffer.bytes();
        buffer.span() == self.span && bytes.starts_with(&self.head) && bytes.ends_with(&self.tail)
    }
}

/// The state of some weights. It keeps none of them alive.
#[pyclass(frozen, module = "tilewright._core")]
pub struct Watch {
    snapshots: Vec<Snapshot>,
    protection: Protection,
}

#[pymethods]
impl Watch {
    #[new]
    fn new(values: &Bound<PyTuple>, weights: Vec<Weight>) -> PyResult<Self> {
        let torch = Torch::required(values.py())?;
        let buffers = weights.iter().map(|weight| weight.buffer(torch, values));
        let buffers: Option<Vec<_>> = buffers.collect();
        let buffers = buffers.ok_or_else(|| error("a weight is no dense tensor on the CPU"))?;
        let wanted = weights.iter().zip(&buffers).map(|(weight, own)| weight.pages(own.span()));
        let wanted: Vec<_> = wanted.collect();
        let (protection, taken) = Protection::new(&wanted);
        let snapshot = |(at, weight): (usize, Weight)| {
            Snapshot::of(weight, &buffers[at], Some(wanted[at].clone()).filter(|_| taken[at]))
        };
        Ok(Self { snapshots: weights.into_iter().enumerate().map(snapshot).collect(), protection })
    }

    /// Whether the weights among `values` lie where they lay, and hold what they held.
    fn is_unchanged(&self, values: &Bound<PyTuple>) -> PyResult<bool> {
        let torch = Torch::required(values.py())?;
        let matches = |snapshot: &Snapshot| {
            snapshot.weight.buffer(torch, values).is_some_and(|buffer| snapshot.matches(&buffer))
        };
        Ok(self.snapshots.iter().all(matches) && self.protection.is_unwritten())
    }
}

/// For each address and length, whether a watch could do without a copy of those bytes.
#[pyfunction]
pub fn can_protect(spans: Vec<(usize, usize)>) -> Vec<bool> {
    let span = |(start, length): (usize, usize)| start..start.saturating_add(length);
    pages::can_protect(&spans.into_iter().map(span).collect::<Vec<_>>())
}
