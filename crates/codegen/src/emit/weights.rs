//! The constants of a library, end to end and each only once, whatever variants and functions use it.

use rustc_hash::FxHashMap;
use tilewright_ir::Bytes;
use tilewright_machine::CACHE_LINE_BYTES;

const ALIGNMENT: usize = CACHE_LINE_BYTES as usize;

#[derive(Default)]
pub struct Weights {
    offsets: FxHashMap<Bytes, usize>,
    length: usize,
}

impl Weights {
    /// Where a constant with these contents lies.
    pub fn offset_of(&mut self, contents: &Bytes) -> usize {
        *self.offsets.entry(contents.clone()).or_insert_with(|| {
            let offset = self.length;
            self.length += contents.len().next_multiple_of(ALIGNMENT);
            offset
        })
    }

    pub fn byte_count(&self) -> usize {
        self.length
    }

    /// All the bytes in order, with the padding.
    pub fn into_pieces(self) -> Vec<Bytes> {
        let mut constants: Vec<_> = self.offsets.into_iter().collect();
        constants.sort_by_key(|entry| entry.1);
        let padded = |(contents, _): (Bytes, usize)| {
            let padding = contents.len().wrapping_neg() % ALIGNMENT;
            [contents, Bytes::from_static(&[0; ALIGNMENT]).slice(..padding)]
        };
        constants.into_iter().flat_map(padded).collect()
    }
}
