//! Bytes on their way out. A large constant is shared, not copied in.

use crate::format::{PADDING, section};
use tilewright_ir::Bytes;

/// Anything shorter is copied, so that there are few pieces.
const LEAST_SHARED_BYTES: usize = 4096;

#[derive(Default)]
pub struct Buffer {
    pieces: Vec<Bytes>,
    /// The length of `pieces` together.
    pieces_length: usize,
    tail: Vec<u8>,
}

impl Buffer {
    pub fn len(&self) -> usize {
        self.pieces_length + self.tail.len()
    }

    pub fn into_pieces(mut self) -> Vec<Bytes> {
        self.pieces.push(self.tail.into());
        self.pieces
    }

    pub fn byte(&mut self, byte: u8) -> &mut Self {
        self.tail.push(byte);
        self
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.tail.extend_from_slice(bytes);
        self
    }

    pub fn shared(&mut self, bytes: Bytes) -> &mut Self {
        if bytes.len() < LEAST_SHARED_BYTES {
            return self.bytes(&bytes);
        }
        self.pieces_length = self.len() + bytes.len();
        self.pieces.extend([std::mem::take(&mut self.tail).into(), bytes]);
        self
    }

    pub fn append(&mut self, other: Self) -> &mut Self {
        for piece in other.into_pieces() {
            self.shared(piece);
        }
        self
    }

    /// The zeros at the low end of its first byte count the bytes that follow.
    pub fn number(&mut self, number: u64) -> &mut Self {
        match (u64::BITS - number.leading_zeros()).div_ceil(7).max(1) as usize {
            9.. => self.byte(0).bytes(&number.to_le_bytes()),
            length => self.bytes(&((number << 1 | 1) << (length - 1)).to_le_bytes()[..length]),
        }
    }

    pub fn index(&mut self, index: usize) -> &mut Self {
        self.number(index as u64)
    }

    pub fn signed(&mut self, number: i64) -> &mut Self {
        self.number((number << 1 ^ number >> 63) as u64)
    }

    /// A number with a flag in its lowest bit.
    pub fn flagged(&mut self, number: usize, flag: bool) -> &mut Self {
        self.index(number << 1 | usize::from(flag))
    }

    /// A count, and then the items.
    pub fn list<T>(
        &mut self,
        items: &[T],
        mut write: impl for<'b> FnMut(&'b mut Self, &T) -> &'b mut Self,
    ) -> &mut Self {
        self.index(items.len());
        for item in items {
            write(self, item);
        }
        self
    }

    /// A length, and then that many bytes.
    pub fn blob(&mut self, bytes: Bytes) -> &mut Self {
        self.index(bytes.len()).shared(bytes)
    }

    pub fn align(&mut self, alignment: usize) -> &mut Self {
        let padding = self.len().wrapping_neg() % alignment;
        self.tail.resize(self.tail.len() + padding, PADDING);
        self
    }

    pub fn section(&mut self, number: u8, contents: Self) -> &mut Self {
        self.byte(number).index(contents.len()).append(contents)
    }

    /// This buffer must be the start of the file.
    pub fn aligned_section(&mut self, number: u8, contents: Self, alignment: usize) -> &mut Self {
        if alignment == 1 {
            return self.section(number, contents);
        }
        self.byte(number | section::IS_ALIGNED)
            .index(contents.len())
            .index(alignment)
            .align(alignment)
            .append(contents)
    }
}
