//! The results that a function with the C interface writes to a struct.

use super::{Buffer, Function, Kind, Passed, Returned};
use crate::{Array, Element, Error};

const WORD: usize = size_of::<u64>();
/// What MLIR puts for the allocation of a global, which nobody may free.
const NOT_ALLOCATED: u64 = 0xdead_beef;

pub struct Record {
    words: Vec<u64>,
    /// The byte at which each result starts.
    starts: Vec<usize>,
}

impl Record {
    /// `None` if the results fit a register.
    pub fn for_results(results: &[Kind]) -> Option<Self> {
        if let [] | [Kind::Scalar { .. }] = results {
            return None;
        }
        let (mut starts, mut end) = (Vec::new(), 0usize);
        for kind in results {
            let (size, alignment) = match *kind {
                Kind::Scalar { element, .. } => (element.size(), element.size()),
                Kind::Ranked { rank, .. } => ((3 + 2 * rank) * WORD, WORD),
                Kind::Unranked => (2 * WORD, WORD),
            };
            starts.push(end.next_multiple_of(alignment));
            end = end.next_multiple_of(alignment) + size;
        }
        Some(Self { words: vec![0; end.div_ceil(WORD)], starts })
    }

    pub fn address(&mut self) -> u64 {
        self.words.as_mut_ptr().expose_provenance() as u64
    }

    /// # Safety
    /// Each descriptor in the record is that of live memory.
    pub unsafe fn read(
        self,
        function: &Function,
        passed: &[Passed],
    ) -> Result<Vec<Returned>, Error> {
        let (mut returned, mut allocations) = (Vec::new(), Vec::new());
        for (position, (&kind, &start)) in function.results.iter().zip(&self.starts).enumerate() {
            returned.push(match kind {
                Kind::Scalar { element, .. } => {
                    Returned::Scalar(element.load(&bytemuck::cast_slice(&self.words)[start..], 0))
                }
                Kind::Ranked { element, rank } => {
                    let descriptor = &self.words[start / WORD..][..3 + 2 * rank];
                    // SAFETY: as the caller promises.
                    let buffer = unsafe { read_buffer(descriptor, element, passed) }?;
                    if function.is_freed[position] && matches!(buffer, Returned::Copied(..)) {
                        allocations.push(descriptor[0]);
                    }
                    buffer
                }
                Kind::Unranked => return Err(Error::new("an unranked result is not supported")),
            });
        }
        unsafe extern "C" {
            fn free(allocation: *mut u8);
        }
        for allocation in allocations.into_iter().filter(|&address| address != NOT_ALLOCATED) {
            // SAFETY: the program deallocates this result, which in MLIR is this very call.
            unsafe { free(std::ptr::with_exposed_provenance_mut(allocation as usize)) };
        }
        Ok(returned)
    }
}

/// # Safety
/// `descriptor` is that of live memory.
unsafe fn read_buffer(
    descriptor: &[u64],
    element: Element,
    passed: &[Passed],
) -> Result<Returned, Error> {
    let fields: Vec<_> = descriptor[3..].iter().map(|&word| word as i64).collect();
    let (sizes, strides) = fields.split_at(fields.len() / 2);
    let mut view = Buffer {
        address: descriptor[1] as usize,
        bytes: 0,
        offset: descriptor[2] as i64,
        sizes: sizes.to_vec(),
        strides: strides.to_vec(),
    };
    let invalid = || Error::new("the function returned a memref that reaches outside its memory");
    let length = elements_spanned(&view).ok_or_else(invalid)?;
    view.bytes = length.checked_mul(element.size()).ok_or_else(invalid)?;
    for (position, argument) in passed.iter().enumerate() {
        if let Passed::Buffer(argument) = argument
            && argument.address == view.address
        {
            let is_inside = view.bytes <= argument.bytes;
            let view = Buffer { bytes: argument.bytes, ..view };
            return is_inside.then_some(Returned::View(position, view)).ok_or_else(invalid);
        }
    }
    let mut copy = Array::zeros(element, &[length])?;
    if length > 0 {
        if view.address == 0 {
            return Err(invalid());
        }
        let start = std::ptr::with_exposed_provenance(view.address);
        // SAFETY: as the caller promises.
        copy.bytes_mut().copy_from_slice(unsafe { std::slice::from_raw_parts(start, view.bytes) });
    }
    Ok(Returned::Copied(copy, view))
}

/// How many elements lie between the address and the end of the view, if it starts no earlier.
fn elements_spanned(view: &Buffer) -> Option<usize> {
    if view.sizes.iter().any(|&size| size < 0) {
        return None;
    }
    if view.sizes.contains(&0) {
        return Some(0);
    }
    let (mut first, mut last) = (view.offset, view.offset);
    for (size, &stride) in view.sizes.iter().zip(&view.strides) {
        let reach = (size - 1).checked_mul(stride)?;
        (first, last) = (first.checked_add(reach.min(0))?, last.checked_add(reach.max(0))?);
    }
    usize::try_from(last.checked_add(1)?).ok().filter(|_| first >= 0)
}
