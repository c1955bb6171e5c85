//! One thread's memory for the temporaries of compiled code.
//!
//! Blocks are reused, and none that a call has touched goes back to the system during it. So a second call allocates
//! nothing, and a program that frees twice or uses what it freed harms only its own data.

use crate::{Array, Element, Error, MAX_ARRAY_BYTES};
use std::collections::BTreeMap;

/// A free block serves a request of at least this fraction of its size.
const WORST_FIT: usize = 4;
/// A new block is larger by this fraction, so that it also serves a padded copy or the next token.
const HEADROOM: usize = 32;

#[derive(Default)]
pub struct Scratch {
    /// By address.
    in_use: BTreeMap<usize, Array>,
    /// The most recently freed comes last.
    free: Vec<Array>,
    /// How many of the first blocks of `free` this call has not touched.
    idle: usize,
}

impl Scratch {
    /// At least `bytes` bytes with unspecified contents, aligned to 64.
    pub fn allocate(&mut self, bytes: usize) -> Result<*mut u8, Error> {
        let bytes = bytes.max(1);
        let fits = |block: &Array| block.len() >= bytes && block.len() / WORST_FIT <= bytes;
        let best = self.free.iter().enumerate().rev().filter(|(_, block)| fits(block));
        let mut block = match best.min_by_key(|(_, block)| block.len()) {
            Some((position, _)) => {
                self.idle -= usize::from(position < self.idle);
                self.free.remove(position)
            }
            None => {
                self.release_outgrown(bytes);
                let roomy = bytes.saturating_add(bytes / HEADROOM).min(MAX_ARRAY_BYTES).max(bytes);
                let mut block = Array::zeros(Element::Int(8), &[roomy])?;
                // No result may depend on these bytes, and as NaN they show in a test if one does.
                if cfg!(debug_assertions) {
                    block.bytes_mut().fill(u8::MAX);
                }
                block
            }
        };
        let address = block.bytes_mut().as_mut_ptr();
        self.in_use.insert(address as usize, block);
        Ok(address)
    }

    /// A call that needs larger blocks than the last one would otherwise hold those of both.
    fn release_outgrown(&mut self, bytes: usize) {
        let outgrown = self.free.extract_if(..self.idle, |block| block.len() < bytes).count();
        self.idle -= outgrown;
    }

    /// Takes a block back. Any other address is ignored.
    pub fn free(&mut self, address: *mut u8) {
        self.free.extend(self.in_use.remove(&(address as usize)));
    }

    /// Ends a call: takes all blocks back, and releases those that the call had no use for.
    pub fn reset(&mut self) {
        let was_used = self.idle < self.free.len() || !self.in_use.is_empty();
        if was_used {
            self.free.drain(..self.idle);
        }
        while let Some((_, block)) = self.in_use.pop_first() {
            self.free.push(block);
        }
        self.idle = self.free.len();
    }

    /// The bytes that are held, in use or not.
    pub fn held_bytes(&self) -> usize {
        self.in_use.values().chain(&self.free).map(Array::len).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_call_reuses_the_blocks_of_the_first() {
        let mut scratch = Scratch::default();
        let mut call = || {
            let blocks = [100, 5000].map(|bytes| scratch.allocate(bytes).unwrap());
            scratch.reset();
            blocks
        };
        assert_eq!(call(), call());
    }

    #[test]
    fn growing_calls_do_not_pile_up_blocks() {
        let mut scratch = Scratch::default();
        for bytes in 1..1000 {
            scratch.allocate(bytes).unwrap();
            scratch.reset();
        }
        assert!((999..1100).contains(&scratch.held_bytes()));
    }

    #[test]
    fn a_larger_call_does_not_hold_the_blocks_of_a_smaller_one() {
        let mut scratch = Scratch::default();
        scratch.allocate(1000).unwrap();
        scratch.reset();
        scratch.allocate(3000).unwrap();
        assert!(scratch.held_bytes() < 4000);
    }

    #[test]
    fn a_double_free_does_not_hand_a_block_out_twice() {
        let mut scratch = Scratch::default();
        let block = scratch.allocate(64).unwrap();
        scratch.free(block);
        scratch.free(block);
        assert_ne!(scratch.allocate(64).unwrap(), scratch.allocate(64).unwrap());
    }
}
