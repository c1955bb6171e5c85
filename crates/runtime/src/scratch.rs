//! One thread's memory for the temporaries of compiled code.
//!
//! Blocks are cut from a few large regions, and freed neighbours join again, so calls of any sizes
//! touch the same pages. No region goes back to the system during a call. So a second call
//! allocates nothing, and a program that frees twice or uses what it freed harms only its own data.

use crate::array::{CacheLine, prefer_huge_pages};
use crate::{Error, MAX_ARRAY_BYTES};
use std::collections::BTreeMap;
use std::ops::Range;

const LINE: usize = size_of::<CacheLine>();
/// A new region has room for this many more such blocks. Pages cost nothing until they are touched.
const SPARE_BLOCKS: usize = 15;
const MAX_SPARE_BYTES: usize = 256 << 20;
/// A call is small if it needs less than this fraction of what an earlier one did.
const SMALL_FRACTION: usize = 4;
/// After this many small calls in a row, the regions go back to the system.
const PATIENCE: usize = 64;

#[derive(Default)]
pub struct Scratch {
    /// Only their capacity is used.
    regions: Vec<Vec<CacheLine>>,
    /// The free addresses, in order.
    gaps: Vec<Range<usize>>,
    /// The end of each block, by its start.
    blocks: BTreeMap<usize, usize>,
    used_bytes: usize,
    /// The most bytes in use at once: in this call, and in any since the regions were made.
    call_peak: usize,
    peak: usize,
    small_calls: usize,
}

impl Scratch {
    /// At least `bytes` bytes with unspecified contents, aligned to 64.
    pub fn allocate(&mut self, bytes: usize) -> Result<*mut u8, Error> {
        if bytes > MAX_ARRAY_BYTES {
            return Err(Error::new(format!(
                "cannot allocate {bytes} bytes: that is past the limit"
            )));
        }
        let bytes = bytes.max(1).next_multiple_of(LINE);
        let fitting = self.gaps.iter().enumerate().filter(|(_, gap)| gap.len() >= bytes);
        let Some((position, _)) = fitting.min_by_key(|(_, gap)| gap.len()) else {
            self.add_region(bytes)?;
            return self.allocate(bytes);
        };
        let start = self.gaps[position].start;
        self.gaps[position].start += bytes;
        if self.gaps[position].is_empty() {
            self.gaps.remove(position);
        }
        self.blocks.insert(start, start + bytes);
        self.used_bytes += bytes;
        self.call_peak = self.call_peak.max(self.used_bytes);
        Ok(poisoned(std::ptr::with_exposed_provenance_mut(start), bytes))
    }

    fn add_region(&mut self, bytes: usize) -> Result<(), Error> {
        let spare = bytes.saturating_mul(SPARE_BLOCKS).max(self.held_bytes()).min(MAX_SPARE_BYTES);
        let (usable, mut region) = (bytes + spare, Vec::<CacheLine>::new());
        // One more line keeps the gaps of two regions from meeting.
        let reserved = region.try_reserve_exact(usable / LINE + 1);
        reserved
            .map_err(|_| Error::new(format!("cannot allocate {bytes} bytes: out of memory")))?;
        prefer_huge_pages(region.spare_capacity_mut());
        let start = region.as_mut_ptr().expose_provenance();
        self.regions.push(region);
        self.add_gap(start..start + usable);
        Ok(())
    }

    fn add_gap(&mut self, mut gap: Range<usize>) {
        let position = self.gaps.partition_point(|earlier| earlier.start < gap.start);
        if self.gaps.get(position).is_some_and(|next| next.start == gap.end) {
            gap.end = self.gaps.remove(position).end;
        }
        match self.gaps[..position].last_mut() {
            Some(previous) if previous.end == gap.start => previous.end = gap.end,
            _ => self.gaps.insert(position, gap),
        }
    }

    /// Takes a block back. Any other address is ignored.
    pub fn free(&mut self, address: *mut u8) {
        if let Some((start, end)) = self.blocks.remove_entry(&address.addr()) {
            self.used_bytes -= end - start;
            self.add_gap(start..end);
        }
    }

    /// Ends a call, and takes all blocks back.
    pub fn reset(&mut self) {
        while let Some((start, end)) = self.blocks.pop_first() {
            self.add_gap(start..end);
        }
        let needed = std::mem::take(&mut self.call_peak);
        (self.used_bytes, self.peak) = (0, self.peak.max(needed));
        self.small_calls =
            if needed < self.peak / SMALL_FRACTION { self.small_calls + 1 } else { 0 };
        if self.small_calls == PATIENCE {
            *self = Self::default();
        }
    }

    /// The size of the regions, touched or not.
    fn held_bytes(&self) -> usize {
        self.regions.iter().map(|region| region.capacity() * LINE).sum()
    }
}

/// No result may depend on the bytes of a new block, and as NaN they show in a test if one does.
#[allow(unsafe_code)]
fn poisoned(block: *mut u8, bytes: usize) -> *mut u8 {
    if cfg!(debug_assertions) {
        // SAFETY: the block has just been cut from a region, and nothing else refers to it.
        unsafe { block.write_bytes(u8::MAX, bytes) };
    }
    block
}

#[cfg(test)]
mod tests {
    use super::*;

    fn call(scratch: &mut Scratch, bytes: usize) {
        scratch.allocate(bytes).unwrap();
        scratch.reset();
    }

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
    fn freed_neighbours_serve_a_larger_block() {
        let mut scratch = Scratch::default();
        let blocks = [1024; 4].map(|bytes| scratch.allocate(bytes).unwrap());
        [0, 2, 1].into_iter().for_each(|at| scratch.free(blocks[at]));
        assert_eq!(scratch.allocate(3072).unwrap(), blocks[0]);
    }

    #[test]
    fn live_blocks_never_overlap() {
        let (mut scratch, mut random) = (Scratch::default(), fastrand::Rng::with_seed(1));
        let mut live = Vec::<(*mut u8, usize)>::new();
        for _ in 0..3000 {
            if live.len() > random.usize(..80) {
                scratch.free(live.swap_remove(random.usize(..live.len())).0);
                continue;
            }
            let bytes = random.usize(1..64) << random.usize(..8);
            let start = scratch.allocate(bytes).unwrap();
            let is_apart = |&(other, length): &(*mut u8, usize)| {
                other.addr() + length <= start.addr() || start.addr() + bytes <= other.addr()
            };
            assert!(live.iter().all(is_apart) && start.addr().is_multiple_of(64));
            live.push((start, bytes));
        }
        scratch.reset();
        assert_eq!(scratch.gaps.len(), scratch.regions.len());
    }

    #[test]
    fn growing_calls_do_not_pile_up_regions() {
        let mut scratch = Scratch::default();
        (1..1000).for_each(|lines| call(&mut scratch, lines * LINE));
        assert!(scratch.regions.len() <= 3);
    }

    #[test]
    fn many_small_calls_give_back_what_a_large_one_took() {
        let mut scratch = Scratch::default();
        call(&mut scratch, 1 << 20);
        (0..=PATIENCE).for_each(|_| call(&mut scratch, 100));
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
