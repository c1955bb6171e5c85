//! Large files, mapped in place of being read.
//!
//! A page that was read once counts as this process's memory until it is unmapped. So whoever
//! passes over a model's weights says how far it has come, and the pages are handed back.

#![allow(unsafe_code)]

use memmap2::{Mmap, MmapMut, MmapOptions};
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use tilewright_ir::Bytes;

/// A smaller file is read, which is as quick as mapping it.
const LEAST_MAPPED_BYTES: u64 = 1 << 20;

static INPUTS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

struct Shared(Arc<Mmap>);

impl AsRef<[u8]> for Shared {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

pub fn input_if_large(file: &File) -> Option<Bytes> {
    if file.metadata().ok()?.len() < LEAST_MAPPED_BYTES {
        return None;
    }
    // SAFETY: the map is only read. No system can promise that other programs leave the file
    // alone meanwhile, so `Input::read` and the manual ask for that.
    let map = Arc::new(unsafe { Mmap::map(file) }.ok()?);
    let mut inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    inputs.retain(|input| input.strong_count() > 0);
    inputs.push(Arc::downgrade(&map));
    Some(Bytes::from_owner(Shared(map)))
}

/// Hands back the pages of all inputs. They return from the file when they are read again.
pub fn release_input_pages() {
    #[cfg(unix)]
    for map in
        INPUTS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade)
    {
        // SAFETY: the map is shared and never written, so its bytes stay as they are.
        let _ = unsafe { map.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) };
    }
}

/// A part of a cache entry. What is written to it stays in this process.
pub fn private_part(entry: &File, offset: u64, length: usize) -> io::Result<MmapMut> {
    // SAFETY: an entry is private to the user, and never changes once it has its name.
    unsafe { MmapOptions::new().offset(offset).len(length).map_copy(entry) }
}
